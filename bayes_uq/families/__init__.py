"""Distributions for y given its predictors. Callers never ask which one they hold."""

from bayes_uq.families.base import Family
from bayes_uq.families.binomial import Bernoulli, Binomial
from bayes_uq.families.categorical import Categorical
from bayes_uq.families.counts import NegativeBinomial, Poisson
from bayes_uq.families.gamma import Gamma
from bayes_uq.families.normal import LogNormal, Normal
from bayes_uq.families.student_t import StudentT

_ALL = (Normal, Bernoulli, StudentT, LogNormal, Gamma, Binomial, Poisson, NegativeBinomial, Categorical)
FAMILIES: dict[str, type[Family]] = {family.name: family for family in _ALL}
