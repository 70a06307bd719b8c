"""The compiled log posterior of a formula model that has only fixed effects."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from bayes_uq.arrays import Array, blocks
from bayes_uq.modelling.density import Density, Replicates
from bayes_uq.modelling.observations import Observations
from bayes_uq.modelling.priors.compiled import Shape
from bayes_uq.modelling.regression import kernel, starts
from bayes_uq.modelling.regression.joint_prior import JointPrior
from bayes_uq.modelling.regression.packing import Packed, compressed, plan_of, prior_slots, without_rows
from bayes_uq.modelling.regression.predictors import Predictor
from bayes_uq.native.plan import Plan
from bayes_uq.numerics import secants
from bayes_uq.numerics.modes import Mode, distinct_peaks, find_mode, heaviest_modes, holding_last
from bayes_uq.numerics.newton import DECREMENT_DONE, Objective, maximise

LONG, DONE_IF_LONG = 50_000, 1e-2  # rows, whose members have nearly one Hessian, so a short step lands on the mode
CONCAVE = Shape.NORMAL, Shape.LOGISTIC
WIDE = 64  # parameters, from which members are refitted without their Hessians
MANY_ROWS = 500
SEARCH_ROWS = 1_500  # of a larger table, the search for modes climbs on a part, and takes only its ends to the whole


@dataclass(eq=False)
class FixedDensity(Density):
    predictors: tuple[Predictor, ...]
    packed: Packed
    observations: Observations
    prior: JointPrior
    linear = True

    def __post_init__(self) -> None:
        size, family = self.predictors[-1].span.stop, self.observations.family
        self.proper, self._count = self.prior.proper, len(family.locations)
        self._prior_slots = prior_slots(self.prior)
        self.plan = self._whole = plan_of(self.packed, self.observations, self._prior_slots, size)
        if family.least_squares and self.predictors[-1].positive and self.packed.rows > 2 * size:
            self.plan = compressed(self._whole, self.packed, self.observations)
        self.many_rows = self.packed.rows >= MANY_ROWS

    @cached_property
    def start(self) -> Array:  # type: ignore[override]
        return starts.least_squares_start(self.predictors, self.packed, self.observations)

    @cached_property
    def _prior(self) -> Plan:
        return without_rows(self._whole, self._prior_slots)

    def log_prior(self, theta: Array) -> Array:
        return self._prior.derivatives(theta)[0]

    def sample_prior(self, draws: int, rng: np.random.Generator) -> Array:
        return self.prior.sample(draws, rng)

    def _find_modes(self) -> tuple[Mode, ...]:
        """With constant noise of a plain shape, the likelihood has one peak, and a weak prior adds no other."""
        family, rng = self.observations.family, np.random.default_rng(0)
        first = find_mode(self.derivatives, self.start)
        strong = self.prior.held[: self.predictors[self._count - 1].span.stop].any()
        if len(self.predictors) == self._count:  # without a scale, a concave likelihood and prior have one peak
            strong &= any(self.prior.parts[j].form.shape not in CONCAVE for j in np.flatnonzero(self.prior.held))
        if not (strong or family.several_peaks or any(not p.positive for p in self.predictors[self._count :])):
            return (first,)
        packed, observations, kept = self.packed, self.observations, max(SEARCH_ROWS, 10 * self.size)
        if self.plan["rows"] > kept:
            rows = np.sort(rng.choice(packed.rows, kept, replace=False))
            packed, observations = packed.taken(rows), observations.taken(rows, packed.rows / kept)
        others = starts.other_starts(self.predictors, packed, observations, self.prior.centred(self.start, rng), rng)
        if packed is not self.packed:
            part = plan_of(packed, observations, self._prior_slots, self.size).derivatives
            others = distinct_peaks(holding_last(part) if family.robust else part, others, [])
        return heaviest_modes(self.derivatives, others, first, family.robust)

    def likelihood_peaks(self) -> bool:
        likelihood = plan_of(self.packed, self.observations, None, self.size)
        return find_mode(likelihood.derivatives, self.modes[0].theta, steps=40).found

    def refit(self, replicates: Replicates) -> tuple[Array, Array]:
        each, start = self.observations.each(replicates), np.tile(self.centre(), (len(replicates), 1))
        # Under a flat prior a resample can leave a direction free, which only its own Hessian shows.
        factor = self.modes[0].factor if self.proper else None
        done = DONE_IF_LONG if self.packed.rows >= LONG else DECREMENT_DONE

        def newton(members: Array, factor: Array | None) -> tuple[Array, Array]:
            def objective(theta: Array, own: Array, second: Array) -> tuple[Array, Array, Array]:
                return self._whole.derivatives(theta, second, each, members[own])

            return maximise(objective, start[members], factor, done=done)

        if not self._wide:
            return newton(np.arange(len(start)), factor)
        theta, found = secants.climb(partial(self._together, each), start, self.modes[0].factor)
        for member in np.flatnonzero(~found)[:, None]:
            theta[member], found[member] = newton(member, None)
        return theta, found

    @property
    def _wide(self) -> bool:
        return self.proper and self.size >= WIDE

    @property
    def member_cells(self) -> int:
        return self.size if self._wide else self.size**2

    def _together(self, each: dict[str, Array], theta: Array, members: Array) -> tuple[Array, Array]:
        """The members' log posteriors and gradients, in one pass over the design for all of them."""
        rows, count = self.observations, len(self.predictors)
        lines = np.zeros((1 + count, len(theta), self.packed.rows))
        eta = self.packed.times(theta)
        eta[0] += rows.offset
        for m, member in enumerate(members):
            lines[:, m] = rows.lines(eta[:, m], 1 + count, **{name: own[member] for name, own in each.items()})
        values, gradients, _ = self._prior.derivatives(theta)
        return values + lines[0].sum(axis=1), gradients + self.packed.back(lines[1:])

    def recentred(self, members: int, rng: np.random.Generator) -> Objective:
        """A prior on a positive value stays, as it is lopsided: moved, its steep side would overrule the data."""
        forms = np.tile(self.plan["forms"], (members, 1, 1))
        for j, part in enumerate(part for part in self.prior.parts if part.name != "Flat"):
            if not part.exponentiates:
                forms[:, j, kernel.CENTRE] = part.sample(members, rng)
        return lambda theta, chosen, second: self.plan.derivatives(theta, second, {"forms": forms}, chosen)

    def movable_precision(self) -> Array:
        forms = self.plan["forms"].copy()
        forms[forms[:, kernel.EXPONENTIATES] > 0, kernel.SHAPE] = Shape.FLAT
        return _precision(self._prior.changed(forms=forms), self.centre())

    def _funnel(self) -> tuple[int, float]:
        return self._following(self.observations.family.sd_power, self.predictors[1:])

    def _following(self, power: float, scales: tuple[Predictor, ...]) -> tuple[int, float]:
        """The location follows the first of the `scales` in the measure that the data, and not the prior, set it."""
        if not (power and scales[0].basis.design.has_intercept and (mode := self.modes[0]).found):
            return 0, 0.0
        count = scales[0].span.start
        precision, scale = _precision(self._prior, mode.theta)[:count, :count], mode.scale[:count]
        prior_share = np.sum(precision * (scale @ scale.T)) / count
        return count, power * float(np.clip(1 - prior_share, 0, 1))

    def score_products(self, theta: Array) -> Array:
        rows, matrices = self.observations, [self.packed.matrix(k) for k in range(len(self.predictors))]
        eta = np.stack([matrix @ theta[p.span] for matrix, p in zip(matrices, self.predictors, strict=True)])
        eta[0] += rows.offset
        gradient = rows.family.derivatives(rows.y, eta[:, None], rows.known)[1][:, 0]
        if rows.weights is not None:
            gradient *= np.sqrt(rows.weights)
        products = np.zeros((self.size, self.size))
        for block in blocks(self.packed.rows, self.size):
            scores = np.hstack([m[block] * g[block, None] for m, g in zip(matrices, gradient, strict=True)])
            products += scores.T @ scores
        return products


def _precision(plan: Plan, theta: Array) -> Array:
    """Minus its whole Hessian at one theta."""
    lower = np.tril(plan.derivatives(theta[None], True)[2][0])
    return -lower - np.tril(lower, -1).T
