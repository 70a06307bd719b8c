"""A regression as the peers get it: an orthogonalised design, normal priors, and the way back.

Location: eta = Q b, to_scaled @ b ~ N(b_mean, b_sd). Second parameter: log(sigma or alpha) = Z s, likewise.
Q and Z start with a column of ones; their other columns are centred, orthogonal and of unit variance.
The priors are independent on the user's coefficients, so `Problem.priors` can state the very same ones for us.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Design:
    names: list[str]
    columns: np.ndarray  # (row, column), orthogonalised
    to_user: np.ndarray  # (column, column): the user's coefficients are to_user @ b
    sizes: np.ndarray  # the root mean square of each of the user's columns

    @classmethod
    def of(cls, names, matrix):
        scale = np.linalg.norm(matrix, axis=0)
        q, r = np.linalg.qr(matrix / scale)
        factor = np.sign(np.diag(r)) * np.sqrt(len(matrix))
        return cls(list(names), q * factor, np.linalg.inv(r) * factor / scale[:, None], scale / abs(factor))

    @property
    def to_scaled(self) -> np.ndarray:
        """Like to_user, for the user's columns divided by their sizes."""
        return self.to_user * self.sizes[:, None]

    def priors(self, means, sds, pattern="{}") -> dict:
        normals = zip(self.names, means / self.sizes, sds / self.sizes, strict=True)
        return {pattern.format(name): f"Normal({mean:.9g}, {sd:.9g})" for name, mean, sd in normals}

    def named(self, draws, pattern="{}") -> dict:
        """(chain, draw, column) draws of the orthogonalised coefficients, by name in the user's units."""
        user = np.moveaxis(draws @ self.to_user.T, -1, 0)
        return {pattern.format(name): values for name, values in zip(self.names, user, strict=True)}


@dataclass(frozen=True)
class Factor:
    """The same Q b with a factor indexed: eta = columns @ (to_slopes @ b) + (to_levels @ b)[level]."""

    level: np.ndarray
    columns: np.ndarray
    to_slopes: np.ndarray
    to_levels: np.ndarray


@dataclass(frozen=True)
class Problem:
    family: str  # a lognormal arrives as a normal on log y
    y: np.ndarray
    location: Design
    b_mean: np.ndarray
    b_sd: float
    second: Design | None
    s_mean: np.ndarray
    s_sd: np.ndarray
    trials: np.ndarray | None
    classes: list[str]  # of a categorical response, without the reference
    factor: Factor | None

    @property
    def b_shape(self) -> tuple:
        return (len(self.classes), len(self.b_mean)) if self.classes else (len(self.b_mean),)

    @property
    def dense_metric(self) -> bool:
        """Whether there are correlations left to learn, and few enough for a short warm-up."""
        uncorrelated = self.family == "normal" and len(self.s_mean) == 1
        return not uncorrelated and int(np.prod(self.b_shape)) + len(self.s_mean) <= 30

    @property
    def second_name(self) -> str:
        return "sigma" if self.family in ("normal", "student-t") else "alpha"

    @property
    def priors(self) -> dict:
        """The same priors, as `uq.Model` takes them."""
        priors = {"nu": "Gamma(2, 0.1)"} if self.family == "student-t" else {}
        for pattern in [f"{{}}[{label}]" for label in self.classes] or ["{}"]:
            priors |= self.location.priors(self.b_mean, self.b_sd, pattern)
        if len(self.s_mean) > 1:
            priors |= self.second.priors(self.s_mean, self.s_sd, "sigma_{}")
        elif self.second:
            priors[self.second_name] = f"LogNormal({self.s_mean[0]:.9g}, {self.s_sd[0]:.9g})"
        return priors

    def named(self, draws) -> dict:
        """A peer's draws of b, s and nu, each (chain, draw, ...), under our names and in our units."""
        b = np.asarray(draws["b"])
        if self.classes:
            b = b.reshape(*b.shape[:2], *self.b_shape)
            named = {}
            for index, label in enumerate(self.classes):
                named |= self.location.named(b[:, :, index], f"{{}}[{label}]")
            return named
        named = self.location.named(b)
        if len(self.s_mean) > 1:
            named |= self.second.named(np.asarray(draws["s"]), "sigma_{}")
        elif self.second:
            named[self.second_name] = np.exp(np.asarray(draws["s"])[..., 0])
        if self.family == "student-t":
            named["nu"] = np.asarray(draws["nu"]).reshape(b.shape[:2])
        return named
