"""Ordinal, beta, Weibull, zero-inflated and censored regressions as the peers get them.

The likelihoods are written out once for PyTensor and JAX. Rows are sorted by their kind off the clock, so no peer
evaluates a branch that it then discards, and terms that hold no parameter are left out.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from problem import Design

SD = 2.5  # of every normal prior: on the coefficients, and on the other parameters' logarithms or log odds


@dataclass(frozen=True)
class OutcomeProblem:
    kind: str
    y: np.ndarray
    location: Design
    ends: list[int]  # of the runs of rows: by level, or exact rows and then censored ones, or zeros and then the rest
    others: list[str]  # our names of the parameters after the location
    anchor: int = 0
    stock: bool = (
        False  # the Weibull or the zero-inflated Poisson by the peers' own distributions, as their manuals state it
    )

    @property
    def priors(self) -> dict:
        others = {name: f"{'Normal' if 'zero' in name else 'LogNormal'}(0, {SD})" for name in self.others}
        return self.location.priors(np.zeros(len(self.location.names)), SD) | others

    @property
    def censored(self) -> np.ndarray:
        return np.arange(len(self.y)) >= self.ends[0]

    def cuts(self, anchor, gaps) -> list:
        cuts = [anchor]
        for k in range(self.anchor, len(self.others)):
            cuts.append(cuts[-1] + gaps[k])
        for k in reversed(range(self.anchor)):
            cuts.insert(0, cuts[0] - gaps[k])
        return cuts

    def log_likelihood(self, eta, s, xp, lgamma, softplus, log_ndtr):
        runs = [slice(start, stop) for start, stop in pairwise([0, *self.ends])]
        y, (first, last) = self.y, (runs[0], runs[-1])
        match self.kind:
            case "ordinal":
                cuts, counts = self.cuts(0.0, xp.exp(s)), np.diff(self.ends)[:-1]
                total = (counts * xp.log(-xp.expm1(-xp.exp(s)))).sum()
                for cut, (below, above) in zip(cuts, pairwise(runs), strict=True):
                    total -= softplus(eta[below] - cut).sum() + softplus(cut - eta[above]).sum()
                return total
            case "beta":
                phi = xp.exp(s[0])
                a = phi / (1 + xp.exp(-eta))
                rows = a * np.log(y) + (phi - a) * np.log1p(-y) - lgamma(a) - lgamma(phi - a)
                return rows.sum() + len(y) * lgamma(phi)
            case "weibull":
                z = (np.log(y) - eta) * xp.exp(s[0])
                return z[first].sum() + first.stop * s[0] - xp.exp(z).sum()
            case "tobit":
                z = (y - eta) * xp.exp(-s[0])
                return log_ndtr(z[last]).sum() - (z[first] ** 2).sum() / 2 - first.stop * s[0]
            case "probit":
                return log_ndtr(eta * (2 * y - 1)).sum()
            case "cloglog":
                return xp.log(-xp.expm1(-xp.exp(eta[last]))).sum() - xp.exp(eta[first]).sum()
            case "zero-inflated-poisson":
                at_zero = -xp.exp(eta)
                counted = (y[last] * eta[last]).sum()
            case "zero-inflated-negative-binomial":
                alpha, spread = xp.exp(s[0]), softplus(eta - s[0])
                at_zero, (values, counts) = -alpha * spread, np.unique(y[last], return_counts=True)
                counted = (y[last] * (eta[last] - s[0] - spread[last])).sum()
                counted += (counts * (lgamma(values + alpha) - lgamma(alpha))).sum()
        zeros = softplus(at_zero[first] - s[-1]).sum() + first.stop * s[-1]
        return zeros + counted + at_zero[last].sum() - len(y) * softplus(s[-1])

    def named(self, draws) -> dict:
        """A peer's draws of b and s, each (chain, draw, ...), under our names and in our units."""
        named = self.location.named(np.asarray(draws["b"]))
        s = np.moveaxis(np.asarray(draws["s"]), -1, 0) if self.others else []
        if self.kind == "ordinal":
            cuts = self.cuts(named[self.location.names[0]], np.exp(s))
            return named | {f"cut[{k}|{k + 1}]": cut for k, cut in enumerate(cuts)}
        return named | {name: v if "zero" in name else np.exp(v) for name, v in zip(self.others, s, strict=True)}
