"""What a test found, and the tail areas that measure it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, fdtrc

FALSE_ALARM = 0.005  # for each pattern, over all the places where it is sought
FEWEST_LEFT = 3  # degrees of freedom after a test
SMALLEST = 1e-300


@dataclass(frozen=True)
class Sign:
    """A possible misfit. `surprise` is -log p, which still ranks signs where p underflows."""

    surprise: float
    found: str
    remedy: str
    term: str = ""  # to add to the formula, where that is the remedy

    @property
    def clear(self) -> bool:
        return bool(self.surprise > -np.log(FALSE_ALARM))

    def among(self, tests: float) -> "Sign":
        """Bonferroni's allowance for being the best of so many tests."""
        return replace(self, surprise=self.surprise - float(np.log(tests)))


type Outcome = Sign | str | None  # the strongest sign; why there was no test; or None where none makes sense


def strongest(signs: Sequence[Sign], tests: float | None = None) -> Sign | None:
    return max(signs, key=lambda sign: sign.surprise).among(tests or len(signs)) if signs else None


def either(*signs: Sign | None) -> Sign | None:
    """The strongest of several groups of tests, which share the chance of a false alarm equally."""
    return strongest([sign for sign in signs if sign])


def clearest(surprises: Iterable[float | None]) -> float | None:
    """The same for bare values of -log p, with None for a test that could not be made."""
    made = [surprise for surprise in surprises if surprise is not None]
    return max(made) - float(np.log(len(made))) if made else None


def chi_square(statistic: float, df: float) -> float:
    p = chdtrc(df, statistic) if statistic > 0 else 1.0
    return float(-np.log(p) if p > SMALLEST else max((statistic - df) / 2, -np.log(SMALLEST)))


def f_test(explained: float, total: float, df: int, left: float) -> float:
    """Of `df` columns that explain part of a sum of squares and leave `left` degrees of freedom."""
    rest = max(total - explained, 1e-15 * total, SMALLEST)
    p = fdtrc(df, left, explained / df / (rest / left))
    return float(-np.log(p) if p > SMALLEST else max(left / 2 * np.log(total / rest), -np.log(SMALLEST)))
