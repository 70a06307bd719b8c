import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayes_uq.errors import InputError
from bayes_uq.tables.frames import as_frame, new_rows, training_rows


def train(reference=None, **columns):
    return training_rows(as_frame(columns), columns, reference or {})


def test_dicts_broadcast_and_pair_by_position():
    frame = as_frame({"a": pd.Series([1, 2], index=[7, 5]), 3: "text", "c": np.float64(2), "d": range(2)})
    assert frame.to_dict("list") == {"a": [1, 2], "3": ["text", "text"], "c": [2, 2], "d": [0, 1]}


def test_the_input_is_left_alone():
    frame = pd.DataFrame({0: [1.0, np.nan], "g": ["a", "b"]})
    before = frame.copy()
    rows = training_rows(as_frame(frame), ["0", "g"]).frame
    rows.iloc[0, 0] = 9
    pd.testing.assert_frame_equal(frame, before)


def test_polars_gives_what_pandas_gives():
    columns = {"x": [1, None, 3], "g": ["b", "c", "a"], "t": [datetime.date(2020, 1, d) for d in (1, 2, 3)]}
    polars = pl.DataFrame(columns).with_columns(pl.col("g").cast(pl.Categorical))
    pd.testing.assert_frame_equal(training_rows(as_frame(polars), columns).frame, train(**columns).frame)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("file.csv", "read_table"),
        ({"a": [1, 2], "b": [1, 2, 3]}, "equally long"),
        ({"a": np.ones((2, 2))}, "flat sequence"),
        ({"a": range(10**9)}, "Too many rows"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "More than one column"),
    ],
)
def test_what_is_no_table(data, message):
    with pytest.raises(InputError, match=message):
        as_frame(data)


def test_only_used_columns_drop_rows():
    frame = pd.DataFrame({"y": [1, None, 3, 4], "g": ["a", "b", " ", "c"], "unused": None}, index=[9, 9, 2, 1])
    training = training_rows(frame, ["y", "g"])
    assert (training.dropped, list(training.kept)) == (2, [0, 3])
    assert list(training.frame.g.cat.categories) == ["a", "c"]
    assert training.frame.index.equals(pd.RangeIndex(2))


def test_the_order_of_levels():
    frame = train(
        {"k": "2.0", "r": "z"},
        own=pd.Categorical(["hi", "lo", "hi"], ["lo", "mid", "hi"]),
        k=[10, 2, 9.5],
        r=list("azb"),
        flag=[True, False, True],
    ).frame
    levels = [list(frame[name].cat.categories) for name in frame]
    assert levels == [["lo", "hi"], ["2", "9.5", "10"], ["z", "a", "b"], ["False", "True"]]


@pytest.mark.parametrize(
    "dates",
    [
        ["1970-01-02", "1970-01-03 12:00"],
        ["1970/1/2", "1970-01-03T14:00:00+02:00"],
        [datetime.date(1970, 1, 2), datetime.datetime(1970, 1, 3, 12)],
        pd.to_datetime(["1970-01-02 01:00", "1970-01-03 13:00"]).tz_localize("Etc/GMT-1"),
        pd.to_datetime(["1970-01-02 00:00", "1970-01-03 12:00"]).astype("timestamp[us][pyarrow]"),
    ],
)
def test_dates_become_days(dates):
    training = train(t=dates)
    assert (training.frame.t.tolist(), training.dates) == ([1, 2.5], ("t",))
    assert "days since 1970-01-01" in training.notes[0]


def test_numbers_as_text_are_numbers():
    training = train(x=[" 1.5", "+2e3", "NA", decimal.Decimal("0.1"), 4, "-", None])
    assert (training.frame.x.tolist(), training.dropped) == ([1.5, 2000, 0.1, 4], 3)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["1", "2", "oops", "4"], "'oops' in row 3"),
        ([1, 2, "oops", 4], "'oops' in row 3"),
        (["<LOD"] * 50 + [str(i) for i in range(12)], "'<LOD' in row 1"),
        ([f"{i} kg" for i in range(12)], "'0 kg' in row 1"),
        (["1,5", "2,5"], "--decimal"),
        (["01/02/2024", "03/04/2024"], "order of day"),
        (["2024-01-01", "2024-02-30"], "'2024-02-30' in row 2, which is not a date"),
        ([1, -np.inf], "-inf in row 2"),
        (["1", "inf"], "inf in row 2"),
        ([None, np.nan], "No row is complete"),
        ([], "no rows"),
        ([1j, 2], "real number"),
        ([[1], [2]], "in each cell"),
    ],
)
def test_columns_that_cannot_be_used(column, message):
    with pytest.raises(InputError, match=message):
        train(x=column)


def test_declared_factors_may_look_like_numbers():
    frame = training_rows(as_frame({"n": ["0", "1", "2", "many"]}), ["n"], factors=["n"]).frame
    assert list(frame.n.cat.categories) == ["0", "1", "2", "many"]


def test_a_top_coded_count_is_a_factor():
    assert list(train(n=["0", "1", "2+", "0"]).frame.n.cat.categories) == ["0", "1", "2+"]


CELLS = st.sampled_from([None, 1, 2.5, "1", "a", "b", " ", "NA", True, "2020-01-01", np.nan])


@given(st.lists(st.tuples(CELLS, CELLS), max_size=6), st.sampled_from([{}, {"b": 1}]))
def test_training_rows_are_a_fixed_point_and_valid_new_rows(rows, reference):
    data = pd.DataFrame(rows, columns=["a", "b"])
    try:
        first = training_rows(data, "ab", reference)
    except InputError:
        return
    pd.testing.assert_frame_equal(training_rows(first.frame, "ab", reference).frame, first.frame)
    pd.testing.assert_frame_equal(new_rows(first.frame, first.frame, "ab", first.dates)[0], first.frame)
    again, _ = new_rows(data.iloc[first.kept], first.frame, "ab", first.dates)
    pd.testing.assert_frame_equal(again, first.frame)


TRAINING = train({"k": 1}, x=[1, 2], g=["a", "b"], k=[1, 2], flag=[True, False], t=["2020-01-01"] * 2)


def new(**columns):
    return new_rows(columns, TRAINING.frame, columns, TRAINING.dates)


def test_new_rows_as_typed_and_incomplete():
    frame, complete = new(x=["2", "", "3"], k=["1.0", 2, 1.0], flag=["true", "0", False], t="1970-01-11")
    assert complete.tolist() == [True, False, True]
    assert frame.dtypes.equals(TRAINING.frame.dtypes[list(frame)])
    assert frame.iloc[0].tolist() == [2, "1", "True", 10]
    assert frame.iloc[1, 1:].tolist() == ["2", "False", 10]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"g": "c"}, "'g' has the level 'c'.*'a', 'b'"),
        ({"g": 1}, "level '1'"),
        ({"x": "two"}, "'two' in row 1"),
        ({"x": [1, np.inf]}, "inf in row 2"),
        ({"x": pd.Timestamp("2020-01-01")}, "not a number"),
        ({"t": "2020"}, "not a date"),
    ],
)
def test_new_rows_that_cannot_be_used(columns, message):
    with pytest.raises(InputError, match=message):
        new(**columns)


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="no column 'x'"):
        new_rows({"g": "a"}, TRAINING.frame, ["x"])
