"""A page: one HTML file that holds everything, runs nothing and fetches nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import bayes_uq
from bayes_uq import files
from bayes_uq.reporting import PAGE_MARKER
from bayes_uq.reporting.blocks import TEMPLATES

MARKER = PAGE_MARKER


@dataclass(frozen=True)
class Section:
    """Its content is what `blocks` gives. Any other text becomes a paragraph; an empty section is left out."""

    title: str
    content: Sequence[str]


def write_page(path: files.PathLike, title: str, sections: Iterable[Section], lead: Sequence[str] = ()) -> Path:
    """`lead` stands under the title, above the list of sections."""
    page = TEMPLATES.get_template("page.html").render(
        title=title,
        lead=lead,
        sections=[section for section in sections if section.content],
        version=bayes_uq.__version__,
    )
    return files.write(path, page.encode(errors="replace"), MARKER)
