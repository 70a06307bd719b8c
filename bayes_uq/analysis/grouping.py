"""How much groups differ, and whether more of them or more rows in each would help."""

import numpy as np
import pandas as pd

from bayes_uq.analysis.inputs import Inputs, in_new_groups, typical_row, with_dates
from bayes_uq.analysis.split import is_probability
from bayes_uq.arrays import Array, blocks, spread_out
from bayes_uq.errors import NotApplicable
from bayes_uq.families import Family
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit, require_fit
from bayes_uq.fits.summary import Summary, draws_of, sd_of
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.regression.effects import Effects
from bayes_uq.wording import LEVEL, cell_text, number, percent, tails

MOST_AVERAGED, MOST_NAMED = 300, 6
LATENT = {  # by link: the variance of the noise, the scale's name, and that variance in words
    **dict.fromkeys(["logit", "softmax"], (np.pi**2 / 3, "logit", "π²/3")),
    "probit": (1.0, "probit", "1"),
    "cloglog": (np.pi**2 / 6, "cloglog", "π²/6"),
}
SCALES = {
    "response": "",
    "latent": "It is on the latent {link} scale, where the noise has the variance {variance}.",
    "logit": "It is on the logit scale, where the noise has the variance Var[y] / (mean (1 − mean))².",
    "log": "It is on the log scale, where the noise has the variance log(1 + Var[y] / mean²).",
}


def group_effects(model: BaseModel) -> list[Effects]:
    return [own for own in model.effects if own.term.groups]


def location_effects(model: BaseModel) -> list[Effects]:
    """Those that add to the location's predictor, as a scale's and an unknown's do not."""
    if model.nonlinear:
        return []
    return [own for own in group_effects(model) if own.predictor < model.locations]


def icc(fit: Fit, level: float = LEVEL) -> pd.DataFrame:
    """The intraclass correlation of each grouping: its share of the variance that the fixed effects leave.

    Where that depends on the inputs, it is taken at typical ones. `scale` says on which scale it is, and
    `attrs["notes"]` says both in words.
    """
    require_fit(fit, "icc")
    model, ends = fit.model, tails(level)
    if not (effects := location_effects(model)):
        raise NotApplicable("An intraclass correlation needs group effects in a linear formula, such as (1 | g).")
    row, population = typical_row(model), draws_of(fit, np.arange(model.population))
    variances: dict[tuple[str, int], Array] = {}
    for own in effects:
        key = ":".join(own.term.groups), own.predictor
        variances[key] = variances.get(key, 0) + _variance(own, population[:, own.hyper], row)
    totals = {k: sum(v for (_, other), v in variances.items() if other == k) for _, k in variances}
    scale, noise = _noise(next(fit.predict(row))[1])
    shares = np.column_stack([variance / (totals[k] + noise) for (_, k), variance in variances.items()])
    lower, median, upper = np.quantile(shares, [ends[0], 0.5, ends[1]], axis=0)
    columns = {"mean": shares.mean(axis=0), "sd": sd_of(shares), "lower": lower, "median": median, "upper": upper}
    if len(fit) == 1:
        columns |= dict.fromkeys(["sd", "lower", "upper"], np.nan)
    labels = [f"[{label}]" * bool(label) for label in model.family.locations]
    names = pd.Index([name + labels[k] for name, k in variances], name="grouping")
    table = Summary(columns | {"mean_mcse": fit.error(shares), "scale": scale}, index=names)
    table.attrs |= {
        "level": level,
        "notes": tuple(filter(None, [_scale_line(model.family, scale), _taken_at(model, row, scale)])),
    }
    return table


def _variance(own: Effects, hyper: Array, row: pd.DataFrame) -> Array:
    """That of a term's part of the predictor at one row, from (draw, hyper) sds and correlations as users see them."""
    parts = hyper[:, : len(own.labels)] * _multipliers(own, row)
    crossed = (parts[:, i] * parts[:, k] * hyper[:, len(own.labels) + n] for n, (i, k) in enumerate(own.pairs))
    return np.maximum(np.square(parts).sum(axis=1) + 2 * np.nan_to_num(sum(crossed)), 0)


