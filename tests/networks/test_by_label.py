"""The split by label, from Python and from the command line."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bayes_uq as uq
from bayes_uq.cli.app import run
from bayes_uq.io.tables.images import read_images

SCORES, CLASSES = [60, 80, 70, 90], ["a", "a", "b", "b"]


@pytest.fixture(scope="module")
def mnist(shared):
    return read_images(shared / "mnist.npz")


@pytest.mark.parametrize("copies", [1, 1000])
def test_two_classes_of_pupils(copies):
    split = uq.split_by_label(SCORES * copies, CLASSES * copies)
    assert (split.total, split.between, split.within, split.floor, split.share) == (125, 25, 100, 100, 0.2)


def test_mnist(mnist):
    split = uq.split_by_label(*mnist, divide_by=255)
    np.testing.assert_allclose([split.total, split.between, split.within], [52.73, 10.93, 41.80], atol=0.005)
    within = split.by_label["within"]
    assert (within.idxmin(), within.idxmax()) == ("1", "2")
    apart = [np.square(split.means[3] - split.means[other]).sum() for other in (5, 8)]
    np.testing.assert_allclose(
        [within["1"], within["2"], 2 * within["3"], *apart], [22.5, 50.8, 89.9, 9.7, 13.2], atol=0.05
    )


def test_both_extremes(mnist):
    images, labels = mnist
    shuffled = uq.split_by_label(images, np.random.default_rng(0).permutation(labels), divide_by=255)
    assert shuffled.between < 0.02 and shuffled.share_lower == 0 and shuffled.share_upper < 0.001
    copies = uq.split_by_label(images[labels[:500]] / 255, labels[:500])
    assert copies.within == 0 and copies.share == copies.share_lower == 1


def test_no_network_from_label_to_image_gets_under_the_floor(mnist):
    trained_error = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/label_to_image.py"))["trained_error"]
    floor = uq.split_by_label(*mnist, divide_by=255).floor
    assert floor <= trained_error(*mnist, (256,), 10) < floor + 0.3
    assert floor <= trained_error(*mnist, (1024, 1024), 2) < floor + 0.3


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_the_mnist_command_stays_under_500_mb(shared, tmp_path):
    script = (
        "import sys; from bayes_uq.cli.app import run; run(sys.argv[1:]); sys.exit(open('/proc/self/status').read())"
    )
    arguments = ["split-by-label", shared / "mnist.npz", "-o", tmp_path, "--json"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert json.loads(done.stdout)["within"] == pytest.approx(41.798, abs=0.0005)
    assert int(done.stderr.split("VmHWM:")[1].split()[0]) < 500_000
    assert (tmp_path / "by-label.html").read_text().count("the mean image and the sd map") == 2


@settings(max_examples=40)
@given(rows=st.integers(2, 60), columns=st.integers(1, 4), labels=st.integers(1, 8), seed=st.integers(0, 999))
def test_the_parts_are_those_of_a_direct_computation(rows, columns, labels, seed):
    rng = np.random.default_rng(seed)
    values, codes = pd.DataFrame(rng.normal(size=(rows, columns))), rng.integers(labels, size=rows)
    split = uq.split_by_label(values + 1e6, codes)
    assert split.total == pytest.approx(values.var(ddof=0).sum(), rel=1e-6)
    residuals = values - values.groupby(codes).transform("mean")
    np.testing.assert_allclose(split.by_column["within"], np.square(residuals).mean(), atol=1e-7)
    np.testing.assert_allclose(split.sds, values.groupby(codes).std(ddof=0), atol=1e-7)
    assert split.by_label["total"] @ split.by_label["rows"] / rows == pytest.approx(split.total)
    assert np.isnan(split.share_lower) or 0 <= split.share_lower <= split.adjusted_share <= split.share_upper <= 1


@pytest.mark.parametrize(("labels", "columns", "share"), [(2, 1, 0.2), (10, 1, 0), (5, 20, 0.02), (3, 2, 0.8)])
def test_the_interval_covers_the_share(labels, columns, share):
    rng, repeats = np.random.default_rng(0), 200
    means = rng.normal(size=(labels, columns))
    means = (means - means.mean(axis=0)) / means.std(axis=0) * np.sqrt(share / (1 - share))
    covered = 0
    for codes in rng.integers(labels, size=(repeats, 150)):
        split = uq.split_by_label(means[codes] + rng.normal(size=(150, columns)), codes)
        covered += split.share_lower <= share <= split.share_upper
    assert covered / repeats > 0.95 - 3 * np.sqrt(0.95 * 0.05 / repeats)


def test_the_interval_is_the_exact_one_for_normal_scores():
    rng = np.random.default_rng(0)
    labels = np.arange(4000) % 2
    split = uq.split_by_label(70 + 10 * labels + 10 * rng.normal(size=4000), labels)
    ends = np.array([split.share_lower, split.share_upper])
    chances = stats.ncf.sf(3998 * split.between / split.within, 1, 3998, 4000 * ends / (1 - ends))
    np.testing.assert_allclose(chances, [0.025, 0.975], atol=0.008)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (pd.DataFrame({"score": SCORES, "class": CLASSES}), "class"),
        (pl.DataFrame({"score": SCORES, "class": CLASSES}), "class"),
        ({"score": SCORES}, pd.Categorical(CLASSES, ["z", "b", "a"])),
        (pd.Series(SCORES, [3, 2, 1, 0]), pd.Series([True, True, False, False])),
        (pl.Series(SCORES), pl.Series(CLASSES)),
        (np.array(SCORES, np.uint8), np.array([[7], [7], [9], [9]], np.uint8)),
        (["60", "80", "70", "90"], [2**60, 2**60, 2**60 + 1, 2**60 + 1]),
        (SCORES, pd.to_datetime(["2024-01-01"] * 2 + ["2024-01-02"] * 2)),
        (SCORES, [0.5, 0.5, 1.0, 1.0]),
    ],
)
def test_forms_of_input(values, labels):
    split = uq.split_by_label(values, labels)
    assert (split.between, split.within, len(split.by_label)) == (25, 100, 2)


@pytest.mark.parametrize("extra", [np.nan, None])
def test_incomplete_rows_are_counted(extra):
    split = uq.split_by_label([*SCORES, extra, 5], [*CLASSES, "c", None])
    assert (split.total, split.dropped, len(split.by_label)) == (125, 2, 2) and "2 rows with an empty" in repr(split)


def test_degenerate_data_get_no_false_interval():
    for values, labels, note in [([0.1] * 6, [0, 1] * 3, "never vary"), ([1, 2, 4], [0, 1, 2], "have one row")]:
        split = uq.split_by_label(values, labels)
        assert split.to_dict()["share_lower"] is None and note in repr(split)


@pytest.mark.parametrize(
    ("values", "labels", "message"),
    [
        (SCORES, CLASSES[:3], "4 rows of values but 3 labels"),
        (SCORES, "class", "one label for each row"),
        (SCORES, np.eye(4), "one label for each row"),
        ([], [], "rows of real numbers"),
        ([[1, 2], [3]], [0, 1], "same shape"),
        ([1, np.inf], [0, 1], "Row 2 holds an infinite"),
        ([1e200, -1e200], [0, 0], "overflow"),
        ([np.nan, np.nan], [0, 1], "Every row has an empty"),
        ({"score": SCORES, "name": list("wxyz")}, CLASSES, "text in 'name'"),
        ({"score": SCORES, "class": CLASSES}, "clas", "Did you mean 'class'"),
        (np.arange(10_001), np.arange(10_001), "Too many labels"),
    ],
)
def test_refusals(values, labels, message):
    with pytest.raises(uq.InputError, match=message):
        uq.split_by_label(values, labels)


def test_the_command_on_a_table(tmp_path, capsys):
    path, label = tmp_path / "pupils.csv", "<script>$a$</script>"
    path.write_text(f"name;class;score\nw;{label};60,0\nx;{label};80,0\ny;b;70,0\nz;b;90,0\n")
    arguments = ["split-by-label", str(path), "-o", str(tmp_path / "out")]
    assert run([*arguments, "--label", "class"]) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "125.0 = 25.00 between" in shown and "not numbers: 'name'" in shown
    assert "<script>" not in (tmp_path / "out/by-label.html").read_text()
    assert json.loads((tmp_path / "out/by-label.json").read_text())["labels"][label]["within"] == 100
    assert run(arguments) == 2 and "--label" in capsys.readouterr().err


@pytest.mark.parametrize("shape", [(5, 4), (5, 4, 1), (5, 4, 3)])
def test_the_command_on_images(shape, tmp_path, capsys):
    images = np.random.default_rng(0).integers(256, size=(7, *shape), dtype=np.uint8)
    np.savez(tmp_path / "images.npz", x_test=images, y_test=np.arange(7) % 2)
    arguments = ["split-by-label", str(tmp_path / "images.npz"), "-o", str(tmp_path), "--json"]
    assert run([*arguments, "--values", "x_test", "--label", "y_test"]) == 0
    assert json.loads(capsys.readouterr().out)["total"] == pytest.approx((images / 255).var(axis=0).sum())
    assert "sd map" in (tmp_path / "by-label.html").read_text()
    assert run(arguments) == 2 and "'x_test', 'y_test'" in capsys.readouterr().err


def test_files_that_are_no_plain_arrays_are_refused(tmp_path):
    path = tmp_path / "images.npz"
    np.savez(path, x_train=np.array([{}, {}]), y_train=[0, 1])
    with pytest.raises(uq.InputError, match="plain arrays"):
        read_images(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(uq.InputError, match="damaged"):
        read_images(path)


def test_report_takes_a_split(tmp_path):
    page = uq.report(uq.split_by_label(SCORES, CLASSES), tmp_path / "split.html")
    assert "125.0 = 25.00 between" in page.read_text()
