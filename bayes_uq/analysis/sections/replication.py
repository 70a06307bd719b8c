"""Whether one fit predicts its data: the posterior predictive check, calibration, and each row's influence."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_uq.analysis import replication
from bayes_uq.analysis.inputs import with_dates
from bayes_uq.analysis.replication import ALARM, BAR, LeftOut, Replicas, Shares
from bayes_uq.analysis.slices import Course, commonest_levels, has_levels, quantile_bins
from bayes_uq.arrays import Array, spread_out
from bayes_uq.document import Figure, Figures, Note, Part
from bayes_uq.errors import NotApplicable
from bayes_uq.families.censored import Censored
from bayes_uq.fits.fit import Fit
from bayes_uq.numerics.pareto import khat_limit
from bayes_uq.wording import cell_text, estimate, number, percent

MOST_ROWS, MOST_CASES, MOST_DRAWS, FEWEST_DRAWS = 500, 1500, 1000, 100  # a class says less than a value does
MOST_SORTED, MOST_CHECKED, MOST_SHOWN = 200, 40, 2  # draws that sort the cases; inputs checked; inputs drawn
REPLICATES, POINTS = 30, 100
MOST_COUNTS = 60  # with larger counts a rootogram is unreadable
SHARES = (
    "A cross is the share observed in a bin of rows, and its bar holds 95% of the shares simulated from the fit. One "
    "cross in twenty may miss its bar by chance. A failure is a red cross, or a run of crosses above their bars and "
    "another below, as where an effect bends. A missing interaction may not show here."
)

type Read = tuple[list[Figure], str]  # with how to read them


def predictive_parts(fit: Fit, inputs: Sequence[str] = ()) -> list[Part]:
    """As far as the fit allows. Classes are checked along `inputs`, or else along those that fit worst."""
    if len(fit) < FEWEST_DRAWS:
        return []
    thin, classes = fit.thinned(MOST_DRAWS), fit.model.predicts and fit.model.family.takes_classes
    try:
        data = replication.replicas(thin, most := MOST_CASES if classes else MOST_ROWS)
    except NotApplicable as reason:
        return [Note(f"There is no posterior predictive or LOO check. {reason}")]
    drawn, lacking, loo = [], [], None
    if data.log_likelihood is None:
        lacking.append("There is no LOO check: the file has no log_likelihood group.")
    elif fit.traits.exact:
        loo = replication.left_out(data.log_likelihood)
    if data.new is None:
        lacking.append("There is no posterior predictive check or LOO-PIT: the file has no posterior_predictive group.")
    elif classes or (set(np.unique(data.y)) == {0, 1} and np.isin(data.new, (0, 1)).all()):
        drawn.append(_classes(thin, data, data.new, inputs))
    else:
        drawn += [_distribution(thin, data.y, data.new), _coverage(thin, data.y, data.new, loo)]
    drawn += [_influence(thin, loo)] if loo else []
    rows = f"a random {most:,} of the rows" if len(data.y) == most else "all rows"
    readings = [reading for _, reading in drawn if reading]
    caption = " ".join([*readings, f"From {len(thin):,} draws of {fit.method} and {rows}."])
    return [Figures([figure for figures, _ in drawn for figure in figures], caption), *map(Note, lacking)]


def _classes(fit: Fit, data: Replicas, new: Array, inputs: Sequence[str]) -> Read:
    model, some = fit.model, spread_out(len(new), MOST_SORTED)
    mean = new.mean(axis=0)
    p = np.array([[1 - mean], [mean]]) if data.probabilities is None else data.probabilities[:, some]
    if not np.ptp(p, axis=2).any():  # one probability for all rows, which the fit matches by construction
        return [], ""
    names = model.family.classes if data.probabilities is not None else ("0", "1")
    kept = range(len(p))[len(p) == 2 :]
    cases = [(np.broadcast_to(p[k], new[some].shape), data.y == k, new[some] == k) for k in kept]
    chances, hits, again = (np.concatenate(part, axis=-1) for part in zip(*cases, strict=True))
    predicted, overall = replication.shares_by_prediction(chances, hits, again, fit.stream("ties"))
    shares = {k: f"share with {model.response} = {names[k]}" for k in kept}
    checks = []
    if data.rows is not None:
        for name in inputs or model.inputs[:MOST_CHECKED]:
            course, bins = _binned(fit, data.rows[name])
            checks += [(course, k, replication.shares_by_bin(bins, data.y == k, new == k)) for k in kept]
    limit = replication.alarm_gap([own for *_, own in checks]) if checks else 0.0
    worst = sorted(checks, key=lambda check: -check[2].gap.max())[: None if inputs else MOST_SHOWN]
    figures = [
        _shares(course, shares[k], own, limit, "predictive", {"x": course.name, "outcome": names[k]})
        for course, k, own in worst
    ]
    title = "predicted probability" + ", any class" * (len(p) > 2)
    along = Course(title, title, pd.DataFrame(), predicted, (), np.full(len(predicted), "inside"), False)
    what = shares[1] if len(p) == 2 else "share observed"
    figures.append(_shares(along, what, overall, replication.alarm_gap([overall]), "calibration", {}))
    among = f", among the first {MOST_CHECKED}" * (bool(checks) and len(model.inputs) > MOST_CHECKED)
    return figures, SHARES + f" The inputs that fit worst are drawn{among}." * (len(worst) < len(checks))


def _binned(fit: Fit, column: pd.Series) -> tuple[Course, Array]:
    name, levels = str(column.name), has_levels(fit.model, str(column.name))
    if levels:
        x = commonest_levels(column)
        bins = pd.Index(x).get_indexer(column.to_numpy())
    else:
        bins = quantile_bins(column.to_numpy())
        x = column.groupby(bins).mean().to_numpy()
    shown = with_dates(fit.model, pd.DataFrame({name: x}))[name]
    title = name + f" (the {len(x)} commonest levels)" * bool((bins < 0).any())
    names = tuple(map(cell_text, shown)) if levels or len(x) == 1 else ()
    return Course(name, title, pd.DataFrame(), shown.to_numpy(), names, np.full(len(x), "inside"), False), bins


def _shares(course: Course, what: str, shares: Shares, limit: float, called: str, keys: dict[str, str]) -> Figure:
    title = "Posterior predictive check" if keys else "Calibration"
    values = {"course": course, "what": what, "title": title, "observed": shares.observed, "bar": shares.bar}
    values |= {"flagged": shares.gap > limit, "diagonal": not keys}
    return Figure("shares", f"{title}: the {what} against {course.name}", values, called, keys)


def _distribution(fit: Fit, y: Array, new: Array) -> Read:
    family, title = fit.model.family if fit.model.predicts else None, "Posterior predictive check"
    name, whole = fit.model.response if family else "observed value", np.isin(new[0], new[0].round()).all()
    whole, censored = whole and (y == y.round()).all(), isinstance(family, Censored)
    if whole and 0 <= y.min() <= y.max() <= MOST_COUNTS:
        counts = np.arange(y.max() + 2)  # the last stands for any larger count too
        simulated = np.array([np.bincount(own, minlength=len(counts)) for own in _counts(new, len(counts) - 1)])
        values = {"name": name, "observed": (y[:, None] == counts).sum(axis=0), "bar": np.quantile(simulated, BAR, 0)}
        reading = (
            "How often each value occurs: the crosses should lie on their bars, which hold 95% of the simulated "
            "counts. The last value stands for any larger one too."
        )
        return [Figure("rootogram", title, values, "predictive")], reading
    sets = np.vstack([y, new[spread_out(len(new), REPLICATES)]])
    reach = np.nanquantile(np.where(np.isfinite(new), new, np.nan)[:MOST_SORTED], [0.005, 0.995])
    ends = np.clip(reach, y.min() - np.ptp(y) / 2, y.max() + np.ptp(y) / 2)
    edges = np.linspace(np.fmin(ends[0], y.min()), np.fmax(ends[1], y.max()), POINTS + 1)
    if cumulative := whole or censored or not np.ptp(y) or bool(family and family.heavy_tailed):
        x, heights = edges, (sets[:, :, None] <= edges).mean(axis=1)
    else:
        x, heights = (edges[1:] + edges[:-1]) / 2, replication.densities(list(sets), edges)
    values = {"name": name, "x": x, "observed": heights[0], "simulated": heights[1:], "cumulative": cumulative}
    reading = "The data's distribution (dark) should look like one of those simulated from the fit (pale)."
    reading += " Those are censored as the data are." * censored
    return [Figure("replicated", title, values, "predictive")], reading


def _counts(new: Array, top: int) -> Array:
    return np.clip(np.nan_to_num(new, nan=top), 0, top).astype(int)


def _coverage(fit: Fit, y: Array, new: Array, loo: LeftOut | None) -> Read:
    weights = loo.weights if loo else np.array(1 / len(new))
    levels, excess, band = replication.interval_coverage(y, new, weights, fit.stream("ties"))
    title = "Calibration (LOO-PIT)" if loo else "Calibration, on the fitted rows"
    values = {"title": title, "method": fit.method, "levels": levels, "excess": excess, "band": band}
    reading = (
        f"Calibration: {percent(ALARM)} of right models stay inside the grey band. A line that rises above it and then "
        "dips below shows intervals that are too narrow, the reverse too wide, and one hump a bias."
    )
    reading += " Rows are not left out, so this flatters the fit." * (not loo)
    return [Figure("pit", title, values, "calibration")], reading


def _influence(fit: Fit, loo: LeftOut) -> Read:
    limit, error = khat_limit(len(fit)), float(np.sqrt(len(loo.elpd) * loo.elpd.var()))
    reading = (
        f"Pareto k above {limit:.2f} marks a row so influential that LOO is unreliable for it. "
        f"These rows give elpd {estimate(loo.elpd.sum(), error)} ± {number(error, 2)} "
        f"and p_loo {number(loo.parameters)}."
    )
    return [Figure("pareto_k", "Pareto k of each row", {"khat": loo.khat, "limit": limit})], reading
