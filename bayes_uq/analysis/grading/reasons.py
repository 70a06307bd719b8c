"""Why an approximation differs from the reference, in a sentence, wherever the draws establish it."""

from collections.abc import Sequence, Set
from dataclasses import replace

import numpy as np

from bayes_uq.analysis.grading.evidence import SD_RATIO, Row, Tolerance
from bayes_uq.analysis.grading.sandwich import Along, Sandwich, follows_sandwich, sandwich_along
from bayes_uq.fits.fit import Fit
from bayes_uq.methods.mismatch import Mismatch
from bayes_uq.wording import number


def ungraded(fit: Fit, reference: Fit) -> str:
    if len(fit) == 1:
        return "One member does not estimate the epistemic part, so there is nothing to grade."
    return f"The reference failed its checks ({'; '.join(reference.problems)}), so nothing is graded against it."


def caveats(fit: Fit, reference: Fit) -> list[str]:
    """What limits the grade, whatever its verdicts."""
    found = []
    if not fit.passed:
        found.append(f"{fit.method} failed its own checks: {'; '.join(fit.problems)}.")
    if not reference.traits.exact:
        found.append("The reference has no chains to check, so it is taken on trust.")
    if fit.model.prior_lines() != reference.model.prior_lines():
        found.append("The two fits have different priors, so part of any difference comes from those.")
    return found


def too_few(fit: Fit, needed: int, reference_needed: int | None) -> str:
    unit = "members" if fit.traits.ensemble else "draws"
    also = f", with {reference_needed:,} draws in the reference" if reference_needed else ""
    limit = ", and more would exceed the budget for drawing automatically" * ("first_draws" in fit.counts)
    return f"{len(fit):,} {unit} are too few to settle this{limit}; about {needed:,} are needed{also}."


def khat_line(khat: float, limit: float | None) -> str:
    if np.isnan(khat) or limit is None:
        return "PSIS k-hat could not be computed."
    if khat == -np.inf:
        return "PSIS k-hat: the largest importance weights are equal, as in an exact match."
    outcome = "can" if khat <= limit else "cannot"
    return f"PSIS k-hat is {khat:.2f} (limit {limit:.2f}), so importance sampling {outcome} correct it."


def causes(rows: Sequence[Row], tolerance: Tolerance, gap: Sandwich | None, verdicts: Set[str]) -> list[str]:
    """For each kind of adverse verdict, the reasons for the first of the `rows` that has any.

    A curve's bands get a reason apart from its parameters'.
    """
    found: dict[tuple[str, bool], list[str]] = {}
    for row in rows:
        model = row["pair"].reference.model
        kind = row["verdict"], bool(model.density.curves) and row["quantity"] in model.parameter_names
        if not found.get(kind) and np.isfinite(row["value"]):
            pair, spread = row["pair"], row["measure"] == SD_RATIO
            ours, theirs = (side[:, row["column"]] for side in pair.compared)
            fit, tolerances = pair.fit, (tolerance.mean, tolerance.sd)
            with np.errstate(all="ignore"):
                along = sandwich_along(pair.reference, theirs) if fit.traits.ensemble else None
                miss = Mismatch(fit, pair.reference, verdicts, *tolerances, row["quantity"], spread, ours, theirs)
                miss = replace(miss, sandwich=along.ratio) if along else miss
                own = _resampling(miss, along, gap) if along and spread and follows_sandwich(fit) else []
                found[kind] = own or (fit.traits.explain(miss) if fit.traits.explain else [])
    said, premises = [], set()
    for sentence in dict.fromkeys(sentence for sentences in found.values() for sentence in sentences):
        premise, _, rest = sentence.partition(", and ")
        said.append(f"Likewise, {rest}" if rest and premise in premises else sentence)
        premises.add(premise)
    return said


def _resampling(miss: Mismatch, along: Along, gap: Sandwich | None) -> list[str]:
    """Where a bootstrap's sd is that which resampling rows must give."""
    if not abs(np.log(along.ratio / miss.ratio)) < abs(np.log(miss.ratio)) / 2:
        return []
    if miss.ratio < 1 and miss.accounts(ratio=along.ratio / along.with_prior):
        return [f"The prior gives part of the precision of {miss.quantity}, and no resample varies it."]
    by_chance = gap is not None and gap.simulations > 0 and not gap.blames_model  # only the check of fit may blame it
    return [
        f"The bootstrap follows the sandwich covariance, under which the sd of {miss.quantity} is "
        f"{number(along.ratio)} times the posterior's sd.",
        *["Data simulated from the fitted model show differences as large."] * by_chance,
    ]
