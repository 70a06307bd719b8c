"""Minus the Hessian of a log density, as an operator, so that a sparse model need not hold size × size numbers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_uq.arrays import Array


class Curvature(ABC):
    @abstractmethod
    def sample(self, z: Array) -> Array:
        """(..., size) standard normals as deviations whose precision this is."""

    @property
    @abstractmethod
    def log_determinant(self) -> float: ...


@dataclass(frozen=True)
class Dense(Curvature):
    factor: Array  # lower triangular; factor @ factor.T is the precision

    @cached_property
    def _root(self) -> Array:
        return np.tril(np.linalg.inv(self.factor))

    def sample(self, z: Array) -> Array:
        return z @ self._root

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(np.diag(self.factor)).sum())
