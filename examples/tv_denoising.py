"""Denoise a photograph f by minimising |u − f|² / 2 + weight × TV(u), with a primal-dual method.

The solution is checked by its duality gap in plain NumPy, and against scikit-image's.
"""

import math
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from photographs import CREDIT, Array, distance, photograph, psnr, show
from reporting import confirm, parse_options
from skimage.restoration import denoise_tv_chambolle

from kred.ops import nabla

WEIGHT = 0.08
# Any share of the data term's strong convexity, which is 1, may drive the acceleration.
CONVEXITY = 0.5
THEIR_STEPS, EXACT_STEPS = 500, 1000


def primal_dual(f: Array) -> Iterator[tuple[Array, Array]]:
    """The image and the dual field after each step of Chambolle and Pock's accelerated method.

    The next step overwrites both.
    """
    u, ahead, change = f.copy(), f.copy(), np.empty_like(f)
    p = np.zeros((2, *f.shape), f.dtype)
    slopes = np.empty_like(p)
    # The product of the two step sizes stays at 1 / 8, and |nabla|² is below 8.
    tau = 1.0
    while True:
        # Ascend in p, by a step of 1 / (8 tau), and project each point's vector onto a disc.
        p += nabla(ahead, spacing=8 * tau, out=slopes)
        np.sqrt(np.einsum("kij,kij->ij", p, p, out=change), out=change)
        p *= np.divide(WEIGHT, np.maximum(change, WEIGHT, out=change), out=change)

        # Descend in u, implicitly in the data term.
        np.subtract(f, nabla.adjoint(p, out=change), out=change)
        change -= u
        change *= tau / (1 + tau)
        u += change

        theta = 1 / math.sqrt(1 + 2 * CONVEXITY * tau)
        tau *= theta
        np.add(u, np.multiply(change, theta, out=change), out=ahead)
        yield u, p


def denoise(f: Array, steps: int) -> tuple[Array, Array]:
    return next(islice(primal_dual(f), steps - 1, None))


def by_scikit_image(f: Array, steps: int) -> Array:
    # Its weight multiplies the total variation too. With eps=0 it takes every step.
    return np.asarray(denoise_tv_chambolle(f, WEIGHT, eps=0, max_num_iter=steps))


def error_bound(f: Array, u: Array, p: Array) -> float:
    """How far u can be from the minimiser, as a root mean square. It comes from the duality gap."""
    across, down = np.diff(u, axis=1, append=u[:, -1:]), np.diff(u, axis=0, append=u[-1:])
    primal = np.square(u - f).sum() / 2 + WEIGHT * np.hypot(across, down).sum()
    p = p / np.maximum(np.hypot(*p) / WEIGHT, 1)
    divergence = np.diff(p[0, :, :-1], axis=1, prepend=0, append=0)
    divergence += np.diff(p[1, :-1], axis=0, prepend=0, append=0)
    dual = (np.square(f).sum() - np.square(f + divergence).sum()) / 2
    return math.sqrt(2 * (primal - dual) / f.size)


def minimiser(f: Array) -> tuple[Array, float]:
    """The solution in float64, and a bound on its error."""
    wide = f.astype(np.float64)
    u, p = denoise(wide, EXACT_STEPS)
    return u, error_bound(wide, u, p)


def errors_down_to(f: Array, exact: Array, wanted: float) -> list[float]:
    """The error after each step, up to the first that is within `wanted`."""
    errors = []
    for u, _ in islice(primal_dual(f), EXACT_STEPS):
        errors.append(distance(u, exact))
        if errors[-1] <= wanted:
            break
    return errors


def draw(images: list[Array], ours: list[float], theirs: dict[int, float], path: Path) -> None:
    clean, noisy, denoised = images
    figure = Figure(figsize=(11, 3.1), layout="constrained")
    left, middle, curve = figure.subplots(1, 3, width_ratios=[3, 3, 2])
    show(left, noisy, f"With noise: {psnr(noisy, clean):.1f} dB")
    show(middle, denoised, f"Denoised: {psnr(denoised, clean):.1f} dB")
    left.set_xlabel(CREDIT, fontsize=8)
    curve.loglog(range(1, len(ours) + 1), ours, color="C0", label="Primal-dual, on kred")
    curve.loglog(list(theirs), list(theirs.values()), ".-", color="0.4", label="scikit-image")
    curve.set(title="Distance to the minimiser", xlabel="Step")
    curve.legend(frameon=False, fontsize=8, loc="lower left")
    figure.savefig(path, dpi=90)


def main() -> None:
    options = parse_options(__doc__, "tv_denoising.png")
    clean, noisy = photograph(4 if options.quick else 1)
    print(f"Total-variation denoising of {noisy.shape[0]} × {noisy.shape[1]} pixels, with weight {WEIGHT}")
    exact, bound = minimiser(noisy)

    start = time.perf_counter()
    their_image = by_scikit_image(noisy, THEIR_STEPS)
    their_seconds, their_error = time.perf_counter() - start, distance(their_image, exact)
    errors = errors_down_to(noisy, exact, their_error)
    start = time.perf_counter()
    image = denoise(noisy, len(errors))[0]
    seconds, error = time.perf_counter() - start, distance(image, exact)
    print(f"  {f'scikit-image, {THEIR_STEPS} steps':<46}{their_seconds:7.3f} s, error {their_error:.1e}")
    print(f"  {f'kred, {len(errors)} steps':<46}{seconds:7.3f} s, error {error:.1e}")

    confirm(f"by its duality gap, the solution is within {bound:.0e} of the minimiser", bound < 1e-4)
    confirm(f"scikit-image's is within {their_error:.0e} of it", their_error < 1e-3)
    is_sooner = error <= their_error and len(errors) < THEIR_STEPS / 3
    confirm("the same accuracy takes less than a third of the steps", is_sooner)
    theirs = {steps: distance(by_scikit_image(noisy, steps), exact) for steps in (1, 3, 10, 30, 100)}
    draw([clean, noisy, image], errors, theirs | {THEIR_STEPS: their_error}, options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
