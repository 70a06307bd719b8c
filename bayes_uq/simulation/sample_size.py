"""The split, and each method's distance to the posterior, as the rows grow in number."""

from collections.abc import Callable, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.analysis.comparison import REFERENCE
from bayes_uq.analysis.grading.grades import as_tolerance, grade
from bayes_uq.arrays import Array
from bayes_uq.document import Badge, Figure, Figures, Folded, Part, Table
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.tabular import TabularModel
from bayes_uq.simulation import cells
from bayes_uq.simulation.design import (
    FEWEST_REPLICATES,
    TOO_FEW,
    Chunks,
    Conclusion,
    Setup,
    Trial,
    by_draw,
    checked_sizes,
    margin,
    unassessable,
    withheld,
)
from bayes_uq.simulation.moments import moments
from bayes_uq.simulation.quantities import SD_OF, at_inputs, sds_of
from bayes_uq.simulation.truth import AgainstTruth, Truth
from bayes_uq.wording import number

ALEATORIC, EPISTEMIC = "aleatoric sd", "epistemic sd"
DISTANCE, FLOOR = "distance to the posterior", "distance by chance"
SAME_GROUPS = "The rows were added to the data's own groups. This does not show what more groups would bring."
WITHIN, BEYOND, FAR, NOISY = "within tolerance", "beyond tolerance", "far beyond", "too few draws"
TONES = {WITHIN: "good", BEYOND: "open", FAR: "bad"}
FAR_OFF = 2  # tolerances
LARGEST_BASE = 1000  # rows, around which the usual sizes lie
ROWS_PER_PARAMETER = 3  # at the smallest of them


class SampleSize(AgainstTruth):
    name = "sample-size"
    question = "What do more rows bring?"
    replicates = 50
    columns = ("value",)
    size_name = "rows"

    def __init__(self, plan: Setup, sizes: Any = None, tolerance: Any = None, **truth: Any) -> None:
        plan = plan.in_known_groups(self.name)
        self.plan, self.tolerance, model = plan, as_tolerance(tolerance), plan.model
        self.sizes = _usual_sizes(model) if sizes is None else checked_sizes(sizes, "rows", limits.ROWS)
        limits.DESIGN_CELLS.check(self.sizes[-1] * (model.population if model.groups else model.size))
        if not isinstance(model, TabularModel):
            raise NotApplicable("The design sample-size needs a model that can take other rows, which this one cannot.")
        self._with_rows = model.with_rows
        self.truth = Truth.of(plan, **truth)
        split = [at_inputs(name, model.family.outputs, plan.inputs.labels()) for name in (ALEATORIC, EPISTEMIC)]
        self.quantities = [*split[0], *split[1], *sds_of(plan.measured), (DISTANCE, ""), (FLOOR, "")]

    @classmethod
    def methods(cls, usual: Sequence[str], asked: Sequence[str] | None) -> Sequence[str]:
        """The reference comes first."""
        return [REFERENCE, *super().methods(usual, asked)]

    def options(self) -> dict[str, Any]:
        return {"sizes": list(self.sizes), "tolerance": astuple(self.tolerance), **super().options()}

    def trial(self, size: int, rng: np.random.Generator) -> Trial:
        """Inputs drawn with replacement from the training rows, each with a new y from the truth."""
        rows = rng.integers(self.plan.model.rows, size=size)
        return Trial(self._with_rows(rows).with_response(self.truth.drawn(self.plan, rng).sample(rng, rows)))

    def measure(self, trial: Trial, fit: Fit, rng: np.random.Generator) -> Array:
        at = fit.model.predict_whole(fit.draws, self.plan.inputs.rows)
        aleatoric, epistemic = np.sqrt(by_draw(at.variance()).mean(axis=0)), by_draw(at.mean()).std(axis=0)
        distance = [np.nan, np.nan]
        reference = trial.fits.get(self.plan.methods[0], fit)
        if reference is not fit:
            graded = grade(fit, reference, self.plan.inputs, self.tolerance, self.plan.estimands)
            distance = [graded.error, graded.error_floor]
        own = self.plan.measured_values(fit).std(axis=0)
        return np.concatenate([aleatoric, epistemic, own, distance])[:, None]

    def summarise(self, chunks: Chunks, counts: pd.DataFrame) -> Conclusion:
        """Geometric means: with few rows, the rare replicate that is far off would rule a plain mean."""
        logs, true_sd = moments(chunks, np.log), by_draw(np.sqrt(self.truth.inputs.variance()))[0]
        truth = np.pad(true_sd, (0, len(self.quantities) - len(true_sd)), constant_values=np.nan)
        value = np.exp(logs.mean[:, 0])
        table = self.labels().assign(
            replicates=logs.count[:, 0],
            value=value,
            value_mcse=value * logs.error[:, 0],
            truth=np.tile(truth, len(self.cells)),
        )
        own_distance = (table["method"] == self.plan.methods[0]) & table["quantity"].isin([DISTANCE, FLOOR])
        table = table[~own_distance].reset_index(drop=True)
        table = withheld(table.assign(verdict=_verdicts(table)), counts)
        exact = table[table["method"] == self.plan.methods[0]].dropna(subset="value")
        findings = _split_findings(exact)
        if findings and (fewest := exact["replicates"].min()) < FEWEST_REPLICATES:
            findings.append(
                f"These figures are rough, from too few replicates: {fewest}, where {FEWEST_REPLICATES} are needed."
            )
        findings += [_distance_finding(m, table[table["method"] == m], counts.loc[m]) for m in self.plan.methods[1:]]
        return Conclusion(table, findings + [SAME_GROUPS] * bool(self.plan.model.groups))

    def overview(self, summary: Conclusion) -> list[Part]:
        def badge(row: pd.Series) -> Badge:
            return Badge(f"{number(row['value'], 2)}: {row['verdict']}", TONES.get(row["verdict"]))

        columns = cells.by_method(summary.table[summary.table["quantity"] == DISTANCE], badge)
        rule = (
            f"The typical distance to the posterior, where 1 is the tolerance; far is {FAR_OFF} or more. "
            "Too few draws: an exact sampler with as many could be as far off."
        )
        return [Table({"rows": self.sizes, **columns}, rule)] if columns else []

    def sections(self) -> dict[str, Callable[[Conclusion], list[Part]]]:
        return {"The split": _split_parts, "Distance to the posterior": _distance_parts}


