"""CmdStan, running regression.stan."""

import os
import tempfile

import cmdstanpy
import numpy as np

from environments import CMDSTAN, STAN_PROGRAM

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
        **{name: getattr(problem, name) for name in ("b_mean", "b_sd", "s_mean", "s_sd")},
    }


def nuts(problem, plan):
    if not STAN_PROGRAM.exists():
        raise ModuleNotFoundError("CmdStan, which needs micromamba, mamba or conda")
    cmdstanpy.set_cmdstan_path(str(CMDSTAN))
    model = cmdstanpy.CmdStanModel(exe_file=STAN_PROGRAM)
    folder = tempfile.TemporaryDirectory()
    cmdstanpy.write_stan_json(f"{folder.name}/data.json", stan_data(problem))

    def run(seed):
        fit = model.sample(
            f"{folder.name}/data.json",
            chains=plan["chains"],
            parallel_chains=len(os.sched_getaffinity(0)),
            iter_warmup=plan["tune"],
            iter_sampling=plan["draws"],
            metric="dense_e" if problem.dense_metric else "diag_e",
            inits=0.1,
            seed=seed,
            show_progress=False,
            output_dir=folder.name,
        )
        shape = (plan["chains"], plan["draws"], -1)
        return lambda: problem.named({name: np.reshape(x, shape) for name, x in fit.stan_variables().items()})

    return run
