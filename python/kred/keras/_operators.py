"""The operators of `kred.ops` as layers. Each takes a batch of images or volumes, and gives another."""

from collections.abc import Sequence
from typing import Any

import keras

from .. import _checks, _layer_options, _shapes, ops
from .._signature import Shape
from . import _inputs, _tensors

_FORMATS = ("channels_last", "channels_first")


class _Operator(keras.layers.Layer):  # type: ignore[misc]
    """Checks the shapes, and moves the channels to where the operator has them and back."""

    _CHANNEL_AXIS = 1
    _INPUTS: tuple[str, ...] = ("x",)
    # The attributes that the config holds, besides `data_format`.
    _OPTIONS: tuple[str, ...] = ()

    def __init__(self, *, data_format: str | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.data_format = keras.config.image_data_format() if data_format is None else data_format
        if _checks.text(self.data_format, "data_format") not in _FORMATS:
            raise ValueError(f"data_format must be {' or '.join(map(repr, _FORMATS))}, not {data_format!r}")

    def call(self, inputs: Any) -> Any:
        x, *others = _inputs.tensors(inputs, self._INPUTS)
        shape = self.compute_output_shape([tuple(value.shape) for value in (x, *others)])
        dtype = self._result_dtype(x)
        is_complex = dtype.startswith("complex")
        x = x if is_complex else _tensors.operand(x, "x", dtype)
        for place, name in enumerate(self._INPUTS[1:]):
            others[place] = _tensors.operand(
                others[place], name, "float64" if dtype == "complex128" else dtype
            )
        result = self._compute(_move(x, self._own_axis(), self._CHANNEL_AXIS), *others)
        result = _move(result, self._CHANNEL_AXIS, self._own_axis())
        if hasattr(result, "set_shape"):
            # With one length unknown, TensorFlow's graph may lose the rest, which the next layer needs.
            result.set_shape(shape)
        return result if is_complex else keras.ops.cast(result, dtype)

    def compute_output_shape(self, input_shape: Any) -> Shape:
        shape, *others = _inputs.shapes(input_shape, self._INPUTS)
        is_last = self.data_format == "channels_last"
        axes = self._grid_axes(len(shape))
        if len(shape) != axes + 2:
            grid = tuple("TDHW"[4 - axes :])
            wanted = ", ".join(("batch", *grid, "channels") if is_last else ("batch", "channels", *grid))
            raise ValueError(f"x has shape {shape}, but must be ({wanted})")
        channels, lengths = (shape[-1], shape[1:-1]) if is_last else (shape[1], shape[2:])
        try:
            channels, lengths = self._result_lengths(shape[0], channels, lengths, *others)
        except ValueError as error:
            raise ValueError(f"x has shape {shape}, but {error}") from None
        return (shape[0], *lengths, channels) if is_last else (shape[0], channels, *lengths)

    def compute_output_spec(self, inputs: Any) -> Any:
        values = _inputs.tensors(inputs, self._INPUTS)
        shape = self.compute_output_shape([tuple(value.shape) for value in values])
        return keras.KerasTensor(shape, self._result_dtype(values[0]))

    def get_config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("data_format", *self._OPTIONS)}
        return {**super().get_config(), **own}

    def _own_axis(self) -> int:
        return -1 if self.data_format == "channels_last" else 1

    def _result_dtype(self, x: Any) -> str:
        given = keras.backend.standardize_dtype(x.dtype)
        return str(given if given.startswith("complex") else self.compute_dtype)

    def _grid_axes(self, rank: int) -> int:
        return 2

    def _result_lengths(self, batch: Any, channels: Any, grid: Shape, *others: Shape) -> tuple[Any, Shape]:
        """The result's channels and grid. A `ValueError` completes "x has shape ..., but"."""
        raise NotImplementedError

    def _compute(self, x: Any, *others: Any) -> Any:
        raise NotImplementedError


