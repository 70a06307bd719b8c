"""Whether `compare` settles its verdicts under the defaults, on real data that played no part in choosing its rules.

python benchmarks/settling.py [SEEDS]
"""

import os
import sys
from pathlib import Path

import pandas as pd

import bayes_uq as uq

DATA = Path(os.environ.get("BAYES_UQ_REFERENCE_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
CASES = {
    "logistic/wells": ("switched ~ arsenic + dist + assoc + educ", {}),
    "logistic/titanic": ("survived ~ sex * passengerClass + age", {}),
    "logistic/challenger": ("Fail ~ Temperature", {}),
    "logistic/penguins": ("body_mass_g ~ flipper_length_mm + sex + species", {}),
    "families/biochemists": ("art ~ fem + mar + kid5 + phd + ment", {"family": "negative-binomial"}),
    "families/food": ("food ~ income + persons", {"family": "gamma"}),
    "families/wine": ("rating ~ temp + contact", {"family": "normal"}),
    "heteroscedastic/abdom": ("y ~ poly(x, 2)", {"sigma": "x"}),
    "heteroscedastic/lidar": ("logratio ~ poly(range, 4)", {"sigma": "range"}),
    "posteriordb/kidiq": ("kid_score ~ mom_hs * mom_iq", {}),
    "posteriordb/mesquite": ("log_weight ~ log_diam1 + log_diam2 + log_canopy_height + group", {}),
    "posteriordb/earnings": ("log_earn ~ height + male", {}),
    "multilevel/contraception": ("use ~ age + urban + livch + (1 | district)", {}),
    "multilevel/pastes": ("strength ~ 1 + (1 | batch/cask)", {}),
    "multilevel/cbpp": ("incidence ~ C(period) + (1 | herd)", {"trials": "size"}),
}
ADVERSE = ["too narrow", "too wide", "shifted"]


def models(folder=DATA, names=CASES):
    return {name: uq.Model(CASES[name][0], uq.read_table(folder / f"{name}.csv"), **CASES[name][1]) for name in names}


def verdicts(models, seeds):
    """A row for each data set, seed, method and verdict."""
    rows = []
    for name, model in models.items():
        for seed in range(seeds):
            result = uq.compare(model, seed=seed)
            for method, grade in result.grades.items():
                run = {"data": name, "seed": seed, "method": method, "draws": len(result.fits[method])}
                run |= {"reference draws": len(result.reference), "recommended": result.recommendation.method}
                rows += [run | {"of": title, "verdict": verdict} for title, verdict in grade.verdicts.items()]
    return pd.DataFrame(rows)


def commonest(table, column="verdict", keys=("data", "method", "of")):
    """For each verdict, the share of the seeds that give its commonest value."""
    return table.groupby(list(keys))[column].agg(lambda own: own.value_counts(normalize=True, dropna=False).iloc[0])


def figures(table):
    same, kind = commonest(table), commonest(table.replace({"verdict": dict.fromkeys(ADVERSE, "adverse")}))
    return {
        "inconclusive": (table["verdict"] == "inconclusive").mean(),
        "borderline": (table["verdict"] == "borderline").mean(),
        "not assessable": (table["verdict"] == "not assessable").mean(),
        "seeds that give a verdict's commonest word": same.mean(),
        "verdicts that are the same word under 9 seeds of 10": (same >= 0.9).mean(),
        "the same, with the three adverse words as one": (kind >= 0.9).mean(),
        "seeds that give a data set's commonest recommendation": commonest(table, "recommended", ["data"]).mean(),
        "comparisons in which NUTS drew more": (table["reference draws"] > 4000).mean(),
    }


def show(table):
    keys = ["data", "method", "of"]
    counts = table.groupby(keys)["verdict"].agg(
        lambda own: ", ".join(f"{n} {v}" for v, n in own.value_counts().items())
    )
    print(f"{len(table):,} verdicts. Those that changed with the seed, or were left open:")
    print(counts[counts.str.contains(",|borderline|inconclusive")].to_string())
    for name, share in figures(table).items():
        print(f"{name}: {share:.1%}")


if __name__ == "__main__":
    show(verdicts(models(), int(sys.argv[1]) if sys.argv[1:] else 10))
