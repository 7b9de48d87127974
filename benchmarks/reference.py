"""Check a result, and its gradients, against dense float64 on a sample of their rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .cases import Array, Case, ProductKernel, Result

SAMPLED_ROWS = 48
# The step of central differences, which are then good to about 1e-9.
STEP = 1e-7

# kred is held to its documented accuracy. Peers get more room, since some of their fastest forms expand
# the squared distance and lose digits.
KRED_TOLERANCE = {"float32": 1e-5, "float64": 1e-12}
PEER_TOLERANCE = {"float32": 2e-4, "float64": 1e-10}
# An expanded distance is rounded at the size of |x|², so in few dimensions it cannot rank close neighbours.
# Where the peers expand, their error is relative to at least this share of |x|².
EXPANSION_FLOOR = 0.02


class WrongResultError(RuntimeError):
    """A timed computation does not give the reference's answer."""


class _Expected(NamedTuple):
    """Some rows of an array, and the scale that their errors are measured against."""

    name: str
    shape: tuple[int, ...]
    rows: Array
    want: Array
    scale: Array


def _products(kernel: ProductKernel, x: Array, y: Array) -> Array:
    """For x of shape (i, 1, D) and y of shape (j, D). In float64 the expansion has digits to spare."""
    products: Array = x[:, 0] @ y.T
    if kernel.product == "sqdist":
        products = np.einsum("iad,iad->ia", x, x) + np.einsum("jd,jd->j", y, y) - 2 * products
    return products


def _totals(shares: Iterator[Array], axis: int) -> tuple[Array, Array]:
    """The sums of the shares and of their absolute values, with a column for each array."""
    sums, sizes = zip(*((share.sum(axis), abs(share).sum(axis)) for share in shares), strict=True)
    return np.stack(sums, 1), np.stack(sizes, 1)


def _sample(count: int, size: int) -> Array:
    # The first and last rows are always in, because tiling goes wrong at the edges.
    return np.unique(np.linspace(0, count - 1, size).astype(int))


