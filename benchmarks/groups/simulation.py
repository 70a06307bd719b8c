"""Rounds of simulation-based calibration a second, by NUTS, with the same priors on both sides."""

from functools import partial

import numpy as np

import cases
from contest import Row, contest
from workers import Entry, ours

PLAN = {"chains": 4, "tune": 200, "draws": 500}  # the share of warm-up that the peers get in the group `nuts`
OUR_ROUNDS = 200
PEERS = {  # the side, its rounds, and our target
    "simuk": ("simulation.with_simuk", 8, 20),
    "nutpie": ("simulation.with_data_loop", 30, 2),
}


def from_uniform(peer, *answers) -> float:
    """The sides draw different data, so each answers to theory: its (round, parameter) PITs average 1/2."""
    return max(float(np.abs(pit.mean(axis=0) - 0.5).max() * np.sqrt(12 * len(pit))) for pit in answers)


def job(title, build, bench):
    case = build()
    us = ours("simulation.ours", case.matched, OUR_ROUNDS, PLAN["chains"] * PLAN["draws"])
    for name, (side, rounds, target) in PEERS.items():
        yield contest(
            bench,
            Row(f"calibration against {name}, {title}", target, "rounds/s"),
            us,
            [Entry(name, side, (case.problem(), rounds, PLAN))],
            work=len,
            most_work=rounds,
            distance=from_uniform,
        )


JOBS = {
    "calibration-sine": partial(job, "sine", cases.sine),
    "calibration-classes": partial(job, "two classes", cases.two_classes),
}
