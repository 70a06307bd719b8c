"""A model stated as a formula."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayes_uq import limits
from bayes_uq.arrays import Array, blocks
from bayes_uq.errors import InputError, NotApplicable, listing
from bayes_uq.families.predictive import Predictive
from bayes_uq.formulas.curves import Curve
from bayes_uq.formulas.terms import Term
from bayes_uq.modelling.density import Density
from bayes_uq.modelling.names import variable_names
from bayes_uq.modelling.observations import Observations
from bayes_uq.modelling.parts import Labelled, Record
from bayes_uq.modelling.regression import identification, version_1
from bayes_uq.modelling.regression.density import FixedDensity
from bayes_uq.modelling.regression.effects import AT_ZERO, check_groups, place_effects
from bayes_uq.modelling.regression.joint_prior import JointPrior, Priors, joint_prior, population_of
from bayes_uq.modelling.regression.latent.curves import wanted_resolutions
from bayes_uq.modelling.regression.latent.density import LatentDensity
from bayes_uq.modelling.regression.linear import Linear, PredictorBlocks
from bayes_uq.modelling.regression.nonlinear.statement import Nonlinear
from bayes_uq.modelling.regression.nonlinear.unknowns import Unknowns
from bayes_uq.modelling.regression.packing import Packed
from bayes_uq.modelling.tabular import TabularModel, all_formulas
from bayes_uq.native.plan import checked_theta
from bayes_uq.tables.frames import as_frame
from bayes_uq.threads import one_blas_thread

MOST_ENLARGEMENTS = 8
# Times the resolution that a basis has. Until it is cramped, a Gaussian process is within a few percent of exact.
WORTH_GROWING, CRAMPED = 1.04, 1.5


class Model(TabularModel):
    """A regression in which each of the family's parameters is, through its link, linear in a formula, or a curve.

    formula     such as "y ~ poly(x, 3) + g"
    data        a pandas or Polars DataFrame, or a dict of columns
    family      left out: bernoulli for two values, ordinal for an ordered Categorical, categorical for other levels,
                and normal for other numbers
    sigma       the right side of a formula for log sigma; `alpha` does the same for a family's shape
    formulas    the same for any of the family's parameters after its location, such as {"zero": "x"}, or any unknown
    unknowns    makes the right side arithmetic on these: each has a prior, or a number to start from and a flat prior
    priors      left out for weak defaults; "flat"; or {"x": "Normal(0, 1)", "*": "Flat"}, "*" being the rest
    offset      a column, or arithmetic on columns, added to the linear predictor
    trials      the same for the binomial's number of trials
    se          the same for known standard errors of y; with sigma="0" they are all of the noise
    reference   the response's reference level, or {column: level} for any columns
    names       your own names for the formula's coefficients, in their order
    link        "probit" or "cloglog" in place of the logit, for the bernoulli, binomial and ordinal families
    levels      the levels of an ordinal response, from the lowest to the highest
    weights     a column, or arithmetic on columns: how many observations each row stands for
    left_censored, right_censored
                a column or a condition, true where y is only known to be at most, or above, its value
    """

    kind = "formula"

    _graphs: Any = None  # its PyMC form, compiled, where the kernel cannot give its density

    def __init__(
        self,
        formula: str,
        data: Any,
        family: str | None = None,
        *,
        sigma: str | None = None,
        alpha: str | None = None,
        formulas: Mapping[str, str] | None = None,
        unknowns: Unknowns | None = None,
        priors: Priors = None,
        offset: str | None = None,
        trials: str | None = None,
        se: str | None = None,
        reference: str | Mapping[str, object] | None = None,
        names: Sequence[str] | None = None,
        link: str | None = None,
        levels: Sequence[object] | None = None,
        weights: str | None = None,
        left_censored: str | None = None,
        right_censored: str | None = None,
    ) -> None:
        sides = all_formulas(formulas, sigma=sigma, alpha=alpha)
        data, saved = as_frame(data), self._saved.settings if self._saved else {}
        stated = formula, data.columns, names
        self.mean = Linear(*stated) if unknowns is None else Nonlinear(*stated, unknowns)
        self.unknowns, self.nonlinear = tuple(unknowns or ()), unknowns is not None
        options: dict[str, Any] = {"offset": offset, "trials": trials, "se": se, "reference": reference, "link": link}
        options |= {"levels": levels, "weights": weights}
        options |= {"left_censored": left_censored, "right_censored": right_censored}
        named = list(priors) if isinstance(priors, Mapping) else []
        super().__init__(self.mean.formula, data, family, sides, **options, may_rank=names is None, named=named)
        frame = self._counted_rows()
        self.notes += self.mean.learn(self, priors, saved)
        self.settings |= self.mean.settings | {"priors": dict(priors) if isinstance(priors, Mapping) else priors}
        fixed = {name: side for name, (side, _) in self._sides.items()}
        terms = {
            name: [part for term in own for part in term.parts(frame)] for name, (_, own) in self._sides.items() if own
        }
        curves = [term for own in terms.values() for term in own if isinstance(term, Curve)]
        for curve, resolution in zip(curves, saved.get("bases", []), strict=False):
            curve.resolution = resolution
        # The peak under the last smaller bases, by the fingerprint of the rows that it was found on.
        self._near = {self.fingerprint: saved.get("near")}
        self.predictors, matrices = self.mean.predictors(self, fixed, frame, terms)
        self.packed, self._curves = Packed.of(matrices), curves
        if (counted := self.counted) is not None:
            self.packed = self.packed.taken(np.searchsorted(counted, np.arange(self.rows)))
        self._place(terms, priors)
        self.prior = self._prior(priors, matrices)
        del matrices
        factors = {name for predictor in self.predictors for name in predictor.basis.design.factors}
        factors |= {*self.mean.factors, *(name for own in self.effects for name in own.term.factors)}
        if self.effects:
            self.default_methods = ("nested-laplace", "empirical-bayes", "bootstrap")
        self.factors = tuple(name for name in self.inputs if name in factors)
        exact = self.count * np.average(self.family.sides(self.y, self.known) == 0, weights=self.weights)
        self.has_moments, notes = identification.moments(
            self.family, self.predictors[self.locations :], self.prior, exact
        )
        self.notes += notes + self._compile()
        if curves and self._saved is None:
            self.notes += self._enlarge(terms, priors)

    def _counted_rows(self) -> pd.DataFrame:
        """The design and the default priors are those of the observations, and not of the weighted rows."""
        return self.data if (counted := self.counted) is None else self.data.iloc[counted].reset_index(drop=True)

    @property
    def locations(self) -> int:
        """How many predictors, from the first, set the family's location: one, or one for each class or unknown."""
        return len(self.unknowns or self.family.locations)

    @cached_property
    def fitted_rows(self) -> Observations:
        """The observations, as functions of this model's own predictors."""
        return self.mean.rows(self.observations, self.data)

    def _place(self, terms: Mapping[str, Sequence[Term]], priors: Priors) -> None:
        """Lay out the terms' parameters, after the fixed effects."""
        given = priors if isinstance(priors, Mapping) else {}
        stated = [name for name, text in given.items() if (name, text) != ("*", "Flat")]
        wraps = [(own.name, own.label + "_{}") for own in self.mean.unknowns]
        self.effects = place_effects(terms, self.family, self.predictors, self._counted_rows(), stated, wraps)
        check_groups(self.effects, self.fitted_rows.family, self.predictors, self.rows)
        self._in_theta = sorted(self.effects, key=lambda own: own.span.start)
        self._population, self._positive = population_of(self.predictors, self.effects)
        limits.EFFECTS.check(sum(own.span.stop - own.span.start for own in self.effects))
        self._cuts = self.mean.cuts(self.family, self._population)
        shown = self._cuts.names(self._population) if self._cuts else self._population
        self.parameter_names = (*shown, *(name for own in self._in_theta for name in own.names))
        if repeated := [name for name, count in Counter(self.parameter_names).items() if count > 1]:
            raise InputError(
                f"Two parameters would be named {listing(repeated)}. Rename that column, or put it in I()."
            )
        self.size = len(self.parameter_names)

    def _enlarge(self, terms: Mapping[str, Sequence[Term]], priors: Priors) -> tuple[str, ...]:
        """Grow each curve's basis until a fit asks for no more. Gives a note on any that its limit stops."""
        for _ in range(MOST_ENLARGEMENTS):
            with one_blas_thread(self.latent.small_products):
                wanted = wanted_resolutions(self.latent)
            allowed = {curve: curve.within_limit(own) for curve, own in wanted.items()}
            growing = [c for c, own in allowed.items() if np.greater(own, WORTH_GROWING * np.array(c.resolution)).any()]
            if not growing:
                break
            for curve in growing:
                curve.resolution = allowed[curve]
            self._near[self.fingerprint] = None if self.latent.out_of_reach else self.latent.peak.population.tolist()
            self._place(terms, priors)
            del self.density, self.latent
            if self.prior.compiled:
                self.density = self.latent
            else:
                self._compile()
        return tuple(
            f"The data vary faster than the largest basis of {curve.label} ({len(curve.levels)} functions) can follow, "
            "so its finest detail is left to the noise. A transformed input, such as its logarithm, may help."
            for curve, own in wanted.items()
            if (np.array(own) > CRAMPED * np.array(curve.resolution)).any()
        )

    def _prior(self, priors: Priors, matrices: list[Array]) -> JointPrior:
        if self._saved is None:
            priors = self.mean.priors(self.predictors, priors)
            labels = self.family.classes if len(self.family.locations) > 1 else ()
            counts = np.bincount(self.y.astype(int), self.weights, len(labels)) if labels else np.zeros(0)
            classes = pd.Series(counts, labels, float)
            return joint_prior(self.predictors, self.effects, priors, self._counted_rows(), matrices, classes)
        if "prior" not in self._saved.settings:
            return version_1.joint_prior(self.predictors, priors, self.family, bool(self.se))
        return JointPrior.of(self.predictors, self.effects, **self._saved.settings["prior"] | self._saved.prior)

    def _compile(self) -> tuple[str, ...]:
        """Choose the density, and give the notes on it."""
        notes = self.mean.identified(self._fixed, self.density if self.prior.compiled else None, self.data)
        if self.prior.compiled:
            return notes
        from bayes_uq.modelling.pymc.graphs import Graphs
        from bayes_uq.modelling.regression.pymc_form import to_pymc

        self._graphs = Graphs(to_pymc(self.predictors, self.effects, self.prior, self, with_theta=True))
        through = "A prior is new to the fast kernel, so the model is fitted through PyMC."
        return *notes, through, self.density.modes_note()  # type: ignore[attr-defined]

    @cached_property
    def fixed_density(self) -> FixedDensity:
        """That of the model without its effects."""
        prior = self.prior.first(self.predictors[-1].span.stop) if self.effects else self.prior
        return self.mean.fixed(self.predictors, self.packed, self.fitted_rows, prior, self.fingerprint)

    def _fixed(self) -> FixedDensity:
        return self.fixed_density

    def _density(self) -> Density:
        if self._graphs is None:
            return self.latent if self.effects else self.fixed_density
        from bayes_uq.modelling.pymc.density import GraphDensity

        density = GraphDensity(self._graphs, self.weights, self.y)
        density.unbounded = self.mean.unbounded(self._fixed)
        return density

    @cached_property
    def latent(self) -> LatentDensity:
        """The density of a model with effects. Where only PyMC knows one of the priors, others stand in for them."""
        prior = self.prior if self.prior.compiled else self.mean.stand_in(self.prior, self._default_prior)
        parts = self.predictors, self.effects, self.packed, self.fitted_rows, prior, self.data
        return self.mean.latent(*parts, self._near.get(self.fingerprint), fixed=self._fixed)

    def _default_prior(self) -> JointPrior:
        return self._prior(None, [each.basis.matrix(self._counted_rows()) for each in self.predictors])

    def own_coordinates(self, theta: Array) -> Array:
        """theta in the designs' coordinates. A density by PyMC has its own, as it transforms a bounded prior."""
        if self._graphs is None:
            return checked_theta(theta, self.size)
        from bayes_uq.modelling.regression.pymc_form import THETA

        return self._graphs.named((THETA,))(theta)[0]

    def parameters(self, theta: Array) -> Array:
        theta = self.own_coordinates(theta)
        shown = theta.copy()
        for predictor in self.predictors:
            shown[:, predictor.span] = theta[:, predictor.span] @ predictor.basis.to_user.T
        with np.errstate(over="ignore", invalid="ignore"):
            shown[:, np.flatnonzero(self._positive)] = np.exp(shown[:, np.flatnonzero(self._positive)])
            for own in self.effects:
                if own.pairs:
                    shown[:, own.hyper] = np.transpose(own.shown(theta[:, own.hyper].T))
                    shown[:, own.span] = np.hstack(list(own.for_user(own.values(theta).swapaxes(0, 1))))
                if (theta[:, own.hyper] == AT_ZERO).any():
                    for span in (own.hyper, own.span):
                        shown[:, span][np.abs(shown[:, span]) < 1e-100] = 0
            if self._cuts:
                self._cuts.show(shown)
        return shown

    @property
    def population(self) -> int:
        return len(self._population)

    def variables(self, theta: Array) -> dict[str, Labelled]:
        shown = self.parameters(theta)
        found = dict(zip(self.parameter_names[: self.population], map(Labelled, shown.T), strict=False))
        for own in self._in_theta:
            for name, values in zip(own.variables, own.values(shown).swapaxes(0, 1), strict=True):
                found[name] = Labelled(values, {own.dimension: own.term.levels})
        return found

    def _axes(self) -> Array:
        axes = np.eye(len(self._population))
        for predictor in self.predictors:
            axes[predictor.span, predictor.span] = predictor.basis.from_user
        return axes

    def user_axes(self) -> tuple[tuple[str, ...], Array]:
        count = len(self._population)
        names = [f"log {name}" if log else name for name, log in zip(self._population, self._positive, strict=True)]
        if self._graphs is None:
            return (*names, *self.parameter_names[count:]), self._axes()
        from bayes_uq.modelling.regression.pymc_form import pymc_axes

        steps = 1e-4 * np.eye(count, self.size)
        ahead, behind = (self.own_coordinates(self.mode.theta + own)[:, :count] for own in (steps, -steps))
        axes, order = pymc_axes(self.prior, self._axes(), (ahead - behind) / 2e-4)
        return (*(names[j] for j in order), *self.parameter_names[count:]), axes

    def predict(self, theta: Array, frame: pd.DataFrame) -> Iterator[tuple[slice, Predictive]]:
        new = any(rows.any() for rows in self.new_groups(frame).values())
        return self.mean.predict(self, frame, self.linear_predictors(theta, frame), new)

    def linear_predictors(self, theta: Array, frame: pd.DataFrame) -> PredictorBlocks:
        """Blocks of rows with eta, centre and spread as `Predictive` describes them, but without the offset."""
        theta = self.own_coordinates(theta)
        distinct = {id(predictor.basis): predictor.basis for predictor in self.predictors}
        matrices = {key: basis.matrix(frame) for key, basis in distinct.items()}
        designs = [own.term.design(frame) for own in self.effects]
        for rows in blocks(len(frame), len(theta) * (len(self.predictors) + self.mean.spare)):
            eta = np.empty((len(self.predictors), len(theta), rows.stop - rows.start))
            for line, predictor in zip(eta, self.predictors, strict=True):
                np.matmul(theta[:, predictor.span], matrices[id(predictor.basis)][rows].T, out=line)
            centre = spread = None
            for own, (index, values) in zip(self.effects, designs, strict=True):
                own.add(eta[own.predictor], theta, None if index is None else index[rows], values[rows])
                own.add_beyond(eta[own.predictor], theta, frame.iloc[rows])
            for own, (index, values) in zip(self.effects, designs, strict=True):
                if index is not None and len(new := np.flatnonzero(index[rows] < 0)):
                    if centre is None or spread is None:
                        centre, spread = eta.copy(), np.zeros_like(eta)
                    drawn, sd = own.anew(theta, values[rows][new], own.term.keys(frame.iloc[rows].iloc[new]))
                    eta[own.predictor][:, new] += drawn
                    spread[own.predictor][:, new] = np.hypot(spread[own.predictor][:, new], sd)
            yield rows, eta, centre, spread

    def arguments(self, frame: pd.DataFrame) -> list[tuple[tuple[str, ...], Array]]:
        return self.mean.arguments(self.data, frame) + super().arguments(frame)

    def new_groups(self, frame: pd.DataFrame) -> dict[str, Array]:
        """For each grouping, which of these typed rows are in a group that the fit never saw."""
        terms = {":".join(own.term.groups): own.term for own in self.effects if own.term.groups}
        return {name: np.less(term.design(frame)[0], 0) for name, term in terms.items()}  # type: ignore[arg-type]

    def with_rows(self, positions: Array) -> Self:
        """The same design and priors on these training rows, which may repeat."""
        if self._graphs is not None:
            raise NotApplicable("A model that is fitted through PyMC cannot be moved to other rows.")
        return self._with_rows(positions, packed=self.packed.taken(positions))

    def _distinctions(self) -> list[object]:
        return [*super()._distinctions(), *self.mean.distinctions]

    def record(self) -> Record:
        record, (stated, arrays) = super().record(), self.prior.record(self._population)
        settings = record.settings | {"prior": stated}
        if self._curves:
            settings |= {"bases": [own.resolution for own in self._curves], "near": self._near.get(self.fingerprint)}
        return replace(record, settings=settings | dict(self.mean.saved), prior=arrays)

    def to_pymc(self) -> Any:
        from bayes_uq.modelling.regression.pymc_form import to_pymc

        return to_pymc(self.predictors, self.effects, self.prior, self)

    def from_pymc(self, values: dict[str, Array]) -> Array:
        if self._graphs is not None:
            return self._graphs.theta_of(values)
        shown = np.column_stack([values[name] for name in variable_names(self._population)])
        theta = np.log(shown, out=shown.copy(), where=self._positive) @ self._axes().T
        pieces = [theta]
        for own in self._in_theta:
            theta[:, own.hyper] = own.hyper_of(shown[:, own.hyper])
            effects = np.stack([values[name] for name in variable_names(own.variables)], axis=1)
            held = effects if own.term.to_user is None else np.linalg.solve(own.term.to_user, effects)
            pieces.append(held.reshape(len(theta), -1))
        return np.hstack(pieces)

    def statement(self) -> list[str]:
        links = {parameter.name: parameter.link for parameter in self.family.parameters}
        links |= {own.name: "log" if own.positive else "identity" for own in self.mean.unknowns}
        sides = {f"{links[name]} {name}".removeprefix("identity "): side for name, side in self.formulas.items()}
        return self._statement(*(f"{name} ~ {side}" for name, side in sides.items() if side != "1"))

    def prior_lines(self) -> list[str]:
        return list(self.prior.lines)
