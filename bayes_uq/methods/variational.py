"""Gaussian variational inference, mean-field and full-rank.

The ELBO is averaged over fixed base draws, so that L-BFGS can maximise it to convergence (Giordano, Ingram
and Broderick 2024). The base draws grow until a fresh, larger set no longer moves the answer.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import NotApplicable
from bayes_uq.fits.checks import at_most
from bayes_uq.fits.fit import Fit
from bayes_uq.fits.traits import Traits
from bayes_uq.methods.declaring import declares
from bayes_uq.methods.laplace import gaussian_draws
from bayes_uq.methods.mismatch import MOST_EFFECTS, Mismatch
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.regression.model import Model
from bayes_uq.threads import map_blocks

SETTLED = 0.05  # in sds, for a mean; as a share, for an sd
GRADIENT_DONE = 0.01  # in whitened coordinates, where it is about the distance left in sds
MOST_MATCHED = 64  # parameters, beyond which mean-field's first base draws do not grow
OFF_CENTRE = 0.1  # the columns' means, in their sds; nearer to 0, centring changes no sd by more than 0.5%
ROUNDS = 5
STEPS = 1000


@dataclass(frozen=True)
class _Gaussians:
    """theta = mode + whitening @ shift + axes @ C @ z, where C has `free` entries and a log diagonal."""

    model: BaseModel
    axes: Array
    free: tuple[Array, Array]

    def unpack(self, vector: Array) -> tuple[Array, Array]:
        mode, size = self.model.density.anchor, self.model.size
        root = np.zeros((size, size))
        root[self.free] = vector[size:]
        np.fill_diagonal(root, np.exp(np.diag(root)))
        return mode.theta + mode.scale @ vector[:size], root

    def loss(self, base: Array) -> Callable[[Array], tuple[float, Array]]:
        """Minus the ELBO on the (draw, size) `base`, with its gradient."""
        model = self.model
        level = float(model.log_density(model.density.anchor.theta[None])[0])

        def evaluate(vector: Array) -> tuple[float, Array]:
            mean, root = self.unpack(vector)
            theta = mean + base @ (self.axes @ root).T
            parts = map_blocks(lambda block, _: model.derivatives(theta[block]), len(base), model.rows, "ELBO")
            values, gradients = (np.concatenate([part[i] for part in parts]) for i in (0, 1))
            elbo = values.mean() - level + np.log(np.diag(root)).sum()
            in_root = (gradients @ self.axes).T @ base / len(base)
            np.fill_diagonal(in_root, np.diag(in_root) * np.diag(root) + 1)
            gradient = np.concatenate([gradients.mean(axis=0) @ model.density.anchor.scale, in_root[self.free]])
            if not np.isfinite(elbo + gradient.sum()):
                return 1e100, vector  # a wall, from which the line search backs off
            return -elbo, -gradient

        return evaluate


def _not_gaussian(miss: Mismatch) -> list[str]:
    return miss.skew("a Gaussian") or miss.tails("a Gaussian")


def _not_independent(miss: Mismatch) -> list[str]:
    return miss.correlation("Mean-field") or _not_gaussian(miss)


def _not_independent_when_centred(miss: Mismatch) -> list[str]:
    """It names a correlation that centring leaves, and not one that only follows from those."""
    model = miss.reference.model
    if not (isinstance(model, Model) and miss.correlation("Mean-field")):
        return _not_gaussian(miss)
    axes, draws, names = _centred_axes(model), miss.reference.draws, model.user_axes()[0]
    values = np.vstack([np.linalg.solve(axes, draws[:, : len(axes)].T), draws[:, len(axes) :][:, :MOST_EFFECTS].T])
    left = np.triu(np.corrcoef(values), 1)
    first, second = np.unravel_index(np.abs(left).argmax(), left.shape)
    pair = f"{left[first, second]:.3f}, between {names[first]} and {names[second]}"
    return [f"Mean-field ignores the correlations that are left on centred columns; the strongest is {pair}."]


@declares(Traits(density=True, explain=_not_independent))
def meanfield(model: BaseModel, draws: int, rng: np.random.Generator, steps: int = STEPS) -> Fit:
    _require_identified(model)
    note = "Mean-field treats the parameters as you see them (scales by their logarithms) as independent."
    return _independent(model, model.user_axes()[1], draws, rng, steps, note)


@declares(Traits(density=True, explain=_not_independent_when_centred))
def meanfield_centred(model: BaseModel, draws: int, rng: np.random.Generator, steps: int = STEPS) -> Fit:
    """The same posterior and parameters, but each intercept is independent where the columns are at their means."""
    _require_identified(model)
    if not isinstance(model, Model):
        raise NotApplicable("Only a formula says which columns to centre. Centre them in the model, and use meanfield.")
    note = "Mean-field on centred columns, as in brms and rstanarm. The parameters are those of your own columns."
    return _independent(model, _centred_axes(model), draws, rng, steps, note)


def centring_matters(model: BaseModel) -> bool:
    return isinstance(model, Model) and any(
        np.linalg.norm(p.basis.from_user[0, 1:] / np.linalg.norm(p.basis.from_user[1:, 1:], axis=0)) > OFF_CENTRE
        for p in model.predictors
        if p.basis.design.has_intercept
    )


def _centred_axes(model: Model) -> Array:
    """`user_axes`, where a step in a slope takes its column's mean times that step off the intercept."""
    names, axes = model.user_axes()
    axes, place = axes.copy(), {name: j for j, name in enumerate(names[: len(axes)])}
    for predictor in (p for p in model.predictors if p.basis.design.has_intercept and len(p.names) > 1):
        own, means = [place[name] for name in predictor.names], predictor.basis.from_user[0]
        if not model.prior.compiled:  # PyMC transforms a bounded parameter, so that an axis is not a unit of it
            steps = np.zeros((len(own), model.size))
            steps[:, : len(axes)] = 1e-4 * (axes[:, own] / np.linalg.norm(axes[:, own], axis=0)).T
            shown = [model.parameter_names.index(name) for name in predictor.names]
            ahead, behind = (model.parameters(model.mode.theta + s * steps)[:, shown] for s in (1, -1))
            means = means * np.diag(ahead - behind) * np.linalg.norm(axes[:, own], axis=0)
        axes[:, own[1:]] -= np.outer(axes[:, own[0]], means[1:] / means[0])
    return axes


