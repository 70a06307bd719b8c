"""Bambi, sampling with nutpie."""

import os

import bambi as bmb
import numpy as np
import pandas as pd


def nuts_from_statement(problems, plan):
    """Normal regressions with a formula for sigma, on columns that were orthogonal to begin with."""

    def run(seed):
        problem = problems[seed + 1]
        q, z = problem.location.columns[:, 1:], problem.second.columns[:, 1:]
        slopes, scales = [f"q{i}" for i in range(q.shape[1])], [f"z{i}" for i in range(z.shape[1])]
        data = pd.DataFrame(np.c_[problem.y, q, z], columns=["y", *slopes, *scales])

        def normals(names, means, sds):
            return {
                name: bmb.Prior("Normal", mu=mean, sigma=sd)
                for name, mean, sd in zip(["Intercept", *names], *np.broadcast_arrays(means, sds), strict=True)
            }

        location = normals(slopes, problem.b_mean, problem.b_sd)
        scale = normals(scales, problem.s_mean, problem.s_sd)
        formula = bmb.Formula(f"y ~ {' + '.join(slopes)}", f"sigma ~ {' + '.join(scales)}")
        model = bmb.Model(formula, data, priors=location | {"sigma": scale}, center_predictors=False)
        cores = len(os.sched_getaffinity(0))
        trace = model.fit(inference_method="nutpie", cores=cores, random_seed=seed + 1, progressbar=False, **plan)

        def stacked(names):
            return np.stack([trace.posterior[name] for name in names], axis=-1)

        return lambda: problem.named({"b": stacked(location), "s": stacked(f"sigma_{name}" for name in scale)})

    run(-1)
    return run
