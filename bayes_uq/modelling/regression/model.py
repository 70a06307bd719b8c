"""A model stated as a formula."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError, listing
from bayes_uq.families.predictive import Predictive
from bayes_uq.formulas.basis import sparse_cells
from bayes_uq.modelling.base import CompiledDensity, Record, Replicates, Stretch
from bayes_uq.modelling.names import variable_names
from bayes_uq.modelling.regression import kernel, version_1
from bayes_uq.modelling.regression.joint_prior import JointPrior, Priors, joint_prior, needs_pymc
from bayes_uq.modelling.regression.posterior import PackedPrior, Posterior, Table
from bayes_uq.modelling.regression.predictors import build_predictors, least_squares
from bayes_uq.modelling.regression.separation import separating_terms
from bayes_uq.modelling.regression.starts import other_starts
from bayes_uq.modelling.tabular import TabularModel
from bayes_uq.numerics.modes import Mode, find_mode, heaviest_modes, modes_note
from bayes_uq.numerics.newton import Objective
from bayes_uq.tables.frames import as_frame

SCALES = frozenset({"sigma", "alpha", "nu"})


class Model(TabularModel):
    """A regression whose location, and optionally the logarithm of whose scale, are linear in a formula.

    formula     such as "y ~ poly(x, 3) + g"
    data        a pandas or Polars DataFrame, or a dict of columns
    family      left out: bernoulli for two values, categorical for other levels, normal for other numbers
    sigma       the right side of a formula for log sigma; `alpha` does the same for gamma and negative-binomial
    priors      left out for weak defaults; "flat"; or {"x": "Normal(0, 1)", "*": "Flat"}, "*" being the rest
    offset      a column, or arithmetic on columns, added to the linear predictor
    trials      the same for the binomial's number of trials
    se          the same for known standard errors of y; with sigma="0" they are all of the noise
    reference   the response's reference level, or {column: level} for any columns
    names       your own names for the formula's coefficients, in their order
    """

    kind = "formula"

    def __new__(cls, formula: str = "", data: Any = None, *_: Any, priors: Priors = None, **__: Any) -> Self:
        if cls is Model and priors is not None and needs_pymc(priors, SCALES.difference(as_frame(data).columns)):
            from bayes_uq.modelling.regression.exported import ExportedModel

            return super().__new__(ExportedModel)  # type: ignore[return-value]
        return super().__new__(cls)

    def __init__(
        self,
        formula: str,
        data: Any,
        family: str | None = None,
        *,
        sigma: str | None = None,
        alpha: str | None = None,
        priors: Priors = None,
        offset: str | None = None,
        trials: str | None = None,
        se: str | None = None,
        reference: str | Mapping[str, object] | None = None,
        names: Sequence[str] | None = None,
    ) -> None:
        super().__init__(
            formula,
            data,
            family,
            sigma=sigma,
            alpha=alpha,
            offset=offset,
            trials=trials,
            se=se,
            reference=reference,
        )
        location = self.family.location(self.y, self.known, self.offset_of(self.data))
        self.predictors, matrices = build_predictors(
            self.family, location, self.terms, self.scale_terms, self.data, names
        )
        self.table = Table.of(matrices)
        self.prior = self._prior(priors, matrices)
        del matrices
        self.settings["priors"] = dict(priors) if isinstance(priors, Mapping) else priors
        if names is not None:
            self.settings["names"] = list(names)
        self.parameter_names = tuple(name for predictor in self.predictors for name in predictor.names)
        self.size = len(self.parameter_names)
        self.proper_prior = self.prior.proper
        factors = {name for predictor in self.predictors for name in predictor.basis.design.factors}
        self.factors = tuple(name for name in self.inputs if name in factors)
        self._check_moments()
        self._prepare()

    def _prior(self, priors: Priors, matrices: list[Array]) -> JointPrior:
        if (saved := vars(self).pop("_saved", None)) is None:
            labels = self.family.classes
            classes = pd.Series([np.count_nonzero(self.y == k) for k in range(len(labels))], labels, int)
            return joint_prior(self.predictors, priors, self.data, matrices, classes)
        if "prior" not in saved.settings:
            return version_1.joint_prior(self.predictors, priors, self.family, bool(self.se))
        return JointPrior.of(self.predictors, **saved.settings["prior"], **saved.prior)

    def record(self) -> Record:
        record, (stated, arrays) = super().record(), self.prior.record(self.parameter_names)
        return replace(record, settings=record.settings | {"prior": stated}, prior=arrays)

    def _prepare(self) -> None:
        self._packed_prior = PackedPrior.of(self.prior)
        self._check_identified()
        self.notes += modes_note(self.modes)

    def _check_identified(self) -> None:
        """Say where only the prior holds a coefficient, and refuse where not even that does."""
        for basis in {id(p.basis): p.basis for p in self.predictors if p.basis.fillers is not None}.values():
            cause = sparse_cells(basis.design, self.data)
            if not self.mode.found and not self.proper_prior:
                raise InputError(f"{cause}, so a flat prior gives no posterior. Use the default priors or fewer terms.")
            self.notes += (f"{cause}, so the prior, not the data, sets the interaction there.",)
        occurs = self.family.boundary(self.y, self.known)
        separated = []
        if occurs is not None and not self._likelihood_peaks():
            separated = separating_terms(self.table.matrix(0), occurs, self.predictors[0].basis)
        if separated:
            cause = f"The data show separation along {listing(separated)}: the likelihood rises without limit"
            if not self.mode.found:
                raise InputError(f"{cause}, so a flat prior gives no posterior. Use the default priors or proper ones.")
            self.notes += (f"{cause}, so the prior, not the data, sets the size of that slope.",)
        elif not self.proper_prior and not self.mode.found:
            raise InputError(
                f"Under flat priors {self.mode.problem}, so the posterior is probably improper: the data do not "
                "determine every parameter. Use the default priors or fewer terms."
            )

    def _check_moments(self) -> None:
        """Under flat priors the coefficients are Student-t, which has an sd only above 2 degrees of freedom."""
        if not (self.family.spreads_with_scale and self.predictors[1].positive):
            return
        *coefficients, sigma = self.prior.parts[: self.predictors[1].span.stop]
        free = self.rows - sum(not part.proper for part in coefficients) - (sigma.name == "HalfFlat")
        if not sigma.proper and free < 1:
            raise InputError(
                "With so few rows these flat priors give no posterior. Use the default priors or more rows."
            )
        if not sigma.proper and free < 3:
            self.has_moments = False
            self.notes += ("With so few rows and flat priors the posterior has no sd, so only quantiles are given.",)

    def _likelihood_peaks(self) -> bool:
        """A maximum rules separation out, and costs far less to find than the linear programme."""
        return find_mode(self._posterior.only_likelihood().derivatives, self.mode.theta, steps=40).found

    @cached_property
    def _posterior(self) -> Posterior:
        first, second, constants = self.family.encode(self.y, self.known)
        constant = float(np.sum(constants * (1 if self.weights is None else self.weights)))
        offset = self.offset_of(self.data) if self.offset else None
        address = type(self.family).kernel()
        return Posterior(address, self.table, first, second, self.weights, offset, constant, self._packed_prior)

    @cached_property
    def _quickest(self) -> Posterior:
        if self.family.least_squares and self.predictors[-1].positive and self.rows > 2 * self.size:
            return self._posterior.compressed()
        return self._posterior

    def derivatives(self, theta: Array, curvature: Array | bool = False) -> tuple[Array, Array, Array]:
        return self._quickest.derivatives(theta, curvature)

    def objective(self, replicates: Replicates) -> Objective:
        own = self._member_arrays(replicates, (kernel.WEIGHTS, kernel.FIRST, kernel.SECOND))
        posterior = self._posterior
        return lambda theta, members, curvature: posterior.derivatives(theta, curvature, own, members)

    def compiled(self) -> CompiledDensity:
        return self._quickest.compiled()

    def log_prior(self, theta: Array) -> Array:
        return self._posterior.only_prior().derivatives(theta)[0]

    def sample_prior(self, draws: int, rng: np.random.Generator) -> Array:
        return self.prior.sample(draws, rng)

    def start(self) -> Array:
        """Least squares on the link scale, and a constant scale to suit its residuals."""
        location, count = (
            self.family.location(self.y, self.known, self.offset_of(self.data)),
            len(self.family.locations),
        )
        coefficients, residual = least_squares(self.table.matrix(0), location.working)
        scales = self.family.scales(location, residual or location.unit)
        levels = [p.ones * scale.start for p, scale in zip(self.predictors[count:], scales, strict=True)]
        return np.concatenate([*[coefficients] * count, *levels])

    @cached_property
    def modes(self) -> tuple[Mode, ...]:
        """With constant noise of a plain shape, the likelihood has one peak, and a weak prior adds no other."""
        first, count = find_mode(self.derivatives, self.start()), len(self.family.locations)
        scales_vary = any(not predictor.positive for predictor in self.predictors[count:])
        strong = any(
            own and part.proper
            for own, part in zip(
                self.prior.direct[: self.predictors[count - 1].span.stop], self.prior.parts, strict=False
            )
        )
        if not (self.family.robust or scales_vary or strong or (self.se and self.family.scale_name)):
            return (first,)
        return heaviest_modes(self.derivatives, other_starts(self, first), first, self.family.robust)

    @cached_property
    def mode(self) -> Mode:
        return self.modes[0]

    def stretch(self) -> Stretch:
        """The location follows sigma in the measure that the data, and not the prior, set it."""
        if not (self.family.spreads_with_scale and self.predictors[1].basis.design.has_intercept and self.mode.found):
            return Stretch()
        count = self.predictors[0].span.stop
        lower = np.tril(self._posterior.only_prior().derivatives(self.mode.theta[None], True)[2][0, :count, :count])
        scale = self.mode.scale[:count]
        prior_share = -np.sum((lower + np.tril(lower, -1).T) * (scale @ scale.T)) / count
        return Stretch(count, count, float(np.clip(1 - prior_share, 0, 1)))

    def parameters(self, theta: Array) -> Array:
        parts = [theta[:, predictor.span] @ predictor.basis.to_user.T for predictor in self.predictors]
        with np.errstate(over="ignore"):
            return np.hstack([np.exp(u) if p.positive else u for p, u in zip(self.predictors, parts, strict=True)])

    def user_axes(self) -> Array:
        axes = np.zeros((self.size, self.size))
        for predictor in self.predictors:
            axes[predictor.span, predictor.span] = predictor.basis.from_user
        return axes

    def coordinate_names(self) -> tuple[str, ...]:
        return tuple(f"log {name}" if p.positive else name for p in self.predictors for name in p.names)

    def predict(self, theta: Array, frame: pd.DataFrame) -> Iterator[tuple[slice, Predictive]]:
        distinct = {id(predictor.basis): predictor.basis for predictor in self.predictors}
        matrices = {key: basis.matrix(frame) for key, basis in distinct.items()}
        offset, known = self.offset_of(frame), self.known_of(frame)
        for rows in blocks(len(frame), len(theta) * len(self.predictors)):
            eta = np.empty((len(self.predictors), len(theta), rows.stop - rows.start))
            for line, predictor in zip(eta, self.predictors, strict=True):
                np.matmul(theta[:, predictor.span], matrices[id(predictor.basis)][rows].T, out=line)
            if self.offset:
                eta[0] += offset[rows]
            yield rows, Predictive(self.family, eta, known[rows])

    def score_products(self, theta: Array) -> Array:
        matrices = [self.table.matrix(k) for k in range(len(self.predictors))]
        eta = np.stack([matrix @ theta[p.span] for matrix, p in zip(matrices, self.predictors, strict=True)])
        eta[0] += self.offset_of(self.data)
        gradient = self.family.derivatives(self.y, eta[:, None], self.known)[1][:, 0]
        if self.weights is not None:
            gradient *= np.sqrt(self.weights)
        products = np.zeros((self.size, self.size))
        for rows in blocks(self.rows, self.size):
            scores = np.hstack([m[rows] * g[rows, None] for m, g in zip(matrices, gradient, strict=True)])
            products += scores.T @ scores
        return products

    def with_rows(self, positions: Array) -> Self:
        return self._with_rows(positions, table=self.table.taken(positions))

    def to_pymc(self) -> Any:
        from bayes_uq.modelling.regression.pymc_form import to_pymc

        return to_pymc(self)

    def from_pymc(self, values: dict[str, Array]) -> Array:
        shown = np.column_stack([values[name] for name in variable_names(self.parameter_names)])
        linear = [np.log(shown[:, p.span]) if p.positive else shown[:, p.span] for p in self.predictors]
        return np.hstack(linear) @ self.user_axes().T

    def statement(self) -> list[str]:
        lines = [f"{self.settings['formula'].strip()}   ({self.family.name}; link: {self.family.link})"]
        if self.scale_terms != "1" and self.family.scale_name:
            lines.append(f"log {self.family.scale_name} ~ {self.scale_terms}")
        return lines + self.extra_lines()

    def _distinctions(self) -> list[object]:
        """Numbers and not the statement, so that another spelling of the same model gives the same draws."""
        return [self.known, self.offset_of(self.data)]

    def prior_lines(self) -> list[str]:
        return list(self.prior.lines)
