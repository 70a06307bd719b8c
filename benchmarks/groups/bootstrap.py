"""The batched bootstraps against loops of refits."""

import cases
from contest import OUR_CAP, Row, contest
from judging import draws_distance
from workers import Entry, ours

MEMBERS = 1000


def sine(bench):
    case = cases.sine()
    yield contest(
        bench,
        Row(f"bootstrap, {MEMBERS} members, sine", 20),
        ours("ours.method", case.matched, "bootstrap", MEMBERS),
        [Entry("scipy", "loops.scipy_bfgs", (case.problem(), MEMBERS))],
    )


def two_classes(bench):
    case = cases.two_classes()
    inputs = (case.problem(), MEMBERS)

    def distance(peer, our_members, their_members):
        if peer.name == "statsmodels":  # it has no prior, so it answers to our members under flat priors
            flat = ours("ours.method", case.matched | {"priors": "flat"}, "bootstrap", MEMBERS)
            _, our_members = bench.measure(flat, 0, OUR_CAP)
        return draws_distance(our_members, their_members)

    yield contest(
        bench,
        Row(f"bootstrap, {MEMBERS} members, two classes", 20),
        ours("ours.method", case.matched, "bootstrap", MEMBERS),
        [
            Entry("statsmodels", "loops.statsmodels_logit", inputs),
            Entry("scikit-learn", "loops.sklearn_logistic", inputs),
            Entry("scipy", "loops.scipy_bfgs", inputs),
        ],
        distance=distance,
    )


def two_stage(bench):
    case = cases.sine()
    yield contest(
        bench,
        Row(f"two-stage bootstrap, {MEMBERS} members, sine", 4),
        ours("ours.method", case.matched, "two-stage-bootstrap", MEMBERS),
        [Entry("polyfit", "loops.polyfit", (case.problem(), case.data.x.to_numpy(), MEMBERS))],
    )


JOBS = {"bootstrap-sine": sine, "bootstrap-classes": two_classes, "two-stage": two_stage}
