"""Any PyMC model with continuous parameters."""

import hashlib
import io
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
from pymc.printing import str_for_dist
from pytensor.graph import ancestors

from bayes_uq import limits
from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError, NotApplicable, listing
from bayes_uq.families.opaque import Opaque
from bayes_uq.families.predictive import Predictive
from bayes_uq.modelling.names import element_names
from bayes_uq.modelling.parts import BaseModel, Labelled, Record
from bayes_uq.modelling.pymc.arguments import data_arguments
from bayes_uq.modelling.pymc.density import GraphDensity
from bayes_uq.modelling.pymc.graphs import Graphs
from bayes_uq.modelling.pymc.likelihoods import ROW, Likelihood, distribution_name, drawn
from bayes_uq.modelling.pymc.python_file import built_by
from bayes_uq.modelling.pymc.roles import core_op, fixed_value
from bayes_uq.modelling.pymc.stated import check_shapes, copied, on_all_rows
from bayes_uq.streams import digest
from bayes_uq.tables.frames import as_frame, new_rows

MOST_DERIVED = 1000  # entries of a pm.Deterministic that is reported as a parameter
PROBES = 60
INDEXING = re.compile("Subtensor|^Index$")
FEW_ROWS = 50  # beyond these, a pm.Deterministic with an entry for each row is a prediction, not a parameter


