"""Match two sets of draws by the names of their parameters, so that draws from other tools can be graded."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from itertools import compress, product
from typing import Any

import numpy as np

from bayes_uq.analysis.grading.spellings import is_centred, respelt
from bayes_uq.errors import InputError, listing
from bayes_uq.fits.checks import Check, varies
from bayes_uq.fits.fit import Fit
from bayes_uq.io.draws.conventions import bracketed
from bayes_uq.io.draws.reading import read_beside, refuse_doubtful_weights, split_name
from bayes_uq.modelling.draws_only import Cell, DrawsOnly, cell_name
from bayes_uq.modelling.parts import BaseModel

MOST_DISCRETE = 20  # values; a quantity with more cannot be constant in a sound reference

type Pairs = list[tuple[int, int]]  # positions among the draws' parameters and among the reference's


@dataclass
class _Variable:
    places: dict[Cell, int | None] = field(default_factory=dict)  # None for an entry that is no parameter
    dims: tuple[str, ...] = ()

    def axes(self) -> list[list[str]]:
        """The labels along each axis: whole numbers in their order, and others as they come."""
        axes = [list(dict.fromkeys(labels)) for labels in zip(*self.places, strict=False)]
        return [sorted(axis, key=int) if _is_count(axis) else axis for axis in axes]


def matched(draws: Any, reference: Any) -> tuple[Fit, Fit]:
    """Both as fits of the parameters that they share. The first one's notes list every mismatch."""
    known = [name for each in (draws, reference) if isinstance(each, Fit) for name in each.model.parameter_names]
    ours, theirs = (each if isinstance(each, Fit) else read_beside(each, known) for each in (draws, reference))
    for fit, other in ((ours, theirs), (theirs, ours)):
        refuse_doubtful_weights(fit, [name.removeprefix("b_") for name in other.model.parameter_names])
    pairs, notes = _pairs(ours.model, theirs.model)
    pairs = _defined(pairs, ours, theirs)
    if not pairs:
        names = [listing(fit.model.parameter_names) for fit in (ours, theirs)]
        raise InputError(f"No parameter is in both. The draws have {names[0]}, and the reference has {names[1]}.")
    notes += [f"{fit.method}: {note}" for fit in (ours, theirs) for note in fit.model.notes]
    kept = [list(side) for side in zip(*pairs, strict=True)]
    for fit, places, side in zip((ours, theirs), kept, ("the draws", "the reference"), strict=True):
        if alone := [fit.model.parameter_names[j] for j in sorted(set(range(fit.parameters.shape[1])) - set(places))]:
            notes.append(f"Not graded, having no match: {listing(alone)} in {side}.")
    fixed = ~varies(theirs.parameters.to_numpy()[:, kept[1]])
    constants = {theirs.model.parameter_names[b]: a for (a, b), same in zip(pairs, fixed, strict=True) if same}
    if constants:
        notes.append(f"Not graded, being constant in the reference: {listing(constants)}.")
    if not fixed.all():
        kept = [list(compress(side, ~fixed)) for side in kept]
    model = DrawsOnly({theirs.model.parameter_names[j]: [()] for j in kept[1]}, theirs.method, notes)
    first, second = (_restricted(fit, model, places) for fit, places in zip((ours, theirs), kept, strict=True))
    return first, replace(second, checks=second.checks + _stuck(ours, constants))


def _listed(model: BaseModel) -> tuple[str, ...]:
    """The parameters' names, then those of the quantities that were left out for NaN draws."""
    return (*model.parameter_names, *(model.undefined if isinstance(model, DrawsOnly) else ()))


def _defined(pairs: Pairs, fit: Fit, reference: Fit) -> Pairs:
    """Those that the reference defines. To grade the rest of draws that broke down in one would vouch for them."""
    names, pairs = _listed(fit.model), [(a, b) for a, b in pairs if b < len(reference.model.parameter_names)]
    if broken := [names[a] for a, _ in pairs if a >= len(fit.model.parameter_names)]:
        raise InputError(
            f"In {fit.method!r}, some draws of {listing(broken)} are NaN, infinite or an empty cell, and the "
            "reference's are not. Correct those draws, or leave out the column."
        )
    return pairs


def _stuck(fit: Fit, constants: dict[str, int]) -> tuple[Check, ...]:
    """Where the draws show that one of the reference's constants is continuous, the reference was stuck."""
    values = fit.parameters.to_numpy()
    stuck = [name for name, j in constants.items() if len(np.unique(values[:, j])) > MOST_DISCRETE]
    text = f"it never moved in {listing(stuck)}, where the other draws do"
    return (Check("movement", "failed", len(stuck), text),) if stuck else ()


def _restricted(fit: Fit, model: DrawsOnly, places: list[int]) -> Fit:
    """A density goes with its draws only if the posterior's came with them too."""
    theta = fit.parameters.to_numpy()[:, places].reshape(*fit.theta.shape[:2], -1)
    stats = {key: values for key, values in fit.stats.items() if key != "log_q" or "lp" in fit.stats}
    return replace(fit, model=model.in_a_fit(), theta=theta, stats=stats)


