"""A nonlinear mean as a part of a formula model: from its statement to its predictors, densities and predictions."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing
from bayes_uq.families.base import Family
from bayes_uq.families.ordinal import Ordinal
from bayes_uq.families.predictive import Predictive
from bayes_uq.formulas import expressions
from bayes_uq.formulas.expressions import names_in, quoted
from bayes_uq.modelling.density import Density
from bayes_uq.modelling.observations import Observations
from bayes_uq.modelling.priors.compiled import Prior
from bayes_uq.modelling.regression.joint_prior import JointPrior, Priors, stated_priors
from bayes_uq.modelling.regression.linear import Lazy, Linear, PredictorBlocks
from bayes_uq.modelling.regression.nonlinear.density import NonlinearDensity, NonlinearLatentDensity
from bayes_uq.modelling.regression.nonlinear.identification import identified
from bayes_uq.modelling.regression.nonlinear.mean import ComposedRows, NonlinearMean, first_at
from bayes_uq.modelling.regression.nonlinear.predictive import Bent
from bayes_uq.modelling.regression.nonlinear.predictors import coefficient_priors, unknown_predictors, unknown_units
from bayes_uq.modelling.regression.nonlinear.search import Surface
from bayes_uq.modelling.regression.nonlinear.unknowns import (
    Unknowns,
    checked_unknowns,
    normal_like,
    read_formula,
    read_unknowns,
)
from bayes_uq.modelling.regression.packing import Packed
from bayes_uq.modelling.regression.predictors import Predictor, scale_predictors
from bayes_uq.modelling.tabular import TabularModel


class Nonlinear(Linear):
    """Its predictors are the unknowns'. The draws are in their `units`, which are therefore saved."""

    def __init__(self, formula: str, columns: Iterable[str], names: Sequence[str] | None, unknowns: Unknowns) -> None:
        if names is not None:
            raise InputError("A nonlinear formula's coefficients are named after its unknowns. Leave names out.")
        self.settings = {"formula": formula, "unknowns": checked_unknowns(unknowns)}
        self.formula, self.tree = read_formula(formula, columns, self.settings["unknowns"])
        self.distinctions = (ast.dump(self.tree),)
        self._pooled: dict[str, Array] = {}  # the ends of the search, by the fingerprint of the rows that it was on

    def learn(self, model: TabularModel, priors: Priors, saved: Mapping[str, Any]) -> tuple[str, ...]:
        family, frame, tree, unknowns = model.family, model.data, self.tree, self.settings["unknowns"]
        if len(family.locations) > 1:
            raise InputError(f"The {family.name} family has a predictor for each class, so it takes no unknowns.")
        if taken := [parameter.name for parameter in family.parameters[1:] if parameter.name in unknowns]:
            raise InputError(f"The {family.name} family has its own {listing(taken)}. Give the unknown another name.")
        if offset := model.offset:
            text = quoted(offset) if offset in frame else offset
            tree = ast.BinOp(tree, ast.Add(), expressions.parse(text, tuple(frame.columns)))
        self.unknowns = read_unknowns(unknowns, priors)
        self.curve = NonlinearMean(tree, self.unknowns)
        self.factors = tuple(name for name in model.inputs if frame[name].dtype == "category")
        self.spare, self._residual = len(self.curve.function.steps), model.observations.location.unit
        self._loaded, self.saved = bool(saved), {"units": list(saved["units"]) if saved else self._search(model)}
        return link_note(family, model.response, self.tree)

    def rows(self, plain: Observations, frame: pd.DataFrame) -> ComposedRows:
        return ComposedRows.of(plain, self.curve, frame)

    def _search(self, model: TabularModel) -> list[float]:
        surface = Surface.pooled(rows := self.rows(model.observations, model.data))
        ends = self._pooled[model.fingerprint] = surface.ends()
        if not len(ends):
            raise self._undefined(rows, model.data)
        self._residual = surface.residual(ends[0])
        return unknown_units(surface, ends[0])

    def _undefined(self, rows: ComposedRows, frame: pd.DataFrame) -> InputError:
        lines = self.curve.with_slopes(np.array([own.start for own in self.unknowns]), rows.family.columns)
        bad = np.flatnonzero(~np.isfinite(np.broadcast_arrays(rows.y, *lines)).all(axis=0))
        where = first_at(frame, [name for name in names_in(self.tree) if name in frame], bad[0]) if len(bad) else ""
        return InputError(
            "The expression and its likelihood are not finite at the start, nor at any other value that was tried."
            + f" At the start that is so in {len(bad):,} of {len(frame):,} rows, first at {where}." * bool(where)
            + " Give starts nearer to the answer, or mend those rows."
        )

    def predictors(
        self, model: TabularModel, sides: Mapping[str, str], frame: pd.DataFrame, varying: Collection[str]
    ) -> tuple[tuple[Predictor, ...], list[Array]]:
        family, location = model.family, self.rows(model.observations, model.data).plain.location_of(model.counted)
        own, matrices = unknown_predictors(self.unknowns, self.saved["units"], sides, frame, varying)
        others, more = scale_predictors(family, location, self._residual, sides, frame, own[-1].span.stop, varying)
        return (*own, *others), matrices + more

    def priors(self, predictors: Sequence[Predictor], priors: Priors) -> dict[str, str]:
        return coefficient_priors(self.unknowns, predictors, stated_priors(priors))

    def stand_in(self, prior: JointPrior, defaults: Lazy[JointPrior]) -> JointPrior:
        return with_normals(prior)

    def cuts(self, family: Family, names: Sequence[str]) -> None:
        return None

    def fixed(
        self, predictors: tuple[Predictor, ...], packed: Packed, rows: Any, prior: JointPrior, fingerprint: str
    ) -> NonlinearDensity:
        return NonlinearDensity(predictors, packed, rows, with_normals(prior), self._pooled.get(fingerprint))

    def latent(self, *parts: Any, fixed: Lazy[NonlinearDensity]) -> NonlinearLatentDensity:
        return NonlinearLatentDensity(*parts, fixed=fixed())

    def identified(self, fixed: Lazy[NonlinearDensity], whole: Density | None, frame: pd.DataFrame) -> tuple[str, ...]:
        return () if self._loaded else identified(fixed(), whole)

    def unbounded(self, fixed: Lazy[NonlinearDensity]) -> int:
        return fixed().unbounded

    def anchors(self, model: Any) -> dict[int, tuple[float, float]]:
        """The mode, and the sd given the others, of each coefficient that has no prior."""
        density = model.fixed_density
        peak = density.coefficients(model.latent.peak.population if model.effects else density.modes[0].theta)
        sds = 1 / np.linalg.norm(density.surface.root(peak), axis=1)
        return {j: (peak[j], sds[j]) for j in range(density.count) if model.prior.parts[j].name == "Flat"}

    def for_pymc(self, rows: ComposedRows, eta: list[Any], xp: Any) -> tuple[Observations, list[Any]]:
        count = len(self.unknowns)
        return rows.plain, [self.curve(eta[:count], map(xp.constant, rows.family.columns), xp), *eta[count:]]

    def predict(
        self, model: TabularModel, frame: pd.DataFrame, lines: PredictorBlocks, new_groups: bool
    ) -> Iterator[tuple[slice, Predictive]]:
        family, known, columns = model.family, model.known_of(frame), self.curve.columns(frame)
        for rows, eta, centre, spread in lines:
            if new_groups:
                arrays = (eta, eta, np.zeros_like(eta)) if centre is None else (eta, centre, spread)
                yield rows, Bent.of(family, self.curve, columns[:, rows], known[rows], *arrays)
            else:
                yield rows, Predictive(family, self.curve.family_predictors(eta, columns[:, rows]), known[rows])

    def arguments(self, training: pd.DataFrame, frame: pd.DataFrame) -> list[tuple[tuple[str, ...], Array]]:
        """The expression's parts that hold no unknown; or their columns, where one is infinite in a training row."""
        found: dict[str, Any] = {}
        for part, values in zip(self.curve.parts, self.curve.columns(training), strict=True):
            if all(training[name].dtype != "category" for name in names_in(part)):
                own = [part] if np.isfinite(values).all() else [ast.Name(f"`{name}`") for name in names_in(part)]
                found |= {ast.dump(tree): tree for tree in own}
        return [(names_in(tree), expressions.evaluate(tree, frame)) for tree in found.values()]


