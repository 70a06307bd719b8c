"""State a formula model in plain PyMC."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_uq.modelling.names import variable_names
from bayes_uq.modelling.tabular import TabularModel

if TYPE_CHECKING:
    from bayes_uq.modelling.regression.model import Model


THETA = "bayes_uq theta"


def to_pymc(model: "Model", with_theta: bool = False) -> pm.Model:
    """Every parameter is a variable under its own name.

    Those with a prior of their own are free. Those with the default prior are deterministic functions of
    `orthogonal`, a vector of independent standard variables. `with_theta` also names the model's own coordinates.
    """
    prior, direct = model.prior, np.array(model.prior.direct)
    *names, response, orthogonal = variable_names([*model.parameter_names, model.response, "orthogonal"])
    with pm.Model() as stated:
        pieces = []
        if not direct.all():
            standard = prior.parts[direct.argmin()]
            pieces.append(getattr(pm, standard.name)(orthogonal, **standard.arguments, shape=int((~direct).sum())))
        pieces += [prior.parts[j].to_pymc(names[j])[None] for j in np.flatnonzero(direct)]
        order = np.argsort(direct, kind="stable")
        theta = pt.dot(prior.inverse[:, order], pt.concatenate(pieces) - prior.shift[order])
        if with_theta:
            pm.Deterministic(THETA, theta)
        eta = []
        for k, predictor in enumerate(model.predictors):
            coefficients = pt.dot(predictor.basis.to_user, theta[predictor.span])
            for j in np.flatnonzero(~direct[predictor.span]):
                pm.Deterministic(names[predictor.span][j], coefficients[j])
            eta.append(pt.dot(model.table.matrix(k), theta[predictor.span]))
        observe(model, response, eta)
    return stated


def observe(model: TabularModel, name: str, eta: list[Any]) -> None:
    """Add the likelihood to the current PyMC model, given the predictors without their offset."""
    distribution, arguments = model.family.pymc([eta[0] + model.offset_of(model.data), *eta[1:]], model.known)
    y = model.y.astype(np.int64) if model.family.discrete else model.y
    if model.weights is None:
        getattr(pm, distribution)(name, **arguments, observed=y)
    else:
        pm.Potential(name, model.weights * pm.logp(getattr(pm, distribution).dist(**arguments), y))
