"""What a label leaves unexplained is a floor on the error, and a reason to sample."""

import numpy as np
import pandas as pd

import bayes_uq as uq
from bayes_uq.analysis.by_label import LabelSplit
from bayes_uq.arrays import Array, spread_out
from bayes_uq.document import Figures, Note, Part, Section, Table
from bayes_uq.fits.fit import Fit
from bayes_uq.lessons import data
from bayes_uq.lessons.images import Images, labelled_images, trained
from bayes_uq.lessons.lesson import Guess, Lesson, Setting, band
from bayes_uq.plots.colours import BLUE, INK, ORANGE
from bayes_uq.plots.style import legend, new_figure, panel
from bayes_uq.propagation.histogram import normal_density
from bayes_uq.reporting.figures import Picture, embed
from bayes_uq.studies import EXAMPLES, load_study
from bayes_uq.wording import LEVEL, number, short, tails

SCORES, CLASSES = [60, 80, 70, 90], ["A", "A", "B", "B"]  # four pupils with the population's means and sds
PUPILS, UNITS = (20, 200, 2000, 20_000), (1, 16, 256)
MOST_SHOWN, MOST_COPIES = 10, 1000
CHOICES = {"Nearly to 0": 5.0, "To about 25": 50.0, "To about 100": 110.0, "No lower than 125": np.inf}
TRUE_FLOOR = 1.8  # of the simulated learning curve


def lesson(setting: Setting) -> Lesson:
    exact = uq.split_by_label(SCORES, CLASSES)
    samples = [uq.split_by_label(data.pupils(rows, setting.seed), "class") for rows in PUPILS]
    images, rng = labelled_images(setting), np.random.default_rng(setting.seed)
    split = uq.split_by_label(images.pixels, images.codes, divide_by=images.divisor)
    runs = uq.fit(load_study(EXAMPLES / "learning_curve.toml").model(), seed=setting.seed)
    answer: list[Part] = [
        "The best prediction from the class is that class's mean. What it leaves is the variance within the classes: "
        f"total = between + within, or {exact.total:g} = {exact.between:g} + {exact.within:g}.",
        Figures([_classes(exact)]),
        Table(
            {"pupils": [*(f"{rows:,}" for rows in PUPILS), "all"]} | _parts([*samples, exact], 1),
            "Simulated schools of each size, and the population.",
        ),
        "More pupils measure the floor better, and do not lower it. It is aleatoric uncertainty: noise, for a model "
        "with this input. Only another input, such as the hours of study, could explain some of it.",
    ]
    if setting.images:
        source = f'saved = np.load({setting.images.name!r})\n            images, labels = saved["x_train"], '
        source = f'import numpy as np\n\n            {source}saved["y_train"].ravel()'
    else:
        source = f"images, labels = data.shapes({setting.arguments})"
    divide = f", divide_by={images.divisor}" * (images.divisor > 1)
    return Lesson(
        opening=[
            f"Two classes of equal size sit an exam. Their mean scores are {exact.means.flat[0]:g} and "
            f"{exact.means.flat[1]:g}, with an sd of {exact.sds.flat[0]:g} in each. Over both, the variance is "
            f"{exact.total:g}. You must predict a pupil's score from the class alone. You are marked by the mean "
            "squared error: the average of (prediction - score)²."
        ],
        guess=Guess(
            "With a million pupils and the largest network that you like, how low can the mean squared error go?",
            list(CHOICES),
            band(exact.floor, CHOICES),
            f"The floor is {exact.floor:g}: no function of the class gets under it.",
        ),
        sections=[
            Section("The answer", answer),
            _on_images(images, split, setting, rng),
            _generators(images, split, rng),
            _learning_curve(runs),
        ],
        exercise=f"A generator answers each class with the score of a random pupil from it. Its scores look just "
        f"like real ones. What is its mean squared error, beside the {exact.floor:g} of the class's mean?",
        solution=f"The real score and the generated one vary independently around the same mean, so their variances "
        f"add: {2 * exact.floor:g}. Squared error ranks a perfect generator below a constant, which is why generators "
        "are trained and judged by other measures, such as the likelihood.",
        code=f"""
            {source}
            for split in [
                uq.split_by_label({SCORES}, {str(CLASSES).replace("'", '"')}),
                uq.split_by_label(images, labels{divide}),
            ]:
                print(f"{{split.total:.2f}} = {{split.between:.2f}} + {{split.within:.2f}}")
        """,
        printed="\n".join(f"{s.total:.2f} = {s.between:.2f} + {s.within:.2f}" for s in (exact, split)),
        fits=[runs],
    )


