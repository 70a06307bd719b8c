"""A model stated as a multilayer perceptron whose outputs are a family's predictors."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.families.predictive import Predictive
from bayes_uq.formulas.standard import Standard
from bayes_uq.modelling.base import BaseModel, CompiledDensity, Effort, Record, Replicates
from bayes_uq.modelling.network import kernel
from bayes_uq.modelling.network.curvature import best_mode, gauss_newton
from bayes_uq.modelling.network.perceptron import UNTUNED, Perceptron
from bayes_uq.modelling.network.priors import prior_lines, prior_sds
from bayes_uq.modelling.network.probes import probes
from bayes_uq.modelling.network.standardising import Standardiser
from bayes_uq.modelling.network.training import Training, number_in, train, whole_number
from bayes_uq.modelling.tabular import TabularModel
from bayes_uq.native.compiling import DOUBLE, address
from bayes_uq.native.elementary import HALF_LOG_TWO_PI
from bayes_uq.numerics.modes import Mode
from bayes_uq.numerics.newton import Objective

WEIGHTS = limits.Limit("weights in a network", 20_000)
LAYERS = limits.Limit("hidden layers", 8)
EFFORTS = (Effort(500, 0.95, max_depth=12), Effort(1000, 0.99, max_depth=14))  # 0.9 diverges now and then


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
        offset: str | None = None,
        trials: str | None = None,
        se: str | None = None,
        reference: str | Mapping[str, object] | None = None,
    ) -> None:
        self.hidden, prior_scale = _layers(hidden), number_in("prior_scale", prior_scale, 0.001, 1000)
        options = {"sigma": sigma, "alpha": alpha, "offset": offset, "trials": trials, "se": se}
        super().__init__(formula, data, family, reference=reference, **options)
        self.settings |= {"hidden": list(self.hidden), "prior_scale": prior_scale}
        if self.scale_terms != "1":
            raise InputError(
                f"A network predicts {self.family.scale_name} from its own inputs, so it takes no formula such "
                f"as {self.scale_terms!r} for it. Leave that out, or give '1' for a constant."
            )
        self._standardiser = Standardiser.of(self.terms, self.data, orthogonal=not self.hidden)
        self.standardised = self._standardiser.inputs(self.data)
        self.factors = tuple(name for name in self.inputs if name in self._standardiser.design.factors)
        location = self.family.location(self.y, self.known, self.offset_of(self.data))
        self._scales = self.family.scales(location, float(location.working.std()) or 1.0)
        locations = len(self.family.locations)
        outputs = [(location.centre, location.unit, location.centre)] * locations
        outputs += [(scale.centre, 1.0, scale.start) for scale in self._scales]
        heads = locations + (bool(self._scales) and sigma is None and alpha is None)
        self.perceptron = Perceptron((len(self.standardised), *self.hidden), locations, heads, np.array(outputs))
        self.size = self.perceptron.size
        WEIGHTS.check(self.size)
        self.prior_sd = self._prior_sds(prior_scale)
        places, self._probes = probes(self.standardised, self.data[list(self.inputs)])
        names = self._predictor_names()
        self.parameter_names = (*(f"{name} {at}" for name in names[:heads] for at in places), *names[heads:])

    def _prior_sds(self, multiple: float) -> Array:
        saved, basis = vars(self).pop("_saved", None), self._standardiser.basis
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
        location = what.get(self.family.link, "location")
        names = [f"{location} of {label}" if label else location for label in self.family.locations]
        return names + [f"log {scale.name}" for scale in self._scales]

    @cached_property
    def _posterior(self) -> tuple[Array, object]:
        """The plan of the log posterior, and the arrays that it points to."""
        first, second, constants = self.family.encode(self.y, self.known)
        tuning = UNTUNED.copy()
        tuning[kernel.CONSTANT] = np.sum(constants * (1 if self.weights is None else self.weights))
        tuning[kernel.CONSTANT] += self.log_prior(np.zeros((1, self.size)))[0]
        arrays = {
            kernel.FIRST: first,
            kernel.SECOND: second,
            kernel.WEIGHTS: self.weights,
            kernel.OFFSET: self.offset_of(self.data) if self.offset else None,
            kernel.PRECISION: self.prior_sd**-2.0,
            kernel.TUNING: tuning,
        }
        plan = self.perceptron.plan(self.standardised)
        plan[kernel.KERNEL], plan[list(arrays)] = type(self.family).kernel(), list(map(address, arrays.values()))
        return plan, (arrays, self.standardised, self.perceptron)

    def plans(self, members: int, replicates: Replicates | None = None) -> tuple[Array, object]:
        """That plan for each member, pointing to its own replicate if there are any, and what to keep alive."""
        slots = kernel.WEIGHTS, kernel.FIRST, kernel.SECOND
        own = {} if replicates is None else self._member_arrays(replicates, slots)
        posterior = self._posterior
        plans = np.tile(posterior[0], (members, 1))
        for slot, array in own.items():
            plans[:, slot] = address(array) + np.arange(members) * self.rows * DOUBLE
        return plans, (posterior, own)

    def compiled(self) -> CompiledDensity:
        plans, kept_alive = self.plans(1)
        return CompiledDensity(kernel.network_pass(), address(plans), (plans, kept_alive))

    def derivatives(self, theta: Array, curvature: Array | bool = False) -> tuple[Array, Array, Array]:
        """The curvature is Gauss-Newton's."""
        plans, _kept_alive = self.plans(len(theta))
        hessians = [-gauss_newton(self, each, slice(None)) for each in theta] if np.any(curvature) else []
        return *self.perceptron.run(plans, theta), np.tril(hessians) if hessians else np.empty((len(theta), 0, 0))

    def objective(self, replicates: Replicates) -> Objective:
        raise NotApplicable("A network is trained, not solved by Newton's method.")

    def refit(self, replicates: Replicates) -> tuple[Array, Array]:
        """Each member is trained towards a mode as in a deep ensemble, from a random start that its data seed."""
        data = replicates.weights if replicates.responses is None else replicates.responses
        rng = np.random.default_rng(zlib.crc32(np.asarray(data).tobytes()))
        theta = train(self, Training(), len(replicates), rng, replicates)
        return theta, np.isfinite(theta).all(axis=1)

    def log_prior(self, theta: Array) -> Array:
        return -(0.5 * np.square(theta / self.prior_sd) + np.log(self.prior_sd) + HALF_LOG_TWO_PI).sum(axis=1)

    def sample_prior(self, draws: int, rng: np.random.Generator) -> Array:
        return self.prior_sd * rng.standard_normal((draws, self.size))

    def start(self) -> Array:
        """The network that predicts the same everywhere."""
        theta, outputs = np.zeros(self.size), self.perceptron.outputs
        theta[-len(outputs) :] = outputs[:, kernel.START] - outputs[:, kernel.CENTRE]
        return theta

    def initial(self, members: int, rng: np.random.Generator) -> Array:
        """(member, size) starts for training: weights of variance 1 / inputs, and scales at their start."""
        theta = rng.standard_normal((members, self.size))
        layers = self.perceptron.layers(theta)
        for weights, _ in layers:
            weights /= np.sqrt(weights.shape[-1])
        weights, biases = layers[-1]
        weights[:, self.perceptron.locations :], biases[:] = 0, 0
        return theta + self.start()

    @cached_property
    def mode(self) -> Mode:
        """Chains move between the many modes, so no single one whitens the posterior; the prior's sds do."""
        self.require_small("NUTS", self.size)
        if not self.hidden:
            return BaseModel.mode.func(self)  # type: ignore[attr-defined]
        return Mode(self.start(), np.diag(1 / self.prior_sd), np.diag(self.prior_sd), "a network has many")

    @cached_property
    def _centre(self) -> Array:
        return best_mode(self) if self.hidden else super().centre()

    def centre(self) -> Array:
        """The best mode found from a few starts."""
        return self._centre

    @staticmethod
    def require_small(method: str, weights: int) -> None:
        if weights > limits.PARAMETERS.most:
            raise NotApplicable(
                f"{method} takes at most {limits.PARAMETERS.most:,} weights, not {weights:,}. Use fewer units, "
                "or fit the network by deep-ensemble, mc-dropout or swag."
            )

    def efforts(self) -> tuple[Effort, ...]:
        return EFFORTS if self.hidden else super().efforts()

    def dispersed(self, rng: np.random.Generator) -> Array:
        """With hidden layers, a random network, so that each chain has to find the data by its own road."""
        return (self.initial(1, rng)[0] - self.start()) / self.prior_sd if self.hidden else super().dispersed(rng)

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

    def with_rows(self, positions: Array) -> Self:
        return self._with_rows(positions, standardised=np.ascontiguousarray(self.standardised[:, positions]))

    def plain(self) -> "Network":
        """The network itself, where a fit holds a variant of it."""
        return self

    def to_pymc(self) -> Any:
        from bayes_uq.modelling.network.pymc_form import to_pymc

        return to_pymc(self)

    def from_pymc(self, values: dict[str, Array]) -> Array:
        from bayes_uq.modelling.network.pymc_form import layer_names

        return np.hstack([values[name].reshape(len(values[name]), -1) for name in layer_names(self)])

    def statement(self) -> list[str]:
        names, heads = self._predictor_names(), self.perceptron.heads
        layers = " and ".join(map(str, self.hidden))
        shape = f"{layers} tanh units" if self.hidden else "no hidden layer"
        return [
            f"{self.settings['formula'].strip()}   ({self.family.name}; link: {self.family.link})",
            f"network with {shape} and {self.size:,} weights; outputs: {', '.join(names[:heads])}",
            *(f"{name}: the same in every row" for name in names[heads:]),
            *self.extra_lines(),
        ]

    def prior_lines(self) -> list[str]:
        return prior_lines(self.perceptron, self.prior_sd, self._predictor_names())


def _layers(hidden: object) -> tuple[int, ...]:
    widths = list(hidden) if isinstance(hidden, list | tuple | np.ndarray) else [hidden]
    LAYERS.check(len(widths))
    return tuple(whole_number("A hidden layer's width", width, 1, WEIGHTS.most) for width in widths)
