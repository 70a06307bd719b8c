"""ArviZ's checks of one fit: whether its chains mixed, and whether it predicts the data."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from markupsafe import Markup

from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.families import Family
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.groups import SAMPLE
from bayes_uq.modelling.names import variable_names
from bayes_uq.numerics.chains import mixing
from bayes_uq.reporting import blocks
from bayes_uq.reporting.figures import PANEL, Picture, embed, short, style
from bayes_uq.reporting.page import Section
from bayes_uq.wording import LEVEL, estimate, number, percent

MOST_SUMMARISED, MOST_RANKED = 30, 3
MOST_ROWS, MOST_DRAWS = 500, 1000  # of the predictive checks
MOST_RANK_DRAWS = 400
REPLICATES = 30
FEWEST_DRAWS = 100
MOST_COUNTS = 60  # with larger counts a rootogram is unreadable


def diagnostics_section(fit: Fit, level: float = LEVEL) -> Section:
    """The fit's own checks and, for chains, ArviZ's summary, rank and energy plots."""
    content: list[str] = [f"{fit.headline()}.", *fit.notes]
    if fit.checks:
        checks = {
            "check": [c.text for c in fit.checks],
            "result": [blocks.badge(c.status) for c in fit.checks],
        }
        content.append(blocks.table(checks))
    if len(fit.theta) > 1 and len(fit) >= FEWEST_DRAWS:
        content += _chain_blocks(fit, level)
    return Section("Sampler diagnostics", content)


def _chain_blocks(fit: Fit, level: float) -> list[Markup]:
    import arviz_plots as azp

    names, values = fit.model.monitored(fit.draws)
    chains = values.T.reshape(-1, *fit.theta.shape[:2])
    with np.errstate(all="ignore"):
        worst = np.argsort(-np.nan_to_num(mixing(chains).rhat, nan=np.inf), kind="stable")
    kept = worst[:MOST_SUMMARISED] if len(worst) > MOST_SUMMARISED else np.sort(worst)
    content = [_summary([names[i] for i in kept], chains[kept], level, len(names))]
    step = -(-len(fit) // MOST_RANK_DRAWS)
    content += [blocks.heading("Ranks")]
    content += _drawn(
        f"The highest R-hats come first, {MOST_RANKED} at most, from thinned chains. "
        "Each line is one chain's distribution of ranks, less the uniform. Chains that explore the same posterior stay "
        "near 0; a p below 0.01 marks chains that differ.",
        *(
            _plot(
                azp.plot_rank,
                _posterior([names[i]], chains[[i], :, ::step]),
                f"Ranks of {names[i]}",
                thin=True,
            )
            for i in worst[:MOST_RANKED]
        ),
    )
    if "energy" in fit.stats:
        stats = xr.Dataset({key: (SAMPLE, fit.stats[key]) for key in ("energy",)})
        content += [blocks.heading("Energy")]
        content += _drawn(
            "The two curves should be about equally wide. If the transitions are much narrower than the marginal "
            "energy (E-BFMI under 0.3), the sampler is slow to reach the tails.",
            _plot(azp.plot_energy, xr.DataTree.from_dict({"sample_stats": stats}), "Energy", show_bfmi=False),
        )
    return content


def _posterior(names: list[str], chains: Any) -> xr.DataTree:
    coords = {dim: np.arange(size) for dim, size in zip(SAMPLE, chains.shape[1:], strict=True)}
    variables = {name: (SAMPLE, values) for name, values in zip(variable_names(names), chains, strict=True)}
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables, coords)})


def _summary(names: list[str], chains: Any, level: float, total: int) -> Markup:
    import arviz_stats as azs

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
    part = f" These are the {len(names)} of {total:,} quantities with the highest R-hat." * (total > len(names))
    caption = (
        "ArviZ's summary. R-hat near 1 says that the chains agree; ESS is how many independent draws they are worth."
    )
    return blocks.table(columns, caption + part)


def predictive_blocks(fit: Fit) -> list[Markup]:
    """ArviZ's posterior predictive check and, for a sampler, its LOO checks, as far as the fit has their groups."""
    family = fit.model.family
    if len(fit) < FEWEST_DRAWS:
        return []
    thin = fit.thinned(MOST_DRAWS)
    try:
        tree = thin.to_datatree(MOST_ROWS)
    except NotApplicable as reason:
        return [blocks.note(f"There is no posterior predictive or LOO check. {reason}")]
    rows = f"a random {MOST_ROWS:,} of the rows" if tree["observed_data"].sizes["row"] == MOST_ROWS else "all rows"
    drawn: list[Picture | str] = []
    reading = ""
    if "posterior_predictive" in tree.children:
        plot, options, reading = _predictive_plot(family, tree["observed_data"].to_dataset().to_dataarray().to_numpy())
        drawn.append(_plot(plot, tree, "Posterior predictive check", **options))
    else:
        drawn.append("There is no posterior predictive check or LOO-PIT: the file has no posterior_predictive group.")
    if "log_likelihood" not in tree.children:
        drawn.append("There is no LOO check: the file has no log_likelihood group.")
    elif fit.sampled:
        more, text = _loo_plots(tree, with_pit=not family.takes_classes and "posterior_predictive" in tree.children)
        drawn, reading = drawn + more, f"{reading} {text}"
    return _drawn(f"{reading} From {len(thin):,} draws of {fit.method} and {rows}.", *drawn)


