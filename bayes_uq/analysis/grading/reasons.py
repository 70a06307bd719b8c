"""Why an approximation differs from the reference, in a sentence, wherever the draws establish it."""

from collections.abc import Set

import numpy as np

from bayes_uq.analysis.grading.evidence import ADVERSE, Tolerance
from bayes_uq.analysis.grading.sandwich import Sandwich
from bayes_uq.arrays import Array
from bayes_uq.fits.fit import Fit
from bayes_uq.wording import number

CLEAR = 4.0  # standard errors, before a feature of the posterior is named as a cause
NOTABLE_SKEW = 0.25
NOTABLE_KURTOSIS = 0.75


def caveats(fit: Fit, reference: Fit) -> list[str]:
    """What limits the grade, whatever its verdicts."""
    found = []
    if not fit.passed:
        found.append(f"{fit.method} failed its own checks: {'; '.join(fit.problems)}.")
    if not reference.sampled:
        found.append("The reference has no chains to check, so it is taken on trust.")
    if fit.model.prior_lines() != reference.model.prior_lines():
        found.append("The two fits have different priors, so part of any difference comes from those.")
    return found


def too_few(fit: Fit, needed: int, reference_needed: int | None) -> str:
    unit = "members" if "members" in fit.counts else "draws"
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
    if verdicts.isdisjoint(ADVERSE):
        return found
    if fit.method == "meanfield":
        found += _correlation(reference, tolerance)
    if fit.method in ("laplace", "fullrank") or (fit.method == "meanfield" and not found):
        found += _shape(fit, reference, tolerance)
    if fit.method == "two-stage-bootstrap":
        found.append(
            "It fits the mean by unweighted least squares and the noise from the logs of squared residuals. "
            "Both use the data less fully than the likelihood does."
        )
    elif "members" in fit.counts and "shifted" in verdicts and not (gap and gap.blames_model):
        found += _modes(reference, tolerance)
    return found


def _unconstrained(fit: Fit, theta: Array) -> Array:
    """(draw, parameter) as the user sees them, but with positive ones as logarithms."""
    return np.linalg.solve(fit.model.user_axes(), theta.T).T


def _standardised(reference: Fit) -> Array:
    values = _unconstrained(reference, reference.draws)
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _name(reference: Fit, position: int) -> str:
    return reference.model.coordinate_names()[position]


def _correlation(reference: Fit, tolerance: Tolerance) -> list[str]:
    values = _standardised(reference)
    if values.shape[1] < 2:
        return []
    correlation = np.abs(np.triu(signed := values.T @ values / len(values), 1))
    first, second = np.unravel_index(correlation.argmax(), correlation.shape)
    if correlation[first, second] < max(tolerance.sd, CLEAR / np.sqrt(len(values))):
        return []
    pair = f"{signed[first, second]:.3f}, between {_name(reference, int(first))} and {_name(reference, int(second))}"
    return [f"Mean-field ignores the posterior's correlations; the strongest is {pair}."]


def _shape(fit: Fit, reference: Fit, tolerance: Tolerance) -> list[str]:
    values = _standardised(reference)
    who = "Laplace's Gaussian" if fit.method == "laplace" else "a Gaussian"
    skew, skew_error = np.mean(values**3, axis=0), reference.error(values**3 - 3 * values)
    clear = np.where(np.abs(skew) > np.maximum(NOTABLE_SKEW, CLEAR * skew_error), np.abs(skew), 0)
    if clear.any():
        j = int(clear.argmax())
        return [
            f"The posterior of {_name(reference, j)} is skewed (skewness {skew[j]:.2f}), which {who} cannot follow."
        ]
    found = _modes(reference, tolerance, "Laplace is centred on") if fit.method == "laplace" else []
    excess = np.mean(values**4, axis=0) - 3
    if excess.max() > max(NOTABLE_KURTOSIS, CLEAR * np.sqrt(24 / len(values))):
        j = int(excess.argmax())
        found.append(
            f"The posterior of {_name(reference, j)} has heavier tails than {who} (excess kurtosis {excess[j]:.1f})."
        )
    return found


def _modes(reference: Fit, tolerance: Tolerance, who: str = "Each member is") -> list[str]:
    """A posterior whose mean lies away from its mode, as sigma's does by the degrees of freedom used up."""
    if not reference.model.mode.found:
        return []
    values = _unconstrained(reference, reference.draws)
    apart = (values.mean(axis=0) - _unconstrained(reference, reference.model.mode.theta[None])[0]) / values.std(axis=0)
    j = int(np.abs(apart).argmax())
    if abs(apart[j]) < max(tolerance.mean / 2, CLEAR / np.sqrt(len(values))):
        return []
    side = "above" if apart[j] > 0 else "below"
    return [
        f"{who} a mode, and the joint posterior is skewed: the mean of {_name(reference, j)} lies "
        f"{abs(apart[j]):.2f} sd {side} its value at the mode."
    ]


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
