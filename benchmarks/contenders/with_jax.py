"""jax.jit, in four loop structures, with three ways to total a block and a range of block sizes.

The structures for gradients all use JAX's own derivative of the kernel.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ..cases import FEW_ROWS, Case, Result
from ..search import Form, Run

Program = Callable[..., Any]

# The likeliest block size comes first: the search judges a family by it.
ROW_BLOCKS = (8, 1, 20, 100)
COLUMN_BLOCKS = (20, 8, 100)
WIDE_BLOCKS = (4_000, 1_000, 16_000)
UNROLLS = (8, 4, 16)


def _total(terms: Any, how: str) -> Any:
    """Sum over the last axis. XLA fuses and vectorises the two spellings differently."""
    return terms.sum(-1) if how == "sum" else terms @ jnp.ones(terms.shape[-1], terms.dtype)


def _reduce_block(case: Case, how: str, x: Any, y_t: Any, b_t: Any, g: Any) -> Any:
    kernel = case.kernel(jnp, [c[:, None] for c in x.T], list(y_t), g[0])
    if case.k:
        return lax.top_k(-kernel[0], case.k)[1]
    if case.reduction == "LogSumExp":
        exponents = kernel[0] + b_t[0]
        top = lax.stop_gradient(exponents).max(1)
        return (top + jnp.log(_total(jnp.exp(exponents - top[:, None]), how)))[:, None]
    if how == "matmul":
        return jnp.hstack([k @ b_t.T for k in kernel])
    return jnp.stack([_total(k * column, how) for k in kernel for column in b_t], axis=1)


def by_rows(case: Case, how: str, block: int, x: Any, y: Any, b: Any, g: Any) -> Any:
    """Map over blocks of i; each block meets every j."""
    y_t, b_t = y.T, b.T
    out = lax.map(lambda rows: _reduce_block(case, how, rows, y_t, b_t, g), x.reshape(-1, block, case.dim))
    return out.reshape(case.m, -1)


def _split(block: int, *arrays: Any) -> list[Any]:
    return [array.reshape(-1, block, array.shape[1]) for array in arrays]


def _scan(
    step: Callable[[Any, Any], Any], merge: Callable[[Any, Any], Any], block: int, y: Any, b: Any
) -> Any:
    """Fold `step` over blocks of j, each transposed to (coordinate, j)."""
    blocks = _split(block, y, b)
    identity = -jnp.inf if merge is jnp.maximum else 0
    shapes = jax.eval_shape(step, blocks[0][0].T, blocks[1][0].T)
    start = jax.tree.map(lambda shape: jnp.full_like(shape, identity), shapes)

    def advance(state: Any, pair: Any) -> tuple[Any, None]:
        return jax.tree.map(merge, state, step(pair[0].T, pair[1].T)), None

    return lax.scan(advance, start, blocks)[0]


def by_wide_columns(case: Case, how: str, block: int, x: Any, y: Any, b: Any, g: Any) -> Any:
    """Accumulate over long blocks of j, for a case with too few rows to split.

    Each block is transposed one iteration ahead. Otherwise XLA fuses the strided reads into the pair loop,
    which then stays scalar.
    """

    def add(total: Any, y_t: Any, b_t: Any) -> Any:
        return total + _reduce_block(case, how, x, y_t, b_t, g)

    def advance(state: Any, pair: Any) -> tuple[Any, None]:
        return (add(*state), list(pair[0].T), pair[1].T), None

    # The weights of the first, made-up block are zero.
    empty = [jnp.zeros(block, y.dtype)] * case.dim, jnp.zeros((case.columns, block), b.dtype)
    start = jnp.zeros((case.m, case.columns), x.dtype), *empty
    return add(*lax.scan(advance, start, _split(block, y, b))[0])


def by_columns(case: Case, block: int, x: Any, y: Any, b: Any, g: Any) -> Any:
    """Accumulate over short blocks of j, with i along the vector lanes."""
    x_t = list(x.T)

    def step(y_t: Any, b_t: Any) -> Any:
        return jnp.vstack([b_t @ k for k in case.kernel(jnp, x_t, [c[:, None] for c in y_t], g[0])])

    return _scan(step, jnp.add, block, y, b).T


def unrolled(case: Case, block: int, x: Any, y: Any, b: Any, g: Any) -> Any:
    """Add a few j at a time to every row's total: one elementwise loop, which stores no kernel value."""
    x_t = list(x.T)

    def fold(term: Callable[[list[Any], Any], list[Any]], merge: Callable[[Any, Any], Any]) -> Any:
        def step(y_t: Any, b_t: Any) -> list[Any]:
            terms = [term(case.kernel(jnp, x_t, list(y_t[:, j]), g[0]), b_t[:, j]) for j in range(block)]
            return [reduce(merge, component) for component in zip(*terms, strict=True)]

        return _scan(step, merge, block, y, b)

    if case.reduction == "Sum":
        return jnp.stack(fold(lambda kernel, b_j: [k * w for k in kernel for w in b_j], jnp.add), axis=1)
    [top] = fold(lambda kernel, b_j: [kernel[0] + b_j[0]], jnp.maximum)
    [total] = fold(lambda kernel, b_j: [jnp.exp(kernel[0] + b_j[0] - top)], jnp.add)
    return (top + jnp.log(total))[:, None]


