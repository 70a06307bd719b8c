"""What the pools run and the ledger keeps: numbered replicates, each of which depends on its number alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit

LONGEST_REASON = 400  # characters


@dataclass(frozen=True)
class Replicate:
    index: int
    outcomes: Sequence[Sequence[str]]  # each cell's texts, such as its status and the reason for it
    values: Array


class Job(Protocol):
    """A simulation's design, or a survey."""

    @property
    def method_names(self) -> Sequence[str]: ...

    def replicate(self, index: int) -> Replicate: ...

    def lost(self, index: int, reason: str) -> Replicate:
        """What stands for a replicate that kills its worker."""


def finite(fit: Fit) -> Fit:
    if not np.isfinite(fit.theta).all():
        raise InputError("Some of the draws are not finite numbers.")
    return fit


def reason_of(error: Exception) -> str:
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[:LONGEST_REASON]
