"""kred compiles kernel reductions, out[i] = Reduce_j F(x[i], y[j], p), and runs them in linear memory."""

from . import _frameworks, _native, _progress, adapters, ops, ranges, testing
from ._conjugate_gradients import ConvergenceWarning
from ._grid import gather, index, stack, where
from ._include import get_include
from ._jit import grad, jit, jvp, value_and_grad, vjp
from ._kernel import Kernel, compile, compile_mlir
from ._lazy import LazyTensor, Pm, Vi, Vj
from ._rules import custom_derivative, stop_gradient, transform_cotangent
from ._solve import solve
from ._threads import get_num_threads, set_num_threads

__all__ = [
    "ConvergenceWarning",
    "Kernel",
    "LazyTensor",
    "Pm",
    "Vi",
    "Vj",
    "adapters",
    "compile",
    "compile_mlir",
    "custom_derivative",
    "gather",
    "get_include",
    "get_num_threads",
    "grad",
    "index",
    "jit",
    "jvp",
    "ops",
    "ranges",
    "set_num_threads",
    "solve",
    "stack",
    "stop_gradient",
    "testing",
    "transform_cotangent",
    "value_and_grad",
    "vjp",
    "where",
]
__version__ = "0.1.0"

_native.set_progress(_progress.open_bar)
_frameworks.hide_from_autograph(*map(globals().get, __all__), *map(vars(ranges).get, ranges.__all__))
