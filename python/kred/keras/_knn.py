"""A layer that finds nearest neighbours."""

from collections.abc import Mapping
from typing import Any

import keras

from .. import _checks, _kernel
from .._signature import Shape
from . import _clouds, _inputs, _tensors

_NAMES = ("queries", "points")


class KNN(keras.layers.Layer):  # type: ignore[misc]
    """The Euclidean distances from each query to its `k` nearest points, ascending, and their indices.

    It takes `[queries, points]`, of shapes (batch..., M, D) and (batch..., N, D), or one cloud that is both.
    Each result has shape (batch..., M, k). The distances are differentiable.
    """

    def __init__(self, k: int, **options: Any) -> None:
        super().__init__(**options)
        self.k = _checks.integer(k, "k", 1, _checks.MAX_WIDTH)

    def call(self, inputs: Any) -> tuple[Any, Any]:
        queries, points = (
            _tensors.operand(cloud, name, self.compute_dtype)
            for cloud, name in zip(_read(inputs), _NAMES, strict=True)
        )
        width = self._match(tuple(queries.shape), tuple(points.shape))[1]
        aliases = [f"queries=Vi({width})", f"points=Vj({width})"]
        nearest = _kernel.compile("SqDist(queries, points)", aliases, "KMin_ArgKMin", k=self.k)
        squares, indices = nearest(queries, points)
        # kred's root has slope 0 at 0, where the back end's would give a point's own distance a NaN gradient.
        distances = _kernel.compile("Sqrt(squares)", [f"squares=Vi({self.k})"])(squares)
        return keras.ops.cast(distances, self.compute_dtype), keras.ops.cast(indices, _tensors.INDEX)

    def compute_output_shape(self, input_shape: Any) -> tuple[Shape, Shape]:
        pair = [input_shape] * 2 if _inputs.is_shape(input_shape) else input_shape
        queries, points = _inputs.shapes(pair, _NAMES)
        shape = (*self._match(queries, points)[0], queries[-2], self.k)
        return shape, shape

    def compute_output_spec(self, inputs: Any) -> tuple[Any, Any]:
        shape = self.compute_output_shape([cloud.shape for cloud in _read(inputs)])[0]
        return keras.KerasTensor(shape, self.compute_dtype), keras.KerasTensor(shape, _tensors.INDEX)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "k": self.k}

    def _match(self, queries: Shape, points: Shape) -> tuple[Shape, Any]:
        shared = _clouds.match(queries, points, _NAMES)
        if isinstance(points[-2], int) and points[-2] < self.k:
            raise ValueError(f"points has shape {points}, but k is {self.k}, which needs as many points")
        return shared


def _read(inputs: Any) -> list[Any]:
    return _inputs.tensors(inputs if isinstance(inputs, (list, tuple, Mapping)) else [inputs] * 2, _NAMES)
