"""scikit-image's total-variation denoiser, which takes a fixed number of steps."""

from functools import partial

from ..cases import Array
from ..grid_cases import denoising_example
from ..search import Run


def denoising(noisy: Array, steps: int) -> Run:
    return partial(denoising_example().by_scikit_image, noisy, steps)
