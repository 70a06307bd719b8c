"""How a method declares its traits, and the features of a posterior by which it can explain an adverse grade."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.wording import number

CLEAR = 4.0  # standard errors, before a feature of the posterior is named as a cause
FEW_GROUPS = 30
FEW_ROWS = 20  # in a group
WELL_KNOWN = 0.3  # an sd's relative doubt, above which that doubt alone can skew the effects
MOST_EFFECTS = 300  # that are looked at
NOTABLE_SKEW = 0.25
FARTHEST = 3.0  # sds
NOTABLE_KURTOSIS = 0.75


def declares[**P](traits: Traits) -> Callable[[Callable[P, Fit]], Callable[P, Fit]]:
    """The traits go with the function and with its fits, so they hold under any name and inside any wrapper."""

    def decorate(run: Callable[P, Fit]) -> Callable[P, Fit]:
        @wraps(run)
        def declared(*args: P.args, **kwargs: P.kwargs) -> Fit:
            return replace(run(*args, **kwargs), traits=traits)

        vars(declared)["traits"] = traits
        return declared

    return decorate


class EffectSd(NamedTuple):
    """An sd of effects, with its draws by the method and by the reference."""

    name: str
    ours: Array
    theirs: Array
    groups: int  # 0 where the effects are not those of groups
    span: slice  # of the effects in theta


def _few(groups: int, effect: str) -> list[str]:
    return [f"So few groups ({groups}) {effect}."] if 0 < groups < FEW_GROUPS else []


@dataclass(frozen=True)
class Mismatch:
    """An adverse grade. Each function here gives a sentence, or none where the reference's draws do not bear it out."""

    fit: Fit
    reference: Fit
    verdicts: Set[str]
    mean_tolerance: float
    sd_tolerance: float
    misfit: bool  # whether the sandwich shows that the data do not vary as the model has it

    def correlation(self, who: str) -> list[str]:
        values = self._standardised
        signed = np.triu(values.T @ values / len(values), 1)
        first, second = np.unravel_index(np.abs(signed).argmax(), signed.shape)
        if abs(signed[first, second]) < max(self.sd_tolerance, CLEAR / np.sqrt(len(values))):
            return []
        pair = f"{signed[first, second]:.3f}, between {self._name(first)} and {self._name(second)}"
        return [f"{who} ignores the posterior's correlations; the strongest is {pair}."]

    def skew(self, who: str) -> list[str]:
        values = self._standardised
        # A long tail leaves the third moment itself too uncertain to count, so the test is on draws cut short.
        skew, cut = np.mean(values**3, axis=0), np.clip(values, -FARTHEST, FARTHEST)
        cut = (cut - cut.mean(axis=0)) / cut.std(axis=0)
        sure = np.sign(skew) * np.mean(cut**3, axis=0) > CLEAR * self.reference.error(cut**3 - 3 * cut)
        if self.reference.model.population < len(skew):  # a method for latent effects may follow some of the skew
            own = self._unconstrained(self.fit.draws)
            own = (own - own.mean(axis=0)) / np.maximum(own.std(axis=0), 1e-300)
            sure &= np.sign(skew) * np.mean(own**3, axis=0) < np.abs(skew) / 2
        clear = np.where(sure & (np.abs(skew) > NOTABLE_SKEW), np.abs(skew), 0)
        if not clear[j := clear.argmax()]:
            return []
        return [f"The posterior of {self._name(j)} is skewed (skewness {skew[j]:.2f}), which {who} cannot follow."]

    def tails(self, who: str) -> list[str]:
        excess = np.mean(self._standardised**4, axis=0) - 3
        if not excess[j := excess.argmax()] > max(NOTABLE_KURTOSIS, CLEAR * np.sqrt(24 / len(self.reference))):
            return []
        return [f"The posterior of {self._name(j)} has heavier tails than {who} (excess kurtosis {excess[j]:.1f})."]

    def off_mode(self, who: str) -> list[str]:
        """A posterior whose mean lies away from its mode, as sigma's does by the degrees of freedom used up."""
        mode = self.reference.model.mode
        if not mode.found:
            return []
        values = self._unconstrained(self.reference.draws) - self._unconstrained(mode.theta[None])
        apart = values.mean(axis=0) / values.std(axis=0)
        if abs(apart[j := np.abs(apart).argmax()]) < max(self.mean_tolerance / 2, CLEAR / np.sqrt(len(values))):
            return []
        return [
            f"{who} a mode, and the joint posterior is skewed: the mean of {self._name(j)} lies "
            f"{abs(apart[j]):.2f} sd {'above' if apart[j] > 0 else 'below'} its value at the mode."
        ]

    def thin_groups(self) -> list[str]:
        """Discrete rows, too few in a group to make its effect Gaussian."""
        model = self.reference.model
        thin = [
            sd
            for sd in self._sds
            if sd.groups and model.rows <= FEW_ROWS * sd.groups and sd.theirs.std() < WELL_KNOWN * sd.theirs.mean()
        ]
        if not (thin and model.family.discrete):
            return []
        name, ours, theirs, groups, span = max(
            thin, key=lambda sd: abs(sd.ours.mean() - sd.theirs.mean()) / sd.theirs.std()
        )
        effects = self.reference.draws[:, span][:, :MOST_EFFECTS]
        skews = np.abs(np.mean(((effects - effects.mean(axis=0)) / effects.std(axis=0)) ** 3, axis=0))
        if (skew := np.quantile(skews, 0.75)) < max(NOTABLE_SKEW, CLEAR * np.sqrt(6 / len(self.reference))):
            return []
        noise = self.fit.error(ours[:, None])[0] + self.reference.error(theirs[:, None])[0]
        if abs(ours.mean() - theirs.mean()) < max(self.mean_tolerance * theirs.std(), CLEAR * noise):
            return []
        rows = f"{model.rows / groups:.1f} {'binary ' * model.family.takes_classes}rows"
        return [
            f"With few rows in each group ({rows} on average), a group's effect is far from Gaussian (skewness "
            f"{skew:.1f} or more in a quarter of them). Laplace's approximation then misjudges {name}: "
            f"{number(ours.mean())}, where the posterior mean is {number(theirs.mean())}."
        ]

    def at_zero(self) -> list[str]:
        return [
            f"It puts the variance at zero{', as if all groups were alike' * bool(sd.groups)}, where the posterior "
            f"allows {sd.name} up to {number(np.quantile(sd.theirs, 0.975))}."
            for sd in self._sds
            if not sd.ours.any()
        ]

    def fixed_variances(self) -> list[str]:
        if not (held := [sd for sd in self._sds if np.ptp(sd.ours) == 0]):
            return []
        name, ours, theirs, groups, _ = max(held, key=lambda sd: sd.theirs.std() / sd.theirs.mean())
        low, high = np.quantile(theirs, [0.025, 0.975])
        return [
            f"It ignores doubt about the variances: {name} is held at {number(ours[0])}, where the posterior's 95% "
            f"interval is {number(low)} to {number(high)}.",
            *_few(groups, "leave the variances uncertain"),
        ]

    def few_groups(self, effect: str) -> list[str]:
        """Of the groups that were resampled."""
        return _few(len(np.unique(self._resampled)), effect)

    def crossed_groups(self) -> list[str]:
        """A grouping that cuts across the resampled one is the same in every member."""
        model, resampled = self.reference.model, self._resampled
        terms = {own.term.name: own.term for own in getattr(model, "effects", ()) if own.term.groups}
        return [
            f"The groups of {name} cut across those that are resampled, so every member has the same ones, and misses "
            "the doubt that comes from which of them were sampled."
            for name, term in terms.items()
            if "too narrow" in self.verdicts
            and pd.Series(resampled).groupby(term.design(model.data)[0]).nunique().max() > 1
        ]

    @cached_property
    def _resampled(self) -> Array:
        model, groups = self.reference.model, self.fit.options.get("groups")
        return pd.factorize(np.asarray(model.density.clusters) if groups is None else model.labels(groups))[0]

    @cached_property
    def _sds(self) -> list[EffectSd]:
        model = self.reference.model
        ours, theirs = (each.model.population_of(each.draws) for each in (self.fit, self.reference))
        return [
            EffectSd(name, ours[:, j], theirs[:, j], len(own.term.levels) * bool(own.term.groups), own.span)
            for own in getattr(model, "effects", ())
            for j, name in enumerate(own.sd_names, own.hyper.start)
        ]

    def _unconstrained(self, theta: Array) -> Array:
        """(draw, parameter) as the user sees them, but with positive ones as logarithms."""
        axes, end = self.reference.model.user_axes()[1], self.reference.model.population + MOST_EFFECTS
        return np.hstack([np.linalg.solve(axes, theta[:, : len(axes)].T).T, theta[:, len(axes) : end]])

    @cached_property
    def _standardised(self) -> Array:
        values = self._unconstrained(self.reference.draws)
        return (values - values.mean(axis=0)) / values.std(axis=0)

    def _name(self, position: int | np.integer) -> str:
        return self.reference.model.user_axes()[0][position]
