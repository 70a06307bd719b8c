"""A survey's figures and tables, as parts of its document."""

import pandas as pd

from bayes_uq.document import Badge, Figure, Figures, Method, Note, Part, Table, WithError
from bayes_uq.simulation.design import FAILED, FAILED_CHECKS
from bayes_uq.surveys import outcomes
from bayes_uq.surveys.measures import NO_SUBSET, NOT_APPLICABLE, REFERENCE_FAILED
from bayes_uq.surveys.outcomes import AGREES, FAR, FAR_OFF, JUDGED, OFF, PREDICTIONS, UNDECIDED
from bayes_uq.surveys.sentences import error_text
from bayes_uq.wording import number

MOST_PANELS, MOST_ROWS, STUDIES_TO_A_MAP = 40, 2000, 30
FEW_METHODS = 5
# A table in print has no colours, so each outcome has a mark too.
MARKS = {AGREES: "", PREDICTIONS: " p", UNDECIDED: " ?", OFF: " *", FAR_OFF: " **", FAILED_CHECKS: " !"}
WORDS = {FAILED: "failed", REFERENCE_FAILED: "no ref.", NOT_APPLICABLE: "n/a", NO_SUBSET: "no rows"}
TONES = {AGREES: "good", PREDICTIONS: "open", UNDECIDED: "open"} | dict.fromkeys(JUDGED[3:], "bad")
ERROR = (
    "The error is the largest difference from NUTS in any mean or sd that is graded, in posterior sds. Its floor is "
    "what an exact sampler with as many draws seldom exceeds."
)


def map_parts(table: pd.DataFrame) -> list[Part]:
    studies = table["study"].unique()
    pages = [studies[start : start + STUDIES_TO_A_MAP] for start in range(0, len(studies), STUDIES_TO_A_MAP)]
    alt = "Each method's outcome on each study"
    figures = [Figure("survey_map", alt, {"cells": table[table["study"].isin(own)]}, "map") for own in pages]
    layers = " Each seed is a layer." * (table["seed"].nunique() > 1)
    caption = (
        f"In each block the rows grow from left to right.{layers} Agrees: on the parameters, their joint distribution, "
        "the predictions and any estimands. Undecided: too near the tolerance, or too few draws. Predictions only: "
        f"those agree, and something else is off. Far off: some mean or sd is off by {FAR} posterior sd or more."
    )
    return [Figures(figures, caption)]


def method_table(table: pd.DataFrame, ends: pd.DataFrame) -> Table:
    methods = table["method"].unique()

    def count(*kinds: str) -> list[int]:
        return [int(table["outcome"][table["method"] == name].isin(kinds).sum()) for name in methods]

    medians = ends.groupby("method")[["error", "error_floor"]].median().reindex(methods)
    columns = {
        "method": map(Method, methods),
        AGREES: count(AGREES),
        UNDECIDED: count(UNDECIDED),
        "predictions\nonly": count(PREDICTIONS),
        OFF: count(OFF, FAR_OFF),
        FAILED: count(FAILED, FAILED_CHECKS),
        "not\njudged": count(*outcomes.UNJUDGED),
        "error": [error_text(*row) for row in medians.itertuples(index=False)],
        "work": [number(share, 2) for share in table.groupby("method")["work"].median().reindex(methods)],
    }
    caption = (
        "Each method's cells by outcome; its median error over the studies, at their most rows, in posterior sds; and "
        "its median work, where that of NUTS is 1. Methods that apply to different studies cannot be ranked by these."
    )
    return Table(columns, caption)


def error_table(pooled: pd.DataFrame) -> list[Part]:
    def badge(row: pd.Series) -> Badge:
        text = WORDS.get(row["outcome"]) or error_text(row["error"], row["error_floor"]) + MARKS[row["outcome"]]
        return Badge(f"({text})" if 0 < row["judged"] < row["seeds"] else text, TONES.get(row["outcome"]))

    many = pooled["method"].nunique() > FEW_METHODS  # their headings must then be able to wrap
    columns = {
        name.replace("-", " ") if many else Method(name): [badge(row) for _, row in own.iterrows()]
        for name, own in pooled.groupby("method", sort=False)
    }
    places = pooled.drop_duplicates(["study", "rows"])
    seeds = " It is that of the worst seed, in brackets if some seed could not be judged." * bool(
        pooled["seeds"].max() > 1
    )
    caption = (
        f"{ERROR} An error within it is shown as <floor.{seeds} No mark: agrees. p: only the predictions agree. "
        "?: undecided. *: off. **: far off. !: failed its own checks. n/a: the method does not apply. no ref.: the "
        "reference failed. no rows: the study cannot have that many."
    )
    labels = {"study": places["study"], "rows": places["rows"]}
    return [Table(labels | columns, caption, MOST_ROWS, labels=2, values=pooled)]


