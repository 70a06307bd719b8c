"""Noise and ignorance: only one of them yields to more rows."""

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.document import Bullets, Figures, Part, Section, Table
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data, sine
from bayes_uq.lessons.lesson import Guess, Lesson, Setting, band
from bayes_uq.plots.colours import BLUE, INK, ORANGE
from bayes_uq.plots.style import panel
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.wording import number

GROWTH = (1, 3, 10)
REPLICATES, SHORT = 200, 0.9  # a 95% interval that holds the truth less often than this falls short
RIGHT_SIGMA = "log(x + 3.5)"  # the log of the true noise sd is linear in this
CHOICES = {
    "It falls by more than half": 0.5,
    "It falls by 20% to 50%": 0.8,
    "It changes by less than 20%": 1.2,
    "It rises by more than 20%": np.inf,
}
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
        "A prediction can miss for two reasons, and their variances add: total sd² = aleatoric sd² + epistemic sd².",
        Bullets(
            [
                "The aleatoric part is the noise around the curve. It would remain if we knew the curve exactly.",
                "The epistemic part is our ignorance of the curve: how much the draws' curves disagree. It goes "
                "roughly as the noise sd divided by the square root of the number of rows.",
            ]
        ),
        Figures(
            [
                *(sine.bands(fit, f"The posterior from {fit.model.rows:,} rows") for fit in (fits[0], fits[-1])),
                _against_rows(growth),
            ],
            caption=f"The dashed line is the truth. At most {sine.MOST_POINTS:,} rows are drawn.",
        ),
        Table(
            {"rows": growth.index} | {f"{key} sd": growth[f"{key}_sd"] for key in (*PARTS, "total")},
            "The sds of a new y at x = 2.",
        ),
        f"The epistemic sd went {change['epistemic']}. The aleatoric sd went {change['aleatoric']}. More rows do not "
        "remove noise: they only measure it better, so its estimate can move either way. The true noise sd is "
        f"{number(data.sine_noise(np.array(2)).item())}.",
    ]
    return Lesson(
        opening=[
            f"{sine.described(rows)} We fit a polynomial of degree 5 for the mean, and one of degree 2 for the log "
            "of the noise's standard deviation (sd).",
            Figures([sine.scatter(worked.sine)]),
            "Many curves fit these rows. A Bayesian fit keeps them all, each weighted by how plausible it is. The "
            f"weights before seeing the data are the prior; ours are {setting.priors_text}. The weights after seeing "
            "them are the posterior. An algorithm called NUTS picks a few thousand curves at random from the "
            "posterior, and each of those is a draw.",
        ],
        guess=Guess(
            f"You collect {GROWTH[-1]} times as many rows. What happens to the sd of your prediction of a new y at "
            "x = 2?",
            list(CHOICES),
            band(last["total_sd"] / first["total_sd"], CHOICES),
            f"It goes {change['total']}.",
        ),
        sections=[
            Section("The answer", answer),
            _four_inputs(splits[0]),
            _ensemble(ensemble, splits[0]),
            _coverage(fits[0], setting),
        ],
        exercise=f"At x = 2 the aleatoric sd is {number(first['aleatoric_sd'])} and the epistemic sd "
        f"{number(first['epistemic_sd'])}. You can start afresh with {rows:,} rows from an instrument with half "
        f"the noise, or {4 * rows:,} from the old one. What total sd do you expect for a new measurement from each?",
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
    axes = panel(title="The sds at x = 2", xlabel="rows", ylabel="sd")
    for key, tint, look in (("total", INK, ":"), ("aleatoric", ORANGE, "o-"), ("epistemic", BLUE, "o-")):
        axes.plot(growth.index, growth[f"{key}_sd"], look, color=tint, label=key, zorder=2 + (key == "total"))
    axes.set(xscale="log", ylim=(0, 1.3 * growth["total_sd"].max()))
    axes.set_xticks(growth.index, [f"{rows:,}" for rows in growth.index])
    axes.set_xticks([], minor=True)
    axes.legend(loc="upper center", ncols=3, columnspacing=0.8, handlelength=1.4)
    return embed(axes, "The aleatoric, epistemic and total sd at x = 2, against the rows")


def _by_input(heading: str, rows: dict[str, pd.Series], caption: str = "") -> Table:
    return Table({heading: list(rows)} | {f"x = {x}": [row[x] for row in rows.values()] for x in sine.AT["x"]}, caption)


def _sds(split: pd.DataFrame) -> dict[str, pd.Series]:
    return {f"{key} sd": split[f"{key}_sd"] for key in PARTS}


def _four_inputs(split: pd.DataFrame) -> Section:
    truth = pd.Series(data.sine_noise(split.index.to_numpy()), split.index)
    places = {2: "among the rows", 0: "in the gap", 4: "beyond the last row"}
    return Section(
        "What each tells you to do",
        [
            "Where the aleatoric part is the larger, more rows hardly help, and you need a better instrument or "
            "another input. Where the epistemic part is the larger, collect more rows. And where there are no rows, "
            "both figures rest on the model's shape alone, so a small epistemic part is no comfort. bayes_uq's advice "
            "follows these three rules.",
            _by_input(
                "posterior",
                _sds(split) | {"true noise sd": truth},
                "Two inputs among the rows, one in the gap, and one beyond the last row.",
            ),
            Bullets(
                [
                    f"At x = {x}, {place}, {split['epistemic_share'][x]:.0%} of the variance is epistemic. The "
                    f"advice is “{split['advice'][x]}”."
                    for x, place in places.items()
                ]
            ),
        ],
    )


def _ensemble(fit: Fit, posterior: pd.DataFrame) -> Section:
    split = uq.split(fit, sine.AT, intervals=False).set_index("x")
    ratios = split["epistemic_sd"] / posterior["epistemic_sd"]
    return Section(
        "The same without a posterior",
        [
            "Pick as many rows as we have, at random and with replacement, and fit the model to that resample by "
            f"least squares. Do so {len(fit)} times. Each fit is a member, and together they are an ensemble, which "
            "stands in for the draws. The mean of the members' noise variances is the aleatoric part, and the variance "
            "of their curves the epistemic part.",
            Figures([sine.lines(fit, f"{len(fit)} members"), sine.bands(fit, "Their two sds")]),
            _by_input("ensemble", _sds(split)),
            f"At these four inputs its epistemic sd is from {ratios.min():.2f} to {ratios.max():.2f} times the "
            "posterior's. The next two lessons ask when the two should agree.",
        ],
    )


def _held(fit: Fit, sigma: str, setting: Setting) -> pd.DataFrame:
    """The coverage by x, with a column for each quantity."""
    options: dict = {"mean": data.SINE_MEAN, "sd": data.SINE_SD, "at": sine.AT, "replicates": REPLICATES, "draws": 400}
    model = sine.model(fit.model.data, setting.priors, sigma)
    table = uq.simulate(model, "coverage", methods=["laplace"], seed=setting.seed, cores=1, **options).table
    return pd.DataFrame({name: rows["coverage"].to_numpy() for name, rows in table.groupby("quantity")}, sine.AT["x"])


def _coverage(fit: Fit, setting: Setting) -> Section:
    ours, mended = (_held(fit, sigma, setting).round(2) for sigma in (sine.SIGMA, RIGHT_SIGMA))
    rows = {"mean": ours["mean"], "noise sd": ours["noise sd"], "noise sd, mended model": mended["noise sd"]}
    before, after = (held["noise sd"][[-2, 2]].min() for held in (ours, mended))
    if before >= SHORT:
        moral = "With these rows the wrong shape does little harm there. More rows narrow the intervals, and expose it."
    elif after >= SHORT:
        moral = "So the intervals fell short even where there are rows, and the cause was the wrong shape."
    else:
        moral = (
            "So they fall short even with the right shape. That happens with few rows, where the approximation that "
            "we used for speed is itself too sure."
        )
    return Section(
        "A right computation of a wrong model",
        [
            "Both sds take the model on trust. Ours is slightly wrong: the true noise sd is a straight line in x, and "
            f"the log of a line is no polynomial of degree 2. Does that matter? Simulate {REPLICATES} new data sets, "
            "find the 95% intervals from each, and count how often they hold the truth. That share is the coverage, "
            "and it should be 95%. Then mend the model, by giving its noise the true shape, and count again.",
            _by_input(
                "coverage of the",
                {name: row.map("{:.0%}".format) for name, row in rows.items()},
                "Chance moves each share by a few points. For speed, each posterior is approximated by a normal "
                "distribution, as the next lesson explains.",
            ),
            f"Among the rows, at x = -2 and 2, the coverage of the noise sd is as low as {before:.0%}. In the mended "
            f"model the lower of the two is {after:.0%}. {moral} Would our one data set have warned us?",
            Bullets(
                [
                    "NUTS runs several times over, and checks that the runs agree (a figure called R-hat). Those "
                    f"checks {'passed' if fit.passed else 'failed'}. They test the computation, never the model.",
                    "The check of fit compares the rows with what the model predicts for them. It found "
                    f"{'a' if uq.score(fit).flagged else 'no'} misfit. It sees a fault only once there are rows "
                    "enough.",
                ]
            ),
        ],
    )
