"""From the inputs as users give them to exact values and independent sources of uncertainty."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing
from bayes_uq.fits.fit import Fit
from bayes_uq.propagation.copula import correlated
from bayes_uq.propagation.fits import Fitted, FromFit, parameter_of
from bayes_uq.propagation.sample import Batch, batches
from bayes_uq.propagation.sources import FEWEST_DRAWS, Multivariate, Source, Stated, Stored, Univariate, stated
from bayes_uq.streams import digest, stream
from bayes_uq.tables.options import reading_notes

INPUTS = limits.Limit("inputs to a formula", 1_000)


@dataclass(frozen=True)
class Uncertain:
    sources: tuple[Source, ...]
    constants: dict[str, float]
    notes: tuple[str, ...]
    trusted: bool  # false if a fit among the sources failed its checks

    @property
    def names(self) -> list[str]:
        return [name for source in self.sources for name in source.names]

    @cached_property
    def identity(self) -> str:
        """A digest of all the inputs, in whatever order they were given."""
        return digest(sorted(source.identity for source in self.sources), sorted(self.constants.items()))

    def draws(self, count: int, seed: int) -> Iterator[tuple[Batch, dict[str, Array]]]:
        """The inputs, batch by batch.

        A source's random numbers depend on what it is and on all stored draws, and not on the seed alone.
        Otherwise an earlier result, passed on under the same seed, would be correlated with the new inputs.
        """
        stored = sorted(source.identity for source in self.sources if source.stored)
        streams = [(source, stream(seed, stored, "inputs", source.identity)) for source in self.sources]
        for batch in batches(count):
            lines = [line for source, rng in streams for line in source.draw(batch, rng)]
            yield batch, dict(zip(self.names, lines, strict=True))


def read_inputs(inputs: Any, correlation: Any, seed: int) -> Uncertain:
    if isinstance(inputs, pd.DataFrame):
        inputs = dict(inputs.items())
    if not isinstance(inputs, Mapping):
        raise InputError(f"The inputs are a dict such as {{'a': 'Normal(0, 1)'}}, not {type(inputs).__name__}.")
    _check_names(inputs)
    constants: dict[str, float] = {}
    sources: list[Source] = []
    arrays: dict[int, dict[str, Array]] = {}
    fits: dict[int, dict[str, FromFit]] = {}
    for name, value in (item for entry in inputs.items() for item in _read(*entry)):
        if isinstance(value, Source):
            sources.append(value)
        elif isinstance(value, float):
            constants[name] = value
        elif isinstance(value, np.ndarray):
            arrays.setdefault(len(value), {})[name] = value
        else:
            fits.setdefault(id(value.fit), {})[name] = value
    stored = [Stored(tuple(group), np.array(list(group.values()))) for group in arrays.values()]
    fitted = [Fitted(parts) for parts in fits.values()]
    notes = [*_array_notes(stored), *(note for source in fitted for note in source.notes())]
    stored += fitted
    identities = [source.identity for source in stored]
    for source in stored[1:]:
        source.order = stream(seed, identities, "order", source.names).permutation(source.stored)
    notes += [
        f"{name}: {note}"
        for name, value in inputs.items()
        for note in reading_notes(value, [getattr(value, "name", name)])
    ]
    notes += [
        f"{listing(source.names)} rests on only {source.stored} draws, too few to show its tails."
        for source in stored
        if source.stored < FEWEST_DRAWS
    ]
    sources = [*stored, *sources] if correlation is None else correlated([*stored, *sources], correlation)
    if not sources:
        raise InputError("No input is uncertain, so there is nothing to propagate. Give one a distribution.")
    return Uncertain(tuple(sources), constants, tuple(notes), all(source.fit.passed for source in fitted))


def _check_names(inputs: Mapping[Any, Any]) -> None:
    names = [name for key in inputs for name in (key if isinstance(key, tuple) else [key])]
    INPUTS.check(len(names))
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"An input's name is text, or a tuple of names for a joint group, not {name!r}.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The input {listing(repeated)} is given more than once.")


def _read(key: Any, value: Any) -> Iterator[tuple[str, Any]]:
    """Each name with its Source, exact value, array of draws or part of a fit."""
    names = key if isinstance(key, tuple) else (key,)
    if isinstance(value, Fit):
        yield from ((name, parameter_of(value, name)) for name in names)
    elif type(value).__name__ in ("multivariate_normal_frozen", "multivariate_t_frozen"):
        yield names[0], Multivariate(names, value)
    elif len(names) == 1:
        yield names[0], _single(names[0], value)
    else:
        if isinstance(value, pd.DataFrame) and set(names) <= set(value.columns):
            value = value[list(names)]
        draws = _numbers(key, value)
        if draws.ndim != 2 or draws.shape[1] != len(names):
            raise InputError(f"The draws of {key!r} need a column for each name, but have the shape {draws.shape}.")
        yield from ((name, _single(name, column)) for name, column in zip(names, draws.T, strict=True))


def _single(name: str, value: Any) -> Any:
    if isinstance(value, FromFit):
        return value
    given = value if isinstance(value, Stated) else stated(value)
    if isinstance(given.distribution, str):
        from bayes_uq.propagation.named import read_input

        read = read_input(text := given.distribution, name)
        if isinstance(read, Stated):
            kept = Stated(read.distribution, given.u or read.u, min(given.dof, read.dof))
            return Univariate(name, kept, text.strip())
        if not isinstance(value, Stated):
            return read
    if type(given.distribution).__name__ in ("rv_histogram", "rv_sample"):  # which have no parameters to give
        return Univariate(name, Stated(given.distribution.freeze(), given.u, given.dof), "a table of probabilities")
    if hasattr(given.distribution, "freeze") or isinstance(given.distribution, type):
        raise InputError(f"The distribution of {name!r} needs its parameters, as in scipy.stats.norm(0, 1).")
    if hasattr(given.distribution, "support"):
        return Univariate(name, given)
    if isinstance(value, Stated):
        raise InputError(
            f"For the input {name!r}, stated() takes a distribution, not {given.distribution!r:.40}. "
            "Write a value and its standard uncertainty as '80 +- 2'."
        )
    if isinstance(value, tuple):
        raise InputError(
            f"The input {name!r} is the tuple {value!r:.40}, which could mean several things. Write a mean and "
            "an sd as '80 +- 2', limits as 'Uniform(1, 2)', and draws as an array."
        )
    draws = _numbers(name, value)
    if draws.ndim == 0:
        return float(draws)
    if draws.ndim == 2 and draws.shape[1] == 1:
        draws = draws[:, 0]
    if draws.ndim != 1 or len(draws) < 2:
        raise InputError(f"The draws of {name!r} must be one flat array of 2 or more, not of shape {draws.shape}.")
    return draws


def _numbers(key: object, value: Any) -> Array:
    try:
        kind = "c" if value is None else np.asarray(value).dtype.kind
        values = np.ma.filled(np.ma.asarray(value, dtype=float), math.nan) if kind in "biufO" else None
    except (TypeError, ValueError):
        values = None
    if values is None:
        raise InputError(
            f"The input {key!r} is a {type(value).__name__}. Give a SciPy distribution, text such as "
            "'Normal(0, 1)', a real number, an array of draws, or a part of a fit such as estimate_of(fit, ...)."
        )
    if bad := np.count_nonzero(~np.isfinite(values)):
        what = "is" if isinstance(value, Real) else f"has {bad:,} of {values.size:,} draws that are"
        raise InputError(f"The input {key!r} {what} empty or infinite. No draw is left out in silence.")
    return values


def _array_notes(groups: list[Stored]) -> list[str]:
    notes = []
    for group in (group for group in groups if len(group.names) > 1):
        with np.errstate(all="ignore"):
            pairs = np.nan_to_num(np.corrcoef(group.values))[np.triu_indices(len(group.names), 1)]
        notes.append(
            f"The draws of {listing(group.names)} are equally many, so they are paired by position. "
            f"Their strongest correlation is {pairs[np.abs(pairs).argmax()]:.2f}."
        )
    if len(groups) > 1:
        notes.append("Arrays of draws that differ in length are taken as independent.")
    return notes