class PymcModel(BaseModel):
    """A `pymc.Model`, as it stands now. `fit` and `compare` wrap one themselves, which compiles it each time."""

    kind = "pymc"
    source_data: bytes | None = None  # the table that a file's function was given, as Parquet
    _saved_without_y = False  # a fit saved by 0.1.0 holds zeros in place of a response of shape (n, 1)

    def __init__(self, model: pm.Model) -> None:
        whole, self.notes = on_all_rows(copied(model))
        self._structure = _structure(whole)
        self.graphs = graphs = Graphs(whole, by_hand=True)
        check_shapes(graphs)
        self.size, stated = len(graphs.start), graphs.model
        limits.PARAMETERS.check(self.size)
        self.response = " and ".join(rv.name for rv in stated.observed_RVs) or "no observed variable"
        self.y = graphs.y if graphs.y.size else np.zeros(graphs.rows)
        self.fixed_rows = _why_fixed(graphs)
        self.notes += (self._density().modes_note(), *self._code_notes())
        probes = self._probes()
        self._name_parameters(probes)
        self._follow_rows(probes)

    def _density(self) -> GraphDensity:
        return GraphDensity(self.graphs, self.weights, self.y)

    def _code_notes(self) -> Iterator[str]:
        graphs = self.graphs
        if graphs.gradient.runs_python and graphs.gradient.raised:
            yield (
                f"At some of those points the model's code raised {graphs.gradient.raised.rstrip('.')}. The density "
                "counts as 0 wherever it raises, and a chain that runs into such a point diverges."
            )
        for role, terms, other in (
            ("likelihood", graphs.roles.data, "prior"),
            ("prior", graphs.prior_potentials, "likelihood"),
        ):
            if unnamed := [term.name for term in terms if role not in term.name.lower()]:
                yield (
                    f"The {role} is taken to include the Potential {listing(unnamed)}. That leaves the posterior as "
                    f"it is, but matters to the checks of the prior; {other!r} in a Potential's name overrules it."
                )

    def _probes(self) -> Array:
        """Three points about the mode, inside any constraint."""
        steps = np.random.default_rng(0).uniform(-1, 1, (PROBES, self.size)) @ self.mode.scale.T
        points = self.mode.theta + steps * 0.5 ** (np.arange(PROBES) // 6)[:, None]
        inside = list(islice((point for point in points if np.isfinite(self.log_density(point[None])[0])), 3))
        return np.array(inside) if len(inside) == 3 else points[:3]

    def _name_parameters(self, probes: Array) -> None:
        stated = self.graphs.model
        every = tuple(variable.name for variable in (*stated.free_RVs, *stated.deterministics))
        sizes = dict(zip(every, (part[0].size for part in self.graphs.named(every)(probes)), strict=True))
        most = min(MOST_DERIVED, max(FEW_ROWS, self.rows - 1)) if self.rows else MOST_DERIVED
        self._shown = tuple(name for name in every if stated[name] in stated.free_RVs or sizes[name] <= most)
        variables = self.variables(probes)
        names = [text for name, variable in variables.items() for text in element_names(name, variable.coords.values())]
        values = np.hstack([variable.values.reshape(len(probes), -1) for variable in variables.values()])
        self._varies = ~np.isclose(values, values[0], rtol=1e-13, atol=0).all(axis=0)  # not a correlation's diagonal
        self.parameter_names = tuple(name for name, varies in zip(names, self._varies, strict=True) if varies)

    def _follow_rows(self, probes: Array) -> None:
        self.data, columns = _row_data(self.graphs)
        try:
            self._likelihood = Likelihood.of(self.graphs, self.data, columns, probes)
        except NotApplicable as reason:
            self.family, self.predicts = Opaque(), False
            self.notes += (f"{reason} So it makes no predictions here, and only its parameters are graded.",)
            return
        self.family = self._likelihood.family
        self.inputs = self.needs = tuple(name for own in self._likelihood.sources.values() for name in own)
        whole = [own for name, own in self._likelihood.sources.items() if "int" in self.graphs.model[name].dtype]
        self.factors = tuple(name for own in whole for name in own if _is_index(self.graphs.model, name))
        if not self._likelihood.row_by_row:
            self.data[ROW] = np.arange(self.rows, dtype=float)
            self.inputs = self.needs = self.factors = (ROW,)
            self.notes += (
                f"Its rows depend on more than their own pm.Data, so it predicts only at training rows, by {ROW!r} "
                "(counted from 0).",
            )

    def variables(self, theta: Array) -> dict[str, Labelled]:
        stated = self.graphs.model
        arrays = self.graphs.named(self._shown)(theta)
        return {
            name: Labelled(array, _coords(stated, name, array.shape[1:]))
            for name, array in zip(self._shown, arrays, strict=True)
        }

    def parameters(self, theta: Array) -> Array:
        return np.hstack([v.values.reshape(len(theta), -1) for v in self.variables(theta).values()])[:, self._varies]

    def user_axes(self) -> tuple[tuple[str, ...], Array]:
        stated, names = self.graphs.model, []
        for rv, shape in zip(stated.free_RVs, self.graphs.shapes, strict=True):
            transform = stated.rvs_to_transforms[rv]
            prefix = f"{transform.name} " if transform else ""
            names += element_names(prefix + rv.name, _coords(stated, rv.name, shape).values())
        return tuple(names), np.zeros((0, 0))

    def new_rows(self, at: Any) -> tuple[pd.DataFrame, Array]:
        if self.needs == (ROW,) and ROW not in as_frame(at):
            raise InputError(
                f"This model predicts only at its training rows, so give a column {ROW!r}. {self.notes[-1]}"
            )
        frame, complete = super().new_rows(at)
        for name in self.factors:  # compiled code does not check an index
            if len(unseen := frame[name][complete & ~frame[name].isin(self.data[name])]):
                low, high = self.data[name].agg(["min", "max"])
                raise InputError(
                    f"The index {name!r} is {unseen.iloc[0]:g}, which the fit never saw ({low:g} to {high:g})."
                )
        return frame, complete

    def level_codes(self) -> list[Array]:
        codes = super().level_codes()
        return codes if self.factors != (ROW,) else codes[1:]  # a row's position is no level

    def predict(self, theta: Array, frame: pd.DataFrame) -> Iterator[tuple[slice, Predictive]]:
        self.require_predictions()
        for rows in blocks(len(frame), 2 * len(theta)):
            yield rows, Predictive(self.family, *self._likelihood.predictors(theta, frame.iloc[rows]))

    @cached_property
    def _arguments(self) -> Callable[[pd.DataFrame], list[tuple[tuple[str, ...], Array]]]:
        return data_arguments(self.graphs.model, self._likelihood.sources)

    def arguments(self, frame: pd.DataFrame) -> list[tuple[tuple[str, ...], Array]]:
        return self._arguments(frame) if self._likelihood.row_by_row else []

    def observed(self, data: Any) -> tuple[pd.DataFrame, Array, int]:
        self.require_predictions()
        frame, complete = self.new_rows(data)
        y, has_y = new_rows(data, pd.DataFrame({self.response: self.y}), [self.response])
        kept = complete & has_y
        return frame[kept].reset_index(drop=True), y[self.response].to_numpy()[kept], int((~kept).sum())

    def with_response(self, y: Array) -> Self:
        if self._saved_without_y:
            return self._changed(_saved_without_y=False)
        return super().with_response(y)

    def to_pymc(self) -> pm.Model:
        if self.weights is not None or (self.graphs.y.size and not np.array_equal(self.y, self.graphs.y)):
            raise NotApplicable("A PyMC model on reweighted or simulated rows is not stated in PyMC again.")
        return copied(self.graphs.model)

    def from_pymc(self, values: dict[str, Array]) -> Array:
        return self.graphs.theta_of(values)

    def statement(self) -> list[str]:
        stated = self.graphs.model
        potentials = [term.str_repr() if hasattr(term, "str_repr") else term.name for term in stated.potentials]
        return ["A PyMC model", *map(_line, stated.observed_RVs), *potentials]

    def prior_lines(self) -> list[str]:
        return [_line(rv) for rv in self.graphs.model.free_RVs]

    @property
    def _is_column(self) -> bool:
        return bool(self.graphs.y.size) and self.graphs.observed[0].ndim > 1

    @cached_property
    def fingerprint(self) -> str:
        y, data = self.y, self.data
        if self._is_column:  # it counts only among `observed`, as saved fits have it
            y, data = y - self.graphs.y, data.drop(columns=ROW, errors="ignore")
        arrays = [y, data.to_numpy(), *self.graphs.observed, *([] if self.weights is None else [self.weights])]
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]

    def _signature(self) -> list[float]:
        """The log density at fixed points, which any change to the model or to its data would move."""
        points = self.graphs.start + 0.3 * np.sin(np.outer(np.arange(3), 1 + np.arange(self.size)))
        return GraphDensity(self.graphs, None, self.graphs.y).derivatives(points)[0].tolist()

    def _distinctions(self) -> list[object]:
        """A statement leaves out most numbers, and only the density shows what an Op keeps inside."""
        return [self.fingerprint, self._structure, [f"{value:.10g}" for value in self._signature()]]

    def record(self) -> Record:
        return Record({"signature": self._signature(), "holds_y": True}, self.data, self.source_data)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        model: Any = record.named
        if isinstance(model, str):
            model = load_model(model, None if record.blob is None else pd.read_parquet(io.BytesIO(record.blob)))
        elif not isinstance(model, pm.Model | PymcModel):
            raise InputError(f"The model is a pymc.Model or 'FILE.py:FUNCTION', not {type(model).__name__}.")
        model = model if isinstance(model, PymcModel) else PymcModel(model)
        if not np.allclose(model._signature(), record.settings["signature"], rtol=1e-9, equal_nan=True):
            raise InputError("The model that was named is not the one that was fitted: its log density differs.")
        lost = model._is_column and model.y.any() and "holds_y" not in record.settings
        return model._changed(_saved_without_y=True) if lost else model


