"""What the search says of a nonlinear posterior: that it is improper, or that it has several modes."""

from collections.abc import Sequence

import numpy as np

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable
from bayes_uq.modelling.density import Density
from bayes_uq.modelling.regression.joint_prior import listed
from bayes_uq.modelling.regression.nonlinear.density import NonlinearDensity, NonlinearLatentDensity, Plateau
from bayes_uq.modelling.regression.predictors import check_residual
from bayes_uq.wording import number

NO_FALL = 0.01  # in log likelihood
MOST_NAMED, MOST_PLACES = 6, 2


def identified(fixed: NonlinearDensity, density: Density | None) -> tuple[str, ...]:
    """The notes on a model, or the error if it has no posterior. `density` is its whole one, unless PyMC gives that."""
    names = np.array([name for predictor in fixed.predictors for name in predictor.names])
    surface, best = fixed.surface, fixed.ends[0]
    residual = np.sqrt(np.square(surface.working - surface.linearised(best[None])[0]).mean())
    check_residual(fixed.observations.family.inner, residual / 10, surface.working, "unknowns")  # a search leaves more
    if not fixed.peaks and (loose := surface.undetermined(best) & fixed.flat).any():
        own = names[: fixed.count][loose].tolist()
        along = f"a combination of {listed(own)}" if own[1:] else own[0]
        raise _improper(f"at the best fit the likelihood is level along {along}, which the data do not determine", own)
    if not fixed.peaks and (level := [own for own in fixed.plateaus if own.fall < NO_FALL]):
        raise _improper(f"the likelihood never falls {_going(names, level)}", [names[own.place] for own in level])
    if isinstance(density, NonlinearLatentDensity):
        try:
            modes, images, plateaus = [point.population for point in density.peaks], density.images, density.plateaus
        except NotApplicable:
            if not (level := fixed.plateaus):
                raise
            cause = f"the likelihood levels off {_going(names, level)}, and with the group effects it has no peak"
            raise _improper(cause, [names[own.place] for own in level]) from None
    else:
        modes, images, plateaus = [mode.theta for mode in fixed.modes], fixed.images, fixed.plateaus
    notes = _plateau_note(names, plateaus)
    if len(modes) > 1 and density is not None:
        notes.append(
            f"The posterior has {len(modes)} modes that hold real mass: {_places(fixed, modes)}. Laplace and the "
            "bootstraps describe only the first. If you know which is meant, say so in the priors."
        )
    if images:
        notes.append(
            f"Several modes give the very same curve: {_places(fixed, [modes[0], *images])}. The data cannot choose "
            "among them. Every method describes the first, which is nearest to your start."
        )
    return tuple(notes)


def _improper(cause: str, names: Sequence[str]) -> InputError:
    return InputError(
        f"Under flat priors the posterior is improper: {cause}. Give {listed(list(dict.fromkeys(names)))} a proper "
        "prior, such as 'Normal(0, 10)' or 'LogNormal(0, 1)', or use fewer unknowns. If the data should settle "
        "that, give starts nearer to the answer."
    )


def _going(names: Array, plateaus: Sequence[Plateau]) -> str:
    ways: dict[int, list[str]] = {}
    for plateau in plateaus:
        ways.setdefault(plateau.place, []).append("grows" if plateau.sign > 0 else "falls")
    named = [f"{names[place]} {' or '.join(own)}" for place, own in ways.items()]
    return f"as {', or '.join(named[:MOST_NAMED])} without limit"


def _plateau_note(names: Array, plateaus: Sequence[Plateau]) -> list[str]:
    if not plateaus:
        return []
    fall, own = min(one.fall for one in plateaus), list(dict.fromkeys(str(names[one.place]) for one in plateaus))
    height = f"at {number(np.exp(-fall), 2)} of its peak" if fall > NO_FALL else "no lower than its peak"
    reached = any(one.within_reach for one in plateaus)
    result = "NUTS cannot be a reference" if reached else "the results describe only the peak"
    return [
        f"Flat priors leave the posterior improper: {_going(names, plateaus)}, the likelihood levels off {height}. "
        f"So {result}. A proper prior on {listed(own)} would mend that."
    ]


def _places(density: NonlinearDensity, thetas: Sequence[Array]) -> str:
    """The first modes, by the coefficients that set them apart."""
    pairs = [(name, name in own.logged) for own in density.predictors for name in own.names]
    apart = np.flatnonzero(np.any([density.differing(thetas[0], other) for other in thetas[1:MOST_PLACES]], axis=0))
    texts = []
    for values in map(density.coefficients, thetas[:MOST_PLACES]):
        own = (f"{pairs[j][0]} = {number(np.exp(values[j]) if pairs[j][1] else values[j])}" for j in apart[:MOST_NAMED])
        texts.append(f"({', '.join(own) or 'with other noise'})")
    return ", ".join(texts) + f" and {len(thetas) - MOST_PLACES} more" * (len(thetas) > MOST_PLACES)
