"""What was found: the effects on the readers' scale, with their intervals."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.naming import predictors_of, rewording
from bayes_uq.document import Brief, Folded, Note, OnPage, Part, Table
from bayes_uq.wording import in_words, interval_texts, percent

FOUND = "What was found?"
MOST_OPEN, MOST_LINES, MOST_FOLDED, MOST_OTHERS = 12, 30, 300, 6


def found_parts(result: Compared) -> Iterator[Part]:
    table = shown_effects(result)
    if table.empty:
        yield Note("A network's weights have no meaning one by one, so its result is its predictions.")
        return
    opened = MOST_OPEN if len(table) > MOST_OPEN + 2 else len(table)
    plain = not table["contrast"].any() and len(table) > MOST_LINES  # parameters, which have a section of their own
    rest = table.iloc[opened : opened + MOST_FOLDED * (not plain)]
    folded = Folded(f"{len(rest):,} more", list(_tables(rest, result.level))) if len(rest) else None
    yield OnPage(lambda: [*_tables(table.iloc[:opened], result.level), folded, _cut(table, opened + len(rest))])
    yield Brief(lambda: [*_tables(table.iloc[:MOST_LINES], result.level), _cut(table, MOST_LINES)])
    doubt = " They hold only if the model does." * bool(result.model_fit and result.model_fit.flagged)
    doubt = doubt if result.first.passed else " That fit failed its checks, so do not quote them."
    yield Note(" ".join([_source(result) + doubt, *table.attrs["notes"]]))
    yield Note(line) if (line := _others(result, table)) else None


def shown_effects(result: Compared) -> pd.DataFrame:
    """A model with no input has no effects, and then its parameters are what was found."""
    table = result.effect_tables[result.first.method]
    if len(table) or not result.model.identified:
        return table
    own = result.summaries[result.first.method].iloc[: result.model.population]
    labels = list(map(rewording(result.model), own.index))
    columns = {"part": "", "term": labels, "contrast": "", "measure": "estimate", "parameter": own.index}
    plain = own[["median", "lower", "upper"]].reset_index(drop=True).assign(**columns)
    plain.attrs = table.attrs
    return plain


def effects_for_paper(result: Compared) -> Table:
    """All of the effects as one table."""
    table = shown_effects(result)
    kinds = table[["part", "measure"]].drop_duplicates()
    columns, caption = _columns(table, result.level), [_source(result), *table.attrs["notes"]]
    caption[:0] = [f"Effects on {in_words(kinds['part'].unique(), 4)}."] * bool(kinds["part"].all())
    if len(kinds) > 1:
        _, *contrasts, middle, ends = columns
        named = {
            "effect on": table["part"].mask(table["part"].duplicated(), ""),
            "input": table["term"],
            **{key: columns[key] for key in contrasts},
        }
        columns = named | {"measure": table["measure"], "estimate": columns[middle], ends: columns[ends]}
    values = table[["part", "term", "contrast", "measure", "median", "lower", "upper"]].assign(level=result.level)
    return Table(columns, " ".join(caption), len(table), values=pd.DataFrame(values))


def _tables(table: pd.DataFrame, level: float) -> Iterator[Part]:
    for _, rows in table.groupby(["part", "measure"], sort=False):
        columns = _columns(rows, level)
        yield Table(columns, most=len(rows), labels=len(columns) - 2)


def _columns(rows: pd.DataFrame, level: float) -> dict[str, Any]:
    part, measure = rows["part"].iloc[0], rows["measure"].iloc[0]
    middles, spans = zip(*map(interval_texts, rows["median"], rows["lower"], rows["upper"]), strict=True)
    columns: dict[str, Any] = {f"effect on {part}" if part else "parameter": rows["term"]}
    columns |= {"comparison": rows["contrast"]} if rows["contrast"].any() else {}
    return columns | {measure: middles, f"{percent(level)} interval": spans}


def _cut(table: pd.DataFrame, shown: int) -> Part:
    return Note(f"These are the first {shown}; the JSON has the rest.") if len(table) > shown else None


def _source(result: Compared) -> str:
    first, table = result.first, result.effect_tables[result.first.method]
    who = result.reference_called.lower() or first.method
    said = f"Posterior medians by {who}" if first.traits.exact else f"Medians of the draws of {who}"
    several = bool(table["null"].notna().any()) and len(result.model.inputs) > 1
    return f"{said}{', each with the other inputs held fixed' * several}."


def _others(result: Compared, table: pd.DataFrame) -> str:
    """The noise and the spread of groups, which are findings too."""
    model = result.model
    names = [own.names[0] for own in predictors_of(model) if own.positive]
    names += [name for own in model.effects if own.term.groups for name in own.hyper_names]
    summary, said = result.summaries[result.first.method], []
    for name in [name for name in names if name in summary.index and name not in set(table["parameter"])][:MOST_OTHERS]:
        said.append("{} = {} ({})".format(name, *interval_texts(*summary.loc[name, ["median", "lower", "upper"]])))
    return f"Other parameters: {'; '.join(said)}." * bool(said)
