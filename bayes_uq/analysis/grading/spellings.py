"""One coefficient's name in different tools: g[T.b] here, g[b] in Bambi, gb in R and b_gb in brms."""

import re
from collections.abc import Collection, Iterable

# brms takes brackets, commas, quotes and spaces out of R's names, and spells out the signs.
R_SIGNS = str.maketrans({"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ", "$": "USD"})
R_DROPPED = str.maketrans("", "", " ()[],\"'?`")
R_INTERCEPTS = ("(Intercept)", "X.Intercept.")  # the second after R has made its names syntactic

type Key = tuple[str, ...]


def is_centred(variable: str, own: Collection[str], other: Collection[str]) -> bool:
    """brms's `Intercept` is at the predictors' means. Everyone else's is its `b_Intercept`."""
    return variable == "Intercept" and "b_Intercept" in own and "b_Intercept" not in other


def respelt(ours: Collection[str], theirs: Collection[str]) -> list[tuple[str, str]]:
    """Among names that found no equal, the pairs that are one coefficient and could be no other."""
    from_r = any(name in R_INTERCEPTS for name in (*ours, *theirs))
    brms = {"b_Intercept", "Intercept"} <= {*ours, *theirs}  # against a formula, whose `alpha` is no intercept
    mine, other = _by_key(ours, brms), _by_key(theirs, brms)
    pairs = {(*mine[key], *other[key]) for key in mine.keys() & other.keys() if len(mine[key]) == len(other[key]) == 1}
    # Without a sign of these conventions, v[1] and v1 may count from different ends.
    return sorted(
        (a, b)
        for a, b in pairs
        if from_r or "[T." in a + b or a.startswith("b_") != b.startswith("b_") or "shape" in (a, b)
    )


def _by_key(names: Iterable[str], brms: bool) -> dict[Key, list[str]]:
    found: dict[Key, list[str]] = {}
    for name in names:
        bare = name.removeprefix("b_")
        spellings = {re.sub(r"^shape(?=_|$)", "alpha", bare) if brms else bare}
        if of_class := re.fullmatch(r"(.+)\[(?!T\.)([^\[\]]+)\]", name):
            spellings.add(f"mu{of_class[2]}_{of_class[1]}")  # brms's categorical family
        for key in set(map(_key, spellings)):
            found.setdefault(key, []).append(name)
    return found


def _key(name: str) -> Key:
    """As brms would write it, with the parts of an interaction in any order."""
    name = "Intercept" if name in R_INTERCEPTS else name.replace("[T.", "[").replace("**", "^")
    name = re.sub(r"\bC\(|\bas\.factor\(", "factor(", name).replace("[True]", "TRUE").replace("[False]", "FALSE")
    return tuple(sorted(re.split(r"[:.]", name.translate(R_DROPPED).translate(R_SIGNS))))
