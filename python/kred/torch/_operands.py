"""Turns what users pass beside tensors into the operator's operands, or refuses it by name."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from .. import _arrays, _devices
from .._checks import type_name
from .._frameworks import constant
from .._signature import Signature

_FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
_INTEGERS = (
    *(torch.int64, torch.int32, torch.int16, torch.int8),
    *(torch.uint64, torch.uint32, torch.uint16, torch.uint8),
)
_READABLE = (*_FLOATS, *_INTEGERS, torch.bool)


def operand(value: Any, name: str) -> Any:
    """`value` as a dense tensor of real numbers."""
    if not isinstance(value, torch.Tensor):
        # A length that is being traced.
        return torch.scalar_tensor(value, dtype=torch.float64)
    if value.is_nested:
        raise TypeError(f"{name} is a nested tensor; pad it, or call kred once for each part")
    if value.layout is not torch.strided:
        raise TypeError(f"{name} has layout {value.layout}, but kred reads dense tensors; use .to_dense()")
    if value.dtype not in _READABLE:
        if value.dtype.is_complex:
            raise TypeError(f"{name} is complex ({value.dtype}); kred computes with real numbers")
        raise TypeError(f"{name} has dtype {value.dtype}, which kred cannot read; convert it to float32")
    return value


def to_numpy(value: Any, name: str) -> Any:
    value = operand(value, name)
    # Inside a transform, even a view of a plain tensor is a wrapper with no memory.
    with torch._C._DisableFuncTorch():
        while torch._C._functorch.is_gradtrackingtensor(value):
            value = torch._C._functorch.get_unwrapped(value)
        if torch._C._functorch.is_batchedtensor(value):
            raise ValueError(
                f"{name} is mapped by vmap; only a tensor of blocks, as a reduction's ranges=, may be"
            )
        return value.numpy(force=True)


def read_ranges(ranges: Any, convert: Callable[[Any], Any]) -> Any:
    """A tensor of blocks stays one, so that tracers and vmap can follow it."""
    if isinstance(ranges, torch.Tensor):
        return ranges
    if torch.compiler.is_dynamo_compiling():
        return torch.compiler.disable(read_ranges)(ranges, convert)
    blocks = convert(ranges)
    # The backward pass must not see later changes to the caller's array.
    return torch.from_numpy(blocks if isinstance(ranges, (tuple, list)) else blocks.copy())


def common_dtype(values: Iterable[Any]) -> Any:
    """torch's promotion, where a tensor with no axes yields to the others, and integers become floats."""
    floats = [value for value in values if isinstance(value, torch.Tensor) and value.dtype in _FLOATS]
    place = "cuda" if floats and floats[0].is_cuda else "cpu"
    deciding = [value for value in floats if value.dim()] or floats
    dtype = deciding[0].dtype if deciding else torch.get_default_dtype()
    for value in deciding:
        dtype = torch.promote_types(dtype, value.dtype)
    # Autocast keeps torch's own reductions in float32.
    return working_dtype(dtype) if torch.is_autocast_enabled(place) else dtype


def working_dtype(dtype: Any) -> Any:
    return dtype if dtype is torch.float64 else torch.float32


def normalise(signature: Signature, arguments: Sequence[Any]) -> tuple[list[Any], Any]:
    """The arguments as tensors of the working dtype, or of int64 for indices; and the results' dtype."""
    device = _common_device(arguments, signature)[1]
    dtype = common_dtype(arguments)
    working = working_dtype(dtype)
    operands = []
    for value, label, is_index in zip(arguments, signature.labels, signature.is_index, strict=True):
        if isinstance(value, (list, tuple)) and is_index:
            value = _upload(value, None, device)
        if is_index and not (isinstance(value, torch.Tensor) and value.dtype in _INTEGERS):
            given = value.dtype if isinstance(value, torch.Tensor) else type_name(value)
            raise TypeError(f"{label} holds indices, so it must be a tensor of integers, not {given}")
        if not isinstance(value, torch.Tensor):
            value = _constant(value, label, working, device)
        wanted = torch.int64 if is_index else working
        operands.append(value if value.dtype is wanted else value.to(wanted))
    for position in signature.ranges:
        if operands[position].is_cuda:
            operands[position] = operands[position].cpu()
    return operands, dtype


def must_travel(signature: Signature, arguments: Sequence[Any], device: str) -> bool:
    """Whether `device=` sends CPU tensors to a GPU. Otherwise it must be where the tensors are."""
    first, actual = _common_device(arguments, signature)
    if actual is not None and actual.type != "cpu":
        _devices.require(device, first, str(actual))
        return False
    if device == "cpu":
        return False
    count = _count_gpus()
    if count == 0:
        raise RuntimeError(
            f"device='{device}' needs torch to see a GPU, and it sees none; "
            "install a CUDA build of torch and NVIDIA's driver, or pass NumPy arrays"
        )
    if _devices.ordinal(device) >= count:
        raise ValueError(f"there is no device {device}: the last GPU that torch sees is cuda:{count - 1}")
    return True


def check_target(target: Any, result: Any, name: str) -> None:
    if not isinstance(target, torch.Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, as the arguments are, not {type_name(target)}")
    operand(target, name)
    if target.dtype != result.dtype:
        raise TypeError(f"{name} has dtype {target.dtype}, but the result has dtype {result.dtype}")
    if target.device != result.device:
        raise ValueError(f"{name} is on device {target.device}, but the result is on {result.device}")


def fill(target: Any, result: Any) -> None:
    target[...] = result


@constant
def _count_gpus() -> int:
    return int(torch.cuda.device_count())


def _common_device(arguments: Sequence[Any], signature: Signature) -> tuple[str, Any]:
    """The first tensor's label, and the device of them all. Ranges may be anywhere."""
    places = [
        (label, operand(value, label).device)
        for position, (value, label) in enumerate(zip(arguments, signature.labels, strict=True))
        if isinstance(value, torch.Tensor) and position not in signature.ranges
    ]
    first, device = _devices.common(places, "move one with .to")
    # Meta tensors hold no values, but their results' shapes and dtypes are known.
    if device is not None and device.type not in ("cpu", "cuda", "meta"):
        raise ValueError(f"{first} is on device {device}, but kred runs on CPUs and NVIDIA GPUs; use .cpu()")
    return first, device


def _constant(value: Any, name: str, dtype: Any, device: Any) -> Any:
    """A number, or a list of them, which belong to no framework."""
    if isinstance(value, int):
        value = _arrays.operand(value, name)
    if isinstance(value, (float, torch.SymInt, torch.SymFloat)):
        # torch.compile keeps a factor symbolic, but would compile again for each value of torch.tensor's.
        return torch.ones((), dtype=dtype, device=device) * value
    if _arrays.is_foreign(value):
        raise TypeError(
            f"{name} is a {type_name(value)} of shape {tuple(value.shape)}, among torch tensors; "
            "convert it with torch.as_tensor"
        )
    if isinstance(value, (list, tuple)) and any(isinstance(item, torch.Tensor) for item in value):
        raise TypeError(f"{name} is a {type_name(value)} of tensors; join them with torch.stack")
    if not torch.compiler.is_dynamo_compiling():
        value = _arrays.array(value, name).astype(float)
    return _upload(value, dtype, device)


def _upload(value: Any, dtype: Any, device: Any) -> Any:
    if device is None or device.type != "cuda":
        return torch.as_tensor(value, dtype=dtype, device=device)
    # as_tensor would wait for the stream.
    return torch.as_tensor(value, dtype=dtype, device="cpu").to(device, non_blocking=True)
