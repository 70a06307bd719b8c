"""Freeze the likelihood's quadratic approximation, from which the kernel makes the variables that NUTS samples."""

from typing import Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.formulas.processes import GaussianProcess
from bayes_uq.modelling.regression.latent import algebra, kernel, process
from bayes_uq.modelling.regression.latent.conditional import Conditional, Roots
from bayes_uq.modelling.regression.latent.marginal import Point, definite
from bayes_uq.modelling.regression.latent.structure import Factor, Structure
from bayes_uq.native.elementary import HALF_LOG_TWO_PI
from bayes_uq.native.plan import Plan
from bayes_uq.threads import map_blocks

MOST_ROTATED = 300  # levels; for more, the product costs more than it saves, and only their mean is exact
DENSE_ENOUGH = 0.15  # the share of a coupling that is not 0, from which a dense product is quicker
FAR = 3.0  # in a log sd
REACH = 2.0  # sds from a level's mode, at which its skew is measured
SKEW_SHARE, LEAST_SKEW, MOST_SKEW = 0.8, 0.05, 0.9  # a side that falls faster than a parabola overstates the skew
MOST_SEEN = 4.0  # the precision of a wave that is taken alone, over its prior's
QUIETEST = 5.0  # sds below its mode, that log sigma may reach: its tail is long where a process can follow the noise
FEWEST_WAVES = 40  # are centred all the same, as a shorter length makes them less faint
# Of a curve's whole signal, the share at which its sd counts as seen. With more, long steps overshoot into large sds.
SEEN_CURVE, SEEN_PROCESS = 0.1, 0.15
NEAR_ZERO = 0.3  # the sd of a log sd, from which a chain may pass through 0
LEAST_SHARE = 0.02  # of a coefficient's variance, that stays when every sd vanishes


