"""Bootstraps: each member is the posterior's mode on another data set, and a block of them is found at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable, listing
from bayes_uq.fits.checks import at_most
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.declaring import declares
from bayes_uq.methods.mismatch import Mismatch
from bayes_uq.modelling.density import LatentEffects, Replicates
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.threads import map_blocks

MOST_FAILED = 0.05  # beyond this share, the members that are left no longer stand for the ensemble
NEVER_LOST = 50  # rows of a level: resampling rows loses it with a chance of e^-50

type Groups = str | Sequence[object] | Array | None
type Refit = Callable[[Replicates], tuple[Array, Array]]


def _explain(miss: Mismatch) -> list[str]:
    if miss.reference.model.density.clusters is not None:
        return miss.penalised() or miss.crossed_groups() or miss.thin_groups() or miss.few_groups()
    if miss.reference.model.density.curves:
        return miss.penalised()
    return [] if miss.in_spread else miss.off_mode("Each member is a refit of", twice=True)


@declares(Traits(ensemble=True, resamples_rows=True, draws_groups=True, explain=_explain))
def bootstrap(
    model: BaseModel, draws: int, rng: np.random.Generator, resamples: Array | None = None, groups: Groups = None
) -> Fit:
    """Rows drawn with replacement. `resamples` gives their (member, row) positions instead.

    `groups` is a column's name, or a label for each row; whole groups are then drawn.
    """
    model.require_rows()
    _centre(model)
    if (groups := model.density.clusters if groups is None else groups) is not None:
        if resamples is not None:
            raise InputError("resamples gives rows, but this bootstrap draws whole groups.")
        return _by_group(model, draws, rng, groups, lambda rng, m, g: rng.multinomial(g, np.full(g, 1 / g), m))
    return resampled(model, draws, rng, resamples, model.density.refit)


@declares(Traits(ensemble=True, resamples_rows=True, explain=_explain))
def bayesian_bootstrap(model: BaseModel, draws: int, rng: np.random.Generator, groups: Groups = None) -> Fit:
    """Rows, or `groups` of them, weighted by a flat Dirichlet (Rubin 1981), so that none is ever lost."""
    model.require_rows()
    if model.density.clusters is not None:
        raise NotApplicable("A group with a fractional weight has no effect of its own. Use the bootstrap.")
    _centre(model)
    if groups is not None:
        return _by_group(model, draws, rng, groups, lambda rng, m, g: g * rng.dirichlet(np.ones(g), m))

    def make(block: slice, rng: np.random.Generator) -> Replicates:
        shape = block.stop - block.start, model.rows
        weights = rng.standard_exponential(shape) if model.weights is None else rng.gamma(model.weights, size=shape)
        return Replicates(weights=weights * (model.count / weights.sum(axis=1, keepdims=True)))

    return ensemble(model, draws, rng, make, model.density.refit)


def _centre(model: BaseModel) -> Array:
    """Where members start from. It is found once, before the threads share it."""
    return model.density.anchor.theta if isinstance(model.density, LatentEffects) else model.centre()


def _by_group(
    model: BaseModel, draws: int, rng: np.random.Generator, groups: Groups, weigh: Callable[..., Array]
) -> Fit:
    """`weigh(rng, members, groups)` gives each member's weights for the groups."""
    codes = model.group_codes(groups)
    count = int(codes.max()) + 1

    def make(block: slice, rng: np.random.Generator) -> Replicates:
        weights = weigh(rng, block.stop - block.start, count)[:, codes]
        return Replicates(weights * (1.0 if model.weights is None else model.weights), clusters=codes)

    fit = ensemble(model, draws, rng, make, model.density.refit, few=np.inf)
    notes = [f"Whole groups were resampled, {count:,} of them."]
    if crossed := model.density.crossed(codes):
        notes.append(f"The groups of {listing(crossed)} reach across those, so their uncertainty is not resampled.")
    return replace(fit, notes=(*notes, *fit.notes))


@declares(Traits(ensemble=True, draws_groups=True, explain=_explain))
def parametric_bootstrap(model: BaseModel, draws: int, rng: np.random.Generator) -> Fit:
    """New responses drawn from the model at its mode, in new groups if it has any."""
    if model.weights is not None and not np.isin(model.weights, (0, 1)).all():  # each observation draws its own
        return replace(parametric_bootstrap(model.unweighted(), draws, rng), model=model)
    centre, density = _centre(model)[None], model.density
    fitted = [predictive for _, predictive in model.predict(centre, model.data)]

    def make(block: slice, rng: np.random.Generator) -> Replicates:
        members = block.stop - block.start
        own = (predictive.repeated(members) for predictive in fitted)
        if isinstance(density, LatentEffects) and density.clusters is not None:
            theta = density.with_new_effects(centre.repeat(members, axis=0), rng, only_groups=True)
            own = (predictive for _, predictive in model.predict(theta, model.data))
        return Replicates(responses=np.hstack([predictive.sample(rng) for predictive in own]))

    return ensemble(model, draws, rng, make, model.density.refit)


