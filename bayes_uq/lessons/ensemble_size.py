"""An ensemble's spread is itself an estimate, with a bias and a scatter."""

import math

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.arrays import Array
from bayes_uq.document import Figures, Part, Section, Table
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data, sine
from bayes_uq.lessons.lesson import Guess, Lesson, Setting, band
from bayes_uq.plots.colours import BLUE, INK, ORANGE, colour
from bayes_uq.plots.style import legend, panel
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.wording import number, percent

AT = pd.DataFrame({"x": [4.0]})
ASKED, LARGE, PRECISION = 5, 4000, 0.1
SIZES = (2, 5, 10, 20, 50, 100, 200)
CHOICES = {"By under 5%": 0.05, "By 5% to 20%": 0.2, "By 20% to 100%": 1.0, "By over 100%": np.inf}


def normal_shortfall(members: int) -> float:
    """E[s] / σ = sqrt(2 / M) Γ(M / 2) / Γ((M - 1) / 2), for M normal members and a variance that divides by M."""
    return math.sqrt(2 / members) * math.exp(math.lgamma(members / 2) - math.lgamma((members - 1) / 2))


def _predictions(fit: Fit) -> Array:
    return sine.members(fit, AT)[0][:, 0]


def lesson(setting: Setting) -> Lesson:
    worked = data.worked(setting.seed, setting.rows)
    model = sine.model(worked.sine, setting.priors)

    def fitted(resamples: Array) -> Fit:
        return uq.fit(model, sine.TWO_STAGE, len(resamples), resamples=resamples)

    estimates = {
        size: _predictions(fitted(np.concatenate(repeats))).reshape(-1, size).std(axis=1)
        for size, repeats in worked.repeats.items()
    }
    large = uq.fit(model, sine.TWO_STAGE, LARGE, setting.seed)
    limit, asked = _predictions(large).std(), estimates[ASKED]
    table = {"members": ["mean estimate", "sd between repeats", f"mean / {number(limit)}", "the same, in theory"]} | {
        str(size): [
            number(values.mean()),
            f"{number(values.std(), 2)} ({values.std() / values.mean():.0%})",
            f"{values.mean() / limit:.2f}",
            f"{normal_shortfall(size):.2f}",
        ]
        for size, values in estimates.items()
    }
    answer: list[Part] = [
        Figures(
            [
                sine.lines(fitted(worked.repeats[ASKED][k]), f"{ASKED} members: sd {number(asked[k])} at x = 4")
                for k in range(3)
            ],
            caption="The first three ensembles, all on the same data. Only the resamples differ.",
        ),
        f"Now rebuild the ensemble {data.REPEATS} times at each size. An ensemble of {LARGE:,} gives {number(limit)}, "
        f"and {(asked < limit).sum()} of the {data.REPEATS} ensembles of {ASKED} come out under that.",
        Figures([_strips(estimates, limit)]),
        Table(
            table,
            "The theory takes the members' predictions to be normally distributed. The rest carries the noise of "
            f"{data.REPEATS} repeats.",
        ),
        "A small ensemble has two faults. It is unsteady, because a few values pin down an sd poorly. And on average "
        "it is too sure, because its members are measured from their own mean, which sits closer to them than the mean "
        f"of endless members would. With 2 members the average is {estimates[2].mean() / limit:.0%} of the large "
        "ensemble's sd.",
    ]
    return Lesson(
        opening=[
            f"{sine.described(len(worked.sine))} We fit {ASKED} polynomials, each to its own resample: rows "
            "picked at random with replacement. They are the members of an ensemble. The sd of their predictions at "
            "x = 4 is its epistemic sd there: its measure of how little we know of the curve.",
            Figures([sine.scatter(worked.sine)]),
        ],
        guess=Guess(
            "A colleague does the same, on the same data, with other random resamples. By how much does that sd "
            "typically vary from run to run?",
            list(CHOICES),
            band(asked.std() / asked.mean(), CHOICES),
            f"It varies by {asked.std() / asked.mean():.0%} of its mean. Over {data.REPEATS} runs it went from "
            f"{number(asked.min())} to {number(asked.max())}.",
        ),
        sections=[Section("The answer", answer), _enough(large, setting)],
        exercise="By the rule above, how many members give the sd to within 5%? Will it then be within 5% of the "
        "posterior's sd?",
        solution=f"M = 1 / (2 × 0.05²) = {1 / (2 * 0.05**2):.0f}: half the error costs four times the members. But "
        "they only bring it near to the endless ensemble. Where that differs from the posterior, as with few rows or "
        "a wrong model, no number of members closes the gap. The explorer shows the two effects apart.",
        code=f"""
            worked = data.worked({setting.arguments})
            {sine.model_code(setting)}
            for rows in worked.repeats[{ASKED}][:3]:
                fit = uq.fit(model, "{sine.TWO_STAGE}", {ASKED}, resamples=rows)
                print(round(uq.split(fit, {{"x": [4]}})["epistemic_sd"][0], 2))
        """,
        printed="\n".join(str(round(sd, 2)) for sd in asked[:3]),
        fits=[large],
    )


