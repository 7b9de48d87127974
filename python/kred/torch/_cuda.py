"""Queues a routine on the memory of CUDA tensors, with torch's own stream and allocator."""

from collections.abc import Sequence
from typing import Any

import torch

from .._routine import Routine
from ._operands import to_numpy

_KINDS = (torch.Tensor, torch.nn.Parameter)
_DTYPES = {torch.float32: "float32", torch.float64: "float64", torch.int64: "int64"}


def run(routine: Routine, operands: Sequence[Any]) -> Any:
    """A tuple of results; or NotImplemented, unless `operands` are numbers and aligned, dense tensors of one
    working dtype on one GPU. A tensor's lazy negation is not seen."""
    device = None
    described: list[Any] = []
    for position, value in enumerate(operands):
        kind = type(value)
        if position in routine.signature.ranges:
            if kind is not torch.Tensor or not value.is_cpu or value.dtype is not torch.int64:
                return NotImplemented
            described.append(to_numpy(value, "ranges"))
            continue
        if kind is float or kind is int:
            described.append(value)
            continue
        if kind not in _KINDS or not value.is_cuda or device not in (None, value.device):
            return NotImplemented
        device = value.device
        try:
            dtype = _DTYPES[value.dtype]
            described.append((value.data_ptr(), dtype, value.shape, value.stride(), value.element_size()))
        except (KeyError, RuntimeError):
            # Sparse, nested and batched tensors have no address or no strides.
            return NotImplemented
    if device is None:
        return NotImplemented

    def allocate(shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        tensor = torch.empty(shape, dtype=getattr(torch, dtype), device=device)
        return tensor, tensor.data_ptr()

    # Inductor's way to the stream, which builds no Stream object.
    stream = torch._C._cuda_getCurrentRawStream(device.index)
    return routine.runner.enqueue(described, device.index, stream, allocate)
