"""The saved results of multilevel.py as Markdown tables. `sides` holds one case's results, by the side's name."""

from collections import Counter
from statistics import geometric_mean, median

from judging import AGREEMENT_LIMIT, means_distance
from multilevel_cases import CASES, MAIN
from table import markdown

MAIN_TARGET, UNTUNED_TARGET, MEAN_TARGET = 5, 3, 15  # times the best peer's NUTS
GLMER_TARGET, ESTIMATE_TARGET = 1, 2  # times lme4's speed, for a whole NUTS fit and for an estimate
SCALE_LIMIT = 0.01  # between our estimate of a scale and lme4's, as a share of the largest scale


def seconds(result: dict) -> float:
    return median(run["seconds"] for run in result["runs"])


def rate(result: dict) -> float:
    return median(run["ess"] / run["seconds"] for run in result["runs"])


def finished(sides: dict) -> dict:
    return {name: result for name, result in sides.items() if "runs" in result}


def figure(result: dict | None) -> str:
    if result is None:
        return "not run"
    text = result.get("problem") or f"{seconds(result):.3g} s"
    if "runs" in result and "ess" in result["runs"][0]:
        text = f"{rate(result):,.{0 if rate(result) >= 100 else 1}f} ESS/s in {text}"
    if result.get("shortened"):
        text += " (only {chains} × {draws} draws, after {tune} of warm-up)".format(**result["plan"])
    return text


def distance(sides: dict, name: str) -> float | None:
    """Between that sampler's posterior means and ours."""
    done = finished(sides)
    return means_distance(*(done[side]["runs"][0] for side in ("nuts", name))) if {"nuts", name} <= set(done) else None


def judged(ratio: float | None, target: float, agreed: bool = True) -> str:
    if ratio is None:
        return "NOT MEASURED"
    return f"{ratio:.2f}× of {target}×: " + (
        "MISS, answers differ" if not agreed else "met" if ratio >= target else "MISS"
    )


def coverage(sides: dict) -> str:
    """How fully the peers were run, since the best of them may be one that was cut short."""
    kinds = Counter(
        "stopped or failed" if "problem" in result else "shortened" if result["shortened"] else "in full"
        for result in sides.values()
        if result.get("sampler")
    )
    return ", ".join(f"{count} {kind}" for kind, count in sorted(kinds.items()))


def sampling(saved: dict) -> str:
    rows, ratios = [], {}
    for name, sides in saved.items():
        peers = {peer: rate(result) for peer, result in finished(sides).items() if result.get("sampler")}
        best = max(peers, key=peers.get, default=None)
        if (z := distance(sides, best)) is not None:
            ratios[name] = rate(sides["nuts"]) / peers[best]
        target = MAIN_TARGET if CASES[name] in MAIN else UNTUNED_TARGET
        verdict = judged(ratios.get(name), target, z is None or z <= AGREEMENT_LIMIT)
        leader = f"{best} {figure(sides[best])}" if best else ""
        rows.append([name, figure(sides.get("nuts")), leader, verdict, coverage(sides)])
    if {case.name for case in MAIN} <= set(ratios):
        mean = geometric_mean(ratios[case.name] for case in MAIN)
        rows.append(
            [f"geometric mean of the first {len(MAIN)}", "", "", judged(mean, MEAN_TARGET), "as in the rows above"]
        )
    return markdown(["case", "our NUTS", "best peer", "ratio and target", "the peers' runs"], rows)


def scale_gap(done: dict) -> float:
    ours, theirs = (done[side]["runs"][0]["scales"] for side in ("estimate", "lme4"))
    return max(abs(ours.get(name, float("inf")) - value) for name, value in theirs.items()) / max(theirs.values())


def estimating(saved: dict) -> str:
    rows, ours = [], ["nuts", "estimate", "estimate with draws"]
    for name, sides in saved.items():
        done = finished(sides)
        nuts, estimate, drawn = (
            seconds(done["lme4"]) / seconds(done[side]) if {"lme4", side} <= set(done) else None for side in ours
        )
        gap = estimate and scale_gap(done)
        against_glmer = CASES[name] in MAIN and CASES[name].family != "normal"
        rows.append(
            [
                name,
                figure(sides.get("lme4")),
                f"{nuts:.2f}×" if nuts and not against_glmer else judged(nuts, GLMER_TARGET),
                f"{figure(sides.get('estimate'))}; {judged(estimate, ESTIMATE_TARGET, not gap or gap <= SCALE_LIMIT)}",
                figure(sides.get("estimate with draws")) + (f"; {drawn:.2f}×" if drawn else ""),
                "" if gap is None else f"{gap:.1e}",
            ]
        )
    columns = [
        "case",
        "lme4",
        "our whole NUTS fit",
        "empirical-bayes, 2 draws",
        "with its default draws",
        "scales' gap",
    ]
    return markdown(columns, rows)


def samplers(saved: dict) -> str:
    rows = []
    for name, sides in saved.items():
        for side, result in sides.items():
            if result.get("sampler") or side == "nuts":
                z = None if side == "nuts" else distance(sides, side)
                run = result["runs"][0] if "runs" in result else None
                worst = f"{run['ess']:,.0f} at {run['worst']}" if run else ""
                rows.append([name, side, figure(result), worst, "" if z is None else f"{z:.1f}"])
    return markdown(["case", "sampler", "speed", "smallest ESS", "largest z"], rows)


def tables(saved: dict) -> str:
    return "\n\n".join(table(saved) for table in (samplers, sampling, estimating))
