"""Python's operators between a tensor and a lazy tensor.

torch.compile never tries an operand's own method. It goes by `__torch_function__`, which comes here.
"""

import operator
from typing import Any

import torch

from .._frameworks import constant

_ARITHMETIC = {name: name for name in ("add", "sub", "mul", "truediv", "pow", "matmul", "or")}
_ARITHMETIC |= {"div": "truediv", "or_": "or"}
_MIRRORS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}

# By a function's name, the method to call on a lazy first argument and on a lazy second one.
_METHODS = {
    **{name: (f"__{own}__", f"__r{own}__") for name, own in _ARITHMETIC.items()},
    **{f"i{name}": (f"__{own}__", f"__r{own}__") for name, own in _ARITHMETIC.items()},
    **{f"r{name}": (f"__r{own}__", f"__{own}__") for name, own in _ARITHMETIC.items()},
    **{name: (f"__{name}__", f"__{mirror}__") for name, mirror in _MIRRORS.items()},
}


def apply_operator(lazy: Any, function: Any, arguments: Any, options: dict[str, Any] | None) -> Any:
    """`function(*arguments)`, where one of the arguments is of the class `lazy`."""
    if torch.compiler.is_dynamo_compiling():
        _keep_sides_of_matmul()
    methods = _methods_of(function)
    if methods is None or len(arguments) != 2 or options:
        return NotImplemented
    first, second = arguments
    if isinstance(first, lazy):
        return getattr(first, methods[0])(second)
    return getattr(second, methods[1])(first)


@constant
def _methods_of(function: Any) -> tuple[str, str] | None:
    return _METHODS.get(getattr(function, "__name__", "").removeprefix("__").removesuffix("__"))


@constant
def _keep_sides_of_matmul() -> None:
    """Dynamo turns `a - t` into `t.__rsub__(a)`, but `a @ t` into `t.matmul(a)`: its table lacks a row."""
    from torch._dynamo.exc import RestartAnalysis
    from torch._dynamo.variables.builtin import BUILTIN_TO_TENSOR_RFN_MAP as reflections

    if operator.matmul not in reflections:
        reflections[operator.matmul] = reflections[operator.imatmul] = torch.Tensor.__rmatmul__
        raise RestartAnalysis(restart_reason="kred has added the reflection of @")