def _multipliers(own: Effects, rows: pd.DataFrame) -> Array:
    """What multiplies each of a term's effects, as users see them, on average over the rows."""
    values = own.term.design(rows)[1].mean(axis=0)
    return values if own.term.to_user is None else np.linalg.solve(own.term.to_user.T, values)


def _noise(predictive: Predictive) -> tuple[str, Array | float]:
    """The scale of the location's predictor, and each draw's variance of the noise on it."""
    family = predictive.family
    if is_probability(family):
        return "latent", LATENT[family.link][0]
    logged = family.link == "log" or (family.positive and family.spreads_with_scale)
    scale = "log" if logged else "logit" if family.link == "logit" else "response"
    if predictive.centre is not None and predictive.spread is not None:
        centre, spread = predictive.centre.copy(), predictive.spread.copy()
        centre[0] += np.square(spread[0]) / 2 * logged  # the population's mean
        spread[0] = 0
        predictive = Predictive(family, centre, predictive.known, centre, spread)

    def variance(at: Predictive) -> Array:
        if logged:
            return np.log1p(at.variance() / np.square(at.mean()))
        return at.variance() / (np.square(at.mean() * (1 - at.mean())) if scale == "logit" else 1)

    with np.errstate(all="ignore"):
        return scale, predictive.averaged(variance)[0, :, 0]


def _scale_line(family: Family, scale: str) -> str:
    _, link, variance = LATENT.get(family.link, LATENT["logit"])
    return SCALES[scale].format(link=link, variance=variance)


def _taken_at(model: BaseModel, row: pd.DataFrame, scale: str) -> str:
    """The inputs that it can depend on, if there are any."""
    names = [name for own in location_effects(model) for name in own.term.columns]
    constant = model.family.spreads_with_scale and set(model.formulas.values()) <= {"1"}
    if scale != "latent":
        names += [name for name in model.needs if name not in model.groups and not (constant and name in model.inputs)]
    shown = with_dates(model, row)
    held = [f"{name} = {cell_text(shown[name].iloc[0])}" for name in dict.fromkeys(names)]
    listed = ", ".join(held[:MOST_NAMED] + ["…"] * (len(held) > MOST_NAMED))
    return f"It can vary with the inputs, and is taken at typical ones ({listed})." * bool(held)


def icc_sentence(table: pd.DataFrame) -> str:
    level = percent(table.attrs["level"])
    figures = [
        f"{number(row['mean'], 2)} for {name}"
        + f" ({level} interval {number(row['lower'], 2)} to {number(row['upper'], 2)})" * bool(row["sd"] > 0)
        for name, row in table.iterrows()
    ]
    opening = "The intraclass correlation, which is the groups' share of the variance that the fixed effects leave,"
    return " ".join([f"{opening} is {' and '.join(figures)}.", *table.attrs["notes"]])


def rows_or_groups(fit: Fit) -> tuple[float, Effects] | None:
    """The share of the doubt about the population's average that endless rows in the known groups would remove.

    They would fix the average of those groups, and so remove its squared correlation with the population's. With it
    comes the term whose groups are most in short supply. The average is the first predictor's, over training rows.
    """
    fit, model = fit.ordinary, fit.model
    rows = in_new_groups(model, model.data.iloc[spread_out(model.rows, MOST_AVERAGED)])
    new = Inputs.of(model, rows).new
    effects = [own for own in group_effects(model) if not own.predictor and new[own.term.groups].all()]
    if not effects or len(fit) < 100:
        return None
    population = np.hstack([p.typical().eta[0] for _, p in fit.predict(rows)]).mean(axis=1)
    multipliers, gaps = [_multipliers(own, rows) for own in effects], np.empty((len(effects), len(fit)))
    for block in blocks(len(fit), model.size):
        shown = model.parameters(fit.draws[block])
        gaps[:, block] = [own.values(shown).mean(axis=2) @ x for own, x in zip(effects, multipliers, strict=True)]
    with np.errstate(all="ignore"):
        share = np.corrcoef(population, population + gaps.sum(axis=0))[0, 1] ** 2
    return (float(share), effects[gaps.var(axis=1).argmax()]) if np.isfinite(share) else None
