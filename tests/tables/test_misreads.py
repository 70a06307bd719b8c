"""Tables that could be misread in silence: each is read right, or refused with the option that settles it."""

import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import bayes_uq as uq
from bayes_uq.errors import InputError
from bayes_uq.tables.frames import training_rows

rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "id": [f"s{i}" for i in range(12)],
        "g": np.repeat(["a", "b", "c"], 4),
        "x": rng.integers(20, 200, 12),
        "y": rng.normal(50, 10, 12).round(2),
    }
)
NUMBERS = DATA[["x", "y"]]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (path := tmp_path / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return uq.read_table(path, **options)

    return read


@pytest.fixture(params=["text", "sheet"])
def read_rows(request, tmp_path, read):
    def read_rows(rows, **options):
        if request.param == "text":
            return read("".join(",".join(map(str, row)) + "\n" for row in rows), **options)
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([None if cell == "" else cell for cell in row])
        book.save(tmp_path / "data.xlsx")
        return uq.read_table(tmp_path / "data.xlsx", **options)

    return read_rows


def line(labels, statistic, part=NUMBERS):
    return [*labels, *part[["x", "y"]].agg(statistic).round(2)]


def by_group(extra, data=DATA, above=False):
    parts = [(part.to_numpy().tolist(), extra(name, part)) for name, part in data.groupby(DATA.g)]
    return [row for rows, added in parts for row in (added + rows if above else rows + added)]


ROWS = DATA.to_numpy().tolist()
SUMMARIES = {
    "total": [*ROWS, line(["Total", ""], "sum")],
    "stale total": [*ROWS, ["TOTAL:", "", 1, 2]],
    "label in the second column": [*ROWS, line(["", "Mean (n=12)"], "mean")],
    "block": [*ROWS, [], *(line([name, ""], name.lower()) for name in ["Mean", "Std", "Min", "Max", "Median"])],
    "short labels": [*ROWS, line(["SD", ""], "std"), line(["SEM", ""], "sem"), line(["n", ""], "count")],
    "maximum": [*ROWS, line(["Max", ""], "max")],
    "unlabelled sum": [*ROWS, [], line(["", ""], "sum")],
    "unlabelled block": [*ROWS, *(line(["", ""], name) for name in ["mean", "std", "min", "max"])],
    "one sum": [*ROWS, ["", "", DATA.x.sum(), ""]],
    "sum and mean": [*ROWS, ["", "", DATA.x.sum(), DATA.y.mean()]],
    "sum and ratio": [*ROWS, ["", "", 0.37, round(DATA.y.sum(), 2)]],
    "another language": [*ROWS, line(["Yhteensä", "kaikki"], "sum"), line(["Keskiarvo", "kaikki"], "mean")],
    "above a footnote": [*ROWS, line(["", ""], "sum"), ["Source: the lab", "", "", ""]],
    "on top": [line(["All sites total", ""], "sum"), *ROWS],
    "subtotals": [*by_group(lambda g, part: [line([f"{g} Total", g], "sum", part)]), line(["Grand Total", ""], "sum")],
    "unlabelled subtotals": [*by_group(lambda g, part: [line(["", g], "sum", part)]), line(["", ""], "sum")],
    "group means": by_group(lambda g, part: [line(["mean", g], "mean", part), []]),
    "group means and sds": by_group(lambda g, p: [line(["Mean", g], "mean", p), line(["SD", g], "std", p)]),
    "group totals on top": by_group(lambda g, part: [line(["total", g], "sum", part)], above=True),
}


@pytest.mark.parametrize("form", SUMMARIES)
def test_the_lines_that_a_refusal_names_are_exactly_the_summaries(read_rows, form):
    rows = [["Title"], list(DATA), *SUMMARIES[form]]
    with pytest.raises(InputError, match="like (a summary|summaries)") as refusal:
        read_rows(rows)
    lines = re.search(r"--omit-lines ([-,\d]*\d)", str(refusal.value))[1]
    table = read_rows(rows, omit_lines=lines)
    pd.testing.assert_frame_equal(table, DATA, check_dtype=False)
    assert any(f"{lines} of the file" in note for note in uq.Model("y ~ x", table).notes)
    assert len(read_rows(rows, keep_lines=lines)) == len(read_rows(rows, keep_lines="all")) == sum(map(bool, rows[2:]))


def test_summaries_among_numbers_alone(read_rows):
    body = by_group(lambda _, part: [line([], "sum", part)], NUMBERS)
    with pytest.raises(InputError, match="--omit-lines 6,11,16,"):
        read_rows([["x", "y"], *body])
    with pytest.raises(InputError, match="--omit-lines 14,"):
        read_rows([["x", "y"], *NUMBERS.to_numpy().tolist(), line([], "mean")])


def test_a_total_below_many_rows_and_a_cell_of_two_lines(read):
    x = np.random.default_rng(1).normal(5, 1, 5000).round(3)
    text = 'x,remark\n0,"a\nb"\n' + "".join(f"{value},ok\n" for value in x) + f"{x.sum():.3f},ok\n"
    with pytest.raises(InputError, match="--omit-lines 5004,"):
        read(text)
    assert len(read(text, omit_lines=[5004])) == 5001


@pytest.mark.parametrize(
    "levels",
    [
        ["poor", "average", "good"] * 4,
        ["hdl", "ldl", "total"] * 4,
        [*"YN"] * 6,
        [*"abcdefghij", "SC", "SD"],
        [*"abcdefghij", "Min", "Max"],
        [*"abcdefghijk", "Total knee replacement"],
    ],
)
def test_levels_that_sound_like_statistics_are_data(read, levels):
    assert read(DATA.assign(g=levels).to_csv(index=False)).g.tolist() == levels


def test_designs_and_random_tables_raise_no_alarm(read):
    rng = np.random.default_rng(2)
    designs = [[0, 100, 200, 300], [1, 1, 2, 4, 8, 16], [150, 200, 150, 200, 175], 0.1 * 2.0 ** np.arange(12)]
    tables = [pd.DataFrame({"x": x, "y": rng.normal(size=len(x)).round(2)}) for x in designs]
    for rows in rng.integers(4, 40, 60):
        columns = {"k": rng.poisson(3, rows), "t": rng.lognormal(size=rows).round(1), "d": rng.integers(0, 2, rows)}
        tables.append(pd.DataFrame(columns).mask(rng.random((rows, 3)) < 0.05))
    assert [len(read(table.to_csv(index=False, na_rep="NA"))) for table in tables] == list(map(len, tables))


def test_real_files_are_read_whole_and_without_remark(shared):
    for path in [*shared.rglob("*.csv"), *(Path(__file__).parents[2] / "models").glob("*.csv")]:
        table = uq.read_table(path)
        assert (table.shape, table.attrs["notes"]) == (pd.read_csv(path).shape, []), path


@pytest.mark.parametrize("word", ["ND", "n.d.", "<0.5", "< LOD", "BDL", "BLQ", "not detected", ">100", "0.5 U", "n.b."])
@pytest.mark.parametrize("numbers", [["1.5", "2.25"], ["1,5", "2,25"], ["3", "8", "12", "40", "41"]])
def test_non_detects_are_no_levels(read, word, numbers):
    table = read("x;y\n" + "".join(f"{x};{i % 7}\n" for i, x in enumerate([word] * 15 + numbers)), skip=0)
    for formula in ("y ~ x", "x ~ y"):
        with pytest.raises(InputError, match="not a number") as refusal:
            uq.Model(formula, table)
    assert ("limit of detection" in str(refusal.value)) == (word != "n.b.")
    assert training_rows(table, ["x"], factors=["x"]).frame.x.nunique() == 1 + len(numbers)


@pytest.mark.parametrize("levels", [["ND", "SD", "MN"], ["<18", "18-65", ">65"], ["0", "1", "2+"], ["a", "b", "3"]])
def test_levels_that_resemble_non_detects(levels):
    assert set(training_rows(pd.DataFrame({"g": levels * 3}), ["g"]).frame.g) == set(levels)


BODY = "a,1,7\nb,2,3\nc,4,9\nd,8,1\n"


@pytest.mark.parametrize(
    ("text", "option", "names"),
    [
        ("made by Ann, Bo, Cy\ng,x,y\n" + BODY, {"skip": 1}, "g x y"),
        ("made by Ann, Bo, Cy, Di\ng,x,y\n" + BODY, {"skip": 1}, "g x y"),
        ("# by Ann, Bo, Cy\n# g,x,y\n" + BODY, {"skip": 1}, "g x y"),
        ("g,x,y\ncode,mg,kg\n" + BODY, {"omit_lines": 2}, "g x y"),
        ("Source: Ann, Bo, Cy\ng,2019,2020\n" + BODY, {"skip": 1}, "g 2019 2020"),
        ("g,30,60\n" + BODY, {"skip": 0}, "g 30 60"),
        ("g x y\n" + BODY.replace(",", "\t"), {"separator": "space"}, "g x y"),
        ("g x\ty\n" + BODY.replace(",", "\t"), {"separator": "space"}, "g x y"),
        ("g x\ty\n1\t5\t2\n2\t3\t9\n3\t1\t1\n4\t7\t5\n", {"separator": "space"}, "g x y"),
        ("g\tx\ty\n" + BODY.replace(",", " ", 1).replace(",", "\t"), {"separator": "space"}, "g x y"),
        ("g h\ns\tu\nt\tv\nw\tx\ny\tz\n", {"separator": "space"}, "g h"),
        ("x,y\n" + BODY, {"row_names": True}, "column1 x y"),
    ],
)
def test_doubtful_names_are_refused_with_the_option_that_settles_them(read, text, option, names):
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        read(text)
    table = read(text, **option)
    assert (list(table), len(table)) == (names.split(), 4)


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "Spring trials\n" + BODY,
        "e,NA,NA\n" + BODY,
        "e,ND,<0.5\n" + BODY,
        "m,yes\nf,no\nm,no\nf,yes\n",
        "Survey, spring\nsex,smokes\n" + "m,yes\nf,no\n" * 4,
        "dose mg response\n1 5\n2 3\n4 9\n",
    ],
)
def test_data_and_comments_are_not_names(read, text):
    with pytest.raises(InputError, match="--skip"):
        read(text)


