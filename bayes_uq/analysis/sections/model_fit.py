"""Whether the model fits: the checks, held-out scores, coverage by region, predictive checks, and the priors' part."""

from collections.abc import Iterator, Sequence

from bayes_uq.analysis.checking.scores import score_table
from bayes_uq.analysis.checking.sensitivity import SENSITIVE, prior_predictive, prior_sensitivity
from bayes_uq.analysis.compared import Compared
from bayes_uq.analysis.findings import on_model
from bayes_uq.analysis.sections.replication import predictive_parts
from bayes_uq.document import Heading, Note, Part, Table
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.fit import Fit

MOST_SENSITIVE = 10


def fit_parts(result: Compared) -> Iterator[Part]:
    yield from on_model(result)
    if scores := result.model_fit:
        yield scores.check_table()
    if scored := list(result.scores.values()):
        yield from (Heading("Held-out scores"), score_table(scored), *scored[0].by_region())
    if drawn := predictive_parts(result.first):
        yield from (Heading("Posterior predictive and LOO checks"), *drawn)


def prior_parts(fit: Fit, notes: Sequence[str]) -> Iterator[Part]:
    yield from notes
    try:
        if fit.model.predicts:
            yield f"Prior predictive check. {prior_predictive(fit.model, seed=fit.seed).sentence}"
    except NotApplicable as reason:
        yield Note(f"There is no prior predictive check. {reason}")
    try:
        if fit.passed:
            table = prior_sensitivity(fit).nlargest(MOST_SENSITIVE, "prior").reset_index()
            table = table.assign(**{key: table[key].map("{:.3f}".format) for key in ("prior", "likelihood")})
            yield Table(
                table.replace({"diagnosis": {"": "not sensitive"}}),
                "Power-scaling: how far a posterior moves when the prior, or the likelihood, is strengthened a "
                f"little. From {SENSITIVE} up, the prior matters. The most sensitive come first.",
            )
    except NotApplicable as reason:
        yield Note(f"There is no power-scaling check. {reason}")
