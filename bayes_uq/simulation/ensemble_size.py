"""The bias and scatter of the epistemic sd against the number of members, on the model's own data."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.analysis.estimands import MeanResponse, Prediction
from bayes_uq.arrays import Array
from bayes_uq.document import Badge, Figure, Figures, Part, Table
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit
from bayes_uq.simulation import cells
from bayes_uq.simulation.cells import in_words
from bayes_uq.simulation.design import (
    NOT_ASSESSABLE,
    TOO_FEW,
    Chunks,
    Conclusion,
    Experiment,
    Setup,
    Trial,
    checked_sizes,
    margin,
    traits,
    unassessable,
    withheld,
)
from bayes_uq.simulation.moments import moments
from bayes_uq.simulation.quantities import at_inputs, sds_of
from bayes_uq.wording import percent, share_text

MEMBERS = (2, 5, 10, 20, 50, 100)
PRECISION = 0.1
ENOUGH, SHORT, FAR_SHORT = "enough members", "too few members", "far too few members"
TONES = {ENOUGH: "good", SHORT: "open", FAR_SHORT: "bad"}
FAR_OFF = 2  # times the error that is wanted


class EnsembleSize(Experiment):
    name = "ensemble-size"
    question = "How many members does an ensemble need?"
    replicates = 200
    columns = ("members_fitted", "value")
    size_name = "members"

    def __init__(self, plan: Setup, sizes: Any = MEMBERS, precision: float = PRECISION) -> None:
        if not isinstance(precision, Real) or not 0 < precision < 1:
            raise InputError(f"precision is a share between 0 and 1, such as 0.1, not {precision!r}.")
        self.plan = plan = plan.in_known_groups(self.name)
        self.precision: float = float(precision)
        self.sizes = checked_sizes(sizes, "members", limits.DRAWS)
        self.mean: Prediction = plan.prediction(MeanResponse)
        self.quantities = at_inputs("epistemic sd", self.mean.outputs, self.mean.labels) + sds_of(plan.measured)
        limits.DRAW_CELLS.check(self.sizes[-1] * max(plan.model.size, len(self.quantities)))

    @classmethod
    def methods(cls, usual: Sequence[str], asked: Sequence[str] | None) -> Sequence[str]:
        return super().methods([name for name in usual if traits(name).ensemble] or ["bootstrap"], asked)

    def options(self) -> dict[str, Any]:
        return {"sizes": list(self.sizes), "precision": self.precision}

    def draws(self, method: str, size: int) -> int:
        return size

    def trial(self, size: int, rng: np.random.Generator) -> Trial:
        return Trial(self.plan.model)

    def measure(self, trial: Trial, fit: Fit, rng: np.random.Generator) -> Array:
        sd = np.hstack([self.mean.values(fit), self.plan.measured_values(fit)]).std(axis=0)
        return np.column_stack([np.full(len(sd), len(fit)), sd])

    def summarise(self, chunks: Chunks, counts: pd.DataFrame) -> Conclusion:
        """M s^2 estimates (M - 1) sigma^2, so all the ensembles together give the endless one's sd."""
        each = moments(chunks, lambda v: np.stack([v[..., 1], v[..., 0] * v[..., 1] ** 2, v[..., 0] - 1], -1))
        totals = np.nan_to_num(each.mean * each.count).reshape(len(self.sizes), -1, 3).sum(axis=0)
        limit = np.tile(np.sqrt(totals[:, 1] / totals[:, 2]), len(self.sizes))
        mean, sd = each.mean[:, 0], each.sd[:, 0]
        table = self.labels().assign(
            replicates=each.count[:, 0],
            mean=mean,
            mean_mcse=each.error[:, 0],
            scatter=sd,
            scatter_mcse=each.sd_error[:, 0],
            limit=limit,
            relative_bias=mean / limit - 1,
            relative_error=np.hypot(mean - limit, sd) / limit,
        )
        table = withheld(table.assign(verdict=self._verdicts(table)), counts)
        errors = table["relative_error"].to_numpy().reshape(len(self.sizes), -1)
        needed = table[["method", "quantity", "input", "limit"]].iloc[: errors.shape[1]]
        needed["members_needed"] = [members_needed(np.array(self.sizes), e, self.precision) for e in errors.T]
        # A mean square from R normal errors is off by sqrt(2 / R) of itself, and the members follow it.
        needed["members_needed_mcse"] = needed["members_needed"] * np.sqrt(2 / each.count[-len(needed) :, 0])
        findings = [
            f"{name}: {self._finding(table[table['method'] == name], rows, counts.loc[name])}"
            for name, rows in needed.groupby("method", sort=False)
        ]
        return Conclusion(table, findings, details={"needed": needed})

    def _verdicts(self, table: pd.DataFrame) -> Array:
        """The log of a root mean square of R normal errors is off by 1 / sqrt(2 R); long tails add to that."""
        size, count = table["relative_error"] / self.precision, table["replicates"]
        factor = np.exp(margin(np.fmax((2 * count) ** -0.5, table["scatter_mcse"] / table["scatter"]), count))
        kinds = [size.isna(), size * factor <= 1, (size > factor) & (size >= FAR_OFF), size > factor]
        return np.select(kinds, [NOT_ASSESSABLE, ENOUGH, FAR_SHORT, SHORT], TOO_FEW)

    def overview(self, summary: Conclusion) -> list[Part]:
        """At each size, the quantity that is worst off."""

        def badge(row: pd.Series) -> Badge:
            return Badge(f"{share_text(row['relative_error'])}: {row['verdict']}", TONES.get(row["verdict"]))

        order = {verdict: k for k, verdict in enumerate([FAR_SHORT, SHORT, TOO_FEW, ENOUGH, NOT_ASSESSABLE])}
        table = summary.table.assign(order=summary.table["verdict"].map(order))
        worst = table.sort_values(["order", "relative_error"], ascending=[True, False])
        worst = worst.drop_duplicates(["method", "members"]).sort_index()
        rule = (
            f"The root mean square error of the epistemic sd that is worst off, where {percent(self.precision)} is "
            f"wanted; far is {FAR_OFF} times that or more."
        )
        return [Table({"members": self.sizes, **cells.by_method(worst, badge)}, rule)]

    def _finding(self, rows: pd.DataFrame, needed: pd.DataFrame, counts: pd.Series) -> str:
        if doubt := unassessable(counts, len(self.sizes)):
            return f"not assessable. {doubt}"
        if needed["members_needed"].isna().all():
            return "not assessable. Its members do not differ at these inputs."
        worst, smallest = needed.loc[needed["members_needed"].idxmax()], rows[rows["members"] == self.sizes[0]]
        return (
            f"with {self.sizes[0]} members the epistemic sd has a bias of "
            f"{smallest['relative_bias'].median():+.0%} and scatters by "
            f"{(smallest['scatter'] / smallest['mean']).median():.0%} of its mean (medians over the inputs). "
            "A root mean square error of "
            f"{percent(self.precision)} takes {worst['members_needed']:,.0f} ± "
            f"{worst['members_needed_mcse']:,.0f} members, for the "
            f"{in_words(worst)}, which needs the most."
        )

    def sections(self) -> dict[str, Callable[[Conclusion], list[Part]]]:
        return {"Bias and scatter": _scatter_parts, "Members needed": self._needed_parts}

    def _needed_parts(self, summary: Conclusion) -> list[Part]:
        needed = summary.details["needed"]
        members = cells.with_errors(needed, "members_needed", "{:,.0f}".format)
        rule = (
            f"For a root mean square error of {percent(self.precision)}. Beyond the largest ensemble that was tried, "
            "the error is taken to fall as one over the root of the members."
        )
        return [Table(cells.named(needed) | {"endless ensemble": needed["limit"], "members needed": members}, rule)]


