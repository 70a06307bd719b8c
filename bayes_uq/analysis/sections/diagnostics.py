"""ArviZ's checks of one fit: whether its chains mixed, and whether it predicts the data."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.document import Badge, Figure, Figures, Heading, Note, Part, Section, Table
from bayes_uq.errors import NotApplicable
from bayes_uq.families import Family
from bayes_uq.families.censored import Censored
from bayes_uq.families.opaque import Opaque
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.groups import SAMPLE
from bayes_uq.fits.summary import draws_of, listed
from bayes_uq.modelling.names import variable_names
from bayes_uq.numerics.chains import mixing
from bayes_uq.wording import LEVEL, estimate, number, percent, short

if TYPE_CHECKING:
    from xarray import DataTree

MOST_SUMMARISED, MOST_RANKED = 30, 3
MOST_EFFECTS = 5  # of groups, after the population's parameters
MOST_ROWS, MOST_DRAWS = 500, 1000  # of the predictive checks
MOST_RANK_DRAWS = 400
REPLICATES = 30
FEWEST_DRAWS = 100
MOST_COUNTS = 60  # with larger counts a rootogram is unreadable


def diagnostics_section(fit: Fit, level: float = LEVEL) -> Section:
    """The fit's own checks and, for chains, ArviZ's summary, rank and energy plots."""
    return Section.on_page("Sampler diagnostics", _diagnostics, fit, level)


def _diagnostics(fit: Fit, level: float) -> Iterator[Part]:
    yield from (f"{fit.headline()}.", *fit.notes)
    if fit.checks:
        yield Table({"check": [c.text for c in fit.checks], "result": [Badge(c.status) for c in fit.checks]})
    if len(fit.theta) == 1 or len(fit) < FEWEST_DRAWS:
        return
    places, population = listed(fit.model), fit.model.population
    names, values = [fit.model.parameter_names[j] for j in places], draws_of(fit, places)
    chains, step = values.T.reshape(-1, *fit.theta.shape[:2]), -(-len(fit) // MOST_RANK_DRAWS)
    with np.errstate(all="ignore"):
        worst = np.argsort(-np.nan_to_num(mixing(chains).rhat, nan=np.inf), kind="stable")
    own, effects = worst[worst < population], worst[worst >= population]
    kept = np.append(own[:MOST_SUMMARISED] if population > MOST_SUMMARISED else np.sort(own), effects[:MOST_EFFECTS])
    part = f" These are the {MOST_SUMMARISED} of {population:,} quantities with the highest R-hat."
    part *= population > MOST_SUMMARISED
    if len(effects) > MOST_EFFECTS:
        among = (
            f"a sample of {len(effects):,}" if len(places) < len(fit.model.parameter_names) else f"the {len(effects):,}"
        )
        part += f" Last come the {MOST_EFFECTS} with the highest R-hat among {among} effects."
    yield _summary([names[i] for i in kept], chains[kept], level, part)
    yield Heading("Ranks")
    ranked = {names[i]: _tree("posterior", names[i], chains[i, :, ::step]) for i in worst[:MOST_RANKED]}
    yield Figures(
        [_arviz("rank", tree, f"Ranks of {name}", thin=True) for name, tree in ranked.items()],
        f"The highest R-hats come first, {MOST_RANKED} at most, from thinned chains. "
        "Each line is one chain's distribution of ranks, less the uniform. Chains that explore the same posterior stay "
        "near 0; a p below 0.01 marks chains that differ.",
    )
    if "energy" in fit.stats:
        yield Heading("Energy")
        yield Figures(
            [_arviz("energy", _tree("sample_stats", "energy", fit.stats["energy"]), "Energy", show_bfmi=False)],
            "The two curves should be about equally wide. If the transitions are much narrower than the marginal "
            "energy (E-BFMI under 0.3), the sampler is slow to reach the tails.",
        )


def _arviz(plot: str, data: Any, title: str, **options: Any) -> Figure:
    return Figure("arviz", title, {"plot": plot, "data": data, "title": title, "options": options})


def _tree(group: str, name: str, chains: Array) -> "DataTree":
    import xarray as xr

    coords = dict(zip(SAMPLE, map(np.arange, chains.shape), strict=True))
    return xr.DataTree.from_dict({group: xr.Dataset(dict.fromkeys(variable_names([name]), (SAMPLE, chains)), coords)})


def _summary(names: list[str], chains: Any, level: float, part: str) -> Table:
    import arviz_stats as azs
    import xarray as xr

    with warnings.catch_warnings(action="ignore"):
        data = xr.Dataset({"value": (("quantity", *SAMPLE), chains)})
        table = azs.summary(data, kind="all", ci_prob=level, ci_kind="eti", round_to="none")
        tail = azs.ess(data, method="tail", prob=(0.05, 0.95))["value"].to_numpy()
    mean, sd, lower, upper = (table.iloc[:, k] for k in range(4))
    columns = {
        "quantity": names,
        "mean": map(estimate, mean, sd),
        "sd": sd,
        f"{percent(level)} interval": [
            f"{estimate(a, s)} to {estimate(b, s)}" for a, b, s in zip(lower, upper, sd, strict=True)
        ],
        "MC error of mean": [number(error, 2) for error in table["mcse_mean"]],
        "bulk ESS": map("{:,.0f}".format, table["ess_bulk"]),
        "tail ESS": map("{:,.0f}".format, tail),
        "R-hat": map("{:.3f}".format, table["r_hat"]),
    }
    caption = (
        "ArviZ's summary. R-hat near 1 says that the chains agree; ESS is how many independent draws they are worth."
    )
    return Table(columns, caption + part)


def predictive_parts(fit: Fit) -> list[Part]:
    """ArviZ's posterior predictive check and, for a sampler, its LOO checks, as far as the fit has their groups."""
    if len(fit) < FEWEST_DRAWS:
        return []
    thin, family = fit.thinned(MOST_DRAWS), fit.model.family if fit.model.predicts else Opaque()
    try:
        tree = thin.to_datatree(MOST_ROWS, effects=False)
    except NotApplicable as reason:
        return [Note(f"There is no posterior predictive or LOO check. {reason}")]
    rows = f"a random {MOST_ROWS:,} of the rows" if tree["observed_data"].sizes["row"] == MOST_ROWS else "all rows"
    drawn, lacking, censored = [], [], isinstance(family, Censored)
    if predicts := "posterior_predictive" in tree.children:
        plot, options, reading = _predictive_plot(family, tree["observed_data"].to_dataset().to_dataarray().to_numpy())
        drawn.append((_arviz(plot, tree, "Posterior predictive check", **options), reading))
    else:
        lacking.append("There is no posterior predictive check or LOO-PIT: the file has no posterior_predictive group.")
    if "log_likelihood" not in tree.children:
        lacking.append("There is no LOO check: the file has no log_likelihood group.")
    elif fit.traits.exact:
        try:
            drawn += _loo_plots(tree, with_pit=predicts and not (family.takes_classes or censored))
        except ValueError as error:
            lacking.append(f"ArviZ could not compute LOO: {error}")
    caption = " ".join([*(reading for _, reading in drawn), f"From {len(thin):,} draws of {fit.method} and {rows}."])
    return [Figures([figure for figure, _ in drawn], caption), *map(Note, lacking)]


