"""kred under tf.function, with and without jit_compile, and the same kernels on NumPy arrays."""

from collections.abc import Iterator
from functools import partial

from ..cases import Case
from ..search import Form
from .with_kred import compile_case, on_numpy
from .with_tensorflow import traced_run, with_gradients


def forms(case: Case) -> Iterator[Form]:
    kernel = compile_case(case)
    program = partial(with_gradients, kernel) if case.gradients else kernel
    yield on_numpy(case)
    for title, jit_compile in ("`tf.function`", False), ("`tf.function`, XLA", True):
        yield Form(title, None, partial(traced_run, case, program, jit_compile))
