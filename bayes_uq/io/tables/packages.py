"""The data files of Stata, SPSS and R. The libraries parse them, and run nothing that is in them."""

import bz2
import gzip
import lzma
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.errors import InputError, listing, unknown
from bayes_uq.io.tables.body import encoding_notes
from bayes_uq.tables import cells
from bayes_uq.tables.frames import LISTED

STATA = rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01[\0-\x01]"
SPSS = rb"\$FL[23]@"
R = rb"RD[XAB][23]\r?\n|[XB]\n\0\0\0[\2\3]|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n"
PACKED: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
R_OR_PACKED = b"|".join([R, *PACKED])
R_UNITS = {"secs": "s", "mins": "min", "hours": "h", "days": "D", "weeks": "W"}


def read_stata_or_spss(file: Path, encoding: str | None, stata: bool) -> pd.DataFrame:
    """Declared missing codes (Stata's .a to .z, SPSS's user-missing values) are missing."""
    import pyreadstat

    read = partial(pyreadstat.read_dta if stata else pyreadstat.read_sav, file, encoding=encoding)
    try:
        about = read(metadataonly=True)[1]
        limits.check_table(about.number_rows or 0, about.number_columns or 0)
        frame, about = read(dates_as_pandas_datetime=True, row_limit=limits.ROWS.most + 1)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise InputError(f"It is a file of {'Stata' if stata else 'SPSS'} that cannot be opened ({error}).") from None
    for name in frame.select_dtypes("str"):
        frame[name] = frame[name].mask(frame[name] == "")
    frame = _with_labels(frame, about.variable_value_labels)
    frame.attrs["notes"] = encoding_notes(encoding or about.file_encoding)
    return frame


def _with_labels(frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]]) -> pd.DataFrame:
    """A column whose values all have labels becomes those levels, in the order of their codes."""
    notes = {}
    for name, known in labels.items():
        codes, values = pd.factorize(frame[name], sort=True)
        named = {value: known[value] for value in values if known.get(value)}
        if named and len(named) == len(values):
            uses = Counter(named.values())
            levels = [text if uses[text] == 1 else f"{text} ({cells.level_of(code)})" for code, text in named.items()]
            frame[name] = pd.Categorical.from_codes(codes, pd.Index(levels, dtype="str"), ordered=True)
        elif named:
            shown = listing(f"{cells.level_of(code)} = {text}" for code, text in named.items())
            notes[name] = (
                f"Column {name!r} has labels for only some values ({shown}), so its codes are used. "
                "If a code means missing, name it with --missing."
            )
    frame.attrs |= {"column_notes": notes, LISTED: list(labels)}
    return frame


def read_r(file: Path, encoding: str | None, sheet: str | int | None) -> pd.DataFrame:
    """The data frame in an .rds file, or one of those in a workspace."""
    content, encoding = _r_objects(_unpacked(file), encoding)
    objects = content if isinstance(content, dict) else {file.stem: content}
    frames = {str(name): value for name, value in objects.items() if isinstance(value, pd.DataFrame)}
    if not frames:
        raise InputError("It is a file of R that holds no data frame. Save one, with saveRDS(as.data.frame(x), ...).")
    if sheet is None and len(frames) > 1:
        raise InputError(f"It holds the data frames {listing(frames)}. Choose with --sheet.")
    choices = {str(number): frame for number, frame in enumerate(frames.values(), 1)} | frames
    if (frame := choices.get("1" if sheet is None else str(sheet))) is None:
        raise unknown("data frame", sheet, frames)
    frame.attrs["notes"] = [*encoding_notes(encoding), *frame.attrs.get("notes", ())]
    return frame


def _unpacked(file: Path) -> bytes:
    with file.open("rb") as stream:
        start = stream.read(8)
    opener = next((opener for signature, opener in PACKED.items() if start.startswith(signature)), open)
    try:
        with opener(file, "rb") as stream:
            content = bytearray(stream.read(64))
            if not re.match(R, content):
                raise InputError("It is compressed. Unpack it first.")
            while block := stream.read(2**24):
                content += block
                limits.FILE_BYTES.check(len(content))
    except (EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"It is compressed, and truncated or damaged ({error}).") from None
    return bytes(content)