def _verdicts(table: pd.DataFrame) -> pd.Series:
    """Of the distances; the other rows have none."""
    rows, floor = table[table["quantity"] == DISTANCE], table["value"][table["quantity"] == FLOOR].to_numpy()
    value, factor = rows["value"], np.exp(margin(rows["value_mcse"] / rows["value"], rows["replicates"]))
    beyond = value / factor > np.maximum(floor, 1)
    kinds = [value * factor <= 1, beyond & (value >= FAR_OFF), beyond, (floor > 1) & (value <= floor)]
    verdicts = np.select(kinds, [WITHIN, FAR, BEYOND, NOISY], TOO_FEW)
    return pd.Series(verdicts, rows.index, str).reindex(table.index, fill_value="")


def _split_parts(summary: Conclusion) -> list[Part]:
    table, panels = summary.table[summary.table["input"] != ""], []
    outputs = table["quantity"].str.split(" sd", n=1).str[1].str.removeprefix(" of ")
    for (output, place), rows in table.groupby([outputs, "input"], sort=False):
        title = place if rows["quantity"].iloc[0] == SD_OF else f"{output} at {place}".strip()
        values = {"rows": rows, "epistemic": rows["quantity"].str.startswith(EPISTEMIC).to_numpy(), "title": title}
        alt = f"The aleatoric and epistemic sd against the rows, {title}"
        panels.append(Figure("split_by_rows", alt, values, keys={"input": place}))
    caption = (
        f"Solid: the {EPISTEMIC}. Dashed: the aleatoric sd. Grey: the true noise. Each point is a geometric mean "
        "over the replicates, whose inputs are drawn from the data's with replacement."
    )
    return [Figures(panels[: cells.MOST_PANELS], caption + cells.left_out(panels)), _by_size(table)]


def _distance_parts(summary: Conclusion) -> list[Part]:
    table = summary.table[summary.table["input"] == ""]
    if table["value"].isna().all():
        return []
    caption = (
        "Solid: the largest difference from NUTS in a mean or an sd, over all that is graded, where 1 is "
        "the tolerance of the grades. Dotted: the most that an exact sampler would show with so many draws."
    )
    values = {"rows": table[table["quantity"] == DISTANCE], "floors": table[table["quantity"] == FLOOR]}
    figure = Figure("distance_by_rows", "Each method's distance to the posterior against the rows", values)
    return [Figures([figure], caption), _by_size(table)]


def _by_size(table: pd.DataFrame) -> Folded:
    sizes = {f"{size:,} rows": cells.with_errors(rows, "value") for size, rows in table.groupby("rows")}
    return cells.folded(cells.named(table[table["rows"] == table["rows"].min()]) | sizes)


def _usual_sizes(model: BaseModel) -> tuple[int, ...]:
    """A quarter of the model's rows, then fourfold steps."""
    fewest = ROWS_PER_PARAMETER * model.size if model.identified else 2
    first = max(min(model.rows, LARGEST_BASE) // 4, fewest)
    return tuple(first * 4**step for step in range(4))


def _split_findings(rows: pd.DataFrame) -> list[str]:
    if rows["rows"].nunique() < 2:
        return []
    first, last = rows["rows"].min(), rows["rows"].max()
    wide = rows.pivot_table("value", ["quantity", "input"], "rows", sort=False)
    own = wide.index.get_level_values(0) == SD_OF
    ratios = (wide[last] / wide[first])[~own].dropna()
    parts = [ratios[ratios.index.get_level_values(0).str.startswith(name)] for name in (EPISTEMIC, ALEATORIC)]
    final = rows[rows["rows"] == last]
    return [
        f"From {first:,} to {last:,} rows the posterior's epistemic sd is multiplied by {_span(parts[0])}, "
        f"depending on the input; one over the root of the rows would give {number((first / last) ** 0.5, 2)}.",
        f"Its aleatoric sd is multiplied by {_span(parts[1])}, and ends at "
        f"{_span((final['value'] / final['truth']).dropna())} times the true noise, which no number of rows can lower.",
        *(
            f"The sd of {name} goes from {number(sds[first], 2)} to {number(sds[last], 2)}."
            for (_, name), sds in wide[own].head(cells.MOST_PANELS).iterrows()
        ),
    ]


def _span(values: pd.Series) -> str:
    return " to ".join(dict.fromkeys(number(value, 2) for value in (values.min(), values.max())))


def _distance_finding(method: str, rows: pd.DataFrame, counts: pd.Series) -> str:
    distance, floor = (rows[rows["quantity"] == name].set_index("rows")["value"] for name in (DISTANCE, FLOOR))
    if distance.isna().all():
        return f"{method}: no distance to the posterior could be measured."
    steps = ", ".join(f"{number(value, 2)} at {size:,} rows" for size, value in distance.dropna().items())
    chance = f"An exact sampler would show up to {_span(floor.dropna())}."
    doubt = f" None of that is assessable. {why}" if (why := unassessable(counts, len(distance))) else ""
    return f"{method}: its distance to the posterior, where 1 is the tolerance, is {steps}. {chance}{doubt}"
