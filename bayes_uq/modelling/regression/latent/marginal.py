"""The effects integrated out by Laplace's method, with the exact gradient of the result (Kristensen et al. 2016)."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayes_uq.arrays import Array, blocks
from bayes_uq.modelling.observations import Observations
from bayes_uq.modelling.regression.latent import algebra
from bayes_uq.modelling.regression.latent.conditional import CACHED_CELLS, Conditional, Precision, Roots
from bayes_uq.modelling.regression.latent.structure import Structure
from bayes_uq.native.plan import Plan

MOST_STEPS = 100
LONGEST_STEP = 0.01  # at a maximum; under separation the gain vanishes while the steps stay long
NUDGE = 1e-6  # in a predictor's unit, for the third derivative
WALL = 100.0
CREEP, LEAP = 0.25, 8.0  # in a logarithm
GAIN, NEAR = 0.01, 10.0  # an old Hessian must cut the decrement to this share at each step, and to below NEAR
STEP_FOR_CURVATURE = 0.02  # in rough sds
LEAST_EIGENVALUE = 1e-6  # of a precision with a unit diagonal


class Unsolved(ArithmeticError):
    """The effects have no peak at these parameters."""


@dataclass(eq=False)
class Marginal:
    """The log density of the population's parameters that are not `inner`. Without a `prior`, their likelihood."""

    structure: Structure
    observations: Observations
    prior: Plan | None
    inner: Array
    quadratic: bool  # whether the log likelihood is so in the inner parameters and the effects
    integrated: bool = True  # false to maximise over those instead, for the joint mode
    tolerance: float = 1e-11  # on Newton's decrement

    def at(self, population: Array, near: "Point | None" = None) -> "Point":
        """Newton's method on the effects, from those of a point `near`. A Hessian is kept while it gains quickly."""
        structure = self.structure
        found = [factor.root(population) for factor in structure.factors]
        roots = Roots(structure, [root for root, _ in found])
        rest, effects, kept = self._start(population, roots, near)
        point, last = Point(self, found, roots, rest, effects), np.inf
        for _ in range(MOST_STEPS):
            if not math.isfinite(point.joint):
                break
            conditional, slopes = kept or point.conditional, point.slopes
            step = conditional.solve(*slopes)
            decrement, length = step[0] @ slopes[0] + np.vdot(step[1], slopes[1]), 1.0
            if kept and not self.tolerance < decrement < min(last * GAIN, NEAR):
                kept = None
                continue
            if decrement < self.tolerance and point.exact:
                return point
            while (trial := point.stepped(step, length)).worse_than(point, decrement):
                if (length := length / 4) < 1e-9:
                    raise Unsolved
            if (
                self.quadratic
                and length == 1
                and (self.prior is None or abs(trial.joint - point.joint - decrement / 2) < 1e-4)
            ):
                trial.conditional = conditional  # its Hessian has not changed
                return trial
            point, kept, last = trial, conditional if length == 1 and not self.quadratic else None, decrement
        raise Unsolved

    def _start(self, population: Array, roots: Roots, near: "Point | None") -> tuple[Array, Array, Conditional | None]:
        """v at the peak of the quadratic that holds `near`, and that quadratic's Gaussian."""
        structure, count = self.structure, len(population)
        rest = np.append(population, np.zeros(structure.rest - count))
        if near is None:
            return rest, np.zeros(structure.shape), None
        if not self.quadratic:
            kept = Conditional(structure, near.conditional.precision, roots, self.inner, near.prior_bend)
            if kept.definite:
                step, effects = kept.solve(*near.slopes_at(rest, kept))
                return rest + step, effects, kept
        return np.append(population, near.rest[count:]), near.effects, None

    def maximum(self, point: "Point", precision: Array | None = None, done: float = 1e-8) -> tuple["Point", bool]:
        """BFGS on the outer parameters, from a guess at their precision; and whether it converged.

        Without a prior an sd may creep towards 0, by long steps that gain little. It then leaps, if that gains too.
        """
        outer, may_leap = ~self.inner, self.prior is None
        inverse = np.linalg.inv(point.rough_precision if precision is None else precision)
        for _ in range(MOST_STEPS):
            step = inverse @ point.gradient
            if (decrement := step @ point.gradient) < done:
                return point, bool((np.abs(step[~point.logarithms]) < LONGEST_STEP).all())
            way = np.sign(step) * point.logarithms * (np.abs(step) > CREEP)
            if may_leap and decrement < CREEP**2 / 4 and way.any():
                trial, may_leap = self.moved(point, step + LEAP * way), False
                if trial is not None and trial.value > point.value and (trial.gradient * way >= 0).all():
                    point, inverse = trial, inverse * np.outer(way == 0, way == 0) + np.diag(np.abs(way))
                    continue
            step /= max(1, np.abs(step[point.logarithms]).max(initial=0))
            for _attempt in range(12):
                trial = self.moved(point, step)
                if trial is not None and trial.value > point.value - 1e-10 * abs(point.value):
                    break
                step /= 4
            else:
                return point, decrement < 1e-2  # rounding, or the prior's third derivative, hides what is left
            change, point = point.gradient - trial.gradient, trial
            if (bend := step @ change) > 0:
                turn = np.eye(outer.sum()) - np.outer(step, change) / bend
                inverse = turn @ inverse @ turn.T + np.outer(step, step) / bend
            else:
                inverse *= 4
        return point, False

    def moved(self, point: "Point", step: Array) -> "Point | None":
        population = point.population.copy()
        population[~self.inner] += step
        try:
            with np.errstate(all="ignore"):
                return self.at(population, point)
        except Unsolved:
            return None

    def around(self, point: "Point") -> tuple[Array, Array, list["Point"]]:
        """Minus the Hessian in the outer parameters, by differences of the gradient; the steps; and their points."""
        steps = STEP_FOR_CURVATURE / np.sqrt(np.diag(point.rough_precision))
        near = [self.moved(point, step) or point for step in np.diag(steps)]
        precision = np.array([point.gradient - other.gradient for other in near]) / steps[:, None]
        return (precision + precision.T) / 2, steps, near


