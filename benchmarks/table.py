"""Rows as a Markdown table."""

from statistics import median

from contest import Row

COLUMNS = ["what", "ours", "best peer", "ratio (range; repeats)", "target", "verdict", "largest z", "others"]


def cells(texts: list) -> str:
    return "| " + " | ".join((text or "").replace("|", "\\|") for text in texts) + " |"


def markdown(columns: list[str], rows: list[list]) -> str:
    return "\n".join([cells(columns), "|---" * len(columns) + "|", *map(cells, rows)])


def figure(row: Row, side: str) -> str:
    if row.unit == "s":
        return f"{median(row.seconds[side]):.3g} s"
    rate = median(row.rates[side])
    return f"{rate:,.{0 if rate >= 100 else 1}f} {row.unit}"


def line(row: Row) -> str:
    us, *peers = row.rates or [None]
    ratios = row.ratios
    texts = [
        row.title,
        us and figure(row, us),
        row.best and f"{row.best} {figure(row, row.best)}",
        ratios and f"{median(ratios):.2f}× ({min(ratios):.2f}-{max(ratios):.2f}; {len(ratios)})",
        row.target and f"{row.target:g}×",
        row.verdict,
        row.distance is not None and f"{row.distance:.1f}",
        "; ".join([f"{peer} {figure(row, peer)}" for peer in peers if peer != row.best] + row.notes),
    ]
    return cells(texts)
