"""A result as a document of plain values. Its text, notebook display and page all render that document.

A result inherits from `Result` (as a dataclass, with `repr=False`) and states its document:

    def document(self) -> Document:
        table = Table({"method": [Method("laplace")], "sd": [0.25], "verdict": [Badge("agrees")]}, "A caption.")
        return Document(
            "The page's title",
            lead=[Alert("It failed.") if self.failed else None, "A plain string is a paragraph."],
            sections=[
                Section("Findings", [Findings("What is the result?", ["A sentence.", "Another."]), table]),
                Section("Details", [OnPage(self._details)]),
            ],
        )

    def _details(self) -> list[Part]:  # called only when a page is written
        return [Figures([Figure("histogram", "The draws of y", {"edges": edges, "heights": heights})], "A caption.")]

That gives it `repr`, a notebook display, `findings()`, `uq.report(result, path)` and `cli.terminal.show(result)`.
A figure's name is that of a function in `bayes_uq.plots`, which receives Axes and the values, and computes nothing.
`Brief` parts are the converse of `OnPage`: only text and a notebook show them. On a page, `section.fold()` is closed.
Empty parts and sections are left out. All text is escaped where it is rendered, never before.
"""

# ruff: noqa: F401
from bayes_uq.document.elements import (
    TONES,
    Abreast,
    Alert,
    Artist,
    Badge,
    Brief,
    Bullets,
    Code,
    Element,
    Figure,
    Figures,
    Findings,
    Folded,
    Heading,
    Later,
    Legend,
    Method,
    Note,
    OnPage,
    Part,
    Quotation,
    Reply,
    WithError,
    blocks,
    captioned,
    every_block,
    harmless,
    markup,
    tag,
    wrapped,
)
from bayes_uq.document.results import Document, Result, Section, Wording, reworded
from bayes_uq.document.tables import MOST_EMS, STEP, WIDEST, Table, is_figure
from bayes_uq.document.values import plain
