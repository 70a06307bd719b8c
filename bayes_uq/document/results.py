"""Sections, the document that they make, and the result that states it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import count
from typing import Any

from markupsafe import Markup

from bayes_uq.document.elements import (
    Alert,
    Badge,
    Element,
    Figure,
    Figures,
    Findings,
    Heading,
    Later,
    Legend,
    OnPage,
    Part,
    blocks,
    every_block,
    markup,
    tag,
)
from bayes_uq.document.tables import Table

NOTEBOOK = Markup(
    "<style>.bayes-uq .badge{padding:0 .5em;border-radius:1em;white-space:nowrap}"
    ".bayes-uq :is(.status,.alert){margin:.5em 0;padding:.3em .8em;border-left:4px solid}"
    ".bayes-uq .good{background:#2a96672e;border-color:#2a9667}"
    ".bayes-uq .open{background:#d9a0202e;border-color:#d9a020}"
    ".bayes-uq :is(.bad,.alert){background:#d9392e2e;border-color:#d9392e}.bayes-uq .status p{margin:.2em 0}"
    ".bayes-uq :is(.note,figcaption){opacity:.75}.bayes-uq figure{margin:.8em 0}"
    ".bayes-uq :is(th,td):not(.n){text-align:left}</style>"
)

type Wording = Callable[[str], str]


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]
    folded: bool = False
    holds: str = ""  # what a folded section says of itself while it is closed

    @classmethod
    def on_page(cls, title: str, make: Callable[..., Iterable[Part]], *arguments: Any) -> "Section":
        return cls(title, [OnPage(lambda: make(*arguments))])

    def fold(self, holds: str = "") -> "Section":
        return replace(self, folded=True, holds=holds)


@dataclass(frozen=True)
class Document:
    """`title` heads the page, and `lead` stands before the sections."""

    title: str
    lead: Sequence[Part] = ()
    sections: Sequence[Section] = ()

    def parts(self) -> list[Part]:
        return [*self.lead, *(part for section in self.sections for part in section.parts)]

    def warning(self) -> str:
        """Its banners, for whatever is taken out of it."""
        return " ".join(part.text for part in self.lead if isinstance(part, Alert))

    def tables(self) -> dict[str, Table]:
        """Those of its page, each named after its section."""
        found = {}
        for section in self.sections:
            name = "-".join(re.findall("[a-z0-9]+", section.title.lower().replace("'", ""))) or "table"
            names = (f"{name}-{k}" if k > 1 else name for k in count(1))
            for table in every_block(section.parts):
                if isinstance(table, Table):
                    found[next(own for own in names if own not in found)] = table
        return found

    def _flowing(self) -> Iterator[Element]:
        """The brief display. A section that opens with a heading of its own needs no other."""
        yield from blocks(self.lead)
        for section in self.sections:
            parts = [block for block in blocks(section.parts) if not isinstance(block, Figures | Legend)]
            if parts and not isinstance(parts[0], Heading | Findings):
                yield Heading(section.title)
            yield from parts

    def findings(self) -> dict[str, list[str]]:
        stated = (part for part in self.parts() if isinstance(part, Findings))
        return {part.question: list(part.sentences) for part in stated if part.sentences}

    def text(self, width: int | None = None) -> str:
        """Sentences are wrapped only if a width is given. Control characters are shown, not obeyed."""
        lines, before = [], None
        for block in self._flowing():
            if isinstance(before, Table) and isinstance(block, Table):
                lines.append("")
            lines += block.lines(width)
            before = block
        return "\n".join(lines).strip("\n")

    def html(self) -> str:
        """The brief display, for a notebook."""
        return str(tag("div", NOTEBOOK + markup(self._flowing(), None), "bayes-uq"))


class Result:
    """Whatever states a document prints, displays and reports from it."""

    def document(self) -> Document:
        raise NotImplementedError

    def findings(self) -> dict[str, list[str]]:
        """Plain sentences under their questions."""
        return self.document().findings()

    def tables(self) -> dict[str, Table]:
        """The tables to export, by name."""
        return self.document().tables()

    def __repr__(self) -> str:
        return self.document().text()

    def _repr_html_(self) -> str:
        return self.document().html()


def reworded[T](value: T, wording: Wording) -> T:
    """A document or any part of one, with all of its text changed. What a figure draws stays as it is."""

    def change(own: Any) -> Any:
        if isinstance(own, Later):
            return type(own)(lambda: change(own.made))
        if isinstance(own, Figure):
            return replace(own, alt=wording(own.alt))
        if isinstance(own, Document | Section | Element | Badge) and is_dataclass(own):
            return replace(own, **{item.name: change(getattr(own, item.name)) for item in fields(own)})
        if isinstance(own, dict):
            return {change(key): change(item) for key, item in own.items()}
        if isinstance(own, list | tuple):
            return [change(item) for item in own]
        return wording(own) if isinstance(own, str) else own

    return value if wording is str else change(value)
