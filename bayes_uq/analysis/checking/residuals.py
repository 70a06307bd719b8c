"""Residuals less all that the model's own parameters could absorb, and the test of a term added to them.

Shapes: a change of the location predictors is (location, row, column). `whiten` takes it to the residuals' scale,
(output * row, column), where each row has unit variance and the test is one of least squares.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_uq.analysis.checking.drawn_effects import DrawnEffects
from bayes_uq.analysis.checking.groupings import Grouping
from bayes_uq.analysis.checking.signs import FEWEST_LEFT, chi_square, clearest, f_test
from bayes_uq.arrays import Array, blocks
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.parts import BaseModel

DRAWS = 200
SPANNED = 1e-9  # a column with a smaller share of its square outside the model's span is within it
LEARNT = 0.1  # a network has learnt a direction if its draws vary there by this share of the noise variance
FEW_ROWS, FEW_PARAMETERS = 200, 20
STRIDES = np.array([0, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 0.85, 1, 1.2, 1.5, 2, 3, 5])  # in scoring steps
SCALE_SHIFTS = (0.0, -0.5, 0.25, 0.5, 1.0, 2.0, 4.0)


@dataclass(frozen=True, eq=False)
class Residuals:
    model: BaseModel
    rows: pd.DataFrame
    y: Array
    fitted: Predictive  # a single draw
    free_scale: bool  # whether the spread of y has a parameter of its own
    jitter: Array  # (row,) uniforms that break ties
    slopes: Array  # the changes that the model can make
    tangent: Array  # the same span, orthonormal once whitened
    groupings: Sequence[Grouping] = ()
    effects: Sequence[DrawnEffects] = ()
    others: Sequence[Array] = ()  # as `slopes` for each later predictor, where a pattern is sought in those

    @classmethod
    def of(cls, fit: Fit, rows: pd.DataFrame, y: Array) -> "Residuals":
        """At the posterior mean of the predictors. An approximation gives way to the mode, where there is one.

        With latent effects it is at one draw. Their shrunken means would leave residuals that are too small and
        correlated, while a draw's are distributed as the truth's are (Yuan and Johnson 2012).
        """
        model, count = fit.model, len(fit.model.family.locations)
        draws = fit.draws[:: -(-len(fit) // DRAWS)]
        latent, at_mode = has_latent(model), not fit.traits.exact and has_mode(model)
        whole = model.predict_whole(model.mode.theta[None] if at_mode else draws[-1:] if latent else draws, rows)
        eta, known = whole.eta, whole.known
        fitted = Predictive(model.family, eta.mean(axis=1, keepdims=True), known)
        free_scale = model.family.scale_name and np.ptp(model.predict_whole(draws, rows[:5]).eta[count:], axis=1).any()
        empty, jitter = np.zeros((count, len(y), 0)), fit.stream("residuals").random(len(y))
        bare = cls(model, rows, y, fitted, bool(free_scale), jitter, empty, empty)
        if not (np.isfinite(eta).all() and np.isfinite(bare._standardised).all()):
            raise FloatingPointError("The predictions overflow.")
        if not model.identified:
            spread = (eta - fitted.eta)[:count].transpose(0, 2, 1) / np.sqrt(len(draws))
            white = bare.whiten(spread)
            variances, axes = np.linalg.eigh(white.T @ white)
            return bare.given(spread @ axes[:, variances > LEARNT]).given(bare.each(np.ones((len(y), 1))))
        centre = model.mode.theta if at_mode else draws[np.square(eta - fitted.eta)[0].sum(axis=1).argmin()]
        if latent:
            centre, draws = draws[-1], draws[:, : model.population]
            bare = replace(bare, effects=DrawnEffects.of(model, centre, rows) if count == 1 else ())
        slopes = _slopes(model, centre, 0.01 * draws.std(axis=0) + 1e-8, rows)
        return replace(bare, slopes=slopes[:count], others=list(slopes[count:])).given(slopes[:count])

    @cached_property
    def quantiles(self) -> Array:
        """Each row's place in its fitted distribution as a standard normal value, at random within any step.

        A count has a step, and so has a censored row: all that lies beyond its limit.
        """
        u = self.fitted.cdf(self.y)[0]
        return probit(u - self.jitter * (u - self.fitted.below(self.y)[0]))

    @cached_property
    def sides(self) -> Array:
        return self.model.family.sides(self.y, self.fitted.known)

    @cached_property
    def _standardised(self) -> tuple[Array, Array]:
        """(output, row) residuals, Pearson's if y is discrete, and how fast each moves with its predictor."""
        family, fitted = self.model.family, self.fitted.uncensored()
        mean = fitted.mean()[:, 0]
        if family.ordered:  # the score in the location, over its sd
            levels = (np.full(len(self.y), k) for k in range(len(mean)))
            scores = np.nan_to_num([family.gradient(k, fitted.eta, fitted.known)[1][0, 0] for k in levels])
            root = np.sqrt(np.maximum(np.where(mean > 0, mean * scores**2, 0).sum(axis=0, keepdims=True), 1e-12))
            return np.take_along_axis(scores, self.y.astype(int)[None], axis=0) / root, root
        if len(mean) > 1:
            root = np.sqrt(np.maximum(mean, 1e-12))
            return ((self.y == np.arange(len(mean))[:, None]) - mean) / root, root
        step = 1e-6 * (1 + np.abs(fitted.eta[:1])) * (np.arange(len(fitted.eta)) == 0)[:, None, None]
        rate = (replace(fitted, eta=fitted.eta + step).mean()[:, 0] - mean) / step[0]
        if family.discrete:
            sd = np.sqrt(np.maximum(fitted.variance()[:, 0], 1e-12))
            return (self.y - mean) / sd, rate / sd
        z = probit(fitted.cdf(mean[0]))
        return self.quantiles[None], rate * np.exp(fitted.log_density(mean[0]) + z**2 / 2) * np.sqrt(2 * np.pi)

    @property
    def weights(self) -> Array:
        return self._standardised[1]

    def shifted(self, eta: Array, shifts: Array) -> Predictive:
        """At one draw's `eta`, with a draw for each of the (draw, row) shifts of the first predictor."""
        eta = np.repeat(eta, len(shifts), axis=1)
        eta[0] += shifts
        return replace(self.fitted, eta=eta)

    def whiten(self, change: Array) -> Array:
        weights = self.weights[:, :, None]
        if len(weights) > 1:
            change = np.concatenate([np.zeros_like(change[:1]), change])
            change = change - (weights**2 * change).sum(axis=0)
        return (weights * change).reshape(weights.size, -1)

    def each(self, columns: Array) -> Array:
        """(row, column) terms as changes, with a coefficient in each location predictor."""
        count = len(self.tangent)
        return np.einsum("kj,rc->krjc", np.eye(count), columns).reshape(count, len(columns), -1)

    @cached_property
    def basis(self) -> Array:
        return self.whiten(self.tangent)

    @cached_property
    def values(self) -> Array:
        """(output, row) residuals, outside the model's span."""
        raw = self._standardised[0]
        return self.unexplained(raw.ravel()).reshape(raw.shape)

    @property
    def df(self) -> int:
        count, rows, used = self.tangent.shape
        return count * rows - used

    def unexplained(self, white: Array) -> Array:
        return white - self.basis @ (self.basis.T @ white)

    def spans(self, columns: Array) -> Array:
        """Whether the model already holds each of these (row, column) terms."""
        white = self.whiten(np.broadcast_to(columns, (len(self.tangent), *columns.shape)))
        return np.square(self.unexplained(white)).sum(axis=0) <= SPANNED * np.square(white).sum(axis=0)

    def _beyond(self, change: Array) -> Array:
        """The part of a change outside the model's span, orthonormal once whitened."""
        white = self.whiten(change)
        size = np.maximum(np.linalg.norm(white, axis=0), 1e-150)
        if self.tangent.size:
            change = change - self.tangent @ (self.basis.T @ white)
            white = self.whiten(change)
        shares, axes = np.linalg.eigh(white.T @ white / np.outer(size, size))
        kept = shares > SPANNED
        return change @ (axes[:, kept] / np.sqrt(shares[kept]) / size[:, None])

    def given(self, change: Array) -> "Residuals":
        """As if the model could make this change too."""
        return replace(self, tangent=np.concatenate([self.tangent, self._beyond(change)], axis=2))

    def test(self, change: Array) -> float | None:
        """-log p for adding a change to the model; None if it is nothing new, or there are too few rows.

        This is the F test where y is continuous. For counts and classes a score has far heavier tails than its
        chi-square, so the likelihood ratio is taken along the score's direction, with Bartlett's kind of factor.
        In few rows that direction can be far from the best, so a ratio near the limit is maximised in full.
        """
        new = self._beyond(change)
        added = new.shape[2]
        if not added or self.df - added < FEWEST_LEFT:
            return None
        score = self.values.ravel() @ self.whiten(new)
        if not self.model.family.discrete:
            return f_test(score @ score, np.square(self.values).sum(), added, self.df - added)
        if (surprise := chi_square(score @ score, added)) < 3:  # too weak to be worth the likelihood
            return surprise
        liberal = self.free_scale or self.model.family.takes_classes  # in few rows, as the normal's ratio is
        factor = (self.df - added / 2) / new[..., 0].size if liberal else 1.0
        gain = self._gain(new @ score)
        if len(self.y) <= FEW_ROWS and self.tangent.shape[2] <= FEW_PARAMETERS and 3 < chi_square(2 * gain, added) < 15:
            gain = self._peak(np.concatenate([self.tangent, new], axis=2)) - self._peak(self.tangent)
        return chi_square(2 * gain * factor, added)

    def test_term(self, columns: Array) -> float | None:
        """The same for (row, column) terms of the mean, which may show in the groups' effects instead."""
        if (surprise := self.test(self.each(columns))) is None:
            return None
        return clearest([surprise, *(each.test(self.tangent[0], columns) for each in self.effects)])

    def _peak(self, changes: Array) -> float:
        """The highest log likelihood under these changes and any shift of the scales."""
        from scipy.optimize import minimize

        (count, _, width), scales = changes.shape, len(self.fitted.eta) - len(changes)

        def loss(x: Array) -> tuple[float, Array]:
            eta = self.fitted.eta + np.vstack([changes @ x[:width], np.outer(x[width:], np.ones(len(self.y)))])[:, None]
            density, slope, _ = self.model.family.derivatives(self.y, eta, self.fitted.known)
            slopes = np.r_[np.einsum("kr,krc->c", slope[:count, 0], changes), slope[count:, 0].sum(axis=1)]
            return -density.sum(), -slopes

        bounds = [(-100.0, 100.0)] * width + [(-5.0 * self.free_scale, 5.0 * self.free_scale)] * scales
        return -float(minimize(loss, np.zeros(width + scales), jac=True, bounds=bounds, options={"maxiter": 40}).fun)

    def _gain(self, step: Array) -> float:
        """The most that the log likelihood rises along a (location, row) step, with any scale free to follow."""
        eta = np.repeat(self.fitted.eta, len(STRIDES), axis=1)
        eta[: len(step)] += STRIDES[:, None] * step[:, None]
        scales = (np.arange(len(eta)) >= len(step))[:, None, None]
        heights = [
            replace(self.fitted, eta=eta + shift * scales).log_density(self.y).sum(axis=1)
            for shift in (SCALE_SHIFTS if self.free_scale else (0.0,))
        ]
        best = np.nan_to_num(heights, nan=-np.inf, posinf=-np.inf).max(axis=0)
        return float(best.max() - best[0])