def load_model(text: str, data: pd.DataFrame | None = None) -> PymcModel:
    """`text` is "FILE.py:FUNCTION". The function takes the table, if there is one, and returns a pymc.Model."""
    stored = None if data is None else data.to_parquet()  # before the function can change it
    model = PymcModel(built_by(text, data))
    model.source_data = stored
    return model


def _why_fixed(graphs: Graphs) -> str:
    if graphs.no_rows:
        return f"{graphs.no_rows}, so its rows cannot be weighted or resampled."
    if graphs.rows == 1 < graphs.observed[0].size:
        return "The observed values lie in one row, so there are no rows to resample. Transpose them."
    hidden = [term.name for term in graphs.roles.data]
    return bool(hidden) * (
        f"The data in the Potential {listing(hidden)} cannot be weighted or resampled. State them as an "
        "observed variable, as pm.Censored and pm.CustomDist allow. If it is a prior, put 'prior' in its name."
    )


def _structure(model: pm.Model) -> str:
    """A digest of its operations and numbers, with nothing that depends on the process."""
    graph = list(ancestors([*model.basic_RVs, *model.potentials]))
    steps = [type(core_op(variable)).__name__ for variable in graph if variable.owner]
    return digest(steps, *(value for value in map(fixed_value, graph) if value is not None))


def _line(variable: Any) -> str:
    """PyMC prints only what its ordinary interface made."""
    if hasattr(variable, "str_repr") and drawn(variable) is variable:
        return variable.str_repr()
    if hasattr(drawn(variable).owner.op, "dist_params"):
        return f"{variable.name} ~ {str_for_dist(drawn(variable)).rpartition(' ~ ')[2]}"
    return f"{variable.name} ~ {distribution_name(variable)}"


def _coords(model: pm.Model, name: str, shape: tuple[int, ...]) -> dict[str, Any]:
    dims, coords = model.named_vars_to_dims.get(name, ()), {}
    for axis, size in enumerate(shape):
        dim = dims[axis] if axis < len(dims) else None
        labels = model.coords.get(dim) if dim else None
        coords[dim or f"{name}_dim_{axis}"] = (
            list(labels) if labels is not None and len(labels) == size else range(size)
        )
    return coords


def _row_data(graphs: Graphs) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The pm.Data with an entry or a line for each row, as columns; and each one's columns."""
    model, columns = graphs.model, {}
    table: dict[str, Array] = {}
    for variable in model.data_vars:
        values = variable.get_value()
        if values.ndim in (1, 2) and len(values) == graphs.rows:
            columns[variable.name] = element_names(
                variable.name, list(_coords(model, variable.name, values.shape).values())[1:]
            )
            table |= dict(zip(columns[variable.name], values.reshape(len(values), -1).T.astype(float), strict=True))
    return pd.DataFrame(table, index=range(graphs.rows)), columns


def _is_index(model: pm.Model, name: str) -> bool:
    """Whether integer data pick entries out of another variable, rather than count something."""
    nodes = [v.owner for v in ancestors(model.observed_RVs) if v.owner and INDEXING.search(type(v.owner.op).__name__)]
    return any(source.name == name.split("[")[0] for node in nodes for source in ancestors(node.inputs[1:]))
