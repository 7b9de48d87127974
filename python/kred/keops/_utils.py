"""KeOps's helpers that serve both bindings."""

import importlib
from typing import Any

import numpy as np

from . import _config

# Dense radial kernels of u = |x - y|² / s², in an array library.
PROFILES: dict[str, Any] = {
    "gaussian": lambda xp, u: xp.exp(-u),
    "laplacian": lambda xp, u: xp.exp(-xp.sqrt(u)),
    "cauchy": lambda xp, u: 1 / (1 + u),
    "inverse_multiquadric": lambda xp, u: (1 + u) ** -0.5,
}


def choose(table: dict[str, Any], key: str, name: str) -> Any:
    if key not in table:
        raise ValueError(f"{name} must be one of {', '.join(table)}, not {key!r}")
    return table[key]


def squared_distances(x: Any, y: Any) -> Any:
    """The dense matrix of squared distances, in no more memory than a few such matrices."""
    return sum((x[:, None, k] - y[None, :, k]) ** 2 for k in range(x.shape[1]))


def axis2cat(axis: int) -> int:
    """The category of the result of a reduction over `axis`."""
    if axis not in (0, 1):
        raise ValueError(f"axis must be 0 or 1, not {axis!r}")
    return 1 - axis


def cat2axis(cat: int) -> int:
    if cat not in (0, 1):
        raise ValueError(f"the category must be 0 (Vi) or 1 (Vj), not {cat!r}")
    return 1 - cat


def check_broadcasting(dims_1: Any, dims_2: Any) -> Any:
    """The broadcast of two batch shapes, either of which may be None."""
    shapes = [dims for dims in (dims_1, dims_2) if dims is not None]
    return np.broadcast_shapes(*shapes) if shapes else None


def get_tools(lang: str) -> Any:
    binding = choose({"numpy": "numpy", "torch": "torch", "pytorch": "torch"}, lang, "lang")
    return getattr(importlib.import_module(f"{__package__}._{binding}_utils"), f"{binding}tools")()


def pyKeOps_Print(message: object, **kwargs: Any) -> None:
    if _config.is_verbose():
        print(message, **kwargs)


def pyKeOps_Message(message: str, use_tag: bool = True, **kwargs: Any) -> None:
    pyKeOps_Print(f"[pyKeOps] {message}" if use_tag else message, **kwargs)


def pyKeOps_Warning(message: str) -> None:
    pyKeOps_Message(f"Warning: {message}")


def WarmUpGpu(lang: str = "numpy") -> None:
    """Runs a small reduction and checks it, on the GPU if there is one."""
    tools = get_tools(lang)
    points = np.arange(12, dtype=np.float32).reshape(4, 3)
    x = tools.array(points, "float32", "cpu")
    result = tools.numpy(tools.Genred("SqDist(x, y)", ["x=Vi(3)", "y=Vj(3)"], axis=1)(x, x))
    if not np.allclose(result[:, 0], squared_distances(points, points).sum(1)):
        raise RuntimeError("a small reduction gave wrong values: run python -m kred check")


def test_numpy_bindings() -> None:
    _test_bindings("numpy")


def test_torch_bindings() -> None:
    _test_bindings("torch")


def _test_bindings(lang: str) -> None:
    WarmUpGpu(lang)
    # Installation scripts search the output for these words.
    pyKeOps_Print(f"pyKeOps with {lang} bindings is working! It is provided by kred.")
