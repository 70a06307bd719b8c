"""The part of a formula model that only a nonlinear one has: from its statement to its predictors and its density."""

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, listing
from bayes_uq.families.base import Family, Location
from bayes_uq.formulas import expressions
from bayes_uq.formulas.expressions import names_in, quoted
from bayes_uq.modelling.observations import Observations
from bayes_uq.modelling.priors.compiled import Prior
from bayes_uq.modelling.regression.joint_prior import JointPrior, Priors, stated_priors
from bayes_uq.modelling.regression.nonlinear.mean import ComposedRows, NonlinearMean, first_at
from bayes_uq.modelling.regression.nonlinear.predictors import coefficient_priors, unknown_predictors, unknown_units
from bayes_uq.modelling.regression.nonlinear.search import Surface
from bayes_uq.modelling.regression.nonlinear.unknowns import Unknowns, normal_like, read_unknowns
from bayes_uq.modelling.regression.predictors import Predictor, scale_predictors


class Nonlinear:
    """`units` are saved with a fit, as its draws are in them."""

    def __init__(
        self,
        tree: ast.expr,
        unknowns: Unknowns,
        priors: Priors,
        offset: str | None,
        plain: Observations,
        frame: pd.DataFrame,
        units: Sequence[float] | None,
    ) -> None:
        family, self.tree, self._residual = plain.family, tree, plain.location.unit
        self.pooled: Array | None = None
        if len(family.locations) > 1:
            raise InputError(f"The {family.name} family has a predictor for each class, so it takes no unknowns.")
        if taken := [parameter.name for parameter in family.parameters[1:] if parameter.name in unknowns]:
            raise InputError(f"The {family.name} family has its own {listing(taken)}. Give the unknown another name.")
        if offset:
            text = quoted(offset) if offset in frame else offset
            tree = ast.BinOp(tree, ast.Add(), expressions.parse(text, tuple(frame.columns)))
        self.mean = NonlinearMean(tree, read_unknowns(unknowns, priors))
        self.units = list(units) if units is not None else self._search(self.rows(plain, frame), frame)

    def rows(self, plain: Observations, frame: pd.DataFrame) -> ComposedRows:
        return ComposedRows.of(plain, self.mean, frame)

    def _search(self, rows: ComposedRows, frame: pd.DataFrame) -> list[float]:
        surface = Surface.pooled(rows)
        self.pooled = surface.ends()
        if not len(self.pooled):
            raise self._undefined(rows, frame)
        with np.errstate(all="ignore"):
            self._residual = surface.scatter(surface.linearised(self.pooled[:1])[0])[0]
        return unknown_units(surface, self.pooled[0])

    def _undefined(self, rows: ComposedRows, frame: pd.DataFrame) -> InputError:
        lines = self.mean.with_slopes(np.array([own.start for own in self.mean.unknowns]), rows.family.columns)
        bad = np.flatnonzero(~np.isfinite(np.broadcast_arrays(rows.y, *lines)).all(axis=0))
        where = first_at(frame, [name for name in names_in(self.tree) if name in frame], bad[0]) if len(bad) else ""
        return InputError(
            "The expression and its likelihood are not finite at the start, nor at any other value that was tried."
            + f" At the start that is so in {len(bad):,} of {len(frame):,} rows, first at {where}." * bool(where)
            + " Give starts nearer to the answer, or mend those rows."
        )

    def predictors(
        self,
        family: Family,
        location: Location,
        sides: Mapping[str, str],
        frame: pd.DataFrame,
        varying: Collection[str],
    ) -> tuple[tuple[Predictor, ...], list[Array]]:
        """The unknowns' and then those of the family's other parameters, with each one's training matrix."""
        own, matrices = unknown_predictors(self.mean.unknowns, self.units, sides, frame, varying)
        others, more = scale_predictors(family, location, self._residual, sides, frame, own[-1].span.stop, varying)
        return (*own, *others), matrices + more

    def priors(self, predictors: Sequence[Predictor], priors: Priors) -> dict[str, str]:
        return coefficient_priors(self.mean.unknowns, predictors, stated_priors(priors))

    @property
    def wraps(self) -> list[tuple[str, str]]:
        """Each unknown, with the pattern of its effects' names."""
        return [(own.name, own.label + "_{}") for own in self.mean.unknowns]

    def arguments(self, training: pd.DataFrame, frame: pd.DataFrame) -> list[tuple[tuple[str, ...], Array]]:
        """The expression's parts that hold no unknown; or their columns, where one is infinite in a training row."""
        found: dict[str, Any] = {}
        for part, values in zip(self.mean.parts, self.mean.columns(training), strict=True):
            if all(training[name].dtype != "category" for name in names_in(part)):
                own = [part] if np.isfinite(values).all() else [ast.Name(f"`{name}`") for name in names_in(part)]
                found |= {ast.dump(tree): tree for tree in own}
        return [(names_in(tree), expressions.evaluate(tree, frame)) for tree in found.values()]


def link_note(family: Family, response: str) -> tuple[str, ...]:
    """What the expression is, where that is not the mean of y itself."""
    name, link = family.parameters[0].name, family.link
    if family.ordered:
        anchor = family.anchor  # type: ignore[attr-defined]
        return (
            f"The expression is the {link} of the chance that {response} is above {family.classes[anchor]}. The gaps "
            "place the other cuts.",
        )
    if link == "identity":
        return ()
    if link.startswith("identity"):
        return (f"The expression is the mean of log({response}). If it is meant as the median, put it in log().",)
    wrap = f" If it is meant as {name} itself, put it in {link}()." * (link in expressions.FUNCTIONS)
    return (f"The expression is {link}({name}), as the right side of any {family.name} formula is.{wrap}",)


def stand_in(prior: JointPrior) -> JointPrior:
    """With a normal for each prior that only PyMC knows, so that the kernel can look for the modes."""

    def like(part: Any) -> Prior:
        centre, spread = normal_like(part)
        return Prior("Normal", {"mu": centre, "sigma": spread}) if part.proper else Prior("Flat", {})

    return replace(prior, parts=tuple(part if isinstance(part, Prior) else like(part) for part in prior.parts))
