"""What a reader meets first, and whether every page fits a desk's screen, a phone and a sheet of paper."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_uq as uq
from bayes_uq.analysis.comparison import assemble
from bayes_uq.analysis.sections.estimates import split_parts
from bayes_uq.document import Alert, Badge, Document, Result, Section, Table, WithError
from bayes_uq.fits.checks import at_most

OVERFLOW = (Path(__file__).parent / "overflow.js").read_text().split("\n", 1)[1].strip()
REGIONS = [f"{name}특별자치도" for name in "가나다라마바사아자차카타파하거너더"]
SCHOOLS = [f"Secondary school {how}, with a vocational diploma" for how in ("completed", "not completed")]


@pytest.fixture(scope="module")
def wide():
    """Many predictors, with 17 Korean levels and two long ones."""
    rng, rows = np.random.default_rng(1), 400
    data = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["age", "weight", "blood_pressure_at_admission", "dose"])
    data = data.assign(지역=rng.choice(REGIONS, rows), school=rng.choice(SCHOOLS, rows))
    data["died"] = np.where(data["age"] + rng.logistic(size=rows) > 0, "yes", "no")
    return uq.compare(uq.Model(f"died ~ {' + '.join(data.columns[:-1])}", data), ["meanfield"], draws=2000)


@pytest.fixture(scope="module")
def bent(sine):
    return uq.compare(uq.Model("y ~ x", sine), ["laplace"], draws=2000)


class Tables(Result):
    def document(self):
        cells = [-12345.678, WithError("0.12345", "0.0001"), Badge("too narrow"), "W" * 15, "n" * 90, REGIONS[0]]
        tables = [Table({f"column {k}": [cell] * 2 for k in range(count)}) for cell in cells for count in range(1, 15)]
        return Document("Tables", sections=[Section(f"Part {k}", tables[k::3]) for k in range(3)])


@pytest.fixture(scope="module")
def pages(wide, bent, sine_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    results = {"wide": wide, "tables": Tables()}
    results["ranking"] = uq.rank_models({"a straight line": bent.first, "a curve": sine_model})
    return {name: uq.report(result, folder / f"{name}.html") for name, result in results.items()}


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize("engine", ["in_chromium", "in_firefox"])
def test_nothing_is_cut_or_scrolls(request, pages, engine, width):
    evaluate = request.getfixturevalue(engine)
    assert evaluate(pages["ranking"], width, "innerWidth") == width
    assert {name: evaluate(path, width, OVERFLOW) for name, path in pages.items()} == dict.fromkeys(pages, [])


def test_the_guard_sees_a_table_that_is_too_wide(in_chromium, pages, tmp_path):
    (path := tmp_path / "r.html").write_text(pages["tables"].read_text().replace(" least-", " no-"))
    assert in_chromium(path, 390, OVERFLOW)[0].startswith("cut")


def test_answers_come_first_and_the_evidence_is_folded_but_prints(browser, pages, pdftotext):
    with browser.new_page(viewport={"width": 1280, "height": 800}, color_scheme="dark") as page:
        page.goto(pages["wide"].as_uri())
        titles = page.locator("h2").all_text_contents()
        assert titles[:3] == ["Can this be trusted?", "What was found?", "Which method should be used?"]
        assert not page.get_by_text("noise floor").first.is_visible()
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 25, 30)"
        printed = " ".join(pdftotext(page.pdf(prefer_css_page_size=True)).split())
        assert all(title in printed for title in titles) and "The fingerprint of the data" in printed
        page.get_by_role("link", name="Model and provenance").click()
        assert page.get_by_text("The fingerprint of the data").is_visible()
        assert page.evaluate("scrollY") > 500 and 0 <= page.locator("nav").bounding_box()["y"] < 50
    assert pages["wide"].stat().st_size < 3_000_000


def test_readers_see_baselines_and_every_numbered_row(wide, pages):
    page = re.sub(r'src="[^"]*"', "", pages["wide"].read_text())
    for shown in (page, repr(wide), wide._repr_html_(), wide.methods_paragraph()):
        assert "[T." not in shown and REGIONS[0] in shown
    assert all(f"{level} vs {REGIONS[0]}" in page for level in REGIONS[1:]) and "odds ratio" in repr(wide)
    named = set(re.findall(r"(?:input|training row) \d+", page))
    keys = "".join(re.findall(r"<figure>(?:(?!<figure>).)*?The values of each numbered", page, re.S))
    assert len(named) > 9 and named <= set(re.findall(r"(?:input|training row) \d+", keys))


def banners(result):
    return [part.text for part in result.document().lead if isinstance(part, Alert)]


def test_only_a_misfit_or_a_failure_gets_a_banner(wide, bent):
    (said,) = banners(bent)
    assert said.startswith("The model does not fit everywhere. It shows curvature") and repr(bent).startswith(said)
    assert "posterior? Yes, for NUTS." in repr(bent) and "data? No: curvature." in repr(bent)
    assert not banners(wide) and "No misfit found" in repr(wide)
    for fit in bent.fits.values():
        failed = assemble([replace(fit, checks=(at_most("drift", 2, 1),))])
        assert "FAILED" in banners(failed)[0] and "posterior? No: " in repr(failed)
    alone = repr(assemble([bent.fits["laplace"]]))
    assert "posterior? Not known." in alone and "data? Not checked." in alone


def test_the_methods_paragraph_is_true_of_its_fit(wide, bent):
    said, fit = wide.methods_paragraph(), wide.first
    assert "Bernoulli family, logit link), to 400 rows" in said and "died = yes" in said and "odds ratios" in said
    assert "4 chains of 500 draws" in said and f"R-hat was {fit.checks[0].value:.3f}" in said
    assert "found no misfit" in said and "default priors" in said and f"bayes_uq {uq.__version__}" in said
    assert "does not fit" in bent.methods_paragraph()
    verdicts = {"parameters": "agrees", "joint": "too narrow", "predictions": "borderline"}
    mixed = replace(wide, grades={"meanfield": replace(wide.grades["meanfield"], verdicts=verdicts)})
    assert (
        "meanfield agreed on the parameters; it was outside that tolerance on the joint distribution; it was not shown "
        "to agree on the predictions." in mixed.methods_paragraph()
    )
    other = uq.methods_paragraph(uq.fit(uq.Model("y ~ x", bent.model.data, priors="flat"), "bootstrap", 50))
    assert "50 members" in other and "was not checked" in other
    assert not any(words in other for words in ("NUTS", "R-hat", "default", "baseline"))
    failed = uq.methods_paragraph(replace(fit, checks=(at_most("drift", 2, 1),)))
    assert "FAILED" in failed and "R-hat" not in failed


def test_a_certain_class_far_away_has_few_digits_and_one_piece_of_advice(classes_model):
    result = assemble([uq.fit(classes_model)], {"x1": [0, 20], "x2": [0, 30]})
    (table, *_) = (own for name, own in result.document().tables().items() if name == "the-split")
    assert table.texts()["probability"][1] == "> 0.9999"
    for shown in (repr(result), str(table.texts())):
        assert not re.search(r"\d{8}|e-[1-9]", shown)
    assert "do not use it" in repr(result) and not re.search("Rely on|use the intervals|dominate [a-z]+_", repr(result))


def test_a_figure_that_is_held_fixed_shows_no_rounding(sine):
    fit = uq.fit(uq.Model("y ~ s(x)", sine), "empirical-bayes", draws=200)
    tables = assemble([fit], estimands=["log(sigma) + 1"])
    shown = [tables.tables()["estimands"], *(part for part in split_parts(tables) if isinstance(part, Table))]
    assert len(shown) > 1 and not re.search(r"\d{8}", str([table.texts() for table in shown]))


def test_a_ranking_is_a_table_and_a_report(bent, sine_model, pages):
    ranking = uq.rank_models({"one": bent.first, "two": bent.first})
    assert isinstance(ranking, pd.DataFrame) and type(ranking[["elpd"]]) is pd.DataFrame
    assert "cannot tell it from" in repr(ranking) and "clearly" not in repr(ranking)
    assert "a curve predicts left-out rows clearly better than a straight line" in pages["ranking"].read_text()
    failed = uq.rank_models({"one": bent.first, "two": replace(bent.first, checks=(at_most("drift", 2, 1),))})
    assert "FAILED" in banners(failed)[0] and "No model can be called the best" in repr(failed)


def test_outside_draws_take_estimands():
    rng = np.random.default_rng(0)
    exact, narrow = ({"b": rng.normal(0, sd, 4000), "c": rng.normal(size=4000)} for sd in (0.3, 0.1))
    result = uq.compare_draws(pd.DataFrame(narrow), pd.DataFrame(exact), estimands=["exp(b)", "exp(c / 4)"])
    (grade,) = result.grades.values()
    assert (grade.verdicts["exp(b)"], grade.verdicts["exp(c / 4)"]) == ("too narrow", "agrees")
