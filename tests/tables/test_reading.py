import gzip
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayes_uq import limits
from bayes_uq.errors import InputError
from bayes_uq.io.tables import delimited
from bayes_uq.io.tables.reading import read_table
from bayes_uq.tables.frames import training_rows

CLEAN = "g,x,y\na,1.5,-2\nb,0.25,1000\na,1234.5,3\n"
EXPECTED = {"g": ["a", "b", "a"], "x": [1.5, 0.25, 1234.5], "y": [-2, 1000, 3]}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "data.csv"

    def read(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", "   "),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n  \n", 2) + "\n\n",
    "title": "Results, 2024\n\n" + CLEAN,
    "padded title": "Results,,\nSite:,Oslo,\n,,\n" + CLEAN,
    "comments": "# made by a, b, c\n" + CLEAN,
    "numpy": "# " + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "thousands": 'g,x,y\na,1.5,−2\nb,0.25,"1,000"\na,"1,234.5",3',
    "thousands points": "g;x;y\na;1,5;-2\nb;0,25;1.000\na;1.234,5;3",
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(read, form):
    assert read(FORMS[form]).to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("temp °C", "cp1252"), ("Größe", "cp1252"), ("µg/m³", "cp1252"), ("온도", "cp949"), ("Δ±×→", "utf-8")],
)
def test_encodings(read, name, encoding):
    assert list(read(CLEAN.replace("x", name).encode(encoding))) == ["g", name, "y"]


@settings(max_examples=40)
@given(st.text(st.characters(categories=["L", "S"], min_codepoint=128), min_size=1, max_size=4))
def test_utf_8_is_never_taken_for_anything_else(read, level):
    assert read(CLEAN + f"a{level},1,2\n").g[3] == unicodedata.normalize("NFC", "a" + level)


def test_an_accent_far_down_the_file(read, monkeypatch):
    monkeypatch.setattr(delimited, "SAMPLE_BYTES", 64)
    assert read((CLEAN + "a,1,2\n" * 50 + "café,1,2\n").encode("cp1252")).g.iloc[-1] == "café"


def test_options_settle_what_is_ambiguous(read):
    assert read("x;y\n1.234;2\n", decimal=",").x[0] == 1234
    assert read("x;y\n1.234;2\n", decimal=".").x[0] == 1.234
    assert read("x\n1,5\n2,5\n", separator="semicolon").x.tolist() == [1.5, 2.5]
    assert list(read("title\n400,500\n1,2\n", skip=1)) == ["400", "500"]
    assert list(read("доза,y\n1,2\n".encode("cp1251"), encoding="cp1251")) == ["доза", "y"]


def test_headers(read):
    assert read("dose\n1\n2\n").to_dict("list") == {"dose": [1, 2]}
    assert read("dose mg\n1\n2\n").to_dict("list") == {"dose mg": [1, 2]}
    assert list(read(",x\n0,1.5\n1,2.5\n")) == ["column1", "x"]
    assert list(read("land,2019,2020\nA,1,2\nB,3,4\n")) == ["land", "2019", "2020"]
    assert read('"x" "y"\n"1" 5 6\n"2" 7 8\n').x.tolist() == [5, 7]
    assert read("a,b\nu,v\nw,z\n").shape == (2, 2)
    assert read("x,y\nNA,NA\nlost,gone\n1,2\n3,4\n5,6\n7,8\n", skip=0).shape == (6, 2)


def test_missing_values_keep_their_rows(read):
    frame = read("x,g\n1.5,None\nNA,NA\n-,-\n#N/A,b\n,b\n")
    assert frame.x.isna().tolist() == [False, True, True, True, True]
    assert frame.g.fillna("").tolist() == ["None", "", "-", "b", "b"]
    assert read("x\n1\n\n3\n\n").x.isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    "dates",
    [
        "2024-01-02 2024-01-13",
        "02.01.2024 13.01.2024",
        "2/1/2024 13/1/2024",
        "1/2/2024 1/13/2024",
        "2-Jan-24 13-Jan-24",
    ],
)
def test_dates(read, dates):
    frame = read("t,y\n" + "".join(f"{date},1\n" for date in dates.split()))
    assert frame.t.tolist() == [pd.Timestamp("2024-01-02"), pd.Timestamp("2024-01-13")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\nx,y\n1,1\n\n2,2\noops,3\n4,4\n", r"'oops' in row 3 \(line 6 of the file\)"),
        ("x;y\n1,5;1\n2,5;2\noops;3\n", r"'oops' in row 3 \(line 4"),
        ("x,y\n1.5,1\ninf,2\n", r"inf in row 2 \(line 3"),
        ('x,y\n1,"a\nb"\n2,c\noops,d\n', r"'oops' in row 3 \(line 5"),
        ("x,y\n01/02/2024,1\n03/04/2024,2\n", "order of day"),
    ],
)
def test_a_bad_cell_matters_only_in_a_used_column(read, content, message):
    frame = read(content)
    with pytest.raises(InputError, match=message):
        training_rows(frame, ["x"])