class _Labelled(NamedTuple):
    """A column that R's haven brought from Stata or SPSS."""

    codes: Any
    labels: Mapping[Any, str]


def _r_objects(content: bytes, encoding: str | None) -> tuple[Any, str]:
    from rdata import conversion, parser

    constructors = {
        **conversion.DEFAULT_CLASS_MAP,
        "data.frame": _r_frame,
        "Date": lambda days, _: pd.to_datetime(_floats(days), unit="D").array,
        "POSIXct": lambda seconds, _: pd.to_datetime(_floats(seconds), unit="s").array,
        "difftime": lambda spans, about: pd.to_timedelta(_floats(spans), R_UNITS[about["units"][0]]).array,
        "factor": _r_factor,
        "ordered": _r_factor,
        "integer64": _r_integers,
        "haven_labelled": _r_labelled,
    }
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of each class, such as a tibble, that is read as the class it extends
            warnings.filterwarnings("error", "Exception while decoding")
            parsed = parser.parse_data(content)
            encoding = encoding or parsed.extra.encoding or "utf-8"
            return conversion.convert(parsed, constructors, default_encoding=encoding), encoding
    except Exception as error:  # the parser is plain Python, and damage can surface as any error
        raise InputError(
            f"It is a file of R that cannot be opened ({error}). If its text is not UTF-8, give --encoding. "
            "Otherwise save a plain data frame, or write a CSV file."
        ) from None


def _r_frame(columns: Any, about: Mapping[str, Any]) -> pd.DataFrame:
    """Row names that are text become the first column. A column of lists or a matrix is left out, with a note."""
    columns = {str(name): column for name, column in dict(columns).items()}
    if len(columns) < len(about.get("names", ())):
        raise InputError("more than one column has the same name")
    labels = {name: column.labels for name, column in columns.items() if isinstance(column, _Labelled)}
    if about["row.names"].dtype.kind == "U" and cells.ROW_NAMES not in columns:
        columns = {cells.ROW_NAMES: about["row.names"], **columns}
    flat = {name: _r_column(column.codes if name in labels else column) for name, column in columns.items()}
    frame = _with_labels(pd.DataFrame({name: column for name, column in flat.items() if column is not None}), labels)
    if nested := [name for name in flat if name not in frame]:
        frame.attrs["notes"] = [f"Left out, as they hold more than one value in a row: {listing(nested)}."]
    return frame


def _r_column(values: Any) -> Any:
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return values
    if isinstance(values, list | dict | pd.DataFrame) or np.shape(values)[1:] not in ((), (1,)):
        return None
    values = np.ma.asarray(getattr(values, "values", values)).ravel()
    if values.dtype.kind in "UO":
        return pd.array(values.data, dtype="str")
    if not np.ma.is_masked(values):
        return values.data
    return pd.arrays.BooleanArray(values.data, values.mask) if values.dtype.kind == "b" else _floats(values)


def _r_factor(codes: Any, about: Mapping[str, Any]) -> pd.Categorical:
    """Codes count from 1. NA may be a code, or a level of its own."""
    levels = pd.Index(about["levels"], dtype="str")
    places = np.append(-1, levels.dropna().get_indexer(levels))[np.nan_to_num(_floats(codes)).astype(int)]
    return pd.Categorical.from_codes(places, levels.dropna(), ordered="ordered" in about["class"])


def _r_labelled(values: Any, about: Mapping[str, Any]) -> _Labelled:
    codes = pd.Series(_r_column(values))
    absent = codes.isin(about.get("na_values", ()))
    if "na_range" in about:
        absent |= codes.between(*about["na_range"])
    known = about.get("labels", {})
    named = hasattr(known, "to_series")  # the parser keeps the names of numbers, but not those of text
    return _Labelled(codes.mask(absent).to_numpy(), {c: str(t) for t, c in known.to_series().items()} if named else {})


def _floats(values: Any) -> Any:
    return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)


def _r_integers(bits: Any, _: Any) -> Any:
    """bit64 keeps whole numbers in the bits of floats, with the least one for NA."""
    whole = np.asarray(bits, dtype=float).view(np.int64)
    return np.where(whole == np.iinfo(np.int64).min, np.nan, whole)
