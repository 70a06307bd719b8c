"""What an effect or an inverse is about: something of y, in certain groups, as one column changes."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from bayes_uq.analysis.inputs import Inputs, in_new_groups, label_columns
from bayes_uq.analysis.split import is_probability
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, NotApplicable, listing, unknown
from bayes_uq.families.predictive import Predictive
from bayes_uq.formulas.expressions import find_name
from bayes_uq.modelling.parts import BaseModel
from bayes_uq.modelling.regression.nonlinear.predictive import Bent
from bayes_uq.modelling.tabular import TabularModel
from bayes_uq.streams import stream
from bayes_uq.tables.cells import find_level

MEAN, LINK = "mean", "link"
GROUPS = {
    "known": "",
    "typical": "typical group",
    "population": "population",
}
UNLINK = {"identity": np.asarray, "log": np.exp, "logit": expit}
UNLABELLED = " "  # no level is blank
LOGARITHM = re.compile(r"\b(log(2|10|1p)?|ln) *\(")


@dataclass(frozen=True)
class Measurand:
    """The mean of y, a class's probability, a parameter of the family, or the linear predictor."""

    of: str  # MEAN, LINK or a parameter
    outputs: tuple[str, ...]  # a label for each; blank for a lone mean
    words: str
    groups: str
    chance: bool = False  # whether it lies between 0 and 1
    only: slice | list[int] = slice(None)  # among the family's outputs

    @classmethod
    def named(cls, model: BaseModel, of: object, groups: object) -> "Measurand":
        family, y = model.family, model.response
        links = {parameter.name: parameter.link for parameter in family.parameters}
        _check_groups(model, groups)
        of, groups, chance = str(of), str(groups), family.bounded
        if of == MEAN or (chance and of == family.parameters[0].name):
            return cls(MEAN, family.outputs, _mean_words(model), groups, chance)
        if of == LINK:
            labels = tuple(f"the link scale{' of ' * bool(own)}{own}" for own in family.locations)
            return cls(of, labels, f"the linear predictor (link: {family.link})", groups)
        if of in links and links[of].partition(",")[0] in UNLINK:
            return cls(of, (of,), f"the parameter {of}", groups, links[of] == "logit")
        if len(family.outputs) > 1 and (k := find_level(of, family.outputs)) is not None:
            label = family.outputs[k]
            return cls(MEAN, (label,), f"the probability that {y} = {label}", groups, True, [k])
        choices = [MEAN, LINK, *links, *filter(None, family.outputs)]
        raise unknown(f"quantity of the {family.name} family called", of, dict.fromkeys(choices))

    def values(self, predictive: Predictive) -> Array:
        """(output, draw, row), for all of a row's trials together. In a new group, it is the mean over groups."""
        linear = self.of == LINK or (predictive.family.shifts and self.of == MEAN)  # in the effects, whose mean is 0
        with np.errstate(over="ignore", invalid="ignore"):
            if self.groups == "typical" or (linear and not isinstance(predictive, Bent)):
                return self._read(predictive.typical())
            return predictive.averaged(self._read)

    def _read(self, predictive: Predictive) -> Array:
        if self.of in (MEAN, LINK):
            return predictive.mean()[self.only] if self.of == MEAN else predictive.linear
        family = predictive.family
        for k, parameter in enumerate(family.parameters):
            if parameter.name == self.of:
                place = k + len(family.locations) - 1 if k else 0
                return UNLINK[parameter.link.partition(",")[0]](predictive.eta[place])[None]
        raise NotApplicable(f"The {family.name} family has no parameter {self.of!r}.")

    def trials(self, predictive: Predictive) -> Array:
        """For each row, what turns `values` into a probability."""
        counts = self.of == MEAN and is_probability(predictive.family)
        return predictive.known if counts else np.ones(len(predictive.known))

    def placed(self, model: BaseModel, rows: pd.DataFrame) -> pd.DataFrame:
        """The typed rows, in the groups that are meant. Those in none share one label, which is quicker."""
        rows = rows if self.groups == "known" else in_new_groups(model, rows)
        names = label_columns(model)
        return rows.assign(**{name: rows[name].cat.add_categories(UNLABELLED).fillna(UNLABELLED) for name in names})

    def notes(self, model: BaseModel, inputs: Inputs) -> tuple[str, str]:
        """On the groups, and on the scale of y."""
        return self._groups_line(model, inputs.new_group) if model.groups else "", transformed_line(model)

    def _groups_line(self, model: BaseModel, new: Array) -> str:
        names = " and ".join(label_columns(model) or model.groups)
        if self.groups == "typical":
            return f"This is for a typical group of {names}, whose effects are 0, and not for the population of groups."
        if self.groups == "population" or new.all():
            return f"This is the mean over the population of groups of {names}, and not that of any known group."
        others = " A row in no known group stands for the population of groups." * bool(new.any())
        return f"This is for the known groups of {names}: each row keeps its own group's effects.{others}"


