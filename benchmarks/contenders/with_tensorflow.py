"""The Gaussian sum in tf.function, with and without jit_compile, dense and in blocks of several sizes.

The structures for gradients all use TensorFlow's own derivative of the kernel.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import tensorflow as tf

from ..cases import Case, Result
from ..search import Form, Run

Program = Callable[..., Any]

# The likeliest block size comes first: the search judges a family by it.
ROW_BLOCKS = (20, 8, 100)
UNROLLS = (8, 4, 16)

tf.config.threading.set_intra_op_parallelism_threads(len(os.sched_getaffinity(0)))
tf.config.threading.set_inter_op_parallelism_threads(1)


class Spelling(NamedTuple):
    """`pack(x, y, b, g)` runs once. `reduce` takes some rows of its first result, and all its others."""

    pack: Callable[[Any, Any, Any, Any], list[Any]]
    reduce: Program


def _gaussian(x: list[Any], y: list[Any]) -> Any:
    return tf.exp(-reduce(add, [tf.square(p - q) for p, q in zip(x, y, strict=True)]))


def _scale(x: Any, y: Any, b: Any, g: Any) -> list[Any]:
    return [x * tf.sqrt(g), tf.transpose(y * tf.sqrt(g)), b]


def _by_differences(x: Any, y_t: Any) -> Any:
    return _gaussian(tf.split(x, x.shape[1], axis=1), tf.unstack(y_t))


def _expand(x: Any, y: Any, b: Any, g: Any) -> list[Any]:
    """Two matrices whose product holds the exponents."""
    x2, y2 = (-g * tf.reduce_sum(tf.square(points), 1, keepdims=True) for points in (x, y))
    right = tf.concat([y, tf.ones_like(y2), y2], 1)
    return [tf.concat([2 * g * x, x2, tf.ones_like(x2)], 1), tf.transpose(right), b]


SPELLINGS = {
    "expanded": Spelling(_expand, lambda left, right, b: tf.exp(left @ right) @ b),
    "matmul": Spelling(_scale, lambda x, y_t, b: _by_differences(x, y_t) @ b),
    "sum": Spelling(
        _scale, lambda x, y_t, b: tf.reduce_sum(_by_differences(x, y_t) * b[:, 0], 1, keepdims=True)
    ),
}


def _split(block: int, array: Any) -> Any:
    return tf.reshape(array, (-1, block, array.shape[1]))


def dense(spelling: Spelling, x: Any, y: Any, b: Any, g: Any) -> Any:
    return spelling.reduce(*spelling.pack(x, y, b, g))


def by_rows(spelling: Spelling, block: int, x: Any, y: Any, b: Any, g: Any) -> Any:
    """Map over blocks of i; each block meets every j."""
    left, *rest = spelling.pack(x, y, b, g)
    out = tf.map_fn(lambda rows: spelling.reduce(rows, *rest), _split(block, left), parallel_iterations=1)
    return tf.reshape(out, (-1, 1))


def _sweep(terms: Callable[[list[Any]], list[Any]], block: int, points: Any, start: list[Any]) -> Any:
    """Add the terms of a few points at a time to the totals: one elementwise loop, once XLA has fused it."""

    def advance(totals: list[Any], few: Any) -> list[Any]:
        shares = [terms(tf.unstack(point)) for point in tf.unstack(few)]
        return [reduce(add, component) for component in zip(*shares, totals, strict=True)]

    return tf.stack(tf.foldl(advance, _split(block, points), start, parallel_iterations=1), 1)


def unrolled(block: int, x: Any, y: Any, b: Any, g: Any) -> Any:
    """Sweep over j, with i along the vector lanes. No kernel value is stored."""
    lanes, at_j = tf.unstack(x * tf.sqrt(g), axis=1), tf.concat([y * tf.sqrt(g), b], 1)
    return _sweep(lambda j: [_gaussian(lanes, j[:-1]) * j[-1]], block, at_j, [tf.zeros_like(lanes[0])])


def with_gradients(program: Program, x: Any, y: Any, b: Any, g: Any, e: Any) -> Any:
    with tf.GradientTape() as tape:
        tape.watch([x, y, b])
        out = program(x, y, b, g)
    return out, *tape.gradient(out, [x, y, b], e)


def vjp_by_rows(spelling: Spelling, block: int, x: Any, y: Any, b: Any, g: Any, e: Any) -> Any:
    """Run both passes on each block of i, while its kernel values are in the cache."""
    with tf.GradientTape() as packing:
        packing.watch([x, y, b])
        left, *rest = spelling.pack(x, y, b, g)
    blocks, cotangents = _split(block, left), _split(block, e)

    def advance(k: Any, outs: Any, of_left: Any, totals: list[Any]) -> Any:
        operands = [blocks[k], *rest]
        with tf.GradientTape() as tape:
            tape.watch(operands)
            out = spelling.reduce(*operands)
        of_rows, *of_rest = tape.gradient(out, operands, cotangents[k])
        return k + 1, outs.write(k, out), of_left.write(k, of_rows), list(map(add, totals, of_rest))

    count = blocks.shape[0]
    start = 0, tf.TensorArray(x.dtype, count), tf.TensorArray(x.dtype, count), list(map(tf.zeros_like, rest))
    _, outs, of_left, totals = tf.while_loop(lambda k, *_: k < count, advance, start, parallel_iterations=1)
    of_packed = [tf.reshape(of_left.stack(), left.shape), *totals]
    return tf.reshape(outs.stack(), e.shape), *packing.gradient([left, *rest], [x, y, b], of_packed)


def unrolled_gradients(block: int, x: Any, y: Any, b: Any, g: Any, e: Any) -> Any:
    """After the forward pass, one unrolled sweep for each side, with that side along the vector lanes."""

    def sweep(own: Any, others: Any, count: int) -> Any:
        """The gradients in the first `count` columns of `own`. Each side ends with a weight."""
        lanes = tf.unstack(own, axis=1)

        def shares(point: list[Any]) -> Any:
            with tf.GradientTape() as tape:
                tape.watch(lanes[:count])
                terms = _gaussian(lanes[:-1], point[:-1]) * point[-1] * lanes[-1]
            return tape.gradient(terms, lanes[:count])

        return _sweep(shares, block, others, [tf.zeros_like(lanes[0])] * count)

    root, dim = tf.sqrt(g), x.shape[1]
    at_i, at_j = tf.concat([x * root, e], 1), tf.concat([y * root, b], 1)
    of_x, of_j = sweep(at_i, at_j, dim), sweep(at_j, at_i, dim + 1)
    return unrolled(UNROLLS[0], x, y, b, g), of_x * root, of_j[:, :dim] * root, of_j[:, dim:]


def traced_run(case: Case, program: Program, jit_compile: bool) -> Run:
    """Time `program(x, y, b, g)`, which for gradients also takes the cotangent."""
    tensors = [tf.constant(array) for array in case.arguments()]
    traced = tf.function(program, jit_compile=jit_compile, autograph=False)

    def run() -> Result:
        result = traced(*tensors)
        return tuple(tensor.numpy() for tensor in result) if isinstance(result, tuple) else result.numpy()

    return run


def forms(case: Case) -> Iterator[Form]:
    def form(name: str, block: int | None, program: Program, jit_compile: bool) -> Form:
        family = f"XLA, {name}" if jit_compile else name
        return Form(family, block, partial(traced_run, case, program, jit_compile))

    loop, name = (vjp_by_rows, "vjp") if case.gradients else (by_rows, "rows")
    # Only XLA fuses. Without it, each difference and each square is one more pass over the pairs.
    for jit_compile, spellings in (False, ["expanded"]), (True, list(SPELLINGS)):
        for how in spellings:
            for block in ROW_BLOCKS:
                yield form(f"{name}, {how}", block, partial(loop, SPELLINGS[how], block), jit_compile)
            whole = partial(dense, SPELLINGS[how])
            program = partial(with_gradients, whole) if case.gradients else whole
            yield form(f"dense, {how}", None, program, jit_compile)
    for block in UNROLLS:
        yield form(
            "unrolled", block, partial(unrolled_gradients if case.gradients else unrolled, block), True
        )
