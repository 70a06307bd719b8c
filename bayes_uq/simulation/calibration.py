"""Simulation-based calibration: draw theta from the prior, simulate y, refit, and rank theta among the draws.

An exact method gives uniform ranks (Talts et al. 2018). So does one that ignores the data, on every quantity
but the log likelihood, which is therefore always among them (Modrák et al. 2023).
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from bayes_uq.analysis.estimands import Estimand, Parameters
from bayes_uq.arrays import Array
from bayes_uq.document import (
    Badge,
    Figure,
    Figures,
    Folded,
    Heading,
    Note,
    Part,
    Table,
)
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit
from bayes_uq.simulation import cells, uniformity
from bayes_uq.simulation.cells import in_words
from bayes_uq.simulation.design import (
    FALSE_ALARM,
    Chunks,
    Conclusion,
    Experiment,
    Setup,
    Trial,
    predicted,
)
from bayes_uq.simulation.quantities import LocationPredictor, LogScale, labelled
from bayes_uq.wording import number, percent, share_text

MOST_RANKED = 200  # draws
ESS_PER_RANKED = 2  # chains are thinned until each draw that is kept stands for this many effective ones
MOST_PLOTS = 8  # for each method
RANKED_EFFECTS = 4  # the groups are alike under the prior, so more would only weaken the test
BINS = 100
CENTRAL = 0.9  # the interval whose coverage says in which way the ranks are off
PROBES = 64  # prior draws, on which two quantities that rank alike show it


class Calibration(Experiment):
    name = "calibration"
    question = "Does each method give the posterior, over data drawn from the prior?"
    replicates = 1000
    columns = ("truth", "rank", "ranked_draws", "pit")
    takes_probabilities = True

    def __init__(self, plan: Setup) -> None:
        self.plan, model = plan, plan.model
        if not model.density.proper:
            raise InputError(
                "Calibration draws its parameters from the prior, and a flat prior cannot be drawn from. "
                "Use the default priors or proper ones, or the design 'coverage'."
            )
        probes = Fit(model, model.density.sample_prior(PROBES, np.random.default_rng(0))[None])
        # Predictors, since probabilities would tie.
        self.estimands: list[Estimand] = [plan.prediction(LocationPredictor)]
        if model.identified:
            self.estimands.insert(0, Parameters.with_effects(model, RANKED_EFFECTS))
        if len(predicted(model, probes.draws, plan.inputs.rows).eta) > len(model.family.locations):
            self.estimands.append(plan.prediction(LogScale))
        self.estimands += plan.estimands
        names, values = labelled(self.estimands), np.hstack([each.values(probes) for each in self.estimands])
        # A constant sigma ranks alike at every input; testing it again would only weaken the test.
        _, firsts = np.unique(np.argsort(values, axis=0, kind="stable"), axis=1, return_index=True)
        self._kept = np.sort(firsts)
        self.quantities = [("log likelihood", ""), *(names[k] for k in self._kept)]

    def _values(self, fit: Fit, likelihood: Array) -> Array:
        """The test quantities, as (draw, quantity). Where the likelihood overflows, it is as good as 0."""
        likelihood = np.where(np.isnan(likelihood), -np.inf, likelihood)
        values = np.column_stack([likelihood, np.hstack([each.values(fit) for each in self.estimands])[:, self._kept]])
        if np.isnan(values).any():
            raise InputError("Some of the draws give predictions that are not numbers.")
        return values

    def trial(self, size: int, rng: np.random.Generator) -> Trial:
        model = self.plan.model
        theta = model.density.sample_prior(1, rng)
        source = predicted(model, theta, model.data)
        try:
            model = model.with_response(source.sample(rng)[0])
        except InputError:
            raise InputError("The prior gave parameters so extreme that y overflowed, or was rounded to 0.") from None
        return Trial(model, self._values(Fit(model, theta[None]), source.log_density(model.y).sum(axis=1))[0])

    def measure(self, trial: Trial, fit: Fit, rng: np.random.Generator) -> Array:
        theta, y, truth = thinned(fit), trial.model.y, np.asarray(trial.truth)
        parts = [p.log_density(y[rows]).sum(axis=1) for rows, p in fit.model.predict(theta, trial.model.data)]
        rank = ranks(truth, self._values(Fit(fit.model, theta[None]), np.sum(parts, axis=0)), rng)
        pit = (rank + rng.random(len(rank))) / (len(theta) + 1)  # exactly uniform, however many draws
        return np.column_stack([truth, rank, np.full(len(rank), len(theta)), pit])

    def summarise(self, chunks: Chunks, counts: pd.DataFrame) -> Conclusion:
        table, histograms = self.labels(), _histograms(chunks)
        rounds, edge = histograms.sum(axis=1), round(BINS * (1 - CENTRAL) / 2)
        p_values = np.array([uniformity.p_value(histogram) for histogram in histograms])
        chance = FALSE_ALARM / len(self.quantities)
        table = table.assign(
            replicates=rounds,
            mean_pit=histograms @ (np.arange(BINS) + 0.5) / BINS / rounds,
            covered_90=histograms[:, edge:-edge].sum(axis=1) / rounds,
            p_value=p_values,
            flagged=p_values < chance,
        )
        sizes = table.groupby("method")["replicates"].max()
        bands = {name: uniformity.band(size, BINS, chance) for name, size in sizes.items() if size}
        return Conclusion.of_verdicts(table, counts, _judged, histograms=histograms, bands=bands)

    def sections(self) -> dict[str, Callable[[Conclusion], list[Part]]]:
        return {"Ranks": self._ranks}

    def _ranks(self, summary: Conclusion) -> list[Part]:
        count = len(self.quantities)
        parts: list[Part] = [
            "Each round draws parameters from the prior, simulates data from them, and ranks the truth among the "
            "method's draws. An exact method gives uniform ranks. This checks the computation, not the model.",
            Note(
                "A curve is the ranks' ECDF less the uniform one. With an exact method, the curves of all "
                f"{count} quantities stay in the grey band with a chance of {percent(1 - FALSE_ALARM)} or more. "
                "Up, then down: the draws are too narrow. Down, then up: too wide. A hill: too high. A valley: too low."
            ),
        ]
        for method, rows in summary.table[summary.table["replicates"] > 0].groupby("method", sort=False):
            shown = [rows.index[0], *rows.iloc[1:].nsmallest(MOST_PLOTS - 1, "p_value").index]
            columns = {
                "quantity": cells.names(rows),
                "draws below the truth": map(share_text, rows["mean_pit"]),
                "held by the 90% interval": map(share_text, rows["covered_90"]),
                "p": [p_text(p).removeprefix("p = ").removeprefix("p ") for p in rows["p_value"]],
                "ranks": [Badge("flagged") if flagged else "" for flagged in rows["flagged"]],
            }
            limit = f"A quantity is flagged where p is below {FALSE_ALARM} / {count}."
            caption = f"The log likelihood, then the {len(shown) - 1} least uniform quantities."
            parts += [
                Heading(f"{method}: {summary.verdicts[method]}"),
                Figures([_rank_figure(summary, index) for index in shown], caption),
                Folded(f"All {count} quantities", [Table(columns, limit, cells.MOST_ROWS)]),
            ]
        return parts


def _rank_figure(summary: Conclusion, index: int) -> Figure:
    row, histogram, edges = summary.table.loc[index], summary.details["histograms"][index], np.linspace(0, 1, BINS + 1)
    band = np.array([np.pad(end - edges[1:-1], 1) for end in summary.details["bands"][row["method"]]])
    difference = np.append(0, histogram.cumsum()) / histogram.sum() - edges
    alt = f"Ranks of {in_words(row)} by {row['method']}: {'not ' * bool(row['flagged'])}uniform"
    return Figure("calibration_ranks", alt, {"row": row, "edges": edges, "difference": difference, "band": band})


def thinned(fit: Fit) -> Array:
    """Evenly spaced draws, few enough to be as good as independent."""
    most = MOST_RANKED
    if fit.correlated:
        most = min(most, max(1, int(fit.effective(fit.draws).min() / ESS_PER_RANKED)))
    return fit.draws[:: -(-len(fit) // most)]


def ranks(truth: Array, draws: Array, rng: np.random.Generator) -> Array:
    """How many of the (draw, quantity) `draws` lie below the truth, with ties broken at random."""
    return (draws < truth).sum(axis=0) + rng.integers((draws == truth).sum(axis=0) + 1)


def _histograms(chunks: Chunks) -> Array:
    """(cell and quantity, bin) counts of the PIT values."""

    def counted(chunk: Array) -> Array:
        pit = chunk[..., -1].reshape(len(chunk), -1)
        places = np.minimum(np.floor(pit * BINS), BINS - 1) + BINS * np.arange(pit.shape[1])
        return np.bincount(places[np.isfinite(places)].astype(int), minlength=pit.shape[1] * BINS)

    return np.reshape(sum(map(counted, chunks())), (-1, BINS))


def _judged(rows: pd.DataFrame) -> tuple[str, str]:
    """A verdict by Bonferroni's rule, which holds however the quantities depend on each other."""
    flagged = rows[rows["flagged"]]
    rounds, overall = rows["replicates"].max(), min(1.0, rows["p_value"].min() * len(rows))
    if flagged.empty:
        return "passed", (
            f"In {rounds:,} rounds the ranks of all {len(rows)} quantities look uniform "
            f"(p = {number(overall, 2)} over all of them; the limit is {FALSE_ALARM})."
        )
    strays = np.hypot(*_scores(flagged))
    worst = flagged.loc[flagged.assign(near=-strays).sort_values(["p_value", "near"]).index[0]]
    return "failed", (
        f"In {rounds:,} rounds the ranks of {len(flagged)} of {len(rows)} quantities are not uniform "
        f"({p_text(overall)} over all of them). The worst is {in_words(worst)}: {_fault(worst)}."
    )


def _scores(rows: pd.DataFrame | pd.Series) -> tuple[Array, Array]:
    """How far the mean PIT and the central interval's coverage are off, in sds of one round."""
    return (rows["mean_pit"] - 0.5) * 12**0.5, (rows["covered_90"] - CENTRAL) / (CENTRAL * (1 - CENTRAL)) ** 0.5


def _fault(row: pd.Series) -> str:
    shift, width = _scores(row)
    covers = f"its {percent(CENTRAL)} intervals hold the truth in {row['covered_90']:.0%} of the rounds"
    if abs(shift) > abs(width) or abs(row["mean_pit"] - 0.5) > 0.25:
        side = "low" if shift > 0 else "high"
        return f"the draws are too {side} ({row['mean_pit']:.0%} lie below the truth, not 50%), and {covers}"
    return f"the draws are too {'wide' if width > 0 else 'narrow'}, so {covers}"


def p_text(p: float) -> str:
    return "p < 1e-12" if p < 1e-12 else f"p = {number(p, 2)}"
