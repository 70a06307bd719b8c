"""Figures as data: what is on the Axes, and whether their lettering can be read."""

from dataclasses import replace
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import same_color
from matplotlib.figure import Figure
from scipy.special import expit

import bayes_uq as uq
from bayes_uq.analysis.sections.predictions import prediction_parts
from bayes_uq.fits.checks import at_most
from bayes_uq.plots import lettering
from bayes_uq.plots.colours import ALERT, colour
from bayes_uq.plots.drawing import draw
from bayes_uq.plots.style import distinct, style
from bayes_uq.reporting.named import named_figures

LEVELS = [
    "Secondary school without a diploma",
    "Secondary school with a diploma",
    "서울특별시 강남구 테헤란로",
    "$5 to $10_{",
    "_other",
    *(f"Region number {k}" for k in range(12)),
]


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def axes():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def counts():
    """Small counts, whose bands are far from symmetric, by a dose and a 0/1 input."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"dose": rng.uniform(0, 1, 60), "smoke": rng.integers(0, 2, 60)})
    data["y"] = rng.poisson(np.exp(-2 + 3 * data["dose"] + 0.5 * data["smoke"]))
    model = uq.Model("y ~ dose + smoke", data, "poisson")
    return uq.compare(model, ["laplace"], draws=4000, estimands=["exp(smoke)"])


@pytest.fixture(scope="module")
def regions():
    rng = np.random.default_rng(2)
    data = pd.DataFrame({"g": np.repeat(LEVELS, 8), "x": rng.normal(size=8 * len(LEVELS)) * 1e5})
    data["$y$"] = np.exp(rng.normal(size=len(data)))
    return uq.compare(uq.Model("log(`$y$`) ~ g + x", data), ["laplace"], draws=800)


def band(collection):
    """The x values of a filled band, and its two ends at each."""
    ends = pd.DataFrame(collection.get_paths()[0].vertices).groupby(0)[1].agg(["min", "max"])
    return ends.index.to_numpy(), ends.to_numpy()


def texts(labels):
    return [" ".join(label.get_text().split()) for label in labels]


def test_bands_are_the_splits_quantiles_inside_the_inputs_range(counts):
    ax = uq.plot(counts, "bands", x="dose", at={"smoke": 1}, level=0.9)
    (x, new), (_, mean) = map(band, ax.collections)
    ends, (x, new, mean) = (x.min(), x.max()), (own[::13] for own in (x, new, mean))
    table = uq.split(counts.first, {"dose": x, "smoke": np.ones(len(x))}, level=0.9)
    np.testing.assert_allclose(mean, table[["mean_lower", "mean_upper"]])
    assert np.abs(new - table[["new_lower", "new_upper"]]).to_numpy().max() <= 1 and (new == new.round()).all()
    assert ends == (counts.model.data["dose"].min(), counts.model.data["dose"].max())


def test_the_split_and_the_methods_are_each_fits_own(counts):
    lines = {line.get_label(): line for line in uq.plot(counts, "split", x="dose", at={"smoke": 0}).lines}
    overlay = uq.plot(counts, "methods", x="dose", at={"smoke": 0})
    x = lines["nuts: epistemic"].get_xdata()
    for method, fit in counts.fits.items():
        table = uq.split(fit, {"dose": x, "smoke": 0 * x}, intervals=False)
        for part in ("aleatoric", "epistemic"):
            np.testing.assert_allclose(lines[f"{method}: {part}"].get_ydata(), table[f"{part}_sd"])
        median = [line for line in overlay.lines if line.get_color() == colour(method)][-1]
        np.testing.assert_allclose(median.get_ydata(), table["mean_median"])


def test_shading_is_named_where_no_curve_can_cross_the_name(sine, counts):
    ax = uq.plot(uq.fit(uq.Model("y ~ poly(x, 5)", sine), "laplace", draws=100), "split")
    assert len(ax.patches) == 3 and not ax.texts and texts(ax.get_legend().get_texts())[-1] == "gap or outside"
    ax = uq.plot(counts, "bands", x="smoke")
    assert texts(ax.get_legend().get_texts()) == ["new value", "mean"]


def test_a_zero_or_one_is_two_levels(counts):
    ax = uq.plot(counts, "bands", x="smoke")
    assert texts(ax.get_xticklabels()) == ["0", "1"] and all(line.get_linestyle() == "None" for line in ax.lines)
    parted = uq.plot(counts, "bands", x="dose", by="smoke")
    assert texts(parted.get_legend().get_texts()) == ["smoke = 0", "smoke = 1"]
    x, ends = band(parted.collections[1])
    np.testing.assert_allclose(
        ends[:, 0], uq.split(counts.first, {"dose": x, "smoke": 1 + 0 * x}, intervals=False)["mean_lower"]
    )


def test_counts_are_drawn_at_the_curves_number_of_trials():
    data = {"x": np.linspace(0, 1, 9), "n": [10, 20, 40] * 3, "y": [1, 2, 4, 5, 10, 20, 9, 18, 36]}
    ax = uq.plot(uq.fit(uq.Model("y ~ x", data, "binomial", trials="n"), "laplace", draws=200), "bands")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), np.repeat([2, 10, 18], 3))


def test_no_class_is_left_out():
    data = {"x": np.linspace(0, 1, 110), "y": [f"class {k}" for k in range(11)] * 10}
    panels = uq.plot(uq.fit(uq.Model("y ~ x", data), "laplace", draws=100), "bands")
    assert {text for ax in panels for text in texts(ax.get_legend().get_texts())} == set(data["y"])


def test_forests_hold_each_methods_ratios(counts):
    ax, own = uq.plot(counts, "forest"), uq.plot(counts, "estimands")
    assert ax.get_xscale() == "log" and ax.get_xlabel().startswith("rate ratio")
    for k, fit in enumerate(counts.fits.values()):
        expected = np.exp(fit.parameters[["dose", "smoke"]].quantile([0.025, 0.975])).T.to_numpy()
        np.testing.assert_allclose(np.array(ax.collections[k].get_segments())[..., 0], expected, rtol=1e-5)
        np.testing.assert_allclose(own.collections[k].get_segments()[0][:, 0], expected[1], rtol=1e-5)
    assert len(uq.plot(counts, "forest", method="laplace").collections) == 1


def test_a_pairs_ring_holds_its_share_of_the_draws(counts):
    ax = uq.plot(counts, "pairs", parameters=["Intercept", "dose"])
    for ring, fit in zip(ax.lines[2:], counts.fits.values(), strict=True):
        inside = mpl.path.Path(ring.get_xydata()).contains_points(fit.parameters[["Intercept", "dose"]])
        assert inside.mean() == pytest.approx(0.95, abs=0.003)


def test_ranks_have_a_scale_and_show_a_stray_chain(counts):
    theta = counts.first.theta.copy()
    theta[0] += 10 * theta.std(axis=(0, 1))
    mixed, stray = (uq.plot(fit, "ranks", panel=1) for fit in (counts.first, replace(counts.first, theta=theta)))
    assert "share" in mixed.get_ylabel() and len(mixed.get_yticks()) > 2
    assert np.abs(mixed.lines[0].get_ydata() - 0.05).max() < 0.035 and stray.lines[0].get_ydata().max() > 0.19


@pytest.mark.parametrize(("formula", "wrong"), [("y ~ x + z", True), ("y ~ poly(x, 2) + z", False)])
def test_the_check_of_two_classes_shows_a_bend_that_the_model_lacks(formula, wrong):
    rng = np.random.default_rng(3)
    x, z = rng.normal(size=(2, 500))
    data = {"x": x, "z": z, "y": 1 * (rng.random(500) < expit(x**2 - 1 + z))}
    ax = uq.plot(uq.fit(uq.Model(formula, data), draws=800), "predictive", panel=1)
    assert any(line.get_color() == ALERT for line in ax.lines) == wrong
    assert ax.get_ylabel() == "share with y = 1" and (ax.get_xlabel() == "x" or not wrong)


@pytest.mark.parametrize("family", ["poisson", "negative-binomial"])
def test_calibration_leaves_its_band_where_intervals_are_too_narrow(family):
    rng = np.random.default_rng(4)
    data = {"x": rng.normal(size=300), "y": rng.negative_binomial(1, 0.2, 300)}
    ax = uq.plot(uq.fit(uq.Model("y ~ x", data, family), draws=800), "calibration")
    excess, (_, ends) = ax.lines[-1].get_ydata(), band(ax.collections[0])
    assert (excess > ends[:, 1])[:25].any() == (excess < ends[:, 0])[25:].any() == (family == "poisson")


def test_the_users_axes_and_style_are_kept(regions):
    with mpl.style.context(["dark_background", {"font.size": 14, "font.family": "serif"}]):
        before, ax = dict(mpl.rcParams), axes()
        mine = ax.text(0, 0, r"$\alpha$")
        assert uq.plot(regions, "bands", x="x", ax=ax) is ax
        assert dict(mpl.rcParams) == before and not pyplot.get_fignums()
    assert (ax.xaxis.label.get_size(), ax.xaxis.label.get_family()) == (14, ["serif"])
    assert same_color(ax.lines[0].get_color(), "white")
    assert mine.get_parse_math() and "$y$" in ax.get_ylabel() and not ax.yaxis.label.get_parse_math()


def test_a_failed_fit_says_so_on_its_figure(counts):
    failed = replace(counts.first, checks=(at_most("drift", 2, 1),))
    assert texts(uq.plot(failed, "forest").texts) == ["nuts FAILED its checks"] and not uq.plot(counts, "forest").texts


def test_several_panels_are_an_array(counts):
    made, given = uq.plot(counts, "bands"), Figure().subplots(1, 2)
    assert [ax.get_xlabel() for ax in made] == ["dose", "smoke"] and isinstance(made, np.ndarray)
    assert list(uq.plot(counts, "bands", ax=given)) == list(given)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("band", {}, "no figure 'band'. It has .*'bands'"),
        ("map", {}, "no figure 'map'. It has .*'forest'"),
        ("bands", {"x": "y"}, "'y'.*'dose', 'smoke'"),
        ("bands", {"colour": "red"}, "no option 'colour'. It takes 'x'"),
        ("bands", {"method": "advi"}, "'nuts', 'laplace'"),
        ("bands", {"x": "smoke", "by": "dose"}, "no bands by 'dose'"),
        ("bands", {"at": {"smoke": [0, 1]}}, "one value for each input"),
        ("bands", {"ax": axes()}, "needs 2 Axes.*x='dose'"),
        ("bands", {"ax": "dose"}, "not a str"),
        ("ranks", {"method": "laplace"}, "no figure 'ranks' for 'laplace'"),
        ("pairs", {"parameters": "dose"}, "two or more"),
        ("energy", {"panel": 2}, "from 1 to 1"),
    ],
)
def test_refusals_give_the_choices(counts, name, options, message):
    with pytest.raises(uq.InputError, match=message):
        uq.plot(counts, name, **options)
    assert not pyplot.get_fignums()


def faults_of_lettering(figure):
    """The texts that overlap another or leave the figure."""
    FigureCanvasAgg(figure).draw()
    shown = []
    for ax in figure.axes:
        shown += [own for own in ax.get_children() if isinstance(own, mpl.text.Text)]
        shown += ax.get_legend().get_texts() if ax.get_legend() else []
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
            shown += [axis.label, axis.get_offset_text(), *ticks[: len(axis.get_majorticklocs())]]
    boxes = [
        (own.get_text(), own.get_window_extent().padded(-0.5)) for own in shown if own.get_visible() and own.get_text()
    ]
    clipped = [text for text, box in boxes if not all(figure.bbox.contains(*corner) for corner in box.corners())]
    return clipped + [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]


def test_no_lettering_overlaps_or_is_cut_and_a_telephone_can_read_it(counts, regions):
    with style():
        for result in (counts, regions):
            for name, panels in named_figures(result).items():
                figure = draw(panels[0])
                assert not faults_of_lettering(figure), name
                assert figure.get_figwidth() <= 4.3, name


@pytest.mark.filterwarnings("ignore:No installed font", "ignore:Glyph")
def test_every_level_is_named_in_full(regions):
    ax = uq.plot(regions, "bands", x="g")
    assert sorted(texts(ax.get_yticklabels())) == sorted(LEVELS) and not faults_of_lettering(ax.figure)
    assert ax.get_xlabel().startswith("log(")
    assert not any("[T." in text for text in texts(uq.plot(regions, "forest").get_yticklabels()))
    assert len(set(distinct(["a " * 60 + middle + " b" * 60 for middle in "xy"]))) == 2


def test_a_transformed_response_is_called_so(counts, regions):
    for result in (counts, regions):
        assert ("transformed scale of log(" in next(prediction_parts(result)).caption) == (result is regions)


def test_letters_without_a_font_are_reported(regions, monkeypatch):
    monkeypatch.setattr(lettering, "_families", lambda letters: ([], letters))
    with pytest.warns(UserWarning, match="No installed font has the letters .*강"):
        uq.plot(regions, "bands", x="g", ax=axes())


def test_files_have_the_reports_names_and_their_fonts(counts, tmp_path):
    assert {"bands", "methods", "split", "forest", "pairs", "calibration", "ranks"} <= set(uq.figure_names(counts))
    fit = uq.fit(uq.Model("y ~ dose", counts.model.data), "laplace", draws=50)
    paths = uq.save_figures(fit, tmp_path)
    assert [path.stem for path in paths] == uq.figure_names(fit)
    assert all(b"/FontFile2" in path.read_bytes() and b"/Type3" not in path.read_bytes() for path in paths)
    (tmp_path / "forest.svg").write_text("mine")
    with pytest.raises(uq.InputError, match="did not write it"):
        uq.save_figures(fit, tmp_path, "svg")
    assert len(list(tmp_path.glob("*.svg"))) == 1


@pytest.mark.parametrize("format", ["svg", "png"])
def test_other_results_have_named_figures_too(format, tmp_path):
    result = uq.propagate("a * b", {"a": "1 +- 0.1", "b": "2 +- 0.5"}, draws=10_000)
    assert texts(uq.plot(result, "shares").get_yticklabels()) == ["b", "a"]
    for _ in range(2):  # its own files are replaced
        assert [path.stem for path in uq.save_figures(result, tmp_path, format)] == ["distribution", "shares"]


def test_a_rate_law_gives_no_advice_that_it_cannot_take():
    kelvin = np.array([300, 302, 304, 306, 308, 600.0])
    rates = np.exp(20 - 6000 / kelvin + np.random.default_rng(5).normal(0, 0.1, 6))
    result = uq.arrhenius({"T": kelvin, "k": rates}, temperature_unit="K", energy_unit="kJ/mol", methods=[])
    assert "single rows, at 600 K" in repr(result) and "folds" not in repr(result) + str(result.to_dict()["findings"])
    assert uq.plot(result, "arrhenius").get_xlabel() == "1000 / T (1/K)"