def test_a_column_of_phrases_is_one_column(read):
    assert read("answer\nDid not try\nDid try\nDid not try\n").shape == (3, 1)


def test_numpys_names_above_spaces(read):
    assert read("# x y\n1 5\n2 3\n").to_dict("list") == {"x": [1, 2], "y": [5, 3]}


def test_what_was_passed_over_reaches_a_saved_fit(read, tmp_path):
    text = "Größe der Proben\n\n" + DATA.to_csv(index=False)
    model = uq.Model("y ~ x", read(text.encode("cp1252")).query("x > 0"))
    uq.save(uq.fit(model, "laplace"), tmp_path / "fit.nc")
    notes = " ".join(uq.load(tmp_path / "fit.nc").model.notes)
    assert "read as cp1252" in notes
    assert "line 3 of the file. The 2 lines above them, starting with 'Größe der Proben', were passed over" in notes
    assert "The 2 lines above them were passed over" in read(text, skip=2).attrs["notes"][0]
    assert "utf-16" in read(text.encode("utf-16")).attrs["notes"][0]
    assert read(DATA.to_csv(index=False).replace("a", "ä").encode("utf-8-sig")).attrs["notes"] == []


@pytest.mark.parametrize("separator", [",", " ", "\t", ";"])
@pytest.mark.parametrize("index", [DATA.id.to_numpy(), np.arange(12) ** 2])
def test_a_dot_leaves_out_row_names(read, tmp_path, separator, index):
    rows = "".join(f'"{i}"{separator}{x}{separator}{y}\n' for i, x, y in zip(index, DATA.x, DATA.y, strict=True))
    tables = [read(f'{start}"x"{separator}"y"\n{rows}') for start in ("", f'""{separator}')]
    for table in [*tables, pd.read_csv(tmp_path / "data.csv", sep=separator)]:
        model = uq.Model("y ~ .", table)
        assert model.parameter_names == ("Intercept", "x", "sigma")
        assert "is taken for row names" in model.notes[0]