def resampled(model: BaseModel, draws: int, rng: np.random.Generator, resamples: Array | None, refit: Refit) -> Fit:
    """An ensemble on rows drawn with replacement, in proportion to their weights if they have any."""
    rows = model.rows
    if resamples is not None:
        if model.weights is not None:
            raise InputError("resamples gives whole rows, but this model's rows have weights. Leave it out.")
        resamples = np.asarray(resamples)
        shaped = resamples.ndim == 2 and len(resamples) > 1 and resamples.dtype.kind in "iu"
        if not shaped or resamples.min() < 0 or resamples.max() >= rows:
            raise InputError(
                f"resamples must be whole numbers from 0 to {rows - 1}, a row for each of 2 or more members."
            )

    def make(block: slice, rng: np.random.Generator) -> Replicates:
        members, total = block.stop - block.start, model.count
        if resamples is None and model.weights is not None:
            return Replicates(rng.multinomial(round(total), model.weights / total, members).astype(float))
        picks = rng.integers(rows, size=(members, rows)) if resamples is None else resamples[block].astype(np.int64)
        picks += rows * np.arange(members)[:, None]
        return Replicates(np.bincount(picks.ravel(), minlength=members * rows).reshape(members, rows).astype(float))

    return ensemble(model, draws if resamples is None else len(resamples), rng, make, refit)


def ensemble(
    model: BaseModel,
    members: int,
    rng: np.random.Generator,
    make: Callable[[slice, np.random.Generator], Replicates],
    refit: Refit,
    few: float = NEVER_LOST,
) -> Fit:
    """Refit each block of members on the data that `make` gives it, counting those that go wrong."""
    rare = _rare_levels(model, few)

    def work(block: slice, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        replicates = make(block, rng)
        return *refit(replicates), _lost_level(model, replicates, rare)

    density = model.density
    results = map_blocks(work, members, model.rows + density.member_cells, "Refitting members", rng, density.threaded)
    theta, found, lost = (np.concatenate(part) for part in zip(*results, strict=True))
    fit = fit_of_members(model, theta, found, "have no unique fit")
    if np.isclose(fit.draws, fit.draws[0], rtol=1e-6, atol=1e-9).all():
        raise NotApplicable("Every resample gives the same fit, as it does without any event, so there is no spread.")
    note = f"The data of {lost.sum():,} of {members:,} members ({lost.mean():.1%}) lost a class or a level."
    notes = (note, *fit.notes) if lost.any() else fit.notes
    return replace(fit, notes=notes, counts={**fit.counts, "lost_level": int(lost.sum())})


def fit_of_members(model: BaseModel, theta: Array, found: Array, failure: str) -> Fit:
    """The members that were found. `failure` says what is wrong with the others."""
    members, failed = len(found), int((~found).sum())
    lost = f"{failed:,} of {members:,} members ({failed / members:.1%}) {failure}"
    if members - failed < 2:
        raise NotApplicable(f"{lost}.")
    return Fit(
        model,
        theta[found][None],
        checks=(at_most("share of failed members", failed / members, MOST_FAILED, ".3g"),),
        notes=(f"{lost}, and are left out.",) if failed else (),
        counts={"members": members, "failed": failed},
    )


def _rare_levels(model: BaseModel, few: float) -> list[Array]:
    """The rows of each level that has fewer than `few`."""
    return [
        np.flatnonzero(codes == level)
        for codes in model.level_codes()
        for level, count in enumerate(np.bincount(codes, model.weights))
        if 0 < count < few
    ]


def _lost_level(model: BaseModel, replicates: Replicates, rare: list[Array]) -> Array:
    lost = np.zeros(len(replicates), bool)
    if replicates.weights is not None:
        for rows in rare:
            lost |= ~replicates.weights[:, rows].any(axis=1)
    if replicates.responses is not None:
        for position in np.unique(model.y) if model.family.takes_classes else ():
            lost |= ~(replicates.responses == position).any(axis=1)
    return lost
