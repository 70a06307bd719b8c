"""The methods by name, and the one way to run any of them."""

import importlib
import inspect
import secrets
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from bayes_uq import limits
from bayes_uq.errors import InputError, unknown
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.importance import CORRECTED, corrected
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.streams import stream
from bayes_uq.threads import one_blas_thread

# (model, draws, rng, **settings) -> Fit, or NotApplicable with the reason
type Run = Callable[..., Fit]

DRAWS = 4000
MEMBERS = 1000
LIBRARIES = ("bayes-uq", "nutpie", "numpy", "scipy", "numba", "formulaic", "pandas", "arviz", "pymc")

ALWAYS_HELD = 1000  # draws, of a model of any size: shorter chains cannot pass their checks


@dataclass(frozen=True)
class Registered:
    run: Run | str  # or "module:function" in this package, imported on first use
    draws: int = DRAWS
    fewest: int = 2  # a single network still has an aleatoric part
    trained: int | None = None  # the most by default, where a model has many modes and each member is trained from afar
    declared: Traits | None = None  # on registering, in place of the function's own
    # Another form of it that its users would run, and the "module:function" that says on which models they differ.
    companion: tuple[str, str] | None = None

    @property
    def traits(self) -> Traits:
        return self.declared or getattr(self.load(), "traits", Traits())

    def default_draws(self, model: BaseModel) -> int:
        """Fewer where so many could not be held, or each member is costly."""
        held = limits.DRAW_CELLS.most // model.size
        if self.traits.exact:
            return min(self.draws, max(held // 4 * 4, ALWAYS_HELD))
        most = min(self.draws, held // 16 * 4)  # a quarter as many, in a multiple of four
        most = min(most, self.trained) if self.trained and model.density.geometry == "many modes" else most
        return int(min(most, model.density.affordable_members)) if self.traits.ensemble else most

    def load(self) -> Run:
        return _imported(self.run) if isinstance(self.run, str) else self.run


def _imported(path: str) -> Callable[..., Any]:
    module, function = path.split(":")
    return getattr(importlib.import_module(f"bayes_uq.methods.{module}"), function)


METHODS = {
    "nuts": Registered("nuts:nuts"),
    "pymc-nuts": Registered("pymc_nuts:pymc_nuts"),
    "laplace": Registered("laplace:laplace"),
    "nested-laplace": Registered("latent:nested_laplace"),
    "empirical-bayes": Registered("latent:empirical_bayes"),
    "bootstrap": Registered("bootstrap:bootstrap", MEMBERS),
    "two-stage-bootstrap": Registered("two_stage:two_stage_bootstrap", MEMBERS),
    "bayesian-bootstrap": Registered("bootstrap:bayesian_bootstrap", MEMBERS),
    "parametric-bootstrap": Registered("bootstrap:parametric_bootstrap", MEMBERS),
    "anchored-ensemble": Registered("anchored:anchored_ensemble", MEMBERS, trained=100),
    "meanfield": Registered("variational:meanfield", companion=("meanfield-centred", "variational:centring_matters")),
    "meanfield-centred": Registered("variational:meanfield_centred"),
    "fullrank": Registered("variational:fullrank"),
    "pathfinder": Registered("pathfinder:pathfinder"),
    "deep-ensemble": Registered("deep_ensemble:deep_ensemble", 20, fewest=1),
    "mc-dropout": Registered("mc_dropout:mc_dropout"),
    "swag": Registered("swag:swag"),
    "last-layer-laplace": Registered("laplace:last_layer_laplace"),
}


def register_method(name: str, run: Run, draws: int = DRAWS, traits: Traits | None = None) -> None:
    """Add a method of your own: `run(model, draws, rng)` returns a `Fit`, or raises `NotApplicable`."""
    if name in METHODS and isinstance(METHODS[name].run, str):
        raise InputError(f"{name!r} is one of the package's own methods. Choose another name.")
    if not name.replace("-", "").replace("_", "").isalnum():
        raise InputError(f"A method's name has letters, digits, - and _ only, not {name!r}.")
    if not isinstance(traits, Traits | None):
        raise InputError(f"A method's traits are given as uq.Traits(ensemble=True), for example, not {traits!r}.")
    METHODS[name] = Registered(run, draws, declared=traits)


def method_named(name: str) -> Registered:
    if not isinstance(name, str) or name.removesuffix(CORRECTED) not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name.removesuffix(CORRECTED)]


def with_companions(names: Sequence[str], model: BaseModel) -> dict[str, str]:
    """The methods of a comparison, each followed by its companion; and for each, whose draws and settings it takes."""
    found = {}
    for name in names:
        found[name] = name
        if (companion := method_named(name).companion) and _imported(companion[1])(model):
            found.setdefault(companion[0] + CORRECTED * name.endswith(CORRECTED), name)
    return found


def fit(
    model: BaseModel,
    method: str = "nuts",
    draws: int | None = None,
    seed: int | None = 0,
    psis: bool = False,
    **settings: Any,
) -> Fit:
    """Fit a model by one method.

    `draws` is the total over the chains, or the members of an ensemble. `seed=None` picks a fresh seed and
    records it. `psis=True`, or "+psis" after the method's name, corrects the draws by importance sampling.
    """
    model = as_model(model)
    chosen, name = method_named(method), method.removesuffix(CORRECTED)
    run = chosen.load()
    draws = checked_draws(chosen.default_draws(model) if draws is None else draws, chosen.fewest)
    seed = checked_seed(seed)
    if draws > ALWAYS_HELD:
        limits.DRAW_CELLS.check(draws * model.size)
    accepted = list(inspect.signature(run).parameters)[3:]
    for setting in settings.keys() - set(accepted):
        raise unknown(f"setting of {name} called", setting, ["draws", "seed", "psis", *accepted])
    rng = stream(seed, model.identity, name)
    started = time.perf_counter()
    with one_blas_thread(model.has_density and model.density.small_products):
        result = _checked_fit(run(model, draws, rng, **settings), name)
    traits = replace(chosen.declared or result.traits, density="log_q" in result.stats)
    result = replace(result, method=name, traits=traits)
    if psis or method != name:
        result = corrected(result, rng)
    seconds = time.perf_counter() - started
    options = {key: np.asarray(value).tolist() for key, value in settings.items() if np.ndim(value) < 2}
    return replace(result, seed=seed, options=options, seconds=seconds, versions=_versions())


def _checked_fit(result: object, name: str) -> Fit:
    """A method of the user's own may return anything."""
    if not isinstance(result, Fit):
        raise InputError(f"{name} must return uq.Fit(model, theta), not {type(result).__name__}.")
    shape, size = np.shape(result.theta), result.model.size
    if len(shape) != 3 or shape[2] != size:
        raise InputError(
            f"{name} must give theta as (chain, draw, {size}), not {shape}. For one chain, give theta[None]."
        )
    return result


def refit(original: Fit, model: BaseModel, seed: int) -> Fit:
    """The same method, draws and settings on another model."""
    return fit(model, original.method, original.counts.get("members", len(original)), seed, **original.options)


def as_model(model: object) -> BaseModel:
    """The model itself, or a `pymc.Model` wrapped."""
    if "pymc" in sys.modules and isinstance(model, sys.modules["pymc"].Model):
        from bayes_uq.modelling.pymc.model import PymcModel

        return PymcModel(model)
    if not isinstance(model, BaseModel):
        raise InputError(f"A fit needs a model, a uq.Model or a pymc.Model, not {type(model).__name__}.")
    return model.plain()


def checked_draws(draws: object, fewest: int = 2) -> int:
    count = limits.whole("The number of draws or members", draws, fewest)
    limits.DRAWS.check(count)
    return count


def checked_seed(seed: object) -> int:
    return secrets.randbits(32) if seed is None else limits.whole("A seed", seed, 0)


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}
