"""Why an approximation differs from the reference, in a sentence, wherever the draws establish it."""

from collections.abc import Set

import numpy as np

from bayes_uq.analysis.grading.evidence import ADVERSE, Tolerance
from bayes_uq.analysis.grading.sandwich import Sandwich
from bayes_uq.fits.fit import Fit
from bayes_uq.methods.declaring import Mismatch
from bayes_uq.wording import number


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
    return f"{len(fit):,} {unit} are too few to settle this; about {needed:,} would do{also}."


def khat_line(khat: float, limit: float | None) -> str:
    if np.isnan(khat) or limit is None:
        return "PSIS k-hat could not be computed."
    if khat == -np.inf:
        return "PSIS k-hat: the largest importance weights are equal, as in an exact match."
    outcome = "can" if khat <= limit else "cannot"
    return f"PSIS k-hat is {khat:.2f} (limit {limit:.2f}), so importance sampling {outcome} correct it."


def causes(fit: Fit, reference: Fit, tolerance: Tolerance, gap: Sandwich | None, verdicts: Set[str]) -> list[str]:
    found = [_sandwich(gap)] if gap is not None and (gap.prior_led or (gap.followed and gap.simulations)) else []
    if verdicts.isdisjoint(ADVERSE) or fit.traits.explain is None:
        return found
    misfit = gap is not None and gap.blames_model
    return [*found, *fit.traits.explain(Mismatch(fit, reference, verdicts, tolerance.mean, tolerance.sd, misfit))]


def _sandwich(gap: Sandwich) -> str:
    if gap.prior_led:
        return (
            f"In one direction the prior gives {min(gap.prior_share, 1):.0%} of the precision, and no resample "
            f"varies it, so the bootstrap's sd there is {number(gap.bootstrap_ratio)} times the posterior's."
        )
    follows = (
        f"The bootstrap follows the sandwich covariance, not the posterior: in the worst direction their sds are "
        f"{number(gap.bootstrap_ratio)} and {number(gap.ratio)} times the posterior's."
    )
    if gap.blames_model:  # only the check of fit may say so
        return follows
    return f"{follows} Data simulated from the fit show gaps as large."
