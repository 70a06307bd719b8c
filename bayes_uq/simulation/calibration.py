"""Simulation-based calibration: draw theta from the prior, simulate y, refit, and rank theta among the draws.

An exact method gives uniform ranks (Talts et al. 2018). So does one that ignores the data, on every quantity
but the log likelihood, which is therefore always among them (Modrák et al. 2023).
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc, ndtr, ndtri

from bayes_uq.analysis.estimands import Estimand, Parameters
from bayes_uq.arrays import Array
from bayes_uq.document import Badge, Figure, Figures, Folded, Heading, Note, Part, Table
from bayes_uq.errors import InputError
from bayes_uq.fits.fit import Fit
from bayes_uq.simulation import cells, uniformity
from bayes_uq.simulation.cells import in_words
from bayes_uq.simulation.design import (
    FALSE_ALARM,
    TOO_FEW,
    Chunks,
    Conclusion,
    Experiment,
    Setup,
    Trial,
    margin,
)
from bayes_uq.simulation.quantities import LocationPredictor, LogScale, labelled
from bayes_uq.wording import number, percent, share_text

MOST_RANKED = 200  # draws
ESS_PER_RANKED = 2  # chains are thinned until each draw that is kept stands for this many effective ones
MOST_PLOTS = 8  # for each method
RANKED_EFFECTS = 4  # the groups are alike under the prior, so more would only weaken the test
BINS = 100
CENTRAL = 0.9  # the interval whose coverage says in which way the ranks are off
FEWEST_ROUNDS = 100  # for a pass; fewer can overlook draws that are off by more than half an sd
POWER = 0.8
# A fault is slight within about what the grades tolerate: a shift of 0.25 sd moves the ranks' ECDF by 0.1, and an
# sd that is off by 15% gives 90% intervals these coverages.
SLIGHT_GAP, SLIGHT_COVERAGE = 0.1, (0.838, 0.941)
UNIFORM, SLIGHTLY_OFF, OFF, FAR_OFF = "no fault seen", "slightly off", "off", "far off"
TONES = {UNIFORM: "good", SLIGHTLY_OFF: "open", OFF: "open", FAR_OFF: "bad"}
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
        if len(model.predict_whole(probes.draws, plan.inputs.rows).eta) > len(model.family.locations):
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
        source = model.predict_whole(theta, model.data)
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
        gaps = np.abs(histograms.cumsum(axis=1) / rounds[:, None] - np.arange(1, BINS + 1) / BINS).max(axis=1)
        held, flagged = table["covered_90"], table["flagged"]
        nearest = held.clip(*SLIGHT_COVERAGE)
        excesses = np.array([gaps - SLIGHT_GAP, np.abs(held - nearest)])
        errors = np.sqrt([0.25 / rounds, nearest * (1 - nearest) / rounds])
        slight, far = (excesses <= 0).all(axis=0), (excesses > margin(errors, rounds)).any(axis=0)
        kinds = [flagged & slight, flagged & far, flagged, rounds < FEWEST_ROUNDS]
        table["verdict"] = np.select(kinds, [SLIGHTLY_OFF, FAR_OFF, OFF, TOO_FEW], UNIFORM)
        sizes = table.groupby("method")["replicates"].max()
        bands = {name: uniformity.band(size, BINS, chance) for name, size in sizes.items() if size}
        return Conclusion.of_verdicts(table, counts, partial(_judged, bands=bands), histograms=histograms, bands=bands)

    def overview(self, summary: Conclusion) -> list[Part]:
        first = summary.table[summary.table["method"] == self.plan.methods[0]]
        rule = (
            "The ranks of the truth among each method's draws. Slightly off: not uniform, but by no more than a shift "
            f"of about 0.25 sd or an sd that is off by 15%. Off: by more, and far off: surely so. "
            f"A pass takes {FEWEST_ROUNDS} rounds or more."
        )
        columns = {"quantity": cells.names(first), **cells.by_method(summary.table, _badge)}
        return [Table(columns, rule, cells.MOST_ROWS)]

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
                "p": [_p_text(p).removeprefix("= ") for p in rows["p_value"]],
                "ranks": cells.badges(rows, _badge),
            }
            limit = f"The ranks are off where p is below {FALSE_ALARM} / {count}."
            caption = f"The log likelihood, then the {len(shown) - 1} least uniform quantities."
            parts += [
                Heading(f"{method}: {summary.badges[method]}"),
                Figures([_rank_figure(summary, index) for index in shown], caption),
                Folded(f"All {count} quantities", [Table(columns, limit, cells.MOST_ROWS)]),
            ]
        return parts


def _rank_figure(summary: Conclusion, index: int) -> Figure:
    row, histogram, edges = summary.table.loc[index], summary.details["histograms"][index], np.linspace(0, 1, BINS + 1)
    band = np.array([np.pad(end - edges[1:-1], 1) for end in summary.details["bands"][row["method"]]])
    difference = np.append(0, histogram.cumsum()) / histogram.sum() - edges
    alt = f"Ranks of {in_words(row)} by {row['method']}: {row['verdict']}"
    values = {"row": row, "edges": edges, "difference": difference, "band": band}
    return Figure("calibration_ranks", alt, values, "calibration", {"method": row["method"], "quantity": in_words(row)})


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


def _badge(row: pd.Series) -> Badge:
    return Badge(row["verdict"], TONES.get(row["verdict"]))


def _judged(rows: pd.DataFrame, bands: dict[str, tuple[Array, Array]]) -> tuple[str, Badge, str]:
    """A verdict by Bonferroni's rule, which holds however the quantities depend on each other."""
    flagged, far = rows[rows["flagged"]], rows[rows["verdict"] == FAR_OFF]
    rounds, overall = rows["replicates"].max(), min(1.0, rows["p_value"].min() * len(rows))
    if flagged.empty:
        shift, ratio = detectable(rounds, *bands[rows["method"].iloc[0]])
        verdict = "passed" if rounds >= FEWEST_ROUNDS else TOO_FEW
        why = (
            f"In {rounds:,} rounds no fault showed in the ranks of {len(rows)} quantities (p = {number(overall, 2)} "
            f"over all of them; the limit is {FALSE_ALARM}). So many rounds find, 4 times in 5 or more, draws that are "
            f"shifted by {shift:.2f} sd or have {ratio:.0%} of the right sd; a smaller fault may be overlooked."
        )
        return verdict, Badge(verdict), why + f" A pass takes {FEWEST_ROUNDS} rounds." * (verdict == TOO_FEW)
    among = far if len(far) else flagged
    worst = among.iloc[int(np.argmax(np.hypot(*_scores(among))))]
    why = (
        f"In {rounds:,} rounds the ranks of {len(flagged)} of {len(rows)} quantities are not uniform "
        f"(p {_p_text(overall)} over all of them), with {len(far) or 'none'} far off. "
        f"The worst of them is {in_words(worst)}: {_fault(worst)}."
    )
    slight = (flagged["verdict"] == SLIGHTLY_OFF).all()
    return "failed", Badge("failed" + " by a little" * bool(slight), "bad" if len(far) else "open"), why


def detectable(rounds: int, least: Array, greatest: Array) -> tuple[float, float]:
    """The smallest faults of normal draws that take the ECDF out of this band, at one edge alone, with POWER.

    They are a shift in sds, and a ratio of sds below 1.
    """
    steps, edges = np.arange(1, 301)[:, None] / 100, ndtri(np.arange(1, BINS) / BINS)
    low, high = (np.round(end * rounds).astype(int) for end in (least, greatest))

    def first_found(ecdf: Array) -> int:
        power = np.where(low > 0, bdtr(np.maximum(low - 1, 0), rounds, ecdf), 0) + bdtrc(high, rounds, ecdf)
        return int(np.argmax(np.append(power.max(axis=1)[:-1] >= POWER, True)))

    ratios = 1 - steps[:99]
    return steps[first_found(ndtr(edges + steps)), 0], ratios[first_found(ndtr(edges * ratios)), 0]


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


def _p_text(p: float) -> str:
    return "< 1e-12" if p < 1e-12 else f"= {number(p, 2)}"
