"""The densities of a nonlinear model. They are a linear model's, apart from where their modes are looked for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayes_uq.arrays import Array, spread_out
from bayes_uq.errors import NotApplicable
from bayes_uq.modelling.priors.compiled import Prior
from bayes_uq.modelling.regression.density import FixedDensity
from bayes_uq.modelling.regression.latent.density import LatentDensity
from bayes_uq.modelling.regression.latent.marginal import Marginal, Point, Unsolved
from bayes_uq.modelling.regression.nonlinear.mean import ComposedRows
from bayes_uq.modelling.regression.nonlinear.search import FAR, Surface, remoteness
from bayes_uq.modelling.regression.nonlinear.unknowns import normal_like
from bayes_uq.modelling.regression.packing import plan_of, prior_slots
from bayes_uq.modelling.regression.predictors import LOCATION_SCALE
from bayes_uq.numerics.curvature import Dense
from bayes_uq.numerics.modes import REAL_MASS, Mode, find_mode
from bayes_uq.numerics.newton import maximise

MOST_ROWS = 20_000  # from the best fit to so many, Newton's method on all the rows is safe
MOST_PROFILES, MOST_CLIMBS = 24, 4
EQUAL = 0.01  # in log density
WITHIN_REACH = 10.0  # a plateau this far below the peak draws a long enough chain away


@dataclass(frozen=True)
class Plateau:
    """Where the density levels off along a flat prior."""

    place: int  # of the coefficient
    sign: float
    far: Array  # all the coefficients, a long way out
    fall: float  # from the peak, in log density

    @property
    def within_reach(self) -> bool:
        return self.fall < WITHIN_REACH


@dataclass(eq=False)
class NonlinearDensity(FixedDensity):
    observations: ComposedRows
    linear = False
    pooled: Array | None = None  # the ends of the search with constant unknowns, if that was made on these rows

    def __post_init__(self) -> None:
        super().__post_init__()
        self.unknowns = self.observations.family.curve.unknowns
        self._own = self.predictors[: len(self.unknowns)]
        self.count = self._own[-1].span.stop  # of the unknowns' coefficients
        self.flat = np.array([not part.proper for part in self.prior.parts[: self.count]])

    @cached_property
    def surface(self) -> Surface:
        """In the coefficients as the user sees them, but for the logarithms of positive ones."""
        rows, kept = self.observations, spread_out(self.packed.rows, max(MOST_ROWS, 200 * self.count))
        if len(kept) < self.packed.rows:
            rows = rows.taken(kept, self.packed.rows / len(kept))
        matrices = [self.packed.matrix(k)[kept] @ own.basis.from_user for k, own in enumerate(self._own)]
        return Surface(rows, matrices, *np.transpose([normal_like(part) for part in self.prior.parts[: self.count]]))

    def coefficients(self, theta: Array) -> Array:
        return np.hstack([theta[..., own.span] @ own.basis.to_user.T for own in self._own])

    def _spread(self, values: Array) -> Array:
        """The coefficients that hold each unknown at these (..., unknown) values."""
        return np.hstack([values[..., k, None] * (own.basis.to_user @ own.ones) for k, own in enumerate(self._own)])

    def theta_at(self, coefficients: Array) -> Array:
        """With scales that suit the residuals there."""
        plain, residual = self.observations.plain, self.surface.residual(coefficients)
        scales = zip(self.predictors[len(self._own) :], plain.family.scales(plain.location, residual), strict=True)
        own = [predictor.basis.from_user @ coefficients[predictor.span] for predictor in self._own]
        return np.concatenate([*own, *(predictor.ones * scale.start for predictor, scale in scales)])

    @cached_property
    def stated(self) -> Array:
        """The coefficients at the user's start."""
        return self._spread(np.array([own.start for own in self.unknowns]))

    @cached_property
    def ends(self) -> Array:
        """The coefficients at each peak of the surface, the best first."""
        pooled = Surface.pooled(self.observations).ends() if self.pooled is None else self.pooled
        theta, cost = self.surface.climbed(np.vstack([self.stated, self._spread(pooled)]))
        if not np.isfinite(cost.min()):
            raise NotApplicable("The expression is not a finite number in every row at any value that was tried.")
        return self.surface.ordered(self.surface.distinct(theta, cost), self.stated)

    @cached_property
    def start(self) -> Array:  # type: ignore[override]
        return self.theta_at(self.ends[0])

    @cached_property
    def peaks(self) -> list[Mode]:
        """Every verified peak: the heaviest first, or under a flat prior the highest, as least squares has it."""
        starts, found = [self.theta_at(end) for end in self.ends], list[Mode]()
        if not self.observations.family.inner.least_squares:  # the surface is then only like the density
            starts.append(self.theta_at(self.stated))
        for start in starts:
            mode = find_mode(self.derivatives, start)
            if mode.found and all(other.distance(mode.theta) > 1 for other in found):
                found.append(mode)
        heights = [self._height(mode) if self.flat.any() else self._mass(mode) for mode in found]
        return [found[k] for k in self.ranked(heights, [mode.theta for mode in found])]

    def ranked(self, heights: Sequence[float], thetas: Sequence[Array]) -> list[int]:
        """The highest first; of equal ones, the nearest to the user's start."""
        keys = [
            (max(max(heights) - height, EQUAL), remoteness(self.coefficients(theta), self.stated))
            for height, theta in zip(heights, thetas, strict=True)
        ]
        return sorted(range(len(keys)), key=keys.__getitem__)

    def _height(self, mode: Mode) -> float:
        return float(self.derivatives(mode.theta[None])[0][0])

    def _mass(self, mode: Mode) -> float:
        return self._height(mode) - mode.curvature.log_determinant / 2

    def differing(self, one: Array, other: Array) -> Array:
        """Which coefficients set two thetas apart, by their sds near the first."""
        first, second = self.coefficients(one), self.coefficients(other)
        return np.abs(first - second) > 0.05 * np.linalg.norm(np.linalg.inv(self.surface.root(first)), axis=0)

    def mirrors(self, one: Array, other: Array) -> bool:
        """Whether two thetas give one curve, with no way between them and no prior, so that the start can choose."""
        first, second = self.coefficients(one), self.coefficients(other)
        curves = self.surface.linearised(np.array([first, second]))[0]
        if np.abs(curves[0] - curves[1]).max() > 1e-2 * self.surface.scatter(curves[:1])[0]:
            return False
        return all(self.flat[self.differing(one, other)]) and self.surface.valley(first, second) > WITHIN_REACH

    @cached_property
    def images(self) -> list[Array]:
        """The mirror images of the first mode."""
        return [other.theta for other in self.peaks[1:] if self.mirrors(self.peaks[0].theta, other.theta)]

    def _find_modes(self) -> tuple[Mode, ...]:
        if not self.peaks:
            back = np.hstack([self.coefficients(np.eye(self.size)), np.eye(self.size)[:, self.count :]])
            root = np.eye(self.size) * np.sqrt(self.packed.rows)
            root[: self.count, : self.count] = self.surface.root(self.ends[0])
            factor = np.linalg.qr((back @ root).T, mode="r").T
            problem = "the search for the mode did not converge"
            return (Mode(self.start, Dense(factor * np.sign(factor.diagonal())), problem),)
        kept = [self.peaks[0]]
        for mode in self.peaks[1:]:
            real = self._mass(mode) > self._mass(kept[0]) + np.log(REAL_MASS)
            if self.flat.any():  # on a plateau, a ripple far below the peak would have any mass by Laplace's method
                real &= self._height(mode) > self._height(kept[0]) - WITHIN_REACH
                real &= not self.surface.undetermined(self.coefficients(mode.theta)).any()
            if real and not any(self.mirrors(other.theta, mode.theta) for other in kept):
                kept.append(mode)
        return tuple(kept)

    @cached_property
    def plateaus(self) -> list[Plateau]:
        if not self.flat.any():
            return []
        peak = self.coefficients(self.modes[0].theta)
        found = self.surface.plateaus(peak, np.flatnonzero(self.flat)[:MOST_PROFILES])
        top = self._profile(peak)
        plateaus = [Plateau(place, sign, far, top - self._profile(far)) for place, sign, far in found]
        return [own for own in plateaus if own.fall < FAR]

    def _profile(self, coefficients: Array) -> float:
        """The log density at these coefficients, with the best scales for them."""
        start = self.theta_at(coefficients)

        def objective(scales: Array, _: Array, second: Array) -> tuple[Array, Array, Array]:
            value, gradient, hessian = self.derivatives(np.append(start[: self.count], scales)[None], second)
            return value, gradient[:, self.count :].copy(), hessian[:, self.count :, self.count :].copy()

        if self.size > self.count:
            start[self.count :] = maximise(objective, start[None, self.count :], steps=40)[0][0]
        return float(self.derivatives(start[None])[0][0])

    @property
    def unbounded(self) -> int:  # type: ignore[override]
        return sum(own.within_reach for own in self.plateaus)

    @cached_property
    def linearised(self) -> tuple[Array, Array, float]:
        """The coefficients' estimates without their priors, Gauss-Newton's errors, and those's degrees of freedom."""
        parts = (*[Prior("Flat", {})] * self.count, *self.prior.parts[self.count :])
        plan = plan_of(self.packed, self.observations, prior_slots(replace(self.prior, parts=parts)), self.size)
        free = replace(self.surface, spreads=np.full(self.count, np.inf))
        near = free.climbed(self.coefficients(self.modes[0].theta)[None])[0][0]
        if not (best := find_mode(plan.derivatives, self.theta_at(near))).found:
            raise NotApplicable("Without the priors there is no best fit, and so no linearised interval.")
        rows, values, count = self.observations.plain, self.coefficients(best.theta), len(self._own)
        eta = np.stack([self.packed.matrix(k) @ best.theta[own.span] for k, own in enumerate(self.predictors)])
        curve, columns = self.observations.family.curve, self.observations.family.columns
        slopes = zip(curve.with_slopes(eta[:count], columns)[1:], self._own, strict=True)
        jacobian = np.vstack([s * (self.packed.matrix(k) @ p.basis.from_user).T for k, (s, p) in enumerate(slopes)])
        weights, freedom = np.ones(len(rows.y)) if rows.weights is None else rows.weights, np.inf
        _, pulls, bends = rows.family.derivatives(rows.y, curve.family_predictors(eta[:, None], columns), rows.known)
        bends = -bends[0, 0, 0]
        if rows.family.least_squares and self.predictors[count].positive:
            if (freedom := weights.sum() - self.count) <= 0:
                raise NotApplicable("There are no more rows than unknowns, and so no linearised interval.")
            bends = freedom / (weights @ np.square(pulls[0, 0] / bends))
        try:
            root = np.linalg.cholesky(jacobian * (weights * bends) @ jacobian.T)
        except np.linalg.LinAlgError:
            raise NotApplicable("Gauss-Newton's curvature is singular, so there is no linearised interval.") from None
        logged = np.array([name in own.logged for own in self._own for name in own.names])
        values[logged] = np.exp(values[logged])
        return values, np.linalg.norm(np.linalg.inv(root), axis=0) * np.where(logged, values, 1), float(freedom)

    def _funnel(self) -> tuple[int, float]:
        return self._following(self.observations.family.inner.sd_power, self.predictors[len(self._own) :])