def _parts(splits: list[LabelSplit], decimals: int) -> dict[str, list[str]]:
    return {key: [f"{getattr(s, key):.{decimals}f}" for s in splits] for key in ("total", "between", "within")}


def _by_code(split: LabelSplit, values: Array) -> Array:
    """A value for each label, from the split's order of labels into that of the codes."""
    return values[np.argsort(split.by_label.index.astype(int))]


def _on_images(images: Images, split: LabelSplit, setting: Setting, rng: np.random.Generator) -> Section:
    within = pd.Series(_by_code(split, split.by_label["within"].to_numpy()), images.names)
    means = _by_code(split, split.means).reshape(len(within), -1)
    apart = np.square(means[:, None] - means).sum(axis=2)
    np.fill_diagonal(apart, np.inf)
    nearest_two = np.argsort(apart, axis=1)[:, : min(2, len(within) - 1)]
    neighbours = [
        ", ".join(f"{images.names[k]} ({number(row[k])})" for k in picks)
        for row, picks in zip(apart, nearest_two, strict=True)
    ]
    firsts, some = np.unique(images.codes, return_index=True)[1], spread_out(len(images.codes), MOST_COPIES)
    controls = {
        "as they are": split,
        "labels shuffled": uq.split_by_label(images.pixels, rng.permutation(images.codes), divide_by=images.divisor),
        "copies of one per label": uq.split_by_label(images.rows(firsts)[images.codes[some]], images.codes[some]),
    }
    origin = (
        f"These are the {split.rows:,} images of {setting.images.name}"
        if setting.images
        else f"These {split.rows:,} images are generated here: outlines, each turned, moved and sized at random"
    )
    return Section(
        "The same for images",
        [
            f"{origin}{f', with pixels divided by {images.divisor}' * (images.divisor > 1)}. Summed over the pixels, "
            f"their variance is {number(split.total, 4)} = {number(split.between, 4)} between the labels + "
            f"{number(split.within, 4)} within them. The label explains {split.share:.0%}.",
            Figures([_tiles({"an image": images.rows(firsts), "the mean": means}, images)]),
            Table(
                {
                    "label": images.names,
                    "within": within,
                    "between two of its images": 2 * within,
                    "the means nearest to its mean": neighbours,
                },
                "All are squared distances, summed over the pixels. Two images of one label vary independently, so "
                "their variances add: their squared distance is twice the variance within.",
            ),
            f"The variance within a label is lowest for {within.idxmin()} ({number(within.min())}) and highest for "
            f"{within.idxmax()} ({number(within.max())}). For {(2 * within > apart.min(axis=1)).sum()} of the "
            f"{len(within)} labels, two of its own images lie further apart, on average, than its mean lies from "
            "the nearest other mean. Two controls show what each part measures: shuffled labels leave "
            "little between them, and exact copies leave nothing within.",
            Table({"the images": list(controls)} | _parts(list(controls.values()), 2)),
            "" if setting.images else Note("To see this on MNIST, build the lesson with --images mnist.npz."),
        ],
    )


def _generators(images: Images, split: LabelSplit, rng: np.random.Generator) -> Section:
    count, shares = len(images.names), np.bincount(images.codes) / len(images.codes)
    means, sds = (_by_code(split, values).reshape(count, -1) for values in (split.means, split.sds))
    outputs = {f"network {count}-{units}-{means.shape[1]}": trained(means, shares, units, rng) for units in UNITS}
    errors = {name: images.error(drawn, images.codes) for name, drawn in outputs.items()}
    largest, picks = list(errors)[-1], np.empty_like(images.codes)
    for own in (np.flatnonzero(images.codes == code) for code in range(count)):
        picks[own] = rng.choice(own, len(own))
    errors["each label's mean"] = images.error(means, images.codes)
    errors["a random image of the label"] = sampled = images.error(images.pixels, picks, images.divisor)
    drawn = {
        "network": outputs[largest],
        "mean + noise": means + sds * rng.standard_normal(sds.shape),
        "a real image": images.rows(picks[np.unique(images.codes, return_index=True)[1]]),
    }
    return Section(
        "Why a generator has to sample",
        [
            "A generator is a model that makes new images. Train networks, which are very flexible curves, to paint "
            "the image from its label with the least squared error. The floor is the variance within labels, "
            f"{number(split.floor, 5)}.",
            Table(
                {"model": list(errors), "squared error": [number(error, 5) for error in errors.values()]},
                "Measured on the training images. A network's name gives the sizes of its layers.",
            ),
            Figures(
                [_tiles(drawn, images)],
                caption="What the largest network paints; the mean with independent noise in each pixel; and a random "
                "image of the label, which stands for a perfect generator.",
            ),
            f"The largest network ends {max(0, errors[largest] - split.floor):.3f} above the floor. The nearer a "
            "network comes, the nearer it paints the label's mean, in which all that differs between the images is "
            "blurred. Noise in each pixel does not fix that, because real pixels vary together. To look like the "
            "data a model has to pick whole images at random, and here that takes the squared error to "
            f"{number(sampled, 4)}.",
        ],
    )


