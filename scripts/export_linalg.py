"""Export PyTorch functions to linalg with torch-mlir, as the data of test/python/test_from_linalg.py.

Run it in an environment of its own, after `pip install torch torch-mlir`. Each file holds what the front
end printed, unedited, and versions.txt names the packages that did it.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

FOLDER = Path(__file__).resolve().parents[1] / "test/python/data/linalg"
PACKAGES = ("torch", "torch-mlir")
# A name stands for a dynamic size.
Shape = tuple[int | str, ...]


def _sqdist(x: Any, y: Any) -> Any:
    return ((x[:, None, :] - y[None, :, :]) ** 2).sum(-1)


def gaussian(x: Any, y: Any, b: Any) -> Any:
    return torch.exp(-_sqdist(x, y) / (2 * 0.5**2)) @ b


def gaussian_by_norms(x: Any, y: Any, b: Any, gamma: Any) -> Any:
    distances = (x * x).sum(1, keepdim=True) + (y * y).sum(1) - 2 * x @ y.T
    return torch.exp(-gamma * distances.clamp(min=0)) @ b


def attention(q: Any, k: Any, v: Any) -> Any:
    return torch.softmax(q @ k.transpose(-2, -1) / q.shape[-1] ** 0.5, dim=-1) @ v


def attention_block(x: Any, wq: Any, wk: Any, wv: Any, wo: Any) -> Any:
    return x + attention(x @ wq, x @ wk, x @ wv) @ wo


def multihead_block(x: Any, wq: Any, wk: Any, wv: Any, wo: Any) -> Any:
    heads = ((x @ w).unflatten(-1, (2, -1)).transpose(1, 2) for w in (wq, wk, wv))
    return x + attention(*heads).transpose(1, 2).flatten(2) @ wo


def softmin(x: Any, y: Any, g: Any) -> Any:
    return -0.1 * torch.logsumexp((g - _sqdist(x, y)) / 0.1, dim=1)


def nearest(x: Any, y: Any) -> Any:
    distances = _sqdist(x, y)
    return distances.amin(1).sqrt(), distances.amin(0).sqrt()


def density(x: Any, y: Any) -> Any:
    return torch.exp(-(x[:, None] - y).abs().sum(-1)).sum(1)


def _clouds(m: int | str, n: int | str) -> list[Shape]:
    return [(m, 3), (n, 3), (n, 2)]


WEIGHTS: list[Shape] = [(12, 8), (12, 8), (12, 8), (8, 12)]
PROGRAMS: dict[str, tuple[Callable[..., Any], list[Shape]]] = {
    "gaussian": (gaussian, _clouds("m", "n")),
    "gaussian_4k": (gaussian, _clouds(4000, 4000)),
    "gaussian_50k": (gaussian, _clouds(50_000, 50_000)),
    "gaussian_by_norms": (gaussian_by_norms, [*_clouds("m", "n"), (1,)]),
    "attention": (attention, [("m", 16), ("n", 16), ("n", 8)]),
    "attention_50k": (attention, [(50_000, 16), (50_000, 16), (50_000, 8)]),
    "attention_heads": (attention, [(2, 3, 70, 16), (2, 3, 90, 16), (2, 3, 90, 8)]),
    "attention_batched": (attention, [("b", 3, "m", 16), ("b", 3, "n", 16), ("b", 3, "n", 8)]),
    "attention_block": (attention_block, [("n", 12), *WEIGHTS]),
    "multihead_block": (multihead_block, [(3, 70, 12), *WEIGHTS]),
    "softmin": (softmin, [("m", 3), ("n", 3), ("n",)]),
    "nearest": (nearest, [("m", 3), ("n", 3)]),
    "density": (density, [(70, 3), (90, 3)]),
}


def export(function: Callable[..., Any], shapes: list[Shape]) -> str:
    module = torch.nn.Module()
    module.forward = function
    sizes = {name: torch.export.Dim(name) for name in "bmn"}
    examples = {"b": 5, "m": 70, "n": 90}
    arguments = tuple(
        torch.empty([examples[s] if isinstance(s, str) else s for s in shape]) for shape in shapes
    )
    dynamic = [{axis: sizes[s] for axis, s in enumerate(shape) if isinstance(s, str)} for shape in shapes]
    program = torch.export.export(module, arguments, dynamic_shapes=dynamic)
    return str(import_module("torch_mlir.fx").export_and_import(program, output_type="linalg-on-tensors"))


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, (function, shapes) in PROGRAMS.items():
        (FOLDER / f"{name}.mlir").write_text(export(function, shapes))
    (FOLDER / "versions.txt").write_text("".join(f"{name}=={version(name)}\n" for name in PACKAGES))


if __name__ == "__main__":
    main()