def _check_groups(model: BaseModel, groups: object) -> None:
    if not isinstance(groups, str) or groups not in GROUPS:
        raise unknown("choice of groups called", groups, GROUPS)
    if groups == "known":
        return
    if not model.groups:
        raise InputError(f"The model has no group effects such as (1 | g), so leave out groups={groups!r}.")
    moved = Inputs.of(model, in_new_groups(model, model.data.iloc[:1]))
    if held := [names for names, new in moved.new.items() if not new.all()]:
        raise InputError(f"The groups of {listing(held[0])} are also an input, so a row cannot leave its own group.")


def _mean_words(model: BaseModel) -> str:
    family, y = model.family, model.response
    if family.takes_classes:
        several = len(family.outputs) > 1
        return f"the probability of each class of {y}" if several else f"the probability that {y} = {family.classes[1]}"
    return f"the probability of {y} in one trial" if is_probability(family) else f"the mean of {y}"


def _is_arithmetic(model: BaseModel) -> bool:
    return isinstance(model, TabularModel) and model.response not in model.data and not model.family.bounded


def is_logarithm(model: BaseModel) -> bool:
    """Whether the response is written as the logarithm of something."""
    return _is_arithmetic(model) and LOGARITHM.search(model.response) is not None


def transformed_line(model: BaseModel) -> str:
    other = ' For y in its own units, fit y with the family "lognormal".' * is_logarithm(model)
    return f"The response is {model.response}, so this is on that scale.{other}" * _is_arithmetic(model)


def input_named(model: BaseModel, name: object) -> str:
    """The input that is to change."""
    model.require_predictions()
    found = find_name(str(name), tuple(model.data.columns))
    if found in model.inputs:
        return found
    if found in model.groups:
        raise InputError(
            f"{found!r} labels groups, and is no input. Give by={found!r} for an effect in each group, or compare "
            "groups' own effects with uq.estimate."
        )
    if found in model.needs:
        raise InputError(
            f"{found!r} is an offset, trials or a standard error, whose part in the model is not estimated."
        )
    if not model.inputs:
        raise InputError(f"The model has no inputs, so it does not use {str(name)!r}.")
    raise unknown("input of the model called", name, model.inputs)


def typed(model: BaseModel, name: str, values: list[Any]) -> list[Any]:
    """Values of one input as the model holds them: numbers, days, or known levels."""
    row = model.data.iloc[[0] * len(values)][list(model.needs)].reset_index(drop=True)
    frame, complete = model.new_rows(row.assign(**{name: pd.Series(values)}))
    if not complete.all():
        raise InputError(f"One of the values of {name!r} is empty: {values!r:.60}.")
    return frame[name].tolist()


def complete_rows(model: BaseModel, at: Any) -> Inputs:
    inputs = Inputs.of(model, at)
    if not inputs.complete.all():
        raise InputError(
            f"{np.count_nonzero(~inputs.complete):,} of the {len(inputs.complete):,} given rows have an empty cell, "
            f"the first being row {np.argmin(inputs.complete) + 1}. Fill them in or leave them out."
        )
    return inputs


def probes(model: BaseModel) -> Array:
    """Thetas of no meaning, at many distances from the start, which show what the model can depend on."""
    start = model.density.start
    return start + 0.3 * 0.1 ** np.arange(9)[:, None] * stream(0, "probes").standard_normal((9, len(start)))