def _enough(large: Fit, setting: Setting) -> Section:
    options: dict = {"methods": [sine.TWO_STAGE], "sizes": SIZES, "precision": PRECISION, "seed": setting.seed}
    study = uq.simulate(large.model, "ensemble-size", at=AT, cores=1, **options)
    needed = study.summary.details["needed"].iloc[0]
    return Section(
        "How many are enough",
        [
            "That depends on the error that you can accept. Join both faults in one typical error: the root of the "
            "mean squared error, as a share of the endless ensemble's sd. If the predictions of M members are normally "
            f"distributed, it is about 1 / √(2M). We measure it from {study.settings['replicates']} ensembles of each "
            "size.",
            Figures([_errors(study.table)]),
            f"For an error of {percent(PRECISION)}, this problem takes {needed['members_needed']:,.0f} ± "
            f"{needed['members_needed_mcse']:,.0f} members. The rule says {1 / (2 * PRECISION**2):.0f}. "
            "It is too hopeful where a few members lie far from the rest.",
        ],
    )


def _strips(estimates: dict[int, Array], limit: float) -> Picture:
    axes = panel(title="Each dot is one ensemble", xlabel="epistemic sd at x = 4", ylabel="members")
    for place, values in enumerate(estimates.values()):
        heights = place + np.linspace(-0.25, 0.25, len(values))
        axes.plot(values, heights, ".", color=colour(sine.TWO_STAGE), alpha=0.6, markeredgewidth=0)
        axes.vlines(values.mean(), place - 0.35, place + 0.35, INK, linewidth=2, label="" if place else "their mean")
    axes.axvline(limit, color=BLUE, linestyle="--", label=f"{LARGE:,} members")
    axes.set_yticks(range(len(estimates)), list(map(str, estimates)))
    axes.set(xlim=(0, None), ylim=(len(estimates) - 0.4, -0.6))
    legend(axes)
    return embed(axes, "The epistemic sd from repeated ensembles of each size")


def _errors(table: pd.DataFrame) -> Picture:
    axes, members = panel(xlabel="members", ylabel="error of the epistemic sd, %"), table["members"]
    axes.plot(members, 100 * table["relative_error"], "o-", color=colour(sine.TWO_STAGE), label="measured")
    axes.plot(members, 100 / np.sqrt(2 * members), "--", color=INK, linewidth=1, label="1 / √(2M)")
    axes.axhline(100 * PRECISION, color=ORANGE, label=f"the goal, {percent(PRECISION)}")
    axes.set(xscale="log", yscale="log")
    axes.set_xticks(SIZES, list(map(str, SIZES)))
    axes.set_xticks([], minor=True)
    axes.legend()
    return embed(axes, "The relative error of the epistemic sd against the number of members")
