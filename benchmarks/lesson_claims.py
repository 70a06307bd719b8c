"""Rebuild the lessons over seeds and sizes, and hold every claim in their prose against their figures.

    python benchmarks/lesson_claims.py [SEEDS [LESSON ...]]

It reads the finished pages, as a student does, and shares no arithmetic with the code that wrote them. A sentence that
differs between two builds of a lesson, and that no check here has read, counts as a fault too.
"""

import html
import io
import math
import re
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.optimize import curve_fit

from bayes_uq.lessons import data
from bayes_uq.lessons.build import computed
from bayes_uq.lessons.lesson import Setting, write_lesson

SIZES = (40, 50, None, 120, 2000, 41, 200, 600)  # taken in turn, one for each seed
NUMBER = r"-?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e[-+]\d+)?%?"


class Shown(float):
    """A number as it is printed, which knows how far rounding may have moved it."""

    def __new__(cls, text):
        digits, _, power = text.rstrip("%").replace(",", "").partition("e")
        scale = 10.0 ** int(power or 0) / (100 if "%" in text else 1)
        self = super().__new__(cls, float(digits) * scale)
        self.rounding = 0.5 * 10.0 ** -len(digits.partition(".")[2]) * scale
        return self


def same(shown, expected, slack=0.012):
    """Up to its own rounding, and that of the three-digit figures from which `expected` comes."""
    for one, other in zip(*(own if isinstance(own, list) else [own] for own in (shown, expected)), strict=True):
        assert abs(one - other) <= 1.001 * one.rounding + slack * abs(other), f"{one} is shown, but {other} follows"