class _Linear(_Operator):
    _OPTIONS: tuple[str, ...] = ("adjoint",)

    def __init__(self, *, adjoint: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.adjoint = _layer_options.flag(adjoint, "adjoint")

    def _run(self, operator: Any, x: Any, *arguments: Any) -> Any:
        return operator.adjoint(x, *arguments) if self.adjoint else operator(x, *arguments)

    def _run_stacked(self, operator: Any, count: int, axis: int, x: Any, *arguments: Any) -> Any:
        """For an operator that gives `count` images along `axis`. Here they are blocks of channels."""
        if self.adjoint:
            return operator.adjoint(keras.ops.stack(keras.ops.split(x, count, 1), axis), *arguments)
        return keras.ops.concatenate(keras.ops.unstack(operator(x, *arguments), count, axis), 1)

    def _stacked_channels(self, count: int, channels: Any) -> Any:
        if channels is None:
            return None
        return _quotient(channels, count) if self.adjoint else channels * count


def _move(x: Any, source: int, destination: int) -> Any:
    """x with its channels moved between axis 1 and axis -1."""
    if source == destination:
        return x
    last = len(x.shape) - 1
    return keras.ops.transpose(x, (0, *range(2, last + 1), 1) if source == 1 else (0, last, *range(1, last)))


def _quotient(channels: Any, count: int) -> Any:
    if channels % count:
        raise ValueError(f"its channels must be a multiple of {count}")
    return channels // count


class Nabla(_Linear):
    """`kred.ops.nabla` on grids of `dim` axes, or with `adjoint` minus the divergence.

    C channels become dim * C: channel k * C + c is component k of the differences of channel c.
    """

    _OPTIONS = ("dim", "spacing", "adjoint")

    def __init__(self, dim: int, spacing: float | Sequence[float] | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.dim, self.spacing = _layer_options.nabla(dim, spacing)

    def _grid_axes(self, rank: int) -> int:
        return self.dim

    def _result_lengths(self, batch: Any, channels: Any, grid: Shape, *others: Shape) -> tuple[Any, Shape]:
        return self._stacked_channels(self.dim, channels), grid

    def _compute(self, x: Any, *others: Any) -> Any:
        return self._run_stacked(ops.nabla, self.dim, 2, x, self.dim, self.spacing)


class Pad(_Linear):
    """`kred.ops.pad` around the grid, or its adjoint. `padding` starts with the last axis of the grid."""

    _OPTIONS = ("padding", "mode", "adjoint")

    def __init__(self, padding: Sequence[int], mode: str, **options: Any) -> None:
        super().__init__(**options)
        self.padding, self.mode = _layer_options.pad(padding, mode)

    def _grid_axes(self, rank: int) -> int:
        return len(self.padding) // 2

    def _result_lengths(self, batch: Any, channels: Any, grid: Shape, *others: Shape) -> tuple[Any, Shape]:
        sign = -1 if self.adjoint else 1
        margins = zip(self.padding[-2::-2], self.padding[::-2], strict=True)
        lengths = [None if n is None else n + sign * sum(own) for n, own in zip(grid, margins, strict=True)]
        if any(isinstance(length, int) and length < 0 for length in lengths):
            raise ValueError(f"that is smaller than the padding {list(self.padding)}")
        return channels, tuple(lengths)

    def _compute(self, x: Any, *others: Any) -> Any:
        return self._run(ops.pad, x, self.padding, self.mode)


class Warp(_Linear):
    """`kred.ops.warp`, or its adjoint in the image. It takes `[x, flow]`.

    The flow has shape (batch, H, W, 2) in either `data_format`.
    """

    _INPUTS = ("x", "flow")

    def _result_lengths(self, batch: Any, channels: Any, grid: Shape, *others: Shape) -> tuple[Any, Shape]:
        [flow] = others
        wanted = (1 if flow[:1] == (1,) else batch, *grid, 2)
        if len(flow) != 4 or any(map(_shapes.differ, flow, wanted)):
            raise ValueError(f"flow has shape {flow}, and must be {(batch, *grid, 2)}")
        return channels, grid

    def _compute(self, x: Any, *others: Any) -> Any:
        return self._run(ops.warp, x, *others)


class Rotate(_Linear):
    """`kred.ops.rotate` by fixed `angles`, in radians, or its adjoint.

    C channels become A * C: channel a * C + c is channel c turned by angles[a].
    """

    _OPTIONS = ("angles", "adjoint")

    def __init__(self, angles: Sequence[float], **options: Any) -> None:
        super().__init__(**options)
        self.angles = _layer_options.angles(angles)

    def _result_lengths(self, batch: Any, channels: Any, grid: Shape, *others: Shape) -> tuple[Any, Shape]:
        return self._stacked_channels(len(self.angles), channels), grid

    def _compute(self, x: Any, *others: Any) -> Any:
        # Plain numbers take the image's framework and dtype.
        return self._run_stacked(ops.rotate, len(self.angles), 1, x, list(self.angles))


class Bayer(_Linear):
    """`kred.ops.bayer`, from three channels to one, or its adjoint, from one to three."""

    _CHANNEL_AXIS = -1
    _OPTIONS = ("pattern", "adjoint")

    def __init__(self, pattern: str, **options: Any) -> None:
        super().__init__(**options)
        self.pattern = _layer_options.bayer(pattern)

    def _result_lengths(self, batch: Any, channels: Any, grid: Shape, *others: Shape) -> tuple[Any, Shape]:
        taken, given = (1, 3) if self.adjoint else (3, 1)
        if channels != taken:
            raise ValueError(f"must have {taken} channel{'s' * (taken > 1)}")
        return given, grid

    def _compute(self, x: Any, *others: Any) -> Any:
        return self._run(ops.bayer, x, self.pattern)


class TrainableActivation(_Operator):
    """`kred.ops.activation`, with one function for each `group` of consecutive channels.

    The input has a batch axis, a channel axis and any others. `weight` has a row for each function.
    """

    _OPTIONS = ("vmin", "vmax", "num_weights", "base_type", "init", "init_scale", "group")

    def __init__(
        self,
        vmin: float,
        vmax: float,
        num_weights: int,
        base_type: str = "rbf",
        init: str = "linear",
        init_scale: float = 1.0,
        group: int = 1,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.vmin, self.vmax, self.num_weights, self.base_type, self.init, self.init_scale, self.group = (
            _layer_options.activation(vmin, vmax, num_weights, base_type, init, init_scale, group)
        )

    def build(self, input_shape: Any) -> None:
        channels = self.compute_output_shape(input_shape)[self._own_axis()]
        start = ops.activation_weights(
            channels // self.group, self.vmin, self.vmax, self.num_weights, self.init, self.init_scale
        )
        # kred computes in float32 at least, so rounding a weight to half precision would only lose digits.
        self.weight = self.add_weight(
            start.shape, lambda shape, dtype: keras.ops.cast(start, dtype), name="weight", autocast=False
        )

    def _grid_axes(self, rank: int) -> int:
        return max(rank - 2, 0)

    def _result_lengths(self, batch: Any, channels: Any, grid: Shape, *others: Shape) -> tuple[Any, Shape]:
        if channels is None:
            raise ValueError("its number of channels must be known")
        functions = _quotient(channels, self.group)
        if hasattr(self, "weight") and functions != self.weight.shape[0]:
            raise ValueError(f"the layer was built for {self.weight.shape[0] * self.group} channels")
        return channels, grid

    def _compute(self, x: Any, *others: Any) -> Any:
        weights = _tensors.operand(self.weight, "weight", self.compute_dtype)
        return ops.activation(x, weights, self.vmin, self.vmax, self.base_type, axis=1)
