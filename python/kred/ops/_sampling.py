"""Operators that read an image at other places."""

from collections.abc import Sequence
from typing import Any

from .. import _checks
from .._grid import gather, index, stack, where
from .._grid._evaluate import Shape
from .._lazy import _operands
from ._linear import describe, differs, lengths, linear, mismatches, pure

_BOUNDARIES = {
    **{name: name for name in ("symmetric", "reflect", "clamp", "wrap", "zero")},
    "replicate": "clamp",
    "edge": "clamp",
    "circular": "wrap",
    "constant": "zero",
}
_PATTERNS = ("BGGR", "RGGB", "GBRG", "GRBG")


def _require(shape: Shape, name: str, axes: Sequence[Any]) -> None:
    """Refuse a shape that does not end in these axes: names, or lengths."""
    pairs = zip(shape[::-1], axes[::-1], strict=False)
    if len(shape) < len(axes) or any(mismatches(*pair, f"{name} has the wrong shape") for pair in pairs):
        wanted = ", ".join(str(axis) if isinstance(axis, (int, str)) else "?" for axis in axes)
        raise ValueError(f"{name} has shape {describe(shape)}, but must be (..., {wanted})")


def _real(value: Any, name: str) -> Any:
    array, is_complex = _operands.array(value, name)
    if is_complex:
        raise TypeError(f"{name} is complex, but must be real")
    return array


def _margins(shape: Shape, name: str, padding: Any) -> list[tuple[int, int]]:
    """What comes before and after each axis, in the array's order."""
    if isinstance(padding, (str, bytes)) or not hasattr(padding, "__len__"):
        raise TypeError(f"padding must be a list of 4 or 6 integers, not {_checks.type_name(padding)}")
    sizes = [_checks.integer(size, f"padding[{place}]", 0, 2**40) for place, size in enumerate(padding)]
    if len(sizes) not in (4, 6):
        raise ValueError(
            f"padding must be [W0, W1, H0, H1] or [W0, W1, H0, H1, D0, D1], not {len(sizes)} numbers"
        )
    _require(shape, name, "DHW"[-len(sizes) // 2 :])
    return list(zip(sizes[::2], sizes[1::2], strict=True))[::-1]


def _unpadded(shape: Shape, padding: Any, mode: str) -> Shape:
    margins = _margins(shape, "y", padding)
    grid = [length - sum(own) for length, own in zip(shape[-len(margins) :], margins, strict=True)]
    if any(type(length) is int and length < 0 for length in grid):
        raise ValueError(f"y has shape {describe(shape)}, which is smaller than the padding")
    return (*shape[: -len(margins)], *grid)


@pure(_unpadded)
def pad(x: Any, padding: Sequence[int], mode: str) -> Any:
    """x with `padding` = [W0, W1, H0, H1] or [W0, W1, H0, H1, D0, D1] more points around its last axes.

    `mode` is "symmetric", "reflect", "replicate", "wrap" or "zero".
    """
    if _checks.text(mode, "mode") not in _BOUNDARIES:
        raise ValueError(f"mode must be one of {', '.join(map(repr, _BOUNDARIES))}, not {mode!r}")
    shape = lengths(x)
    margins = _margins(shape, "x", padding)
    axes = list(zip(shape[-len(margins) :], margins, strict=True))
    if _BOUNDARIES[mode] != "zero" and any(type(n) is int and n == 0 and sum(own) for n, own in axes):
        raise ValueError(f"x has shape {describe(shape)}, and mode {mode!r} cannot extend an empty axis")
    point = index([length + sum(own) for length, own in axes])
    return gather(x, [i.shift(-own[0]) for i, own in zip(point, margins, strict=True)], _BOUNDARIES[mode])


def _bilinear(x: Any, leading: tuple[Any, ...], row: Any, column: Any, down: Any, right: Any) -> Any:
    """x at (row + down, column + right). The indices stay apart, so that they cost no digits."""
    top, left = row + down.floor_index(), column + right.floor_index()
    v, u = down - down.floor(), right - right.floor()
    upper, lower = (
        (1 - u) * gather(x, (*leading, line, left)) + u * gather(x, (*leading, line, left + 1))
        for line in (top, top + 1)
    )
    return (1 - v) * upper + v * lower


@linear
def warp(x: Any, flow: Any) -> Any:
    """x, of shape (S, C, H, W), sampled bilinearly at (row + flow[..., 1], column + flow[..., 0]).

    `flow` has shape (S, H, W, 2) and is in pixels. Outside the image, x is 0. There may be any number of
    axes in the place of S, and with a flow of shape (H, W, 2) x needs no C either.
    """
    shape, flow = lengths(x), _real(flow, "flow")
    _require(shape, "the image", "HW" if len(flow.shape) <= 3 else "CHW")
    _require(lengths(flow), "flow", (*shape[-2:], 2))
    if len(flow.shape) > 3:
        samples = zip(shape[-4::-1], lengths(flow)[-4::-1], strict=False)
        if len(flow.shape) > len(shape) or any(differs(b, a) and differs(b, 1) for a, b in samples):
            raise ValueError(
                f"flow has shape {describe(lengths(flow))}, but must be (S, H, W, 2) for an image of shape "
                f"(S, C, H, W), which is {describe(shape)}"
            )
        flow = flow[..., None, :, :, :]
    row, column = index(shape[-2:])
    step = gather(flow, (row, column), features=True)
    return _bilinear(x, (), row, column, step[1], step[0])


def _unrotated(shape: Shape, angles: Any) -> Shape:
    _require(shape, "y", "AFHW")
    return (*shape[:-4], *shape[-3:])


@linear(input_shape=_unrotated)
def rotate(filters: Any, angles: Any) -> Any:
    """Each filter turned by each angle, in radians: (S, F, H, W) and (A,) to (S, A, F, H, W).

    The centre is (H // 2, W // 2). Samples are bilinear, and 0 outside the filter.
    """
    shape, count = lengths(filters), lengths(_real(angles, "angles"))
    _require(shape, "filters", "FHW")
    if len(count) != 1:
        raise ValueError(f"angles has shape {describe(count)}, but must have one axis")
    turn, own, row, column = index((*count, *shape[-3:]))
    angle = gather(angles, (turn,))
    cos, sin = angle.cos(), angle.sin()
    middle, centre = row.size // 2, column.size // 2
    a, b = column - centre, middle - row
    return _bilinear(filters, (own,), middle, centre, a * sin - b * cos, a * cos + b * sin)


def _coloured(shape: Shape, pattern: str) -> Shape:
    _require(shape, "y", ("H", "W", 1))
    return (*shape[:-1], 3)


@pure(_coloured)
def bayer(x: Any, pattern: str) -> Any:
    """The colour that a Bayer filter keeps of each pixel: (S, H, W, 3), in RGB order, to (S, H, W, 1).

    `pattern` names the top left 2 by 2 pixels, row by row: "BGGR", "RGGB", "GBRG" or "GRBG".
    """
    if _checks.text(pattern, "pattern") not in _PATTERNS:
        raise ValueError(f"pattern must be one of {', '.join(map(repr, _PATTERNS))}, not {pattern!r}")
    shape = lengths(x)
    _require(shape, "x", ("H", "W", 3))
    row, column = index(shape[-3:-1])
    pixel = gather(x, (row, column), features=True)
    a, b, c, d = (pixel["RGB".index(colour)] for colour in pattern)
    is_left = column % 2 == 0
    return stack([where(row % 2 == 0, where(is_left, a, b), where(is_left, c, d))], features=True)
