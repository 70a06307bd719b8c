"""A command's results: as JSON, and as a folder that holds one run at a time."""

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import typer

import bayes_uq
from bayes_uq import files, folders
from bayes_uq.cli.options import REFERENCE_FAILED
from bayes_uq.cli.terminal import say, show
from bayes_uq.document import Part, Result, harmless
from bayes_uq.files import PAGE_MARKER
from bayes_uq.reporting.exports import Exports

JSON_MARKER = b'"generator": "bayes_uq"'
CSV_MARKER = b"bayes_uq_method"  # a column's name
RECORD, PAGE = "results.json", "report.html"
PAGE_KEYS = ("title", "description")  # of a study
SIMULATED = "replicates.csv"  # a simulation's, whose report has the same name as a fit's
NOT_GRADED = "NUTS FAILED its checks, so nothing is graded against it."

type Plain = Mapping[str, Any]  # values that JSON can hold, such as those of a results.json
type Writer = Callable[[Path], object]


def as_json(values: Plain) -> str:
    """Plain values as JSON in ASCII, so that no name can act on a terminal."""
    return json.dumps({"generator": "bayes_uq", **values}, indent=1, allow_nan=False)


def read_record(path: Path) -> dict[str, Any]:
    """The values that an earlier run wrote; empty if there are none that can be read."""
    try:
        values = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return values if isinstance(values, dict) and values.get("generator") == "bayes_uq" else {}


def fit_files(record: Plain) -> list[str]:
    """The fits of the run that wrote a results.json. Any other in its folder is the user's."""
    return [f"{method}.nc" for method in record.get("methods", ()) if Path(method).name == method]


def _same_subject(earlier: Plain, record: Plain) -> bool:
    """Whether one run may replace the other: they share the model and its data, or else every value."""
    if "formula" in record:
        return all(earlier.get(key) == record[key] for key in ("formula", "name", "identity"))
    if not (record.get("rows") and "model" in record and "model" in earlier):
        return earlier == record
    models = [run["model"] | {"notes": None, "law": "arrhenius" in run} for run in (earlier, record)]
    return models[0] == models[1] and earlier.get("identity") in (None, record.get("identity"))


@dataclass(frozen=True)
class Written:
    paths: Sequence[Path]
    notes: Sequence[str] = ()  # where earlier files went
    values: Plain = field(default_factory=dict)  # of the record

    def finish(self, *shown: Result | Part, json: bool = False, failed: bool = False, alarm: str = "") -> None:
        """End a command. JSON has the output to itself, so the notes, and the `alarm` of a failure, go beside it."""
        if json:
            print(as_json(self.values))
            for note in (*self.notes, *[alarm] * (failed and bool(alarm))):
                print(harmless(note), file=sys.stderr)
        else:
            show(*shown)
            first, *others = self.paths
            beside = dict.fromkeys(
                path.name if path.parent == first.parent else f"{path.parent.name}/" for path in others
            )
            say()
            say(f"Wrote {first}" + f" and, beside it, {', '.join(beside)}" * bool(others))
            for note in self.notes:
                say(note)
        if failed:
            raise typer.Exit(REFERENCE_FAILED)


def replace_page(change: folders.Change, name: str, report: Writer, keep: bool) -> None:
    """Write a folder's report. With `keep`, an earlier one that differs stays beside it."""
    page = change.folder / name
    report(change.new / name)
    files.check_writable(page, PAGE_MARKER)
    if keep and page.exists() and page.read_bytes() != (change.new / name).read_bytes():
        change.keep_stale([name])


@dataclass(frozen=True)
class Outputs:
    """The files that a run will write. Making one refuses a foreign file of such a name, before any work is done."""

    folder: Path
    with_report: bool
    methods: Sequence[str] = ()
    record: str = RECORD
    page: str = PAGE
    tables: str | None = None
    figures: str | None = None

    def __post_init__(self) -> None:
        self._check()
        self.exports.check(self.folder)

    @property
    def exports(self) -> Exports:
        return Exports(self.tables, self.figures, Path(self.record).stem)

    def _check(self) -> None:
        for name in (self.record, *[self.page] * self.with_report, *(f"{method}.nc" for method in self.methods)):
            files.check_writable(self.folder / name, self._marker(name))

    def _marker(self, name: str) -> bytes:
        if name in (self.record, self.page):
            return JSON_MARKER if name == self.record else PAGE_MARKER
        from bayes_uq.io.saved import MARKER

        return MARKER

    def write(self, result: Any, page: Plain, values: Any = None, fits: Mapping[str, Writer] = {}) -> Written:
        """`page` has the report's title and description. The record holds `values`, or else the result's own."""
        values = result.to_dict() if values is None else values
        text = f"{as_json(values)}\n"
        writers: dict[str, Writer] = {self.page: partial(bayes_uq.report, result, **page)} if self.with_report else {}
        writers[self.record] = lambda path: files.write(path, text.encode(), JSON_MARKER)
        writers |= {f"{method}.nc": save for method, save in fits.items()}
        with folders.changing(self.folder) as change:
            for name, writer in writers.items():
                writer(change.new / name)
            self._check()
            change.record = self.record
            exported = self.exports.write(result, change)
            self._keep_earlier(change, json.loads(text), [*writers, *exported])
        return Written([self.folder / name for name in (*writers, *exported)], change.notes, values)

    def _keep_earlier(self, change: folders.Change, record: dict[str, Any], written: list[str]) -> None:
        """Only a run of the same model on the same data is replaced."""
        earlier, shared = read_record(self.folder / self.record), self.page == PAGE
        named = [self.record, *(fit_files(earlier) if shared else [])] if earlier else []
        if earlier and not (shared and (self.folder / SIMULATED).exists()):
            named.append(self.page)
        marked = (*named, self.page, *(name for name in written if name == self.record or name.endswith(".nc")))
        ours = [name for name in marked if files.has_marker(self.folder / name, self._marker(name))]
        exported = list(self.exports.earlier(self.folder))
        run = [name for name in ours if name in named] + exported
        if not _same_subject(earlier, record):
            listing = [self.exports.listing] * bool(exported)
            change.keep_together([*run, *listing], "the results of another model or of other data")
        left = [name for name in run if name not in written]
        change.keep_stale([*left, *(name for name in ours if name in written and name not in run)])
