"""A page: one HTML file that holds everything, runs nothing and fetches nothing."""

import pickle
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

import bayes_uq
from bayes_uq import files
from bayes_uq.document import MOST_EMS, STEP, Alert, Document, Figure, Figures, captioned, markup, tag
from bayes_uq.plots.colours import colour
from bayes_uq.plots.drawing import draw
from bayes_uq.plots.style import style
from bayes_uq.reporting.figures import Picture, embed

TEMPLATES = Environment(
    loader=PackageLoader("bayes_uq.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["table_widths"] = range(10 * STEP, MOST_EMS + 1, STEP)
IMAGE = Markup('<img alt="{alt}" width="{width}" height="{height}" src="{src}">')


class _Artist:
    colour = staticmethod(colour)

    def __init__(self) -> None:
        self._drawn: dict[tuple[str, str, bool], tuple[Figure, Picture]] = {}

    def _picture(self, figure: Figure, large: bool) -> Picture:
        """One that a page shows twice is drawn once."""
        earlier = self._drawn.get(key := (figure.name, figure.alt, large))
        if earlier is None or pickle.dumps(earlier[0].values) != pickle.dumps(figure.values):
            self._drawn[key] = figure, embed(draw(figure, large), figure.alt)
        return self._drawn[key][1]

    def pictures(self, figures: Figures) -> Markup:
        drawn = (own if isinstance(own, Picture) else self._picture(own, figures.large) for own in figures.figures)
        images = Markup("\n").join(IMAGE.format(alt=picture.alt, **picture.values) for picture in drawn)
        return captioned(tag("div", images, "pictures large" if figures.large else "pictures"), figures.caption)


@style()  # once, for all of its figures
def write_document(document: Document, path: files.PathLike, title: str | None = None, description: str = "") -> Path:
    """The description follows any alert that opens the document."""
    files.check_writable(path, files.PAGE_MARKER)
    lead, artist = [part for part in document.lead if part], _Artist()
    lead.insert(next((k for k, part in enumerate(lead) if not isinstance(part, Alert)), len(lead)), description)
    page = TEMPLATES.get_template("page.html").render(
        title=title or document.title,
        lead=markup(lead, artist),
        sections=[(section, body) for section in document.sections if (body := markup(section.parts, artist))],
        version=bayes_uq.__version__,
    )
    return files.write(path, page.encode(errors="replace"), files.PAGE_MARKER)
