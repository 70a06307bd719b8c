"""The log posterior of a formula model with effects whose sds are inferred."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.formulas.curves import Curve
from bayes_uq.modelling.density import Coordinates, Density, Replicates
from bayes_uq.modelling.observations import Observations
from bayes_uq.modelling.regression.density import FixedDensity
from bayes_uq.modelling.regression.effects import Effects
from bayes_uq.modelling.regression.joint_prior import JointPrior
from bayes_uq.modelling.regression.latent.conditional import Conditional
from bayes_uq.modelling.regression.latent.coordinates import LatentCoordinates
from bayes_uq.modelling.regression.latent.marginal import Marginal, Point, Unsolved, definite
from bayes_uq.modelling.regression.latent.structure import Structure, is_nested
from bayes_uq.modelling.regression.packing import Packed, compressed, plan_of, prior_slots, runs_of, without_rows
from bayes_uq.modelling.regression.predictors import LOCATION_SCALE, Predictor
from bayes_uq.modelling.regression.starts import least_squares_start
from bayes_uq.native.elementary import HALF_LOG_TWO_PI
from bayes_uq.native.plan import Plan
from bayes_uq.numerics.curvature import Curvature
from bayes_uq.numerics.modes import REAL_MASS, Mode

NO_PEAK = "The effects have no peak from which to start. Check the model for terms that the data cannot tell apart."
MEMBERS_WORK, MOST_MEMBERS, LARGE_REST = 1.5e7, 400, 500
THREADED_ROWS = 10_000
VALLEY = 6.0  # in log density, between two modes of a curve's hyperparameters
MANY_WEIGHTS = 150  # among so many, only the integrator for nearly normal targets keeps its long steps
APART = 6.0  # sds between two modes' coefficients, which no chain crosses
COLLAPSED = 6.0  # how far a log sd falls below its marginal mode before the joint mode counts as lost


@dataclass(frozen=True)
class LatentCurvature(Curvature):
    """The outer parameters are Gaussian; the others are so given them, about a mean that follows them linearly."""

    conditional: Conditional
    root: Array  # of the outer parameters' covariance
    drift: Array  # (outer, size)

    def sample(self, z: Array) -> Array:
        flat, outer = z.reshape(-1, z.shape[-1]), np.flatnonzero(~self.conditional.inner)
        return (self.conditional.sample(flat) + flat[:, outer] @ self.root.T @ self.drift).reshape(z.shape)

    @property
    def log_determinant(self) -> float:
        factors = zip(self.conditional.structure.factors, self.conditional.roots.each, strict=True)
        roots = sum(factor.levels * np.log(root.diagonal()).sum() for factor, root in factors)
        return self.conditional.log_determinant - 2 * (roots + np.log(self.root.diagonal()).sum())


@dataclass(eq=False)
class LatentDensity(Density):
    predictors: tuple[Predictor, ...]
    effects: tuple[Effects, ...]
    packed: Packed
    observations: Observations
    prior: JointPrior
    frame: pd.DataFrame
    near: list[float] | None = None  # the population, where its peak is roughly known

    def __post_init__(self) -> None:
        self.structure = structure = Structure.of(self.packed, self.effects, self.frame)
        self._prior_slots = prior_slots(self.prior)
        self.proper, self.geometry, family = self.prior.proper, "latent", self.observations.family
        if bases := [own.term for own in self.effects if not own.term.groups]:
            small = sum(len(term.levels) for term in bases) < MANY_WEIGHTS and self.packed.rows < THREADED_ROWS
            self.curves = "small curves" if small else "large curves"
        self.threaded, self.small_products = self.packed.rows > THREADED_ROWS, structure.rest < LARGE_REST
        # The hyperparameters are the sds, the correlations, and the family's constant scales.
        self.coefficients = np.zeros(structure.population, bool)
        for predictor in self.predictors:
            self.coefficients[predictor.span] = not predictor.positive
        constant = len(self.predictors) > 1 and self.predictors[1].positive
        self._noise = self.predictors[1].span.start if family.spreads_with_scale and constant else 0
        self._quadratic = family.least_squares and constant

    @property
    def size(self) -> int:
        return self.structure.size

    @property
    def member_cells(self) -> int:
        return self.size

    @cached_property
    def plan(self) -> Plan:  # type: ignore[override]
        """All but the effects' prior."""
        sparse, packed = self.structure.sparse(self.structure.factors), self.structure.packed
        plan = plan_of(
            packed, self.observations, self._prior_slots, self.size, **sparse, runs=runs_of(sparse["places"])
        )
        if self._quadratic and self.clusters is None and packed.rows > 2 * self.size:
            return compressed(plan, packed, self.observations)
        return plan

    @cached_property
    def _prior(self) -> Plan:
        return without_rows(plan_of(self.packed, self.observations, self._prior_slots, self.size), self._prior_slots)

    @cached_property
    def clusters(self) -> Array | None:  # type: ignore[override]
        """The grouping in which most others are nested; of crossed ones, that with most levels."""
        found = [factor.index for factor in self.structure.factors if factor.index is not None]
        return max(
            found, key=lambda outer: (sum(is_nested(inner, outer) for inner in found), outer.max()), default=None
        )

    def crossed(self, clusters: Array) -> list[str]:
        across = (f for f in self.structure.factors if f.index is not None and not is_nested(f.index, clusters))
        return [":".join(factor.members[0].term.groups) for factor in across]

    @property
    def work(self) -> float:
        """What integrating the effects out once costs, in about the time of a row."""
        return 4000 + self.packed.rows * (1 if self._quadratic else 2) + self.structure.rest**3 / 400

    @property
    def affordable_members(self) -> int:  # type: ignore[override]
        """On large data a hundred cost less than NUTS, unless the dense rest is large."""
        fewest = 100 if self.structure.rest < LARGE_REST else 20
        return min(max(fewest, int(MEMBERS_WORK / self.work) // 10 * 10), MOST_MEMBERS)

    def derivatives(self, theta: Array, curvature: Array | bool = False) -> tuple[Array, Array, Array]:
        if np.any(curvature):
            raise NotApplicable("A model with group effects or smooths has no dense Hessian. Use model.mode.curvature.")
        values, gradients, none = self.plan.derivatives(theta)
        return values + self._effects_prior(np.asarray(theta, float), gradients), gradients, none

    def _effects_prior(self, theta: Array, gradients: Array | None = None) -> Array:
        """Its log density; and its gradient is added to `gradients`."""
        total = np.zeros(len(theta))
        for own in self.effects:
            hyper, levels = theta[:, own.hyper].T, len(own.term.levels)
            with np.errstate(all="ignore"):
                stepped = own.root(hyper[:, :, None] + 1e-20j * np.eye(len(hyper))[:, None])
                root = np.moveaxis(stepped[..., 0].real, 2, 0)
                usable = np.isfinite(root).all(axis=(1, 2)) & root.diagonal(axis1=1, axis2=2).all(axis=1)
                usable = usable[:, None, None]
                back = np.where(usable, np.linalg.inv(np.where(usable, root, np.eye(len(own.labels)))), np.nan)
                spread = own.spread(hyper.T[:, None] + 1e-20j * np.eye(len(hyper))) * np.ones((1, 1, 1))
                growth, spread = spread.imag / spread.real * 1e20, spread[:, :1].real
                v = back @ own.values(theta) / spread
                total -= np.log(spread).sum(axis=(1, 2))
                total += (
                    levels * (np.log(back.diagonal(axis1=1, axis2=2)) - HALF_LOG_TWO_PI).sum(axis=1)
                    - np.einsum("dij,dij->d", v, v) / 2
                )
                if gradients is not None:
                    gradients[:, own.span] -= (back.mT @ v / spread).reshape(len(theta), -1)
                    in_root = back.mT @ (v @ v.mT - levels * np.eye(len(own.labels)))
                    gradients[:, own.hyper] += np.einsum("dik,ikdh->dh", in_root, stepped.imag * 1e20)
                    if own.term.lengths:
                        gradients[:, own.hyper] += (growth * (v * v - 1)).sum(axis=2)
        return total

    def log_top_prior(self, theta: Array) -> Array:
        """Of the sds and the partial correlations themselves, without the Jacobian."""
        total = self._prior.derivatives(theta[:, : self.structure.population])[0]
        for own in self.effects:
            sds, partials = np.split(theta[:, own.hyper], [len(own.positive_names)], axis=1)
            total += 2 * np.log(np.cosh(partials)).sum(axis=1) - sds.sum(axis=1)
        return total

    def log_prior(self, theta: Array) -> Array:
        return self._prior.derivatives(theta[:, : self.structure.population])[0] + self._effects_prior(theta)

    def sample_prior(self, draws: int, rng: np.random.Generator) -> Array:
        return self.with_new_effects(self.prior.sample(draws, rng), rng)

    def with_new_effects(self, theta: Array, rng: np.random.Generator, only_groups: bool = False) -> Array:
        """These draws of the population, with effects drawn from it."""
        whole = np.zeros((len(theta), self.size))
        whole[:, : theta.shape[1]] = theta
        for own in (own for own in self.effects if own.term.groups or not only_groups):
            z = rng.standard_normal((len(theta), len(own.labels), len(own.term.levels)))
            z *= own.spread(theta[:, None, own.hyper])
            whole[:, own.span] = np.einsum("ikd,dkj->dij", own.root(theta[:, own.hyper].T), z).reshape(len(theta), -1)
        return whole

    @cached_property
    def start(self) -> Array:  # type: ignore[override]
        """The groups are taken to differ by about half of the noise."""
        fixed = least_squares_start(self.predictors, self.packed, self.observations)
        noise = np.exp(fixed[self._noise]) / self.predictors[0].basis.unit if self._noise else 1.0
        scales = (own.default_scales * (1.0 if own.predictor else noise) for own in self.effects)
        return self._theta_at(fixed, [own / LOCATION_SCALE / 2 for own in scales])

    def _theta_at(self, fixed: Array, sds: list[Array]) -> Array:
        """With these fixed effects and each term's sds. Any lengths are typical of their priors, and the rest is 0."""
        theta = np.append(fixed, np.zeros(self.size - len(fixed)))
        for own, values in zip(self.effects, sds, strict=True):
            theta[own.sd_places] = np.log(values)
            theta[own.length_places] = [self.prior.parts[j].typical for j in own.length_places]
        return theta

    def marginal(self, inner: Array, prior: bool = True) -> Marginal:
        quadratic = self._quadratic and bool((inner == self.coefficients).all())
        return Marginal(self.structure, self.observations, self._prior if prior else None, inner, quadratic)

    def first_point(self, marginal: Marginal, fixed: Array | None = None) -> Point:
        """From `start`, or with other fixed effects."""
        start = self.start[: self.structure.population].copy()
        if fixed is not None:
            start[: len(fixed)] = fixed
        try:
            with np.errstate(all="ignore"):
                return marginal.at(start)
        except Unsolved:
            raise NotApplicable(NO_PEAK) from None

    def climbs(self, marginal: Marginal, point: Point, done: float = 1e-8) -> list[tuple[Point, bool]]:
        """Maxima, the highest first, and whether each converged.

        From a stiff start, quick waves can pass for noise. Where they are left over, looser starts are tried too.
        """
        found = [marginal.maximum(point, done=done)]
        for own in self.effects:
            best = found[0][0]
            if isinstance(own.term, Curve) and own.term.left_over(self.frame, best.of_rows(own.predictor)[0]):
                for step in own.term.looser():
                    whole = np.zeros(len(best.population))
                    whole[own.hyper] = self.start[own.hyper] + step - best.population[own.hyper]
                    if (start := marginal.moved(best, whole[~marginal.inner])) is not None:
                        found.append(marginal.maximum(start, done=done))
                found.sort(key=lambda climb: -climb[0].value)
        return found

    @cached_property
    def peaks(self) -> list[Point]:
        """The hyperparameters' modes that hold real mass, with the coefficients and the effects integrated out.

        Where rows can be set aside as outliers, each mode of the fixed part alone is a start too.
        """
        starts = [np.array(self.near) if self.near else None]
        if self.observations.family.robust:
            prior = self.prior.first(self.predictors[-1].span.stop)
            fixed = FixedDensity(self.predictors, self.packed, self.observations, prior)
            starts += [mode.theta for mode in fixed.modes]
        return self._with_mass(sorted(self._maxima(starts), key=lambda point: -point.value))

    def _maxima(self, starts: Iterable[Array | None]) -> list[Point]:
        """Where the climbs end, from each start that has a first point."""
        marginal, found = self.marginal(self.coefficients), []
        for start in starts:
            with suppress(NotApplicable):
                found += [point for point, _ in self.climbs(marginal, self.first_point(marginal, start), 1e-3)]
        if not found:
            raise NotApplicable(NO_PEAK)
        return found

    def _with_mass(self, maxima: list[Point]) -> list[Point]:
        """The first, and those others that hold real mass apart from it."""
        best, *others = maxima
        return [best, *(p for p in others if p.value > best.value + np.log(REAL_MASS) and self._apart(best, p))]

    def _apart(self, best: Point, other: Point) -> bool:
        """Whether no chain would cross from one to the other."""
        way, sds = other.population - best.population, np.sqrt(best.conditional.covariance.diagonal())
        if (np.abs(way) > APART * sds[: len(way)])[self.coefficients].any():
            return True
        between = (best.marginal.moved(best, share * way[~self.coefficients]) for share in (0.25, 0.5, 0.75))
        return bool(self.curves) and any(p is not None and p.value < other.value - VALLEY for p in between)

    @property
    def peak(self) -> Point:
        return self.peaks[0]

    @property
    def out_of_reach(self) -> int:  # type: ignore[override]
        return len(self.peaks) - 1

    @cached_property
    def around(self) -> tuple[Array, Array, list[Point]]:
        return self.peak.marginal.around(self.peak)

    @cached_property
    def anchor(self) -> Mode:
        return _gaussian(self.peak, *self.around)

    def _find_modes(self) -> tuple[Mode, ...]:
        """The joint density rises without limit as an sd and its effects go to 0, so only a local peak counts."""
        joint = replace(self.peak.marginal, integrated=False)
        point, converged = joint.maximum(joint.at(self.peak.population, self.peak), definite(self.around[0]))
        if converged and (self.peak.population - point.population)[self.structure.sds].max() < COLLAPSED:
            around = joint.around(point)
            if np.linalg.eigvalsh(around[0]).min() > 0:
                return (_gaussian(point, *around),)
        return (replace(self.anchor, problem="the joint density rises without limit as an sd and its effects go to 0"),)

    @cached_property
    def _coordinates(self) -> LatentCoordinates:
        peak, foldable = self.peak, np.zeros(self.structure.population, bool)
        foldable[self.structure.sds] = [self.prior.parts[j].level_at_zero for j in self.structure.sds]
        held = replace(peak.marginal, inner=np.zeros_like(self.coefficients), quadratic=False, tolerance=1e-4)
        try:
            with np.errstate(all="ignore"):
                frozen = peak if self._quadratic else held.at(peak.mean[: len(foldable)], peak)
        except Unsolved:
            frozen = peak
        return LatentCoordinates(peak, self.around, frozen, self.plan, self._prior, foldable, self._noise)

    def coordinates(self, rotated: bool, stretched: bool) -> Coordinates:
        return self._coordinates

    def dispersed(self, coordinates: Coordinates, rng: np.random.Generator) -> Array:
        size, population = coordinates.plan["size"], self.structure.population
        return np.append(rng.uniform(-2, 2, population), rng.standard_normal(size - population))

    def refit(self, replicates: Replicates) -> tuple[Array, Array]:
        """A member is the hyperparameters' mode and the coefficients' mean there. The effects of the model's own
        groups are drawn given those, as a member's groups are others."""
        peak, groups = self.peak, (f.first for f in self.structure.factors if f.index is not None)
        count = next(groups, self.size)  # the population and the curves come first
        theta, found = np.zeros((len(replicates), self.size)), np.zeros(len(replicates), bool)
        data = np.asarray(replicates.weights if replicates.responses is None else replicates.responses)
        precision, rng = definite(self.around[0]), np.random.default_rng(zlib.crc32(data.tobytes()))
        for m, own in enumerate(data):
            marginal = replace(self._member(peak.marginal, own, replicates), tolerance=1e-7)
            near = peak if marginal.structure is self.structure else None
            try:
                with np.errstate(all="ignore"):
                    point, found[m] = marginal.maximum(marginal.at(peak.population, near), precision, done=1e-3)
                    theta[m, :count] = point.mean[:count]
            except (Unsolved, np.linalg.LinAlgError):
                found[m] = False
        if self.clusters is not None:
            theta[found] = self.with_own_groups(theta[found], 1, rng)
        return theta, found & np.isfinite(theta).all(axis=1)

    def with_own_groups(self, members: Array, each: int, rng: np.random.Generator) -> Array:
        """For each member, so many draws of the known groups' effects given the rest, or NaN without a peak."""
        count, structure = self.structure.population, self.structure
        given = replace(self.peak.marginal, inner=np.zeros(count, bool), tolerance=1e-3)
        theta = _stratified_normals((len(members) * each, self.size), rng).reshape(len(members), each, self.size)
        bases = [factor.span for factor in structure.factors if factor.index is None]
        for member, own in zip(members, theta, strict=True):
            try:
                with np.errstate(all="ignore"):
                    point = given.at(member[:count], self.peak)
            except Unsolved:
                own[:] = np.nan
                continue
            own[:] = point.theta + point.conditional.sample(own)
            if bases:  # the weights of any curves stay the member's
                held = slice(bases[0].start, bases[-1].stop)
                own += point.conditional.following(held, member[held] - own[:, held])
        return theta.reshape(-1, self.size)

    def _member(self, marginal: Marginal, own: Array, replicates: Replicates) -> Marginal:
        """A cluster that is drawn twice becomes two."""
        rows = self.observations
        if replicates.responses is not None:
            return replace(marginal, observations=replace(rows, y=own))
        if replicates.clusters is None:
            return replace(marginal, observations=replace(rows, weights=own))
        times = np.rint(own if rows.weights is None else own / np.where(rows.weights > 0, rows.weights, 1)).astype(int)
        taken = np.repeat(np.arange(len(times)), times)
        copies = np.arange(len(taken)) - np.repeat(np.cumsum(times) - times, times)
        structure = self.structure.resampled(taken, copies, replicates.clusters)
        return replace(marginal, structure=structure, observations=rows.taken(taken))


def _stratified_normals(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Each column has one value in each equally likely slice, so few members give it nearly its true spread."""
    slices = rng.permuted(np.indices(shape)[0], axis=0)
    return ndtri((slices + rng.random(shape)) / shape[0])


def _gaussian(point: Point, precision: Array, steps: Array, near: list[Point]) -> Mode:
    root = np.linalg.cholesky(np.linalg.inv(definite(precision)))
    return Mode(point.mean, LatentCurvature(point.conditional, root, point.drift(steps, near)))
