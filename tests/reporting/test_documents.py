import html
from dataclasses import replace

import pytest

import bayes_uq as uq
from bayes_uq.analysis.checking.scores import MODEL
from bayes_uq.analysis.comparison import assemble
from bayes_uq.analysis.findings import COMPUTATION, reference_line
from bayes_uq.document import Brief, Document, Figures, Findings, OnPage, Result, Section, Table
from bayes_uq.fits.checks import at_most

AWKWARD = "<b>[red]:smile:{0}\x1b"


class Stated(Result):
    def __init__(self, *parts):
        self.parts = parts

    def document(self):
        return Document("Title", sections=[Section("Section", self.parts), Section("Empty", [Figures([]), ""])])


@pytest.fixture(scope="module")
def line(sine):
    return uq.fit(uq.Model("y ~ x", sine))


def test_every_rendering_has_the_same_sentences(line, tmp_path):
    for result in (assemble([line]), uq.score(line), uq.prior_predictive(line.model), uq.grade(line, line)):
        sentences = [sentence for said in result.findings().values() for sentence in said]
        page = uq.report(result, tmp_path / "r.html").read_text()
        for shown in (repr(result), html.unescape(result._repr_html_()), html.unescape(page)):
            assert sentences and all(sentence in shown for sentence in sentences)


def test_parts_are_made_only_where_they_are_shown(tmp_path):
    made = []
    result = Stated(Findings("Q?", ["A."]), OnPage(lambda: [made.append("page")]), Brief(lambda: [made.append("text")]))
    assert result.findings() == {"Q?": ["A."]} and not made
    assert "Empty" not in repr(result) + result._repr_html_() and made == ["text", "text"]
    assert "Empty" not in uq.report(result, tmp_path / "r.html").read_text() and made[2:] == ["page"]


def test_text_stays_text(tmp_path):
    result = Stated(AWKWARD, Table({AWKWARD: [AWKWARD]}, AWKWARD))
    assert repr(result).count(r"<b>[red]:smile:{0}\x1b") == 3 and "\x1b" not in repr(result)
    for shown in (result._repr_html_(), uq.report(result, tmp_path / "r.html").read_text()):
        assert shown.count("&lt;b&gt;[red]:smile:{0}") == 4 and "<b>" not in shown


def test_a_wide_table_keeps_every_figure_whole():
    columns = {"name": ["n" * 70, "b"]} | {f"c{k}": [1000 + k, 2000 + k] for k in range(20)}
    text = Stated(Table(columns)).document().text(50)
    assert max(map(len, text.splitlines())) <= 50
    assert all(f"{base + k:,}" in text for base in (1000, 2000) for k in range(20))


def test_an_exact_sampler_of_any_name_keeps_psis_loo(line):
    mine = replace(line, method="mine", checks=(at_most("drift", 0, 1),))
    result = assemble([mine])
    assert result.model_fit.source == "PSIS-LOO" and result.findings()[MODEL] == assemble([line]).findings()[MODEL]
    assert result.findings()[COMPUTATION][0] == "MINE passed its checks, so it can serve as the reference."
    assert uq.rank_models({"a": mine, "b": line})["difference"].eq(0).all()


def test_a_failed_reference_without_chains_is_not_taken_on_trust(line):
    laplace = uq.fit(line.model, "laplace")
    assert "taken on trust" in reference_line(laplace)
    assert "FAILED" in reference_line(replace(laplace, checks=(at_most("drift", 2, 1),)))


def test_data_outside_the_quoted_range_are_not_called_usual(line):
    check = uq.prior_predictive(line.model)
    assert "wide enough" in repr(check)
    assert "makes them unusual" in repr(replace(check, table=check.table.assign(chance=0.03)))


def test_a_flat_prior_moves_nothing(sine):
    table = uq.prior_sensitivity(uq.fit(uq.Model("y ~ x", sine, priors="flat")))
    assert (table["prior"] < 0.01).all() and (table["likelihood"] > 0.05).all()
