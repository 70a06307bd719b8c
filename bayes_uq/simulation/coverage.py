"""Coverage against a known truth, which the model may get wrong: of the mean, the noise and a new y."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc, ndtr, ndtri, stdtr

from bayes_uq.analysis.estimands import Estimand, MeanResponse, Prediction
from bayes_uq.analysis.split import is_probability
from bayes_uq.analysis.support import support
from bayes_uq.arrays import Array
from bayes_uq.document import Badge, Figure, Figures, Heading, Note, Part, Table
from bayes_uq.errors import InputError
from bayes_uq.families.predictive import Predictive
from bayes_uq.fits.fit import Fit
from bayes_uq.simulation import cells
from bayes_uq.simulation.cells import in_words
from bayes_uq.simulation.design import (
    FALSE_ALARM,
    NOT_ASSESSABLE,
    SURE,
    TOO_FEW,
    Chunks,
    Conclusion,
    Setup,
    Trial,
    by_draw,
    exact_methods,
)
from bayes_uq.simulation.moments import moments
from bayes_uq.simulation.quantities import NoiseSd, at_inputs, labelled
from bayes_uq.simulation.truth import AgainstTruth, Truth
from bayes_uq.wording import percent, share_text, tails

NEW = "new observation"
# Coverages of 95% intervals; `alike` moves them to another level.
SAME = (0.94, 0.96)  # within these, no miss is worth a word
CLOSE = (0.925, 0.975)  # within these, a miss is slight
USABLE = (0.90, 0.99)  # a good verdict has to rule out all beyond these
AS_STATED, SLIGHTLY_LOW, SLIGHTLY_HIGH = GOOD = ("as stated", "slightly low", "slightly high")
TOO_LOW, TOO_HIGH = "too low", "too high"
MOST_NAMED = 3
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

    def _values(self, at: Predictive) -> Array:
        return np.hstack([by_draw(each.of(at)) for each in self.estimands])

    def trial(self, size: int, rng: np.random.Generator) -> Trial:
        truth = self.truth.drawn(self.plan, rng)
        model = self.plan.model.with_response(truth.sample(rng))
        return Trial(model, (truth.inputs, self.plan.measured_values(truth.model.fit(rng))[0]))

    def measure(self, trial: Trial, fit: Fit, rng: np.random.Generator) -> Array:
        at, (low, high) = fit.model.predict_whole(fit.draws, self.plan.inputs.rows), tails(self.plan.level)
        lower, median, upper = quantiles(self._values(at), [low, 0.5, high])
        truth, own = trial.truth
        shown = self._values(truth)[0]
        if is_probability(at.family) and is_probability(truth.family):
            least, greatest = quantiles(_log_odds(at), [low, high])
            covered = _holds(least, greatest, _log_odds(truth)[0])
        else:
            covered = _holds(lower, upper, shown)
        new = self._new_class(at, truth) if at.family.takes_classes else self._new(at, truth)
        values = np.vstack([np.column_stack([shown, median, lower, upper, upper - lower, covered]), new])
        if np.isnan([*lower, *upper, *values[:, -1]]).any():
            raise InputError("Some intervals could not be computed: the predictions overflow.")
        return np.vstack([values, _own_intervals(self.plan.measured_values(fit), own, low, high)])

    def _new(self, at: Predictive, true: Predictive) -> Array:
        """`covered` is the true probability of the interval, which has less noise than one new y."""
        low, high = tails(self.plan.level)
        lower, median, upper = (at.quantile(level) for level in (low, 0.5, high))
        ends = (np.ceil(lower) - 1, np.floor(upper)) if true.family.discrete else (lower, upper)
        below, up_to = (true.cdf(end)[0] for end in ends)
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
        summary.findings.extend(_exact_misses(summary.table, counts))
        return summary

    def _verdicts(self, table: pd.DataFrame) -> Array:
        """The coverage itself sets the kind of verdict, and its error whether there can be one."""
        level, count, coverage = self.plan.level, table["replicates"].to_numpy(), table["coverage"].to_numpy()
        new, hits = table["quantity"] == NEW, np.round(np.nan_to_num(coverage) * count).astype(int)

        def chances(true: float) -> tuple[Array, Array]:
            """Of a coverage as low as was seen, and of one as high, if that were the true one."""
            t = (coverage - true) / table["coverage_mcse"].to_numpy()
            low = np.where(new, stdtr(count - 1, t), bdtr(hits, count, true))
            return low, np.where(new, stdtr(count - 1, -t), bdtrc(hits - 1, count, true))

        # Whole counts and classes cannot cover a level exactly, and a noise that is known is always covered.
        excused = (new & self.plan.model.family.discrete) | (table["width"] == 0)
        same, close, usable = (alike(ends, level) for ends in (SAME, CLOSE, USABLE))
        low, high = (2 * chance < FALSE_ALARM / len(self.quantities) for chance in chances(level))
        above = (coverage >= close[0]) & (chances(usable[0])[1] < 1 - SURE)
        below = excused | ((coverage <= close[1]) & (chances(usable[1])[0] < 1 - SURE))
        kinds = {
            TOO_LOW: low & (coverage < close[0]),
            TOO_HIGH: high & (coverage > close[1]) & ~excused,
            TOO_FEW: ~(above & below),
            SLIGHTLY_LOW: low & (coverage < same[0]),
            SLIGHTLY_HIGH: high & (coverage > same[1]) & ~excused,
        }
        return np.select(list(kinds.values()), list(kinds), AS_STATED)

    def _badge(self, row: pd.Series, word: str = "") -> Badge:
        """A miss says its size, and is red only where the interval is of little use."""
        if row["verdict"] not in (TOO_LOW, TOO_HIGH):
            return Badge(row["verdict"], "good" if row["verdict"] in GOOD else None)
        points = 100 * abs(row["coverage"] - self.plan.level)
        large = row["coverage"] < alike(USABLE, self.plan.level)[0]
        size = f"{points:.0f}" if points >= 9.95 else f"{points:.1f}"
        return Badge(f"{word or row['verdict'] + ' by'} {size} points", "bad" if large else "open")

    def _judged(self, rows: pd.DataFrame) -> tuple[str, Badge, str]:
        rows = rows.iloc[np.argsort(-(rows["coverage"] - self.plan.level).abs().to_numpy(), kind="stable")]
        of = {kind: rows[rows["verdict"] == kind] for kind in (TOO_LOW, TOO_HIGH, *GOOD, TOO_FEW, NOT_ASSESSABLE)}
        words = {kind: f"with {kind} to tell" if kind == TOO_FEW else kind for kind in of}
        tally = ", ".join(f"{len(own)} {words[kind]}" for kind, own in of.items() if len(own))
        said = [f"Of {len(rows)} intervals at {percent(self.plan.level)}: {tally}."]
        said += [f"{kind.capitalize()}: {_cases(of[kind])}." for kind in (TOO_LOW, TOO_HIGH) if len(of[kind])]
        if len(of[TOO_FEW]):
            said.append(f"The farthest off of those in doubt: {_cases(of[TOO_FEW].head(1))}.")
        for kind, verdict in [(TOO_LOW, "undercovers"), (TOO_HIGH, "overcovers")]:
            if len(of[kind]):
                return verdict, self._badge(of[kind].iloc[0], f"{verdict} by up to"), " ".join(said)
        if len(of[TOO_FEW]) or len(of[NOT_ASSESSABLE]):
            return TOO_FEW, Badge(TOO_FEW), " ".join(said)
        span = f"They held the truth in {rows['coverage'].min():.1%} to {rows['coverage'].max():.1%} of the replicates."
        return "covers", Badge("covers"), f"{said[0]} {span}"

    def overview(self, summary: Conclusion) -> list[Part]:
        def with_figure(row: pd.Series) -> Badge:
            return Badge(f"{share_text(row['coverage'])} {row['verdict']}", self._badge(row).tone)

        first = summary.table[summary.table["method"] == self.plan.methods[0]]
        close, usable = ([f"{end:.1%}" for end in alike(ends, self.plan.level)] for ends in (CLOSE, USABLE))
        rule = (
            f"How often each interval held the truth. Green: it did in {close[0]} to {close[1]} of the replicates, "
            f"and they rule out less than {usable[0]} or more than {usable[1]}. Amber: a miss beyond that, and beyond "
            f"chance. Red: such a miss, to below {usable[0]}. Grey: too few replicates to tell."
        )
        columns = {"quantity": cells.names(first), **cells.by_method(summary.table, with_figure)}
        return [Table(columns, rule, cells.MOST_ROWS)]

    def sections(self) -> dict[str, Callable[[Conclusion], list[Part]]]:
        return {"Coverage": self._figures, "Width and bias": self._tables}

    def _figures(self, summary: Conclusion) -> list[Part]:
        level = self.plan.level
        own, usual = (summary.table[(summary.table["input"] == "") == wanted] for wanted in (True, False))
        table = pd.concat([own.assign(input=own["quantity"], quantity="estimands"), usual])
        panels = [_figure(rows, level) for _, rows in table.groupby("quantity", sort=False)]
        caption = f"The share of replicates whose {percent(level)} interval held the truth, with its 95% interval."
        return [Figures(panels[: cells.MOST_PANELS], caption + cells.left_out(panels))]

    def _tables(self, summary: Conclusion) -> list[Part]:
        parts: list[Part] = [
            Note(
                "Bias is the median of the draws less the truth; ± is one Monte Carlo error. For a new observation the "
                "truth is its median."
                + " A new class has a set of classes in place of an interval, and its width counts them."
                * self.plan.model.family.takes_classes
            )
        ]
        for method, rows in summary.table.groupby("method", sort=False):
            columns = {
                "quantity": cells.names(rows),
                "coverage": cells.with_errors(rows, "coverage", "{:.1%}".format),
                "verdict": cells.badges(rows, self._badge),
                "support": rows["support"],
                "truth": rows["truth"],
                "width": cells.with_errors(rows, "width"),
                "bias": cells.with_errors(rows, "bias"),
            }
            parts += [Heading(method), Table(columns, most=cells.MOST_ROWS)]
        return parts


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
    (lower,) = quantiles(np.where(np.isnan(values), -np.inf, values), [low])
    median, upper = quantiles(np.where(np.isnan(values), np.inf, values), [0.5, high])
    return np.column_stack([true, median, lower, upper, upper - lower, _holds(lower, upper, true)])


def _holds(lower: Array, upper: Array, true: Array) -> Array:
    slack = ROUNDING * np.abs(np.nan_to_num(true, posinf=0, neginf=0))
    return (lower - slack <= true) & (true <= upper + slack)


def _figure(rows: pd.DataFrame, level: float) -> Figure:
    """Of one quantity's rows of the summary."""
    alt = f"Coverage of the {rows['quantity'].iloc[0]}, by input and method"
    count, share, error = rows["replicates"], rows["coverage"], 1.96 * rows["coverage_mcse"]
    # Wilson's interval for a share of replicates, which is not empty where all of them held the truth.
    centre = (count * share + 1.92) / (count + 3.84)
    reach = 1.96 * np.sqrt(count * share * (1 - share) + 0.96) / (count + 3.84)
    new = rows["quantity"] == NEW
    rows = rows.assign(low=(share - error).where(new, centre - reach), high=(share + error).where(new, centre + reach))
    return Figure(
        "simulated_coverage", alt, {"rows": rows, "level": level}, "coverage", {"quantity": rows["quantity"].iloc[0]}
    )


def alike(coverages: tuple[float, float], level: float) -> Array:
    """What normal intervals hold at `level` if they are too narrow or wide by the factor that gives these at 95%."""
    return np.round(2 * ndtr(ndtri((1 + np.array(coverages)) / 2) * ndtri(tails(level)[1]) / ndtri(0.975)) - 1, 12)


def _cases(rows: pd.DataFrame) -> str:
    cases = [
        f"{row['coverage']:.1%} ± {row['coverage_mcse']:.1%} for {'the ' * bool(row['input'])}{in_words(row)}"
        for _, row in rows.head(MOST_NAMED).iterrows()
    ]
    return "; ".join(cases) + f"; and {len(rows) - MOST_NAMED} more" * (len(rows) > MOST_NAMED)


def _exact_misses(table: pd.DataFrame, counts: pd.DataFrame) -> list[str]:
    """Where a sampler often failed its checks, the computation may well be the cause."""
    low = set(table["method"][table["verdict"] == TOO_LOW])
    exact = [name for name, sound in exact_methods(counts).items() if sound and name in low]
    return [
        f"Where the exact posterior ({', '.join(exact)}) is too low, the cause is the model or its prior, "
        "and a better computation will not help."
    ] * bool(exact)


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
