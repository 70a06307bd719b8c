"""Plain text for the terminal. Nothing is read as markup, and control characters are shown, not obeyed."""

import shutil
from collections.abc import Iterable, Mapping
from typing import Any

from bayes_uq.document import WIDEST, Document, Findings, Heading, Part, Result, Table, blocks, harmless, wrapped

__all__ = ["harmless"]


def width() -> int:
    return max(40, min(WIDEST, shutil.get_terminal_size().columns))


def show(*shown: Result | Document | Part) -> None:
    """Results, documents, or parts of one."""
    for item in shown:
        if isinstance(item, Result | Document):
            print((item.document() if isinstance(item, Result) else item).text(width()))
        elif lines := [line for block in blocks([item]) for line in block.lines(width())]:
            print("\n".join(lines))


def say(text: object = "", indent: int = 0, bullet: str = "") -> None:
    print("\n".join(wrapped(text, width(), " " * indent + bullet)))


def heading(text: str) -> None:
    show(Heading(text))


def show_findings(findings: Mapping[str, Iterable[str]]) -> None:
    show(*(Findings(question, list(sentences)) for question, sentences in findings.items()))


def show_table(columns: Mapping[str, Iterable[Any]], left: int = 1) -> None:
    show(Table(columns, most=10**9, labels=left))
