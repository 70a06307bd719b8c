"""A survey's findings. Each sentence is computed from the rows of its table."""

import pandas as pd

from bayes_uq.simulation.design import FAILED, FAILED_CHECKS
from bayes_uq.surveys import outcomes
from bayes_uq.surveys.measures import NO_SUBSET, NOT_APPLICABLE, REFERENCE_FAILED
from bayes_uq.surveys.outcomes import AGREES, FAR_OFF, JUDGED, OFF, PREDICTIONS, UNDECIDED
from bayes_uq.wording import in_words, number

MOST_NAMED, MOST_TROUBLES = 24, 12
TROUBLES = {
    REFERENCE_FAILED: "no method is graded",
    NO_SUBSET: "not run",
    FAILED: "no result",
    FAILED_CHECKS: "graded, though it failed a check of its own",
}


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing if count == 1 else thing.replace('study', 'studie') + 's'}"


def of_method(cells: pd.DataFrame, ends: pd.DataFrame, trends: pd.DataFrame) -> list[str]:
    """From one method's rows of the table, of `at_most_rows` and of the trends."""
    agreeing, off = ends[ends["outcome"] == AGREES], ends[ends["outcome"].isin([OFF, FAR_OFF])]
    off = off.sort_values("error", ascending=False, kind="stable")
    applies = ~cells["status"].isin(outcomes.UNJUDGED)
    refused = cells[(cells["status"] == NOT_APPLICABLE) & ~cells["study"].isin(cells["study"][applies])]
    lists = {
        "It is too near the tolerance, or has too few draws, to call on": ends["study"][ends["outcome"] == UNDECIDED],
        "Its predictions agree, and something else is off, on": ends["study"][ends["outcome"] == PREDICTIONS],
        "It is off on": [f"{row.study} ({error_text(row.error, row.error_floor)})" for row in off.itertuples()],
        "It failed, or failed its own checks, on": ends["study"][ends["outcome"].isin([FAILED, FAILED_CHECKS])],
    }
    said = [f"{start} {in_words(names, MOST_NAMED)}." for start, names in lists.items() if len(names)]
    starts = agreeing.groupby("agrees_from")["study"]
    agrees = "; ".join(f"from {rows:,.0f} rows on {in_words(names, MOST_NAMED)}" for rows, names in starts)
    if len(ends):
        said.insert(0, f"It agrees {agrees}." if agrees else "It was not shown to agree on any study.")
    said += _of_trends(trends)
    if len(names := refused["study"].unique()):
        which = in_words(names) if len(names) <= 5 else counted(len(names), "study")
        said.append(f"It does not apply to {which}. On {names[0]}: {refused['reason'].iloc[0]}")
    return said or ["None of its cells could be graded."]


def error_text(error: float, floor: float) -> str:
    """Within the floor, all that is known is that the error is small."""
    value = max(error, floor)
    return "<" * bool(error <= floor) + (f"{value:.2f}" if 0.01 <= value < 10 else number(value, 2))


def _of_trends(trends: pd.DataFrame) -> list[str]:
    falling = trends[trends["trend"].isin([outcomes.FALLS, outcomes.TO_FLOOR])]
    staying, said = trends["study"][trends["trend"] == outcomes.STAYS], []
    if len(falling):
        powers = falling["power"].dropna()
        rate = f", as the rows to the power {powers.median():.2f}{' in the median' * (len(powers) > 1)}"
        said.append(
            f"Its error falls with the rows on {in_words(falling['study'], MOST_NAMED)}{rate * bool(len(powers))}."
        )
    if len(staying):
        said.append(f"More rows help little or not at all on {in_words(staying, MOST_NAMED)}.")
    return said


def overall(table: pd.DataFrame, ends: pd.DataFrame) -> list[str]:
    judged = table[table["outcome"].isin(JUDGED)]
    if judged.empty:
        return ["No cell could be graded."]
    agreed = (judged["outcome"] == AGREES).groupby(judged["method"], sort=False).agg(["sum", "size"])
    agreed = agreed.iloc[(-agreed["sum"] / agreed["size"]).argsort(kind="stable")]
    shares = [f"{name} {hits:,} of {size:,}" for name, hits, size in agreed.itertuples()]
    said = [f"The cells that agree with NUTS, of those that could be judged: {in_words(shares)}."]
    agreeing = ends[ends["outcome"] == AGREES]
    cheapest = agreeing.dropna(subset="work").sort_values("work", kind="stable").drop_duplicates("study").sort_index()
    dear = cheapest["method"] + cheapest["work"].gt(1).map({True: ", at more work than NUTS,", False: ""})
    if choices := [
        f"{name} on {in_words(own, MOST_NAMED)}" for name, own in cheapest["study"].groupby(dear, sort=False)
    ]:
        said.append(f"At each study's most rows, the method that agrees for the least work is {'; '.join(choices)}.")
        if len(uncounted := agreeing["method"][agreeing["work"].isna()].unique()):
            said.append(f"That leaves out {in_words(uncounted)}, whose work is not counted.")
    if len(none := ends["study"][~ends["study"].isin(agreeing["study"])].unique()):
        said.append(f"No method here was shown to agree at the most rows of {in_words(none, MOST_NAMED)}.")
    return said


def troubles(table: pd.DataFrame) -> list[str]:
    """A sentence for each study, and each method where the trouble is its own."""
    rows = pd.concat([table[table["status"] == status] for status in TROUBLES])
    rows = rows.assign(who=(", " + rows["method"]).where(rows["status"].isin([FAILED, FAILED_CHECKS]), ""))
    said = [
        f"{study}{who}, at {in_words(f'{size:,}' for size in own['rows'].unique())} rows{_seeds(own, table)}: "
        f"{TROUBLES[status]}. {_first_reason(own)}."
        for (study, who, status), own in rows.groupby(["study", "who", "status"], sort=False)
    ]
    more = [f"The table has {len(said) - MOST_TROUBLES:,} more."] * (len(said) > MOST_TROUBLES)
    return said[:MOST_TROUBLES] + more


def _first_reason(own: pd.DataFrame) -> str:
    row = own.iloc[0]
    where = f"At {row['rows']:,} rows: " * (own["reason"].nunique() > 1 and own["rows"].nunique() > 1)
    return where + (row["reason"].partition(". ")[0] if row["status"] == FAILED_CHECKS else row["reason"]).rstrip(".")


def _seeds(own: pd.DataFrame, table: pd.DataFrame) -> str:
    sets = table[(table["study"] == own["study"].iloc[0]) & table["rows"].isin(own["rows"])]
    struck, count = (len(each.drop_duplicates(["rows", "seed"])) for each in (own, sets))
    return f" ({struck} of {count} data sets)" * (struck < count)