def vjp_by_rows(case: Case, how: str, block: int, x: Any, y: Any, b: Any, g: Any, e: Any) -> Any:
    """Run both passes on each block of i, while its kernel values are in the cache."""
    y_t, b_t = y.T, b.T

    def advance(totals: Any, pair: Any) -> Any:
        out, pull = jax.vjp(partial(_reduce_block, case, how, g=g), pair[0], y_t, b_t)
        of_x, *of_columns = pull(pair[1])
        return jax.tree.map(jnp.add, totals, of_columns), (out, of_x)

    start = [jnp.zeros_like(y_t), jnp.zeros_like(b_t)]
    (of_y, of_b), (out, of_x) = lax.scan(advance, start, _split(block, x, e))
    return out.reshape(e.shape), of_x.reshape(x.shape), of_y.T, of_b.T


def _pair_gradients(case: Case, g: Any, at_i: list[Any], at_j: list[Any]) -> tuple[list[Any], list[Any]]:
    """Each pair's share of the gradients, on the side of i and on that of j.

    `at_i` holds the columns of x, of the cotangent and of the result; `at_j` those of y and of b.
    """
    dim, shape = case.dim, jnp.broadcast_shapes(at_i[0].shape, at_j[0].shape)
    e, out = at_i[dim : dim + case.width], at_i[-1]

    def terms(x: list[Any], y_and_b: list[Any]) -> Any:
        kernel, b = case.kernel(jnp, x, y_and_b[:dim], g[0]), y_and_b[dim:]
        if case.reduction == "LogSumExp":
            return (e[0] * jnp.exp(kernel[0] + b[0] - out)).sum()
        products = [k * w for k in kernel for w in b]
        return reduce(jnp.add, map(jnp.multiply, e, products)).sum()

    spread = ([jnp.broadcast_to(c, shape) for c in side] for side in (at_i[:dim], at_j))
    shares: tuple[list[Any], list[Any]] = jax.grad(terms, (0, 1))(*spread)
    return shares


def unrolled_gradients(case: Case, block: int, x: Any, y: Any, b: Any, g: Any, e: Any) -> Any:
    """After the forward pass, one unrolled sweep for each side, with that side along the vector lanes."""
    out = unrolled(case, UNROLLS[0], x, y, b, g)
    at_i, at_j = jnp.hstack([x, e, out]), jnp.hstack([y, b])

    def sweep(shares: Callable[[list[Any]], list[Any]], points: Any) -> Any:
        def step(columns: Any, _: Any) -> list[Any]:
            terms = [shares(list(columns[:, k])) for k in range(block)]
            return [reduce(jnp.add, component) for component in zip(*terms, strict=True)]

        return jnp.stack(_scan(step, jnp.add, block, points, points), 1)

    i_lanes, j_lanes = list(at_i.T), list(at_j.T)
    of_x = sweep(lambda point: _pair_gradients(case, g, i_lanes, point)[0], at_j)
    of_j = sweep(lambda point: _pair_gradients(case, g, point, j_lanes)[1], at_i)
    return out, of_x, of_j[:, : case.dim], of_j[:, case.dim :]


def by_gathering(case: Case, block: int, x: Any, y: Any, b: Any, g: Any, e: Any) -> Any:
    """Find the neighbours, then differentiate their distances alone."""
    indices = by_rows(case, "top_k", block, x, y, b, g)
    out, pull = jax.vjp(lambda x, y: jnp.square(x[:, None] - y[indices]).sum(-1), x, y)
    return out, indices, *pull(e)


def with_gradients(program: Program, x: Any, y: Any, b: Any, g: Any, e: Any) -> Any:
    out, pull = jax.vjp(lambda x, y, b: program(x, y, b, g), x, y, b)
    return out, *pull(e)


def jitted_run(program: Program, arguments: list[Any]) -> Run:
    compiled = jax.jit(program)

    def run() -> Result:
        result = compiled(*arguments)
        return tuple(map(np.asarray, result)) if isinstance(result, tuple) else np.asarray(result)

    return run


def forms(case: Case) -> Iterator[Form]:
    jax.config.update("jax_enable_x64", case.dtype == "float64")
    arrays = [jnp.asarray(array) for array in case.arguments()]

    def family(name: str, program: Program, blocks: tuple[int, ...], size: int) -> Iterator[Form]:
        for block in blocks:
            if size % block == 0:
                yield Form(name, block, partial(jitted_run, partial(program, block), arrays))

    if case.gradients and case.k:
        yield from family("top_k, gather", partial(by_gathering, case), ROW_BLOCKS, case.m)
        return
    if case.gradients:
        for how in ("matmul", "sum") if case.reduction == "Sum" else ("ones", "sum"):
            yield from family(f"vjp, {how}", partial(vjp_by_rows, case, how), ROW_BLOCKS, case.m)
        yield from family("unrolled", partial(unrolled_gradients, case), UNROLLS, case.n)
        return

    totals = {"Sum": ("matmul", "ones", "sum"), "LogSumExp": ("ones", "sum"), "ArgKMin": ("top_k",)}
    for how in totals[case.reduction]:
        yield from family(f"rows, {how}", partial(by_rows, case, how), ROW_BLOCKS, case.m)
    if case.reduction == "Sum" and case.m < FEW_ROWS:
        for how in totals["Sum"]:
            yield from family(f"columns, {how}", partial(by_wide_columns, case, how), WIDE_BLOCKS, case.n)
        return
    if case.reduction == "Sum":
        yield from family("columns, matmul", partial(by_columns, case), COLUMN_BLOCKS, case.n)
    if case.reduction != "ArgKMin":
        yield from family("unrolled", partial(unrolled, case), UNROLLS, case.n)


def kernel_run(case: Case) -> Run:
    """The plain dense form, which is the least that jax.jit has to compile for this case."""

    def dense(x: Any, y: Any, b: Any, g: Any) -> Any:
        return _reduce_block(case, "matmul", x, y.T, b.T, g)

    return jitted_run(partial(with_gradients, dense) if case.gradients else dense, case.arguments())
