"""Distributions for y given its predictors. Callers never ask which one they hold."""

from bayes_uq.errors import InputError
from bayes_uq.families.base import Family
from bayes_uq.families.beta import Beta
from bayes_uq.families.binomial import Bernoulli, Binomial
from bayes_uq.families.categorical import Categorical
from bayes_uq.families.counts import NegativeBinomial, Poisson
from bayes_uq.families.gamma import Gamma
from bayes_uq.families.inflated import ZeroInflatedNegativeBinomial, ZeroInflatedPoisson
from bayes_uq.families.normal import LogNormal, Normal
from bayes_uq.families.ordinal import Ordinal
from bayes_uq.families.student_t import StudentT
from bayes_uq.families.weibull import Weibull

_ALL = (
    *(Normal, StudentT, LogNormal, Gamma, Weibull, Beta),
    *(Bernoulli, Binomial, Categorical, Ordinal),
    *(Poisson, NegativeBinomial, ZeroInflatedPoisson, ZeroInflatedNegativeBinomial),
)
FAMILIES: dict[str, type[Family]] = {family.name: family for family in _ALL}


def register_family(family: type[Family]) -> type[Family]:
    """Add a family of your own, which models then know by its name."""
    if FAMILIES.get(family.name) in _ALL:
        raise InputError(f"{family.name!r} is one of the package's own families. Choose another name.")
    FAMILIES[family.name] = family
    return family
