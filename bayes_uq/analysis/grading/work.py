"""What a fit costs, counted and never timed, so that a decision that rests on it is the same in every run.

The unit is about one multiplication in a compiled loop. The counts are good to a factor of about three.
"""

from typing import NamedTuple

import numpy as np

from bayes_uq.fits.fit import Fit
from bayes_uq.modelling.density import LatentEffects
from bayes_uq.modelling.parts import BaseModel

EACH_ROW = 10  # for the likelihood, beside one for each coefficient
EACH_STEP = 8_000  # a sampler's own bookkeeping
NEWTON_PASSES = 20  # to find one mode
TRAINING_PASSES = 2_000  # to train one network, in steps on BATCH rows
BATCH = 512
TRAININGS = 30  # to choose a network's settings, or to find its mode
INTEGRAL = 700  # for each unit of a latent density's own `work`
REFIT_INTEGRALS, MODE_INTEGRALS = 8, 20
UNCOMPILED = 400_000  # a call from Python
PYTHON_CODE = 4_000_000  # a density that runs the user's Python, such as an ODE


class Work(NamedTuple):
    once: float
    each: float  # draw or member

    def of(self, draws: int) -> float:
        return self.once + self.each * draws


def one_pass(model: BaseModel) -> float:
    """The density and its gradient on all rows."""
    calls = {"kernel": 0, "graph": EACH_STEP, "python": PYTHON_CODE}[model.density.code]
    weights = sum(len(own.term.levels) for own in model.effects if not own.term.groups)
    return calls + model.rows * (EACH_ROW + model.population + weights)


def work(fit: Fit) -> Work | None:
    """None for a method that is neither a sampler nor an ensemble, and does not count its `passes` or `integrals`."""
    model = fit.model
    if not (fit.made_here and model.has_density):
        return None
    density, whole = model.density, one_pass(model)
    if isinstance(density, LatentEffects):
        integral = INTEGRAL * density.work
        refit, mode = REFIT_INTEGRALS * integral, MODE_INTEGRALS * integral
        if "integrals" in fit.counts:
            return Work(mode, fit.counts["integrals"] * integral / len(fit) + 500 * model.size)
    elif not model.identified:
        refit = TRAINING_PASSES * whole * min(1, BATCH / model.rows)
        mode = TRAININGS * refit
    else:
        refit = NEWTON_PASSES * (whole + UNCOMPILED * (density.code != "kernel"))
        mode = refit * (1 + model.size / 10) + 20 * UNCOMPILED
    if fit.traits.exact and "n_steps" in fit.stats:
        rows = min(1, (density.plan["rows"] or model.rows) / max(model.rows, 1))  # fewer, where sums stand for them
        step = (EACH_STEP + whole * rows + 50 * model.size) * float(np.mean(fit.stats["n_steps"]))
        warm_up = len(fit.theta) * fit.settings.get("tune", 0)
        return Work(mode + step * warm_up, step * fit.settings.get("thin", 1))
    if fit.traits.ensemble:
        return Work(mode, refit)
    if "passes" in fit.counts or not model.identified:
        return Work(mode + fit.counts.get("passes", 0) * whole, 50 * model.size + whole * fit.correlated)
    return None
