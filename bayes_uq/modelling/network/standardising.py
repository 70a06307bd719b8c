"""A formula's columns as a network's inputs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing
from bayes_uq.formulas.basis import Basis
from bayes_uq.formulas.design import Design


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Each column after the intercept gets mean 0 and sd 1 on the training rows."""

    design: Design
    centre: Array
    sd: Array
    basis: Basis | None  # makes them orthogonal as well, as a formula model's are

    @classmethod
    def of(cls, terms: str, training: pd.DataFrame, orthogonal: bool) -> "Standardiser":
        design = Design(terms, training)
        if not design.has_intercept:
            raise InputError(f"A network always has biases, so remove the 0 or -1 from {terms!r}.")
        if len(design.names) == 1:
            raise InputError("A network needs at least one input, as in 'y ~ x'.")
        matrix = design.matrix(training)
        columns = matrix[:, 1:]
        if constant := [name for name, c in zip(design.names[1:], columns.T, strict=True) if not np.ptp(c)]:
            raise InputError(f"The input {listing(constant)} is the same in every row. Remove it.")
        basis = Basis.of(design, training, matrix, 1.0) if orthogonal else None
        return cls(design, columns.mean(axis=0), columns.std(axis=0), basis)

    def inputs(self, frame: pd.DataFrame) -> Array:
        """(column, row)."""
        if self.basis:
            return np.ascontiguousarray(self.basis.matrix(frame)[:, 1:].T)
        return np.ascontiguousarray(((self.design.matrix(frame)[:, 1:] - self.centre) / self.sd).T)
