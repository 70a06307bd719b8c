"""An ordinal model's cuts. theta holds one of them in the intercept's place, and the gaps between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.families import Family
from bayes_uq.families.ordinal import Ordinal
from bayes_uq.formulas.basis import Basis


class CutBasis(Basis):
    """Its first coefficient is minus the intercept."""

    @classmethod
    def like(cls, basis: Basis) -> "CutBasis":
        signs = _signs(len(basis.to_user))
        return cls(basis.design, basis.unit, signs[:, None] * basis.to_user, basis.from_user * signs, basis.fillers)

    def matrix(self, frame: pd.DataFrame) -> Array:
        return self.design.matrix(frame) @ (_signs(len(self.to_user))[:, None] * self.to_user)


def _signs(width: int) -> Array:
    return np.where(np.arange(width), 1.0, -1.0)


@dataclass(frozen=True)
class Cuts:
    """Parameters are held as the anchor, the slopes and the gaps, and are shown as the cuts and the slopes."""

    family: Ordinal
    width: int  # of the location's coefficients

    @classmethod
    def of(cls, family: Family, names: Sequence[str]) -> "Cuts | None":
        """From the names that are held. There are none to show where a gap has a formula."""
        if not isinstance(family, Ordinal) or family.cut_names[family.anchor] != names[0]:
            return None
        gaps = [parameter.name for parameter in family.parameters[1:]]
        return cls(family, names.index(gaps[0])) if gaps and set(gaps) <= set(names) else None

    @property
    def gaps(self) -> slice:
        return slice(self.width, self.width + len(self.family.classes) - 2)

    def names(self, held: Sequence[str]) -> tuple[str, ...]:
        return *self.family.cut_names, *held[1 : self.width], *held[self.gaps.stop :]

    def show(self, held: Array) -> None:
        """Change (draw, parameter) values in place."""
        cuts = self.family.cuts(held[:, 0], held[:, self.gaps].T)
        held[:, : self.gaps.stop] = np.column_stack([*cuts, held[:, 1 : self.width]])
