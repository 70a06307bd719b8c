"""In a gap, a model's uncertainty is what its assumptions allow."""

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.document import Bullets, Figures, Part, Section, Table
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data, sine
from bayes_uq.lessons.lesson import Guess, Lesson, Setting, band
from bayes_uq.plots.colours import INK
from bayes_uq.plots.style import panel
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.wording import in_words, number

AT, MEMBERS, PROCESS = {"x": [2, 0, 4]}, 1000, "y ~ gp(x)"
POLYNOMIAL, ENSEMBLE, GP = "polynomial", "ensemble", "Gaussian process"
CHOICES = {"Under 3 times as large": 3.0, "3 to 10 times as large": 10.0, "Over 10 times as large": np.inf}


def lesson(setting: Setting) -> Lesson:
    rows, seed = data.waves(setting.seed, setting.rows), setting.seed
    polynomial = uq.Model(sine.FORMULA, rows)
    fits = {
        POLYNOMIAL: uq.fit(polynomial, seed=seed),
        ENSEMBLE: uq.fit(polynomial, "bootstrap", MEMBERS, seed),
        GP: uq.fit(uq.Model(PROCESS, rows), seed=seed),
    }
    splits = pd.concat({name: uq.split(fit, AT).set_index("x") for name, fit in fits.items()})
    among, gap, beyond = (splits.xs(x, level="x") for x in AT["x"])
    sd, miss = gap["epistemic_sd"], (gap["mean"] - data.wave(np.zeros(1))).abs()
    rise = sd / among["epistemic_sd"]
    answer: list[Part] = [
        "A polynomial is rigid: the rows on both sides fix all six of its coefficients, and those fix the curve in "
        "between. An ensemble of such polynomials, each fitted to a resample of the rows, is as rigid as its members. "
        "A Gaussian process assumes only that nearby inputs have similar values, so it can bend where no rows hold it.",
        Figures(
            [_bands(fit, name) for name, fit in fits.items()],
            "The dark band is the 95% interval for the mean, and the pale one that for a new y. The dashed line is "
            "the truth. Shading marks inputs in a gap or outside the data.",
        ),
        Table(
            {"epistemic sd": list(fits), "x = 2, among the rows": among["epistemic_sd"], "x = 0, in the gap": sd},
            f"The ensemble has {MEMBERS:,} bootstrap members. The other two are posteriors, sampled by NUTS.",
        ),
        f"From x = 2 to the gap, the polynomial's sd is multiplied by {number(rise[POLYNOMIAL], 2)}, the ensemble's "
        f"by {number(rise[ENSEMBLE], 2)} and the Gaussian process's by {number(rise[GP], 2)}.",
    ]
    honest: list[Part] = [
        "A narrow band is of use only if it holds the truth. To judge one, divide the miss, the distance from the "
        "mean to the truth, by the epistemic sd. An honest sd gives under 2 about 95% of the time.",
        _misses(gap, 0),
        f"The polynomial misses by {miss[POLYNOMIAL] / sd[POLYNOMIAL]:.1f} sds. Its posterior weighs polynomials "
        "against each other, and never asks whether the truth is one. More rows on the two sides would narrow its "
        "band around the same wrong curve. Only rows inside the gap can show what is there.",
    ]
    outside: list[Part] = [
        "Beyond the last row nothing holds a curve from the other side, and each model goes on as it was built to.",
        Bullets(
            [
                "A polynomial's highest power takes over, so its mean and its sd both grow without limit.",
                "A Gaussian process falls back to an overall level, and its sd levels off at the size of the wiggles "
                "that it has seen.",
            ]
        ),
        _misses(beyond, 4),
        "Neither behaviour was learnt from rows out there. So bayes_uq reports the support of every prediction, "
        f"from the inputs alone: here {in_words(f'“{s}” at x = {x:g}' for x, s in splits.loc[GP, 'support'].items())}.",
    ]
    return Lesson(
        opening=[
            f"These {len(rows):,} simulated rows follow a smooth curve, with noise of sd {data.EVEN_SD}. No row has x "
            "between -1 and 1. We fit a polynomial of degree 5, and sample its exact posterior. The epistemic sd "
            "says how much the plausible curves disagree at an input.",
            Figures([sine.scatter(rows, truth=False)]),
        ],
        guess=Guess(
            "Beside its epistemic sd among the rows, at x = 2, how large is that in the middle of the gap?",
            list(CHOICES),
            band(rise[POLYNOMIAL], CHOICES),
            f"It is {number(sd[POLYNOMIAL])} in the gap and {number(among['epistemic_sd'][POLYNOMIAL])} at x = 2.",
        ),
        sections=[
            Section("The answer", answer),
            Section("Who was right?", honest),
            Section("Beyond the data", outside),
        ],
        exercise="You collect 4 times as many rows, still none in the gap. The polynomial's epistemic sd goes as 1 "
        "over the root of the rows. If its mean at x = 0 stays where it is, by how many sds will it then miss?",
        solution=f"The sd halves, to {number(sd[POLYNOMIAL] / 2)}, and the miss stays {number(miss[POLYNOMIAL])}. "
        f"That is {2 * miss[POLYNOMIAL] / sd[POLYNOMIAL]:.1f} sds. More data make a wrong model surer, not better.",
        code=f"""
            rows = data.waves({setting.arguments})
            for formula in ["{sine.FORMULA}", "{PROCESS}"]:
                split = uq.split(uq.fit(uq.Model(formula, rows), seed={seed}), {{"x": [0]}})
                print(formula, round(split["epistemic_sd"][0], 3))
        """,
        printed=f"{sine.FORMULA} {round(sd[POLYNOMIAL], 3)}\n{PROCESS} {round(sd[GP], 3)}",
        fits=list(fits.values()),
    )


def _misses(split: pd.DataFrame, x: float) -> Table:
    truth = data.wave(np.array(x)).item()
    sds = [f"{size:.1f}" for size in (split["mean"] - truth).abs() / split["epistemic_sd"]]
    columns = {f"at x = {x}": split.index, "mean": split["mean"], "epistemic sd": split["epistemic_sd"]}
    return Table(columns | {"miss, in sds": sds}, f"The truth there is {number(truth)}.")


def _bands(fit: Fit, name: str) -> Picture:
    axes = uq.plot(fit, "bands", ax=panel())
    axes.plot(sine.X, data.wave(sine.X), "--", color=INK, linewidth=1, scalex=False)
    axes.get_legend().remove()
    axes.set(title=f"The {name}", ylim=(-sine.HEIGHT, sine.HEIGHT))
    return embed(axes, f"The {name}'s mean and intervals, across the gap")
