"""From the user's studies and options to a grid that is ready to run. All that can be refused is refused here."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import astuple, replace
from os import PathLike
from pathlib import Path
from typing import Any

from bayes_uq import limits
from bayes_uq.analysis.comparison import REFERENCE
from bayes_uq.analysis.estimands import as_estimands
from bayes_uq.analysis.estimands.base import listed
from bayes_uq.analysis.grading.grades import as_tolerance
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.methods import registry
from bayes_uq.modelling.origin import density_probe
from bayes_uq.simulation import worker
from bayes_uq.simulation.design import SIZES, traits
from bayes_uq.simulation.own_code import portable
from bayes_uq.simulation.settings import SURVEY, checked_settings
from bayes_uq.streams import digest
from bayes_uq.studies import EXAMPLES, Study, load_study
from bayes_uq.surveys import subsets
from bayes_uq.surveys.grid import Subject, SurveyGrid

METHODS = (
    *("laplace", "bootstrap", "bayesian-bootstrap", "parametric-bootstrap"),
    *("meanfield", "fullrank", "nested-laplace", "empirical-bayes"),
)
SUITE = EXAMPLES / "suite"
ALL = "all"
CELLS = limits.Limit("cells in a survey (studies times rows, seeds and methods)", 1_000_000)


def suite() -> dict[str, Path]:
    """The number before a file's name sets its place."""
    return {path.stem.split("-", 1)[1]: path for path in sorted(SUITE.glob("[0-9][0-9]-*.toml"))}


def named(models: Any) -> dict[str, Any]:
    """Each study under its name. A file has its own, and a name in the suite stands for that study."""
    if models is None:
        return dict(suite())
    if isinstance(models, Mapping):
        pairs = [(str(name), own) for name, own in models.items()]
    else:
        pairs = [(_name(own), own) for own in listed(models)]
    if not pairs:
        raise InputError("There is no study to survey. Leave the studies out to run the suite.")
    if repeated := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise InputError(f"Two studies would be named {listing(repeated)}. Rename a file, or give a dict by name.")
    return dict(pairs)


def _name(source: Any) -> str:
    if isinstance(source, str | PathLike):
        names = {path.resolve(): name for name, path in suite().items()}
        return names.get(Path(source).resolve(), Path(source).stem)
    return source.title or source.formula if isinstance(source, Study) else registry.as_model(source).response


def planned(models: Any, methods: Any, options: Mapping[str, Any]) -> SurveyGrid:
    asked = METHODS if methods is None else listed(methods)
    for name in asked:
        registry.method_named(name)
    chosen = tuple(name for name in dict.fromkeys(asked) if name != REFERENCE)
    if not chosen:
        raise InputError(f"Name a method to set against {REFERENCE}. The choices are {listing(registry.METHODS)}.")
    names, draws = (REFERENCE, *chosen), options.get("draws", {})
    settings = checked_settings(names, options.get("settings", {}))
    for name in {*options.get("settings", {}), *(draws if isinstance(draws, Mapping) else ())} - {*names}:
        raise unknown("method in this survey called", name, names)
    draws = draws if isinstance(draws, Mapping) else dict.fromkeys(names, draws)
    subjects = {}
    for name, source in named(models).items():
        try:
            subjects[name] = _subject(source, {**options, "draws": draws, "settings": settings}, names)
        except InputError as error:
            raise InputError(f"In the study {name!r}: {error}") from None
    CELLS.check(len(chosen) * sum(len(own.rows) * len(own.seeds) for own in subjects.values()))
    return SurveyGrid(subjects, chosen)


def _subject(source: Any, options: Mapping[str, Any], methods: tuple[str, ...]) -> Subject:
    if isinstance(source, str | PathLike):
        source = _loaded(Path(source))
    study = source if isinstance(source, Study) else Study()
    model = study.model() if source is study else registry.as_model(source)
    stated = study.simulation.get(SURVEY, {})
    if not isinstance(stated, Mapping):
        raise InputError(f"[simulation.{SURVEY}] must be a table, not {stated!r:.60}.")
    for key in sorted(stated.keys() - {"rows", "seeds"}):
        raise unknown(f"key of [simulation.{SURVEY}] called", key, ["rows", "seeds"])
    options = {"rows": ALL, "seeds": 1, **stated, **options}
    study = replace(study, tolerance=astuple(as_tolerance(options.get("tolerance", study.tolerance))))
    counts = {name: study.members if traits(name).ensemble else study.draws for name in methods} | options["draws"]
    draws = {
        name: registry.checked_draws(count, registry.method_named(name).fewest)
        for name, count in counts.items()
        if count is not None
    }
    settings = {name: study.settings([name]).get(name, {}) | options["settings"][name] for name in methods}
    at, estimands = study.rows_at(), study.questions()
    # Each of these refuses now what would otherwise fail in every cell.
    Inputs.of(model, at), as_estimands(model, estimands), subsets.group_codes(model, study.groups)
    rows, seeds = _rows(options["rows"], model.rows), _seeds(options["seeds"], options.get("seed"), study.seed)
    return Subject(study, model, at, estimands, rows, seeds, draws, settings)


def _loaded(path: Path) -> Study:
    if path.suffix or path.expanduser().exists():
        return load_study(path)
    if str(path) not in suite():
        raise unknown("study file, and no study in the suite, called", str(path), suite())
    return load_study(suite()[str(path)])


def _rows(given: Any, available: int) -> tuple[int, ...]:
    what = f'Each number of rows, unless it is "{ALL}",'
    rows = {available if isinstance(own, str) and own == ALL else limits.whole(what, own, 1) for own in listed(given)}
    if not rows:
        raise InputError(f'rows is empty. Give numbers such as [30, 300], or "{ALL}".')
    SIZES.check(len(rows))
    limits.ROWS.check(max(rows))
    return tuple(sorted(rows))


def _seeds(given: Any, first: Any, own: int) -> tuple[int, ...]:
    """`first` is the user's, and `own` the study's."""
    if not isinstance(given, Iterable):
        CELLS.check(count := limits.whole("The number of seeds", given, 1))
        start = limits.whole("A seed", own if first is None else first, 0)
        given = range(start, start + count)
    elif first is not None:
        raise InputError("seed is the first of a number of seeds. Give that number, or a list of seeds alone.")
    if not (seeds := {limits.whole("A seed", seed, 0) for seed in listed(given)}):
        raise InputError("seeds is empty. Give their number, or a list such as [0, 1, 2].")
    return tuple(sorted(seeds))


def identity(grid: SurveyGrid) -> dict[str, Any]:
    """All that sets the results, as plain values. The cores and the cluster are not among it."""
    values: dict[str, Any] = {"design": SURVEY, "studies": list(grid.subjects), "methods": list(grid.methods)}
    for name, own in grid.subjects.items():
        model, inputs = own.model, Inputs.of(own.model, own.at)
        questions = [each.stated() or each.names for each in as_estimands(model, own.estimands)]
        parts = {
            "rows": own.rows,
            "seeds": own.seeds,
            "draws": {method: own.draws_of(method, model) for method in grid.method_names},
            "settings": {method: settings for method, settings in own.settings.items() if settings},
            "tolerance": own.study.tolerance,
            "data": digest(model.fingerprint, subsets.group_codes(model, own.study.groups)),
            "model": digest(model.identity, model.statement(), density_probe(model)),
            "inputs and estimands": digest(inputs.given and inputs.rows.to_csv(), portable(questions)),
        }
        values |= {f"{key} of {name}": portable(value) for key, value in parts.items()}
    return values | worker.code_and_versions(grid)
