"""From a model or a study, and the user's options, to a design that is ready to run."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayes_uq.analysis.estimands import as_estimands
from bayes_uq.analysis.estimands.base import listed
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.limits import DRAW_CELLS, Limit, whole
from bayes_uq.methods import registry
from bayes_uq.modelling.origin import density_probe
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.simulation import worker
from bayes_uq.simulation.calibration import Calibration
from bayes_uq.simulation.coverage import Coverage
from bayes_uq.simulation.design import Experiment, Setup, traits
from bayes_uq.simulation.ensemble_size import EnsembleSize
from bayes_uq.simulation.own_code import portable
from bayes_uq.simulation.sample_size import SampleSize
from bayes_uq.studies import Study
from bayes_uq.studies.tables import notes_on, with_notes
from bayes_uq.wording import tails

DESIGNS: dict[str, type[Experiment]] = {d.name: d for d in (Calibration, Coverage, SampleSize, EnsembleSize)}
USUAL_DRAWS = 2000  # at most; with half as many, NUTS fails R-hat by chance so often that nothing is saved
# Where the parameters are not identified, a fit is a long search, so there are fewer replicates and members.
COSTLY_FEWER, COSTLY_MEMBERS = 5, 40  # it takes 39 members to hold a 95% interval
REPLICATES = Limit("replicates", 1_000_000)
INPUTS = Limit("inputs, or quantities of estimands, in a simulation study", 200)
TABLE_ROWS = Limit("rows for replicates.csv (replicates times methods, sizes and quantities)", 200_000_000)
COMMON = ("methods", "replicates", "draws", "settings", "at", "estimands", "level", "seed")
SURVEY = "survey"  # a table among those of the designs, which a survey reads
TRUTH = ("truth", "mean", "sd", "noise", "nu")


def prepared(source: Any, name: str, given: dict[str, Any]) -> tuple[Experiment, int]:
    """The design, and the number of replicates. What is `given` overrides the study."""
    if not isinstance(name, str) or name not in DESIGNS:
        raise unknown("design", name, DESIGNS)
    kind, study = DESIGNS[name], source if isinstance(source, Study) else Study()
    for key in sorted(given.keys() - {*COMMON, *_accepted(kind)}):
        raise unknown(f"option of the design {name} called", key, [*COMMON, *_accepted(kind)])
    if "draws" in given and kind is EnsembleSize:
        raise InputError("The design ensemble-size takes its numbers of members from sizes, not from draws.")
    stated = _stated(study.simulation, kind)
    if given.keys() & {"truth", "mean"}:
        stated = {key: value for key, value in stated.items() if key not in TRUTH}
    options = stated | given
    if "tolerance" in _accepted(kind):
        options.setdefault("tolerance", study.tolerance)
    model = study.model() if source is study else registry.as_model(source)
    model.require_predictions()
    usual = kind.replicates if model.identified else kind.replicates // COSTLY_FEWER
    replicates = whole("replicates", options.get("replicates", usual), 2)
    REPLICATES.check(replicates)
    plan = _plan(model, study, kind, options)
    with np.errstate(all="ignore"):
        design = kind(plan, **{key: value for key, value in options.items() if key not in COMMON})  # type: ignore[call-arg]
    TABLE_ROWS.check(replicates * len(design.cells) * len(design.quantities))
    DRAW_CELLS.check(max(plan.draws.values()) * max(plan.model.size, len(design.quantities)))
    return design, replicates


def _accepted(kind: type[Experiment]) -> list[str]:
    """A constructor's own options, where `**truth` stands for all that state a truth."""
    own = list(inspect.signature(kind).parameters)[1:]
    return [key for name in own for key in (TRUTH if name == "truth" else [name])]


