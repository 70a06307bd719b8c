"""Coverage against a known truth, which the model may get wrong: of the mean, the noise and a new y."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc, ndtr

from bayes_uq.analysis.estimands import Estimand, MeanResponse, Prediction
from bayes_uq.analysis.split import is_probability
from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array
from bayes_uq.document import (
    Badge,
    Figure,
    Figures,
    Heading,
    Note,
    Part,
    Table,
)
from bayes_uq.errors import InputError
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.simulation import cells
from bayes_uq.simulation.cells import in_words
from bayes_uq.simulation.design import (
    FALSE_ALARM,
    FEWEST_REPLICATES,
    Chunks,
    Conclusion,
    Setup,
    Trial,
    by_draw,
    predicted,
    traits,
)
from bayes_uq.simulation.moments import moments
from bayes_uq.simulation.quantities import NoiseSd, at_inputs, labelled
from bayes_uq.simulation.truth import AgainstTruth, Truth
from bayes_uq.wording import percent, tails

NEW = "new observation"
SMALLEST_MISS = 0.2  # of the share that an interval should miss: 1 point at 95%
ROUNDING = 1e-12  # a known noise has an interval of no width, which still holds it


class Coverage(AgainstTruth):
    name = "coverage"
    question = "Do the intervals hold the truth as often as they say?"
    replicates = 500
    columns = ("truth", "estimate", "lower", "upper", "width", "covered")

    def __init__(self, plan: Setup, **truth: Any) -> None:
        self.plan, family = plan, plan.model.family
        self.truth = Truth.of(plan, **truth)
        # sqrt(p (1 - p)) says nothing that p does not, and no interval holds its peak at p = 1/2.
        kinds: list[type[Prediction]] = [MeanResponse] if is_probability(family) else [MeanResponse, NoiseSd]
        self.estimands = [plan.prediction(kind) for kind in kinds]
        self.quantities = [*labelled(self.estimands), *at_inputs(NEW, [""], plan.inputs.labels())]
        self.quantities += [(name, "") for estimand in plan.measured for name in estimand.names]
        for estimand in plan.measured:
            _check_true(estimand, self.truth.model.fit(np.random.default_rng(0)))

    def _values(self, at: Predictive, rng: np.random.Generator) -> Array:
        return np.hstack([by_draw(each.of(at, rng)) for each in self.estimands])

    def trial(self, size: int, rng: np.random.Generator) -> Trial:
        truth = self.truth.drawn(self.plan, rng)
        model = self.plan.model.with_response(truth.sample(rng))
        return Trial(model, (truth.inputs, self.plan.measured_values(truth.model.fit(rng))[0]))

    def measure(self, trial: Trial, fit: Fit, rng: np.random.Generator) -> Array:
        at, (low, high) = predicted(fit.model, fit.draws, self.plan.inputs.rows), tails(self.plan.level)
        lower, median, upper = quantiles(self._values(at, rng), [low, 0.5, high])
        truth, own = trial.truth
        shown = self._values(truth, rng)[0]
        least, true, greatest = lower, shown, upper
        if is_probability(at.family) and is_probability(truth.family):
            (least, greatest), true = quantiles(_log_odds(at), [low, high]), _log_odds(truth)[0]
        slack = ROUNDING * np.abs(np.nan_to_num(true, posinf=0))
        covered = (least - slack <= true) & (true <= greatest + slack)
        moments = np.column_stack([shown, median, lower, upper, upper - lower, covered])
        values = np.vstack([moments, (self._new_class if at.family.takes_classes else self._new)(at, truth)])
        if np.isnan([*lower, *upper, *values[:, -1]]).any():
            raise InputError("Some intervals could not be computed: the predictions overflow.")
        return np.vstack([values, _own_intervals(self.plan.measured_values(fit), own, low, high)])

    def _new(self, at: Predictive, true: Predictive) -> Array:
        """`covered` is the true probability of the interval, which has less noise than one new y."""
        low, high = tails(self.plan.level)
        lower, median, upper = (at.quantile(level) for level in (low, 0.5, high))
        ends = (np.ceil(lower) - 1, np.floor(upper)) if true.family.discrete else (lower, upper)
        below, up_to = (true.cdf(np.maximum(end, 0) if true.family.positive else end)[0] for end in ends)
        return np.column_stack([true.quantile(0.5), median, lower, upper, upper - lower, up_to - below])

    def _new_class(self, at: Predictive, truth: Predictive) -> Array:
        """In place of an interval, the fewest classes that hold the level; its width is their number."""
        p = at.probabilities().mean(axis=1)
        order = np.argsort(-p, axis=0, kind="stable")
        p, true = (np.take_along_axis(x, order, axis=0) for x in (p, truth.probabilities()[:, 0]))
        chosen = p.cumsum(axis=0) - p < self.plan.level
        return np.column_stack([np.full((p.shape[1], 4), np.nan), chosen.sum(axis=0), (true * chosen).sum(axis=0)])

    def summarise(self, chunks: Chunks, counts: pd.DataFrame) -> Conclusion:
        plan, table = self.plan, self.labels()
        each = moments(chunks, lambda v: np.stack([v[..., 0], v[..., 5], v[..., 4], v[..., 1] - v[..., 0]], -1))
        where = dict(zip(plan.inputs.labels(), support(plan.model, plan.inputs.rows), strict=True))
        table = table.assign(
            support=table["input"].map(where).fillna("–"), replicates=each.count[:, 1], truth=each.mean[:, 0]
        )
        for column, name in enumerate(["coverage", "width", "bias"], 1):
            table[name], table[f"{name}_mcse"] = each.mean[:, column], each.error[:, column]
        table["verdict"] = self._verdicts(table)
        summary = Conclusion.of_verdicts(table, counts, self._judged)
        if missing := [m for m in plan.methods if traits(m).exact and summary.verdicts[m] == "undercovers"]:
            summary.findings.append(
                f"Where the exact posterior ({', '.join(missing)}) misses too, the cause is the model or its prior, "
                "and a better computation will not help."
            )
        return summary

    def _verdicts(self, table: pd.DataFrame) -> Array:
        """Off where the miss is both beyond chance and large enough to matter."""
        level, count, new = self.plan.level, table["replicates"].to_numpy(), table["quantity"] == NEW
        miss, hits = table["coverage"] - level, np.round(table["coverage"].fillna(0) * count).astype(int)
        binomial = np.minimum(bdtr(hits, count, level), bdtrc(hits - 1, count, level))
        chance = 2 * np.where(new, ndtr(-miss.abs() / table["coverage_mcse"]), binomial)
        off = (chance < FALSE_ALARM / len(self.quantities)) & (miss.abs() > SMALLEST_MISS * (1 - level))
        # Whole counts and classes cannot cover a level exactly, and a noise that is known is always covered.
        excused = (new & self.plan.model.family.discrete) | (table["width"] == 0)
        kinds = [count < FEWEST_REPLICATES, off & (miss < 0), off & ~excused]
        return np.select(kinds, ["not assessable", "too low", "too high"], "as stated")

    def _judged(self, rows: pd.DataFrame) -> tuple[str, str]:
        for kind, verdict, verb in [("too low", "undercovers", "less"), ("too high", "overcovers", "more")]:
            off = rows[rows["verdict"] == kind].sort_values("coverage", ascending=kind == "too low")
            if len(off):
                cases = [
                    f"{row['coverage']:.1%} ± {row['coverage_mcse']:.1%} for the {in_words(row)}"
                    for _, row in off.head(3).iterrows()
                ]
                return verdict, (
                    f"Of {len(rows)} intervals at {percent(self.plan.level)}, {len(off)} held the truth {verb} "
                    f"often than that. The worst: {'; '.join(cases)}."
                )
        span = f"{rows['coverage'].min():.1%} to {rows['coverage'].max():.1%}"
        return "covers", (
            f"Its {len(rows)} intervals at {percent(self.plan.level)} held the truth in {span} of the replicates, "
            "and none is clearly off."
        )

    def sections(self) -> dict[str, Callable[[Conclusion], list[Part]]]:
        return {"Coverage": self._figures, "Width and bias": _tables}

    def _figures(self, summary: Conclusion) -> list[Part]:
        level = self.plan.level
        own, usual = (summary.table[(summary.table["input"] == "") == wanted] for wanted in (True, False))
        table = pd.concat([own.assign(input=own["quantity"], quantity="estimands"), usual])
        panels = [coverage_figure(rows, level) for _, rows in table.groupby("quantity", sort=False)]
        caption = f"The share of replicates whose {percent(level)} interval held the truth, ± 2 Monte Carlo errors."
        return [Figures(panels[: cells.MOST_PANELS], caption)]


def _check_true(estimand: Estimand, truth: Fit) -> None:
    try:
        values = estimand.values(truth)
    except KeyError as absent:
        raise InputError(
            f"The truth has no parameter {absent}, so {estimand.title!r} has no true value. Give a fit of this "
            "model as the truth, or ask for an effect, which every truth has."
        ) from None
    for name in np.array(estimand.names)[~np.isfinite(values[0])]:
        raise InputError(f"Under this truth {str(name)!r} has no finite value, so no interval can hold it.")


def _own_intervals(values: Array, true: Array, low: float, high: float) -> Array:
    """As in `estimate`, a draw without a value counts against both ends."""
    (lower,), (median, upper) = (
        quantiles(np.where(np.isnan(values), far, values), levels)
        for far, levels in ((-np.inf, [low]), (np.inf, [0.5, high]))
    )
    slack = ROUNDING * np.abs(true)
    return np.column_stack(
        [true, median, lower, upper, upper - lower, (lower - slack <= true) & (true <= upper + slack)]
    )


def coverage_figure(rows: pd.DataFrame, level: float) -> Figure:
    """Of one quantity's rows of the summary."""
    alt = f"Coverage of the {rows['quantity'].iloc[0]}, by input and method"
    return Figure("simulated_coverage", alt, {"rows": rows, "level": level})


