// The functions that printed Python may call, for what the array API lacks.

#ifndef KRED_FORMULA_PRINT_PYTHONHELPERS_H
#define KRED_FORMULA_PRINT_PYTHONHELPERS_H

#include "llvm/ADT/StringRef.h"

namespace kred {

/// Two blank lines end each. One may call only those after it.
constexpr llvm::StringLiteral kPythonHelpers = R"(def _prepare(xp, arguments, ranks, indices=()):
    """Make the arguments arrays of one float type and one batch shape."""
    arrays = [a for a in arguments if not isinstance(a, (int, float))]
    if xp is None and arrays and hasattr(arrays[0], "__array_namespace__"):
        xp = arrays[0].__array_namespace__()
    elif xp is None:
        import array_api_compat.numpy

        xp = array_api_compat.array_namespace(*arrays) if arrays else array_api_compat.numpy
    floats = [a.dtype for a in arrays if xp.isdtype(a.dtype, "real floating")]
    dtype = xp.result_type(*floats) if floats else xp.float64
    arrays = [xp.asarray(a, dtype=dtype) if isinstance(a, (int, float)) else a for a in arguments]
    arrays = [a if n in indices else xp.astype(a, dtype, copy=False) for n, a in enumerate(arrays)]
    shapes = [tuple(a.shape) or (1,) for a in arrays]
    batches = [xp.zeros(shape[:-rank]) for shape, rank in zip(shapes, ranks)]
    batch = tuple(xp.broadcast_arrays(*batches)[0].shape)
    spread = [xp.broadcast_to(a, batch + shape[-rank:]) for a, shape, rank in zip(arrays, shapes, ranks)]
    return xp, dtype, batch, [tuple(a.shape) for a in arrays], spread


def _sum_to(xp, array, shape):
    """Sum over the axes that broadcasting added to an argument of this shape."""
    padded = (1,) * (array.ndim - len(shape)) + shape
    axes = tuple(axis for axis, size in enumerate(padded) if size != array.shape[axis])
    return xp.reshape(xp.sum(array, axis=axes) if axes else array, shape)


def _repeat(xp, a, width):
    return xp.broadcast_to(a, (*a.shape[:-1], width))


def _permute(xp, a, shape, axes):
    lead = a.ndim - 1
    array = xp.reshape(a, (*a.shape[:-1], *shape))
    return xp.reshape(xp.permute_dims(array, (*range(lead), *[lead + axis for axis in axes])), a.shape)


def _soft_dtw(xp, x, y, gamma):
    return _warp(xp, x, y, gamma)[0]


def _soft_dtw_gradient(xp, x, y, gamma):
    """In x, then in y, then in gamma. A cell's share is the derivative of the last cell in it."""
    last, cells = _warp(xp, x, y, gamma)
    n, m = x.shape[-1], y.shape[-1]
    shares, slopes = {(n - 1, m - 1): xp.ones_like(last)}, [0] * (n + m + 1)
    for (i, j), (difference, weights, entropy) in reversed(cells.items()):
        share = shares[i, j]
        for cell, weight in weights.items():
            shares[cell] = shares.get(cell, 0) + share * weight
        slopes[i] = slopes[i] + 2 * share * difference
        slopes[n + j] = slopes[n + j] - 2 * share * difference
        slopes[-1] = slopes[-1] - share * entropy
    return _concat(xp, *slopes)


def _warp(xp, x, y, gamma):
    """The last cell of soft dynamic time warping's table, and how each cell was made."""
    gamma = xp.where(gamma < 0, xp.full_like(gamma, xp.nan), gamma)
    table, cells = {(-1, -1): xp.zeros_like(x[..., :1] * y[..., :1] * gamma)}, {}
    for i in range(x.shape[-1]):
        for j in range(y.shape[-1]):
            near = [cell for cell in [(i - 1, j), (i - 1, j - 1), (i, j - 1)] if cell in table]
            values = xp.stack([table[cell] for cell in near])
            least = xp.min(values, axis=0)
            exponents = xp.where(values == least, xp.zeros_like(values), (least - values) / gamma)
            total = xp.sum(xp.exp(exponents), axis=0)
            weights = xp.exp(exponents) / total
            mean = xp.sum(xp.where(weights == 0, weights, weights * exponents), axis=0)
            difference = x[..., i : i + 1] - y[..., j : j + 1]
            table[i, j] = difference**2 + least - gamma * xp.log(total)
            cells[i, j] = difference, dict(zip(near, xp.unstack(weights))), xp.log(total) - mean
    return table[i, j], cells


def _concat(xp, *pieces):
    shape = xp.broadcast_arrays(*[piece[..., :1] for piece in pieces])[0].shape[:-1]
    return xp.concat([xp.broadcast_to(piece, (*shape, piece.shape[-1])) for piece in pieces], axis=-1)


def _contract(xp, a, b, depth):
    """The product of two row-major matrices."""
    a = xp.reshape(a, (*a.shape[:-1], a.shape[-1] // depth, depth))
    product = a @ xp.reshape(b, (*b.shape[:-1], depth, b.shape[-1] // depth))
    return xp.reshape(product, (*product.shape[:-2], product.shape[-2] * product.shape[-1]))


def _rsqrt(xp, a):
    return xp.where(a == 0, xp.zeros_like(a), 1 / xp.sqrt(xp.where(a == 0, xp.ones_like(a), a)))


def _round(xp, a):
    """Halves go away from zero."""
    whole = xp.trunc(a)
    return xp.where(xp.abs(a - whole) >= 0.5, whole + xp.sign(a), whole)


def _erf(xp, a):
    a = xp.clip(a, -6.0, 6.0)
    term = total = a
    for n in range(1, 130):
        term = term * (2 * a * a) / (2 * n + 1)
        total = total + term
    return 1.1283791670955126 * xp.exp(-a * a) * total


def _gather(xp, source, rows):
    """A row of the source for each pair, or zeros."""
    rows = xp.broadcast_to(rows, (*source.shape[:-2], *rows.shape[-3:]))
    padding = xp.zeros((*source.shape[:-2], 1, source.shape[-1]), dtype=source.dtype)
    rows = xp.where((rows >= 0) & (rows < source.shape[-2]), rows, xp.full_like(rows, source.shape[-2]))
    flat = xp.reshape(rows, (*rows.shape[:-3], rows.shape[-3] * rows.shape[-2], 1))
    flat = xp.broadcast_to(flat, (*flat.shape[:-1], source.shape[-1]))
    taken = xp.take_along_axis(xp.concat([source, padding], axis=-2), flat, axis=-2)
    return xp.reshape(taken, (*rows.shape[:-1], source.shape[-1]))


def _scatter(xp, terms, rows, count):
    """For each of `count` rows, the sum of the terms that name it."""
    terms = terms[..., None, :]
    hits = (rows == xp.arange(count))[..., None]
    return xp.sum(xp.where(hits, terms, xp.zeros_like(terms)), axis=(-4, -3))


def _least(xp, f, k, skip_nan):
    """The k least terms of each row, and their columns."""
    columns = xp.argsort(f, axis=-2, stable=True)[..., :k, :]
    values = xp.take_along_axis(f, columns, axis=-2)
    if skip_nan:
        columns = xp.where(xp.isnan(values), xp.full_like(columns, -1), columns)
        values = xp.where(xp.isnan(values), xp.full_like(values, xp.inf), values)
    return values, columns


def _softmax_sum(xp, f, g):
    return _sum_exp(xp, f, g)[1] / _sum_exp(xp, f)[1]


def _logsumexp(xp, f, g=None):
    shift, total = _sum_exp(xp, f, g)
    return shift + xp.log(total)


def _sum_exp(xp, f, g=None):
    """A shift for each row, and the sum of exp(f - shift) * g without the terms of -inf."""
    shift = xp.zeros((*f.shape[:-2], 1, 1), dtype=f.dtype)
    if f.shape[-2]:
        top = xp.max(f, axis=-2, keepdims=True)
        shift = xp.where(xp.isfinite(top), top, shift)
    terms = xp.exp(f - shift)
    if g is not None:
        terms = terms * xp.where(f == -xp.inf, xp.zeros_like(g), g)
    return shift[..., 0, :], xp.sum(terms, axis=-2)
)";

} // namespace kred

#endif // KRED_FORMULA_PRINT_PYTHONHELPERS_H
