"""An uncertain activation energy, carried through an exponential."""

from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.arrays import Array
from bayes_uq.document import Figures, Part, Section, Table
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data
from bayes_uq.lessons.lesson import Guess, Lesson, Setting, band
from bayes_uq.plots.colours import ALERT, BLUE, INK, ORANGE, SKY
from bayes_uq.plots.style import PANEL, WIDE, panel
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.wording import LEVEL, number, percent, tails

SD, WIDER_SD, KELVIN, DRAWS = 2, 5, 300, 100_000
RT = data.GAS_CONSTANT * KELVIN
Z = NormalDist().inv_cdf(tails(LEVEL)[1])
UNITS: dict[str, Any] = {"temperature_unit": "K", "energy_unit": "kJ/mol"}
SHELF_LIFE = "-log(0.9) / exp(log_k) / 3600"  # hours until a first-order reaction has used 10%
CHOICES = {
    "Within 10% of its central value": 1.1,
    "Within a factor of 1.1 to 4": 4.0,
    "Not even within a factor of 4": np.inf,
}


def lesson(setting: Setting) -> Lesson:
    result = uq.arrhenius_factor((data.EA, SD), KELVIN, draws=DRAWS, seed=setting.seed, **UNITS)
    s, found = SD / RT, result.table[["mean", "median", "lower", "upper"]]
    factor, linear, wider = np.exp(Z * s), found.loc["linear"], WIDER_SD / RT
    ways = {
        "exact (lognormal)": (np.exp(s**2 / 2), 1, 1 / factor, factor),
        f"Monte Carlo, {DRAWS:,} draws": found.loc["monte-carlo"],
        "linearised k": linear,
        "linearised ln k": found.loc["log-linear"],
    }
    table = pd.DataFrame(
        [
            (name, f"{m:.3f}", f"{c:.2f}", f"{number(low)} to {number(high)}")
            for name, (m, c, low, high) in ways.items()
        ],
        columns=["k / k at the mean Ea", "mean", "median", f"{percent(LEVEL)} interval"],
    )
    answer: list[Part] = [
        f"What counts is not the sd of Ea beside Ea, but beside RT = {number(RT)} kJ/mol. Their ratio, s = "
        f"{number(s)}, is the sd of ln k, which is normal. So k is lopsided (lognormal): beside its median, its "
        f"{percent(LEVEL)} interval runs from exp(-{Z:.2f} s) to exp({Z:.2f} s), and its mean is exp(s² / 2).",
        "The usual rule for propagating an error replaces the curve by its tangent, which is called linearising. "
        f"That gives the symmetric interval 1 ± {Z:.2f} s. Monte Carlo needs no formula: it picks many values of Ea at "
        "random, and computes k for each of those draws.",
        Figures([_tangent(), result.distribution()]),
        Table(table),
        f"The linearised interval starts at {linear['lower']:.2f}, and a rate cannot be negative. It also stops too "
        f"soon: {(result.draws > linear['upper']).mean():.1%} of the draws lie above it, in place of "
        f"{percent(tails(LEVEL)[0])}. Linearising ln k is exact, because ln k is a straight line in Ea.",
    ]
    onset: list[Part] = [
        "A tangent serves while the curve is nearly straight over the input's range.",
        Figures([_ends()]),
        f"At {KELVIN} K the linearised interval reaches below zero once the sd of Ea passes RT / {Z:.2f} = "
        f"{number(RT / Z)} kJ/mol, which is {RT / Z / data.EA:.1%} of Ea.",
    ]
    fit = uq.arrhenius(data.rates(setting.seed), methods=[], seed=setting.seed, **UNITS).fit
    return Lesson(
        opening=[
            "The rate k of a chemical reaction follows the Arrhenius law, k = A exp(-Ea / RT), where T is the "
            f"temperature and R the gas constant. The activation energy Ea is {data.EA:g} kJ/mol, with a normal error "
            f"of sd {SD} kJ/mol: only {percent(SD / data.EA)} of it. A is known, and T is {KELVIN} K."
        ],
        guess=Guess(
            f"How well do we know k, with probability {percent(LEVEL)}?",
            list(CHOICES),
            band(factor, CHOICES),
            f"It lies between {number(1 / factor)} and {number(factor)} times its value at the mean Ea.",
        ),
        sections=[Section("The answer", answer), Section("Where it starts to fail", onset), _chain(fit, setting)],
        exercise=f"Suppose that the sd of Ea is {WIDER_SD} kJ/mol. By hand, find the sd of ln k, the {percent(LEVEL)} "
        "interval, and how far the mean of k lies above its median.",
        solution=f"s = {WIDER_SD} / {number(RT, 4)} = {number(wider)}. The interval is exp(±{Z:.2f} s), from "
        f"{number(np.exp(-Z * wider))} to {number(np.exp(Z * wider))}. The mean is exp(s² / 2) = "
        f"{number(np.exp(wider**2 / 2))} times the median.",
        code=f"""
            rt = data.GAS_CONSTANT * {KELVIN}
            inputs = {{"Ea": "{data.EA:g} +- {SD}", "RT": rt}}
            result = uq.propagate("exp(({data.EA:g} - Ea) / RT)", inputs, draws={DRAWS:_}, seed={setting.seed})
            print(result.table[["mean", "median", "lower", "upper"]].round(2))
        """,
        printed=str(found.round(2)),
        fits=[fit],
    )


