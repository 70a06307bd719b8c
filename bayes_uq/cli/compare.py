"""`bayes-uq compare`: fit a model by NUTS and by approximations, and grade them."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from bayes_uq.cli import options
from bayes_uq.cli.options import given, option, pairs
from bayes_uq.cli.results import NOT_GRADED
from bayes_uq.errors import InputError
from bayes_uq.tables.options import reading_notes

PYTHON_MODEL = re.compile(r"(.+\.py):\w+")


@options.reads_tables
def command(
    source: Annotated[str, typer.Argument(metavar="DATA|STUDY.toml|FILE.py:FUNCTION")],
    second: Annotated[str | None, typer.Argument(metavar="[FORMULA|DATA]")] = None,
    family: Annotated[str | None, option("NAME", "Such as normal, bernoulli, poisson or weibull.")] = None,
    formula: Annotated[
        list[str] | None, option("NAME=TERMS", "For a parameter or an unknown, such as 'sigma=poly(x, 2)'. Repeat it.")
    ] = None,
    unknown: Annotated[
        list[str] | None, option("NAME=START|DIST", "Of a nonlinear formula, such as K=0.1 or 'K=LogNormal(-3, 1)'.")
    ] = None,
    sigma: Annotated[str | None, option("TERMS", "Short for --formula sigma=TERMS.")] = None,
    alpha: Annotated[str | None, option("TERMS", "Short for --formula alpha=TERMS.")] = None,
    priors: Annotated[str | None, option("flat", "Flat priors in place of the weak defaults.")] = None,
    prior: Annotated[list[str] | None, option("NAME=DIST", "Such as 'x=Normal(0, 1)'. Repeat it.")] = None,
    offset: Annotated[str | None, option("COLUMN", "Added to the linear predictor.")] = None,
    trials: Annotated[str | None, option("COLUMN", "The binomial's number of trials.")] = None,
    se: Annotated[str | None, option("COLUMN", "Known standard errors of y.")] = None,
    reference: Annotated[list[str] | None, option("[COLUMN=]LEVEL", "A reference level. Repeat it.")] = None,
    link: Annotated[str | None, option("NAME", "probit or cloglog, in place of the logit.")] = None,
    levels: Annotated[str | None, option("A,B,C", "Of an ordinal y, from the lowest to the highest.")] = None,
    weights: Annotated[str | None, option("COLUMN", "How many observations each row stands for.")] = None,
    left_censored: Annotated[str | None, option("CONDITION", "Where y is at most its value, such as 'y <= 0'.")] = None,
    right_censored: Annotated[str | None, option("CONDITION", "Where y is above it, such as 'died == 0'.")] = None,
    hidden: Annotated[str | None, option("16,16", "Fit a network with these layers; 0 for none.")] = None,
    methods: Annotated[str | None, option("A,B", "Beside NUTS.  [default: to suit the model]")] = None,
    psis: Annotated[bool, typer.Option("--psis", help="Also correct each density by PSIS.")] = False,
    groups: Annotated[str | None, option("COLUMN", "Hold out and resample whole groups of this column.")] = None,
    at: options.At = None,
    estimate: options.Estimates = None,
    effect: options.Effects = None,
    inverse: options.Inverses = None,
    quantiles: options.Quantiles = None,
    draws: Annotated[int | None, option("N", "Draws in all.  [default: 4000]")] = None,
    members: Annotated[int | None, option("N", "Members of a bootstrap or an ensemble.")] = None,
    level: options.Level = None,
    tolerance: options.Tolerance = None,
    test: Annotated[Path | None, option("FILE", "Score every method on these rows.")] = None,
    folds: Annotated[int | None, option("K", "Score every method by cross-validation.")] = None,
    seed: options.Seed = None,
    output: options.Folder = None,
    tables: options.Tables = None,
    figures: options.Figures = None,
    no_report: options.NoReport = False,
    json: options.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Fit a model by NUTS and by cheaper methods, and grade them.

    For example: bayes-uq compare data.csv "y ~ poly(x, 5)" --sigma "poly(x, 2)". Options override a study's values.
    """
    from bayes_uq.cli.running import run_study
    from bayes_uq.studies.study import joined

    study, name = _study(source, second)
    changes = given(family=family, offset=offset, trials=trials, se=se, groups=groups, link=link, weights=weights)
    changes |= given(
        left_censored=left_censored, right_censored=right_censored, levels=levels and options.cells(levels)
    )
    changes |= given(draws=draws, members=members, level=level, seed=seed, at=options.rows_at(at), psis=psis or None)
    changes |= given(priors=_priors(study.priors, priors, prior), reference=_reference(reference, study))
    changes |= given(estimands=options.estimands(estimate, effect, inverse, quantiles), tables=tables, figures=figures)
    changes |= given(methods=options.methods(methods), tolerance=options.tolerance(tolerance))
    if formulas := joined(pairs("--formula", formula or [], "'sigma=x'"), given(sigma=sigma, alpha=alpha)):
        changes["formulas"] = {**(study.formulas or {}), **formulas}
    if unknown:
        changes["unknowns"] = {**(study.unknowns or {}), **pairs("--unknown", unknown, "K=0.1")}
    if test is not None or folds is not None:
        changes |= {"test": test, "folds": folds}
    if hidden is not None:
        changes["network"] = {**(study.network or {}), "hidden": _layers(hidden)}
    study = replace(study, **changes).read_with(reading)
    folder = options.results_folder(output, name)
    result, written = run_study(study, _model(source, study), folder, not no_report)
    written.finish(result, json=json, failed=not result.first.passed, alarm=NOT_GRADED)


