"""The parts of a document other than tables, each with its text and its markup."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from textwrap import TextWrapper
from typing import Any, ClassVar, Protocol

from markupsafe import Markup

CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")  # with those that reorder text
TONES = {
    **dict.fromkeys(("agrees", "passed", "inside", "best", "valid", "adequate", "covers", "as stated"), "good"),
    **dict.fromkeys(("too narrow", "too wide", "shifted", "failed", "outside", "flagged", "invalid"), "bad"),
    **dict.fromkeys(("not adequate", "undercovers", "too low"), "bad"),
    **dict.fromkeys(("borderline", "inconclusive", "gap", "overcovers", "too high"), "open"),
}


class Artist(Protocol):
    """What a page has, and a notebook's display does without."""

    def colour(self, method: str) -> str: ...

    def pictures(self, figures: "Figures") -> Markup: ...


@dataclass(frozen=True)
class Badge:
    """A verdict in a table. Its tone is "good", "bad" or "open", or that which TONES gives the word."""

    word: str
    tone: str | None = None

    def __str__(self) -> str:
        return self.word

    def html(self, artist: Artist | None) -> Markup:
        return tag("span", self.word, f"badge {self.tone or TONES.get(self.word, '')}")


@dataclass(frozen=True)
class Method:
    """A method's name in a table or its heading. On a page it has its colour beside it."""

    name: str

    def __str__(self) -> str:
        return self.name

    def html(self, artist: Artist | None) -> Markup:
        swatch = Markup('<i style="background: {}"></i>').format(artist.colour(self.name)) if artist else Markup()
        return tag("span", swatch + self.name, "method")


@dataclass(frozen=True)
class WithError:
    value: str
    error: str

    def __str__(self) -> str:
        return f"{self.value} ±{self.error}"

    def html(self, artist: Artist | None) -> Markup:
        return f"{self.value} " + tag("small", f"±{self.error}")


class Element:
    """A part of a section. It has no text, or no markup, unless it says so."""

    def lines(self, width: int | None) -> list[str]:
        return []

    def html(self, artist: Artist | None) -> Markup:
        return Markup()


Part = Element | str | None


@dataclass(frozen=True)
class Paragraph(Element):
    text: str
    style: ClassVar[str] = ""

    def lines(self, width: int | None) -> list[str]:
        return wrapped(self.text, width)

    def html(self, artist: Artist | None) -> Markup:
        return tag("p", self.text, self.style)


class Note(Paragraph):
    """A quieter paragraph: how to read a figure, or what was left out of it."""

    style = "note"


class Quotation(Paragraph):
    """Words to be taken into a paper. On a page, one click selects them all."""

    style = "quotation"


class Alert(Paragraph):
    """A red banner."""

    def lines(self, width: int | None) -> list[str]:
        return [*super().lines(width), ""]

    def html(self, artist: Artist | None) -> Markup:
        return tag("p", self.text, "alert", ' role="alert"')


class Heading(Paragraph):
    def lines(self, width: int | None) -> list[str]:
        lines = super().lines(width)
        return ["", *lines, "-" * max(map(len, lines))]

    def html(self, artist: Artist | None) -> Markup:
        return tag("h3", self.text)


@dataclass(frozen=True)
class Code(Element):
    """Lines that state a model."""

    statements: Sequence[str]

    def lines(self, width: int | None) -> list[str]:
        return [line for statement in self.statements for line in wrapped(statement, width)]

    def html(self, artist: Artist | None) -> Markup:
        return tag("pre", "\n".join(self.statements))


@dataclass(frozen=True)
class Bullets(Element):
    sentences: Sequence[str]

    def lines(self, width: int | None) -> list[str]:
        return [line for sentence in self.sentences for line in wrapped(sentence, width, "* ")]

    def html(self, artist: Artist | None) -> Markup:
        return tag("ul", Markup("\n").join(tag("li", sentence) for sentence in self.sentences))


@dataclass(frozen=True)
class Findings(Element):
    """The sentences that answer one question."""

    question: str
    sentences: Sequence[str]

    def _parts(self) -> list[Element]:
        return [Heading(self.question), Bullets(self.sentences)] if self.sentences else []

    def lines(self, width: int | None) -> list[str]:
        return [line for part in self._parts() for line in part.lines(width)]

    def html(self, artist: Artist | None) -> Markup:
        return markup(self._parts(), artist)