def _tables(summary: Conclusion) -> list[Part]:
    parts: list[Part] = [
        Note(
            "Bias is the median of the draws less the truth; ± is one Monte Carlo error. For a new observation the "
            "truth is its median. A new class has a set of classes in place of an interval, and its width counts them."
        )
    ]
    for method, rows in summary.table.groupby("method", sort=False):
        columns = {
            "quantity": cells.names(rows),
            "support": map(Badge, rows["support"]),
            "truth": rows["truth"],
            "coverage": cells.with_errors(rows, "coverage", "{:.1%}".format),
            "width": cells.with_errors(rows, "width"),
            "bias": cells.with_errors(rows, "bias"),
            "verdict": map(Badge, rows["verdict"]),
        }
        parts += [Heading(method), Table(columns, most=cells.MOST_ROWS)]
    return parts


def _log_odds(at: Predictive) -> Array:
    """Each output's log odds against the rest, as (draw, quantity). Probabilities would round to 1, and tie."""
    p = at.probabilities()
    with np.errstate(divide="ignore"):
        odds = [np.log(p[k]) - np.log(np.delete(p, k, axis=0).sum(axis=0)) for k in range(len(p))]
    return by_draw(np.array(odds[-len(at.family.outputs) :]))


def quantiles(values: Array, levels: list[float]) -> Array:
    """(level, column) quantiles of (draw, column) `values`, where infinite draws make only their tail so.

    The k-th of M draws stands at k / (M + 1), so that an exact sampler's interval has its level for any M.
    """
    ordered = np.sort(values, axis=0)
    places = np.clip(np.array(levels) * (len(values) + 1) - 1, 0, len(values) - 1)
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    return np.where(np.isfinite(below) & (above > below), below + (above - below) * (places % 1)[:, None], below)
