"""Noise and ignorance: only one of them yields to more rows."""

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.document import (
    Bullets,
    Figures,
    Part,
    Section,
    Table,
)
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data, sine
from bayes_uq.lessons.lesson import Guess, Lesson, Setting, joined, nearest
from bayes_uq.plots.colours import BLUE, INK, ORANGE
from bayes_uq.plots.style import panel
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.simulation.coverage import coverage_figure
from bayes_uq.wording import LEVEL, number, percent

GROWTH = (1, 3, 10)
REPLICATES = 500
CHOICES = {"It falls to a tenth": 0.1, "It falls to about a third": 10**-0.5, "It changes little": 1.0}
PARTS = ("aleatoric", "epistemic")


def lesson(setting: Setting) -> Lesson:
    worked = data.worked(setting.seed, setting.rows)
    rows, model = len(worked.sine), sine.model(worked.sine, setting.priors)
    larger = [data.growing_sine(rows * times, setting.seed, setting.rows) for times in GROWTH[1:]]
    fits = [uq.fit(each, seed=setting.seed) for each in (model, *(sine.model(d, setting.priors) for d in larger))]
    ensemble = uq.fit(model, sine.TWO_STAGE, data.SINE_MEMBERS, resamples=worked.sine_resamples)
    splits = [uq.split(fit, sine.AT, intervals=False).set_index("x") for fit in fits]
    growth = pd.DataFrame([split.loc[2] for split in splits], [fit.model.rows for fit in fits])
    first, last = growth.iloc[0], growth.iloc[-1]
    change = {key: f"from {number(first[f'{key}_sd'])} to {number(last[f'{key}_sd'])}" for key in (*PARTS, "total")}
    answer: list[Part] = [
        "The variance of a new y is the sum of two parts. The aleatoric part is the noise around the curve. The "
        "epistemic part is our uncertainty about the curve itself: how much the plausible curves disagree.",
        Figures(
            [
                *(sine.bands(fit, f"The posterior from {fit.model.rows:,} rows") for fit in (fits[0], fits[-1])),
                _against_rows(growth),
            ],
            caption=f"The dashed line is the truth. At most {sine.MOST_POINTS:,} rows are drawn.",
        ),
        f"At x = 2 the epistemic sd went {change['epistemic']}. The aleatoric sd went {change['aleatoric']}: it "
        f"settles on the noise as this model sees it, and the true noise sd is "
        f"{number(data.sine_noise(np.array(2)).item())}. "
        f"Noise was {1 - first['epistemic_share']:.1%} of the variance to begin with.",
    ]
    return Lesson(
        opening=[
            f"{sine.described(rows)} The model is a polynomial of degree 5 for the mean and one of degree 2 for the "
            f"log of the noise sd, with {setting.priors_text}.",
            Figures([sine.scatter(worked.sine)]),
        ],
        guess=Guess(
            f"You collect {GROWTH[-1]} times as many rows. What happens to the sd of your prediction of a new y at "
            "x = 2?",
            list(CHOICES),
            nearest(last["total_sd"] / first["total_sd"], CHOICES),
            f"It goes {change['total']}.",
        ),
        sections=[
            Section("The answer", answer),
            _four_inputs(splits[0], ensemble),
            _coverage(fits[0], setting),
        ],
        exercise=f"At x = 2 the aleatoric sd is {number(first['aleatoric_sd'])} and the epistemic sd "
        f"{number(first['epistemic_sd'])}. You can start afresh with {rows:,} rows from an instrument with half "
        "the noise, "
        f"or {4 * rows:,} from the old one. What total sd do you expect for a new measurement from each?",
        solution="Both halve the epistemic sd, which goes as the noise over the root of the rows. Variances add, so "
        f"the old instrument gives about {number(np.hypot(first['aleatoric_sd'], first['epistemic_sd'] / 2))}. The "
        f"better one halves both parts, and gives about {number(first['total_sd'] / 2)}.",
        code=f"""
            worked = data.worked({setting.arguments})
            {sine.model_code(setting)}
            split = uq.split(uq.fit(model, "nuts", seed={setting.seed}), {{"x": {sine.AT["x"]}}})
            print(split.set_index("x")[["aleatoric_sd", "epistemic_sd"]].round(3))
        """,
        printed=str(splits[0][["aleatoric_sd", "epistemic_sd"]].round(3)),
        fits=[*fits, ensemble],
    )


