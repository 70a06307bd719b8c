"""The features of a posterior by which a method can explain an adverse grade."""

from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.fits.fit import Fit
from bayes_uq.wording import number

CLEAR = 4.0  # standard errors, before a feature of the posterior is named as a cause
FEW_GROUPS = 30
FEW_ROWS = 20  # in a group
WELL_KNOWN = 0.3  # an sd's relative uncertainty, above which that alone can skew the effects
MOST_EFFECTS = 300  # that are looked at
NOTABLE_SKEW = 0.25
FARTHEST = 3.0  # sds
MOST = 0.5  # the share of an error that a cause must account for


class EffectSd(NamedTuple):
    """An sd of effects, with its draws by the method and by the reference."""

    name: str
    place: int  # in theta
    ours: Array
    theirs: Array
    groups: int  # 0 where the effects are not those of groups
    span: slice  # of the effects in theta


@dataclass(frozen=True)
class Mismatch:
    """An adverse verdict, and the quantity that names it.

    Each public function works out the error that one cause would make in that quantity, from the reference's draws.
    It gives a sentence if that is most of the error that was seen, and otherwise none.
    """

    fit: Fit
    reference: Fit
    verdicts: Set[str]  # all those of the grade
    mean_tolerance: float
    sd_tolerance: float
    quantity: str
    in_spread: bool  # whether the error is in its sd, and not in its mean
    ours: Array  # its draws by the method
    theirs: Array
    sandwich: float = 1.0  # its sd ratio if rows were resampled and the likelihood maximised, where that is known

    @cached_property
    def shift(self) -> float:
        """In sds. That of a scale is taken by its logarithm, as its causes are, unless it vanishes there."""
        plain = float((self.ours.mean() - self.theirs.mean()) / self.theirs.std())
        free = plain if self._place is None else float(self._scaled(self.fit.draws)[:, self._place].mean())
        return free if np.sign(plain) * free > self.mean_tolerance else plain

    @property
    def ratio(self) -> float:
        return float(self.ours.std() / self.theirs.std())

    def accounts(self, shift: float = 0.0, ratio: float = 1.0) -> bool:
        """Whether a cause that would give this shift, in sds, and this sd ratio accounts for most of the error."""
        if not self.in_spread:
            return bool(shift / self.shift > MOST)
        return bool(((1 - ratio) / (1 - self.ratio) if self.ratio < 1 else np.log(ratio) / np.log(self.ratio)) > MOST)

    def correlation(self, who: str) -> list[str]:
        """The correlations must be strong enough, and Laplace's Gaussian, which has them, must do far better."""
        values, own = self._standardised, _standard(self._unconstrained(self.fit.draws))
        exact = values.T @ values / len(values)
        lost = np.abs(np.triu(exact - np.nan_to_num(own.T @ own / len(own)), 1))
        if not self.in_spread or lost.max() < max(self.sd_tolerance, CLEAR / np.sqrt(min(len(own), len(values)))):
            return []
        utmost = max(np.linalg.eigvalsh(exact)[0], 1e-300) ** (0.5 if self.ratio < 1 else -0.5)
        curvature, z = self.reference.model.density.anchor.curvature, self.fit.stream("Gaussian").standard_normal
        gaussian = self._linear(self.reference.draws.mean(axis=0) + curvature.sample(z((2000, self.fit.model.size))))
        if not (self.accounts(ratio=utmost) and self.accounts(ratio=self.ratio / gaussian.std())):
            return []
        first, second = np.unravel_index(lost.argmax(), lost.shape)
        pair = f"{exact[first, second]:.3f}, between {self._name(first)} and {self._name(second)}"
        found = f"{who} ignores the posterior's correlations; the strongest is {pair}."
        if self._place not in (None, first, second):
            tied = 1 - self._given(np.arange(len(exact)) != self._place, np.zeros(len(exact) - 1))[1] ** 2
            if tied > 0.1:
                found += f" The other parameters determine {min(tied, 0.99):.0%} of the variance of {self._shape[0]}."
        return [found]

    def skew(self, who: str) -> list[str]:
        """As in a gamma distribution, the mode lies half the skewness from the mean, and is sharper than the whole."""
        name, values = self._shape
        # A long tail leaves the third moment itself too uncertain to count, so the test is on draws cut short.
        skew, cut = np.mean(values**3), _standard(np.clip(values, -FARTHEST, FARTHEST))
        sure = np.sign(skew) * np.mean(cut**3) > CLEAR * self.reference.error((cut**3 - 3 * cut)[:, None])[0]
        own = self.ours if self._place is None else self._unconstrained(self.fit.draws)[:, self._place]
        followed = np.mean(_standard(own) ** 3) / skew > 0.5  # as a mixture may
        if followed or not (sure and self.accounts(-skew / 2, np.exp(-(skew**2) / 4))):
            return []
        return [f"The posterior of {name} is skewed (skewness {skew:.2f}), which {who} cannot follow."]

    def tails(self, who: str) -> list[str]:
        """The error is that of the Gaussian at the mode of a Student-t with this kurtosis."""
        name, values = self._shape
        if not (excess := np.mean(values**4) - 3) > CLEAR * np.sqrt(24 / len(values)):
            return []
        freedom = 4 + 6 / excess
        if not self.accounts(ratio=np.sqrt((freedom - 2) / (freedom + 1))):
            return []
        return [f"The posterior of {name} has heavier tails than {who} (excess kurtosis {excess:.1f})."]

    def off_mode(self, who: str, twice: bool = False) -> list[str]:
        """A posterior whose mean lies away from its mode, as sigma's does by the degrees of freedom used up.

        Where that is a bias of the mode, resampling can incur it `twice`.
        """
        mode = self.reference.model.mode
        if not mode.found:
            return []
        at_mode = self._scaled(mode.theta[None])[0]
        if not self.in_spread:
            apart = -(self._linear(mode.theta[None])[0] if self._place is None else at_mode[self._place])
            where = f"{number(abs(apart), 2)} sd {'above' if apart > 0 else 'below'}"
            found = f"{who} the mode, and the posterior mean of {self._shape[0]} lies {where} its value there."
            if twice and 1.5 < -self.shift / apart < 2 / MOST:
                return [found, "Resampling adds that bias again."]
            return [found] * self.accounts(shift=-apart)
        for j in np.argsort(-np.abs(at_mode))[:3]:
            followed = np.mean(self._standardised[:, j] * _standard(self.theirs))
            if self.accounts(ratio=np.hypot(self._given([j], at_mode[[j]])[1], followed)):
                where = f"{number(abs(at_mode[j]), 2)} sd {'below' if at_mode[j] < 0 else 'above'} its posterior mean"
                return [f"{who} the mode, where {self._name(j)} is {where}; the sd of {self.quantity} depends on it."]
        return []

    def inefficient(self) -> bool:
        """Whether a wasteful estimator would be off so. It differs from the best by the root of its excess variance."""
        excess = self.ratio**2 - self.sandwich**2
        return excess > 0 and self.accounts(np.sign(self.shift) * 2 * np.sqrt(excess), self.ratio / self.sandwich)

    def no_prior(self) -> list[str]:
        """By the rates at which the mean and the variance change when the prior is raised to a power."""
        prior, z = self.reference.model.density.log_top_prior(self.reference.draws), _standard(self.theirs)
        pull, share = (np.mean(term * (prior - prior.mean())) for term in (z, 1 - z**2))
        rest = np.clip(1 - share, 0.01, 1)
        if not self.accounts(-pull / rest, rest**-0.5):
            return []
        effect = f"gives about {1 - rest:.0%} of the precision of" if self.in_spread else "moves the estimate of"
        return [f"It uses no prior, and the prior {effect} {self.quantity}."]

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
        name, place, ours, theirs, groups, span = max(
            thin, key=lambda sd: abs(sd.ours.mean() - sd.theirs.mean()) / sd.theirs.std()
        )
        skews = np.abs(np.mean(_standard(self.reference.draws[:, span][:, :MOST_EFFECTS]) ** 3, axis=0))
        if (skew := np.quantile(skews, 0.75)) < max(NOTABLE_SKEW, CLEAR * np.sqrt(6 / len(self.reference))):
            return []
        noise = self.fit.error(ours[:, None])[0] + self.reference.error(theirs[:, None])[0]
        if abs(ours.mean() - theirs.mean()) < max(self.mean_tolerance * theirs.std(), CLEAR * noise):
            return []
        if not self.accounts(shift=self._given([place], self._scaled(self.fit.draws).mean(axis=0)[[place]])[0]):
            return []
        rows = f"{model.rows / groups:.1f} {'binary ' * model.family.takes_classes}rows"
        return [
            f"With few rows in each group ({rows} on average), a group's effect is far from Gaussian (skewness "
            f"{skew:.1f} or more in a quarter of them). Laplace's approximation then misjudges {name}: "
            f"{number(ours.mean())}, where the posterior mean is {number(theirs.mean())}."
        ]

    def fixed_variances(self) -> list[str]:
        """The error is what the posterior itself shows, given the values at which they are held."""
        held = [sd for sd in self._sds if np.ptp(sd.ours) == 0]
        at, values = self._scaled(self.fit.draws[[0, -1]]), self._standardised
        places = np.flatnonzero(at[0] == at[1])
        within = np.clip(at[0], values.min(axis=0), values.max(axis=0))  # the logarithm of 0 is below all draws
        if not (held and self.accounts(*self._given(places, within[places]))):
            return []
        name, _, ours, theirs, groups, _ = max(held, key=lambda sd: sd.theirs.std() / sd.theirs.mean())
        low, high = np.quantile(theirs, [0.025, 0.975])
        if self._is_band and not groups:
            return [f"Fixing the smoothness makes its bands too narrow, as for {self.quantity}."]
        return [
            *(
                f"It puts the variance at zero{', as if all groups were alike' * bool(sd.groups)}, where the posterior "
                f"allows {sd.name} up to {number(np.quantile(sd.theirs, 0.975))}."
                for sd in held
                if not sd.ours.any()
            ),
            f"It ignores the uncertainty in the variances: {name} is held at {number(ours[0])}, where the posterior's "
            f"95% interval is {number(low)} to {number(high)}.",
            *[f"So few groups ({groups}) leave the variances uncertain."] * (0 < groups < FEW_GROUPS),
        ]

    def penalised(self) -> list[str]:
        """Resampling varies the data and not the penalty, so it lacks the variance that the weights' prior gives."""
        if not self._is_band:
            return []
        draws, z, share = self.reference.draws, _standard(self.theirs), 0.0
        for own in (own for own in self.reference.model.effects if not own.term.groups):
            products = draws[:, own.span] / own.sds(draws[:, own.hyper]) * z[:, None]
            share += float((np.square(products.mean(axis=0)) - np.square(self.reference.error(products))).sum())
        if not self.accounts(ratio=np.sqrt(np.clip(1 - share, 0, 1))):
            return []
        return [
            "Resampling a penalised fit gives bands that are too narrow: every member is smoothed alike, and the "
            f"uncertainty about what smoothing removes is {min(share, 1):.0%} of the posterior variance of "
            f"{self.quantity}."
        ]

    @property
    def _is_band(self) -> bool:
        """Whether this is too little doubt about a function of a curve, as a prediction is."""
        narrow = self.in_spread and self.ratio < 1
        return narrow and bool(self.reference.model.density.curves) and self._place is None

    def few_groups(self) -> list[str]:
        """From G groups, an estimate's bias in sds and its log sd's chance error are of the order of 1 / sqrt(G)."""
        groups = len(np.unique(self._resampled))
        order = 1 / np.sqrt(groups)
        ratio = 1 - 1.5 * order if self.ratio < 1 else np.exp(order)
        if groups >= FEW_GROUPS or not self.accounts(np.sign(self.shift) * 2 * order, ratio):
            return []
        return [f"So few groups ({groups}) represent their population poorly, and so do resamples of them."]

    def crossed_groups(self) -> list[str]:
        """A grouping that cuts across the resampled one is the same in every member."""
        model, resampled, found = self.reference.model, self._resampled, []
        for own in model.effects:
            if own.term.groups and pd.Series(resampled).groupby(own.term.design(model.data)[0]).nunique().max() > 1:
                places = np.r_[own.hyper, own.span]
                places = places[places < self._standardised.shape[1]]
                if self.accounts(ratio=self._given(places, np.zeros(len(places)))[1]):
                    name = ":".join(own.term.groups)
                    found.append(
                        f"The groups of {name} cut across those that are resampled, so every member has the "
                        "same ones, and lacks the uncertainty that comes from which of them were sampled."
                    )
        return found

    @cached_property
    def _resampled(self) -> Array:
        model, groups = self.reference.model, self.fit.options.get("groups")
        return np.asarray(model.density.clusters) if groups is None else model.group_codes(groups)

    @cached_property
    def _sds(self) -> list[EffectSd]:
        model = self.reference.model
        ours, theirs = (each.model.population_of(each.draws) for each in (self.fit, self.reference))
        return [
            EffectSd(name, j, ours[:, j], theirs[:, j], len(own.term.levels) * bool(own.term.groups), own.span)
            for own in model.effects
            for j, name in enumerate(own.sd_names, own.hyper.start)
        ]

    def _unconstrained(self, theta: Array) -> Array:
        """(draw, parameter) as the user sees them, but with positive ones as logarithms."""
        axes, end = self.reference.model.user_axes()[1], self.reference.model.population + MOST_EFFECTS
        return np.hstack([np.linalg.solve(axes, theta[:, : len(axes)].T).T, theta[:, len(axes) : end]])

    @cached_property
    def _exact(self) -> Array:
        return self._unconstrained(self.reference.draws)

    def _scaled(self, theta: Array) -> Array:
        """The unconstrained parameters, in the reference's sds from its means."""
        return (self._unconstrained(theta) - self._exact.mean(axis=0)) / self._exact.std(axis=0)

    @cached_property
    def _standardised(self) -> Array:
        return _standard(self._exact)

    @cached_property
    def _place(self) -> int | None:
        """The unconstrained parameter of which the quantity is a rising function, as sigma is of log sigma."""
        rising = (np.diff(self._standardised[np.argsort(self.theirs)], axis=0) > -1e-7).all(axis=0)
        return int(rising.argmax()) if rising.any() else None

    @property
    def _shape(self) -> tuple[str, Array]:
        """The quantity's name and standardised draws, on the scale on which an approximation would be Gaussian."""
        if self._place is None:
            return self.quantity, _standard(self.theirs)
        return self._name(self._place), self._standardised[:, self._place]

    def _linear(self, theta: Array) -> Array:
        """The standardised quantity at `theta`, by its regression on the parameters in the reference's draws."""
        kept = self.reference.draws[:, : self._exact.shape[1]]
        slope = np.linalg.lstsq(_standard(kept), _standard(self.theirs))[0]
        return (theta[:, : len(slope)] - kept.mean(axis=0)) / kept.std(axis=0) @ slope

    def _given(self, places: Any, values: Array) -> tuple[float, float]:
        """The quantity's shift and sd ratio where those parameters have these scaled values.

        Its mean and its log sd are taken as linear in them.
        """
        design, at = np.insert(self._standardised[:, places], 0, 1, axis=1), np.append(1, values)
        slope = np.linalg.lstsq(design, _standard(self.theirs))[0]
        rest = _standard(self.theirs) - design @ slope
        growth = np.linalg.lstsq(design, np.log(np.abs(rest) + 1e-12))[0]
        return float(at @ slope), float(np.std(rest / np.exp(design @ growth)) * np.exp(at @ growth))

    def _name(self, position: int | np.integer) -> str:
        return self.reference.model.user_axes()[0][position]


def _standard(values: Array) -> Array:
    return (values - values.mean(axis=0)) / values.std(axis=0)
