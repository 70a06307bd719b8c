"""The report of an Arrhenius fit."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayes_uq import files
from bayes_uq.arrays import Array, spread_out
from bayes_uq.kinetics.rates import ERRORS
from bayes_uq.kinetics.result import Kinetics
from bayes_uq.kinetics.text import alarms, statement
from bayes_uq.plots.colours import BLUE, GREY, INK, ORANGE, PALE, VERMILION, colour
from bayes_uq.propagation.result import LINEAR, MONTE_CARLO
from bayes_uq.reporting import blocks
from bayes_uq.reporting.diagnostics import diagnostics_section, predictive_blocks
from bayes_uq.reporting.figures import WIDE, Picture, embed, panel, style
from bayes_uq.reporting.page import MARKER, Section, write_page
from bayes_uq.reporting.propagation import draw_distribution, labelled, normal_density
from bayes_uq.reporting.provenance import provenance_section
from bayes_uq.reporting.verdicts import evidence_section, findings_section, verdict_table
from bayes_uq.wording import percent

TALL = (WIDE[0], 3.8)
MOST_POINTS = 1_000
REPEATS = 32  # of each draw, with fresh noise, for a smooth histogram


def write(result: Kinetics, path: files.PathLike, title: str | None = None, description: str = "") -> Path:
    files.check_writable(path, MARKER)
    fits, grades, level = result.comparison.fits, result.comparison.grades, percent(result.level)
    (_, parameters), *predictions = result.readable().items()
    plots = blocks.pictures(
        arrhenius_plot(result),
        residual_plot(result),
        caption=f"The dark band holds the true k with probability {level}, and the pale one a new measurement, at "
        "an exact temperature. Grey marks temperatures beyond the data. On the right the line is taken away: "
        "points that follow a curve say that the law does not hold.",
    )
    posterior = blocks.pictures(
        joint_posterior(result),
        method_intervals(result),
        caption="A higher Ea goes with a higher ln A, so the two errors largely cancel in k. The grey points have "
        "the same two margins without that link, which is what quoting each with its own error implies.",
    )
    forecast = [
        block for name, table in predictions for block in (blocks.heading(name), labelled(table, "temperature"))
    ]
    if np.isfinite(result.rates.loc[result.focus, ["lower", "upper"]].to_numpy(float)).all():
        caption = f"A new measurement of k, from the joint draws and by linearisation, over their {level} intervals."
        forecast.insert(0, blocks.pictures(rate_distribution(result), caption=caption))
    sections = [
        findings_section(result.findings(), plots),
        Section("Predictions", forecast),
        Section("Parameters", [labelled(parameters, "parameter"), posterior, verdict_table(fits, grades)]),
        evidence_section(fits, grades),
        diagnostics_section(result.fit, result.level),
        Section("Model fit", predictive_blocks(result.fit)),
        provenance_section(fits.values()),
    ]
    lead = [*map(blocks.alert, alarms(result)), description, blocks.code(statement(result))]
    return write_page(path, title or "An Arrhenius fit", sections, lead)


def _rate_label(result: Kinetics, text: str) -> str:
    return f"{text} (k in {result.units.rate})" if result.units.rate else text


def _inverse(result: Kinetics, temperatures: Array | float) -> Array:
    return 1000 / result.units.kelvin(temperatures)


def _banded(result: Kinetics, ylabel: str, less_line: bool) -> Axes:
    """The data and both bands against 1000/T, with temperatures along the top."""
    axes, bands, model = panel(TALL, xlabel="1000 / T (1/K)", ylabel=ylabel), result.bands, result.fit.model
    x, shown = _inverse(result, bands["temperature"].to_numpy()), spread_out(model.rows, MOST_POINTS)
    line, measured = bands["mean_median"].to_numpy(), _inverse(result, result.measured)
    for edge in ((x[0], measured.min()), (measured.max(), x[-1])):
        axes.axvspan(*edge, color=PALE, alpha=0.6, linewidth=0)
    for kind, alpha, label in (("new", 0.18, "a new measurement"), ("mean", 0.45, "the true k")):
        lower, upper = (bands[f"{kind}_{end}"] - less_line * line for end in ("lower", "upper"))
        axes.fill_between(x, lower, upper, color=BLUE, alpha=alpha, linewidth=0, label=label)
    axes.plot(x, line * (not less_line), color=BLUE, linewidth=0.8)
    y = model.y - less_line * np.interp(measured, x, line)
    errors = model.data[ERRORS].to_numpy()[shown] if ERRORS in model.needs else None
    label = "measured" + ", ± known sd" * (errors is not None)
    axes.errorbar(measured[shown], y[shown], errors, fmt="o", color=INK, markersize=3.5, linewidth=0.8, label=label)
    axes.set_xlim(x[0], x[-1])
    top = axes.secondary_xaxis("top")
    span = bands["temperature"].min(), bands["temperature"].max()
    ticks, last = [], np.inf
    for tick in MaxNLocator(9, steps=[1, 2, 5, 10]).tick_values(*span):
        if span[0] <= tick <= span[1] and last - _inverse(result, tick) > np.ptp(x) / 12:
            ticks.append(tick)
            last = float(_inverse(result, tick))
    top.set_ticks(_inverse(result, np.array(ticks)), [f"{tick:g}" for tick in ticks])
    top.set_xlabel(f"temperature ({result.units.temperature})")
    return axes


@style()
def arrhenius_plot(result: Kinetics) -> Picture:
    axes = _banded(result, _rate_label(result, "ln k"), less_line=False)
    predicted = _inverse(result, result.at), result.rates["log_median"]
    axes.plot(*predicted, "D", color=VERMILION, markerfacecolor="none", markersize=6, label="predicted")
    axes.legend(loc="best")
    return embed(axes, "The Arrhenius plot: ln k against 1000 / T")


@style()
def residual_plot(result: Kinetics) -> Picture:
    return embed(_banded(result, "ln k less the fitted line", less_line=True), "Residuals against 1000 / T")


@style()
def joint_posterior(result: Kinetics) -> Picture:
    axes = panel(WIDE, title="The joint posterior", xlabel=f"Ea ({result.units.energy})", ylabel="ln A")
    draws = result.fit.parameters.iloc[spread_out(len(result.fit), MOST_POINTS)]
    apart = result.fit.stream("unlinked").permutation(draws["ln_A"].to_numpy())
    dots = {"marker": ".", "linestyle": "", "markersize": 3, "markeredgewidth": 0}
    axes.plot(draws["Ea"], apart, color=GREY, alpha=0.45, label="if independent", **dots)  # type: ignore[arg-type]
    axes.plot(draws["Ea"], draws["ln_A"], color=BLUE, label="NUTS draws", **dots)  # type: ignore[arg-type]
    axes.set(xlim=draws["Ea"].quantile([0.002, 0.998]), ylim=draws["ln_A"].quantile([0.002, 0.998]))
    axes.legend(loc="upper left", markerscale=3)
    return embed(axes, "Draws of ln A against Ea")


@style()
def method_intervals(result: Kinetics) -> Picture:
    table = result.activation_energies.iloc[::-1]
    title = f"Ea by method: median and {percent(result.level)} interval"
    axes = panel(WIDE, title=title, xlabel=f"Ea ({result.units.energy})")
    for place, (method, lower, median, upper) in enumerate(table.itertuples()):
        axes.plot([lower, median, upper], [place] * 3, "-o", markevery=[1], color=colour(method), linewidth=2)
    axes.set(yticks=range(len(table)), yticklabels=table.index, ylim=(-0.6, len(table) - 0.4))
    return embed(axes, title)


@style()
def rate_distribution(result: Kinetics) -> Picture:
    row = result.rates.iloc[result.focus]
    unit = f" ({result.units.rate})" * bool(result.units.rate)
    axes = panel(WIDE, title=f"k at {result.units.degrees(row['temperature'])}", xlabel=f"k{unit}", ylabel="density")
    logs = result.log_rate(row["temperature"]).measured(REPEATS, result.fit.stream("new rates"))
    intervals = {MONTE_CARLO: (row["lower"], row["upper"])}
    if linear := np.isfinite(row["linear_lower"]):
        intervals[LINEAR] = row["linear_lower"], row["linear_upper"]
    grid = draw_distribution(axes, np.exp(np.minimum(logs, 700)), "joint draws", intervals)
    if linear:
        k = np.mean(intervals[LINEAR])
        axes.plot(grid, normal_density(grid, float(k), k * row["total_sd"]), color=ORANGE, label="linearised")
    axes.legend(loc="upper right")
    return embed(axes, "The distribution of k against the linearised one")
