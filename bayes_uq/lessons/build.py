"""Build the lessons, the explorer and their index into a folder."""

import importlib
from collections.abc import Iterable
from pathlib import Path

from bayes_uq import files
from bayes_uq.document import Code, Document, Part, Section
from bayes_uq.errors import InputError, unknown
from bayes_uq.files import PAGE_MARKER
from bayes_uq.lessons import ALWAYS, BUILDS_ON, EXPLORER, FEWEST_ROWS, MOST_ROWS, PAGES, WITH_IMAGES
from bayes_uq.lessons.explorer import write_explorer
from bayes_uq.lessons.glossary import meanings
from bayes_uq.lessons.images import labelled_images
from bayes_uq.lessons.lesson import Lesson, Macro, Setting, write_lesson
from bayes_uq.limits import whole
from bayes_uq.methods.registry import checked_seed
from bayes_uq.plots.style import style
from bayes_uq.progress import progress
from bayes_uq.reporting.page import write_document


def build_lessons(
    folder: files.PathLike,
    names: str | Iterable[str] | None = None,
    seed: int = 0,
    rows: int | None = None,
    images: files.PathLike | None = None,
) -> list[Path]:
    """Write NAME.html for each of `names` (all by default), the index and the glossary.

    Returns the paths of the index and of `names`. `rows` is the sample size of the simulated data. `images` is a .npz
    file with x_train and y_train, such as MNIST, for the lesson irreducible-error.
    """
    chosen = list(PAGES if names is None else [names] if isinstance(names, str) else dict.fromkeys(names))
    rows = None if rows is None else whole("A lesson's number of rows", rows, FEWEST_ROWS, MOST_ROWS)
    setting = Setting(checked_seed(seed), rows, None if images is None else Path(images).expanduser())
    for name in (name for name in chosen if name not in PAGES):
        raise unknown("lesson", name, PAGES)
    paths = {name: Path(folder).expanduser() / f"{name}.html" for name in (*ALWAYS, *PAGES)}
    # Everything that can be refused is refused before any lesson takes its time.
    for name in (*ALWAYS, *chosen):
        files.check_writable(paths[name], PAGE_MARKER)
    if setting.images:
        if WITH_IMAGES not in chosen:
            raise InputError(f"Only the lesson {WITH_IMAGES} uses images. Add it, or leave them out.")
        labelled_images(setting)
    present = [name for name in PAGES if name in chosen or files.has_marker(paths[name], PAGE_MARKER)]
    with progress("Building lessons", len(chosen)) as update:
        for done, name in enumerate(chosen, 1):
            if name == EXPLORER:
                write_explorer(paths[name], setting)
            else:
                write_lesson(paths[name], name, computed(name, setting), setting, present)
            update(done)
    _write_index(paths["index"], present)
    terms: list[Part] = [Macro("style"), Macro("glossary", [meanings()])]
    write_document(Document("Glossary", terms), paths["glossary"])
    return [paths[name] for name in ("index", *chosen)]


@style()  # a lesson draws its figures as it goes
def computed(name: str, setting: Setting) -> Lesson:
    return importlib.import_module(f"bayes_uq.lessons.{name.replace('-', '_')}").lesson(setting)


def _write_index(path: Path, present: list[str]) -> None:
    """Pages of earlier runs stay listed; each page states its own seed and rows."""
    lead: list[Part] = [
        Macro("style"),
        "Each lesson asks a question, lets you guess, and then computes the answer. It ends with an exercise, and "
        "with the few lines of Python that reproduce it.",
        Macro("contents", [PAGES, BUILDS_ON, present]),
    ]
    before: list[Part] = [
        "A first course in statistics: means and variances, the normal distribution, and fitting a line by least "
        "squares. No Bayesian statistics is assumed. The exercises need a calculator, and no computer.",
        Macro("terms"),
    ]
    running: list[Part] = [
        Macro("install"),
        "For other data, or to build any pages that have no link:",
        Code(["bayes-uq lesson all --seed 1 --rows 100"]),
    ]
    sections = [Section("What you need to know", before), Section("Running the code", running)]
    write_document(Document("Lessons on uncertainty", lead, sections), path)