class Reference:
    """The right answer to a case."""

    def __init__(self, case: Case, sampled_rows: int = SAMPLED_ROWS) -> None:
        self.case = case
        self._x, self._y, self._b, self._g = (array.astype(np.float64) for array in case.inputs())
        self._rows, self._columns = _sample(case.m, sampled_rows), _sample(case.n, sampled_rows)
        kernel = self._kernel(self._x[self._rows, None], self._y)
        if case.reduction == "Sum":
            want = np.hstack([k @ self._b for k in kernel])
            scale = np.hstack([abs(k) @ abs(self._b) for k in kernel])
        elif case.reduction == "LogSumExp":
            want = self._log_sum_exp(self._rows)[:, None]
            scale = np.maximum(1, abs(want))
        elif case.reduction == "SumSoftMaxWeight":
            weights = self._softmax(self._rows)[0]
            want, scale = weights @ self._b, weights @ abs(self._b)
        else:
            self._distances = kernel[0]
            want = np.sort(self._distances, axis=1)[:, : case.k]
            scale = want[:, -1:]
        self._values = _Expected("result", (case.m, case.width), self._rows, want, scale)
        self._gradients = list(self._swept_gradients()) if case.gradients and not case.k else []

    def check(self, result: Result, tolerance: float, who: str) -> float:
        """Return the largest scaled error, or raise if it is over the tolerance."""
        return self._check(result, self._values, tolerance, who)

    def check_peer(self, result: Result, who: str) -> float:
        values = self._values
        if self.case.k and isinstance(self.case.kernel, ProductKernel):
            floor = EXPANSION_FLOOR * np.square(self._x[self._rows]).sum(1, keepdims=True)
            values = values._replace(scale=np.maximum(values.scale, floor))
        return self._check(result, values, PEER_TOLERANCE[self.case.dtype], who)

    def _check(self, result: Result, values: _Expected, tolerance: float, who: str) -> float:
        arrays = result if isinstance(result, tuple) else (result,)
        expected = [values, *self._gradients]
        if self.case.reduction == "KMin_ArgKMin":
            expected += [values._replace(name="indices"), *self._gathered_gradients(arrays[1])]
        worst = 0.0
        for array, (name, shape, rows, want, scale) in zip(arrays, expected, strict=True):
            where = f"on {self.case.name}'s {name}"
            if array.shape != shape:
                raise WrongResultError(f"{who} gives shape {array.shape} {where}, not {shape}")
            got = array[rows]
            if name == "indices" or self.case.reduction in ("ArgMin", "ArgKMin"):
                # Near ties may swap in float32, so neighbours are judged by their true distances.
                got = np.take_along_axis(self._distances, got.astype(np.int64), axis=1)
            error = float(np.max(abs(got - want) / scale))
            if not error <= tolerance:
                raise WrongResultError(f"{who} is off by {error:.1e} {where}, over {tolerance:.0e}")
            worst = max(worst, error)
        return worst

    def _kernel(self, x: Array, y: Array) -> Array:
        """Shape (component, ...), for points that broadcast against each other."""
        if isinstance(kernel := self.case.kernel, ProductKernel):
            return np.stack([kernel.profile(np, _products(kernel, x, y), self._g[0])])
        coordinates = (list(np.moveaxis(points, -1, 0)) for points in (x, y))
        return np.stack(self.case.kernel(np, next(coordinates), next(coordinates), self._g[0]))

    def _log_sum_exp(self, rows: Array) -> Array:
        exponents = self._kernel(self._x[rows, None], self._y)[0] + self._b.T
        top = exponents.max(1)
        totals: Array = top + np.log(np.exp(exponents - top[:, None]).sum(1))
        return totals

    def _softmax(self, rows: Array) -> tuple[Array, Array]:
        """The weights of each row, and the logarithm of what normalised them."""
        exponents = self._kernel(self._x[rows, None], self._y)[0]
        top = exponents.max(1, keepdims=True)
        weights = np.exp(exponents - top)
        totals = weights.sum(1, keepdims=True)
        return weights / totals, (top + np.log(totals))[:, 0]

    def _slopes(self, x: Array, y: Array, side: str) -> Iterator[Array]:
        """The kernel's derivative in each coordinate of x or of y."""
        if isinstance(kernel := self.case.kernel, ProductKernel):
            # The chain rule, since a difference in each coordinate would cost D² a pair.
            products = _products(kernel, x, y)
            above, below = (kernel.profile(np, products + step, self._g[0]) for step in (STEP, -STEP))
            slope = (above - below)[None] / (2 * STEP)
            for own, other in zip(
                *(np.moveaxis(p, -1, 0) for p in ((x, y) if side == "x" else (y, x))), strict=True
            ):
                yield slope * (2 * (own - other) if kernel.product == "sqdist" else other)
            return
        for step in STEP * np.eye(self.case.dim):
            dx, dy = (step, 0) if side == "x" else (0, step)
            yield (self._kernel(x + dx, y + dy) - self._kernel(x - dx, y - dy)) / (2 * STEP)

    def _swept_gradients(self) -> Iterator[_Expected]:
        case, columns = self.case, self._columns
        e = case.cotangent().astype(np.float64).reshape(case.m, -1, case.columns)
        # A matrix product needs many rows to be fast, and the other kernels few.
        block = 128 if isinstance(case.kernel, ProductKernel) else 8
        blocks = np.array_split(np.arange(case.m), max(1, case.m // block))
        if case.reduction == "LogSumExp":
            totals = np.concatenate(list(map(self._log_sum_exp, blocks)))
        elif case.reduction == "SumSoftMaxWeight":
            parts = [(weights @ self._b, logs) for weights, logs in map(self._softmax, blocks)]
            results, totals = map(np.concatenate, zip(*parts, strict=True))

        def terms(i: Any, j: Any, name: str) -> Iterator[Array]:
            """Each pair's share of each column of a gradient, with shape (i, j)."""
            x, y, b = self._x[i, None], self._y[j], self._b[j]
            kernel = self._kernel(x, y)
            if case.reduction == "Sum":
                of_kernel = np.einsum("icw,jw->cij", e[i], b)
                of_b = (np.einsum("ic,cij->ij", column, kernel) for column in np.moveaxis(e[i], -1, 0))
            elif case.reduction == "LogSumExp":
                of_kernel = e[i, 0] * np.exp(kernel + b.T - totals[i, None])
                of_b = (share for share in of_kernel)
            else:
                weights = np.exp(kernel - totals[i, None])
                of_kernel = weights * (e[i, 0] @ b.T - (e[i, 0] * results[i]).sum(1, keepdims=True))
                of_b = (column[:, None] * weights[0] for column in e[i, 0].T)
            return of_b if name == "b" else ((of_kernel * slope).sum(0) for slope in self._slopes(x, y, name))

        shares = terms(self._rows, slice(None), "x")
        yield _Expected("gradient in x", self._x.shape, self._rows, *_totals(shares, axis=1))
        for name, array in ("y", self._y), ("b", self._b):
            shares = terms(slice(None), columns, name)
            yield _Expected(f"gradient in {name}", array.shape, columns, *_totals(shares, axis=0))

    def _gathered_gradients(self, indices: Array) -> Iterator[_Expected]:
        """A near tie may fall either way, so these follow the contender's own neighbours."""
        for name, array, owners in ("x", self._x, np.arange(self.case.m)[:, None]), ("y", self._y, indices):
            slopes = self._slopes(self._x[:, None], self._y[indices], name)
            shares = np.stack([self.case.cotangent() * slope[0] for slope in slopes], -1)
            want, scale = np.zeros_like(array), np.full_like(array, STEP)
            np.add.at(want, np.broadcast_to(owners, indices.shape), shares)
            np.add.at(scale, np.broadcast_to(owners, indices.shape), abs(shares))
            yield _Expected(f"gradient in {name}", array.shape, np.arange(len(array)), want, scale)
