"""What the prior implies before the data, and how much it matters after them."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, blocks
from bayes_uq.document import Document, Findings, OnPage, Result, Section, Table
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit
from bayes_uq.methods.importance import log_posterior
from bayes_uq.methods.registry import as_model, checked_draws, checked_seed
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.weights import observations
from bayes_uq.numerics.pareto import smooth
from bayes_uq.streams import stream
from bayes_uq.wording import number

MOST_ROWS, MOST_HELD = 500, 5_000_000
SENSITIVE = 0.05  # Kallioinen et al. (2023)
POWERS, MOVED_BY = (0.99, 1.01), ["prior", "likelihood"]
IMPLAUSIBLE = 0.01  # the chance of data as extreme, under the prior
PILOT_DRAWS, PLAUSIBLE = 100, 0.15  # at an implausible chance, under one pilot in a million shows so large a one
UNUSUAL = 0.05  # the same, for data outside the 95% that are quoted


@dataclass(frozen=True, eq=False, repr=False)
class PriorPredictive(Result):
    draws: Array  # (draw, row): y simulated from the prior at training rows
    observed: Array
    table: pd.DataFrame  # by summary of y: the observed value among the simulated ones

    @property
    def flagged(self) -> bool:
        return bool((self.table["chance"] < IMPLAUSIBLE).any())

    @property
    def sentence(self) -> str:
        name, row = next(self.table.sort_values("chance").iterrows())
        figures = f"their {name} is {number(row['observed'])}, and 95% of simulated data sets give"
        verdict = "The prior is wide enough for these data"
        if self.flagged:
            verdict = "The prior almost rules out data like these"
        elif row["chance"] < UNUSUAL:
            verdict = "The prior allows data like these, but makes them unusual"
        return f"{verdict}: {figures} {number(row['lower'])} to {number(row['upper'])}."

    def document(self) -> Document:
        found = Findings("Does the prior allow these data?", [self.sentence])
        figures = OnPage(lambda: [Table(self.table.reset_index(names="summary of y"))])
        return Document("Prior predictive check", sections=[Section("Findings", [found, figures])])


def prior_predictive(model: BaseModel, draws: int = 1000, seed: int | None = 0) -> PriorPredictive:
    """Simulate data sets from the prior, and place the observed one among them."""
    model = as_model(model)
    model.require_predictions()
    rng = stream(checked_seed(seed), model.identity, "prior predictive")
    rows = observations(model.rows, model.weights, MOST_ROWS)
    thetas = (
        model.density.sample_prior(part.stop - part.start, rng)
        for part in blocks(checked_draws(draws), model.size, MOST_HELD)
    )
    frame, y = model.data.iloc[rows], model.y[rows]
    simulated = np.vstack(
        [np.hstack([each.sample(rng) for _, each in model.predict(theta, frame)]) for theta in thetas]
    )
    lines = {}
    with np.errstate(all="ignore"):
        for name, values in _statistics(model, np.vstack([y, simulated])).items():
            observed, values = values[0], np.nan_to_num(values[1:], nan=np.inf)
            lower, upper = np.quantile(values, [0.025, 0.975], method="nearest")
            # Every weak prior spreads y more widely than the data do, so only too little spread counts.
            below = 1.0 if name == "sd" else np.mean(values <= observed)
            chance = min(1.0, 2 * below, 2 * np.mean(values >= observed))
            lines[name] = {"observed": observed, "lower": lower, "upper": upper, "chance": chance}
    return PriorPredictive(simulated, y, pd.DataFrame(lines).T)


def _statistics(model: BaseModel, y: Array) -> dict[str, Array]:
    """Summaries of each (data set, row) response."""
    if model.family.takes_classes:
        return {f"share of {label}": np.mean(y == k, axis=1) for k, label in enumerate(model.family.classes)}
    return {"mean": y.mean(axis=1), "sd": y.std(axis=1)}


def prior_sensitivity(fit: Fit) -> pd.DataFrame:
    """By parameter: how far its posterior moves when the prior, or the likelihood, is raised to a power."""
    model, draws = fit.model, fit.draws
    model.require_density()
    prior = model.density.log_prior(draws)
    if not fit.traits.exact:
        raise NotApplicable(f"Power-scaling reweights the exact posterior, and this fit is by {fit.method}.")
    logs = np.array([model.density.log_top_prior(draws), log_posterior(fit) - prior])
    weights = np.exp(smooth(np.concatenate([(power - 1) * logs for power in POWERS]))[0])
    distances = np.array([_distances(values, weights) for values in model.population_of(draws).T])
    if not np.isfinite(weights).all() or np.isnan(distances).all():
        raise NotApplicable("These draws cannot be reweighted, as they do not vary or their density is not finite.")
    moves = (distances.reshape(-1, len(POWERS), 2) / np.abs(np.log2(POWERS))[:, None]).mean(axis=1)
    table = pd.DataFrame(moves, pd.Index(model.parameter_names[: model.population], name="parameter"), MOVED_BY)
    prior_matters, data_matter = table["prior"] >= SENSITIVE, table["likelihood"] >= SENSITIVE
    return table.assign(
        diagnosis=np.where(prior_matters, np.where(data_matter, "prior and data both pull", "the prior sets it"), "")
    )


@np.errstate(all="ignore")
def _distances(values: Array, weights: Array) -> Array:
    """The cumulative Jensen-Shannon distance of draws from themselves under each line of `weights`.

    It is the larger of that between the distribution functions, and that between their complements.
    """
    order = np.argsort(values)
    widths, plain = np.diff(values[order]), np.arange(1, len(values)) / len(values)
    moved, squares = np.minimum(weights[:, order].cumsum(axis=1)[:, :-1], 1), []
    for p, q in ((plain, moved), (1 - plain, 1 - moved)):
        divergence = p * np.log2(2 * p / (p + q)) + q * np.log2(np.where(q > 0, 2 * q / (p + q), 1))
        squares.append(divergence @ widths / ((p + q) @ widths))
    return np.sqrt(np.max(squares, axis=0).clip(0))


def prior_findings(fit: Fit) -> list[str]:
    """A sentence each, if the prior rules the data out, pulls a parameter, or supplies much of its precision."""
    with suppress(NotApplicable):
        doubtful = (prior_predictive(fit.model, PILOT_DRAWS, fit.seed).table["chance"] < PLAUSIBLE).any()
        if doubtful and (simulated := prior_predictive(fit.model, seed=fit.seed)).flagged:
            return [simulated.sentence, *fit.influence.notes]
    return list(fit.influence.notes)