def test_row_names_can_be_asked_for_and_numbered_columns_are_predictors(read, tmp_path):
    model = uq.Model("y ~ . + column1", read(NUMBERS.to_csv()))
    uq.save(uq.fit(model, "laplace"), tmp_path / "fit.nc")
    assert uq.load(tmp_path / "fit.nc").model.parameter_names == ("Intercept", "x", "column1", "sigma")
    assert not any("row names" in note for note in model.notes)
    assert uq.Model("y ~ .", {"column1": range(12), "column2": DATA.x, "y": DATA.y}).size == 4


GRADES = ["low", "medium", "high"]


@pytest.mark.parametrize("contrast", ["contr.poly", "contr.helmert", "contr.diff"])
def test_the_alphabet_is_no_order(contrast, tmp_path):
    data = DATA.assign(g=GRADES * 4, y=np.tile([0, 10, 20], 4) + DATA.y / 50)
    for formula, options in [(f"y ~ C(g) : x + C(g, {contrast})", {}), ("y ~ g", {"sigma": f"C(g, {contrast})"})]:
        with pytest.raises(InputError, match=r"alphabet.*levels=\[\.\.\.\]"):
            uq.Model(formula, data, **options)
    with pytest.raises(InputError, match="alphabet"):
        uq.Model(f"y ~ C(g, {contrast})", data.astype({"g": "category"}))
    ordered = data.astype({"g": pd.CategoricalDtype(GRADES, ordered=True)})
    with pytest.raises(InputError, match="reference level changes"):
        uq.Model(f"y ~ C(g, {contrast})", ordered, reference={"g": "high"})
    stated = [(f", levels={GRADES}", data), ("", ordered), ("", data.assign(g=["2", "10", "30"] * 4))]
    stated.append(("", data.assign(g=pd.Categorical([*"ABC"] * 4, ordered=True))))
    for levels, table in stated:
        uq.save(uq.fit(uq.Model(f"y ~ C(g, {contrast}{levels})", table), "laplace"), tmp_path / "fit.nc")
        assert uq.load(tmp_path / "fit.nc").parameters.iloc[:, 1].mean() > 4


