"""Ways to get uncertainty from a network, beside its exact posterior."""

from typing import Any

import numpy as np

import bayes_uq as uq
from bayes_uq.arrays import Array
from bayes_uq.document import Bullets, Figures, Method, Note, Part, Section, Table
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data, sine
from bayes_uq.lessons.lesson import Guess, Lesson, Setting
from bayes_uq.plots.colours import BLUE, INK, ORANGE, colour
from bayes_uq.plots.style import panel
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.wording import in_words, number

UNITS, BETA, RATE = 8, 0.5, 0.2
ROWS, MOST_ROWS = 100, 200  # with many more, NUTS takes minutes
DRAWS = {"nuts": 4000, "deep-ensemble": 20, "laplace": 1000, "swag": 1000, "mc-dropout": 1000}
CHOICES = {
    "deep-ensemble": f"A deep ensemble: {DRAWS['deep-ensemble']} networks, each trained from its own random start",
    "laplace": "Laplace: a normal distribution around one trained network's weights",
    "swag": "SWAG: a normal distribution fitted to how one network wanders as training goes on",
    "mc-dropout": "MC dropout: one network, with units switched off at random",
}
SETTINGS: dict[str, Any] = {"mc-dropout": {"dropout": RATE}}
ALIKE = 0.05  # curves that never part by more look like one
PATH, PAIRS = np.linspace(0, 1, 41), 10


def lesson(setting: Setting) -> Lesson:
    rows = data.worked(setting.seed, min(setting.rows or ROWS, MOST_ROWS)).sine
    network = uq.Network("y ~ x", rows, hidden=(UNITS,))
    fits = {name: uq.fit(network, name, draws, setting.seed, **SETTINGS.get(name, {})) for name, draws in DRAWS.items()}
    splits = {name: uq.split(fit, sine.AT, intervals=False).set_index("x") for name, fit in fits.items()}
    gap = {name: split["epistemic_sd"][0] for name, split in splits.items()}
    best = min(CHOICES, key=lambda name: abs(np.log(max(gap[name], 1e-300) / gap["nuts"])))
    rise = {name: gap[name] / split["epistemic_sd"][-2] for name, split in splits.items()}
    table = {"method": list(map(Method, fits))} | {
        f"x = {x}": [split["epistemic_sd"][x] for split in splits.values()] for x in sine.AT["x"]
    }
    answer: list[Part] = [
        Figures(
            [*(sine.lines(fit, f"{name}: sd {gap[name]:.3f} at x = 0") for name, fit in fits.items())],
            caption=f"{sine.MOST_LINES} draws of the mean from each method. Where draws agree, their curves lie on top "
            "of each other. The dashed line is the truth.",
        ),
        Table(table, "The epistemic sd: how much a method's draws disagree. The first row is the posterior's."),
        f"From the quiet rows at x = -2 to the gap, the posterior's sd is multiplied by {number(rise['nuts'], 2)}. "
        f"The deep ensemble's is multiplied by {number(rise['deep-ensemble'], 2)}, Laplace's by "
        f"{number(rise['laplace'], 2)}, SWAG's by {number(rise['swag'], 2)} and MC dropout's by "
        f"{number(rise['mc-dropout'], 2)}. A method that knows where the rows are should grow less sure in the gap.",
        "The posterior is our yardstick, but it is not the truth. At x = 4 its mean is "
        f"{splits['nuts']['mean'][4]:.2f} with an sd of {splits['nuts']['epistemic_sd'][4]:.2f}, where sin(4) is "
        f"{np.sin(4):.2f}. Beyond the data, a network says what its shape and its prior make it say.",
    ]
    return Lesson(
        opening=[
            f"{sine.described(len(rows))} A network is a flexible curve, made by adding up S-shaped pieces called "
            f"units. Ours has {UNITS} units and {network.size} parameters, called weights, and predicts the mean and "
            "the noise sd. Fitting it is called training. It is small enough for NUTS to sample its exact posterior, "
            "so we can test four shortcuts that are used on large networks: a deep ensemble, Laplace, SWAG and MC "
            "dropout.",
            Figures([sine.scatter(rows)]),
            Note(f"This lesson stops at {MOST_ROWS} rows, for NUTS's sake.")
            if (setting.rows or 0) > MOST_ROWS
            else None,
        ],
        guess=Guess(
            "In the middle of the gap, whose epistemic sd comes closest to the posterior's?",
            list(CHOICES.values()),
            CHOICES[best],
            f"The posterior's is {number(gap['nuts'])}. Closest, as a ratio, is {best}, with {number(gap[best])}.",
        ),
        sections=[
            Section("The answer", answer),
            _valleys(fits, gap),
            _dropout(fits["mc-dropout"]),
            _one_network(uq.fit(network, "deep-ensemble", 1, setting.seed, to_mode=True)),
        ],
        exercise=f"Keep the trained network, and cut its dropout rate to a quarter, {RATE / 4:g}. What happens to the "
        f"sd of {number(gap['mc-dropout'])} in the gap? What have we learnt about the curve there?",
        solution=f"√(r / (1 - r)) goes from {_spread(RATE):.3f} to {_spread(RATE / 4):.3f}, so the sd falls to "
        f"{number(gap['mc-dropout'] * _spread(RATE / 4) / _spread(RATE))}. We have learnt nothing, for the rows are "
        "the same. A spread that follows a setting has to be tested on new rows before it is relied on.",
        code=f"""
            rows = data.worked(seed={setting.seed}, rows={len(rows)}).sine
            network = uq.Network("y ~ x", rows, hidden=({UNITS},))
            fit = uq.fit(network, "mc-dropout", {DRAWS["mc-dropout"]}, seed={setting.seed}, dropout={RATE})
            print(round(uq.split(fit, {{"x": [0]}})["epistemic_sd"][0], 3))
        """,
        printed=str(round(gap["mc-dropout"], 3)),
        fits=list(fits.values()),
    )


