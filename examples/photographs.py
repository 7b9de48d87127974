"""The photograph that the denoising examples share. scikit-learn ships it, as china.jpg."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_sample_image

Array = NDArray[Any]

CREDIT = "Photograph by danielbuechele on Flickr, CC BY 2.0"
NOISE = 0.1
GREY = np.array([0.299, 0.587, 0.114], np.float32)


def photograph(stride: int = 1) -> tuple[Array, Array]:
    """The photograph in greys from 0 to 1, and a copy with Gaussian noise."""
    clean = load_sample_image("china.jpg")[::stride, ::stride] @ GREY / 255
    return clean, clean + NOISE * np.random.default_rng(0).standard_normal(clean.shape, np.float32)


def distance(image: Array, other: Array) -> float:
    """The root mean square of the difference."""
    return float(np.sqrt(np.square(image - other, dtype=np.float64).mean()))


def psnr(image: Array, clean: Array) -> float:
    return float(-20 * np.log10(distance(image, clean)))


def show(axes: Any, image: Array, title: str) -> None:
    axes.imshow(image, cmap="gray", vmin=0, vmax=1)
    axes.set(title=title, xticks=[], yticks=[])