def _against_rows(growth: pd.DataFrame) -> Picture:
    axes = panel(title="The split at x = 2", xlabel="rows", ylabel="sd")
    for key, tint, look in (("total", INK, ":"), ("aleatoric", ORANGE, "o-"), ("epistemic", BLUE, "o-")):
        axes.plot(growth.index, growth[f"{key}_sd"], look, color=tint, label=key, zorder=2 + (key == "total"))
    axes.set(xscale="log", ylim=(0, 1.3 * growth["total_sd"].max()))
    axes.set_xticks(growth.index, [f"{rows:,}" for rows in growth.index])
    axes.set_xticks([], minor=True)
    axes.legend(loc="upper center", ncols=3, columnspacing=0.8, handlelength=1.4)
    return embed(axes, "The aleatoric, epistemic and total sd at x = 2, against the rows")


def _four_inputs(posterior: pd.DataFrame, ensemble: Fit) -> Section:
    members = uq.split(ensemble, sine.AT, intervals=False).set_index("x")
    truth = pd.Series(data.sine_noise(posterior.index.to_numpy()), posterior.index)
    figures = {"true noise sd": truth} | {
        f"{name}: {key} sd": split[f"{key}_sd"]
        for name, split in (("ensemble", members), ("posterior", posterior))
        for key in PARTS
    }
    table = {"x": list(figures)} | {
        f"{x:g} ({where})": [row[x] for row in figures.values()] for x, where in posterior["support"].items()
    }
    doubt, noise = posterior["epistemic_sd"], posterior["aleatoric_sd"]
    remarks = {
        2: "",
        0: f" The epistemic sd is {number(doubt[0] / doubt[2], 2)} times that at 2, although no row lies within 1 of "
        "here. Every draw bridges the gap with a smooth curve, so it is no less sure than the model allows.",
        4: f" The noise is extrapolated too: the posterior puts it at {number(noise[4])} and the ensemble at "
        f"{number(members['aleatoric_sd'][4])}, where the truth is {number(truth[4])}.",
    }
    return Section(
        "What each tells you to do",
        [
            f"An ensemble gives a split without a posterior. Each of these {len(ensemble)} members is fitted "
            "to rows drawn with replacement: the mean by least squares, and then the log variance from the squared "
            "residuals. The members' mean variance is aleatoric, and the variance of their means epistemic.",
            Figures([sine.lines(ensemble, f"{len(ensemble)} members"), sine.bands(ensemble, "Their split")]),
            Table(table, "The ensemble is the two-stage bootstrap, and the posterior is sampled by NUTS."),
            Bullets(
                [
                    f"At x = {x}, {posterior['epistemic_share'][x]:.0%} of the posterior's variance is epistemic. The "
                    f"advice is “{posterior['advice'][x]}”.{remark}"
                    for x, remark in remarks.items()
                ]
            ),
        ],
    )


def _coverage(fit: Fit, setting: Setting) -> Section:
    study = uq.simulate(
        fit.model,
        "coverage",
        mean=data.SINE_MEAN,
        sd=data.SINE_SD,
        at=sine.AT,
        methods=["laplace"],
        replicates=REPLICATES,
        draws=1000,
        seed=setting.seed,
        cores=1,
    )
    parts = {name: study.table[study.table["quantity"] == name] for name in ("mean", "noise sd")}
    table = {"held the truth at": list(parts)} | {
        label: [f"{rows['coverage'].iloc[k]:.0%}" for rows in parts.values()]
        for k, label in enumerate(parts["mean"]["input"])
    }
    misses = {name: list(rows.loc[rows["verdict"] == "too low", "input"]) for name, rows in parts.items()}
    return Section(
        "Agreement is not truth",
        [
            "Methods that agree have checked the computation, not the model. Here the true noise sd is a straight "
            f"line, which this model cannot quite be. So simulate {REPLICATES} new data sets, give each its "
            f"{percent(LEVEL)} intervals from the normal approximation at the mode (Laplace), and count.",
            Figures([coverage_figure(rows, LEVEL) for rows in parts.values()]),
            Table(table, f"Each share has a standard error of at most {study.table['coverage_mcse'].max():.1%}."),
            " ".join(
                f"The intervals for the {name} fall clearly short at {joined(inputs)}."
                if inputs
                else f"No interval for the {name} falls clearly short."
                for name, inputs in misses.items()
            )
            + " Would the usual checks have warned us, on our one data set?",
            Bullets(_usual_checks(fit, setting)),
            "None of those checks can see beyond the data.",
        ],
    )


def _usual_checks(fit: Fit, setting: Setting) -> list[str]:
    weak = uq.fit(sine.model(fit.model.data, None), seed=setting.seed)
    swayed = int((uq.prior_sensitivity(weak)["diagnosis"] != "").sum())
    return [
        f"R-hat and the sampler's other checks: {'passed' if fit.passed else 'failed'}.",
        f"Check of fit: {'a misfit was' if uq.score(fit).flagged else 'no misfit was'} found.",
        f"Prior sensitivity, under the weak default priors: {swayed or 'none'} of the "
        f"{len(weak.model.parameter_names)} parameters flagged.",
    ]
