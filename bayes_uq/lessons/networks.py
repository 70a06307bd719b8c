"""Ways to get uncertainty from a network, beside its exact posterior."""

import numpy as np

import bayes_uq as uq
from bayes_uq.arrays import Array
from bayes_uq.document import (
    Badge,
    Bullets,
    Figures,
    Method,
    Note,
    Part,
    Section,
    Table,
)
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data, sine
from bayes_uq.lessons.lesson import Guess, Lesson, Setting
from bayes_uq.plots.colours import BLUE, INK, ORANGE, colour
from bayes_uq.plots.style import panel
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.wording import number

UNITS, BETA = 8, 0.5
ROWS, MOST_ROWS = 100, 200  # with many more, NUTS takes minutes
DRAWS = {"nuts": 4000, "deep-ensemble": 20, "laplace": 1000, "swag": 1000, "mc-dropout": 1000}
CHOICES = {
    "deep-ensemble": f"A deep ensemble: {DRAWS['deep-ensemble']} networks, each trained from its own random start",
    "laplace": "Laplace: a Gaussian from the curvature at one trained network",
    "swag": "SWAG: a Gaussian from the wandering of one network as training goes on",
    "mc-dropout": "MC dropout: one network, with units switched off at random",
}
PATH, PAIRS = np.linspace(0, 1, 41), 10


def lesson(setting: Setting) -> Lesson:
    rows = data.worked(setting.seed, min(setting.rows or ROWS, MOST_ROWS)).sine
    network = uq.Network("y ~ x", rows, hidden=(UNITS,))
    fits = {name: uq.fit(network, name, draws, setting.seed) for name, draws in DRAWS.items()}
    splits = {name: uq.split(fit, sine.AT, intervals=False).set_index("x") for name, fit in fits.items()}
    gap = {name: split["epistemic_sd"][0] for name, split in splits.items()}
    best = min(CHOICES, key=lambda name: abs(np.log(max(gap[name], 1e-300) / gap["nuts"])))
    rise = {name: gap[name] / split["epistemic_sd"][-2] for name, split in splits.items()}
    verdicts = [Badge(uq.grade(fits[name], fits["nuts"], sine.AT).predictions) for name in CHOICES]
    table = {"method": list(map(Method, fits)), "verdict": ["reference", *verdicts]} | {
        f"x = {x}": [f"{split['epistemic_sd'][x]:.3f}" for split in splits.values()] for x in sine.AT["x"]
    }
    answer: list[Part] = [
        Figures(
            [*(sine.lines(fit, f"{name}: sd {gap[name]:.3f} at x = 0") for name, fit in fits.items())],
            caption=f"About {sine.MOST_LINES} draws of the mean from each method. The dashed line is the truth.",
        ),
        Table(table, "The epistemic sd. A verdict names the largest miss against NUTS at these inputs."),
        f"From the quiet rows at x = -2 to the gap, the posterior's sd is multiplied by {number(rise['nuts'], 2)}. "
        f"SWAG's is multiplied by {number(rise['swag'], 2)} and MC dropout's by {number(rise['mc-dropout'], 2)}. "
        "The spread of those two follows a rate, which is tuned only to predict held-out rows.",
        f"The posterior is the reference, not the truth. At x = 4 its mean is {splits['nuts']['mean'][4]:.2f} with an "
        f"sd of {splits['nuts']['epistemic_sd'][4]:.2f}, where sin(4) is {np.sin(4):.2f}. Beyond the data, a network "
        "says what its shape and its prior make it say.",
    ]
    return Lesson(
        opening=[
            f"{sine.described(len(rows))} A network with {UNITS} hidden units and {network.size} weights predicts the "
            "mean and the noise sd. It is small enough for NUTS to sample its posterior, so the methods that are "
            "used on large networks can be held against that.",
            Figures([sine.scatter(rows)]),
            Note(f"This lesson stops at {MOST_ROWS} rows, for NUTS's sake.")
            if (setting.rows or 0) > MOST_ROWS
            else None,
        ],
        guess=Guess(
            "In the middle of the gap, whose epistemic sd comes closest to the posterior's?",
            list(CHOICES.values()),
            CHOICES[best],
            f"The posterior's is {gap['nuts']:.3f}. Closest, as a ratio, is {best}, with {gap[best]:.3f}.",
        ),
        sections=[
            Section("The answer", answer),
            _valleys(fits, gap),
            _one_network(uq.fit(network, "deep-ensemble", 1, setting.seed, to_mode=True)),
        ],
        exercise="Fit MC dropout again with dropout=0.2. The data are the same, so should the epistemic sd in the gap "
        "change?",
        solution=_other_rate(fits["mc-dropout"], gap["mc-dropout"]),
        code=f"""
            rows = data.worked(seed={setting.seed}, rows={len(rows)}).sine
            network = uq.Network("y ~ x", rows, hidden=({UNITS},))
            counts = {DRAWS}
            for method, draws in counts.items():
                fit = uq.fit(network, method, draws, seed={setting.seed})
                print(method, round(uq.split(fit, {{"x": [0]}})["epistemic_sd"][0], 3))
        """.replace("'", '"'),
        printed="\n".join(f"{name} {round(sd, 3)}" for name, sd in gap.items()),
        fits=list(fits.values()),
    )


def _other_rate(fit: Fit, before: float) -> str:
    other = uq.fit(fit.model, fit.method, len(fit), fit.seed, dropout=0.2)
    after = uq.split(other, {"x": [0]}, intervals=False)["epistemic_sd"][0]
    return (
        f"It should not, if it measured what the data leave open. It goes from {before:.3f}, at the rate "
        f"{fit.settings['dropout']:g}, to {after:.3f}. Such a spread needs calibrating before it is relied on."
    )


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
            "Training walks down a landscape of loss over the weights. A deep ensemble starts each member somewhere "
            "else, so they can end in different valleys. Laplace, SWAG and MC dropout each describe the "
            "surroundings of one. To see that, walk in a straight line from one draw's weights to another's.",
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
            "Its Gaussian loss weights each row's pull on the mean by 1 / σ². Here the quietest rows pull "
            f"{contrast**2:,.1f} times as hard as the noisiest. Training can therefore stall, where σ grows to excuse "
            "a poor mean, or blow up, where σ collapses onto a few rows. When it trains to a mode, as here, "
            "bayes_uq uses three remedies:",
            Bullets(
                [
                    "It trains the mean first, with σ held still.",
                    "It bounds log σ.",
                    f"For a while it weakens the weight to 1 / σ (β-NLL with β = {BETA}), which would bring that "
                    f"contrast down to {contrast ** (2 - 2 * BETA):,.1f}.",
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
    for beta, tint, label in ((0, ORANGE, "Gaussian loss"), (BETA, BLUE, f"β-NLL, β = {BETA}")):
        weight = noise ** (2 * beta - 2)
        axes.plot(sine.X, weight / np.nanmean(weight), color=tint, label=label)
    axes.set_ylim(bottom=0)
    axes.legend(loc="upper right")
    return embed(axes, "The weight of each row in the gradient of the mean, under two losses")