def _scatter_parts(summary: Conclusion) -> list[Part]:
    groups = [rows for _, rows in summary.table.groupby(["quantity", "input"], sort=False)]
    panels = []
    for rows in groups:
        name = in_words(rows.iloc[0])
        values = {"rows": rows, "title": name}
        panels.append(Figure("sd_by_members", f"The {name} against the members", values, keys={"quantity": name}))
    caption = (
        "The mean estimate over the rebuilt ensembles, with a band of ± 1 sd between them. "
        "Dotted: an endless ensemble, estimated from all the members together."
    )
    rows = pd.concat(groups).sort_values("method", kind="stable")
    columns = cells.named(rows) | {
        "members": rows["members"],
        "mean": cells.with_errors(rows, "mean"),
        "sd between repeats": cells.with_errors(rows, "scatter"),
        "bias": rows["relative_bias"].apply(share_text, form="+.0%"),
        "root mean square error": rows["relative_error"].apply(share_text, form=".1%"),
        "verdict": [Badge(verdict, TONES.get(verdict)) for verdict in rows["verdict"]],
    }
    return [Figures(panels[: cells.MOST_PANELS], caption + cells.left_out(panels)), cells.folded(columns)]


def members_needed(sizes: Array, errors: Array, precision: float) -> float:
    """Where the error falls to `precision` for good: between two sizes on log scales, else as 1 / sqrt(M)."""
    sizes, errors = sizes[np.isfinite(errors)], errors[np.isfinite(errors)]
    if not len(sizes):
        return np.nan
    if errors.max() <= precision:
        return float(sizes[0])
    last = np.flatnonzero(errors > precision)[-1]
    slope = -0.5
    if last + 1 < len(sizes):
        slope = np.log(errors[last + 1] / errors[last]) / np.log(sizes[last + 1] / sizes[last])
    return float(np.ceil(sizes[last] * (precision / errors[last]) ** (1 / slope)))