@pytest.mark.parametrize("chunk_cells", [9, 1_000_000])
@pytest.mark.parametrize(("mark", "late"), [(",", "1.234"), (".", "1,234")])
def test_a_column_is_read_as_a_whole(read, monkeypatch, chunk_cells, mark, late):
    monkeypatch.setattr(delimited, "CHUNK_CELLS", chunk_cells)
    frame = read("x;y\n" + f"0{mark}5;1\n2{mark}125;1\n" * 110 + f"{late};1\n2;1\n2;1\n2;1\n-;1\n")
    np.testing.assert_array_equal(frame.x, [0.5, 2.125] * 110 + [1234, 2, 2, 2, np.nan])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no table"),
        ("x,y\n", {}, "no rows"),
        ("1.5,2\n3,4\n", {}, "no row of column names"),
        ("a,1\nb,2\na,3\n", {}, "no row of column names"),
        ("x,x\n1,2\n", {}, "More than one column"),
        ("x,y\n1,2\n1,2,3\n1,2\n", {}, "Line 3 has more cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", {}, "--separator"),
        ("x\n1,5\n2,5\n", {}, "--separator"),
        pytest.param("x,y\n" + "1,2\n" * 299 + "1,2,3\n", {}, "Line 301 has more", id="late cell"),
        pytest.param("x,y\n" + "1,2\n" * 299 + "1,2,3,4\n", {}, "Line 301 has more", id="late cells"),
        ('x,g\n1,a\n2,"b\n3,c\n', {}, "quote on line 3"),
        ("x;y\n1.234;2\n", {}, "--decimal"),
        ('x,y\n"1,234",2\n', {}, "--decimal"),
        (CLEAN + "Total,1236.25,1001\n", {}, "Line 5 .* summary"),
        (gzip.compress(CLEAN.encode(), mtime=0), {}, "Unpack it"),
        (CLEAN.encode("utf-16-le"), {}, "--encoding"),
        ("é,y\n1,2".encode("cp1252"), {"encoding": "utf-8"}, "--encoding"),
        (b"PK\x03\x04broken", {}, "not a spreadsheet"),
        (b"PAR1broken", {}, "Parquet"),
        (CLEAN, {"encoding": "nonsense"}, "no encoding"),
        (CLEAN, {"separator": "::"}, "one character"),
        (CLEAN, {"decimal": ";"}, "decimal mark"),
        (CLEAN, {"skip": 10**12}, "no table"),
        (CLEAN, {"sheet": "a"}, "does not apply"),
        pytest.param("x," * 20_000 + "\n1", {}, "Too many columns", id="wide"),
        pytest.param("x" * 2**21, {}, "line of more than", id="one line"),
    ],
)
def test_refusals(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_files_past_the_limits_or_absent(read, tmp_path):
    with pytest.raises(InputError, match="Too many rows"):
        read(b"x\n" + b"1\n" * (limits.ROWS.most + 1000))
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "absent.csv")


def test_spreadsheets(tmp_path):
    book = openpyxl.Workbook()
    page = book.create_sheet("Data")
    day = pd.Timestamp("2024-01-02")
    rows = [["Title"], [], ["x", "g", "t", "ok", "text"], [1.234, "a ", day, True, "1,5"], []]
    for row in [*rows, ["NA", 2, day, False, "2"]]:
        page.append(row)
    book.create_sheet("Other").append(["z"])
    book["Other"].append([7])
    book.save(path := tmp_path / "book.xlsx")
    expected = {"x": [1.234, np.nan], "g": ["a", "2"], "t": day, "ok": [True, False], "text": [1.5, 2]}
    pd.testing.assert_frame_equal(read_table(path), pd.DataFrame(expected), check_dtype=False)
    assert read_table(path, sheet="Other").z[0] == read_table(path, sheet=3).z[0] == 7
    with pytest.raises(InputError, match="no sheet 'data'"):
        read_table(path, sheet="data")
    book["Other"].append([8, 9])
    book.save(path)
    with pytest.raises(InputError, match="'Data', 'Other' hold data. Choose with --sheet"):
        read_table(path)


def test_parquet_keeps_a_named_index_and_the_order_of_levels(tmp_path):
    frame = pd.DataFrame(EXPECTED).astype({"g": pd.CategoricalDtype(["b", "a"])})
    frame.set_index("g").to_parquet(tmp_path / "data.parquet")
    pd.testing.assert_frame_equal(read_table(tmp_path / "data.parquet"), frame)


@settings(max_examples=60)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=8),
    st.sampled_from([",.", ";,", "\t.", "\t,"]),
    st.sampled_from(["", "?"]),
)
def test_floats_come_back_exactly(read, values, marks, missing):
    frame = pd.DataFrame({"x": [0.1, np.nan, *values], "g": "a"})
    text = frame.to_csv(index=False, sep=marks[0], decimal=marks[1], na_rep=missing)
    np.testing.assert_array_equal(read(text, keep_lines="all").x, frame.x)  # one may well be the sum of the others


@pytest.mark.parametrize("values", [[0.1, 0, 900719920067420, 900719919618250], [0.011, 0.024, 0.017, 5000, 5000]])
def test_a_row_that_repeats_the_one_large_value_is_no_total(read, values):
    assert read(pd.DataFrame({"x": values, "g": "a"}).to_csv(index=False)).x.tolist() == values


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'xy12,,;.\n\n\t "#-', "NA", "1/2/2024"]), max_size=14).map("".join))
def test_any_text_gives_a_table_or_an_input_error(read, text):
    try:
        frame = read(text)
    except InputError:
        return
    assert len(frame) and frame.columns.is_unique


def test_a_short_row_is_refused_unless_only_a_remark_can_be_missing(tmp_path):
    path = tmp_path / "short.csv"
    for text in ("x,z,y\n1,2,3\n4,6\n7,8,9\n", "x;z;y\n1;2;3,5\n4;6,5\n7;8;9,5\n"):
        path.write_text(text)
        with pytest.raises(InputError, match="Line 3 has 2 cells for 3 column names"):
            read_table(path)
    path.write_text("x,y,remark\n1,2,spilt\n4,6\n7,8\n")
    assert list(read_table(path)["y"]) == [2, 6, 8]