def _pairs(ours: BaseModel, theirs: BaseModel) -> tuple[Pairs, list[str]]:
    """By the variables' names, and what is then left by the tools' spellings."""
    mine, other = _variables(ours, theirs), _variables(theirs, ours)
    pairs: Pairs = []
    by_position, turned = [], []
    for name in [name for name in other if name in mine]:
        found, counted, reordered = _entries(mine[name], other[name])
        pairs += found
        by_position += [name] * bool(found and counted)
        turned += [name] * bool(found and reordered)
    left, right = _unmatched(ours, mine, {a for a, _ in pairs}), _unmatched(theirs, other, {b for _, b in pairs})
    renamed = respelt(left, right)
    notes = {
        "The entries of {} are labelled differently, and were matched by position.": by_position,
        "The axes of {} come in another order, and were matched by their names or labels.": turned,
        "Matched under different names: {}.": [f"{a} = {b}" for a, b in renamed],
    }
    pairs = sorted([*pairs, *((left[a], right[b]) for a, b in renamed)], key=lambda pair: pair[1])
    return pairs, [note.format(listing(names)) for note, names in notes.items() if names]


def _unmatched(model: BaseModel, variables: dict[str, _Variable], taken: set[int]) -> dict[str, int]:
    names, places = _listed(model), (j for variable in variables.values() for j in variable.places.values())
    return {names[j]: j for j in places if j is not None and j not in taken}


def _variables(model: BaseModel, other: BaseModel) -> dict[str, _Variable]:
    """Those that can be matched with the other model's. theta.1 is theta[1] if the other has such an array."""
    variables: dict[str, _Variable] = {}
    places, others = {name: j for j, name in enumerate(_listed(model))}, set(_listed(other))
    arrays = {split_name(name)[0] for name in others if name.endswith("]")}
    for name, cell, dims in _cells(model):
        place = places.get(cell_name(name, cell))
        if not cell:
            dotted = split_name(bracketed(name))
            name, cell = dotted if dotted[0] in arrays else split_name(name)
        variables.setdefault(name, _Variable(dims=dims)).places[cell] = place
    return {name: variable for name, variable in variables.items() if not is_centred(name, places, others)}


def _cells(model: BaseModel) -> list[tuple[str, Cell, tuple[str, ...]]]:
    """Every entry of every variable, with the names of that variable's axes."""
    if isinstance(model, DrawsOnly):
        return [(name, cell, model.dims.get(name, ())) for name, own in model.cells.items() for cell in own]
    return [
        (name, tuple(map(str, cell)), tuple(variable.coords))
        for name, variable in model.variables(model.density.start[None]).items()
        for cell in product(*variable.coords.values())
    ]


def _entries(mine: _Variable, other: _Variable) -> tuple[Pairs, bool, bool]:
    """The pairs of entries; whether an axis was matched by position; and whether the axes were reordered."""
    by_position = False
    if len(mine.axes()) != len(other.axes()):
        mine, other, by_position = _squeezed(mine), _squeezed(other), True
    ours, theirs = mine.axes(), other.axes()
    if len(ours) != len(theirs):
        return [], False, False
    order, maps = _axis_order(mine, other), []
    for own, labels in zip((ours[k] for k in order), theirs, strict=True):
        if set(own) == set(labels) or not (_is_count(own) or _is_count(labels)):
            maps.append({label: label for label in own})
        elif len(own) == len(labels):
            # Stan counts from 1 and Python from 0, so equal labels need not be the same entry.
            maps.append(dict(zip(own, labels, strict=True)))
            by_position = True
        else:
            return [], False, False
    moved = {
        tuple(m[cell[k]] for m, k in zip(maps, order, strict=True)): j
        for cell, j in mine.places.items()
        if len(cell) == len(order)
    }
    pairs = [(moved.get(cell), place) for cell, place in other.places.items()]
    return [(a, b) for a, b in pairs if a is not None and b is not None], by_position, order != sorted(order)


def _axis_order(mine: _Variable, other: _Variable) -> list[int]:
    """For each of the other's axes, ours that has its name or else its labels. The rest keep their order."""
    found: dict[int, int] = {}
    for keys in (_names, _labels):
        ours, theirs = keys(mine), keys(other)
        for axis, key in enumerate(theirs):
            unique = key is not None and ours.count(key) == theirs.count(key) == 1
            if unique and axis not in found and ours.index(key) not in found.values():
                found[axis] = ours.index(key)
    rest = iter(k for k in range(len(ours)) if k not in found.values())
    return [found[axis] if axis in found else next(rest) for axis in range(len(ours))]


def _names(variable: _Variable) -> list[Hashable]:
    axes = len(variable.axes())
    return list(variable.dims) if len(variable.dims) == axes else [None] * axes


def _labels(variable: _Variable) -> list[Hashable]:
    return [None if _is_count(axis) else frozenset(axis) for axis in variable.axes()]


def _squeezed(variable: _Variable) -> _Variable:
    """Without its axes of length 1."""
    long = [k for k, axis in enumerate(variable.axes()) if len(axis) > 1]
    dims = tuple(variable.dims[k] for k in long) if len(variable.dims) == len(variable.axes()) else ()
    return _Variable({tuple(cell[k] for k in long): place for cell, place in variable.places.items()}, dims)


def _is_count(labels: list[str]) -> bool:
    return any(set(labels) == {str(first + k) for k in range(len(labels))} for first in (0, 1))