def _predictive_plot(family: Family, y: Array) -> tuple[str, dict[str, Any], str]:
    """The plot that suits the observed values, its options, and how to read it."""
    discrete = y.dtype.kind in "iub"
    if discrete and set(np.unique(y)) == {0, 1} and (family.takes_classes or not family.discrete):
        return "ppc_pava", {}, "Observed against predicted probability: the band should hold the diagonal."
    if discrete and 0 <= y.min() <= y.max() <= MOST_COUNTS:
        reading = "How often each value occurs: the observed counts (dark) should lie in the predicted intervals."
        if family.takes_classes:
            reading += " Classes: " + ", ".join(f"{k} is {short(c)}" for k, c in enumerate(family.classes)) + "."
        return "ppc_rootogram", {}, reading
    censored = isinstance(family, Censored)
    options = {"num_samples": REPLICATES, "kind": "ecdf" if discrete or censored or family.heavy_tailed else "kde"}
    reading = "The data's distribution (dark) should look like one of those simulated from the fit (pale)."
    reading += " Those are censored as the data are." * censored
    return "ppc_dist", options, reading


def _loo_plots(tree: "DataTree", with_pit: bool) -> list[tuple[Figure, str]]:
    """Each with how to read it."""
    import arviz_stats as azs

    with warnings.catch_warnings(action="ignore"):
        loo = azs.loo(tree, pointwise=True, reff=1.0)
    khat = (
        f"Pareto k above {loo.good_k:.2f} marks a row so influential that LOO is unreliable for it. "
        f"ArviZ gives elpd {estimate(loo.elpd, loo.se)} ± {number(loo.se, 2)} and p_loo {number(loo.p)}."
    )
    pit = "LOO-PIT stays near 0 if left-out rows fall where predicted; a p below 0.01 indicates miscalibration."
    drawn = [(_arviz("khat", loo, "Pareto k of each row", visuals={"hlines": {}}), khat)]
    return drawn + [(_arviz("loo_pit", tree, "LOO-PIT"), pit)] * with_pit
