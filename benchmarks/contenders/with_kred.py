"""kred, with no tuning option. Gradients go through PyTorch, but for those of `on_numpy`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import kred

from ..cases import Array, Case, gaussian_by_lazy_tensors
from ..search import Form, Run


def _run(case: Case, function: Callable[..., Any]) -> Run:
    if not case.gradients:
        return partial(function, *case.inputs())
    # Imported here, so that the other cases run without torch.
    from .autograd import with_gradients

    return with_gradients(case, function)


def compile_case(case: Case) -> kred.Kernel:
    k = case.k if "KMin" in case.reduction else None
    weight = "b" if case.reduction == "SumSoftMaxWeight" else None
    return kred.compile(case.formula, case.aliases, reduction=case.reduction, axis=1, k=k, weight=weight)


def kernel_run(case: Case) -> Run:
    return _run(case, compile_case(case))


def plain_run(name: str, side: int, is_traced: bool) -> Run:
    # Imported here, so that the other sections run without SciPy.
    from ..plain_cases import CASES

    case = CASES[name]
    function, arrays = kred.jit(case.function) if is_traced else case.lazy, case.inputs(side, side, "float32")
    return lambda: function(*arrays)


def on_numpy(case: Case) -> Form:
    """The kernels that a framework would run for a sum, called with no framework."""

    def build() -> Run:
        kernel, arrays = compile_case(case), case.arguments()
        if not case.gradients:
            return partial(kernel, *arrays)
        pull = kernel.vjp(["x", "y", "b"])
        return lambda: (kernel(*arrays[:-1]), *pull(*arrays))

    return Form("NumPy", None, build)


def sparse_run(case: Case, blocks: Array) -> Run:
    return _run(case, partial(kred.compile(case.formula, case.aliases), ranges=blocks))


def lazy_run(case: Case) -> Run:
    return _run(case, lambda x, y, b, _: gaussian_by_lazy_tensors(kred.LazyTensor, x, y, b, case.g))


def forms(case: Case) -> Iterator[Form]:
    yield Form("defaults", None, partial(kernel_run, case))
