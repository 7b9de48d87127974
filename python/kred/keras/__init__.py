"""Layers and a loss for Keras 3, on its TensorFlow, JAX and torch back ends.

Importing it registers them, so `import kred.keras` must precede `keras.saving.load_model`.
"""

import keras

from .._frameworks import require_version

# Keras 2 has no `__version__` in some of its builds.
require_version("Keras", getattr(keras, "__version__", "2"), (3, 10))

from ._kernel_layer import KernelLayer  # noqa: E402
from ._knn import KNN  # noqa: E402
from ._operators import Bayer, Nabla, Pad, Rotate, TrainableActivation, Warp  # noqa: E402
from ._sinkhorn import SinkhornLoss  # noqa: E402

__all__ = [
    "KNN",
    "Bayer",
    "KernelLayer",
    "Nabla",
    "Pad",
    "Rotate",
    "SinkhornLoss",
    "TrainableActivation",
    "Warp",
]

for _public in KNN, Bayer, KernelLayer, Nabla, Pad, Rotate, SinkhornLoss, TrainableActivation, Warp:
    # Saved models name the module, so it must be the public one.
    _public.__module__ = __name__
    keras.saving.register_keras_serializable("kred")(_public)
