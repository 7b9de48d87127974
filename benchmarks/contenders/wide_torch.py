"""PyTorch on the wide cases: its fused attention, and blocked matrix products with in-place ops.

The backward passes are worked out by hand. They follow the whole forward pass, and compute each tile again.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import torch

from ..cases import Case, Result
from ..search import Form, Run, divisors_near, seconds_per_call
from ..wide_cases import MATERN, group_size, row_blocks
from .autograd import with_gradients

torch.set_num_threads(1)
torch.set_flush_denormal(True)

# About how many passes over a value in the cache it costs to copy one in memory.
COPY_COST = 10


@cache
def _exponential() -> tuple[Callable[[Any], Any], float]:
    """The faster of the in-place `exp` and `exp2` on this processor, and the logarithm of its base."""

    def seconds(function: Callable[[Any], Any]) -> float:
        return min(seconds_per_call(partial(function, torch.rand(50_000))) for _ in range(20))

    return min((torch.Tensor.exp_, 1.0), (torch.Tensor.exp2_, math.log(2)), key=lambda pair: seconds(pair[0]))


def _squares(points: Any) -> Any:
    return torch.linalg.vector_norm(points, dim=1).square_()


def _slices(size: int, block: int) -> list[slice]:
    return [slice(start, start + block) for start in range(0, size, block)]


def _column_totals(like: Any) -> Any:
    """Zeros, laid out so that a product over i adds to them along their long side."""
    return torch.zeros(like.shape[::-1]).T if like.shape[1] <= 32 else torch.zeros_like(like)


def _products(x: Any, y: Any, scale: float, of_i: Any, of_j: Any) -> Callable[[slice, slice, Any], Any]:
    """A function that fills a buffer with a tile of scale·(x|y) + of_i + of_j. `of_i` may be None.

    Where copying the points is cheap, the two terms join the product as coordinates.
    """
    if COPY_COST * (x.numel() + y.numel()) < len(x) * len(y):
        left, right = [x * scale, torch.ones(len(x), 1)], [y.T, of_j[None]]
        if of_i is not None:
            left.append(of_i[:, None])
            right.append(torch.ones(1, len(y)))
        rows, columns = torch.cat(left, 1), torch.cat(right)
        return lambda i, j, out: torch.mm(rows[i], columns[:, j], out=out)

    def tile(i: slice, j: slice, out: Any) -> Any:
        torch.addmm(of_j[j], x[i], y[j].T, alpha=scale, out=out)
        return out if of_i is None else out.add_(of_i[i, None])

    return tile


class _Blocked:
    """A case in tiles of `rows` × `columns` pairs. Its buffers are allocated once, outside the timing."""

    def __init__(self, case: Case, rows: int, columns: int) -> None:
        self.case = case
        self.x, self.y, self.b = map(torch.from_numpy, case.inputs()[:3])
        self.e = torch.from_numpy(case.cotangent()) if case.gradients else None
        self.exp_, self.unit = _exponential()
        self.i_blocks, self.j_blocks = _slices(case.m, rows), _slices(case.n, columns)
        self.strip, self.buffers = torch.empty(rows, case.n), torch.empty(3, rows, columns).unbind()

    def _strips(self, tile: Callable[[slice, slice, Any], Any]) -> Iterator[Any]:
        return (tile(i, slice(None), self.strip) for i in self.i_blocks)

    def _distances(self, scale: float) -> Callable[[slice, slice, Any], Any]:
        return _products(self.x, self.y, -2 * scale, scale * _squares(self.x), scale * _squares(self.y))

    def neighbours(self, select: Callable[[Any, int], Any]) -> Result:
        # |x|² does not change the ranking.
        strips = self._strips(_products(self.x, self.y, -2, None, _squares(self.y)))
        result: Result = torch.cat([select(strip, self.case.width) for strip in strips]).numpy()
        return result

    def _matern(self, r2: Any, slopes: bool = False) -> tuple[Any, Any]:
        """The kernel, in place of r², and if asked −6 times its derivative in r²."""
        r = torch.sqrt(r2.clamp_(min=0), out=self.buffers[1])
        decay = self.exp_(torch.mul(r, -1 / self.unit, out=self.buffers[2]))
        if not slopes:
            return torch.addcmul(decay, decay, r.add_(r2, alpha=1 / 3), out=r2), None
        torch.addcmul(decay, decay, r, out=r)
        return torch.addcmul(r, decay, r2, value=1 / 3, out=r2), r

    def _pull_distances(self, shares: Callable[[slice, slice], Any], scale: float) -> tuple[Any, Any, Any]:
        """The gradients in x and y, and the column sums of `shares`, if d² has the cotangent scale·shares."""
        x, y = self.x, self.y
        of_x, of_y = torch.zeros_like(x), _column_totals(y)
        row_sums, column_sums = torch.zeros(len(x)), torch.zeros(len(y))
        for i in self.i_blocks:
            for j in self.j_blocks:
                tile = shares(i, j)
                of_x[i].addmm_(tile, y[j], alpha=-2 * scale)
                of_y[j].addmm_(tile.T, x[i], alpha=-2 * scale)
                row_sums[i].add_(tile.sum(1))
                column_sums[j].add_(tile.sum(0))
        of_x.addcmul_(row_sums[:, None], x, value=2 * scale)
        of_y.addcmul_(column_sums[:, None], y, value=2 * scale)
        return of_x, of_y, column_sums

    def total(self) -> Result:
        """A Gaussian or Matérn sum. Only the latter has a backward pass."""
        case, b, e = self.case, self.b, self.e
        is_matern = case.kernel == MATERN
        tile = self._distances(case.g if is_matern else -case.g / self.unit)
        out = torch.zeros(case.m, case.columns)
        for i in self.i_blocks:
            for j in self.j_blocks:
                values = tile(i, j, self.buffers[0])
                kernel = self._matern(values)[0] if is_matern else self.exp_(values)
                if case.columns == 1:
                    out[i, 0].addmv_(kernel, b[j, 0])
                else:
                    out[i].addmm_(kernel, b[j])
        if e is None:
            return _arrays(out)
        of_b = _column_totals(b)

        def shares(i: slice, j: slice) -> Any:
            kernel, slopes = self._matern(tile(i, j, self.buffers[0]), slopes=True)
            of_b[j].addmm_(kernel.T, e[i])
            return torch.mm(e[i], b[j].T, out=kernel).mul_(slopes)

        return _arrays(out, *self._pull_distances(shares, -case.g / 6)[:2], of_b)

    def _exponentiate(self, strip: Any) -> tuple[Any, Any]:
        """Shift each row by its maximum and exponentiate, in place. Return the sums and their true logs."""
        top = strip.amax(1, keepdim=True)
        sums = self.exp_(strip.sub_(top)).sum(1, keepdim=True)
        return sums, top.add_(sums.log(), alpha=1 / self.unit)

    def log_sum_exp(self) -> Result:
        x, y, e, g, unit = self.x, self.y, self.e, self.case.g, self.unit
        # |x|² is the same along a row, so it is added to the result.
        tile = _products(x, y, 2 * g / unit, None, (self.b[:, 0] - g * _squares(y)) / unit)
        logs = torch.cat([self._exponentiate(strip)[1] for strip in self._strips(tile)])
        out = unit * logs - g * _squares(x)[:, None]
        if e is None:
            return _arrays(out)
        of_x, of_y, of_b = self._pull_distances(
            lambda i, j: self.exp_(tile(i, j, self.buffers[0]).sub_(logs[i])).mul_(e[i]), -g
        )
        return _arrays(out, of_x, of_y, of_b[:, None])

    def attention(self) -> Result:
        x, y, b, e, g = self.x, self.y, self.b, self.e, self.case.g
        scaled = x * (g / self.unit)
        out, logs = torch.empty(len(x), b.shape[1]), torch.empty(len(x), 1)
        for i in self.i_blocks:
            sums, logs[i] = self._exponentiate(torch.mm(scaled[i], y.T, out=self.strip))
            torch.mm(self.strip, b, out=out[i]).div_(sums)
        if e is None:
            return _arrays(out)
        of_x, of_y, of_b = map(torch.zeros_like, (x, y, b))
        means = (e * out).sum(1, keepdim=True)
        for i in self.i_blocks:
            for j in self.j_blocks:
                weights = self.exp_(torch.mm(scaled[i], y[j].T, out=self.buffers[0]).sub_(logs[i]))
                of_b[j].addmm_(weights.T, e[i])
                shares = torch.mm(e[i], b[j].T, out=self.buffers[1]).sub_(means[i]).mul_(weights)
                of_x[i].addmm_(shares, y[j], alpha=g)
                of_y[j].addmm_(shares.T, x[i], alpha=g)
        return _arrays(out, of_x, of_y, of_b)


def _arrays(*tensors: Any) -> Result:
    arrays = tuple(tensor.numpy() for tensor in tensors)
    return arrays if len(arrays) > 1 else arrays[0]


def _topk(values: Any, k: int) -> Any:
    return values.min(1, keepdim=True).indices if k == 1 else values.topk(k, largest=False).indices


def _topk_of_groups(size: int, values: Any, k: int) -> Any:
    """The k least values lie in the k groups with the least minima. Only `amin` is vectorised."""
    groups = values.view(len(values), size, -1)
    best = groups.amin(1).topk(k, largest=False, sorted=False).indices
    candidates = (best[:, None] + torch.arange(0, values.shape[1], groups.shape[2])[:, None]).flatten(1)
    return candidates.gather(1, values.gather(1, candidates).topk(k, largest=False).indices)


def _match_minimum(values: Any, k: int) -> Any:
    """An argmin from vectorised ops alone."""
    positions = torch.arange(values.shape[1], dtype=values.dtype)
    return values.eq_(values.amin(1, keepdim=True)).mul_(positions).amax(1, keepdim=True).long()


def blocked_forms(case: Case) -> Iterator[Form]:
    def build(program: Callable[..., Result], rows: int, columns: int, *arguments: Any) -> Run:
        return partial(program, _Blocked(case, rows, columns), *arguments)

    if case.k:
        selections: dict[str, Callable[[Any, int], Any]] = {"min" if case.k == 1 else "topk": _topk}
        if case.k == 1:
            selections["amin, match"] = _match_minimum
        elif size := group_size(case):
            selections["groups, topk"] = partial(_topk_of_groups, size)
        for name, select in selections.items():
            for rows in row_blocks(case):
                yield Form(name, rows, partial(build, _Blocked.neighbours, rows, case.n, select))
        return

    programs = {
        "Sum": _Blocked.total,
        "LogSumExp": _Blocked.log_sum_exp,
        "SumSoftMaxWeight": _Blocked.attention,
    }
    program = programs[case.reduction]
    if case.reduction != "Sum" and not case.gradients:
        for rows in row_blocks(case):
            yield Form("rows", rows, partial(build, program, rows, case.n))
        return
    for rows in divisors_near(math.gcd(case.m, case.n), 500, 250, 1_000):
        yield Form("tiles", rows, partial(build, program, rows, rows))
    if case.reduction == "Sum":
        for rows in row_blocks(case)[:2]:
            yield Form("rows", rows, partial(build, program, rows, case.n))


def fused_forms(case: Case) -> Iterator[Form]:
    def attend(x: Any, y: Any, b: Any, _: Any) -> Any:
        # The fused kernel needs batch and head axes. Asking for it by name rules out the dense fallback.
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.FLASH_ATTENTION):
            heads = (tensor[None, None] for tensor in (x, y, b))
            return torch.nn.functional.scaled_dot_product_attention(*heads, scale=case.g)[0, 0]

    def build() -> Run:
        if case.gradients:
            return with_gradients(case, attend)
        tensors = list(map(torch.from_numpy, case.inputs()))
        return lambda: _arrays(attend(*tensors))

    yield Form("flash", None, build)