@dataclass(frozen=True)
class Reply(Element):
    """A question, its answer in a word or two, and the sentences behind that."""

    question: str
    answer: Badge
    sentences: Sequence[str] = ()

    def lines(self, width: int | None) -> list[str]:
        return [*wrapped(f"{self.question} {self.answer}.", width), *Bullets(self.sentences).lines(width)]

    def html(self, artist: Artist | None) -> Markup:
        head = tag("p", f"{self.question} " + tag("strong", str(self.answer)), "question")
        return tag("div", head + Markup().join(tag("p", own) for own in self.sentences), f"status {self.answer.tone}")


@dataclass(frozen=True)
class Figure:
    """One panel. `name` is a function of `bayes_uq.plots`, `values` its keyword arguments, and `alt` what it shows.

    `uq.plot` knows it as `called`, or else by `name` with hyphens. `keys` tell apart the panels that share that name.
    """

    name: str
    alt: str
    values: Mapping[str, Any] = field(repr=False)
    called: str = ""
    keys: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Figures(Element):
    """Figures side by side, as many as the screen has room for, over one caption. Only a page shows them."""

    figures: Sequence[Figure]
    caption: str = ""
    large: bool = False  # for a few panels that deserve the room

    def html(self, artist: Artist | None) -> Markup:
        return artist.pictures(self) if artist and self.figures else Markup()


@dataclass(frozen=True)
class Legend(Element):
    """The colours of the methods in the figures that follow."""

    methods: Sequence[str]

    def html(self, artist: Artist | None) -> Markup:
        return tag("p", Markup(" &emsp; ").join(Method(name).html(artist) for name in self.methods), "note")


@dataclass(frozen=True)
class Folded(Element):
    """Parts that open on a click. Text leaves them out."""

    summary: str
    parts: Sequence[Part]

    def html(self, artist: Artist | None) -> Markup:
        return tag("details", tag("summary", self.summary) + markup(self.parts, artist))


@dataclass(frozen=True)
class Abreast(Element):
    """Parts side by side, where a page has the room. One that makes several parts keeps them together."""

    parts: Sequence[Part]

    def html(self, artist: Artist | None) -> Markup:
        cells = [tag("div", cell) for part in self.parts if (cell := markup([part], artist))]
        return tag("div", Markup("\n").join(cells), "abreast") if cells else Markup()


@dataclass(frozen=True)
class Later(Element):
    """Parts that are made when they are first shown."""

    make: Callable[[], Iterable[Part]]

    @cached_property
    def made(self) -> list[Part]:
        return list(self.make())


class OnPage(Later):
    """Parts that take time or room, and so are made only for a page."""


class Brief(Later):
    """Parts that a page has in a fuller form. They are made only for text and for a notebook."""

    @property
    def made(self) -> list[Part]:
        return list(self.make())


def blocks(parts: Iterable[Part], page: bool = False) -> Iterator[Element]:
    for part in filter(None, parts):
        if isinstance(part, Abreast) and not page:
            yield from blocks(part.parts)
        elif not isinstance(part, Later):
            yield Paragraph(part) if isinstance(part, str) else part
        elif not isinstance(part, Brief if page else OnPage):
            yield from blocks(part.made, page)


def every_block(parts: Iterable[Part]) -> Iterator[Element]:
    """Those of a page, with what is folded or side by side taken out."""
    for block in blocks(parts, page=True):
        yield from every_block(block.parts) if isinstance(block, Folded | Abreast) else [block]


def markup(parts: Iterable[Part], artist: Artist | None) -> Markup:
    return Markup("\n").join(filter(None, (block.html(artist) for block in blocks(parts, page=artist is not None))))


def captioned(content: Markup, caption: str) -> Markup:
    return tag("figure", content + (tag("figcaption", caption) if caption else ""))


def harmless(text: object) -> str:
    return CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def wrapped(text: object, width: int | None, first: str = "") -> list[str]:
    """Broken between words only, so that a path can be copied."""
    wrapper = TextWrapper(width or 10**9, first, " " * len(first), break_long_words=False, break_on_hyphens=False)
    return wrapper.wrap(harmless(text))


def tag(name: str, content: str, classes: str = "", more: str = "") -> Markup:
    """Only the content may be a user's text."""
    return Markup(f"<{name}{more}" + ' class="{1}"' * bool(classes) + f">{{0}}</{name}>").format(content, classes)