def probit(chances: Array) -> Array:
    """Finite even at 0 and 1."""
    return ndtri(np.clip(chances, 1e-16, 1 - 1e-16))


def has_latent(model: BaseModel) -> bool:
    return model.identified and model.population < len(model.parameter_names)


def has_mode(model: BaseModel) -> bool:
    """Whether there is a mode that stands for the posterior."""
    return model.identified and not has_latent(model) and model.mode.found


def _slopes(model: BaseModel, theta: Array, steps: Array, rows: pd.DataFrame) -> Array:
    """The predictors' derivatives in theta's first `len(steps)`, by differences, as any model allows.

    Those after the location's are left out, unless they are gaps between cuts or include extra zeros.
    """
    family = model.family
    count = len(family.parameters if family.ordered or family.extra_zeros else family.locations)
    points = theta + np.vstack([np.zeros(len(theta)), np.eye(len(steps), len(theta)) * steps[:, None]])
    slopes = np.empty((count, len(rows), len(steps)))
    for block in blocks(len(rows), len(steps), 5_000_000):
        for part, predictive in model.predict(points, rows.iloc[block]):
            eta = predictive.eta[:count]
            slopes[:, block][:, part] = (eta[:, 1:] - eta[:, :1]).transpose(0, 2, 1) / steps
    return np.nan_to_num(slopes, posinf=0, neginf=0, copy=False)