def _spread(rate: float) -> float:
    """The sd of a factor that is 0 at this rate, and otherwise 1 / (1 - rate)."""
    return (rate / (1 - rate)) ** 0.5


def _dropout(fit: Fit) -> Section:
    means = sine.members(fit.thinned(sine.MOST_LINES))[0]
    first_alike = (np.abs(means[:, None] - means).max(axis=2) < ALIKE).argmax(axis=1)
    firsts, counts = np.unique(first_alike, return_counts=True)
    return Section(
        "What dropout measures",
        [
            f"MC dropout switches each unit off with a chance r, the dropout rate, which we set to {RATE}. It scales "
            "the other units up to keep the mean. A draw is just one choice of units, and training under a prior "
            f"leaves some of the {UNITS} with nothing to do. Many draws are therefore the same curve. The "
            f"{len(means)} above fall on {len(firsts)} that the eye can tell apart, with "
            f"{in_words(np.sort(counts)[::-1])} draws.",
            Figures([_coinciding(means[firsts], counts)]),
            "For a given network, the sd of such draws is √(r / (1 - r)) times the size of the units' contributions "
            "(the root of their sum of squares). The number of rows nearby appears nowhere in that. Training afresh "
            "at another rate changes the contributions too, so the sd can then move either way.",
        ],
    )


def _coinciding(means: Array, counts: Array) -> Picture:
    axes = panel(title="Thicker lines hold more draws", xlabel="x", ylabel="y")
    for mean, count in zip(means, counts, strict=True):
        axes.plot(sine.X, mean, color=colour("mc-dropout"), linewidth=0.6 * count, alpha=0.7)
        axes.annotate(f"× {count}", (sine.X[-1], mean[-1]), (6, 0), textcoords="offset points", va="center")
    return embed(axes, "The distinct curves among the draws of MC dropout, with the number of draws on each")


def _losses(fit: Fit) -> Array:
    """Minus the log posterior along straight paths between pairs of draws, as (pair, step)."""
    start, end = fit.draws[:PAIRS, None], fit.draws[-PAIRS:, None]
    weights = start + PATH[:, None] * (end - start)
    return -fit.model.derivatives(weights.reshape(-1, fit.model.size))[0].reshape(-1, len(PATH))


