"""A curve fitter's symmetric interval, beside the posterior's."""

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.document import Figures, Part, Section, Table
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data
from bayes_uq.lessons.lesson import Guess, Lesson, Setting, band
from bayes_uq.plots.colours import BLUE, INK, ORANGE
from bayes_uq.plots.style import legend, panel
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.wording import number

FORMULA = "rate ~ Vm * conc / (K + conc)"
UNKNOWNS = {"Vm": "LogNormal(5, 2)", "K": "LogNormal(0, 2)"}
LOW, HIGH, LINES = 1, 10, 40  # the highest concentration of each experiment; the curves drawn
T_VALUE = 2.23  # Student's t at 97.5%, on 12 - 2 degrees of freedom
CHOICES = {"Under 1%": 0.01, "1% to 4%, about as it says": 0.04, "Over 4%": 1.0}


def lesson(setting: Setting) -> Lesson:
    short, long = (
        uq.fit(uq.Model(FORMULA, data.enzyme(top, setting.seed), unknowns=UNKNOWNS), seed=setting.seed)
        for top in (LOW, HIGH)
    )
    first, second = _intervals(short), _intervals(long)
    answer: list[Part] = [
        "These rows show where the curve starts, and hardly where it levels off. A much higher ceiling with a much "
        "larger K fits them nearly as well, while a much lower one does not. So the posterior is lopsided.",
        *_shown(short, first),
        "A curve fitter cannot say that. It replaces the curve by its tangent in Vm and K at the best fit, which is "
        f"called linearising, and so always gives the estimate ± {T_VALUE} standard errors (with many more rows "
        f"it would be 1.96). The posterior's interval reaches {_arms(first)} times as far above the estimate as "
        "below it." + " The linearised one even allows a negative K, which has no meaning." * bool(first["lower"] < 0),
    ]
    remedy: list[Part] = [
        f"Take twelve rows again, but up to a concentration of {HIGH}, where the curve has nearly levelled off. Now "
        "K can move only a little, and over a short range a tangent is close to its curve.",
        *_shown(long, second),
        f"The standard error has gone from {first['se'] / first['estimate']:.0%} of the estimate to "
        f"{second['se'] / second['estimate']:.0%}, and the posterior's interval reaches {_arms(second)} times as far "
        "above as below. The larger the standard error is beside the estimate, the less a symmetric interval can be "
        "trusted.",
        "When you have only a fitter's output for a positive unknown, linearise its logarithm instead: with r = "
        f"standard error / estimate, multiply and divide the estimate by exp({T_VALUE} r). That interval is lopsided "
        "the right way, and never negative.",
    ]
    value, error = (float(number(first[key])) for key in ("estimate", "se"))
    factor = np.exp(T_VALUE * error / value)
    return Lesson(
        opening=[
            "An enzyme's rate rises with the concentration and levels off: rate = Vm × conc / (K + conc). Vm is the "
            f"ceiling, and K the concentration that gives half of it. We simulate twelve rates up to conc = {LOW}, "
            f"with Vm = 200 and K = 1. A least-squares curve fitter gives K = {number(value)}, with a standard error "
            f"of {number(error)} and a 95% interval from {number(first['lower'])} to {number(first['upper'])}. That is "
            "usually read as a chance of 2.5% on each side."
        ],
        guess=Guess(
            f"By the exact posterior, under weak priors, what is the chance that K is above {number(first['upper'])}?",
            list(CHOICES),
            band(first["above"], CHOICES),
            f"It is {first['above']:.1%}, and the chance that K is below the interval is {first['below']:.1%}.",
        ),
        sections=[Section("The answer", answer), Section("A better experiment", remedy)],
        exercise=f"The first experiment gave K = {number(value)} with a standard error of {number(error)}. Find the "
        "interval that linearises log K, and hold it against the posterior's.",
        solution=f"r = {number(error / value)}, so the factor is {number(factor)}. The interval runs from "
        f"{number(value / factor)} to {number(value * factor)}, and the posterior's from "
        f"{number(first['posterior_lower'])} to {number(first['posterior_upper'])}.",
        code=f"""
            unknowns = {UNKNOWNS}
            model = uq.Model("{FORMULA}", data.enzyme({LOW}, seed={setting.seed}), unknowns=unknowns)
            found = uq.linearised(uq.fit(model, seed={setting.seed})).loc["K"]
            print("linearised: {{lower:.2f}} to {{upper:.2f}}".format(**found))
            print("posterior: {{posterior_lower:.2f}} to {{posterior_upper:.2f}}".format(**found))
        """.replace("'", '"'),
        printed="linearised: {lower:.2f} to {upper:.2f}\n"
        "posterior: {posterior_lower:.2f} to {posterior_upper:.2f}".format(**first),
        fits=[short, long],
    )


def _intervals(fit: Fit) -> dict[str, float]:
    """K's, with the shares of the posterior below and above the linearised one."""
    found, draws = dict(uq.linearised(fit).loc["K"]), fit.parameters["K"]
    return found | {"below": (draws < found["lower"]).mean(), "above": (draws > found["upper"]).mean()}


def _arms(found: dict[str, float]) -> str:
    return number((found["posterior_upper"] - found["estimate"]) / (found["estimate"] - found["posterior_lower"]), 2)


def _shown(fit: Fit, found: dict[str, float]) -> list[Part]:
    table = pd.DataFrame(
        [
            ("linearised", found["lower"], found["upper"], f"{found['below']:.1%}", f"{found['above']:.1%}"),
            ("posterior", found["posterior_lower"], found["posterior_upper"], "2.5%", "2.5%"),
        ],
        columns=["95% interval of K", "from", "to", "chance below", "chance above"],
    )
    caption = (
        f"The estimate is {number(found['estimate'])}, with a standard error of {number(found['se'])}. "
        "The chances are the posterior's."
    )
    return [Figures([_curves(fit), _constant(fit, found)]), Table(table, caption)]


def _curves(fit: Fit) -> Picture:
    axes, conc = panel(title=f"{LINES} draws of the posterior", xlabel="conc", ylabel="rate"), np.linspace(0, HIGH, 60)
    ceiling, half = fit.thinned(LINES).parameters[["Vm", "K"]].to_numpy().T
    axes.plot(conc, ceiling * conc[:, None] / (half + conc[:, None]), color=BLUE, linewidth=0.7, alpha=0.5)
    axes.plot(fit.model.data["conc"], fit.model.y, ".", color=INK)
    axes.set_ylim(0, 400)
    return embed(axes, "The rates, and curves that fit them")


def _constant(fit: Fit, found: dict[str, float]) -> Picture:
    axes, draws = panel(title="What each says of K", xlabel="K", ylabel="density"), fit.parameters["K"]
    ends = found["estimate"] - 3.5 * found["se"], max(found["upper"], draws.quantile(0.99))
    axes.hist(draws, 45, range=ends, histtype="stepfilled", color=BLUE, alpha=0.4, label="posterior")
    axes.axvline(found["lower"], color=ORANGE, linestyle="--", label="linearised interval")
    axes.axvline(found["upper"], color=ORANGE, linestyle="--")
    axes.set_yticks([])
    legend(axes)
    return embed(axes, "The posterior of K, and the ends of the linearised interval")
