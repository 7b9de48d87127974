"""Train a Keras model to turn Gaussian noise into a spiral, with the Sinkhorn divergence as its loss.

KERAS_BACKEND chooses the back end. The samples are checked by an exact optimal assignment, and the saved
model against the trained one.
"""

import tempfile
from pathlib import Path
from typing import Any

import keras
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from reporting import confirm, parse_options, timed
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import kred
import kred.keras

Array = NDArray[Any]

CENTRES = 200
ITERATIONS = 20
# Four soft minima for each iteration, at the start and at the end, where two have a backward pass.
SWEEPS = 4 * (ITERATIONS + 2) + 2
BATCHES = 10

rng = np.random.default_rng(0)


def noise(count: int) -> Array:
    return rng.standard_normal((count, 2), np.float32) / 2


def spiral(count: int) -> Array:
    radius = np.sqrt(rng.uniform(0.02, 1, count))
    arm = radius[:, None] * np.stack([np.cos(10 * radius), np.sin(10 * radius)], 1)
    return np.asarray(arm + 0.03 * rng.standard_normal((count, 2)), np.float32)


def make_model() -> Any:
    """Each point goes to an average of learnt places, weighted by its nearness to their learnt centres."""
    blend = kred.compile(
        "-Exp(sharpness) * SqDist(x, centres)",
        ["x=Vi(2)", "centres=Vj(2)", "places=Vj(2)", "sharpness=Pm(1)"],
        "SumSoftMaxWeight",
        weight="places",
    )
    start = noise(CENTRES)
    layer = kred.keras.KernelLayer(blend, {"centres": start, "places": start, "sharpness": 4.0})
    return keras.Sequential([keras.Input((2,)), layer])


def exact_cost(x: Array, y: Array) -> float:
    costs = cdist(x, y, "sqeuclidean") / 2
    return float(costs[linear_sum_assignment(costs)].mean())


def draw(source: Array, samples: Array, target: Array, losses: list[float], path: Path) -> None:
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    *clouds, curve = figure.subplots(1, 3)
    style = {"s": 2, "linewidths": 0}
    for axes, points, title in zip(clouds, [source, samples], ["Noise", "The model's samples"], strict=True):
        axes.scatter(*target.T, c="0.75", **style)
        axes.scatter(*points.T, c=np.arctan2(*source.T), cmap="hsv", **style)
        axes.set(title=title, xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), aspect=1, xticks=[], yticks=[])
    curve.semilogy(range(1, len(losses) + 1), losses, ".-", color="0.2")
    curve.set(title="Sinkhorn divergence", xlabel="Epoch")
    figure.savefig(path, dpi=90)


def main() -> None:
    options = parse_options(__doc__, "keras_sinkhorn.png")
    size, epochs = (300, 5) if options.quick else (1000, 20)
    print(
        f"{epochs * BATCHES} steps on batches of {size:,} points, on the {keras.backend.backend()} back end"
    )
    keras.utils.set_random_seed(0)
    model = make_model()
    rate = keras.optimizers.schedules.CosineDecay(0.03, epochs * BATCHES)
    model.compile(keras.optimizers.Adam(rate), kred.keras.SinkhornLoss(0.03, ITERATIONS))
    # A batch is one cloud, so the loss does not pair a row of the inputs with that row of the targets.
    inputs, targets = noise(BATCHES * size), spiral(BATCHES * size)
    with timed("Training, with compilation", epochs * BATCHES * SWEEPS * size**2):
        losses = model.fit(inputs, targets, batch_size=size, epochs=epochs, verbose=0).history["loss"]
    confirm(f"the loss falls from {losses[0]:.4f} to {losses[-1]:.4f}", losses[-1] < losses[0] / 2)

    source, target = noise(5000), spiral(5000)
    samples = model.predict_on_batch(source)
    before, after, least = (exact_cost(x[:1000], target[:1000]) for x in (source, samples, spiral(1000)))
    confirm(
        f"the exact cost falls from {before:.4f} to {after:.4f}; two true samples are {least:.4f} apart",
        after < before / 2,
    )
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "spiral.keras"))
        loaded = keras.saving.load_model(Path(folder, "spiral.keras"))
    confirm(
        "the saved model gives the same samples", np.array_equal(loaded.predict_on_batch(source), samples)
    )
    draw(source, samples, target, losses, options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