def _chain(fit: Fit, setting: Setting) -> Section:
    line, new = (uq.prediction_of(fit, {"T": KELVIN}, noise=noise) for noise in (False, True))
    lives = {
        name: uq.propagate(SHELF_LIFE, {"log_k": source}, seed=setting.seed).table.loc["monte-carlo"]
        for name, source in (("draws of the line", line), ("draws with noise", new))
    }
    point = -np.log(0.9) / np.exp(uq.split(fit, {"T": [KELVIN]})["mean"][0]) / 3600
    ends = {"the mean alone": (point, point)} | {name: (row["lower"], row["upper"]) for name, row in lives.items()}
    texts = [" to ".join(dict.fromkeys(map(number, pair))) for pair in ends.values()]
    kelvin = fit.model.data["T"]
    return Section(
        "When one model feeds another",
        [
            f"Now fit the law to {len(kelvin)} simulated rates from {kelvin.min():g} to {kelvin.max():g} K, and pass "
            f"its ln k at {KELVIN} K to a second formula: the hours until a new batch has lost 10%. Take the noise "
            "to be real differences between batches. Draws of the fitted line carry the epistemic uncertainty, our "
            "ignorance of the line. Adding noise to them carries the aleatoric too.",
            Figures([_intervals(ends)]),
            Table(
                {
                    "passed on": list(ends),
                    "it carries": ["nothing", "epistemic", "both kinds"],
                    f"hours, {percent(LEVEL)} interval": texts,
                }
            ),
            "Passing on the mean loses all of the uncertainty, and nothing further down can tell. Pass on draws, "
            "as uq.prediction_of(fit, ...) does.",
        ],
    )


def _tangent() -> Picture:
    axes = panel(WIDE, title="The curve and its tangent", xlabel="Ea, kJ/mol", ylabel="k / k at the mean Ea")
    ea: Array = data.EA + SD * np.linspace(-2.3, 2.3, 80)
    axes.axvspan(data.EA - Z * SD, data.EA + Z * SD, color=SKY, alpha=0.15, lw=0, label=f"{percent(LEVEL)} of Ea")
    axes.plot(ea, np.exp((data.EA - ea) / RT), color=BLUE, label="the Arrhenius law")
    axes.plot(ea, 1 + (data.EA - ea) / RT, "--", color=ORANGE, label="its tangent")
    axes.axhline(0, color=INK, linewidth=0.6)
    axes.legend(loc="upper center")
    return embed(axes, "The rate against the activation energy, with its tangent")


def _ends() -> Picture:
    axes = panel(title=f"{percent(LEVEL)} intervals", xlabel="sd of Ea, kJ/mol", ylabel="k / k at the mean Ea")
    sd = np.linspace(0, SD, 60)
    reach = np.multiply.outer([-Z, Z], sd / RT)
    axes.fill_between(sd, *np.exp(reach), color=BLUE, alpha=0.3, linewidth=0, label="exact")
    axes.plot(sd, 1 + reach.T, "--", color=ORANGE)[0].set_label("linearised")
    axes.axhspan(-1, 0, color=ALERT, alpha=0.07, linewidth=0, label="impossible: below 0")
    axes.set(xlim=(0, SD), ylim=(-1, None))
    axes.legend(loc="upper left")
    return embed(axes, "The exact and the linearised interval against the sd of the activation energy")


def _intervals(ends: dict[str, tuple[float, float]]) -> Picture:
    axes = panel((PANEL[0], 1.5), xlabel=f"hours, with a {percent(LEVEL)} interval")
    for place, pair in enumerate(ends.values()):
        axes.plot(pair, [place, place], "|-", color=BLUE, linewidth=3, markersize=12, markeredgewidth=2)
    axes.set_yticks(range(len(ends)), list(ends))
    axes.set_ylim(len(ends) - 0.5, -0.5)
    return embed(axes, "The interval for the shelf life, by what the first model passed on")
