"""Carry a ring of points onto two discs by optimal transport, with one function, in three frameworks.

PyTorch, JAX and TensorFlow each compile or differentiate the function in their own way. Their costs and
gradients are checked against each other, and against a dense plan in NumPy.
"""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import tensorflow as tf
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from reporting import confirm, parse_options, timed
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

import kred

Array = NDArray[Any]
Tensor = Any
# Gives the cost and its gradient for the source's points.
Job = Callable[[Array, Array], tuple[Any, Any]]

# The temperature falls from the size of the scene to a blur of 0.015, with one iteration at each value.
TEMPERATURES = np.geomspace(0.1, 0.015**2, 40).tolist()
# Two soft minima for each temperature, and one at the end that also has a backward pass.
SWEEPS = 2 * len(TEMPERATURES) + 2


def soft_minimum(temperature: float, x: Tensor, y: Tensor, potential: Tensor) -> Tensor:
    """For each point of x, a smooth minimum over y of |x − y|² / 2 less y's potential."""
    gains = kred.Vj(potential) - kred.Vi(x).sqdist(kred.Vj(y)) / 2
    return -temperature * ((gains / temperature).logsumexp(1) - math.log(y.shape[0]))


def transport_cost(x: Tensor, y: Tensor, stop_gradient: Callable[[Tensor], Tensor]) -> Tensor:
    """The entropic cost of carrying x onto y. At optimal potentials, only the last step needs a gradient."""
    fixed, of_y = stop_gradient(x), 0 * y[:, :1]
    for t in TEMPERATURES:
        of_y = soft_minimum(t, y, fixed, soft_minimum(t, fixed, y, of_y))
    of_x = soft_minimum(TEMPERATURES[-1], x, y, of_y)
    return (kred.Vj(of_x).mean(1) + kred.Vj(of_y).mean(1))[0, 0]


def in_pytorch(source: Array, target: Array) -> tuple[Any, Any]:
    x = torch.from_numpy(source).requires_grad_()
    cost = transport_cost(x, torch.from_numpy(target), torch.detach)
    cost.backward()
    return cost.detach(), x.grad


def in_jax(x: Tensor, y: Tensor) -> tuple[Any, Any]:
    cost, gradient = jax.value_and_grad(transport_cost)(x, y, jax.lax.stop_gradient)
    return cost, gradient


def in_tensorflow(x: Tensor, y: Tensor) -> tuple[Any, Any]:
    with tf.GradientTape() as tape:
        tape.watch(x)
        cost = transport_cost(x, y, tf.stop_gradient)
    return cost, tape.gradient(cost, x)


JOBS: dict[str, Job] = {
    "PyTorch": in_pytorch,
    "JAX": jax.jit(in_jax),
    "TensorFlow": tf.function(in_tensorflow, autograph=False),
}


def in_dense_numpy(x: Array, y: Array) -> tuple[Any, Any]:
    """The same iteration in float64. The gradient has a closed form, in the mean of each point's targets."""
    costs, of_y = cdist(x, y, "sqeuclidean") / 2, np.zeros(len(y))
    for t in TEMPERATURES:
        of_x = -t * logsumexp((of_y - costs) / t, 1, 1 / len(y))
        of_y = -t * logsumexp((of_x - costs.T) / t, 1, 1 / len(x))
    exponents = (of_y - costs) / t
    cost = of_y.mean() - t * logsumexp(exponents, 1, 1 / len(y)).mean()
    return cost, (x - softmax(exponents, 1) @ y) / len(x)


def run(job: Job, x: Array, y: Array) -> tuple[float, Array]:
    """The cost, and where each point of x goes."""
    cost, gradient = job(x, y)
    return float(cost), x - len(x) * np.asarray(gradient)


def gap(first: tuple[float, Array], second: tuple[float, Array]) -> float:
    return max(abs(first[0] - second[0]), float(abs(first[1] - second[1]).max()))


def shapes(count: int) -> tuple[Array, Array]:
    """Points spread evenly over a ring, in order of angle, and over two discs."""
    rng = np.random.default_rng(0)
    turns = np.exp(2j * np.pi * np.arange(count) / count)
    ring = 0.25 + 0.5j + turns * np.sqrt(rng.uniform(0.12**2, 0.2**2, count))
    discs = 0.78 + rng.choice([0.25j, 0.75j], count) + 0.17 * turns * np.sqrt(rng.random(count))
    x, y = (np.stack([cloud.real, cloud.imag], 1).astype(np.float32) for cloud in (ring, discs))
    return x, y


def draw(x: Array, y: Array, results: dict[str, tuple[float, Array]], path: Path) -> None:
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    style = {"s": 4000 / len(x), "linewidths": 0}
    for axes, (name, (cost, ends)) in zip(figure.subplots(1, len(results)), results.items(), strict=True):
        axes.scatter(*y.T, c="0.75", **style)
        for cloud in x, ends:
            axes.scatter(*cloud.T, c=np.arange(len(x)), cmap="hsv", **style)
        axes.set(title=f"{name}: cost {cost:.5f}", xlim=(0, 1), ylim=(0, 1), aspect=1, xticks=[], yticks=[])
    figure.savefig(path, dpi=90)


def main() -> None:
    options = parse_options(__doc__, "transport_anywhere.png")
    x, y = shapes(400 if options.quick else 5000)
    print(f"Optimal transport between clouds of {len(x):,} points")
    results = {}
    for name, job in JOBS.items():
        for label in f"{name}, with compilation", name:
            with timed(label, SWEEPS * len(x) * len(y)):
                results[name] = run(job, x, y)
    for name in "JAX", "TensorFlow":
        error = gap(results[name], results["PyTorch"])
        confirm(f"the cost and the moves in {name} are PyTorch's, to {error:.0e}", error < 1e-4)
    few = shapes(400)
    error = gap(run(in_pytorch, *few), run(in_dense_numpy, *few))
    confirm(f"on 400 points, they are those of dense NumPy, to {error:.0e}", error < 1e-4)
    draw(x, y, results, options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