def _independent(model: BaseModel, leading: Array, draws: int, rng: np.random.Generator, steps: int, note: str) -> Fit:
    """Mean-field along the columns of `leading`, and along theta's own coordinates after those."""
    axes = np.eye(model.size)
    axes[: len(leading), : len(leading)] = leading
    axes /= np.linalg.norm(model.density.anchor.factor.T @ axes, axis=0)  # the optimum, were the posterior Gaussian
    return _fit(_Gaussians(model, axes, np.diag_indices(model.size)), draws, rng, steps, (note,))


@declares(Traits(density=True, explain=_not_gaussian))
def fullrank(model: BaseModel, draws: int, rng: np.random.Generator, steps: int = STEPS) -> Fit:
    _require_identified(model)
    return _fit(_Gaussians(model, model.density.anchor.scale, np.tril_indices(model.size)), draws, rng, steps, ())


def _require_identified(model: BaseModel) -> None:
    if not model.identified:
        raise NotApplicable("One Gaussian cannot be fitted to convergence over weights that are not identified.")
    if model.size > limits.PARAMETERS.most:
        raise NotApplicable(
            f"Variational inference takes at most {limits.PARAMETERS.most:,} parameters, not {model.size:,}."
        )


def _fit(family: _Gaussians, draws: int, rng: np.random.Generator, steps: int, notes: tuple[str, ...]) -> Fit:
    size, steps = family.model.size, limits.whole("steps", steps, 1)
    vector, moved, passes = np.zeros(size + len(family.free[0])), np.inf, 0
    for attempt in range(ROUNDS):
        pairs = max(32, 2 * (min(size, MOST_MATCHED) if len(family.free[0]) == size else size)) * 4**attempt
        with np.errstate(all="ignore"):
            options = {"maxiter": steps, "gtol": GRADIENT_DONE / 10, "ftol": 1e-12}
            result = minimize(
                family.loss(_base(pairs, size, rng)), vector, jac=True, method="L-BFGS-B", options=options
            )
        slope = np.abs(result.jac).max() if result.fun < 1e100 else np.inf
        if attempt:
            moved = _distance(family, vector, result.x)
        vector, passes = result.x, passes + 2 * pairs * result.nfev
        if moved <= SETTLED or result.nit >= steps:
            break
    mean, root = family.unpack(vector)
    theta, log_q = gaussian_draws(mean, lambda z: z @ (family.axes @ root).T, draws, rng)
    checks = (
        at_most("ELBO gradient", slope, GRADIENT_DONE, ".2g"),
        at_most("change on fresh base draws", moved, SETTLED, ".2g"),
    )
    if not all(check.passed for check in checks):
        notes = ("The optimisation has not converged.", *notes)
    return Fit(
        family.model,
        theta,
        stats={"log_q": log_q},
        checks=checks,
        notes=notes,
        counts={"passes": passes},
        settings={"base_draws": 2 * pairs},
    )


def _base(pairs: int, size: int, rng: np.random.Generator) -> Array:
    """Normal draws whose first three moments are exact, so that a Gaussian posterior leaves no error."""
    z = rng.standard_normal((pairs, size))
    matched = pairs >= 2 * size  # with fewer, only each coordinate's own moments can be
    z = np.linalg.solve(np.linalg.cholesky(z.T @ z / pairs), z.T).T if matched else z / np.sqrt(np.mean(z**2, axis=0))
    return np.concatenate([z, -z])


def _distance(family: _Gaussians, before: Array, after: Array) -> float:
    """The largest change of a mean (in sds) or of an sd (as a share), along the whitened axes."""
    whiten = family.model.density.anchor.factor.T
    (mean_before, root_before), (mean, root) = family.unpack(before), family.unpack(after)
    sd_before, sd = (np.linalg.norm(whiten @ family.axes @ r, axis=1) for r in (root_before, root))
    return float(max(np.abs(whiten @ (mean - mean_before) / sd).max(), np.abs(sd_before / sd - 1).max()))
