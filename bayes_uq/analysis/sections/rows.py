"""Rows with too many columns to be spelt out go by a number, as "input 3" or "training row 17". This is their key."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.inputs import Inputs
from bayes_uq.document import Table

MOST_COLUMNS, MOST_ROWS = 40, 200


def key_tables(result: Compared, texts: Iterable[str]) -> Iterator[Table]:
    """For the rows that these texts name."""
    if not result.inputs.numbered:
        return
    text = "\n".join(texts)
    for inputs in (result.inputs, Inputs.training(result.model)):
        named = {int(number) - 1 for number in re.findall(rf"\b{inputs.unit} (\d+)", text)}
        if places := sorted(named & set(range(len(inputs.shown)))):
            yield key_table(inputs, places[:MOST_ROWS])


def key_table(inputs: Inputs, places: Iterable[int]) -> Table:
    """The longer side runs down the page. Of very many columns, those that tell the rows apart come first."""
    chosen = np.fromiter(places, int)
    cells, names = inputs.worded(chosen), [f"{inputs.unit} {place + 1}" for place in chosen]
    caption = f"The values of each numbered {inputs.unit}."
    caption += " Rows are counted among those that were fitted." * (not inputs.given and inputs.unit != "input")
    if cells.shape[1] > MOST_COLUMNS:
        caption += f" These are {MOST_COLUMNS} of its {cells.shape[1]:,} columns."
        cells = cells[cells.nunique().sort_values(ascending=False, kind="stable").index[:MOST_COLUMNS]]
    if cells.shape[1] > max(len(cells), 8):
        return Table({"": cells.columns} | dict(zip(names, cells.to_numpy(), strict=True)), caption)
    return Table({"": names} | {f"{name} ": column for name, column in cells.items()}, caption, MOST_ROWS)