def _valleys(fits: dict[str, Fit], gap: dict[str, float]) -> Section:
    losses = {name: _losses(fits[name]) for name in ("deep-ensemble", "swag")}
    ridge = {name: np.median(loss.max(axis=1) - loss[:, [0, -1]].max(axis=1)) for name, loss in losses.items()}
    wider = [name for name in CHOICES if gap[name] > gap["deep-ensemble"]]
    return Section(
        "One valley or many",
        [
            "The loss says how badly a network fits, and training walks downhill in that landscape. A deep ensemble "
            "starts each member somewhere else, so they can end in different valleys. Laplace, SWAG and MC dropout "
            "each describe the surroundings of one. To see that, walk in a straight line from one draw's weights to "
            "another's.",
            Figures([_paths(losses)], caption=f"{PAIRS} pairs of each. The loss is minus the log posterior."),
            f"Between two members of the ensemble the loss rises by {ridge['deep-ensemble']:,.0f} above the higher "
            f"end, and between two draws of SWAG by {ridge['swag']:,.0f} (medians over the pairs).",
            "Different valleys need not be different curves: swapping two units changes the weights and no "
            "prediction. And each member stops wherever its training ends, while the posterior fills a valley's width. "
            "Deep ensembles of large networks are often found to disagree more than the methods of one valley. "
            f"On this small one, {len(wider) or 'none'} of those {len(CHOICES) - 1} disagree more in the gap than "
            f"the ensemble does, whose sd there is {gap['deep-ensemble'] / gap['nuts']:.0%} of the posterior's.",
        ],
    )


def _one_network(fit: Fit) -> Section:
    noise, seen = sine.members(fit)[1][0], (np.abs(sine.X) >= 1) & (np.abs(sine.X) <= 3)
    contrast = noise[seen].max() / noise[seen].min()
    split = uq.split(fit, sine.AT, intervals=False).set_index("x")
    return Section(
        "One network alone",
        [
            "A network whose last layer gives a mean and an sd has learnt the aleatoric part only. This one puts the "
            f"noise sd at {number(split['aleatoric_sd'][-2])} for x = -2 and {number(split['aleatoric_sd'][2])} for "
            "x = 2. It has one curve, so it has nothing to disagree with, and bayes_uq leaves its epistemic sd empty.",
            Figures([_noise(noise), _pull(np.where(seen, noise, np.nan))]),
            "Call that sd σ. The normal likelihood weights each row's pull on the mean by 1 / σ². Here the quietest "
            f"rows pull {contrast**2:,.1f} times as hard as the noisiest. Training can therefore stall, where σ grows "
            "to excuse a poor mean, or blow up, where σ collapses onto a few rows. In training this network, "
            "bayes_uq used three remedies:",
            Bullets(
                [
                    "It trains the mean first, with σ held still.",
                    "It bounds log σ.",
                    f"For a while it weakens the weight to 1 / σ (a loss called β-NLL, with β = {BETA}), which would "
                    f"bring that contrast down to {contrast ** (2 - 2 * BETA):,.1f}.",
                ]
            ),
        ],
    )


def _paths(losses: dict[str, Array]) -> Picture:
    axes = panel(xlabel="from one draw (0) to another (1)", ylabel="loss above the lowest seen")
    lowest = min(loss.min() for loss in losses.values())
    for (name, loss), look in zip(losses.items(), ("-", "--"), strict=True):
        axes.plot(PATH, loss.T - lowest, look, color=colour(name), linewidth=1)[0].set_label(name)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return embed(axes, "The loss along straight paths between the weights of two draws")


def _noise(noise: Array) -> Picture:
    axes = panel(title="The noise that one network learns", xlabel="x", ylabel="noise sd")
    axes.plot(sine.X, noise, color=colour("deep-ensemble"), label="learnt")
    axes.plot(sine.X, data.sine_noise(sine.X), "--", color=INK, linewidth=1, label="true")
    axes.legend(loc="upper left")
    return embed(axes, "The learnt and the true noise sd against x")


def _pull(noise: Array) -> Picture:
    axes = panel(title="A row's pull on the mean", xlabel="x", ylabel="weight, relative to the mean")
    for beta, tint, label in ((0, ORANGE, "normal likelihood"), (BETA, BLUE, f"β-NLL, β = {BETA}")):
        weight = noise ** (2 * beta - 2)
        axes.plot(sine.X, weight / np.nanmean(weight), color=tint, label=label)
    axes.set_ylim(bottom=0)
    axes.legend(loc="upper right")
    return embed(axes, "The weight of each row in the gradient of the mean, under two losses")