def _study(source: str, second: str | None) -> tuple[Any, str]:
    """The study that the arguments state, and the name of its results."""
    from bayes_uq.studies import Study, load_study

    if python := PYTHON_MODEL.fullmatch(source):
        return Study(Path(second) if second else None, title=Path(source).name), Path(python[1]).stem
    path = Path(source)
    if path.suffix.lower() == ".toml":
        if second is not None:
            raise InputError(f"A study holds its own formula, so leave out {second!r}.")
        return load_study(path), path.stem
    if second is None:
        raise InputError('Give a data file and a formula such as "y ~ x", a STUDY.toml, or FILE.py:FUNCTION.')
    return Study(path, second, title=path.stem), path.stem


def _model(source: str, study: Any) -> Any:
    if not PYTHON_MODEL.fullmatch(source):
        return study.model()
    from bayes_uq.modelling.pymc.model import load_model
    from bayes_uq.studies.study import MODEL_KEYS
    from bayes_uq.studies.tables import with_notes

    for key in ("family", *MODEL_KEYS, "network"):
        if getattr(study, key) is not None:
            raise InputError(f"A Python model states its own likelihood and priors, so it takes no {key}.")
    table = study.table()
    return with_notes(load_model(source, table), reading_notes(table, () if table is None else table.columns))


def _priors(stated: Any, priors: str | None, named: list[str] | None) -> Any:
    """Named priors are laid over the study's, or over --priors."""
    if not named:
        return priors
    base, laid = priors or stated or {}, pairs("--prior", named, "'x=Normal(0, 1)'")
    if isinstance(base, str):
        raise InputError(f"Give priors {base!r} or --prior, not both. To make the rest flat, add --prior '*=Flat'.")
    return {**base, **laid}


def _reference(texts: list[str] | None, study: Any) -> Any:
    if not texts:
        return None
    response = study.formula.partition("~")[0].strip()
    stated = study.reference if isinstance(study.reference, dict) else given(**{response: study.reference})
    named = pairs("--reference", (text if "=" in text else f"{response}={text}" for text in texts), "g=b")
    return {name.strip("`"): level for name, level in (stated | named).items()}


def _layers(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r" *[0-9]{1,9}( *, *[0-9]{1,9})* *", text):
        raise InputError(f"--hidden takes whole numbers, such as 16 or 16,16, or 0 for none, not {text!r}.")
    layers = tuple(map(int, text.split(",")))
    return () if layers == (0,) else layers