class LatentCoordinates:
    """`peak` is the hyperparameters' mode, and `frozen` the effects' mode at the coefficients' mean there."""

    def __init__(
        self,
        peak: Point,
        around: tuple[Array, Array, list[Point]],
        frozen: Point,
        inner: Plan,
        prior: Plan,
        foldable: Array,
        noise: int,
    ) -> None:
        structure, rows = peak.marginal.structure, peak.marginal.observations
        collapsed = peak.marginal.quadratic and noise > 0 and structure.largest is not None
        place = np.count_nonzero(~peak.marginal.inner[:noise])  # of log sigma, among the hyperparameters
        doubt = np.sqrt(np.linalg.inv(definite(around[0]))[place, place]) if noise else 0.0
        factor, told, shift = _factors(structure, frozen, peak.marginal.inner, np.exp(2 * QUIETEST * min(doubt, 1)))
        slots = _population(peak, *around, np.where(foldable, told, 0), shift)
        slots |= (
            _squares(frozen, peak.marginal.inner, noise)
            if collapsed
            else _NO_SQUARES | {"slope": np.zeros(structure.size)}
        )
        slots["skews"] = np.zeros(0) if collapsed or structure.largest is None else _skews(frozen)
        self._constant = (structure.size - structure.population) * HALF_LOG_TWO_PI
        if collapsed:
            inner = prior.changed(constant=prior["constant"] + rows.constant - slots["squares"][0] * HALF_LOG_TWO_PI)
        sizes = {"population": structure.population, "noise": noise, "sigma": noise * collapsed, "expand": 0}
        size = structure.rest if collapsed else structure.size
        self.plan = Plan(
            kernel.density, kernel.LAYOUT, size=size, inner=inner, factor=factor, frozen=frozen.theta, **sizes, **slots
        )

    def theta(self, z: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        whole, flat = self.plan["whole"], z.reshape(-1, z.shape[2])
        expanding = self.plan.changed(size=whole, expand=1)
        theta, excess = flat if flat.shape[1] == whole else np.empty((len(flat), whole)), np.empty(len(flat))

        def work(block: slice, rng: np.random.Generator) -> None:
            fresh = rng.standard_normal((block.stop - block.start, whole - flat.shape[1]))
            excess[block], theta[block], _ = expanding.derivatives(np.hstack([flat[block], fresh]))

        map_blocks(work, len(flat), whole, "Effects", rng)
        return theta.reshape(*z.shape[:2], whole), excess.reshape(z.shape[:2]) + self._constant


_NO_SQUARES = {"squares": np.zeros(2), "pairs": np.zeros((2, 0)), "products": np.zeros(0)}


def _population(
    peak: Point, precision: Array, steps: Array, near: list[Point], told: Array, shift: Array
) -> dict[str, Any]:
    """`told` is, for each sd that may be folded, the precision that a typical level's rows give its effect.

    The coefficients are drawn as if the waves of any Gaussian process stood at their mode, and then `shift` with them.
    """
    inner, cells = peak.marginal.inner, np.ix_(*[np.flatnonzero(peak.marginal.inner)] * 2)
    told, centre, covariance = told[~inner], peak.population[~inner].copy(), np.linalg.inv(definite(precision))
    folds, folded = np.where(told > 0, 1 / np.sqrt(np.maximum(told, 1e-300)), 0), told > 0
    shears, places = np.zeros_like(covariance), np.cumsum(~inner) - 1
    for own, _ in peak.marginal.structure.processes:
        sd, *lengths = places[own.hyper]
        shears[sd, lengths] = np.linalg.solve(covariance[np.ix_(lengths, lengths)], covariance[lengths, sd])
    covariance = (np.eye(len(shears)) - shears) @ covariance @ (np.eye(len(shears)) - shears).T
    loose = folded & (covariance.diagonal() > NEAR_ZERO**2)
    covariance = np.where(loose | loose[:, None], np.diag(covariance.diagonal()), covariance)
    centre[folded] = np.arcsinh(np.exp(centre[folded]) / folds[folded])
    slopes = np.where(folded, np.tanh(centre), 1)  # of w in the log sd, and of log cosh w in w
    drift = peak.drift(steps, near)
    drift = (drift[:, : len(inner)] - drift[:, len(inner) :][:, : shift.shape[1]] @ shift.T)[:, inner]
    drift = (drift + shears.T @ drift) / np.square(slopes)[:, None]
    root = np.linalg.cholesky(_given_waves(peak).covariance[cells])
    back = np.linalg.inv(root)
    outer, sds = np.flatnonzero(~inner), peak.marginal.structure.sds
    growth = np.zeros((len(outer), *root.shape))
    for h, place in enumerate(outer):
        # A variance that only levels off as an sd grows is best left alone, so an sd is tried far out.
        other, step = (_given_waves(peak, int(place)), FAR) if place in sds else (_given_waves(near[h]), steps[h])
        if (place in sds or place < sds.min()) and other.definite:
            growth[h] = (back @ other.covariance[cells] @ back.T - np.eye(len(root))) / np.expm1(2 * step)
    axes = np.linalg.eigh(np.einsum("h,hik->ik", np.isin(outer, sds) * covariance.diagonal(), growth))[1]
    shares = np.einsum("ia,hik,ka->ha", axes, growth, axes).clip(0)
    shares /= np.maximum(1, shares.sum(axis=0) / (1 - LEAST_SHARE))
    caps = np.einsum("ia,ik,ka->a", root @ axes, peak.prior_bend[cells], root @ axes).clip(0, 0.9)
    return {
        "hyper_places": outer,
        "hyper_centre": centre,
        "hyper_scale": slopes[:, None] * np.linalg.cholesky(covariance),
        "folds": folds,
        "shears": shears,
        "inner_places": np.flatnonzero(inner),
        "inner_scale": (root @ axes).T,
        "drift": drift,
        "shares": shares,
        "caps": caps,
    }


def _given_waves(point: Point, widened: int | None = None) -> Conditional:
    """With the waves of any Gaussian process held.

    If one sd is `widened`, it is far larger, and the coefficients have no prior but what keeps them finite.
    """
    structure, population, prior = point.marginal.structure, point.population.copy(), point.prior_bend
    if widened is not None:
        population[widened] += FAR
        prior = np.abs(prior) * np.exp(-2 * FAR) * np.eye(len(population))
    elif not structure.processes:
        return point.conditional
    roots = [factor.root(population)[0] * (not factor.lengths) for factor in structure.factors]
    return Conditional(structure, point.conditional.precision, Roots(structure, roots), point.marginal.inner, prior)


def _factors(structure: Structure, frozen: Point, inner: Array, sharper: float) -> tuple[Plan | None, Array, Array]:
    """The first factor's plan, each given the earlier ones with the later ones integrated out; `told`; and `shift`.

    The likelihood may be so many times `sharper` than at the mode.
    """
    conditional, rows, told, plan = frozen.conditional, structure.rows, np.zeros(structure.population), None
    varies = structure.varying(inner)

    def planned(factor: Factor, own: Array, pull: Array, coupling: Array, **slots: Any) -> Plan:
        values, vectors = np.linalg.eigh(own)
        own = (vectors * values.clip(0)[:, None]) @ vectors.mT
        told[factor.sds] = own.diagonal(axis1=1, axis2=2).mean(axis=0)
        hypers = [(member.hyper.start, len(member.labels), bool(member.pairs)) for member in factor.members]
        slots = dict.fromkeys(["cells_of", "places", "values"], np.zeros(0)) | slots
        slots |= {"first": factor.first, "bound": 2**31, "hypers": hypers, "later": plan}
        return Plan(kernel.density, kernel.FACTOR, own=own.transpose(1, 2, 0), pull=pull, coupling=coupling, **slots)

    if (largest := structure.largest) is not None:
        own, coupling = conditional.precision.own, conditional.precision.coupling * varies[rows.columns, None]
        pull = frozen.pull[1] + np.einsum("jik,jk->ji", own, frozen.theta_effects)
        level, width = np.repeat(np.arange(largest.levels), np.diff(rows.starts)), rows.dense_places.max() + 1
        if len(level) > DENSE_ENOUGH * largest.levels * structure.rest:
            width = structure.rest
        dense, near = np.zeros((width, len(largest.owners), largest.levels)), rows.columns < width
        dense[rows.columns[near], :, level[near]] = coupling[near]
        order = np.flatnonzero(~near)[np.argsort((np.arange(len(level)) - rows.starts[level])[~near], kind="stable")]
        entries = {"cells_of": (level[order, None] + largest.levels * np.arange(own.shape[1])).ravel()}
        entries |= {"places": rows.columns[order].repeat(own.shape[1]), "values": coupling[order].ravel()}
        plan = planned(
            largest,
            own,
            pull.T.ravel(),
            dense.reshape(width, -1)[: np.flatnonzero(varies[:width]).max() + 1],
            **entries,
        )
    schur = conditional.schur * np.outer(varies, varies)
    others, population = list(zip(structure.others, frozen.roots.each, strict=False))[::-1], structure.population
    for factor, root in (pair for pair in others if not pair[0].lengths):
        span, count, levels = factor.span, len(root), factor.levels
        prior = np.linalg.inv(root @ root.T)
        block = schur[span, span].reshape(count, levels, count, levels)
        following = np.linalg.solve(schur[span, span] + np.kron(prior, np.eye(levels)), schur[span, : span.start])
        first = block[0, :, 0]
        turned = levels <= MOST_ROTATED and np.abs(first - np.diag(first.diagonal())).max() > 1e-9 * np.abs(first).max()
        rotation = np.linalg.eigh(first)[1].T if turned else None
        # The conditional mean is exact at the mode, whatever the blocks on the diagonal leave out.
        means = np.column_stack([frozen.theta_rest[span], following]).reshape(count, levels, -1)
        if rotation is not None:
            own, means = np.einsum("ja,iakb,jb->jik", rotation, block, rotation, optimize=True), rotation @ means
        else:
            own = np.einsum("ijkj->jik", block)
        pulls = np.einsum("jik,kjc->cij", own + prior, means).reshape(-1, count * levels)
        plan = planned(factor, own, pulls[0], pulls[1:], rotation=rotation)
        if factor.index is None:
            told[factor.members[0].hyper] = SEEN_CURVE * own.sum()
        schur = schur[: span.start, : span.start] - schur[: span.start, span] @ following
    # The processes come before the coefficients: the data settle a process plus the intercept, and neither alone.
    fixed, shift = np.flatnonzero(inner), np.zeros((population, len(schur) - population))
    if shift.size:
        own = (schur[:population, :population] + definite(frozen.prior_bend))[np.ix_(fixed, fixed)]
        shift[fixed] = -np.linalg.solve(own, schur[fixed, population:])
        schur = np.pad(schur[population:, population:] + schur[population:, :population] @ shift, (population, 0))
    for factor, root in others:
        if (term := factor.members[0].process) is None:
            continue
        span, sds, count = factor.span, root.diagonal(), len(root)
        own = shift[:, span.start - population : span.stop - population]
        waves, following = _process(factor, term, sds, schur, frozen, own, sharper)
        plan = planned(factor, np.zeros((count, 1, 1)), np.zeros(count), np.zeros((0, count)), process=waves)
        told[factor.members[0].hyper.start] = SEEN_PROCESS * schur.diagonal()[span].clip(0) @ sds**2 / (sds @ sds)
        schur = schur[: span.start, : span.start] - schur[: span.start, span] @ following
    return plan, told, shift


def _process(
    factor: Factor, term: GaussianProcess, sds: Array, schur: Array, frozen: Point, shift: Array, sharper: float
) -> tuple[Plan, Array]:
    """Its plan, and how its mean follows the earlier parameters."""
    span, own = factor.span, factor.members[0]
    values, vectors = np.linalg.eigh(schur[span, span])
    block, before = (vectors * values.clip(0)) @ vectors.T, schur[span, : span.start]
    whole = np.eye(len(sds)) + block * np.outer(sds, sds)
    following, lower = sds[:, None] * np.linalg.solve(whole, sds[:, None] * before), np.linalg.cholesky(whole)
    mode = frozen.theta_rest[span]
    head = _head(np.linalg.cholesky(sharper * whole - (sharper - 1) * np.eye(len(sds))), frozen.eta.shape[1])
    alone = np.append(np.zeros(head), np.square(lower[head:, head:]).sum(axis=1) - 1).clip(0) / sds**2
    pull = np.append(block[:head] @ mode, (alone * mode)[head:]) + mode / sds**2
    slots = {"own": block[:head], "alone": alone, "pull": pull, "coupling": before[:head].T}
    slots |= {"power": [term.power], "log_weights": term.log_weights, "bends": term.bends}
    slots |= {"shift": shift, "shifted": -shift @ mode}
    plan = Plan(process.step, process.LAYOUT, first=span.start, hyper=own.hyper.start, **slots)
    return plan, following


def _head(lower: Array, rows: int) -> int:
    """How many waves to take together. They cost their cube, and what the others' correlations leave costs steps."""
    count = len(lower)
    costs: dict[int, float] = {}
    for head in np.unique(np.geomspace(min(FEWEST_WAVES, count), count, 12).round().astype(int)).tolist()[::-1]:
        rest = lower[head:, head:]
        spread = np.linalg.norm(rest / np.linalg.norm(rest, axis=1, keepdims=True), 2) if head < count else 1.0
        seen = np.square(rest).sum(axis=1).max(initial=1)
        if costs and max(spread**2, seen) > MOST_SEEN:
            break
        costs[head] = (head**3 / 3 + 2 * count * (head + min(rows, 4 * count))) * spread**2 * np.sqrt(seen)
    return min(costs, key=costs.__getitem__)


def _skews(frozen: Point) -> Array:
    """For each of the largest factor's z: from how far its level's log density reaches on either side of the mode."""
    marginal, conditional, skews = frozen.marginal, frozen.conditional, []
    rows, levels = marginal.structure.rows, len(frozen.effects)

    def height(direction: int, z: Array) -> Array:
        eta, v = frozen.eta.copy(), frozen.effects + conditional.inverses[:, direction] * z[:, None]
        algebra.predict(rows, 0 * frozen.rest, conditional.halves[..., direction] * z[:, None], eta)
        return np.bincount(rows.level, marginal.observations.lines(eta, 1)[0], levels) - np.square(v).sum(axis=1) / 2

    with np.errstate(all="ignore"):
        top = height(0, np.zeros(levels))
        for direction in range(frozen.effects.shape[1]):
            above, below = (
                np.nan_to_num((top - height(direction, np.full(levels, z))) ** -0.5) for z in (REACH, -REACH)
            )
            skews.append((above - below) / (above + below) * REACH / (np.hypot(REACH, kernel.BEND) - kernel.BEND))
    skews = np.nan_to_num(np.concatenate(skews)) * SKEW_SHARE
    return skews.clip(-MOST_SKEW, MOST_SKEW) if np.abs(skews).max() > LEAST_SKEW else np.zeros(0)


def _squares(frozen: Point, inner: Array, sigma: int) -> dict[str, Any]:
    """The sum of squared residuals over sigma's frozen value squared, as a quadratic in the rest of theta."""
    structure, precision = frozen.marginal.structure, frozen.conditional.precision
    weights = frozen.marginal.observations.weights
    weight, u = structure.packed.rows if weights is None else weights.sum(), frozen.theta_effects
    squares = (
        frozen.pull[0][sigma] + weight + 2 * np.vdot(frozen.pull[1], u) + np.einsum("ji,jik,jk", u, precision.own, u)
    )
    varies = structure.varying(inner)
    algebra.couple_back(structure.rows, precision.coupling, u, slope := frozen.pull[0].copy())
    pairs = np.nonzero(precision.rest * np.outer(varies, varies))
    return {
        "squares": [weight, squares],
        "slope": np.append(slope * varies, 0 * u),
        "pairs": pairs,
        "products": precision.rest[pairs],
    }
