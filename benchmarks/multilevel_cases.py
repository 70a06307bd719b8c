"""The multilevel benchmark's tables and formulas, and their translation into the peers' terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from formulaic import model_matrix

from cases import OUTSIDE_DATA
from multilevel_problem import Multilevel, Term
from problem import Design


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    response: str
    fixed: str
    groups: tuple[str, ...]  # one or two
    slope: str | None = None  # in the first group, correlated with its intercept
    trials: str | None = None
    scale_sd: float = 2.5

    @cached_property
    def data(self) -> pd.DataFrame:
        data = pd.read_csv(OUTSIDE_DATA / f"multilevel/{self.name}.csv")
        y = data[self.response]
        if self.family == "normal":
            data[self.response] = (y - y.mean()) / y.std()
        if self.family == "bernoulli":
            data[self.response] = np.unique(y, return_inverse=True)[1]
        return data

    @property
    def right_side(self) -> str:
        first, *others = self.groups
        return " + ".join([self.fixed, f"({self.slope or 1} | {first})", *(f"(1 | {group})" for group in others)])

    @property
    def statement(self) -> dict:
        """The arguments of `uq.Model`."""
        response = f"p({self.response}, {self.trials})" if self.trials else self.response
        formula = f"{response} ~ {self.right_side}"
        return {"formula": formula, "data": self.data, "family": self.family, "priors": self.problem.priors}

    @property
    def r_formula(self) -> str:
        response = f"cbind({self.response}, {self.trials} - {self.response})" if self.trials else self.response
        return f"{response} ~ {self.right_side.replace('**', '^').replace('C(', 'factor(')}"

    @cached_property
    def problem(self) -> Multilevel:
        data, matrix = self.data, model_matrix(self.fixed, self.data)
        terms = [Term("Intercept", group, *np.unique(data[group], return_inverse=True)) for group in self.groups]
        if self.slope:
            first = terms[0]
            terms.append(Term(self.slope, first.group, first.labels, first.level, data[self.slope].to_numpy(float)))
        return Multilevel(
            family=self.family,
            y=data[self.response].to_numpy(),
            trials=data[self.trials].to_numpy() if self.trials else None,
            location=Design.of(matrix.columns, matrix.to_numpy(float)),
            terms=terms,
            scale_sd=self.scale_sd,
        )


MAIN = [
    Case("epil", "poisson", "y", "lbase * trt + lage + V4", ("subject",)),
    Case("contraception", "bernoulli", "use", 'age + I(age**2) + urban + I(livch != "0")', ("district",)),
    Case("toenail", "bernoulli", "severe", "treatment * time", ("patientID",), scale_sd=5),
    Case("exam", "normal", "normexam", "standLRT + sex + schavg", ("school",)),
    Case("verbagg", "bernoulli", "r2", "Anger + Gender + btype + situ", ("id", "item")),
    Case("chem97", "normal", "score", "gcsescore + gender + age", ("school", "lea")),
    Case("insteval", "normal", "y", "service + studage + lectage", ("s", "d")),
]
UNTUNED = [  # no setting of the sampler may be chosen by its speed on these
    Case("sleepstudy", "normal", "Reaction", "Days", ("Subject",), slope="Days"),
    Case("salamander", "bernoulli", "Mate", "Cross", ("Male", "Female")),
    Case("cbpp", "binomial", "incidence", "C(period)", ("herd",), trials="size"),
]
CASES = {case.name: case for case in MAIN + UNTUNED}
