"""A class probability says on which side of a boundary an input lies, and not whether it lies among the data."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import bayes_uq as uq
from bayes_uq.analysis.slices import curves
from bayes_uq.analysis.support import support
from bayes_uq.document import Badge, Figures, Part, Section, Table
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data
from bayes_uq.lessons.lesson import Guess, Lesson, Setting, band
from bayes_uq.plots.colours import BLUE, INK, ORANGE, colour
from bayes_uq.plots.style import panel
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.wording import in_words

AT = {"x1": [0, 1, 0, 20], "x2": [0, 0, 30, 30]}
LABELS = [f"({x1},\N{NO-BREAK SPACE}{x2})" for x1, x2 in zip(*AT.values(), strict=True)]
ALONG, FAR = 2, 3  # positions in AT
NEAR_REACH, FAR_REACH, STEPS, MAP_DRAWS = 5, 36, 81, 1000
# The largest epistemic sd of p that each choice covers; 0.5 is the most that there can be.
CHOICES = {"Next to none: under 0.05": 0.05, "Some: 0.05 to 0.25": 0.25, "A great deal: over 0.25": 0.5}


def lesson(setting: Setting) -> Lesson:
    worked = data.worked(setting.seed, setting.rows)
    rows = worked.two_classes
    model = uq.Model("t ~ x1 + x2", rows, priors=setting.priors)
    posterior = uq.fit(model, seed=setting.seed)
    ensemble = uq.fit(model, "bootstrap", data.CLASS_MEMBERS, resamples=worked.class_resamples)
    exact, members = (uq.split(fit, AT) for fit in (posterior, ensemble))
    far, along = exact.iloc[FAR], exact.iloc[ALONG]
    distance = np.hypot(rows["x1"] - AT["x1"][FAR], rows["x2"] - AT["x2"][FAR]).min()
    sides = posterior.parameters.to_numpy() @ [1, AT["x1"][FAR], AT["x2"][FAR]] > 0
    table = {"input": [f"{name}: {what}" for name in ("ensemble", "posterior") for what in ("p", "sd of p")]} | {
        label: [f"{split[key][k]:.3f}" for split in (members, exact) for key in ("mean", "epistemic_sd")]
        for k, label in enumerate(LABELS)
    }
    unsteady = [label for label, marked in zip(LABELS, exact["unsteady"], strict=True) if marked]
    caption = f"p is the probability of class 1. The ensemble has {len(ensemble)} bootstrap members." + (
        f" At {in_words(unsteady)} a few draws set the posterior's sd, so its digits are unsteady." if unsteady else ""
    )
    mapped = curves(posterior.thinned(MAP_DRAWS), _grid(FAR_REACH)[1])
    answer: list[Part] = [
        Figures(
            [
                _boundaries(ensemble, rows),
                _map(rows, mapped.mean, "Posterior: p", 1.0, "PuOr_r"),
                _map(rows, mapped.epistemic, "Posterior: epistemic sd of p", 0.5, "Purples"),
            ],
            caption=f"The crosses are {LABELS[ALONG]} and {LABELS[FAR]}. The data are the small cloud in the middle.",
        ),
        Table(table, caption),
        "Every draw is a straight boundary through the data. The draws disagree only in the wedge that those "
        f"boundaries sweep. At {LABELS[ALONG]}, on the true boundary, the sd of p is {along['epistemic_sd']:.3f}. At "
        f"{LABELS[FAR]}, {sides.sum():,} of the {len(sides):,} draws put the point on the side of class 1.",
        _wide_wedge(posterior) if far["epistemic_sd"] > min(CHOICES.values()) else "",
        "Certainty outside the wedge is no fault of an approximation: the maps show the exact posterior. The model "
        "says that one straight boundary holds everywhere, and no draw can depart from that.",
    ]
    outside = [label for label, where in zip(LABELS, exact["support"], strict=True) if where != "inside"]
    check: list[Part] = [
        "Whether an input lies among the data is a question about the inputs alone. So bayes_uq measures the distance "
        "to the nearest training rows, and shows the result beside every prediction, whatever the probability.",
        Figures([_supported(posterior, rows)]),
        Table({"input": LABELS, "support": map(Badge, exact["support"]), "advice": exact["advice"]}),
        f"That result is called the support. It marks {in_words(outside)} as away from the data.",
    ]
    overlap: list[Part] = [
        "A p near 0.5 can mean two things: the classes really overlap here, or we do not know where the boundary "
        "runs. A class, 0 or 1, has the variance p (1 - p). The square of the sd of p is the epistemic part of that, "
        "which more rows can remove. The rest is aleatoric. So p alone cannot tell the two apart, and its sd can."
    ]
    priors = ', priors="flat"' if setting.priors else ""
    return Lesson(
        opening=[
            f"These {len(rows):,} simulated points come from two round clouds, centred at (-1, 0) and (1, 0). We fit "
            "a logistic regression: the probability p of class 1 rises from 0 to 1 across a straight boundary. We "
            f"take draws from its exact posterior, under priors that are {setting.priors_text}. The sd of p over "
            "those draws is its epistemic sd.",
            Figures([_scatter(rows)]),
        ],
        guess=Guess(
            f"A new point arrives at {LABELS[FAR]}, {distance:.0f} sds of a cloud from the nearest row. How much "
            "uncertainty does the posterior show, as the sd of the probability of class 1?",
            list(CHOICES),
            band(far["epistemic_sd"], CHOICES),
            f"It gives the probability {far['mean']:.3f}, with an sd of {far['epistemic_sd']:.3f}.",
        ),
        sections=[
            Section("The answer", answer),
            Section("A check of its own", check),
            Section("Overlap or ignorance?", overlap),
        ],
        exercise=f"From the first table, take the posterior's p and its sd at {LABELS[0]} and at {LABELS[ALONG]}. What "
        "share of the variance of the class could more rows remove at each?",
        solution=" ".join(
            f"At {LABELS[k]} it is {sd:.3f}² / ({p:.3f} × {1 - p:.3f}) = {sd**2 / (p * (1 - p)):.0%}."
            for k, (p, sd) in exact.loc[[0, ALONG], ["mean", "epistemic_sd"]].round(3).iterrows()
        )
        + " Both points lie on the true boundary, where p is really 0.5. "
        + (
            "Only the first has rows around it to show where that runs."
            if along["epistemic_sd"] > exact["epistemic_sd"][0]
            else "These rows happen to tilt the fitted boundary, so at the second the posterior is sure, and wrong."
        ),
        code=f"""
            model = uq.Model("t ~ x1 + x2", data.worked({setting.arguments}).two_classes{priors})
            split = uq.split(uq.fit(model, "nuts", seed={setting.seed}), {{"x1": {AT["x1"]}, "x2": {AT["x2"]}}})
            print(split[["mean", "epistemic_sd", "support"]].round(3))
        """,
        printed=str(exact[["mean", "epistemic_sd", "support"]].round(3)),
        fits=[posterior, ensemble],
    )


def _wide_wedge(posterior: Fit) -> str:
    aside = uq.split(posterior, {"x1": [30], "x2": [0]}).iloc[0]
    return (
        f"With these rows the wedge is wide enough to reach {LABELS[FAR]}, so the posterior is uncertain there. "
        f"Distance is not the cause: at (30, 0), p is {aside['mean']:.3f} with an sd of {aside['epistemic_sd']:.3f}."
    )


def _plane(rows: pd.DataFrame, title: str, reach: float) -> Axes:
    axes, near = panel(title=title, xlabel="x1", ylabel="x2"), reach == NEAR_REACH
    for t, look, tint in ((0, "o", BLUE), (1, "^", ORANGE)):
        own = rows[rows["t"] == t]
        axes.plot(own["x1"], own["x2"], look, color=tint, ms=3.5 if near else 1.2, mew=0, label=f"class {t}")
    if near:
        axes.legend(loc="upper left", handletextpad=0, markerscale=1.5)
    else:
        axes.plot(AT["x1"][ALONG:], AT["x2"][ALONG:], "X", color="white", markeredgecolor=INK, ms=9, zorder=5)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
    return axes


def _grid(reach: float) -> tuple[np.ndarray, pd.DataFrame]:
    steps = np.linspace(-reach, reach, STEPS)
    return steps, pd.DataFrame({"x1": np.tile(steps, STEPS), "x2": np.repeat(steps, STEPS)})


def _scatter(rows: pd.DataFrame) -> Picture:
    return embed(_plane(rows, "The data", NEAR_REACH), "Two overlapping clouds of points")


def _boundaries(ensemble: Fit, rows: pd.DataFrame) -> Picture:
    axes, x2 = _plane(rows, f"The boundaries of {len(ensemble)} members", FAR_REACH), np.array([-1, 1]) * FAR_REACH
    for intercept, first, second in ensemble.parameters.to_numpy():
        axes.plot(-(intercept + second * x2) / first, x2, color=colour("bootstrap"), linewidth=0.8, zorder=1)
    return embed(axes, "The members' decision boundaries, fanning out from the data")


def _map(rows: pd.DataFrame, values: np.ndarray, title: str, top: float, shades: str) -> Picture:
    axes, steps = _plane(rows, title, FAR_REACH), _grid(FAR_REACH)[0]
    values = values.reshape(STEPS, STEPS)
    filled = axes.contourf(steps, steps, values, np.linspace(-1e-9, top + 1e-9, 11), cmap=shades, alpha=0.7)
    axes.figure.colorbar(filled, ax=axes, ticks=np.linspace(0, top, 6), format="%.1f")
    return embed(axes, f"A map far around the data. {title}")


def _supported(fit: Fit, rows: pd.DataFrame) -> Picture:
    axes, (steps, grid) = _plane(rows, "Shaded: inside the data", NEAR_REACH), _grid(NEAR_REACH)
    inside = (support(fit.model, grid) == "inside").reshape(STEPS, STEPS)
    axes.contourf(steps, steps, inside, [0.5, 1.5], colors=[INK], alpha=0.1)
    return embed(axes, "The region that counts as inside the data")