def _learning_curve(fit: Fit) -> Section:
    (low, floor, high), best = fit.parameters["E"].quantile(sorted([0.5, *tails(LEVEL)])), fit.model.data["loss"].min()
    return Section(
        "Finding a floor that you cannot see",
        [
            "With a rich input, such as the start of a sentence, no two rows share a label, so there is no variance "
            "within labels to compute. But you can train models of several sizes N on several amounts of data D, and "
            "fit a learning curve to their errors: loss = E + A / N^α + B / D^β. The last two terms vanish as the "
            f"model and the data grow, so E is the floor. Here are {fit.model.rows} simulated training runs.",
            Figures([_runs(fit, (low, high))], "Each line joins the runs of one model size; larger models lie lower."),
            Table(
                {"loss": ["the best run", "the fitted floor", "the true floor"], "value": [best, floor, TRUE_FLOOR]},
                f"The floor's 95% interval runs from {number(low)} to {number(high)}.",
            ),
            f"Even the best run is {number(best - floor, 2)} above the fitted floor. So the floor is an extrapolation: "
            "its interval holds only if the curve keeps its form far beyond the runs. In this simulation it does.",
        ],
    )


def _runs(fit: Fit, floor: tuple[float, float]) -> Picture:
    axes = panel(xlabel="D, the amount of training data", ylabel="loss")
    for _, runs in fit.model.data.groupby("N"):
        axes.plot(runs["D"], runs["loss"], ".-", color=BLUE, linewidth=0.6, markersize=4)
    axes.axhspan(*floor, color=ORANGE, alpha=0.5, linewidth=0, label="the floor E, 95% interval")
    axes.set_xscale("log")
    legend(axes)
    return embed(axes, "The loss of each run against its data, above the fitted floor")


def _classes(split: LabelSplit) -> Picture:
    axes, scores = panel(xlabel="score", ylabel="density"), np.linspace(35, 115, 160)
    for name, mean, sd, tint in zip(
        split.by_label.index, split.means.flat, split.sds.flat, (BLUE, ORANGE), strict=True
    ):
        axes.fill_between(scores, normal_density(scores, mean, sd), color=tint, alpha=0.4, label=f"class {name}")
        axes.vlines(mean, 0, normal_density(mean, mean, sd), INK, linestyles="--", linewidth=1)
    axes.set(yticks=[], ylim=(0, None))
    axes.legend()
    return embed(axes, "The scores of two classes, which overlap widely")


def _tiles(rows: dict[str, Array], images: Images) -> Picture:
    """A column for each label; each of `rows` is (label, pixel)."""
    count = min(MOST_SHOWN, len(images.names))
    figure = new_figure((0.85 * count + 0.4, 0.95 * len(rows) + 0.25))
    grid = figure.subplots(len(rows), count, subplot_kw={"xticks": [], "yticks": [], "frame_on": False})
    low, high = float(images.pixels.min()) / images.divisor, float(images.pixels.max()) / images.divisor
    for line, (title, drawn) in zip(grid, rows.items(), strict=True):
        line[0].set_ylabel(title, fontsize=8)
        for axes, image in zip(line, drawn, strict=False):
            brightness = np.clip((image - low) / (high - low), 0, 1).reshape(images.pixels.shape[1:])
            axes.imshow(brightness, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
    for axes, name in zip(grid[0], images.names, strict=False):
        axes.set_title(short(name, 10), loc="center")
    return embed(figure, f"For each label: {', '.join(rows)}")
