"""A posterior, a bootstrap and Laplace's approximation, on four data sets."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.analysis.grading.grades import Grade
from bayes_uq.arrays import Array
from bayes_uq.document import (
    Badge,
    Bullets,
    Figures,
    Method,
    Part,
    Section,
    Table,
)
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data
from bayes_uq.lessons.lesson import Guess, Lesson, Setting, nearest
from bayes_uq.plots.colours import INK, colour
from bayes_uq.plots.style import panel
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.simulation.design import predicted
from bayes_uq.wording import number

METHODS = ("nuts", "laplace", "bootstrap")
ROWS, DRAWS, LINES, BINS = 1000, 4000, 20, 45
WORST_FIRST = ("too narrow", "too wide", "shifted", "inconclusive", "agrees")
CHOICES = {"Much less sure": 3.0, "About as sure": 1.0, "Much surer": 1 / 3}


@dataclass(frozen=True)
class Case:
    """One data set, fitted by every method."""

    rows: pd.DataFrame
    fits: dict[str, Fit]
    grades: dict[str, Grade]

    @classmethod
    def of(cls, rows: pd.DataFrame, seed: int) -> "Case":
        model = uq.Model("y ~ x", rows)
        fits = {name: uq.fit(model, name, DRAWS, seed) for name in METHODS}
        return cls(rows, fits, {name: uq.grade(fits[name], fits["nuts"]) for name in METHODS[1:]})

    def slopes(self, method: str) -> Array:
        return self.fits[method].parameters["x"].to_numpy()

    def sd(self, method: str) -> float:
        return float(self.slopes(method).std())

    def ratio(self, method: str) -> float:
        return self.sd(method) / self.sd("nuts")

    @property
    def true_sd(self) -> float:
        """Of the least-squares slope over fresh noise: sqrt(Σ c² σ²) / Σ c², where c = x - mean(x)."""
        centred = self.rows["x"] - self.rows["x"].mean()
        return float(np.linalg.norm(centred * self.rows["sd"]) / np.square(centred).sum())

    def verdict(self, method: str) -> str:
        """On the slope alone: the worse of those on its sd and its mean."""
        evidence = self.grades[method].parameter_evidence
        found = set(evidence.loc[evidence["quantity"] == "x", "verdict"])
        return next((verdict for verdict in WORST_FIRST if verdict in found), "not assessable")

    def outcome(self) -> str:
        others = [
            f" Over all the parameters, the verdict on {name} is “{grade.parameters}”"
            + (f" ({grade.worst['parameters']})." if "parameters" in grade.worst else ".")
            for name, grade in self.grades.items()
            if grade.parameters != self.verdict(name)
        ]
        return (
            f"Here Laplace's sd of the slope is {self.ratio('laplace'):.2f} times the posterior's, and the "
            f"bootstrap's {self.ratio('bootstrap'):.2f} times.{''.join(others)}"
        )

    def shown(self) -> list[Part]:
        table = {
            "method": [Method(name) for name in METHODS],
            "on the slope": ["reference", *(Badge(self.verdict(name)) for name in self.grades)],
            "slope": [self.slopes(name).mean() for name in METHODS],
            "its sd": [self.sd(name) for name in METHODS],
        }
        return [
            Figures([_curves(self.fits["nuts"]), _curves(self.fits["bootstrap"]), _slopes(self)]),
            Table(table),
            self.outcome(),
        ]


def lesson(setting: Setting) -> Lesson:
    count, seed = setting.rows or ROWS, setting.seed
    sets = data.separated(), data.line(count, seed), data.line(data.FEW_ROWS, seed), data.line(count, seed, fan=True)
    apart, many, few, wrong = cases = [Case.of(rows, seed) for rows in sets]
    closer = min(("nuts", "bootstrap"), key=lambda name: abs(np.log(wrong.sd(name) / wrong.true_sd)))
    separation = [
        "The data say only that the slope is steep: the likelihood rises for ever. The posterior keeps every steep "
        "slope that the prior allows. But every resample is separated too, so each member stops where the prior "
        "balances much the same pull. Laplace puts a symmetric bell on a lopsided posterior.",
        *apart.shown(),
        "Members that agree show that the fit is stable, not that the slope is known.",
    ]
    agreement = [
        f"Take {count:,} rows from a straight line with constant normal noise, and fit that very model. With a right "
        "model and enough rows, the posterior tends to a normal around the estimate, with the estimate's own sampling "
        "variance (the Bernstein-von Mises theorem). The three questions then have one answer.",
        *many.shown(),
        f"We know the truth here: over fresh noise, the estimated slope has an sd of {number(many.true_sd)}.",
    ]
    scarce = [
        f"The same line, from {data.FEW_ROWS} rows. The noise is now poorly known, and the posterior allows for "
        "its being larger than it looks, which gives the slope heavy tails. Laplace takes the noise at its mode. The "
        f"bootstrap can only reshuffle the {data.FEW_ROWS} rows that it has.",
        *few.shown(),
    ]
    misfit = [
        f"Again {count:,} rows, but the noise is larger at both ends, and the model still takes it as constant. The "
        "posterior and Laplace believe the model. The bootstrap resamples the rows, so it sees that those which "
        "fix the slope are the noisiest.",
        *wrong.shown(),
        f"Over fresh noise the estimated slope really has an sd of {number(wrong.true_sd)}, so the "
        f"{'posterior' if closer == 'nuts' else closer} is the closer of the two. A verdict only says whether a "
        "method matches the posterior, and the posterior is no better than its model.",
    ]
    corrected = uq.fit(uq.Model("y ~ x", wrong.rows, sigma="poly(x, 2)"), seed=seed)
    return Lesson(
        opening=[
            "Three ways to say how well a slope is known answer three different questions.",
            Bullets(
                [
                    "The posterior, sampled by NUTS: which slopes are plausible, given these rows and this model?",
                    "A bootstrap ensemble: how much would the best slope move if the rows were drawn again?",
                    "Laplace's approximation: how sharply does the posterior curve at its peak?",
                ]
            ),
            "Suppose that eight patients get the doses 1 to 8. The four on the lowest doses do not recover, "
            "and the other four do. We fit a logistic regression, with the same weak prior for every method.",
        ],
        guess=Guess(
            "Beside the posterior, how sure of the slope is the bootstrap?",
            list(CHOICES),
            nearest(apart.ratio("bootstrap"), CHOICES),
            f"Its sd is {number(apart.sd('bootstrap'))}, and the posterior's is {number(apart.sd('nuts'))}.",
        ),
        sections=[
            Section("The answer: separation", separation),
            Section("When they should agree", agreement),
            Section("Few rows", scarce),
            Section("A wrong model", misfit),
        ],
        exercise=f'Correct the model: fit data.line({count}, seed={seed}, fan=True) with sigma="poly(x, 2)". Will '
        "the posterior's sd of the slope rise to the bootstrap's?",
        solution=f"It is {number(corrected.parameters['x'].std(ddof=0))}, beside the bootstrap's "
        f"{number(wrong.sd('bootstrap'))} and the wrong model's {number(wrong.sd('nuts'))}. The bootstrap measures "
        "the scatter of an estimate that weights all rows alike. "
        "The corrected model makes another estimate, which trusts "
        "the quiet rows more.",
        code=f"""
            model = uq.Model("y ~ x", data.separated())
            for method in {list(METHODS)}:
                fit = uq.fit(model, method, draws={DRAWS}, seed={seed})
                print(method, round(fit.parameters["x"].std(ddof=0), 3))
        """.replace("'", '"'),
        printed="\n".join(f"{name} {round(apart.sd(name), 3)}" for name in METHODS),
        fits=[corrected, *(fit for case in cases for fit in case.fits.values())],
    )


def _curves(fit: Fit) -> Picture:
    rows, few = fit.model.data, fit.thinned(LINES)
    title = f"{len(few)} {'draws of the posterior' if fit.traits.exact else 'bootstrap members'}"
    axes, x = panel(title=title, xlabel="x", ylabel="y"), np.linspace(rows["x"].min(), rows["x"].max(), 60)
    means = predicted(fit.model, few.draws, pd.DataFrame({"x": x})).mean()[0]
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
        exact = case.fits[name].traits.exact
        axes.stairs(heights, edges, color=colour(name), fill=exact, alpha=0.4 if exact else 1, lw=1.5, label=name)
    axes.locator_params("x", nbins=5)
    axes.set(yticks=[], ylim=(0, 1.2 * axes.get_ylim()[1]))
    axes.legend(loc="upper center", ncols=3, columnspacing=0.8, handlelength=1.2)
    return embed(axes, "The distribution of the slope by each method")
