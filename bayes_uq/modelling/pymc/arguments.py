"""The numbers that a PyMC model makes of its data alone, such as log(x), on which support is judged."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pytensor
from pytensor.graph import ancestors
from pytensor.graph.basic import Constant
from pytensor.graph.replace import clone_replace
from pytensor.tensor.elemwise import DimShuffle, Elemwise

from bayes_uq.arrays import Array


def data_arguments(
    model: Any, sources: dict[str, list[str]]
) -> Callable[[pd.DataFrame], list[tuple[tuple[str, ...], Array]]]:
    """Each largest elementwise expression of `sources`, the pm.Data that are one column of floats."""
    data = [model[name] for name in sources if model[name].ndim == 1 and "float" in model[name].dtype]

    def plain(variable: Any) -> bool:
        if variable.owner is None:
            return variable in data or (isinstance(variable, Constant) and np.size(variable.data) == 1)
        return isinstance(variable.owner.op, Elemwise | DimShuffle) and all(map(plain, variable.owner.inputs))

    mixed = [variable for variable in ancestors(model.observed_RVs) if variable.owner and not plain(variable)]
    found = dict.fromkeys(part for variable in mixed for part in variable.owner.inputs if plain(part))
    used = {part: tuple(sources[v.name][0] for v in ancestors([part]) if v in data) for part in found}
    used = {part: names for part, names in used.items() if names}
    inputs = [variable.type() for variable in data]
    outputs = clone_replace(list(used), dict(zip(data, inputs, strict=True)))
    function = pytensor.function(inputs, outputs, mode="FAST_COMPILE", on_unused_input="ignore")

    def arguments(frame: pd.DataFrame) -> list[tuple[tuple[str, ...], Array]]:
        with np.errstate(all="ignore"):
            values = function(*(frame[sources[v.name][0]].to_numpy(v.dtype) for v in data))
        return [(names, np.ravel(line).astype(float)) for names, line in zip(used.values(), values, strict=True)]

    return arguments
