"""A page: one HTML file that holds everything, runs nothing and fetches nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

import bayes_uq
from bayes_uq import document, files
from bayes_uq.errors import NotApplicable
from bayes_uq.plots.colours import colour
from bayes_uq.reporting import PAGE_MARKER
from bayes_uq.reporting.blocks import TEMPLATES, pictures

MARKER = PAGE_MARKER


@dataclass(frozen=True)
class Section:
    """Its content is what `blocks` gives. Any other text becomes a paragraph; an empty section is left out."""

    title: str
    content: Sequence[str]


class _Artist:
    colour = staticmethod(colour)

    def pictures(self, figures: document.Figures) -> Markup:
        from bayes_uq.plots.drawing import draw
        from bayes_uq.reporting.figures import embed

        shown, failures = [], []
        for figure in figures.figures:
            try:
                shown.append(embed(draw(figure), figure.alt))
            except NotApplicable as reason:
                failures.append(document.Note(str(reason)))
        return (pictures(*shown, caption=figures.caption) if shown else "") + document.markup(failures, self)


def write_document(stated: document.Document, path: files.PathLike, title: str | None, description: str) -> Path:
    """The description follows any alert at the top."""
    files.check_writable(path, MARKER)
    whole = stated.resolved(page=True)
    alerts = [part for part in whole.lead if isinstance(part, document.Alert)]
    lead = [*alerts, description, *(part for part in whole.lead if part not in alerts)]
    sections = [Section(section.title, [document.markup(section.parts, _Artist())]) for section in whole.sections]
    return write_page(path, title or whole.title, sections, [document.markup(lead, _Artist())])


def write_page(path: files.PathLike, title: str, sections: Iterable[Section], lead: Sequence[str] = ()) -> Path:
    """`lead` stands under the title, above the list of sections."""
    page = TEMPLATES.get_template("page.html").render(
        title=title,
        lead=lead,
        sections=[section for section in sections if section.content],
        version=bayes_uq.__version__,
    )
    return files.write(path, page.encode(errors="replace"), MARKER)
