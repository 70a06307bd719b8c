"""What other tools call their columns: chains, counters, weights and the sampler's statistics."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.tables.cells import row_name_columns

# Both in any case, as coda has CHAIN and ITER
CHAINS = ("chain", ".chain", "chain__")
COUNTERS = ("draw", ".draw", "draw__", "iteration", ".iteration", "iter", "iter__", "sample")

LOG_WEIGHTS = (".log_weight", "log_weight", "log_weights", "logwt", "lw__")
WEIGHTS = (".weight", "importance_weight", "importance_weights")
MAYBE_WEIGHTS = ("weight", "weights")  # as likely to be a coefficient
LOG_DENSITIES = ("lprior", "logprior", "loglikelihood", "logjoint")  # brms's and Turing's; each has its own constant

# Under the names that ArviZ, and our own fits, use: Stan's, then Turing's, then those of ArviZ's samplers
STATISTICS = {
    "energy": ("energy__", "hamiltonian_energy", "energy"),
    "diverging": ("divergent__", "n_divergent__", "numerical_error", "diverging"),
    "tree_depth": ("treedepth__", "tree_depth", "depth"),
    "reached_max_treedepth": ("reached_max_treedepth", "maxdepth_reached"),
}
# A parameter could be called `energy`, so these are a sampler's only beside a name that nothing else would have.
TELLING = ("hamiltonian_energy", "numerical_error", "diverging", "reached_max_treedepth", "maxdepth_reached")
BESIDE_THOSE = (
    *("energy", "tree_depth", "lp", "logp", "log_density", "n_steps", "is_accept", "acceptance_rate", "step_size"),
    *("nom_step_size", "step_size_bar", "hamiltonian_energy_error", "max_hamiltonian_energy_error", "is_adapt"),
    *("energy_error", "max_energy_error"),
)
DEFAULT_DEPTH = 10  # the limit on a tree in Stan, Turing, PyMC and NumPyro
FEWEST_ORDERED = 10  # draws, before steady growth down a column cannot be chance


def bookkeeping(names: Collection[str]) -> list[str]:
    """Those of a table's columns that are no parameter, by their names alone."""
    known = {*TELLING, *LOG_DENSITIES}
    if any(name in TELLING for name in names):
        known.update(BESIDE_THOSE)
    elif "iteration" in names and "chain" in names:  # Turing's samplers without gradients
        known.add("lp")
    known.update(row_name_columns(list(names)))
    return [
        name
        for name in names
        if name in known or name.casefold() in (*CHAINS, *COUNTERS) or name.endswith("__") or not name.strip()
    ]


def is_row_number(values: Array) -> bool:
    """Whether a column counts up in whole numbers, whatever it is called."""
    whole = len(values) >= FEWEST_ORDERED and np.isfinite(values).all() and (values == values.round()).all()
    return bool(whole and (np.diff(values) > 0).all())


def chain_and_name(column: str) -> tuple[str, str] | None:
    """R writes an array of draws with its chains side by side: chain.1.mu from rstan, and 1.mu from posterior."""
    match = re.fullmatch(r"(?:chain[.:]|X)?(\d+)\.(.+)", column)
    return (match[1], match[2]) if match else None


def bracketed(name: str) -> str:
    """theta.1.2, as Stan writes it, or theta.1.2. as R does, as theta[1, 2]."""
    match = re.fullmatch(r"(.+?)((?:\.\d+)+)\.?", name)
    return f"{match[1]}[{', '.join(match[2][1:].split('.'))}]" if match else name


def statistics(columns: Mapping[str, Array], max_depth: int | None) -> tuple[dict[str, Array], list[str]]:
    """The (chain, draw) statistics that the checks and k-hat read, and what had to be assumed."""
    stats = {ours: columns[name] for ours, names in STATISTICS.items() for name in names[::-1] if name in columns}
    stats = {name: values for name, values in stats.items() if np.isfinite(values).any()}
    stats |= {name: stats[name] > 0 for name in ("diverging", "reached_max_treedepth") if name in stats}
    notes = []
    if "tree_depth" in stats and "reached_max_treedepth" not in stats:
        deepest = np.nanmax(stats["tree_depth"])
        if max_depth or deepest <= DEFAULT_DEPTH:
            stats["reached_max_treedepth"] = stats["tree_depth"] >= (max_depth or DEFAULT_DEPTH)
        if not max_depth and deepest == DEFAULT_DEPTH:
            notes.append(
                f"Its trees stop at depth {DEFAULT_DEPTH}, the usual limit, so those count as saturated. "
                "If the limit was higher, leave out the depths."
            )
    return stats | _densities(columns), notes


def _densities(columns: Mapping[str, Array]) -> dict[str, Array]:
    """The log densities of the posterior and of an approximation, where the draws are the approximation's own."""
    for target, own in (("log_p__", "log_g__"), ("log_p__", "log_q__"), ("lp__", "lp_approx__")):
        if target in columns and own in columns:
            lp, log_q = columns[target], columns[own]
            # Pathfinder resamples by default, which repeats draws and leaves them no density.
            resampled = len(np.unique(lp + 1j * log_q)) < 0.98 * lp.size and own == "lp_approx__"
            computed = (np.isfinite(lp) & (lp != 0)).any() and np.isfinite(log_q).all()
            return {"lp": lp, "log_q": log_q} if computed and not resampled else {}
    return {}


def refuse_optimiser(source: str) -> InputError:
    return InputError(
        f"{source!r} holds an optimiser's steps towards the mode, which are not draws. "
        "Give the output of a sampler, or of Stan's laplace, pathfinder or variational method."
    )


def climbs(lp: Array) -> bool:
    """Whether the log density never falls from one row to the next, as in an optimiser's iterations."""
    steps = np.diff(lp[np.isfinite(lp)])
    return bool((steps >= 0).all() and (steps > 0).sum() >= FEWEST_ORDERED // 2)
