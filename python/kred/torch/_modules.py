"""The operators of `kred.ops` as modules. They take and give the operators' own shapes."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import _checks, _layer_options, ops


class _Module(torch.nn.Module):  # type: ignore[misc]
    # The attributes that `repr` shows.
    _OPTIONS: tuple[str, ...] = ()

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self._OPTIONS)


class _Linear(_Module):
    _OPTIONS: tuple[str, ...] = ("adjoint",)

    def __init__(self, *, adjoint: bool = False) -> None:
        super().__init__()
        self.adjoint = _layer_options.flag(adjoint, "adjoint")

    def _run(self, operator: Any, x: Any, *arguments: Any) -> Any:
        return operator.adjoint(x, *arguments) if self.adjoint else operator(x, *arguments)


class Nabla(_Linear):
    """`kred.ops.nabla` along the last `dim` axes, or with `adjoint` minus the divergence."""

    _OPTIONS = ("dim", "spacing", "adjoint")

    def __init__(
        self, dim: int, spacing: float | Sequence[float] | None = None, *, adjoint: bool = False
    ) -> None:
        super().__init__(adjoint=adjoint)
        self.dim, self.spacing = _layer_options.nabla(dim, spacing)

    def forward(self, x: Any) -> Any:
        return self._run(ops.nabla, x, self.dim, self.spacing)


class Pad(_Linear):
    """`kred.ops.pad`, or its adjoint, which adds the margins back onto the points that they copy."""

    _OPTIONS = ("padding", "mode", "adjoint")

    def __init__(self, padding: Sequence[int], mode: str, *, adjoint: bool = False) -> None:
        super().__init__(adjoint=adjoint)
        self.padding, self.mode = _layer_options.pad(padding, mode)

    def forward(self, x: Any) -> Any:
        return self._run(ops.pad, x, self.padding, self.mode)


class Warp(_Linear):
    """`kred.ops.warp`, or its adjoint in the image. It is called with the image and the flow."""

    def forward(self, x: Any, flow: Any) -> Any:
        return self._run(ops.warp, x, flow)


class Rotate(_Linear):
    """`kred.ops.rotate`, or its adjoint in the filters. `angles` is trained if it is a `Parameter`."""

    def __init__(self, angles: Any, *, adjoint: bool = False) -> None:
        super().__init__(adjoint=adjoint)
        is_tensor = isinstance(angles, torch.Tensor)
        if not is_tensor or not angles.is_meta:
            values = _layer_options.angles(angles.tolist() if is_tensor else angles)
        if isinstance(angles, torch.nn.Parameter):
            self.angles = angles
        else:
            self.register_buffer("angles", angles.detach().clone() if is_tensor else torch.tensor(values))

    def forward(self, filters: Any) -> Any:
        return self._run(ops.rotate, filters, self.angles)


class Bayer(_Linear):
    """`kred.ops.bayer`, or its adjoint. The colours are on the last axis."""

    _OPTIONS = ("pattern", "adjoint")

    def __init__(self, pattern: str, *, adjoint: bool = False) -> None:
        super().__init__(adjoint=adjoint)
        self.pattern = _layer_options.bayer(pattern)

    def forward(self, x: Any) -> Any:
        return self._run(ops.bayer, x, self.pattern)


class TrainableActivation(_Module):
    """`kred.ops.activation`, with a `weight` of shape (num_channels, num_weights).

    The input has shape (N, num_channels * group, ...), and `group` consecutive channels share a function.
    """

    _OPTIONS = ("num_channels", "vmin", "vmax", "num_weights", "base_type", "init", "init_scale", "group")

    def __init__(
        self,
        num_channels: int,
        vmin: float,
        vmax: float,
        num_weights: int,
        base_type: str = "rbf",
        init: str = "linear",
        init_scale: float = 1.0,
        group: int = 1,
    ) -> None:
        super().__init__()
        self.num_channels = _checks.integer(num_channels, "num_channels", 1, _checks.MAX_WIDTH)
        self.vmin, self.vmax, self.num_weights, self.base_type, self.init, self.init_scale, self.group = (
            _layer_options.activation(vmin, vmax, num_weights, base_type, init, init_scale, group)
        )
        self.weight = torch.nn.Parameter(torch.empty(self.num_channels, self.num_weights))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        row = ops.activation_weights(1, self.vmin, self.vmax, self.num_weights, self.init, self.init_scale)
        with torch.no_grad():
            self.weight.copy_(torch.from_numpy(row))

    def forward(self, x: Any) -> Any:
        if not isinstance(x, torch.Tensor):
            raise TypeError(f"x must be a tensor, not {_checks.type_name(x)}")
        channels = self.num_channels * self.group
        if x.dim() < 2 or x.shape[1] != channels:
            raise ValueError(
                f"x has shape {tuple(x.shape)}, but must be (N, {channels}, ...), "
                f"as num_channels is {self.num_channels} and group is {self.group}"
            )
        return ops.activation(x, self.weight, self.vmin, self.vmax, self.base_type, axis=1)
