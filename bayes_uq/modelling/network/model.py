"""A model stated as a multilayer perceptron whose outputs are a family's predictors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError
from bayes_uq.families.predictive import Predictive
from bayes_uq.formulas.standard import Standard
from bayes_uq.limits import whole
from bayes_uq.modelling.network.density import NetworkDensity
from bayes_uq.modelling.network.perceptron import Perceptron
from bayes_uq.modelling.network.priors import prior_lines, prior_sds
from bayes_uq.modelling.network.probes import probes
from bayes_uq.modelling.network.standardising import Standardiser
from bayes_uq.modelling.network.target import Target
from bayes_uq.modelling.network.training import number_in
from bayes_uq.modelling.parts import Record
from bayes_uq.modelling.tabular import TabularModel, all_formulas

WEIGHTS = limits.Limit("weights in a network", 20_000)
LAYERS = limits.Limit("hidden layers", 8)


class Network(TabularModel):
    """A regression whose location and log scale are the outputs of one network of tanh units.

    formula       names the response and the inputs, such as "y ~ x1 + x2 + g"
    hidden        the units in each hidden layer; () gives the formula's own linear model
    prior_scale   multiplies the prior sd of the weights
    sigma, alpha  "1" for a scale that is the same in every row; left out, the network predicts it

    The other arguments are those of `Model`. The weights are not identified, so the `parameters` of a fit are
    its predictions at a few inputs; `perceptron.layers(fit.draws)` gives the weights.
    """

    kind = "network"
    identified = False
    default_methods = ("deep-ensemble", "mc-dropout", "swag", "laplace", "last-layer-laplace", "bootstrap")

    def __init__(
        self,
        formula: str,
        data: Any,
        family: str | None = None,
        *,
        hidden: int | Sequence[int] = (16,),
        prior_scale: float = 1.0,
        sigma: str | None = None,
        alpha: str | None = None,
        formulas: Mapping[str, str] | None = None,
        offset: str | None = None,
        trials: str | None = None,
        se: str | None = None,
        reference: str | Mapping[str, object] | None = None,
    ) -> None:
        self.hidden, prior_scale = _layers(hidden), number_in("prior_scale", prior_scale, 0.001, 1000)
        sides = all_formulas(formulas, sigma=sigma, alpha=alpha)
        super().__init__(formula, data, family, sides, offset=offset, trials=trials, se=se, reference=reference)
        self.settings |= {"hidden": list(self.hidden), "prior_scale": prior_scale}
        for name, side in self.formulas.items():
            if side != "1":
                raise InputError(
                    f"A network predicts {name} from its own inputs, so it takes no formula such "
                    f"as {side!r} for it. Leave that out, or give '1' for a constant."
                )
        terms, others = self._sides[""]
        if others:
            raise InputError(f"A network takes columns as its inputs, and no term such as {others[0].label!r}.")
        self._standardiser = Standardiser.of(terms, self.data, orthogonal=not self.hidden)
        self.standardised = self._standardiser.inputs(self.data)
        self.factors = tuple(name for name in self.inputs if name in self._standardiser.design.factors)
        location = self.observations.location
        self._scales = self.family.scales(location, float(location.working.std()) or 1.0)
        locations = len(self.family.locations)
        outputs = [(location.centre, location.unit, location.centre)] * locations
        outputs += [(scale.centre, 1.0, scale.start) for scale in self._scales]
        heads = locations + (self.family.scale_name not in (None, *self.formulas))
        self.perceptron = Perceptron((len(self.standardised), *self.hidden), locations, heads, np.array(outputs))
        self.size = self.perceptron.size
        WEIGHTS.check(self.size)
        self.prior_sd = self._prior_sds(prior_scale)
        places, self._probes = probes(self.standardised, self.data[list(self.inputs)])
        names = self._predictor_names()
        self.parameter_names = (*(f"{name} {at}" for name in names[:heads] for at in places), *names[heads:])

    def _prior_sds(self, multiple: float) -> Array:
        saved, basis = self._saved, self._standardiser.basis
        if saved is not None and "sd" in saved.prior:
            return saved.prior["sd"].reshape(self.size)
        widths = None
        if basis is not None and saved is None:  # format version 1 held no prior, and had no such widths
            widths = np.linalg.norm(Standard.of(basis, self.data, basis.matrix(self.data)).to_theta, axis=1)
        return prior_sds(self.perceptron, self._scales, multiple, widths)

    def record(self) -> Record:
        return replace(super().record(), prior={"sd": self.prior_sd})

    def _predictor_names(self) -> list[str]:
        what = {"identity": "mean", "log": "log mean", "logit": "log odds", "softmax": "log odds"}
        own = self.family.parameters[0].name in ("mu", "p") and not self.family.ordered
        location = what.get(self.family.link, "location") if own else "location"
        names = [f"{location} of {label}" if label else location for label in self.family.locations]
        return names + [f"{own.link} {own.name}" for own in self.family.parameters[1:]]

    @cached_property
    def target(self) -> Target:
        return Target(self.perceptron, self.standardised, self.observations, self.prior_sd)

    def _density(self) -> NetworkDensity:
        return NetworkDensity(self.target)

    def _distinctions(self) -> list[object]:
        return [*super()._distinctions(), self.hidden]

    def _eta(self, theta: Array, inputs: Array) -> Array:
        return self.perceptron.eta(theta, inputs)

    def at_probes(self, theta: Array) -> Array:
        """eta as (predictor, draw, probe), without any offset."""
        return self._eta(theta, self._probes)

    def parameters(self, theta: Array) -> Array:
        eta, heads = self.at_probes(theta), self.perceptron.heads
        return np.hstack([*eta[:heads], *eta[heads:, :, :1]])

    def predict(self, theta: Array, frame: pd.DataFrame) -> Iterator[tuple[slice, Predictive]]:
        inputs, offset, known = self._standardiser.inputs(frame), self.offset_of(frame), self.known_of(frame)
        for rows in blocks(len(frame), len(theta) * len(self.perceptron.outputs)):
            eta = self._eta(theta, inputs[:, rows])
            eta[0] += offset[rows]
            yield rows, Predictive(self.family, eta, known[rows])

    def crossed(self) -> list[tuple[str, ...]]:
        """A hidden layer lets any two factors interact."""
        return [*super().crossed(), *(combinations(self.factors, 2) if self.hidden else ())]

    def with_rows(self, positions: Array) -> Self:
        return self._with_rows(positions, standardised=np.ascontiguousarray(self.standardised[:, positions]))

    @property
    def _layer_names(self) -> list[str]:
        return [f"{part}_{i + 1}" for i in range(len(self.hidden) + 1) for part in ("weights", "biases")]

    def to_pymc(self) -> Any:
        from bayes_uq.modelling.network.pymc_form import to_pymc

        return to_pymc(self.target, self._layer_names, self.response)

    def from_pymc(self, values: dict[str, Array]) -> Array:
        return np.hstack([values[name].reshape(len(values[name]), -1) for name in self._layer_names])

    def statement(self) -> list[str]:
        names, heads = self._predictor_names(), self.perceptron.heads
        shape = f"{' and '.join(map(str, self.hidden))} tanh units" if self.hidden else "no hidden layer"
        return self._statement(
            f"network with {shape} and {self.size:,} weights; outputs: {', '.join(names[:heads])}",
            *(f"{name}: the same in every row" for name in names[heads:]),
        )

    def prior_lines(self) -> list[str]:
        return prior_lines(self.perceptron, self.prior_sd, self._predictor_names())


def _layers(hidden: object) -> tuple[int, ...]:
    widths = list(hidden) if isinstance(hidden, list | tuple | np.ndarray) else [hidden]
    LAYERS.check(len(widths))
    return tuple(whole("A hidden layer's width", width, 1, WEIGHTS.most) for width in widths)
