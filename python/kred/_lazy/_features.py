"""Functions of the feature vector."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from .. import _checks
from .._checks import MAX_WIDTH
from . import _complex
from ._elementwise import Elementwise, unary
from ._term import Operand, Term, make


class Features(Elementwise):
    __slots__ = ()

    sqnorm2 = unary("SqNorm2", "The squared Euclidean norm.", width=1)
    norm2 = unary("Norm2", "The Euclidean norm.", width=1)
    normalize = unary("Normalize", "x divided by its Euclidean norm, and 0 at 0.")

    def norm(self, dim: int = -1) -> Self:
        """The Euclidean norm. `dim` must be the feature axis."""
        self._require_feature_axis(dim, "norm")
        return self.norm2()

    def sqdist(self, other: Operand) -> Self:
        """The squared Euclidean distance to `other`."""
        return self._distance("SqDist({}, {})", "sqdist", other)

    def fastsqdist(self, other: Operand) -> Self:
        """`sqdist`, which a CPU may expand into dot products without checking for cancellation.

        Its error is relative to the squared distances of the two points from the middle of the data.
        """
        return self._distance("FastSqDist({}, {})", "fastsqdist", other)

    def _distance(self, template: str, method: str, other: Operand) -> Self:
        other = self._wrap(other, f"argument 'other' of {method}")
        if self._is_complex or other._is_complex:
            return (self - other).sqnorm2()
        distance = self._elementwise(template, method, other=other)
        return make(type(self), distance._node, distance._extent, 1)

    def weightedsqnorm(self, S: Operand) -> Self:
        """x' S x, where `S` is a scalar, a diagonal or a row-major matrix: of width 1, D or D * D."""
        S = self._wrap(S, "argument 'S' of weightedsqnorm")
        width = self._width
        if S._width not in (1, width, width * width):
            raise ValueError(
                f"S has width {S._width}, but a vector of width {width} needs 1, {width} or {width * width}"
            )
        return self._apply("weightedsqnorm", "WeightedSqNorm({}, {})", 1, S, self)

    def weightedsqdist(self, other: Operand, S: Operand) -> Self:
        """The `weightedsqnorm` of x - other."""
        difference = self - self._wrap(other, "argument 'other' of weightedsqdist")
        return difference.weightedsqnorm(self._wrap(S, "argument 'S' of weightedsqdist"))

    def softdtw_sqdist(self, other: Operand, gamma: Operand) -> Self:
        """Soft dynamic time warping between two series of numbers, with squared differences for costs."""
        other = self._wrap(other, "argument 'other' of softdtw_sqdist")
        gamma = self._scalar(gamma, "argument 'gamma' of softdtw_sqdist")
        return self._apply("softdtw_sqdist", "SoftDTW_SqDist({}, {}, {})", 1, self, other, gamma)

    def bspline(self, x: Operand, k: int = 0) -> Self:
        """The B-splines of degree `k` on these knots, at `x`: width - k - 1 features."""
        x = self._scalar(x, "argument 'x' of bspline")
        if self._width < 2:
            raise ValueError("bspline needs two knots or more, but the tensor has width 1")
        k = _checks.integer(k, f"the degree k, for {self._width} knots,", 0, self._width - 2)
        return self._apply("bspline", f"BSpline({{}}, {{}}, {k})", self._width - k - 1, self, x)

    def elem(self, i: int) -> Self:
        """Feature `i`. A negative `i` counts from the end."""
        i = _checks.integer(i, "the feature index", -self._width, self._width - 1) % self._width
        return self.extract(i, 1) if self._is_complex else self._join(f"Elem({{}}, {i})", 1, self)

    def extract(self, i: int, d: int) -> Self:
        """The `d` features from `i` on."""
        i = _checks.integer(i, "the first feature, i,", 0, self._width - 1)
        d = _checks.integer(d, "the number of features, d,", 1, self._width - i)
        if self._is_complex:
            return self._as_pairs().extract(2 * i, 2 * d)._from_pairs()
        return self._join(f"Extract({{}}, {i}, {d})", d, self)

    def one_hot(self, D: int) -> Self:
        """`D` features: 1 at position floor(x + 0.5), if there is one, and 0 elsewhere."""
        D = _checks.integer(D, "D", 1, MAX_WIDTH)
        if self._width != 1:
            raise ValueError(f"one_hot needs a tensor of width 1, not {self._width}")
        return self._apply("one_hot", f"OneHot({{}}, {D})", D, self)

    def concat(self, other: Operand) -> Self:
        """These features, then those of `other`."""
        other = self._wrap(other, "argument 'other' of concat")
        if self._is_complex or other._is_complex:
            return (
                _complex.promote(self)._as_pairs().concat(_complex.promote(other)._as_pairs())._from_pairs()
            )
        width = _checks.integer(self._width + other._width, "the width of a concatenation", 1, MAX_WIDTH)
        return self._join("Concat({}, {})", width, self, other)

    @classmethod
    def concatenate(cls, tensors: Iterable[Operand], axis: int = -1) -> Self:
        """The features of all the tensors, in order. `axis` must be the feature axis."""
        if isinstance(tensors, Term) or not isinstance(tensors, Iterable):
            raise TypeError(f"concatenate takes a sequence of tensors, not {_checks.type_name(tensors)}")
        parts = [cls._wrap(part, f"tensor {place} of concatenate") for place, part in enumerate(tensors)]
        if not parts:
            raise ValueError("concatenate needs at least one tensor")
        # Joining in pairs copies each feature log(n) times rather than n.
        while len(parts) > 1:
            pairs = range(0, len(parts) - 1, 2)
            parts = [parts[left].concat(parts[left + 1]) for left in pairs] + parts[2 * len(pairs) :]
        parts[0]._require_feature_axis(axis, "concatenate")
        return parts[0]

    @classmethod
    def cat(cls, tensors: Iterable[Operand], dim: int = -1) -> Self:
        """`concatenate`, under PyTorch's name."""
        return cls.concatenate(tensors, dim)

    def matvecmult(self, other: Operand) -> Self:
        """This row-major matrix times the vector `other`."""
        vector = self._wrap(other, "argument 'other' of matvecmult")
        width = self._other_side(vector, "matvecmult")
        return self._apply("matvecmult", "MatVecMult({}, {})", width, self, vector)

    def vecmatmult(self, other: Operand) -> Self:
        """This vector times the row-major matrix `other`."""
        matrix = self._wrap(other, "argument 'other' of vecmatmult")
        width = matrix._other_side(self, "vecmatmult")
        return self._apply("vecmatmult", "VecMatMult({}, {})", width, self, matrix)

    def tensorprod(self, other: Operand) -> Self:
        """The outer product with `other`, row-major."""
        other = self._wrap(other, "argument 'other' of tensorprod")
        width = _checks.integer(self._width * other._width, "the width of an outer product", 1, MAX_WIDTH)
        return self._apply("tensorprod", "TensorProd({}, {})", width, self, other)

    def tensordot(
        self,
        other: Operand,
        shape: Sequence[int],
        other_shape: Sequence[int],
        axes: Sequence[int],
        other_axes: Sequence[int],
        permutation: Sequence[int] | None = None,
    ) -> Self:
        """numpy.tensordot of two row-major arrays. Axis k of the result then moves to `permutation[k]`."""
        other = self._wrap(other, "argument 'other' of tensordot")
        left, right = self._array_shape(shape, "shape"), other._array_shape(other_shape, "other_shape")
        ours, theirs = _axes(axes, "axes", len(left)), _axes(other_axes, "other_axes", len(right))
        summed, other_summed = [left[axis] for axis in ours], [right[axis] for axis in theirs]
        if summed != other_summed:
            raise ValueError(f"tensordot cannot contract axes of lengths {summed} with {other_summed}")
        lists = f"{left}, {right}, {ours}, {theirs}"
        if permutation is not None:
            kept = len(left) + len(right) - 2 * len(ours)
            order = _axes(permutation, "permutation", kept)
            if len(order) != kept:
                raise ValueError(f"permutation has {len(order)} entries, but the result has {kept} axes")
            lists += f", {order}"
        width = self._width * other._width // math.prod(summed) ** 2
        width = _checks.integer(width, "the width of a tensordot", 1, MAX_WIDTH)
        return self._apply("tensordot", f"TensorDot({{}}, {{}}, {lists})", width, self, other)

    def kron(self, other: Operand, shape: Sequence[int], other_shape: Sequence[int]) -> Self:
        """numpy.kron of two row-major arrays of equal rank."""
        other = self._wrap(other, "argument 'other' of kron")
        left, right = self._array_shape(shape, "shape"), other._array_shape(other_shape, "other_shape")
        if len(left) != len(right):
            raise ValueError(f"kron needs shapes of equal rank, not {left} and {right}")
        width = _checks.integer(self._width * other._width, "the width of a kron", 1, MAX_WIDTH)
        return self._apply("kron", f"Kron({{}}, {{}}, {left}, {right})", width, self, other)

    keops_tensordot = tensordot
    keops_kron = kron

    def _scalar(self, value: Operand, name: str) -> Self:
        tensor = self._wrap(value, name)
        if tensor._width != 1:
            raise ValueError(f"{name} must have width 1, not {tensor._width}")
        return tensor

    def _array_shape(self, shape: Any, name: str) -> list[int]:
        lengths = _integers(shape, name, 1, MAX_WIDTH)
        if math.prod(lengths) != self._width:
            raise ValueError(f"{name} is {lengths}, but its tensor has width {self._width}")
        return lengths

    def _other_side(self, vector: Term, method: str) -> int:
        if self._width % vector._width:
            raise ValueError(
                f"{method}: the matrix's width, {self._width}, "
                f"is not a multiple of the vector's, {vector._width}"
            )
        return self._width // vector._width

    def _fold(self, reduction: str) -> Self:
        """The reduction of the features to one."""
        if reduction == "Prod":
            return self._product_of_features()
        if reduction == "Mean":
            return self._fold("Sum") / float(self._width)
        if self._is_complex and reduction == "Sum":
            return self._join("ComplexSum({})", 1, self, is_complex=True)
        return self._apply(reduction.lower(), f"{reduction}({{}})", 1, self)

    def _product_of_features(self) -> Self:
        # The formula language has no such function; halving takes log(width) operations.
        product, leftovers = self, []
        while product._width > 1:
            half = product._width // 2
            if product._width % 2:
                leftovers.append(product.elem(-1))
            product = product.extract(0, half) * product.extract(half, half)
        for leftover in leftovers:
            product = product * leftover
        return product


def _integers(values: Any, name: str, low: int, high: int) -> list[int]:
    if isinstance(values, (str, set, frozenset, Mapping)):
        raise TypeError(f"{name} must be a sequence of integers, not {_checks.type_name(values)}")
    items = values if isinstance(values, Iterable) else [values]
    return [_checks.integer(item, f"an entry of {name}", low, high) for item in items]


def _axes(values: Any, name: str, rank: int) -> list[int]:
    axes = [axis % rank for axis in _integers(values, name, -rank, rank - 1)]
    if len(set(axes)) != len(axes):
        raise ValueError(f"{name} is {axes}, which names an axis twice")
    return axes
