"""The numba type of a kernel, and the types that a call of one takes and gives."""

import functools
import inspect
import keyword
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import from_dtype, types
from numba.core.errors import TypingError
from numba.np.numpy_support import as_dtype

from .. import _arrays, _frameworks
from .._signature import Signature
from ._abi import MAX_RANK

_NUMBERS = (types.Boolean, types.Integer, types.Float)


class Port(NamedTuple):
    """What numba must know of an argument or a result. The library checks lengths as the call runs."""

    name: str
    rank: int
    is_index: bool
    like: int


class KernelType(types.Callable, types.Type):  # type: ignore[misc]
    """Kernels with the same ports have one type, so a function that takes them is compiled once."""

    def __init__(self, arguments: tuple[Port, ...], results: tuple[Port, ...]) -> None:
        self.arguments, self.results = arguments, results
        described = (", ".join(map(_describe, ports)) for ports in (arguments, results))
        super().__init__("kred.Kernel({} -> {})".format(*described))

    def get_call_type(self, context: Any, positional: Sequence[Any], named: dict[str, Any]) -> Any:
        parameters = self._parameters()
        try:
            given = [types.unliteral(kind) for kind in parameters.bind(*positional, **named).args]
        except TypeError as error:
            raise TypingError(f"{error}: under numba, the kernel takes just {parameters}") from None
        for position, kind in enumerate(given):
            self._check(position, kind)
        return self.returned(given)(*given).replace(recvr=self, pysig=parameters)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> Any:
        return KernelType

    def floats(self, given: Sequence[Any]) -> Any:
        """The type to compute in. numba cannot tell NumPy's numbers from Python's, so none promotes."""
        kinds = [kind for kind, port in zip(given, self.arguments, strict=True) if not port.is_index]
        arrays = [np.empty(0, as_dtype(kind.dtype)) for kind in kinds if isinstance(kind, types.Array)]
        return from_dtype(_arrays.common_dtype(arrays))

    def returned(self, given: Sequence[Any]) -> Any:
        """An array, or a tuple of them when `Kernel.__call__` would give one."""
        ranks = [getattr(kind, "ndim", 0) for kind in given]
        batch = max([0, *(rank - port.rank for rank, port in zip(ranks, self.arguments, strict=True))])
        results = []
        for port in self.results:
            rank = ranks[port.like] if port.like >= 0 else batch + port.rank
            if rank > MAX_RANK:
                raise TypingError(f"a result would have {rank} axes, but under numba the limit is {MAX_RANK}")
            results.append(types.Array(types.int64 if port.is_index else self.floats(given), rank, "C"))
        return types.Tuple(results) if len(results) > 1 or self.results[0].like >= 0 else results[0]

    def _parameters(self) -> inspect.Signature:
        """An argument whose name cannot be a parameter's goes by position, as must all before it."""
        parameters: list[inspect.Parameter] = []
        by_name = True
        for position, port in reversed(list(enumerate(self.arguments))):
            is_spelt = port.name.isidentifier() and not keyword.iskeyword(port.name)
            by_name = by_name and is_spelt and all(port.name != later.name for later in parameters)
            kind = inspect.Parameter.POSITIONAL_OR_KEYWORD if by_name else inspect.Parameter.POSITIONAL_ONLY
            parameters.insert(0, inspect.Parameter(port.name if by_name else f"_{position}_", kind))
        return inspect.Signature(parameters)

    def _check(self, position: int, kind: Any) -> None:
        port = self.arguments[position]
        label = f"argument '{port.name}'" if port.name else f"argument {position}"
        element = kind.dtype if isinstance(kind, types.Array) else kind
        if port.is_index and not (isinstance(kind, types.Array) and isinstance(element, types.Integer)):
            raise TypingError(f"{label} holds indices, so it must be an array of integers, not {kind}")
        if not isinstance(element, _NUMBERS):
            raise TypingError(f"{label} must be a real number or an array of them, not {kind}")
        if getattr(kind, "ndim", 0) > MAX_RANK:
            raise TypingError(f"{label} has {kind.ndim} axes, but under numba the limit is {MAX_RANK}")


def _describe(port: Port) -> str:
    """numba compares types by name, so this leaves nothing out."""
    shape = f"like {port.like}" if port.like >= 0 else f"{port.rank}d"
    return f"{port.name}: {shape}{' index' * port.is_index}".removeprefix(": ")


@functools.lru_cache(maxsize=_frameworks.CACHED_KERNELS)
def type_of(signature: Signature) -> KernelType:
    return KernelType(
        tuple(Port(slot.name, slot.rank, slot.is_index, -1) for slot in signature.arguments),
        tuple(Port("", slot.rank, slot.is_index, slot.like) for slot in signature.results),
    )
