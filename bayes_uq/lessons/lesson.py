"""What every lesson is made of, and its page."""

import shlex
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, PackageLoader
from markupsafe import Markup

from bayes_uq.document import Alert, Artist, Code, Document, Element, Folded, Note, Part, Section
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import PAGES, WITH_IMAGES
from bayes_uq.lessons.glossary import anchor, linked
from bayes_uq.reporting.page import TEMPLATES as PAGE_TEMPLATES
from bayes_uq.reporting.page import write_document

TEMPLATES = PAGE_TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader("bayes_uq.lessons"), PackageLoader("bayes_uq.reporting")])
)
TEMPLATES.policies = TEMPLATES.policies | {"json.dumps_kwargs": {"separators": (",", ":"), "allow_nan": False}}
TEMPLATES.filters = TEMPLATES.filters | {"anchor": anchor}
FLAT_FROM = 200  # rows; with fewer, a flat posterior or a resample's mode may not exist


@dataclass(frozen=True)
class Setting:
    """What a teacher chooses. Without `rows`, each data set has its own usual size."""

    seed: int = 0
    rows: int | None = None
    images: Path | None = None

    @property
    def priors(self) -> str | None:
        return "flat" if self.rows is None or self.rows >= FLAT_FROM else None

    @property
    def priors_text(self) -> str:
        return "flat, favouring no values" if self.priors else "weak, ruling out only absurd values"

    @property
    def arguments(self) -> str:
        """As the functions of `data` take it."""
        return f"seed={self.seed}" + (f", rows={self.rows}" if self.rows else "")

    def command(self, name: str) -> str:
        rows = f" --rows {self.rows}" if self.rows else ""
        images = f" --images {shlex.quote(self.images.name)}" if self.images and name == WITH_IMAGES else ""
        return f"bayes-uq lesson {name} --seed {self.seed}{rows}{images}"


@dataclass(frozen=True)
class Guess:
    question: str
    choices: Sequence[str]
    right: str  # one of the choices, picked by the computation
    because: str


@dataclass(frozen=True)
class Lesson:
    """`code` follows `import bayes_uq as uq` and `from bayes_uq.lessons import data`, and prints `printed`."""

    opening: Sequence[Part]
    guess: Guess
    sections: Sequence[Section]
    exercise: str
    solution: str
    code: str
    printed: str
    fits: Sequence[Fit] = ()  # those that the text relies on; a failed check is announced

    @property
    def script(self) -> str:
        return f"import bayes_uq as uq\nfrom bayes_uq.lessons import data\n\n{textwrap.dedent(self.code).strip()}"


def band(value: float, choices: Mapping[str, float]) -> str:
    """The first choice whose upper limit the value does not pass. Each choice states its range, so one is true."""
    return next(choice for choice, most in choices.items() if value <= most)


@dataclass(frozen=True)
class Macro(Element):
    """A part that only lessons have, from parts.html."""

    name: str
    arguments: Sequence[Any] = ()

    def html(self, artist: Artist | None) -> Markup:
        return getattr(TEMPLATES.get_template("parts.html").module, self.name)(*self.arguments)


def write_lesson(path: Path, name: str, lesson: Lesson, setting: Setting, present: Collection[str] = PAGES) -> Path:
    """`present` names the pages that will lie beside it, and so can be linked."""
    failures = [
        Alert(
            f"{fit.method} on {fit.model.rows:,} rows failed its checks ({'; '.join(fit.problems)}). "
            "Do not rely on its figures below; try more rows or another seed."
        )
        for fit in lesson.fits
        if not fit.passed
    ]
    exercise = Section("Exercise", [lesson.exercise, Folded("Solution", [lesson.solution])])
    following = list(PAGES)[list(PAGES).index(name) + 1]
    closing = Section(
        "Do it yourself",
        [
            Macro("install"),
            Code([lesson.script]),
            "This prints:",
            Code([lesson.printed]),
            Note(f"Every result on this page was computed by: {setting.command(name)}"),
            Macro("onward", [following, PAGES[following], following in present]),
        ],
    )
    lead = [Macro("style"), Macro("home"), *failures, *linked(lesson.opening), Macro("guess", [lesson.guess])]
    sections = [replace(section, parts=linked(section.parts)) for section in (*lesson.sections, exercise)]
    return write_document(Document(PAGES[name], lead, [*sections, closing]), path)
