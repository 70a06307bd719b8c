"""A deep ensemble against PyTorch, as a loop over members and in batched form."""

import shutil

import pandas as pd

from bayes_uq.modelling.network import adam, training
from cases import MODELS
from contest import Row, contest
from environments import PEERS, succeeds
from judging import AGREEMENT_LIMIT
from workers import Entry, ours

MEMBERS = 10
SAME_SCORE = 0.01  # nats a row; the score's own standard error on these rows is 0.05
TORCH = PEERS / "torch"
SCHEDULE = {
    "steps": training.STEPS,
    "rate": training.RATE,
    "beta": training.BETA,
    "beta_until": training.BETA_UNTIL,
    "warm_up": training.WARM_UP,
    "warm_weight": training.WARM_WEIGHT,
    "bound": training.BOUND,
    "betas": (adam.MOMENTUM, adam.MEMORY),
}


def torch_python():
    """PyTorch has an environment of its own, made with pip under Python 3.11."""
    python = TORCH / "bin/python"
    if not any(TORCH.glob("lib/*/site-packages/torch")):
        base = shutil.which("python3.11", path="/usr/bin") or "python3.11"
        if not (
            succeeds(base, "-m", "venv", TORCH) and succeeds(python, "-m", "pip", "install", "torch==2.13.0", "numpy")
        ):
            raise RuntimeError(f"PyTorch could not be installed in {TORCH}")
    return python


def columns(name):
    return {key: column.to_numpy() for key, column in pd.read_csv(MODELS / name).items()}


def ensemble(bench):
    inputs = (columns("sine.csv"), columns("sine_held_out.csv"), MEMBERS)
    us, theirs = ours("networks.ours", *inputs), (*inputs, SCHEDULE)
    for form, target in (("loop", 2), ("batched", None)):
        row = Row(f"deep ensemble, {MEMBERS} members, sine, PyTorch {form}", target)

        def distance(peer, our_score, their_score, row=row):
            """Scaled so that scores further apart than SAME_SCORE make the row a miss."""
            row.notes.append(f"held-out log score {our_score:.4f}, theirs {their_score:.4f}")
            return AGREEMENT_LIMIT * abs(our_score - their_score) / SAME_SCORE

        peer = Entry(f"pytorch {form}", "networks.pytorch", theirs, {"batched": form == "batched"}, torch_python())
        yield contest(bench, row, us, [peer], distance=distance)


JOBS = {"deep-ensemble": ensemble}
