import gzip
import pickle

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from rdata.conversion import convert_python_to_r_data, convert_python_to_r_object
from rdata.parser import RObject, RObjectInfo, RObjectType
from rdata.unparser import unparse_file

import bayes_uq as uq
from bayes_uq import limits
from bayes_uq.errors import InputError

LABELS = {"grade": {1: "low", 2: "medium", 3: "high"}, "scale": {1: "disagree", 7: "agree"}}
DAYS = pd.to_datetime(["2024-01-02", "2024-01-03", None, "2024-03-01", "2024-03-02"])
FRAME = pd.DataFrame({"scale": [1, 4, 7, 2, 5], "text": ["NA", "é", "", "b", "b"], "day": DAYS})


def write_stata(path):
    frame = FRAME.assign(grade=[3, 1, 2, "a", 1], y=[1.5, "b", 2.5, 0.25, 4.0])
    labels = LABELS | {"grade": LABELS["grade"] | {"a": "refused"}}
    pyreadstat.write_dta(frame, path, variable_value_labels=labels, missing_user_values={"grade": ["a"], "y": ["b"]})


def write_spss(path, **options):
    frame = FRAME.assign(grade=[3, 1, 2, 9, 1], y=[1.5, -98, 2.5, 0.25, 4.0])
    labels = LABELS | {"grade": LABELS["grade"] | {9: "refused"}}
    ranges = {"grade": [9], "y": [{"lo": -99, "hi": -90}]}
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges=ranges, **options)


@pytest.mark.parametrize("write", [write_stata, write_spss, lambda path: write_spss(path, compress=True)])
def test_labels_and_missing_codes_of_stata_and_spss(tmp_path, write):
    write(path := tmp_path / "data")
    table = uq.read_table(path)
    assert list(table.grade.cat.categories) == ["low", "medium", "high"]
    assert table.grade.cat.codes.tolist() == [2, 0, 1, -1, 0]
    np.testing.assert_array_equal(table.y, [1.5, np.nan, 2.5, 0.25, 4])
    assert table.text.fillna("-").tolist() == ["NA", "é", "-", "b", "b"]
    assert table.day.dropna().tolist() == DAYS.dropna().tolist()
    assert table.scale.tolist() == [1, 4, 7, 2, 5]
    assert "'1 = disagree', '7 = agree'" in uq.Model("y ~ scale", table).notes[0]
    assert uq.read_table(path, missing=["7", "high"])[["scale", "grade"]].count().tolist() == [4, 3]
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cannot be opened"):
        uq.read_table(path)


@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_stata_files_from_another_writer(tmp_path, version):
    frame = pd.DataFrame({"g": pd.Categorical(["z", "a", None], ["z", "a"]), "x": [0.1, np.nan, 3]})
    frame.to_stata(tmp_path / "data.dta", write_index=False, version=version)
    expected = frame.assign(g=frame.g.cat.as_ordered())
    pd.testing.assert_frame_equal(uq.read_table(tmp_path / "data.dta"), expected, check_categorical=False)


@pytest.mark.parametrize("form", ["xdr__version_3.rds", "xdr__version_2.rda", "ascii__version_3.rds"])
def test_files_that_r_wrote(form):
    def read(name):
        return uq.read_table(rdata.TESTDATA_PATH / "generated" / f"test_{name}__{form}")

    table = read("dataframe_dtypes_with_na")
    assert table.iloc[-1].isna().all() and table.iloc[:-1].notna().all(axis=None)
    assert (table["int"][0], table["bool"][0]) == (10, True)
    table = read("dataframe_rownames")
    assert (list(table), table["class"].tolist()) == (["column1", "class", "value"], ["a", "b", "b"])
    with pytest.raises(InputError, match="holds no data frame"):
        read("function")


def with_attributes(vector, **attributes):
    """An R vector with attributes, which the library's writer gives to no plain vector."""
    rest = convert_python_to_r_object(None)
    for name, value in attributes.items():
        tag = convert_python_to_r_data({name.rstrip("_"): None}, file_type="rda").object.tag
        value = value if isinstance(value, RObject) else convert_python_to_r_object(np.array(value))
        rest = RObject(RObjectInfo(RObjectType.LIST, False, False, True, 0, 0), (value, rest), None, tag)
    vector.attributes, vector.info.attributes, vector.info.object = rest, True, "class_" in attributes
    return vector


def test_rs_dates_factors_and_labelled_codes(tmp_path):
    grade = pd.Categorical(["low", None, "high"], ["low", "high"])
    frame = pd.DataFrame({"grade": grade, "day": [19724.0, np.nan, 0], "sex": [2.0, 9, 1], "z": [0.5, 1, 2]})
    content = convert_python_to_r_data(frame)
    codes, day, sex, z = content.object.value
    codes.value = np.ma.masked_equal(np.array([1, 0, 2], np.int32), 0)
    with_attributes(day, class_=["Date"])
    labels = with_attributes(convert_python_to_r_object(np.array([1.0, 2, 9])), names=["m", "f", "refused"])
    with_attributes(sex, class_=["haven_labelled_spss", "haven_labelled"], labels=labels, na_values=[9.0])
    with_attributes(z, dim=np.array([3, 1], np.int32))
    unparse_file(tmp_path / "data.rds", content, compression="xz")
    table = uq.read_table(tmp_path / "data.rds")
    assert table.day.dropna().tolist() == [pd.Timestamp("2024-01-02"), pd.Timestamp("1970-01-01")]
    assert (list(table.sex.cat.categories), table.sex.cat.codes.tolist()) == (["m", "f"], [1, -1, 0])
    assert (list(table.grade.cat.categories), table.grade.cat.codes.tolist()) == (["low", "high"], [0, -1, 1])
    assert table.z.tolist() == [0.5, 1, 2]


def test_a_workspace_with_several_frames(tmp_path):
    frames = {"first": pd.DataFrame({"x": [1.0]}), "second": pd.DataFrame({"x": [2.0]}), "other": np.arange(3.0)}
    rdata.write_rda(path := tmp_path / "work.RData", frames)
    with pytest.raises(InputError, match="'first', 'second'. Choose with --sheet"):
        uq.read_table(path)
    assert uq.read_table(path, sheet="second").x[0] == uq.read_table(path, sheet=2).x[0] == 2
    assert uq.read_table(path, sheet=1).attrs["notes"] == []
    assert uq.read_table(path, sheet=1, encoding="cp1252").attrs["notes"] == ["The file was read as cp1252, not UTF-8."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps([1]), "pickle"),
        (b"HEADER RECORD*******LIBRARY HEADER", "SAS"),
        (gzip.compress(b"RDX3\nX\n\0\0\0\3broken", mtime=0), "file of R that cannot be opened"),
        (gzip.compress(b"RDX3\n" + bytes(range(200)), mtime=0)[:-20], "truncated"),
        (gzip.compress(b"RDX3\n" + bytes(20_000), mtime=0), "Too many bytes"),
    ],
    ids=range(5),
)
def test_other_files_are_named_for_what_they_are(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(limits, "FILE_BYTES", limits.Limit("bytes", 10_000))
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(InputError, match=message):
        uq.read_table(tmp_path / "data")
