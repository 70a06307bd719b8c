"""Priors written as text in PyMC's names, such as "Normal(0, 2.5)": reading them, and what each one means."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from scipy import special

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError
from bayes_uq.formulas.expressions import Expression


class Shape(IntEnum):
    """The densities that the compiled prior knows, of z = (x - centre) / scale, up to a constant."""

    FLAT = 0
    NORMAL = 1
    STUDENT = 2
    LOGISTIC = 3
    GAMMA = 4  # z^(power - 1) e^-z
    INVERSE_GAMMA = 5  # z^(-power - 1) e^(-1 / z)
    PARTIAL = 6  # cosh(z)^(-2 power): the inverse tanh of a partial correlation under an LKJ prior


@dataclass(frozen=True)
class Form:
    shape: Shape
    centre: float = 0.0
    scale: float = 1.0
    power: float = 0.0  # the degrees of freedom, or the gamma's shape

    def log_constant(self) -> float:
        a = self.power
        match self.shape:
            case Shape.NORMAL:
                constant = -0.5 * math.log(2 * math.pi)
            case Shape.STUDENT:
                constant = math.lgamma((a + 1) / 2) - math.lgamma(a / 2) - 0.5 * math.log(a * math.pi)
            case Shape.GAMMA | Shape.INVERSE_GAMMA:
                constant = -math.lgamma(a)
            case Shape.PARTIAL:
                constant = -special.betaln(a, 0.5)
            case _:
                constant = 0.0
        return constant - math.log(self.scale)

    def above_zero(self) -> float:
        """P(x > 0)."""
        z = self.centre / self.scale
        match self.shape:
            case Shape.NORMAL:
                return special.ndtr(z)
            case Shape.STUDENT:
                return special.stdtr(self.power, z)
            case Shape.LOGISTIC:
                return special.expit(z)
        return 1.0

    def exceeded(self, chance: Array) -> Array:
        """The value that is exceeded with this chance."""
        match self.shape:
            case Shape.NORMAL:
                z = -special.ndtri(chance)
            case Shape.STUDENT:
                z = -special.stdtrit(self.power, chance)
            case Shape.LOGISTIC:
                z = -special.logit(chance)
            case Shape.GAMMA:
                z = special.gammainccinv(self.power, chance)
            case Shape.PARTIAL:
                z = -special.logit(special.betaincinv(self.power, self.power, chance)) / 2
            case _:
                z = 1 / special.gammaincinv(self.power, chance)
        return self.centre + self.scale * z


@dataclass(frozen=True)
class _Known:
    arguments: dict[str, float | None]  # in PyMC's order, with their defaults
    form: Callable[..., Form]
    positive: bool = False


_KNOWN = {
    "Flat": _Known({}, lambda: Form(Shape.FLAT)),
    "Normal": _Known({"mu": 0, "sigma": 1}, lambda mu, s: Form(Shape.NORMAL, mu, s)),
    "StudentT": _Known({"nu": None, "mu": 0, "sigma": 1}, lambda nu, mu, s: Form(Shape.STUDENT, mu, s, nu)),
    "Cauchy": _Known({"alpha": None, "beta": None}, lambda mu, s: Form(Shape.STUDENT, mu, s, 1)),
    "Logistic": _Known({"mu": 0, "s": 1}, lambda mu, s: Form(Shape.LOGISTIC, mu, s)),
    "HalfFlat": _Known({}, lambda: Form(Shape.FLAT), True),
    "HalfNormal": _Known({"sigma": 1}, lambda s: Form(Shape.NORMAL, 0, s), True),
    "HalfStudentT": _Known({"nu": None, "sigma": 1}, lambda nu, s: Form(Shape.STUDENT, 0, s, nu), True),
    "HalfCauchy": _Known({"beta": None}, lambda s: Form(Shape.STUDENT, 0, s, 1), True),
    "Exponential": _Known({"lam": 1}, lambda rate: Form(Shape.GAMMA, 0, 1 / rate, 1), True),
    "Gamma": _Known({"alpha": None, "beta": None}, lambda a, rate: Form(Shape.GAMMA, 0, 1 / rate, a), True),
    "InverseGamma": _Known({"alpha": None, "beta": 1}, lambda a, s: Form(Shape.INVERSE_GAMMA, 0, s, a), True),
    "LKJ": _Known({"eta": None, "later": 1}, lambda eta, later: Form(Shape.PARTIAL, power=eta + (later - 1) / 2)),
    "LogNormal": _Known({"mu": 0, "sigma": 1}, lambda mu, s: Form(Shape.NORMAL, mu, s), True),
}


@dataclass(frozen=True)
class Prior:
    """A distribution for one value u, or, if `positive`, for the parameter exp(u)."""

    name: str
    arguments: dict[str, float]
    positive: bool = False

    @classmethod
    def read(cls, text: object, parameter: str, positive: bool) -> Any:
        """A `Prior`, or an `OtherPrior` where only PyMC knows the distribution or this way of giving it."""
        name, given, named = read_call(text, parameter)
        arguments = known_arguments(name, given, named, positive)
        if arguments is None:
            from bayes_uq.modelling.priors.by_pymc import OtherPrior

            return OtherPrior.of(name, given, named, parameter, positive)
        for key, value in arguments.items():
            if value <= 0 and key != "mu" and (name, key) != ("Cauchy", "alpha"):
                raise InputError(f"In the prior {text!r} of {parameter!r}, {key} must be above 0.")
        prior = cls(name, arguments, positive)
        if prior.exponentiates and not prior.form.above_zero() > 0:
            raise InputError(f"{parameter!r} is positive, but its prior {text!r} has no mass above 0.")
        return prior

    @property
    def form(self) -> Form:
        return _KNOWN[self.name].form(*self.arguments.values())

    @property
    def proper(self) -> bool:
        return self.form.shape != Shape.FLAT

    @property
    def exponentiates(self) -> bool:
        """Whether `form` describes exp(u). Flat and LogNormal describe a positive parameter's logarithm."""
        return self.positive and self.name not in ("Flat", "LogNormal")

    @property
    def truncated(self) -> bool:
        return self.exponentiates and not _KNOWN[self.name].positive

    @property
    def level_at_zero(self) -> bool:
        """Whether a positive parameter's density neither vanishes nor grows without limit there."""
        form = self.form
        return (
            self.exponentiates and form.shape != Shape.INVERSE_GAMMA and (form.shape != Shape.GAMMA or form.power == 1)
        )

    @property
    def typical(self) -> float:
        """The median of u."""
        return float(self.exceeded(np.array(0.5)))

    def exceeded(self, chance: Array) -> Array:
        """The u that is exceeded with this chance."""
        form = self.form
        return np.log(form.exceeded(chance * form.above_zero())) if self.exponentiates else form.exceeded(chance)

    def log_constant(self) -> float:
        return self.form.log_constant() - (math.log(self.form.above_zero()) if self.exponentiates else 0)

    def sample(self, draws: int, rng: np.random.Generator) -> Array:
        """Draws of u."""
        return self.exceeded(rng.random(draws))

    def to_pymc(self, name: str) -> Any:
        """Add the variable to the current PyMC model, and return u."""
        import pymc as pm

        if self.name == "LKJ":
            return pm.math.logit(pm.Beta(name, self.form.power, self.form.power)) / 2
        distribution = getattr(pm, self.name)
        if self.positive and self.name == "Flat":
            logarithm = pm.Flat(f"log_{name}")
            pm.Deterministic(name, pm.math.exp(logarithm))
            return logarithm
        if self.truncated:
            return pm.math.log(pm.Truncated(name, distribution.dist(**self.arguments), lower=0))
        variable = distribution(name, **self.arguments)
        return pm.math.log(variable) if self.positive else variable

    def __str__(self) -> str:
        if self.positive and self.name == "Flat":
            return "Flat on its logarithm"
        numbers = ", ".join(f"{key}={value:.6g}" for key, value in self.arguments.items() if key != "later")
        return self.name + (f"({numbers})" if numbers else "") + (", cut off at 0" if self.truncated else "")


