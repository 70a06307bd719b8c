"""A posterior, a bootstrap and Laplace's approximation, on four data sets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.arrays import Array
from bayes_uq.document import Bullets, Figures, Method, Part, Section, Table
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data
from bayes_uq.lessons.lesson import Guess, Lesson, Setting, band
from bayes_uq.plots.colours import INK, colour
from bayes_uq.plots.style import panel
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.wording import in_words, number

NAMES = {"nuts": "the posterior", "laplace": "Laplace", "bootstrap": "the bootstrap"}
METHODS = tuple(NAMES)
ROWS, DRAWS, LINES, BINS = 1000, 4000, 20, 45
CLOSE = 0.1  # an sd within this share of the posterior's is similar
CHOICES = {
    "Much surer: under half the posterior's sd": 0.5,
    "About as sure: half to twice its sd": 2.0,
    "Much less sure: over twice its sd": np.inf,
}


@dataclass(frozen=True)
class Case:
    """One data set, fitted by every method."""

    rows: pd.DataFrame
    fits: dict[str, Fit]

    @classmethod
    def of(cls, rows: pd.DataFrame, seed: int) -> "Case":
        model = uq.Model("y ~ x", rows)
        return cls(rows, {name: uq.fit(model, name, DRAWS, seed) for name in METHODS})

    def slopes(self, method: str) -> Array:
        return self.fits[method].parameters["x"].to_numpy()

    def sd(self, method: str) -> float:
        return float(self.slopes(method).std())

    def ratio(self, method: str) -> float:
        return round(self.sd(method) / self.sd("nuts"), 2)

    @property
    def true_sd(self) -> float:
        """Of the least-squares slope over fresh noise: sqrt(Σ c² σ²) / Σ c², where c = x - mean(x)."""
        centred = self.rows["x"] - self.rows["x"].mean()
        return float(np.linalg.norm(centred * self.rows["sd"]) / np.square(centred).sum())

    def width(self, method: str) -> str:
        """A plain word, and no coloured verdict: under a wrong model the method that differs is the better one."""
        ratio = self.ratio(method)
        return "narrower" if ratio < 1 - CLOSE else "wider" if ratio > 1 + CLOSE else "similar"

    def shown(self, caption: str = "", labels: tuple[str, str] = ("x", "y")) -> list[Part]:
        table = {
            "method": [Method(name) for name in METHODS],
            "slope": [self.slopes(name).mean() for name in METHODS],
            "its sd": [self.sd(name) for name in METHODS],
            "÷ the posterior's": [f"{self.ratio(name):.2f}" for name in METHODS],
            "so it is": ["the posterior", *map(self.width, METHODS[1:])],
        }
        return [
            Figures([_curves(self.fits["nuts"], *labels), _curves(self.fits["bootstrap"], *labels), _slopes(self)]),
            Table(table, caption),
        ]


def lesson(setting: Setting) -> Lesson:
    count, seed = setting.rows or ROWS, setting.seed
    sets = data.separated(), data.line(count, seed), data.line(data.FEW_ROWS, seed), data.line(count, seed, fan=True)
    apart, many, few, wrong = cases = [Case.of(rows, seed) for rows in sets]
    closer = min(("nuts", "bootstrap"), key=lambda name: abs(wrong.sd(name) - wrong.true_sd))
    luck = " That is an accident of these rows." if closer == "nuts" else ""
    off = [NAMES[name] for name in METHODS[1:] if many.width(name) != "similar"]
    separation = [
        "One threshold divides these patients without a mistake, which is called separation. The steeper the curve, "
        "the better it fits, so the data say only that the slope is large. The posterior keeps every large slope that "
        "the prior allows. But every resample is separated too, so the members all stop at much the same slope, where "
        "the prior holds them back.",
        *apart.shown(
            f"An sd within {CLOSE:.0%} of the posterior's is called similar. A few very steep draws weigh heavily in "
            "the posterior's sd here, so it is only rough.",
            ("dose", "chance of recovery"),
        ),
        f"The bootstrap's sd is {apart.ratio('bootstrap'):.2f} times the posterior's. Members that agree show that "
        "the fit is stable, not that the slope is known. Laplace is too sure as well: it looks only at the peak, and "
        "misses the long tail of steep slopes.",
    ]
    agreement = [
        f"Take {count:,} rows from a straight line with constant normal noise, and fit that very model. With a right "
        "model and enough rows, the prior stops mattering and the posterior becomes a normal distribution. Its sd is "
        "then that of the estimate over repeated data sets, which goes as 1 over the root of the rows.",
        *many.shown(f"Over repeated data sets the estimated slope really has an sd of {number(many.true_sd)}."),
        f"These {count:,} rows are not yet enough: {in_words(off)} still {'differ' if off[1:] else 'differs'} from the "
        f"posterior by over {CLOSE:.0%}. Such differences fade as rows are added."
        if off
        else "Here the three questions have one answer.",
    ]
    scarce = [
        f"The same line, from {data.FEW_ROWS} rows. The noise is now poorly known. The posterior allows for its being "
        "larger than it looks, and the two shortcuts do not. Laplace takes the one most plausible noise sd, and so "
        f"is too sure. The bootstrap can only reshuffle {data.FEW_ROWS} rows, so its spread is largely an accident "
        "of how they fell, and can err either way.",
        *few.shown(),
        f"Here Laplace's sd is {few.ratio('laplace'):.2f} times the posterior's, and the bootstrap's "
        f"{few.ratio('bootstrap'):.2f} times. With so few rows, use the posterior.",
    ]
    misfit = [
        f"Again {count:,} rows, but the noise is larger at both ends, and the model still takes it as constant. The "
        "posterior and Laplace believe the model. The bootstrap resamples the rows, so it can see that those which "
        "fix the slope are the noisiest.",
        *wrong.shown(f"Over repeated data sets the estimated slope really has an sd of {number(wrong.true_sd)}."),
        f"The bootstrap's sd is {wrong.ratio('bootstrap'):.2f} times the posterior's, and {NAMES[closer]} is the "
        f"closer of the two to the real sd.{luck} A posterior is no better than its model. When the two still differ "
        "with many rows, suspect the model.",
    ]
    return Lesson(
        opening=[
            "Three ways to say how well a slope is known answer three different questions.",
            Bullets(
                [
                    "The posterior: which slopes are plausible, given these rows, the model and a prior (what was "
                    "plausible before)? The algorithm NUTS picks slopes from it at random, which are called draws.",
                    "The bootstrap: how much would the best slope move if the rows were collected again? It imitates "
                    "that by picking from our own rows with replacement. Each such resample gives one fit, or member.",
                    "Laplace's approximation: how sharp is the posterior's peak? It puts a normal distribution there, "
                    "which is quicker than NUTS.",
                ]
            ),
            "Each gives a standard deviation (sd) for the slope. Suppose that eight patients get the doses 1 to 8. The "
            "four on the lowest doses do not recover, and the other four do. We fit a logistic regression: an S-shaped "
            "curve for the chance of recovery, whose slope says how steep it is. Every method has the same weak prior.",
        ],
        guess=Guess(
            "Beside the posterior, how sure of the slope is the bootstrap?",
            list(CHOICES),
            band(apart.ratio("bootstrap"), CHOICES),
            f"Its sd is {number(apart.sd('bootstrap'))}, and the posterior's is {number(apart.sd('nuts'))}.",
        ),
        sections=[
            Section("The answer: separation", separation),
            Section("When they should agree", agreement),
            Section("Few rows", scarce),
            Section("A wrong model", misfit),
        ],
        exercise=f"Keep the wrong model, and collect {4 * count:,} rows in place of {count:,}. From the last table, "
        "what sds of the slope do you expect from the posterior and from the bootstrap? Will they now agree?",
        solution=f"Four times the rows halve both, to about {number(wrong.sd('nuts') / 2)} and "
        f"{number(wrong.sd('bootstrap') / 2)}, which leaves their ratio as it was. More rows mend a difference that "
        "comes from few rows, but not one that comes from a wrong model.",
        code=f"""
            model = uq.Model("y ~ x", data.separated())
            for method in {list(METHODS)}:
                fit = uq.fit(model, method, draws={DRAWS}, seed={seed})
                print(method, round(fit.parameters["x"].std(ddof=0), 3))
        """.replace("'", '"'),
        printed="\n".join(f"{name} {round(apart.sd(name), 3)}" for name in METHODS),
        fits=[fit for case in cases for fit in case.fits.values()],
    )


def _curves(fit: Fit, xlabel: str, ylabel: str) -> Picture:
    rows, few = fit.model.data, fit.thinned(LINES)
    title = f"{len(few)} {'draws of the posterior' if fit.traits.exact else 'bootstrap members'}"
    axes, x = panel(title=title, xlabel=xlabel, ylabel=ylabel), np.linspace(rows["x"].min(), rows["x"].max(), 60)
    means = fit.model.predict_whole(few.draws, pd.DataFrame({"x": x})).mean()[0]
    crowded = len(rows) > LINES
    axes.plot(rows["x"], fit.model.y, ".", color=INK, markersize=3 if crowded else 9, alpha=0.3 if crowded else 1)
    axes.set_ylim(*(np.add(axes.get_ylim(), np.ptp(fit.model.y) * np.array([-0.1, 0.1]))))
    axes.plot(x, means.T, color=colour(fit.method), linewidth=0.8, alpha=0.6)
    return embed(axes, f"The data, with {title}")


def _slopes(case: Case) -> Picture:
    axes = panel(title="What each says of the slope", xlabel="slope", ylabel="density")
    ends = np.array([np.quantile(case.slopes(name), [0.004, 0.996]) for name in METHODS])
    edges = np.linspace(ends.min(), ends.max(), BINS)
    for name in METHODS:
        heights = np.histogram(case.slopes(name), edges)[0] / len(case.slopes(name)) / np.diff(edges)
        exact, label = case.fits[name].traits.exact, NAMES[name].removeprefix("the ")
        axes.stairs(heights, edges, color=colour(name), fill=exact, alpha=0.4 if exact else 1, lw=1.5, label=label)
    axes.locator_params("x", nbins=5)
    axes.set(yticks=[], ylim=(0, 1.2 * axes.get_ylim()[1]))
    axes.legend(loc="upper center", ncols=3, columnspacing=0.6, handlelength=0.9, handletextpad=0.4)
    return embed(axes, "The distribution of the slope by each method")