def test_text_is_not_compared_by_the_alphabet():
    with pytest.raises(InputError, match="levels have no order"):
        uq.Model("y ~ I(g > 'a')", DATA)


def test_a_level_called_na(read_rows):
    rows = [["g", "x", "y"], *([g, x, y] for g, x, y in zip(["NA", "EU", "AS"] * 4, DATA.x, DATA.y, strict=True))]
    rows += [["EU", "NA", 1.5], ["", 3, 2.5], ["AS", -999.0, 3.5]]
    assert "--missing ''" in uq.Model("y ~ g", read_rows(rows)).notes[0]
    model = uq.Model("y ~ g + x", read_rows(rows, missing=""))
    assert "g[T.NA]" in model.parameter_names and model.dropped == 2
    assert model.observed({"g": ["NA"], "x": [1], "y": [1]})[0].g.tolist() == ["NA"]
    model = uq.Model("y ~ g + x", read_rows(rows, missing=["-999"]))
    assert model.dropped == 3 and "'-999' were read as missing" in model.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"omit_lines": "3-2"}, "numbers of lines"),
        ({"keep_lines": [0]}, "numbers of lines"),
        ({"omit_lines": 99}, "there are 5 lines"),
        ({"row_names": "g"}, "true or false"),
        ({"row_names": True}, "first column is named 'g'"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(InputError, match=message):
        read("g,x,y\n" + BODY, **options)