def known_arguments(name: str, given: list[float], named: dict[str, float], positive: bool) -> dict[str, float] | None:
    """All the arguments by name, if the compiled kernel knows this prior for such a parameter."""
    known = _KNOWN.get(name)
    if known is None or (known.positive and not positive) or len(given) > len(known.arguments):
        return None
    values = known.arguments | dict(zip(known.arguments, given, strict=False)) | named
    arguments = {key: value for key, value in values.items() if value is not None}
    repeated = named.keys() & list(known.arguments)[: len(given)]
    return arguments if arguments.keys() == known.arguments.keys() and not repeated else None


def read_call(text: object, parameter: str) -> tuple[str, list[float], dict[str, float]]:
    """The name, positional and named numbers of `Name(1, key=2)`. Nothing in the text is run."""
    refusal = InputError(
        f"The prior of {parameter!r} is {text!r}. Write it as text that names a distribution and gives it "
        "finite numbers, such as 'Normal(0, 2.5)'."
    )
    if not isinstance(text, str):
        raise refusal
    limits.FORMULA_LENGTH.check(len(text))
    try:
        node = ast.parse(text.strip().removeprefix("pm."), mode="eval").body
        if isinstance(node, ast.Name):
            return node.id, [], {}
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Name):
            raise refusal
        nodes = [*node.args, *(keyword.value for keyword in node.keywords)]
        numbers = [float(Expression(ast.unparse(item), ()).evaluate({})) for item in nodes]
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise refusal from None
    if not np.isfinite(numbers).all():
        raise refusal
    named = {str(k.arg): n for k, n in zip(node.keywords, numbers[len(node.args) :], strict=True)}
    return node.func.id, numbers[: len(node.args)], named