def row_parts(table: pd.DataFrame, trends: pd.DataFrame) -> list[Part]:
    if trends.empty:
        return [Note("No study was graded at two numbers of rows. Ask for several, as with --rows 30,300.")]
    graded = _placed(table)[table["study"].isin(trends["study"])].dropna(subset="error")
    points = graded.assign(clear=outcomes.above_floor(graded), error=graded[["error", "error_floor"]].max(axis=1))
    points = points.groupby(["study", "method", "place", "rows", "clear"], sort=False)[
        ["rows_used", "error", "error_floor"]
    ].median()
    span = points["error_floor"].min(), points["error"].max()
    panels = [
        Figure(
            "error_by_rows",
            f"Error against the rows, on {name}",
            {"points": own, "title": name, "span": span},
            "error-rows",
            {"study": name},
        )
        for name, own in points.reset_index().astype({"rows_used": float}).groupby("study", sort=False)
    ]
    caption = (
        f"{ERROR} A mark is the median over the seeds. Where an error is within its floor, the mark is open, stands at "
        "the floor, and is not joined. Grey: the lowest floor. The dashed line falls as one over the root of the rows."
    ) + f" The first {MOST_PANELS} of {len(panels)} studies are shown." * (len(panels) > MOST_PANELS)
    return [Figures(panels[:MOST_PANELS], caption)]


def _placed(table: pd.DataFrame) -> pd.DataFrame:
    """Each method's place sets its mark, which is then the same in every panel."""
    return table.assign(place=pd.factorize(table["method"])[0])


def trend_parts(trends: pd.DataFrame) -> list[Part]:
    powers = [
        WithError(f"{row.power:.2f}", f"{row.power_error:.2f}") if pd.notna(row.power) else "–"
        for row in trends.itertuples()
    ]
    columns = {"study": trends["study"], "method": map(Method, trends["method"]), "trend": trends["trend"]}
    columns |= {"power": powers, "rows": [f"{row.from_rows:,} to {row.to_rows:,}" for row in trends.itertuples()]}
    caption = (
        "The error as a power of the rows, from errors above their floors alone. It falls if that is surely below "
        f"{outcomes.FALLING}. It stays if, between the two largest data sets, the power is surely above that. ± is one "
        "standard error, which takes in the scatter between data sets only where there are several seeds."
    )
    return [Table(columns, caption, MOST_ROWS, labels=2, values=trends)] if len(trends) else []


def time_parts(timed: pd.DataFrame) -> list[Part]:
    points = _placed(timed).dropna(subset=["error", "seconds"])
    points = points.assign(
        clear=points["error"] > points["error_floor"], error=points[["error", "error_floor"]].max(axis=1)
    )
    relative = points["seconds"] / points["reference_seconds"]
    figures = [
        _by_cost(points.assign(cost=points["seconds"]), "seconds", "error-seconds"),
        _by_cost(points.assign(cost=relative), "seconds, as a multiple of NUTS's", "error-relative-seconds"),
    ]
    caption = (
        "A small mark for each graded cell, on one core, and a large one at each method's medians. An open mark is an "
        "error within its floor, drawn at the floor. "
        "Seconds differ from run to run, and nothing else in a survey depends on them."
    )
    return [Figures(figures, caption)] if len(points) else []


def _by_cost(points: pd.DataFrame, name: str, called: str) -> Figure:
    values = {"points": points, "medians": points.groupby("method")[["cost", "error"]].median(), "name": name}
    return Figure("error_by_cost", f"Each cell's error against its {name}", values, called)


def cell_parts(table: pd.DataFrame) -> list[Part]:
    """The cells that do not agree, each with its reason."""
    rows = table[(table["outcome"] != AGREES) & (table["reason"] != "")]
    rows = rows[(rows["status"] != NOT_APPLICABLE) | ~rows.duplicated(["study", "method", "status"])]
    where = [
        f"{row.study}, {row.rows:,} rows" + f", seed {row.seed}" * (table["seed"].nunique() > 1)
        for row in rows.itertuples()
    ]
    badges = [Badge(outcome, TONES.get(outcome, "none")) for outcome in rows["outcome"]]
    columns = {"data set": where, "method": map(Method, rows["method"]), "outcome": badges, "reason": rows["reason"]}
    caption = "A method that does not apply is listed once for each study."
    return [Table(columns, caption, MOST_ROWS, labels=2)] if len(rows) else []