@dataclass(eq=False)
class Point:
    """The population's parameters and v: the rest's as in theta, and the largest factor's as (level, effect)."""

    marginal: Marginal
    found: list[tuple[Array, list[tuple[slice, slice, Array]]]]  # each factor's root, with its slopes
    roots: Roots
    rest: Array
    effects: Array
    exact: bool = field(default=True, init=False)  # false if its Hessian had to be made definite

    def __post_init__(self) -> None:
        marginal, count = self.marginal, len(self.marginal.inner)
        structure, rows = marginal.structure, marginal.observations
        self.population, self.theta_rest = self.rest[:count], self.roots.times(self.rest)
        self.theta_effects = self.effects @ self.roots.largest.T
        self.eta = structure.predict(self.theta_rest, self.theta_effects)
        self.eta[0] += rows.offset
        predictors = len(self.eta)
        lines = marginal.observations.lines(self.eta, 1 + predictors + predictors * (predictors + 1) // 2)
        self._slopes, self._bends = lines[1 : 1 + predictors], -lines[1 + predictors :]
        self.joint = (
            lines[0].sum()
            + rows.constant
            - (self.rest[count:] @ self.rest[count:] + np.vdot(self.effects, self.effects)) / 2
        )
        self._prior_slope, self.prior_bend = np.zeros(count), np.zeros((count, count))
        if marginal.prior is not None:
            (value,), (self._prior_slope,), (lower,) = marginal.prior.derivatives(self.population[None], True)
            self.joint, self.prior_bend = self.joint + value, np.diag(lower.diagonal()) - lower - lower.T
        for own, term in structure.processes if marginal.prior is None else ():
            # The likelihood alone may rise for ever with a length, so a steep wall keeps it where its basis holds.
            lengths = own.length_places
            excess = self.population[lengths] - self.population[lengths].clip(*term.length_limits)
            self.joint, self._prior_slope[lengths] = self.joint - WALL * excess @ excess / 2, -WALL * excess

    def stepped(self, step: tuple[Array, Array], length: float) -> "Point":
        rest, effects = self.rest + length * step[0], self.effects + length * step[1]
        return Point(self.marginal, self.found, self.roots, rest, effects)

    def worse_than(self, other: "Point", decrement: float) -> bool:
        return not self.joint > other.joint - (np.inf if decrement < 1e-6 else 1e-12 * abs(other.joint))

    @property
    def theta(self) -> Array:
        return np.append(self.theta_rest, self.theta_effects.T)

    def of_rows(self, predictor: int) -> tuple[Array, Array]:
        """Each row's slope of the log likelihood in one predictor, and minus its curvature."""
        return self._slopes[predictor], self._bends[predictor * (predictor + 3) // 2]

    @cached_property
    def pull(self) -> tuple[Array, Array]:
        """The log likelihood's gradient in theta."""
        return self.marginal.structure.gather(self._slopes)

    @cached_property
    def slopes(self) -> tuple[Array, Array]:
        """The joint log density's gradient in v and the inner parameters."""
        count, rest = len(self.population), self.roots.times(self.pull[0], back=True)
        rest[:count] = (rest[:count] + self._prior_slope) * self.marginal.inner
        rest[count:] -= self.rest[count:]
        return rest, self.pull[1] @ self.roots.largest - self.effects

    def slopes_at(self, rest: Array, conditional: Conditional) -> tuple[Array, Array]:
        """The same at other parameters and roots, where v is 0, by the quadratic that holds here."""
        way, count = self.theta_rest - rest, len(self.population)
        own, effects = self.conditional.precision.times(self.marginal.structure, way, self.theta_effects)
        own[:count] += self._prior_slope + self.prior_bend @ way[:count]
        return conditional.back(own + self.pull[0]), (effects + self.pull[1]) @ conditional.root

    @property
    def settled(self) -> bool:
        """Whether the inner parameters are at a peak, and not on their way to infinity."""
        step = self.conditional.solve(*self.slopes)[0]
        return bool((np.abs(step[: len(self.population)]) < LONGEST_STEP).all())

    @cached_property
    def conditional(self) -> Conditional:
        structure, inner, bends, prior = self.marginal.structure, self.marginal.inner, self._bends, self.prior_bend
        conditional = Conditional(structure, Precision.of(structure, bends), self.roots, inner, prior)
        if not conditional.definite:  # far from the peak: keep the size of each predictor's own curvature
            own = np.isin(np.arange(len(bends)), np.cumsum(np.arange(1, len(self.eta) + 1)) - 1)[:, None]
            precision, self.exact = Precision.of(structure, np.abs(bends) * own), False
            conditional = Conditional(structure, precision, self.roots, inner, np.diag(np.abs(prior.diagonal())))
        if not conditional.definite:
            raise Unsolved
        return conditional

    @cached_property
    def value(self) -> float:
        if self.marginal.integrated:
            return self.joint - (self.conditional.log_determinant - self.marginal.inner.sum() * np.log(2 * np.pi)) / 2
        factors = zip(self.marginal.structure.factors, self.roots.each, strict=True)
        return self.joint - sum(factor.levels * np.log(root.diagonal()).sum() for factor, root in factors)

    @cached_property
    def _leverage(self) -> tuple[tuple[Array, Array], Array]:
        """The gradient in theta of minus half the log determinant, through the predictors; and C rest C'."""
        structure, conditional, spreads = self.marginal.structure, self.conditional, np.zeros_like(self._bends)
        covariance, coupling, halves = conditional.covariance, conditional.precision.coupling, conditional.halves
        through, count = np.zeros(halves.shape), structure.shape[1]
        if count:
            room = np.zeros(coupling.shape), np.zeros(halves.shape), np.zeros((count, count)), np.zeros(count)
            algebra.leverages(structure.rows, coupling, halves, covariance, spreads, through, room)
        for spread, (mine, theirs, cells) in zip(spreads, structure.pairs, strict=True):
            if (block := covariance.take(cells) * (1 if mine is theirs else 2)).any():
                for own in blocks(len(spread), len(cells), CACHED_CELLS):
                    spread[own] += np.einsum("ij,ij->i", mine[own] @ block, theirs[own])
        slopes = np.zeros_like(self.eta)
        for k in range(len(slopes)):
            if self.marginal.quadratic:  # the location's curvature is 1 / sigma^2, or known
                slopes[k] = spreads[0] * self._bends[0] * (k == 1)
                continue
            nudge = NUDGE * structure.units[k]
            nudged = self.marginal.observations.lines(
                self.eta + nudge * (np.arange(len(slopes)) == k)[:, None], 1 + len(slopes) + len(spreads)
            )
            slopes[k] = np.einsum("li,li->i", nudged[1 + len(slopes) :] + self._bends, spreads) / (2 * nudge)
        return structure.gather(slopes), through

    @cached_property
    def _skew(self) -> tuple[Array, Array]:
        """To first order, how far the mean of v lies from its mode."""
        conditional = self.conditional
        if self.marginal.quadratic or not self.marginal.integrated:
            return 0 * self.rest, 0 * self.effects
        (rest, effects), _ = self._leverage
        return conditional.solve(conditional.back(rest), effects @ conditional.root)

    @property
    def mean(self) -> Array:
        """Of theta, given the outer parameters."""
        return self.theta + np.append(self.conditional.forth(self._skew[0]), self.conditional.root @ self._skew[1].T)

    def drift(self, steps: Array, near: list["Point"]) -> Array:
        """(outer, size): the slopes of that in the outer parameters, from the steps and points of `Marginal.around`."""
        return np.array([other.mean - self.mean for other in near]) / steps[:, None]

    @cached_property
    def gradient(self) -> Array:
        """Of `value`, in the outer parameters. The mode moves with them, which matters only to the determinant."""
        structure, conditional, count = self.marginal.structure, self.conditional, len(self.population)
        pull = total = self.pull
        if self.marginal.integrated:
            (leverage, _), moved = self._leverage, self._skew
            back = conditional.precision.times(structure, conditional.forth(moved[0]), moved[1] @ conditional.root.T)
            total = pull[0] + leverage[0] - back[0], pull[1] + leverage[1] - back[1]
        gradient = (
            total[0][:count] + self._prior_slope - self.prior_bend @ (self._skew[0][:count] * self.marginal.inner)
        )
        for factor, (root, slopes) in zip(structure.factors, self.found, strict=True):
            largest = factor is structure.largest
            a, v, b, skew = (
                pair[1].T if largest else pair[0][factor.span].reshape(len(root), -1)
                for pair in (total, (self.rest, self.effects), pull, self._skew)
            )
            in_root = a @ v.T + b @ skew.T
            in_root -= (
                self._shrinkage(factor.span, len(root), largest)
                if self.marginal.integrated
                else np.diag(factor.levels / root.diagonal())
            )
            for hyper, span, slope in slopes:
                gradient[hyper] += np.einsum("ik,ikh->h", in_root[span, span], slope)
        return gradient[~self.marginal.inner]

    def _shrinkage(self, span: slice, count: int, largest: bool) -> Array:
        """The gradient of half the log determinant in a factor's root, at fixed predictors."""
        conditional = self.conditional
        if not largest:
            left = conditional.back(conditional.schur[span]).reshape(count, -1)
            return left @ conditional.inverse[span].reshape(count, -1).T
        own, halves = conditional.precision.own, conditional.halves
        solved = halves @ conditional.inverses
        return (own @ solved + (own @ halves @ halves.mT - np.eye(count)) @ self._leverage[1] @ solved).sum(axis=0)

    @cached_property
    def logarithms(self) -> Array:
        """Which outer parameters are logarithms or correlations, in which long steps are unsafe."""
        marginal = self.marginal
        locations = marginal.structure.packed.layout[0, 2] * len(marginal.observations.family.locations)
        return np.flatnonzero(~marginal.inner) >= locations

    @cached_property
    def rough_precision(self) -> Array:
        """Of the outer parameters. A level tells as much of its log sd as its own rows tell of its effect."""
        conditional, count, outer = self.conditional, len(self.population), ~self.marginal.inner
        top = conditional.schur[:count]
        matrix = top[:, :count] - top @ conditional.covariance @ top.T
        for factor, (root, slopes) in zip(self.marginal.structure.factors, self.found, strict=True):
            largest = factor is self.marginal.structure.largest
            left = (
                np.square(conditional.inverses).sum(axis=1).T
                if largest
                else conditional.inverse.diagonal()[factor.span].reshape(len(factor.owners), -1)
            )
            if factor.lengths:
                ((hyper, _, slope),) = slopes
                told = slope.diagonal() / root.diagonal() * (1 - left[:, 0].clip(0, 1))
                matrix[hyper, hyper] = 2 * told @ told.T + 0.5 * np.eye(len(told))
                continue
            for hyper, span, _ in slopes:
                told = 2 * np.square(1 - left[span].clip(0, 1)).sum(axis=1)
                matrix[hyper, hyper] = np.diag(
                    np.append(told, [told.min() / 2] * (hyper.stop - hyper.start - len(told))) + 0.5
                )
        return definite((matrix + self.prior_bend)[np.ix_(outer, outer)])


def definite(matrix: Array) -> Array:
    """With each eigenvalue's size, on the scale of its diagonal."""
    sizes = np.sqrt(np.maximum(np.abs(matrix.diagonal()), 1e-300))
    values, vectors = np.linalg.eigh(matrix / np.outer(sizes, sizes))
    return (vectors * np.maximum(np.abs(values), LEAST_EIGENVALUE)) @ vectors.T * np.outer(sizes, sizes)
