"""Match two sets of draws by the names of their parameters, so that draws from other tools can be graded."""

from dataclasses import replace
from typing import Any

from bayes_uq.errors import InputError, listing
from bayes_uq.methods.outside import read_draws, split_name
from bayes_uq.methods.result import Fit
from bayes_uq.modelling.draws_only import Cell, DrawsOnly

type Places = dict[Cell, int]  # one variable's entries, and their positions among the parameters


def matched(draws: Any, reference: Any) -> tuple[Fit, Fit]:
    """Both as fits of the parameters that they share. The first one's notes list every mismatch."""
    ours, theirs = (each if isinstance(each, Fit) else read_draws(each) for each in (draws, reference))
    mine, other = _variables(ours), _variables(theirs)
    pairs, by_position = [], []
    for name in [name for name in other if name in mine]:
        if mine[name].keys() == other[name].keys() or not (_counted(mine[name]) or _counted(other[name])):
            pairs += [(mine[name][cell], place) for cell, place in other[name].items() if cell in mine[name]]
        elif _shape(mine[name]) == _shape(other[name]):
            # Stan counts from 1 and Python from 0, so equal labels need not be the same entry.
            pairs += zip(_in_order(mine[name]), _in_order(other[name]), strict=True)
            by_position.append(name)
    if not pairs:
        names = [listing(fit.model.parameter_names) for fit in (ours, theirs)]
        raise InputError(f"No parameter is in both. The draws have {names[0]}, and the reference has {names[1]}.")
    kept = [list(side) for side in zip(*pairs, strict=True)]
    notes = [f"The entries of {listing(by_position)} are labelled differently, and were matched by position."]
    notes = [*notes * bool(by_position), *(f"{f.method}: {note}" for f in (ours, theirs) for note in f.model.notes)]
    for fit, places, side in zip((ours, theirs), kept, ("the draws", "the reference"), strict=True):
        if alone := [fit.model.parameter_names[j] for j in sorted(set(range(fit.parameters.shape[1])) - set(places))]:
            notes.append(f"Not graded, having no match: {listing(alone)} in {side}.")
    model = DrawsOnly({theirs.model.parameter_names[j]: [()] for j in kept[1]}, theirs.method, notes)
    first, second = (_restricted(fit, model, places) for fit, places in zip((ours, theirs), kept, strict=True))
    return first, second


def _restricted(fit: Fit, model: DrawsOnly, places: list[int]) -> Fit:
    """A density goes with its draws only if the posterior's came with them too."""
    theta = fit.parameters.to_numpy()[:, places].reshape(*fit.theta.shape[:2], -1)
    stats = {key: values for key, values in fit.stats.items() if key != "log_q" or "lp" in fit.stats}
    return replace(fit, model=model, theta=theta, stats=stats)


def _variables(fit: Fit) -> dict[str, Places]:
    variables: dict[str, Places] = {}
    for place, text in enumerate(fit.model.parameter_names):
        name, cell = split_name(text)
        variables.setdefault(name, {})[cell] = place
    return variables


def _axes(places: Places) -> list[list[str]]:
    """The labels along each axis: whole numbers in their order, and others as they come."""
    axes = [list(dict.fromkeys(labels)) for labels in zip(*places, strict=False)]
    return [sorted(axis, key=int) if _is_count(axis) else axis for axis in axes]


def _is_count(labels: list[str]) -> bool:
    return any(set(labels) == {str(first + k) for k in range(len(labels))} for first in (0, 1))


def _counted(places: Places) -> bool:
    return any(map(_is_count, _axes(places)))


def _shape(places: Places) -> tuple[int, ...]:
    return len(places), *(len(axis) for axis in _axes(places) if len(axis) > 1)


def _in_order(places: Places) -> list[int]:
    ranks = [{label: k for k, label in enumerate(axis)} for axis in _axes(places)]
    return [places[cell] for cell in sorted(places, key=lambda c: [r[x] for r, x in zip(ranks, c, strict=False)])]