def _predictive_plot(family: Family, y: Array) -> tuple[Callable[..., Any], dict[str, Any], str]:
    """The plot that suits the observed values, its options, and how to read it."""
    import arviz_plots as azp

    discrete = y.dtype.kind in "iub"
    if discrete and set(np.unique(y)) == {0, 1} and (family.takes_classes or not family.discrete):
        return azp.plot_ppc_pava, {}, "Observed against predicted probability: the band should hold the diagonal."
    if discrete and 0 <= y.min() <= y.max() <= MOST_COUNTS:
        reading = "How often each value occurs: the observed counts (dark) should lie in the predicted intervals."
        if family.takes_classes:
            reading += " Classes: " + ", ".join(f"{k} is {short(c)}" for k, c in enumerate(family.classes)) + "."
        return azp.plot_ppc_rootogram, {}, reading
    options = {"num_samples": REPLICATES, "kind": "ecdf" if discrete or family.heavy_tailed else "kde"}
    reading = "The data's distribution (dark) should look like one of those simulated from the fit (pale)."
    return azp.plot_ppc_dist, options, reading


def _loo_plots(tree: xr.DataTree, with_pit: bool) -> tuple[list[Picture | str], str]:
    import arviz_plots as azp
    import arviz_stats as azs

    try:
        with warnings.catch_warnings(action="ignore"):
            loo = azs.loo(tree, pointwise=True, reff=1.0)
    except ValueError as error:
        return [f"ArviZ could not compute LOO: {error}"], ""
    drawn = [_plot(azp.plot_khat, loo, "Pareto k of each row", visuals={"hlines": {}})]
    text = f"Pareto k above {loo.good_k:.2f} marks a row so influential that LOO is unreliable for it."
    if with_pit:
        drawn.append(_plot(azp.plot_loo_pit, tree, "LOO-PIT"))
        text += " LOO-PIT stays near 0 if left-out rows fall where predicted; a p below 0.01 marks a miss."
    return (
        drawn,
        f"{text} ArviZ gives elpd {estimate(loo.elpd, loo.se)} ± {number(loo.se, 2)} and p_loo {number(loo.p)}.",
    )


@style()
def _plot(plot: Callable[..., Any], data: Any, title: str, **options: Any) -> Picture | str:
    """ArviZ's plot, drawn on a figure of ours; or why it could not be drawn, as with constant or infinite draws."""
    from matplotlib import pyplot

    before = set(pyplot.get_fignums())
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            layout = {"figsize": PANEL, "layout": "constrained"}
            figure = plot(data, backend="matplotlib", figure_kwargs=layout, **options).viz["figure"].item()
            for axes in figure.axes:
                axes.set_xlabel(short(axes.get_xlabel()))
                axes.set_title("", loc="center")
                axes.set_title(short(title))
            return embed(figure, title)
    except (ValueError, ArithmeticError, LookupError) as error:
        return f"{title}: ArviZ could not draw this ({error})."
    finally:
        for opened in set(pyplot.get_fignums()) - before:
            pyplot.close(opened)


def _drawn(caption: str, *results: Picture | str) -> list[Markup]:
    shown = [result for result in results if isinstance(result, Picture)]
    failures = [blocks.note(result) for result in results if isinstance(result, str)]
    return [blocks.pictures(*shown, caption=caption), *failures] if shown else failures