def _stated(table: Mapping[str, Any], kind: type[Experiment]) -> dict[str, Any]:
    """A study's [simulation] holds for every design that takes the key, and [simulation.NAME] for that one."""
    keys = {name: {*COMMON, *_accepted(design)} - {"truth"} for name, design in DESIGNS.items()}
    shared = set().union(*keys.values()) - {"sizes"}
    table = {key: value for key, value in table.items() if key != SURVEY}
    if "sizes" in table:
        raise InputError("sizes belongs under [simulation.sample-size] or [simulation.ensemble-size].")
    for key in sorted(table.keys() - shared - DESIGNS.keys()):
        raise unknown("key of [simulation] called", key, sorted({*shared, *DESIGNS}))
    for name in table.keys() & DESIGNS.keys():
        if not isinstance(table[name], Mapping):
            raise InputError(f"[simulation.{name}] must be a table, not {table[name]!r:.60}.")
        for key in sorted(table[name].keys() - keys[name]):
            raise unknown(f"key of [simulation.{name}] called", key, sorted(keys[name]))
    return {key: value for key, value in table.items() if key in keys[kind.name]} | dict(table.get(kind.name, {}))


def _plan(model: BaseModel, study: Study, kind: type[Experiment], options: dict[str, Any]) -> Setup:
    asked = options.get("methods")
    if asked is not None:
        asked = listed(asked)
        for name in asked:
            registry.method_named(name)
    methods = tuple(dict.fromkeys(kind.methods(study.method_names(model), asked)))
    if not methods:
        raise InputError(f"There is no method to study. The choices are {listing(registry.METHODS)}.")
    at = options["at"] if "at" in options else study.rows_at()
    model, inputs = with_notes(model.unweighted(), notes_on({"The rows to predict": at}, model)), Inputs.of(model, at)
    INPUTS.check(len(inputs.shown))
    if not inputs.complete.all():
        raise InputError(f"Input {np.argmin(inputs.complete) + 1} has an empty cell. Fill it in or leave it out.")
    level, seed = options.get("level", study.level), registry.checked_seed(options.get("seed", study.seed))
    tails(level)
    draws = _draws(methods, options.get("draws", {}), study, model)
    settings = checked_settings(methods, options.get("settings", {}))
    settings |= {name: own | settings[name] for name, own in study.settings(methods).items()}
    estimands = as_estimands(model, options["estimands"] if "estimands" in options else study.questions())
    INPUTS.check(sum(len(estimand.names) for estimand in estimands))
    return Setup(model, methods, draws, settings, inputs, float(level), seed, model.identity, tuple(estimands))


def _draws(methods: tuple[str, ...], given: Any, study: Study, model: BaseModel) -> dict[str, int]:
    given = given if isinstance(given, Mapping) else dict.fromkeys(methods, given)
    for name in given:
        registry.method_named(name)

    def usual(name: str) -> int:
        stated = study.members if traits(name).ensemble else study.draws
        most = COSTLY_MEMBERS if traits(name).ensemble and not model.identified else USUAL_DRAWS
        return min(registry.method_named(name).draws, most) if stated is None else stated

    return {name: registry.checked_draws(given.get(name, usual(name))) for name in methods}


def checked_settings(methods: tuple[str, ...], given: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(given, Mapping) or not all(isinstance(own, Mapping) for own in given.values()):
        raise InputError(f"settings is a table for each method, such as {{'nuts': {{'tune': 500}}}}, not {given!r}.")
    for name, own in given.items():
        accepted = list(inspect.signature(registry.method_named(name).load()).parameters)[3:]
        for key in sorted(own.keys() - set(accepted)):
            raise unknown(f"setting of {name} called", key, accepted)
    return {name: dict(given.get(name, {})) for name in methods}


def identity(design: Experiment, replicates: int) -> dict[str, Any]:
    """All that sets the results, as plain values. The cores and the cluster are not among it."""
    plan, model = design.plan, design.plan.model
    return {
        "design": design.name,
        "replicates": replicates,
        "seed": plan.seed,
        "methods": list(plan.methods),
        "draws": dict(plan.draws),
        "settings": {name: portable(own) for name, own in plan.settings.items() if own},
        "level": plan.level,
        "inputs": plan.inputs.rows.to_csv(index=False),
        **({"estimands": [own.stated() or own.names for own in plan.estimands]} if plan.estimands else {}),
        "data": model.fingerprint,
        "model": model.statement(),
        "priors": model.prior_lines(),
        **design.options(),
        "log density": density_probe(model),
        "shape": list(design.shape),
        **worker.code_and_versions(design),
    }
