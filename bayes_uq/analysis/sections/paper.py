"""The tables of a comparison that a paper is likely to want."""

from dataclasses import replace

import pandas as pd

from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.naming import rewording
from bayes_uq.analysis.recommendation import Recommendation
from bayes_uq.analysis.sections.estimands import estimand_parts
from bayes_uq.analysis.sections.estimates import parameters_for_paper, split_for_paper
from bayes_uq.analysis.sections.found import effects_for_paper
from bayes_uq.analysis.sections.rows import key_table, key_tables
from bayes_uq.analysis.sections.verdicts import choice_table
from bayes_uq.analysis.tidy import COLUMNS
from bayes_uq.document import Table


def paper_tables(result: Compared, advice: Recommendation | None) -> dict[str, Table]:
    tables: dict[str, Table | None] = {}
    if result.model.identified:
        tables |= {"effects": effects_for_paper(result), "parameters": parameters_for_paper(result)}
    tables |= _estimands(result)
    if result.splits:
        tables["predictions"] = split_for_paper(result)
        tables["inputs"] = key_table(result.inputs, range(len(result.at))) if result.inputs.numbered else None
    tables["approximations"] = choice_table(result, advice.work) if advice else None
    worst = (said for grade in result.grades.values() for said in grade.worst.values())
    tables["training-rows"] = None if result.inputs.given else next(key_tables(result, worst), None)
    tables["checks"] = result.model_fit.check_table() if result.model_fit else None
    return {name: table for name, table in tables.items() if table}


def _estimands(result: Compared) -> dict[str, Table]:
    tables = {}
    for table in (part for part in estimand_parts(result) if isinstance(part, Table)):
        chances = "probability" in table.columns
        rows = pd.concat(result.estimates.values()).sort_index(kind="stable")
        rows = rows[rows["title"].isin([own.title for own in result.estimands if own.probability == chances])]
        values = rows.assign(quantity=rows["quantity"].map(rewording(result.model))).filter(COLUMNS)
        caption = f"The {'probabilities' if chances else 'estimands'} under each method. {table.caption}".strip()
        tables["probabilities" if chances else "estimands"] = replace(table, caption=caption, values=values)
    return tables
