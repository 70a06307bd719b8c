"""A user's PyMC model made ready to fit: copied, put on all of its rows, and its shapes checked."""

import io
import pickle
from typing import Any

import cloudpickle
import numpy as np
import pymc as pm
from pymc.data import MinibatchOp
from pymc.model.transform.basic import remove_minibatched_nodes
from pytensor.compile.ops import FromFunctionOp
from pytensor.graph import ancestors

from bayes_uq.errors import InputError
from bayes_uq.modelling.pymc.compiling import cause
from bayes_uq.modelling.pymc.graphs import Graphs

DEBUG = "model.debug() shows where."


def copied(model: pm.Model) -> pm.Model:
    """PyMC's own `copy` reorders the variables and refuses initial values."""
    shared: dict[int, Any] = {}

    class Writer(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if not isinstance(part, FromFunctionOp):  # it holds no state, and pickles only by an importable name
                return None
            shared[id(part)] = part
            return id(part)

    class Reader(pickle.Unpickler):
        def persistent_load(self, key: int) -> Any:
            return shared[key]

    try:
        Writer(buffer := io.BytesIO()).dump(model)
        return Reader(io.BytesIO(buffer.getvalue())).load()
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The model cannot be copied ({cause(error)}). Keep files, locks and connections out of its Ops."
        ) from None


def on_all_rows(model: pm.Model) -> tuple[pm.Model, tuple[str, ...]]:
    """The model that minibatches stand for, and a note if it had any. It uses up the one that is given."""
    graph = ancestors([*model.basic_RVs, *model.potentials, *model.deterministics, *model.rvs_to_values.values()])
    if not any(variable.owner and isinstance(variable.owner.op, MinibatchOp) for variable in graph):
        return model, ()
    starts = {rv.name: start for rv, start in model.rvs_to_initial_values.items() if start is not None}
    for name in starts:
        model.set_initval(model[name], None)
    try:
        whole = remove_minibatched_nodes(model)
        for name, start in starts.items():
            whole.set_initval(whole[name], start)
    except (TypeError, ValueError, AssertionError, NotImplementedError) as error:
        raise InputError(
            f"Every method here takes all rows at once, and pm.Minibatch could not be taken out ({cause(error)}). "
            "Give the model the whole arrays."
        ) from None
    order = [rv.name for rv in model.free_RVs]
    whole.free_RVs.sort(key=lambda rv: order.index(rv.name))
    return whole, ("pm.Minibatch was taken out, so every method uses all of the rows at once.",)


def check_shapes(graphs: Graphs) -> None:
    """Refuse parameters that broadcast the observed values, as (n,) does (n, 1), which counts each n times."""
    model = graphs.model
    for rv, values in zip(model.observed_RVs, graphs.observed, strict=True):
        fix = "Give both the same shape; for a column, y.ravel() does that."
        try:
            shape = graphs.shape(model.logp(rv, sum=False)[0])
        except Exception as error:
            advice = f"Its parameters have another shape. {fix}" if "broadcast" in str(error) else DEBUG
            raise InputError(
                f"The density of {rv.name!r}, whose observed values have the shape {values.shape}, cannot be computed "
                f"at the initial point ({cause(error)}). {advice}"
            ) from error
        if np.prod(shape) > values.size:
            raise InputError(
                f"The observed values of {rv.name!r} have the shape {values.shape}, and its parameters broadcast them "
                f"to {shape}, so that each would count {np.prod(shape) // values.size:,} times. {fix}"
            )
