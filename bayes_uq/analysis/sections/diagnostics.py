"""Whether one fit's chains mixed: the summary and plots that ArviZ made usual."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_uq.analysis.naming import rewording
from bayes_uq.analysis.replication import smoothed
from bayes_uq.analysis.sections.replication import FEWEST_DRAWS
from bayes_uq.arrays import Array
from bayes_uq.document import Badge, Figure, Figures, Heading, Part, Section, Table
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.summary import draws_of, listed
from bayes_uq.numerics.chains import Mixing, bfmi, mixing
from bayes_uq.wording import LEVEL, estimate, number, percent, span_text, tails

MOST_SUMMARISED, MOST_RANKED = 30, 3
MOST_EFFECTS = 5  # of groups, after the population's parameters
RANK_BINS, ENERGY_BINS = 20, 60


@dataclass(frozen=True)
class Chains:
    fit: Fit
    names: list[str]
    draws: Array  # (quantity, chain, draw)
    mixed: Mixing

    @classmethod
    def of(cls, fit: Fit, places: Sequence[int] = ()) -> "Chains | None":
        """Of the parameters at these places, or else of those that a summary lists. None without chains."""
        if len(fit.theta) == 1 or len(fit) < FEWEST_DRAWS:
            return None
        chosen = np.array(places) if len(places) else listed(fit.model)
        draws = draws_of(fit, chosen).T.reshape(-1, *fit.theta.shape[:2])
        with np.errstate(all="ignore"):
            return cls(fit, [fit.model.parameter_names[j] for j in chosen], draws, mixing(draws))

    @property
    def worst(self) -> Array:
        return np.argsort(-np.nan_to_num(self.mixed.rhat, nan=np.inf), kind="stable")

    def _figure(self, drawer: str, what: str, j: int, values: dict[str, Array]) -> Figure:
        name = rewording(self.fit.model)(self.names[j])
        title = f"{what} of {name}, R-hat\N{NO-BREAK SPACE}{self.mixed.rhat[j]:.3f}"
        return Figure(drawer, f"{what} of {name}", values | {"title": title}, keys={"parameter": self.names[j]})

    def ranks(self, j: int) -> Figure:
        """Each chain's histogram of its draws' ranks among all (Vehtari et al. 2021)."""
        draws = self.draws[j]
        ranks = (pd.Series(draws.ravel()).rank().to_numpy().reshape(draws.shape) - 0.5) / draws.size
        counts = np.array([np.histogram(own, RANK_BINS, (0, 1))[0] for own in ranks])
        return self._figure("ranks", "Ranks", j, {"shares": counts / ranks.shape[1]})

    def trace(self, j: int) -> Figure:
        return self._figure("trace", "Trace", j, {"chains": self.draws[j]})


def diagnostics_section(fit: Fit, level: float = LEVEL) -> Section:
    """The fit's own checks and, for chains, their summary and their rank and energy plots."""
    return Section.on_page("Sampler diagnostics", _diagnostics, fit, level)


def _diagnostics(fit: Fit, level: float) -> Iterator[Part]:
    yield from (f"{fit.headline()}.", *fit.notes)
    if fit.checks:
        yield Table({"check": [c.text for c in fit.checks], "result": [Badge(c.status) for c in fit.checks]})
    if not (chains := Chains.of(fit)):
        return
    yield from (_summary(chains, level), Heading("Ranks"))
    yield Figures(
        [chains.ranks(j) for j in chains.worst[:MOST_RANKED]],
        f"The highest R-hats come first, {MOST_RANKED} at most. Each line is one chain. Chains that explore the same "
        "posterior scatter about the dashed line; a chain whose line slopes, arches or peaks differs from the rest.",
    )
    if figures := energy(fit):
        yield Heading("Energy")
        yield Figures(
            figures,
            "The two curves should be about equally wide. If the transitions are much narrower than the marginal "
            "energy (E-BFMI under 0.3), the sampler is slow to reach the tails.",
        )


def energy(fit: Fit) -> list[Figure]:
    energies = fit.stats.get("energy", np.full((1, 1), np.nan))
    if not (np.isfinite(energies).all() and np.ptp(energies)):
        return []
    sets = {"marginal": energies - energies.mean(), "transitions": np.diff(energies)}
    edges = np.linspace(-1, 1, ENERGY_BINS + 1) * 1.2 * max(np.quantile(np.abs(own), 0.999) for own in sets.values())
    counts = {name: np.histogram(own, edges)[0] / (own.size * (edges[1] - edges[0])) for name, own in sets.items()}
    values = {"x": (edges[1:] + edges[:-1]) / 2, "title": f"Energy, lowest E-BFMI {bfmi(energies).min():.2f}"}
    return [Figure("energy", "Energy", values | {"heights": {k: smoothed(v, 1) for k, v in counts.items()}})]


def _summary(chains: Chains, level: float) -> Table:
    fit, worst, population = chains.fit, chains.worst, chains.fit.model.population
    own, effects = worst[worst < population], worst[worst >= population]
    kept = np.append(own[:MOST_SUMMARISED] if population > MOST_SUMMARISED else np.sort(own), effects[:MOST_EFFECTS])
    caption = "R-hat near 1 says that the chains agree; ESS is how many independent draws they are worth."
    if population > MOST_SUMMARISED:
        caption += f" These are the {MOST_SUMMARISED} of {population:,} quantities with the highest R-hat."
    if len(effects) > MOST_EFFECTS:
        among = "a sample of" if len(worst) < len(fit.model.parameter_names) else "the"
        caption += f" Last come the {MOST_EFFECTS} with the highest R-hat among {among} {len(effects):,} effects."
    draws = chains.draws[kept].reshape(len(kept), -1).T
    with np.errstate(all="ignore"):
        mean, sd, ends = draws.mean(axis=0), draws.std(axis=0, ddof=1), np.quantile(draws, tails(level), axis=0)
        errors = fit.error(draws)
    spans = list(map(span_text, *ends, sd if fit.model.has_moments else (ends[1] - ends[0]) / 4))
    if not fit.model.has_moments:
        mean = sd = errors = np.full(len(kept), np.nan)
    columns = {
        "quantity": [chains.names[j] for j in kept],
        "mean": map(estimate, mean, sd),
        "sd": sd,
        f"{percent(level)} interval": spans,
        "MC error of mean": [number(error, 2) for error in errors],
        "bulk ESS": map("{:,.0f}".format, chains.mixed.ess_bulk[kept]),
        "tail ESS": map("{:,.0f}".format, chains.mixed.ess_tail[kept]),
        "R-hat": map("{:.3f}".format, chains.mixed.rhat[kept]),
    }
    return Table(columns, caption)