def plain(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


class Page:
    def __init__(self, path, setting):
        whole = re.sub(r"<style>.*?</style>", "", path.read_text(), flags=re.DOTALL).split("<h2>Do it yourself")[0]
        self.setting, self.read = setting, set()
        self.right = plain(re.search(r'>([^<]*)</a>\s*<p><span class="badge good">Yes', whole)[1])
        prose = re.sub(r'<span class="badge \w+">(Yes|No)</span>|<p class="alert".*?</p>', "", whole)
        blocks = [plain(block) for _, block in re.findall(r"<(p|li)\b[^>]*>(.*?)</\1>", prose)]
        self.sentences = list(dict.fromkeys(own for block in blocks for own in re.split(r"(?<=[.?]) (?=\D)", block)))
        self.tables, self.captions = [], []
        for table, caption in re.findall(r"<tbody>(.*?)</tbody>(.*?)</figure>", whole, re.DOTALL):
            rows = [list(map(plain, re.findall(r"<td.*?</td>", row))) for row in table.split("</tr>")[:-1]]
            self.tables.append({row[0]: [n for cell in row[1:] for n in numbers(cell) or [cell]] for row in rows})
            self.captions.append(numbers(plain(caption)))
        assert not re.search(r"\b(nan|inf)\b|–", plain(whole)), "a figure is missing"

    def says(self, words):
        """The numbers at each # in the first sentence with these words, or None. A * stands for any words."""
        pattern = re.escape(words).replace(r"\#", f"({NUMBER})").replace(r"\*", ".*?")
        for sentence in self.sentences:
            if found := re.search(pattern, sentence):
                self.read.add(sentence)
                return [Shown(text) for text in found.groups()]
        return None

    def claim(self, words, *expected, slack=0.012):
        found = self.says(words)
        assert found is not None, f"it does not say {words!r}"
        if expected:
            try:
                same(found, list(expected), slack)
            except AssertionError as fault:
                raise AssertionError(f"{words!r}: {fault}") from None
        return found

    def only_if(self, true, words):
        assert (self.says(words) is not None) == bool(true), f"{words!r} should{' not' * (not true)} be said"

    def guess(self, value, ranges):
        """The choice that is marked right states a range, which must hold the value."""
        low, high = next(ends for words, ends in ranges.items() if self.right.startswith(words))
        assert 0.985 * low <= value <= 1.015 * high, f"{self.right!r} is marked right for {value}"


def numbers(text):
    return [Shown(found) for found in re.findall(NUMBER, text)]


def two_uncertainties(page):
    growth, posterior, ensemble, held = page.tables
    rows, (first, _, last) = page.setting.rows or 300, growth.values()
    page.claim("The data are # simulated rows", rows, slack=0)
    page.claim(f"ours are {'flat' if rows >= 200 else 'weak'}")
    for aleatoric, epistemic, total in growth.values():
        same(total, math.hypot(aleatoric, epistemic))
    for k, words in enumerate(["The aleatoric sd went", "The epistemic sd went", "It goes"]):
        page.claim(f"{words} from # to #", first[k], last[k], slack=0)
    assert last[1] < first[1], "more rows did not lower the epistemic sd"
    ranges = {"It falls by more": (0, 0.5), "It falls": (0.5, 0.8), "It changes": (0.8, 1.2), "It rises": (1.2, 1e9)}
    page.guess(last[2] / first[2], ranges)
    for x, k, advice in [(2, 1, None), (0, 2, "measure here"), (4, 3, "do not use this")]:
        noise, doubt = posterior["aleatoric sd"][k], posterior["epistemic sd"][k]
        (share,) = page.claim(f"At x = {x}, *, # of the variance is epistemic", doubt**2 / (doubt**2 + noise**2))
        page.claim(f"The advice is “*{advice or ('measure better' if share < 0.5 else 'measure here')}”")
    ratios = np.divide(ensemble["epistemic sd"], posterior["epistemic sd"])
    page.claim("its epistemic sd is from # to # times", ratios.min(), ratios.max())
    before, after = min(held["noise sd"][:2]), min(held["noise sd, mended model"][:2])
    page.claim("the coverage of the noise sd is as low as #", before, slack=0)
    page.claim("the lower of the two is #", after, slack=0)
    page.only_if(before > 0.895, "the wrong shape does little harm")
    page.only_if(before > 0.895, "More rows narrow the intervals")
    page.only_if(before < 0.895 < after, "the cause was the wrong shape")
    page.only_if(max(before, after) < 0.895, "they fall short even with the right shape")
    page.says("That happens with few rows")
    assert after > 0.895 or rows <= 150, "few rows are blamed, but there are many"
    page.claim("Those checks "), page.claim("It found * misfit")
    page.claim("the aleatoric sd is # and the epistemic sd #", *first[:2], slack=0)
    page.claim("afresh with # rows * or # from", rows, 4 * rows, slack=0)
    page.claim("the old instrument gives about #", math.hypot(first[0], first[1] / 2))
    page.claim("halves both parts, and gives about #", first[2] / 2)


def posterior_vs_ensemble(page):
    rows = page.setting.rows or 1000
    for table in page.tables:
        for _, sd, ratio, word in (table["laplace"], table["bootstrap"]):
            same(ratio, sd / table["nuts"][1])
            assert word == ("narrower" if ratio < 0.895 else "wider" if ratio > 1.105 else "similar")
    apart, many, few, wrong = ({name: row[1:3] for name, row in table.items()} for table in page.tables)
    page.claim("Its sd is #, and the posterior's is #", apart["bootstrap"][0], apart["nuts"][0], slack=0)
    page.guess(apart["bootstrap"][1], {"Much surer": (0, 0.5)})
    page.claim("The bootstrap's sd is # times the posterior's.", apart["bootstrap"][1], slack=0)
    page.claim("Take # rows", rows), page.claim("Again # rows", rows)
    off = [name for name in ("laplace", "bootstrap") if abs(many[name][1] - 1) > 0.105]
    page.only_if(not off, "have one answer")
    page.only_if("laplace" in off, "not yet enough: Laplace")
    page.only_if("bootstrap" in off, "not yet enough: *bootstrap")
    page.only_if(off, "Such differences fade")
    page.claim(
        "Here Laplace's sd is # times the posterior's, and the bootstrap's #", few["laplace"][1], few["bootstrap"][1]
    )
    assert max(apart["laplace"][1], few["laplace"][1]) < 0.9, "Laplace is called too sure"
    x = np.linspace(-2, 2, rows)
    true = math.sqrt((x**2 * (0.2 + x**2 / 2) ** 2).sum()) / (x**2).sum()
    same([page.captions[1][0], page.captions[3][0]], [(x**2).sum() ** -0.5, true])
    lead = abs(wrong["nuts"][0] - true) - abs(wrong["bootstrap"][0] - true)
    closer = "" if abs(lead) < 0.01 * true else "bootstrap" if lead > 0 else "posterior"
    page.claim(f"The bootstrap's sd is # times the posterior's, and *{closer} is the closer", wrong["bootstrap"][1])
    page.only_if(page.says("the posterior is the closer") is not None, "an accident of these rows")
    page.claim("collect # rows in place of #", 4 * rows, rows)
    page.claim("halve both, to about # and #", wrong["nuts"][0] / 2, wrong["bootstrap"][0] / 2)


def ensemble_size(page):
    means, scatter, shares, theory = page.tables[0].values()
    page.claim("The data are # simulated rows", page.setting.rows or 300)
    _, limit, under, *_ = page.claim("An ensemble of # gives #, and # of the #")
    same(shares, [mean / limit for mean in means])
    same(theory, [0.564, 0.841, 0.962])
    page.claim("It varies by # of its mean", scatter[3], slack=0)
    same(scatter[3], scatter[2] / means[1], 0.06)
    page.guess(scatter[3], {"By under": (0, 0.05), "By 5%": (0.05, 0.2), "By 20%": (0.2, 1), "By over": (1, 1e9)})
    low, high = page.claim("runs it went from # to #")
    assert low < means[1] < high and (under < 100) == (high > limit) and under > 0
    page.claim("With 2 members the average is #", shares[0], slack=0)
    assert shares[0] < 0.9 and scatter[1] > scatter[5], "a small ensemble is called too sure, and unsteady"
    needed, error = page.claim("this problem takes # ± # members")
    assert needed + 3 * error > 40, "the rule is called hopeful"


def far_from_data(page):
    figures, support = page.tables
    p, sd = figures["posterior: p"], figures["posterior: sd of p"]
    rows = data.worked(page.setting.seed, page.setting.rows).two_classes
    page.claim("These # simulated points", len(rows))
    page.claim(f"priors that are {'flat' if len(rows) >= 200 else 'weak'}")
    page.claim("# sds of a cloud", np.hypot(rows["x1"] - 20, rows["x2"] - 30).min())
    page.claim("the probability #, with an sd of #", p[3], sd[3], slack=0)
    page.guess(sd[3], {"Next": (0, 0.05), "Some": (0.05, 0.25), "A great": (0.25, 0.5)})
    page.claim("on the true boundary, the sd of p is #", sd[2], slack=0)
    side, draws = page.claim("30), # of the # draws put")
    assert abs(side / draws - p[3]) < 0.03
    if abs(sd[3] - 0.05) > 0.001:
        page.only_if(sd[3] > 0.05, "the wedge is wide enough")
    if aside := page.says("Distance is not the cause: * p is # with an sd of #"):
        assert aside[1] < sd[3]
    assert [row[0] != "inside" for row in support.values()] == [False, False, True, True]
    page.claim("It marks (0, 30) and (20, 30) as away")
    for place, k in [("(0, 0)", 0), ("(0, 30)", 2)]:
        page.claim(f"At {place} it is #² / (# × #) = #", sd[k], p[k], 1 - p[k], sd[k] ** 2 / (p[k] * (1 - p[k])))
    if sd[2] != sd[0]:
        page.only_if(sd[2] > sd[0], "Only the first has rows around it")
        page.only_if(sd[2] < sd[0], "the posterior is sure, and wrong")
    assert sd[2] > sd[0] or abs(p[2] - 0.5) > 0.4


def gaps(page):
    sds, gap, _ = page.tables
    page.claim("These # simulated rows", page.setting.rows or 100)
    rise = [far / near for near, far in sds.values()]
    page.claim("multiplied by #, the ensemble's by # and the Gaussian process's by #", *rise)
    assert rise[2] > max(rise[:2]), "the polynomial and its ensemble are called the rigid ones"
    page.claim("It is # in the gap and # at", *sds["polynomial"][::-1], slack=0)
    page.guess(rise[0], {"Under": (0, 3), "3 to": (3, 10), "Over": (10, 1e9)})
    for table, x in zip(page.tables[1:], (0, 4), strict=True):
        for mean, sd, miss in table.values():
            assert (
                abs(miss - abs(mean - math.sin(x) - math.cos(2.5 * x) / 2) / sd)
                < 0.06 + 0.012 * miss + mean.rounding / sd
            )
    mean, sd, miss = gap["polynomial"]
    page.claim("The polynomial misses by # sds", miss, slack=0)
    assert miss > 2, "the polynomial's curve is called wrong"
    page.claim("“inside” at x = 2, “gap” at x = 0 and “outside” at x = 4")
    page.claim("The sd halves, to #, and the miss stays #", sd / 2, abs(mean - 0.5))
    page.claim("That is # sds", 2 * abs(mean - 0.5) / sd)


def groups(page):
    schools, parts, widths = page.tables
    pupils, own, pull, estimate, truth = np.transpose(list(schools.values()))
    rows = data.schools(page.setting.seed, page.setting.rows)
    same([row[1] for row in schools.values()], list(rows.groupby("school")["score"].mean()), 0)
    page.claim("# pupils in eight schools", page.setting.rows or 80, slack=0)
    page.claim("School A has only # of the pupils, and their mean is #", pupils.min(), own[0], slack=0)
    (overall,) = page.claim("The overall mean is about #")
    assert (np.diff(pull) <= 0).all() and np.abs(own + pull * (overall - own) - estimate).max() < 1
    page.claim("Its pull is #, and its estimate #", pull[0], estimate[0], slack=0)
    page.guess(pull[0], {"Under": (0, 0.1), "10%": (0.1, 0.4), "40%": (0.4, 0.9), "Over": (0.9, 1)})
    page.claim("School A is pulled # of the way, and school H #", pull[0], pull[-1], slack=0)
    errors = page.claim("miss the truth by # and the estimates by #")
    assert np.allclose(errors, np.sqrt(np.square([own - truth, estimate - truth]).mean(axis=1)), atol=0.1)
    if errors[0] != errors[1]:
        page.only_if(errors[1] < errors[0], "Pooling helped here")
        page.only_if(errors[1] > errors[0], "with these eight schools it did not")
    for *each, total in parts.values():
        same(total, math.hypot(*each))
    assert parts["A"][1] == parts["H"][1] == 0 < parts["new"][1]
    page.claim("In a new school, # of the variance", (parts["new"][1] / parts["new"][3]) ** 2, slack=0.02)
    plugged, _, high = page.claim("takes τ = #, * runs from # to #")
    assert high > plugged, "the posterior is said to allow for larger values"
    page.only_if(plugged == 0, "treats all the schools as identical")
    ratios = np.divide(widths["plug-in"], widths["posterior"])
    page.claim("interval is # as wide * school's mean #", *ratios)
    assert (ratios < 1).all(), "the plug-in is said to leave something out"
    sigma, tau = page.claim("Take σ = # and τ = #", *parts["new"][:2], slack=0.05)
    share = 1 / (1 + 4 * (tau / sigma) ** 2)
    page.claim("The pull is * = #, which leaves # points", share, 12 * (1 - share))
    (needed,) = page.claim("or # pupils")
    assert 1 / (1 + needed * (tau / sigma) ** 2) <= 0.10001 and 1 / (1 + (needed - 1) * (tau / sigma) ** 2) >= 0.09999


def curves(page):
    shares = []
    for table, (estimate, se), top, words in zip(
        page.tables, page.captions, (1, 10), ("as far above the estimate", "as far above as below"), strict=True
    ):
        rows = data.enzyme(top, page.setting.seed)
        best, covariance = curve_fit(lambda c, v, k: v * c / (k + c), rows["conc"], rows["rate"], [200, 1])
        error = covariance[1, 1] ** 0.5
        same([estimate, se], [best[1], error])
        assert np.allclose(
            table["linearised"][:2], best[1] + 2.228 * error * np.array([-1, 1]), atol=0.02 * error + 0.01
        )
        low, high = table["posterior"][:2]
        (arms,) = page.claim(f"reaches # times {words}", (high - estimate) / (estimate - low), slack=0.06)
        shares.append((se / estimate, arms))
    assert shares[0][0] > shares[1][0] and shares[0][1] > shares[1][1] > 0.9, "the first is called the lopsided one"
    page.claim("has gone from # of the estimate to #", shares[0][0], shares[1][0])
    (low, high, below, above), (estimate, se) = page.tables[0]["linearised"], page.captions[0]
    page.claim(
        "gives K = #, with a standard error of # and a 95% interval from # to #", estimate, se, low, high, slack=0
    )
    page.claim("the chance that K is above #", high, slack=0)
    page.claim("It is #, and the chance that K is below the interval is #", above, below, slack=0)
    page.guess(above, {"Under": (0, 0.01), "1%": (0.01, 0.04), "Over": (0.04, 1)})
    page.only_if(low < 0, "allows a negative K")
    factor = math.exp(2.23 * se / estimate)
    page.claim("gave K = # with a standard error of #", estimate, se, slack=0)
    page.claim("r = #, so the factor is #", se / estimate, factor)
    exact = page.tables[0]["posterior"][:2]
    page.claim("runs from # to #, and the posterior's from # to #", estimate / factor, estimate * factor, *exact)


def arrhenius(page):
    ways, passed = page.tables
    rt = 8.314462618e-3 * 300
    s, wider = 2 / rt, 5 / rt
    exact = [math.exp(s**2 / 2), 1, math.exp(-1.96 * s), math.exp(1.96 * s)]
    for name, slack in [("exact (lognormal)", 0.001), ("linearised ln k", 0.001), ("Monte Carlo, 100,000 draws", 0.03)]:
        same(ways[name], exact, slack)
    page.claim("between # and # times its value", *exact[2:])
    page.guess(exact[3], {"Not even": (4, 1e9)})
    page.claim("The linearised interval starts at #", 1 - 1.96 * s)
    page.claim("# of the draws lie above it", math.erfc(math.log(1 + 1.96 * s) / s / 2**0.5) / 2, slack=0.04)
    page.claim("passes RT / 1.96 = # kJ/mol, which is #", rt / 1.96, rt / 1.96 / 80)
    page.claim("The interval is * from # to #", math.exp(-1.96 * wider), math.exp(1.96 * wider))
    page.claim("The mean is * = # times", math.exp(wider**2 / 2))
    (_, point), (_, *line), (_, *new) = passed.values()
    assert new[0] < line[0] < point < line[1] < new[1]


def irreducible_error(page):
    pupils, labels, controls, models, losses = page.tables
    assert pupils["all"] == [125, 25, 100]
    page.guess(100, {"To about 100": (100, 100)})
    total, between, within = controls["as they are"]
    page.claim("These # images", page.setting.rows or 1200)
    page.claim("their variance is # = # between the labels + # within", total, between, within)
    page.claim("The label explains #", between / total)
    spread = {name: row[0] for name, row in labels.items()}
    low, high = min(spread.values()), max(spread.values())
    ends = [[name for name in spread if spread[name] == end] for end in (low, high)]
    assert [low, high] in [page.says(f"lowest for {a} (#) and highest for {b} (#)") for a in ends[0] for b in ends[1]]
    (count,) = page.claim("For # of the 4 labels")
    assert sum(r[1] > r[2] for r in labels.values()) <= count <= sum(r[1] >= r[2] for r in labels.values())
    assert controls["labels shuffled"][1] < between / 2 and controls["copies of one per label"][2] == 0
    (floor,) = page.claim("the variance within labels, #", within)
    *networks, mean, sampled = (row[0] for row in models.values())
    assert min(networks) >= mean == floor
    assert abs(page.claim("ends # above the floor")[0] - (networks[-1] - floor)) < 0.002
    page.claim("takes the squared error to #", sampled)
    assert sampled > 1.3 * floor
    best, fitted, true = (row[0] for row in losses.values())
    page.claim("the best run is # above", best - fitted, slack=0.03)
    assert page.captions[-1][1] < true < page.captions[-1][2] < best


def networks(page):
    sds = page.tables[0]
    page.claim("The data are # simulated rows", min(page.setting.rows or 100, 200))
    page.only_if((page.setting.rows or 0) > 200, "stops at 200 rows")
    gap = {name: row[2] for name, row in sds.items()}
    best = min(list(gap)[1:], key=lambda name: abs(math.log(gap[name] / gap["nuts"])))
    page.claim("The posterior's is #.", gap["nuts"], slack=0), page.claim(f"is {best}, with #", gap[best], slack=0)
    assert page.right.lower().replace(" ", "-").removeprefix("a-").startswith(best)
    rise = [row[2] / row[0] for row in sds.values()]
    page.claim("the posterior's sd is multiplied by #", rise[0])
    page.claim("multiplied by #, Laplace's by #, SWAG's by # and MC dropout's by #", *rise[1:])
    page.claim("with an sd of #, where sin(4) is #", sds["nuts"][3], math.sin(4))
    between, within = page.claim("the loss rises by # above * SWAG by #")
    assert between > 3 * within + 3, "a ridge is said to part the members, and not the draws of one valley"
    wider = sum(gap[name] > gap["deep-ensemble"] for name in ("laplace", "swag", "mc-dropout"))
    page.claim(f"{wider or 'none'} of those 3 disagree more * is # of the", gap["deep-ensemble"] / gap["nuts"])
    drawn, distinct = page.claim("The # above fall on #")
    counts = numbers(next(own for own in page.sentences if "tell apart" in own))[2:]
    assert sum(counts) == drawn == 20 and len(counts) == distinct < 20
    quiet, noisy = page.claim("noise sd at # for x = -2 and # for")
    (contrast,) = page.claim("pull # times as hard")
    assert contrast > 0.95 * (noisy / quiet) ** 2
    page.claim("contrast down to #", contrast**0.5)
    page.claim("What happens to the sd of #", gap["mc-dropout"], slack=0)
    page.claim("so the sd falls to #", gap["mc-dropout"] * math.sqrt(0.05 / 0.95 / (0.2 / 0.8)))


CHECKS = (two_uncertainties, posterior_vs_ensemble, ensemble_size, far_from_data, gaps, groups, arrhenius, curves)
LESSONS = {check.__name__.replace("_", "-"): check for check in (*CHECKS, irreducible_error, networks)}
QUICK = list(LESSONS)[:-1]


def rebuilt(name, setting, path):
    """Without drawing its pictures, which is slow. The lesson's code must print what the page says."""
    with patch("matplotlib.figure.Figure.draw"), redirect_stdout(io.StringIO()) as printed:
        exec((lesson := computed(name, setting)).script, {})
        assert printed.getvalue().rstrip("\n") == lesson.printed, f"{setting.command(name)}: its code prints otherwise"
        return write_lesson(path, name, lesson, setting)


def faults(name, builds):
    """Of one lesson's builds, each a path and its Setting."""
    found, read, unread = [], [], set()
    for path, setting in builds:
        try:
            page = Page(path, setting)
            read.append(set(page.sentences))
            LESSONS[name](page)
            unread |= set(page.sentences) - page.read
        except AssertionError as fault:
            trace = fault.__traceback__.tb_next
            found.append(f"{setting.command(name)}: {fault} (line {trace.tb_lineno})")
    return found + [
        f"{name}: no check reads {own!r}" for own in sorted(unread) if any(own not in said for said in read)
    ]


def sweep(name, settings):
    with tempfile.TemporaryDirectory() as folder:
        return faults(name, ((rebuilt(name, setting, Path(folder, "page.html")), setting) for setting in settings))


if __name__ == "__main__":
    seeds, failed = int(sys.argv[1]) if sys.argv[1:] else 16, False
    for lesson in sys.argv[2:] or QUICK:
        wrong = sweep(lesson, [Setting(seed, SIZES[seed % len(SIZES)]) for seed in range(seeds)])
        print(f"{lesson}: {seeds} builds, {len(wrong)} faults", *wrong, sep="\n  ", flush=True)
        failed |= bool(wrong)
    sys.exit(failed)
