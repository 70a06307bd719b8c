"""CmdStan, running regression.stan or multilevel.stan."""

import os
import tempfile

import cmdstanpy
import numpy as np

from environments import CMDSTAN, PEERS
from multilevel_problem import COEFFICIENT_SD, LKJ

FAMILIES = [
    "normal",
    "student-t",
    "gamma",
    "bernoulli",
    "binomial",
    "poisson",
    "negative-binomial",
    "categorical",
]
MULTILEVEL_FAMILIES = ["normal", "bernoulli", "binomial", "poisson"]


def stan_data(problem) -> dict:
    family, factor, rows = FAMILIES.index(problem.family) + 1, problem.factor, len(problem.y)
    x = factor.columns if factor else problem.location.columns[:, 1:]
    return {
        "family": family,
        "N": rows,
        "P": len(problem.b_mean),
        "D": x.shape[1],
        "S": len(problem.s_mean),
        "K": len(problem.classes) or 1,
        "L": len(factor.to_levels) if factor else 0,
        "X": x,
        "Z": problem.second.columns[:, 1:] if len(problem.s_mean) > 1 else [],
        "y": problem.y if family <= 3 else [],
        "count": problem.y + bool(problem.classes) if family > 3 else [],
        "trials": [] if problem.trials is None else problem.trials,
        "level": factor.level + 1 if factor else [],
        "to_slopes": factor.to_slopes if factor else [],
        "to_levels": factor.to_levels if factor else [],
        "b_scaled": problem.location.to_scaled,
        "s_scaled": problem.second.to_scaled if problem.second else [],
        **{name: getattr(problem, name) for name in ("b_mean", "b_sd", "s_mean", "s_sd")},
    }


def multilevel_data(problem, centred) -> dict:
    family, slope = MULTILEVEL_FAMILIES.index(problem.family) + 1, problem.slope
    first, second, *_ = [term for term in problem.terms if term is not slope] + [None]
    return {
        "family": family,
        "centred": centred,
        "N": len(problem.y),
        "P": len(problem.location.names),
        **{name: len(term.labels) if term else 0 for name, term in {"J1": first, "J2": second, "JS": slope}.items()},
        "X": problem.location.columns[:, 1:],
        "to_user": problem.location.to_user,
        "y": problem.y if family == 1 else [],
        "count": problem.y if family > 1 else [],
        "trials": [] if problem.trials is None else problem.trials,
        "first": first.level + 1,
        "second": second.level + 1 if second else [],
        "x": slope.x if slope else [],
        "coefficient_sd": COEFFICIENT_SD,
        "scale_sd": problem.scale_sd,
        "lkj": LKJ,
    }


def sampler(program, data, plan, metric):
    """Gives chains(seed), which returns a function that reads the draws."""
    if not (PEERS / program).exists():
        raise ModuleNotFoundError("CmdStan, which needs micromamba, mamba or conda")
    cmdstanpy.set_cmdstan_path(str(CMDSTAN))
    model = cmdstanpy.CmdStanModel(exe_file=PEERS / program)
    folder = tempfile.TemporaryDirectory()
    cmdstanpy.write_stan_json(f"{folder.name}/data.json", data)

    def chains(seed):
        fit = model.sample(
            f"{folder.name}/data.json",
            chains=plan["chains"],
            parallel_chains=len(os.sched_getaffinity(0)),
            iter_warmup=plan["tune"],
            iter_sampling=plan["draws"],
            metric=metric,
            inits=0.1,
            seed=seed,
            show_progress=False,
            output_dir=folder.name,
        )
        shape = (plan["chains"], plan["draws"], -1)
        return lambda: {name: np.reshape(x, shape) for name, x in fit.stan_variables().items()}

    return chains


def nuts(problem, plan):
    chains = sampler("regression", stan_data(problem), plan, "dense_e" if problem.dense_metric else "diag_e")

    def run(seed):
        draws = chains(seed)
        return lambda: problem.named(draws())

    return run


def multilevel(problem, plan):
    forms = [sampler("multilevel", multilevel_data(problem, centred), plan, "diag_e") for centred in (0, 1)]

    def renamed(draws):
        vectors = [draws[name] for name in ("z1", "z2", "zs") if name in draws and draws[name].size]
        return draws | {f"z{k}": z for k, z in enumerate(vectors)}

    def run(seed, centred):
        draws = forms[centred](seed)
        return lambda: problem.named(renamed(draws()), centred)

    return run
