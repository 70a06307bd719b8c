"""What it takes to repeat a result: the model, its priors, the seeds and the versions."""

from collections.abc import Iterable, Mapping
from typing import Any

from bayes_uq.fits.fit import Fit
from bayes_uq.reporting import blocks
from bayes_uq.reporting.page import Section

MOST_PRIORS = 60


def provenance_section(fits: Iterable[Fit]) -> Section:
    """For fits of one model."""
    fits = list(fits)
    model, priors = fits[0].model, fits[0].model.prior_lines()
    more = [f"and {len(priors) - MOST_PRIORS:,} more"] if len(priors) > MOST_PRIORS else []
    runs = {
        "method": [blocks.method_label(fit.method) for fit in fits],
        "seed": [str(fit.seed) if fit.made_here else "not known" for fit in fits],
        "draws": map(len, fits),
        "settings": [_listed({**fit.settings, **fit.counts}) for fit in fits],
    }
    content = [
        blocks.code(model.statement()),
        f"{model.rows_line()}." + (f" The fingerprint of the data is {model.fingerprint}." if model.rows else ""),
        *model.notes,
        blocks.heading("Priors"),
        blocks.code([*priors[:MOST_PRIORS], *more]),
        blocks.heading("Runs"),
        blocks.table(runs),
        *(blocks.note(f"Versions: {line}.") for line in dict.fromkeys(_listed(f.versions) for f in fits) if line),
    ]
    return Section("Model and provenance", content)


def _listed(values: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}" for key, value in values.items()
    )