@dataclass(eq=False)
class NonlinearLatentDensity(LatentDensity):
    fixed: NonlinearDensity = field(kw_only=True)  # without the effects

    @property
    def unbounded(self) -> int:  # type: ignore[override]
        return sum(own.within_reach for own in self.plateaus)

    @cached_property
    def plateaus(self) -> list[Plateau]:
        """Those without the effects, measured again with them. Less scatter is then left, so most lie far lower."""
        if not (found := self.fixed.plateaus):
            return []
        top = self._profile(self.fixed.coefficients(self.fixed.modes[0].theta))
        falls = [top - self._profile(own.far) for own in found]
        found = [replace(own, fall=fall) if np.isfinite(fall) else own for own, fall in zip(found, falls, strict=True)]
        return [own for own in found if own.fall < FAR]

    def _profile(self, coefficients: Array) -> float:
        """The log density at these coefficients, with the effects integrated out and the best scales and sds."""
        from scipy.optimize import minimize

        marginal, count = self.marginal(np.zeros_like(self.coefficients)), self.fixed.count
        plain = self.fixed.theta_at(coefficients)

        def cost(rest: Array) -> tuple[float, Array]:
            try:
                point = marginal.at(np.append(plain[:count], rest))
            except Unsolved:
                return np.inf, np.zeros_like(rest)
            return -point.value, -point.gradient[count:]

        starts = self.peak.population, np.append(plain, self.start[len(plain) : self.structure.population])
        with np.errstate(all="ignore"):
            return -min(float(minimize(cost, start[count:], jac=True, tol=EQUAL).fun) for start in starts)

    @cached_property
    def start(self) -> Array:  # type: ignore[override]
        """The groups are taken to move the mean by about half of the scatter that there is without them."""
        fixed, theta = self.fixed, self.fixed.modes[0].theta
        share = min(1.0, fixed.surface.residual(fixed.coefficients(theta)) / fixed.observations.plain.location.unit)
        sds = [
            own.default_scales / LOCATION_SCALE / 2 * (share if own.predictor < len(fixed.unknowns) else 1)
            for own in self.effects
        ]
        return self._theta_at(theta, sds)

    def first_point(self, marginal: Marginal, fixed: Array | None = None) -> Point:
        """Unless told otherwise, near the peak that proved highest."""
        return super().first_point(marginal, self.peak.population if fixed is None else fixed)

    @cached_property
    def _climbed(self) -> list[Point]:
        """From each peak without the effects, since two that were equal there need not be so with them."""
        found = self._maxima(mode.theta for mode in self.fixed.peaks[:MOST_CLIMBS] or self.fixed.modes)
        return [found[k] for k in self.fixed.ranked([p.value for p in found], [p.population for p in found])]

    @cached_property
    def images(self) -> list[Array]:
        best, *others = self._climbed
        equal = (p for p in others if p.value > best.value - EQUAL and self._apart(best, p))
        return [p.population for p in equal if self.fixed.mirrors(best.population, p.population)]

    @cached_property
    def peaks(self) -> list[Point]:
        return [p for p in self._with_mass(self._climbed) if not any(p.population is own for own in self.images)]