def link_note(family: Family, response: str, tree: ast.expr) -> tuple[str, ...]:
    """What the expression is, where that is not the mean of y itself."""
    name, link = family.parameters[0].name, family.link
    outermost = ast.unparse(tree.func) if isinstance(tree, ast.Call) else None
    if isinstance(family, Ordinal):
        anchor = family.anchor
        return (
            f"The expression is the {link} of the chance that {response} is above {family.classes[anchor]}. The gaps "
            "place the other cuts.",
        )
    if link == "identity":
        return ()
    if link.startswith("identity"):
        wrap = " If it is meant as the median, put it in log()." * (outermost != "log")
        return (f"The expression is the mean of log({response}).{wrap}",)
    outside = link in expressions.FUNCTIONS and link != outermost
    wrap = f" If it is meant as {name} itself, put it in {link}()." * outside
    return (f"The expression is {link}({name}), as the right side of any {family.name} formula is.{wrap}",)


def with_normals(prior: JointPrior) -> JointPrior:
    """With a normal for each prior that only PyMC knows, so that the kernel can look for the modes."""

    def like(part: Any) -> Prior:
        centre, spread = normal_like(part)
        return Prior("Normal", {"mu": centre, "sigma": spread}) if part.proper else Prior("Flat", {})

    return replace(prior, parts=tuple(part if isinstance(part, Prior) else like(part) for part in prior.parts))
