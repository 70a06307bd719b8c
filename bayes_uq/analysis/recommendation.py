"""The one recommendation of a comparison: the cheapest method that can stand in for the reference."""

from collections.abc import Sequence
from dataclasses import dataclass

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.grading.grades import JOINT, USUAL
from bayes_uq.analysis.grading.work import work
from bayes_uq.fits.fit import Fit
from bayes_uq.wording import in_words, number

SAVING = 0.5  # work is counted too roughly to promise a smaller saving
PARTS = {"parameters": "the parameters", JOINT: "their joint distribution", "predictions": "the predictions"}
MOST_NAMED = 4


@dataclass(frozen=True)
class Recommendation:
    method: str | None  # the one to use: the reference's own where no other will do, and None if that failed
    quantities: tuple[str, ...]  # the titles of the verdicts that it rests on
    agreeing: tuple[str, ...]  # the methods that agree on all of them, the cheapest first
    work: dict[str, float | None]  # of each method at its first number of draws, as a share of the reference's
    sentence: str


def recommend(result: Compared) -> Recommendation | None:
    """None unless there is something to choose between."""
    reference = result.reference
    if reference is None or not result.grades:
        return None
    exact = result.first_called
    shares = {name: _share(fit, reference) for name, fit in result.fits.items()}
    if not reference.passed:
        sentence = f"No method can be recommended, because {exact} failed its checks and nothing could be graded."
        return Recommendation(None, (), (), shares, sentence)
    given = [title for title in USUAL if any(title in grade.worst for grade in result.grades.values())]
    asked = list(dict.fromkeys(estimand.title for estimand in result.estimands))
    titles = [*asked, *["predictions"] * (result.inputs.given and "predictions" in given)] if asked else given
    sound = sorted((name for name in result.grades if result.fits[name].passed), key=lambda n: shares[n] or 1e300)
    agrees = {
        name: [t for t in dict.fromkeys([*asked, *given]) if result.grades[name].verdicts[t] == "agrees"]
        for name in sound
    }
    agreeing = [name for name in sound if titles and set(titles) <= set(agrees[name])]
    if agreeing:
        rest = [title for title in given if title not in agrees[agreeing[0]]]
        best, sentence = _cheapest(agreeing, shares, exact, _listed(titles), _listed(rest))
    else:
        best, sentence = None, _none(result, exact, titles, {name: own for name, own in agrees.items() if own})
    return Recommendation(best or reference.method, tuple(titles), tuple(agreeing), shares, sentence)


def _share(fit: Fit, reference: Fit) -> float | None:
    own, exact = work(fit), work(reference)
    return own.of(fit.first_draws) / exact.of(reference.first_draws) if own and exact else None


def _cheapest(
    agreeing: Sequence[str], shares: dict[str, float | None], exact: str, titles: str, rest: str
) -> tuple[str | None, str]:
    """The method to use, unless that is the reference, and the sentence."""
    best, share = agreeing[0], shares[agreeing[0]]
    if share is not None and share > SAVING:
        saving = "takes more work here" if share > 1 / SAVING else "saves little or no work here"
        return None, f"Use {exact}. {best} agrees with it on {titles}, but {saving}."
    cost = "; its cost was not counted" if share is None else f", with about {number(100 * share, 1)}% of the work"
    cost = ", with under 1% of the work" if share is not None and share < 0.01 else cost
    limit = f" On {rest} it was not shown to agree." * bool(rest)
    return best, f"{best} can stand in for {exact} on {titles}{cost}.{limit}"


def _none(result: Compared, exact: str, titles: Sequence[str], agrees: dict[str, list[str]]) -> str:
    """`agrees` has the titles on which each sound method does, the cheapest method first."""
    near = [
        name
        for name, grade in result.grades.items()
        if result.fits[name].passed and {grade.verdicts[t] for t in titles} <= {"agrees", "borderline"} and titles
    ]
    sentence = f"Use {exact}. No other method in this comparison was shown to agree with it"
    sentence += f" on {_listed(titles)}{' together' * (len(titles) > 1)}." if titles else "."
    if near:
        return f"{sentence} {in_words(near)} {'is' if len(near) == 1 else 'are'} at the edge of the tolerance."
    if agrees:
        best = max(agrees, key=lambda name: (len(set(agrees[name]) & set(titles)), len(agrees[name])))
        return f"{sentence} {best} agrees on {_listed(agrees[best])} only."
    return sentence


def _listed(titles: Sequence[str]) -> str:
    parts = PARTS if "parameters" in titles else PARTS | {JOINT: "the parameters' joint distribution"}
    return in_words([parts.get(title, title) for title in titles], MOST_NAMED) if titles else ""
