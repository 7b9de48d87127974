"""kred under jax.jit, and the same kernels on NumPy arrays."""

from collections.abc import Iterator
from functools import partial

import jax.numpy as jnp

from ..cases import Case
from ..search import Form, Run
from .with_jax import jitted_run, with_gradients
from .with_kred import compile_case, on_numpy


def _run(case: Case) -> Run:
    kernel = compile_case(case)
    program = partial(with_gradients, kernel) if case.gradients else kernel
    return jitted_run(program, [jnp.asarray(array) for array in case.arguments()])


def forms(case: Case) -> Iterator[Form]:
    yield on_numpy(case)
    yield Form("`jax.jit`", None, partial(_run, case))
