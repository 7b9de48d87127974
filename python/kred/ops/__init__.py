"""Operators on images and volumes. Each is a formula, and the compiler derives its adjoint."""

from .. import _frameworks
from ._activation import activation, activation_weights
from ._differences import nabla, nabla2
from ._linear import Linear, linear
from ._sampling import bayer, pad, rotate, warp

__all__ = [
    "Linear",
    "activation",
    "activation_weights",
    "bayer",
    "linear",
    "nabla",
    "nabla2",
    "pad",
    "rotate",
    "warp",
]

_frameworks.hide_from_autograph(Linear, activation)
