"""What the lessons say, and how their pages behave in a browser. One file, so that they are built once."""

import html
import json
import re
import runpy
import tomllib
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2

import bayes_uq as uq
from bayes_uq.cli.app import run
from bayes_uq.lessons import BUILDS_ON, EXPLORER, FEWEST_ROWS, PAGES, build, data, explorer, glossary
from bayes_uq.lessons.build import build_lessons, computed
from bayes_uq.lessons.ensemble_size import normal_shortfall
from bayes_uq.lessons.lesson import Setting, write_lesson

LESSONS = [name for name in PAGES if name != EXPLORER]
ROOT = Path(__file__).parents[2]
CLAIMS = runpy.run_path(str(ROOT / "benchmarks" / "lesson_claims.py"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder of all pages at the defaults, and the lessons that they were written from."""
    folder, lessons = tmp_path_factory.mktemp("lessons"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "computed", lambda name, setting: lessons.setdefault(name, computed(name, setting)))
        patch.setitem(explorer.SCENES, "gp", replace(explorer.SCENES["gp"], sizes=(40, 1000), many=60))
        patch.setitem(explorer.SCENES, "wrong", replace(explorer.SCENES["wrong"], sizes=(10, 3000)))
        build_lessons(folder)
    return folder, lessons


def text(path):
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", "", path.read_text(), flags=re.DOTALL))


def row(path, label, which=-1):
    """The numbers in a table row that begins with `label`."""
    cells = re.findall(rf"<tr><td[^>]*>{re.escape(label)}</td>(.*?)</tr>", html.unescape(path.read_text()))[which]
    return [float(found) for found in re.findall(r"-?\d+\.?\d*", re.sub(r"<[^>]*>", " ", cells))]


def printed(lesson, capsys):
    capsys.readouterr()
    exec(lesson.script, {})
    return capsys.readouterr().out.rstrip("\n")


def test_the_recipes_give_the_worked_data(sine, two_classes):
    worked = data.worked()
    pd.testing.assert_frame_equal(worked.sine, sine)
    pd.testing.assert_frame_equal(worked.two_classes, two_classes)


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(FEWEST_ROWS, 400), st.integers(2, 900))
def test_a_growing_study_keeps_its_rows_and_both_sides(seed, rows, size):
    grown = data.growing_sine(1000, seed, rows)
    pd.testing.assert_frame_equal(data.growing_sine(size, seed, rows), grown.iloc[:size])
    assert sorted(grown["y"][:rows]) == sorted(data.worked(seed, rows).sine["y"])
    assert abs(np.sign(grown["x"][:size]).sum()) <= 2 and grown["x"].is_unique


def test_the_sines_table_and_coverage(built):
    page = built[0] / "two-uncertainties.html"
    assert row(page, "true noise sd") == [0.15, 0.55, 0.35, 0.75]
    assert row(page, "aleatoric sd") == [0.140, 0.528, 0.394, 0.395]
    assert row(page, "epistemic sd") == pytest.approx([0.017, 0.067, 0.092, 1.516], abs=5e-4, rel=4e-3)
    split = uq.split(built[1]["two-uncertainties"].fits[0], {"x": [-2, 2, 0, 4]})
    for part, exact in {
        "aleatoric": [0.1415, 0.558, 0.377, 0.488],
        "epistemic": [0.0162, 0.0632, 0.0894, 1.371],
    }.items():
        error = split[f"{part}_sd_mcse"] + 0.002 * np.array(exact)  # with the rounding of both
        assert (error < 0.025 * np.array(exact)).all()
        assert (np.abs(np.subtract(row(page, f"{part} sd", 0), exact)) < 4 * error).all()
    for label, shares in {"mean": np.full(4, 0.945), "noise sd": np.array([0.70, 0.90, 0.92, 0.50])}.items():
        error = np.sqrt(shares * (1 - shares) * (1 / 500 + 1 / 200))  # by the data sets behind each side
        assert (np.abs(np.array(row(page, label)) / 100 - shares) < 3 * error).all()
    assert row(page, "noise sd, mended model") == pytest.approx([95] * 4, abs=400 * (0.95 * 0.05 / 200) ** 0.5)
    assert all(said in text(page) for said in ("checks passed", "found no misfit", "the cause was the wrong shape"))


def test_the_table_of_ensemble_sizes(built):
    page = built[0] / "ensemble-size.html"
    assert row(page, "mean estimate") == pytest.approx([0.84, 1.23, 1.42], abs=0.0051)
    assert row(page, "sd between repeats") == [0.64, 76, 0.43, 35, 0.24, 17]
    assert normal_shortfall(2) == pytest.approx(np.pi**-0.5)


def test_the_table_of_two_classes(built):
    page = built[0] / "far-from-data.html"
    assert np.delete(row(page, "ensemble: p"), 2).tolist() == [0.485, 0.912, 1]
    assert np.delete(row(page, "ensemble: sd of p"), 2).tolist() == [0.052, 0.030, 0]
    split = uq.split(built[1]["far-from-data"].fits[0], {"x1": [0, 1, 0, 20], "x2": [0, 0, 30, 30]})
    for label, key, exact in [
        ("p", "mean", [0.465, 0.909, 0.755, 1]),
        ("sd of p", "epistemic_sd", [0.0416, 0.0234, 0.357, 0]),
    ]:
        error = split[f"{key}_mcse"]
        assert (error < 0.01).all()
        assert (np.abs(np.subtract(row(page, f"posterior: {label}"), exact)) < 4 * error + 0.001).all()


def test_the_table_of_arrhenius(built):
    page = built[0] / "arrhenius.html"
    assert row(page, "exact (lognormal)") == row(page, "linearised ln k") == [1.379, 1, 0.208, 4.81]
    assert row(page, "linearised k") == [1, 1, -0.572, 2.57]
    assert row(page, "Monte Carlo, 100,000 draws") == pytest.approx([1.379, 1, 0.208, 4.81], rel=0.027)  # 4 errors
    (point,), line, new = (row(page, name) for name in ("the mean alone", "draws of the line", "draws with noise"))
    assert new[0] < line[0] < point < line[1] < new[1]


def test_the_methods_part_where_theory_says(built):
    fits = built[1]["posterior-vs-ensemble"].fits
    sds = [fit.parameters["x"].std() for fit in fits]
    apart, many, few, wrong = np.reshape(sds, (4, 3))  # each by NUTS, Laplace and the bootstrap
    assert apart[2] < apart[0] / 3 and few[1] < 0.8 * few[0]
    assert many == pytest.approx(np.full(3, (1000 * 4 / 3) ** -0.5), rel=0.1)
    assert wrong[2] > 1.25 * wrong[0] and "the bootstrap is the closer" in text(built[0] / "posterior-vs-ensemble.html")


def test_the_floor_on_mnist(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(shared)
    page = CLAIMS["rebuilt"]("irreducible-error", Setting(images=shared / "mnist.npz"), tmp_path / "page.html")
    said = text(page)
    for figures in ("125 = 25 + 100", "52.73 = 10.93", "41.80 within", "explains 21%", "for 1 (22.5)", "for 2 (50.8)"):
        assert figures in said
    assert row(page, "3")[1:] == pytest.approx([89.9, 5, 9.7, 8, 13.2], abs=0.051)
    assert row(page, "labels shuffled")[1] < 0.02 and row(page, "copies of one per label")[2] == 0
    assert 41.798 <= row(page, "network 10-256-784")[0] < 41.86 < row(page, "network 10-1-784")[0]
    assert row(page, "a random image of the label") == pytest.approx([2 * 41.798], rel=0.01)
    assert "generated here" not in said and "--images mnist.npz" in said and str(shared) not in said


def test_labels_keep_their_images_in_colour_and_past_ten(tmp_path):
    labels = np.repeat(np.arange(12), 2)
    pixels = (labels * np.tile([1.0, -1.0], 12))[:, None, None, None] * np.ones((2, 2, 3))
    np.savez(tmp_path / "own.npz", x_train=pixels, y_train=labels[:, None])
    _, page = build_lessons(tmp_path, "irreducible-error", images=tmp_path / "own.npz")
    assert [row(page, str(k))[0] for k in (2, 10, 11)] == pytest.approx([12 * 4, 12 * 100, 12 * 121])


@pytest.mark.parametrize("name", LESSONS)
def test_the_code_prints_what_the_page_says(name, built, capsys):
    lesson = built[1][name]
    assert name in CLAIMS["QUICK"] or printed(lesson, capsys) == lesson.printed  # the sweep runs the quick ones
    assert lesson.script in text(built[0] / f"{name}.html") and all(fit.passed for fit in lesson.fits)


@pytest.mark.parametrize("name", LESSONS)
def test_every_claim_holds_over_seeds_and_sizes(name, built, tmp_path):
    rebuilds = {"networks": 0, "two-uncertainties": 1, "ensemble-size": 1, "gaps": 1}.get(name)  # the slower ones
    others = [Setting(42, 50), Setting(3, FEWEST_ROWS)][:rebuilds]
    builds = [(CLAIMS["rebuilt"](name, own, tmp_path / f"{own.seed}.html"), own) for own in others]
    assert CLAIMS["faults"](name, [(built[0] / f"{name}.html", Setting()), *builds]) == []


@pytest.mark.parametrize(
    ("name", "true", "false"),
    [
        ("two-uncertainties", "The epistemic sd went from 0.0", "The epistemic sd went from 0.1"),
        ("two-uncertainties", "It changes by less than 20%", "It rises by more than 20%"),
        ("posterior-vs-ensemble", "Here the three questions have one answer.", "They differ."),
        ("groups", "Pooling helped here", "Pooling helps, but with these eight schools it did not"),
        ("curves", "the chance that K is above", "the chance that K is below"),
        ("gaps", "Only rows inside the gap", "Only 7 rows inside the gap"),
    ],
)
def test_a_false_or_unread_claim_is_caught(name, true, false, built, tmp_path):
    page, changed = built[0] / f"{name}.html", tmp_path / "page.html"
    assert true in page.read_text()
    changed.write_text(page.read_text().replace(true, false))
    assert CLAIMS["faults"](name, [(page, Setting()), (changed, Setting())])


@pytest.mark.parametrize("name", LESSONS)
def test_a_term_is_linked_where_the_prose_first_uses_it(name, built):
    page, entries = (built[0] / f"{name}.html").read_text(), (built[0] / "glossary.html").read_text()
    page = page.split("<h2>Do it yourself")[0]
    prose = " ".join(re.findall(r"<(?:p|li)>(.*?)</(?:p|li)>", re.sub(r'(?s)<div class="guess".*?</header>', "", page)))
    anchors = re.findall(r'href="glossary.html#(.*?)"', prose)
    assert len(anchors) > 3 and all(f'<dt id="{anchor}">' in entries for anchor in anchors)
    bare = re.sub(r'<a class="term".*?#(.*?)".*?</a>', r"@\1", prose)
    for term in ("posterior", "prior", "NUTS", "draw", "R-hat", "sd", "separation", "epistemic", "aleatoric", "member"):
        first = re.search(rf"(@?)\b{term}s?\b", bare, re.IGNORECASE)
        assert not first or first[1], term


def test_the_glossary_is_the_manuals_and_ships_with_the_package(built):
    manual = (ROOT / "docs" / "glossary.md").read_text()
    assert (built[0] / "glossary.html").read_text().count("<dt ") == manual.count("\n| ") - 1
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert ROOT / wheel["force-include"]["docs/glossary.md"] == Path(glossary.__file__).with_name("glossary.md")
    (marked,) = glossary.linked(["<b>Priors & a prior</b>, uq.split"])
    assert marked.startswith("&lt;b&gt;<a") and marked.endswith("Priors</a> &amp; a prior&lt;/b&gt;, uq.split")


def test_each_lesson_leads_to_the_next_and_builds_on_earlier_ones(built):
    for place, name in enumerate(LESSONS):
        assert f'rel="next" href="{list(PAGES)[place + 1]}.html"' in (built[0] / f"{name}.html").read_text()
        assert set(BUILDS_ON.get(name, ())) <= set(LESSONS[:place]) and "pip install" in text(built[0] / f"{name}.html")


def test_a_failed_fit_is_announced(built, sine_model, tmp_path):
    lesson = replace(built[1]["arrhenius"], fits=[uq.fit(sine_model, draws=100)])
    assert "nuts on 300 rows failed its checks" in text(
        write_lesson(tmp_path / "p.html", "arrhenius", lesson, Setting())
    )


def test_the_command_lists_and_builds(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(["lesson"]) == 0 and not list(tmp_path.iterdir())
    assert set(PAGES) <= set(capsys.readouterr().out.split())
    assert run(["lesson", "curves", "--seed", "2"]) == 0
    first = (page := tmp_path / "lessons" / "curves.html").read_text()
    assert run(["lesson", "curves", "--seed", "2"]) == run(["lesson", "arrhenius"]) == 0 and page.read_text() == first
    assert 'rel="next"' not in first and 'rel="next"' in page.with_stem("arrhenius").read_text()
    links = re.findall(r'href="(\S+)\.html"', page.with_stem("index").read_text())
    assert links == ["arrhenius", "curves", "glossary"] and all(page.with_stem(name).is_file() for name in links)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["network"], "Did you mean 'networks'"),
        (["all", "--rows", "39"], "from 40 to 2,000"),
        (["all", "--seed", "-1"], "A seed is"),
        (["all", "--images", "absent.npz"], "no such file"),
        (["all", "--images", "flat.npz"], "(image, height, width)"),
        (["all", "--images", "short.npz"], "There are 4 images"),
        (["all", "--images", "one.npz"], "two labels or more"),
        (["arrhenius", "--images", "one.npz"], "Only the lesson irreducible-error"),
        (["all", "-o", "mine"], "did not write it"),
    ],
)
def test_bad_input_is_refused_before_any_page(arguments, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pixels = np.arange(16.0).reshape(4, 2, 2)
    np.savez("flat.npz", x_train=pixels[:, 0], y_train=[0, 0, 1, 1])
    np.savez("short.npz", x_train=pixels, y_train=[0, 1])
    np.savez("one.npz", x_train=pixels, y_train=[0] * 4)
    (mine := tmp_path / "mine" / "index.html").parent.mkdir()
    mine.write_text("my own page")
    assert run(["lesson", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert list(tmp_path.rglob("*.html")) == [mine] and mine.read_text() == "my own page"


@contextmanager
def opened(browser, path):
    """A page that must not complain or fetch anything, and must fit a narrow screen in the end."""
    page, events = browser.new_page(viewport={"width": 1280, "height": 720}), []
    pages = tuple(own.as_uri() for own in path.parent.glob("*.html"))
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.on("request", lambda request: request.url.startswith(("data:", *pages)) or events.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate("[...document.querySelectorAll('.table')].every(t => t.scrollWidth <= t.clientWidth)")
    page.close()
    assert not events and all(own.stat().st_size < 3_000_000 for own in path.parent.iterdir())


def test_the_index_leads_to_every_page(browser, built):
    with opened(browser, built[0] / "index.html") as page:
        links = [link.get_attribute("href") for link in page.locator("a").all()]
    assert links == [f"{name}.html" for name in (*PAGES, "glossary")] and all(
        (built[0] / link).is_file() for link in links
    )


def test_every_page_shows_its_pictures_and_fits_a_telephone(browser, built):
    with opened(browser, built[0] / "glossary.html") as page:
        page.set_viewport_size({"width": 390, "height": 800})
        for name in LESSONS:
            page.goto(f"{(built[0] / name).as_uri()}.html#lesson")
            assert page.locator("main").is_visible() and page.evaluate("document.documentElement.scrollWidth") <= 390
            assert page.evaluate(
                "document.images.length > 1 && [...document.images].every(i => i.naturalWidth && i.alt)"
            )


def test_a_lesson_waits_for_a_guess_by_keyboard(browser, built):
    guess = built[1]["curves"].guess
    with opened(browser, built[0] / "curves.html") as page:
        assert page.locator("main").is_hidden()
        page.focus("#guess-1 a")
        for choice in guess.choices:
            page.keyboard.press("Enter")
            assert page.inner_text(".choice:target .badge") == ("Yes" if choice == guess.right else "No")
            page.locator(".choice:target + .choice a").focus()
        assert page.locator("main").is_visible()


def test_a_reload_keeps_the_place(browser, built):
    with opened(browser, built[0] / "groups.html") as page:
        page.click("#guess-2 a")
        page.reload()
        assert page.locator("main").is_visible() and page.locator("#guess-2 p").is_visible()
        page.click("nav a >> text=Exercise")
        page.reload()
        page.wait_for_function("() => document.querySelector(':target').getBoundingClientRect().top < innerHeight")
        assert page.locator("main").is_visible()


def ratios(scene, method, x, field="many"):
    """Along the sizes."""
    at = explorer.GRID["x"].tolist().index(x)
    return np.array([size["ensembles"][method][field] for size in scene["sizes"]])[..., at]


def test_the_explorer_parts_too_few_rows_from_too_few_members(built):
    results = json.loads(re.search(r'id="results">(.*?)</script>', (built[0] / "explorer.html").read_text())[1])
    good, wrong, gp = results["scenes"].values()
    rows = np.array([size["rows"] for size in good["sizes"]])
    assert rows[0] == 10 and not any(any(size["problems"].values()) for size in [*good["sizes"], *gp["sizes"]])
    # With 4 coefficients and flat priors, the posterior's variance has RSS / (n - 7), and the mode's RSS / (n - 1).
    assert ratios(good, "parametric-bootstrap", 2) == pytest.approx(np.sqrt((rows - 7) / (rows - 1)), abs=0.08)
    for method in results["methods"]:
        many = ratios(good, method, 2)
        assert abs(np.log(many[0])) > 0.3 and np.abs(many[rows >= 300] - 1).max() < 0.1
        low, high = ratios(good, method, 2, "scatter")[-1].T / many[-1]
        count = np.array(results["members"])
        assert np.transpose([low, high]) == pytest.approx(
            np.sqrt(chi2.ppf([0.05, 0.95], count[:, None] - 1) / count[:, None]), abs=0.15
        )
    assert ratios(wrong, "bootstrap", -2)[-1] < 0.5 and ratios(wrong, "bootstrap", 2)[-1] > 1.2
    assert ratios(wrong, "parametric-bootstrap", -2)[-1] == pytest.approx(1, abs=0.08)
    assert (ratios(gp, "bootstrap", 0) < 0.7).all()


@pytest.mark.parametrize("seed", [1, 2])
def test_the_explorers_trend_with_other_data(seed):
    scene = explorer.computed_scene(replace(explorer.SCENES["good"], sizes=(10, 1000)), Setting(seed, 45))
    assert [size["rows"] for size in scene["sizes"]] == [10, 45, 1000]
    for method in explorer.SCENES["good"].methods:
        few, _, many = np.abs(np.log([size["ensembles"][method]["many"] for size in scene["sizes"]])).mean(axis=1)
        assert many < 0.08 and few > 3 * many


def shown(page, name):
    return [float(found) for found in re.findall(r"sd ([\d.]+)", page.inner_text(f"#{name}-sds"))]


def expected(fit, x):
    split = uq.split(fit, {"x": [x]}).iloc[0]
    return pytest.approx(split[["aleatoric_sd", "epistemic_sd"]].tolist(), rel=0.006, abs=2e-4)


def test_each_control_moves_by_keyboard_and_shows_the_products_split(browser, built):
    @cache
    def fitted(scene, rows, method="nuts", draws=None):
        return uq.fit(uq.Model(explorer.CUBIC, explorer.SCENES[scene].rows(rows, 0)), method, draws)

    def check(page, rows, members, x, scene="good", method="bootstrap"):
        many = fitted(scene, rows, method, explorer.SCENES[scene].many)
        chosen = uq.Fit(many.model, many.theta[:, members])
        assert shown(page, "ensemble") == expected(chosen, x)
        assert shown(page, "posterior") == expected(fitted(scene, rows), x)
        own, many, few = map(float, re.findall(r"\d+\.\d\d", page.inner_text("#reading")))
        assert [own, many * few] == pytest.approx([shown(page, "ensemble")[1] / shown(page, "posterior")[1]] * 2, 0.03)
        assert page.locator("#ensemble .member").count() == len(chosen)
        assert page.get_attribute("#posterior .rows", "d").count("M") == rows

    with opened(browser, built[0] / "explorer.html") as page:
        assert page.evaluate("document.getElementById('reading').getBoundingClientRect().bottom") <= 720
        check(page, 10, slice(20), 2)
        for key, *state in [
            ("End", 3000, slice(20), 2),
            ("End", 3000, slice(50), 2),
            ("End", 3000, slice(50), 4.2),
            ("ArrowDown", 3000, slice(50), 4.2, "wrong"),
            ("ArrowDown", 3000, slice(50), 4.2, "wrong", "parametric-bootstrap"),
            ("Enter", 3000, slice(50, 100), 4.2, "wrong", "parametric-bootstrap"),
        ]:
            page.keyboard.press("Tab")
            page.keyboard.press(key)
            check(page, *state)
        before = page.inner_html("main")
        page.reload()
        assert page.inner_html("main") == before
        page.uncheck("#truth")
        page.select_option("#scene", "gp")
        assert page.input_value("#method") == "bootstrap" and not page.locator(".truth").count()
        assert page.get_attribute("#rows", "aria-valuetext") == "1,000" and "outside" in page.inner_text("#input-shown")


def test_the_ends_of_the_sliders_draw_finite_figures(browser, built):
    with opened(browser, built[0] / "explorer.html") as page:
        page.goto(f"{page.url}#scene=none&method=none&rows=-3&first=x&members=99")
        page.reload()
        for scene in explorer.SCENES:
            page.select_option("#scene", scene)
            for slider in ("rows", "input", "members"):
                for key in ("End", "Home"):
                    page.press(f"#{slider}", key)
                    assert not re.search("NaN|Infinity|undefined", page.inner_html("main"))
        assert page.inner_text("#rows-shown") == "40" and page.locator("#ensemble .member").count() == 2
