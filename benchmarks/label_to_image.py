"""Train networks from a label to its image, and set their error beside the floor that the split by label gives.

python benchmarks/label_to_image.py mnist.npz
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np

import bayes_uq as uq
from bayes_uq.arrays import blocks
from bayes_uq.io.tables.images import read_images

NETWORKS = [((256,), 10), ((1024, 1024), 30)]  # hidden widths, and passes through the images
BATCH = 600
RATE = 0.003
BRIGHTEST = 255


def forward(layers):
    """Each layer's values for each one-hot label, with ReLU units. Images that share a label share all this."""
    values = [np.eye(len(layers[0][0]), dtype=np.float32)]
    for depth, (weights, biases) in enumerate(layers, 1):
        out = values[-1] @ weights + biases
        values.append(out if depth == len(layers) else np.maximum(out, 0))
    return values


def gradients(layers, images, codes):
    """Of the batch's mean squared error, for each array in `layers` in turn."""
    *values, drawn = forward(layers)
    slope, found = values[0][codes].T @ (drawn[codes] - images) * (2 / len(codes)), []
    for (weights, _), inputs in zip(layers[::-1], values[::-1], strict=True):
        found = [inputs.T @ slope, slope.sum(axis=0), *found]
        slope = slope @ weights.T * (inputs > 0)
    return found


def trained_error(images, labels, hidden, passes, seed=0):
    """The mean squared error on the training images, summed over pixels, after training by Adam."""
    rng, images = np.random.default_rng(seed), images.reshape(len(images), -1)
    codes = np.unique(labels, return_inverse=True)[1].ravel()
    layers = [
        (rng.standard_normal((a, b), np.float32) / a**0.5, np.zeros(b, np.float32))
        for a, b in pairwise([int(codes.max()) + 1, *hidden, images.shape[1]])
    ]
    states = [(array, np.zeros_like(array), np.zeros_like(array)) for layer in layers for array in layer]
    batches = [
        rows for _ in range(passes) for rows in np.array_split(rng.permutation(len(codes)), -(-len(codes) // BATCH))
    ]
    for step, rows in enumerate(batches, 1):
        rate = RATE * (1 - (step - 1) / len(batches)) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        slopes = gradients(layers, images[rows] / np.float32(BRIGHTEST), codes[rows])
        for (array, mean, square), slope in zip(states, slopes, strict=True):
            mean += 0.1 * (slope + 1e-15 - mean)  # the nudge keeps a dead unit's means out of slow subnormal numbers
            square += 0.001 * (slope * slope - square)
            array -= rate * mean / (np.sqrt(square) + 1e-8)
    drawn = forward(layers)[-1].astype(float)
    squares = (np.square(images[rows] / BRIGHTEST - drawn[codes[rows]]).sum() for rows in blocks(*images.shape))
    return sum(squares) / len(codes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a .npz file with x_train (bytes) and y_train")
    images, labels = read_images(parser.parse_args().images)
    split = uq.split_by_label(images, labels, divide_by=BRIGHTEST)
    print(f"total {split.total:.3f} = between {split.between:.3f} + within {split.within:.3f}, the floor")
    for hidden, passes in NETWORKS:
        error = trained_error(images, labels, hidden, passes)
        shape = "-".join(map(str, [len(split.by_label), *hidden, images[0].size]))
        print(f"{shape}, {passes} passes: {error:.4f}, which is {error - split.floor:+.4f} from the floor", flush=True)


if __name__ == "__main__":
    main()
