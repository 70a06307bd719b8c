"""A multilevel model as the peers get it: an orthogonalised design, indexed group effects, and the way back.

eta = Q b + the sum over the terms of u[level], times x for a slope. A peer samples b, the terms' sds tau, sigma in the
normal family, `share` = (1 + correlation) / 2 beside a slope, and z0, z1, ..., one vector for each term. A centred z
is u itself; a non-centred one is standard normal.
"""

from dataclasses import dataclass

import numpy as np

from problem import Design

COEFFICIENT_SD = 5  # of the normal prior on each coefficient, in the user's units
LKJ = 2  # for two effects, the same as share ~ Beta(2, 2)


@dataclass(frozen=True)
class Term:
    effect: str
    group: str
    labels: np.ndarray
    level: np.ndarray
    x: np.ndarray | None = None  # of a slope, which comes last and is correlated with the first term

    @property
    def name(self) -> str:
        return f"{self.effect} | {self.group}"


@dataclass(frozen=True)
class Multilevel:
    family: str
    y: np.ndarray
    trials: np.ndarray | None
    location: Design
    terms: list[Term]
    scale_sd: float  # of the half-normal prior on each sd and on sigma

    @property
    def slope(self) -> Term | None:
        return None if self.terms[-1].x is None else self.terms[-1]

    @property
    def priors(self) -> dict:
        """The same priors, as `uq.Model` takes them."""
        scales = [f"sd({term.name})" for term in self.terms] + ["sigma"] * (self.family == "normal")
        priors = {"*": f"Normal(0, {COEFFICIENT_SD})"} | dict.fromkeys(scales, f"HalfNormal({self.scale_sd})")
        return priors | ({f"cor({self.slope.group})": f"LKJ({LKJ})"} if self.slope else {})

    def effects(self, normal, tau, share, centred) -> list:
        """Each term's u, in any array library. `normal(name, mean, sd, size)` gives a z with that prior.

        `centred` is 1 or 0, and enters by arithmetic on scalars, so that one compilation serves both forms.
        """
        effects = []
        for k, term in enumerate(self.terms):
            if term.x is None:
                sd = tau[k]
                z = normal(f"z{k}", 0.0, centred * sd + (1 - centred), len(term.labels))
                effects.append(z * (centred + (1 - centred) * sd))
            else:
                r = 2 * share - 1
                mean, sd = effects[0] * (r * tau[k] / tau[0]), tau[k] * (1 - r * r) ** 0.5
                z = normal(f"z{k}", centred * mean, centred * sd + (1 - centred), len(term.labels))
                effects.append(z * (centred + (1 - centred) * sd) + (1 - centred) * mean)
        return effects

    def named(self, draws, centred) -> dict:
        """A peer's draws, each (chain, draw, ...), under our names and in our units."""

        def get(name):
            return np.reshape(np.asarray(draws[name]), (*draws["b"].shape[:2], -1))

        tau, share = np.moveaxis(get("tau"), -1, 0)[..., None], get("share") if self.slope else None
        named = self.location.named(get("b"))
        effects = self.effects(lambda name, *prior: get(name), tau, share, centred)
        for term, sd, u in zip(self.terms, tau, effects, strict=True):
            named[f"sd({term.name})"] = sd[..., 0]
            named |= {f"{term.name}[{label}]": u[..., j] for j, label in enumerate(term.labels)}
        if self.slope:
            named[f"cor(Intercept, {self.slope.name})"] = 2 * share[..., 0] - 1
        if self.family == "normal":
            named["sigma"] = get("sigma")[..., 0]
        return named
