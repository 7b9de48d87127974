"""Hostile point clouds, and a dense judge of the numerical contract, for wide formulas.

An argument's name gives its role: x and a are indexed by i; y, b and v by j; the rest are parameters.
"""

import ast
import operator

import numpy as np
import pytest

import kred
import twins
from sparse_support import mask_of
from support import TOLERANCE, assert_same

f32, f64 = np.float32, np.float64
inf, nan = np.inf, np.nan
EXACT = {f32: f64, f64: np.longdouble}
ROLES = {"x": "Vi", "a": "Vi", "y": "Vj", "b": "Vj", "v": "Vj"}


def cases(quick, full=()):
    """Parameters with readable names. Each kernel compiles, so the default run takes only some."""

    def param(case, *marks):
        case = case if isinstance(case, tuple) else (case,)
        name = "-".join(getattr(value, "__name__", str(value)) for value in case)
        return pytest.param(*case, id=name.replace(" ", ""), marks=marks)

    return [param(case) for case in quick] + [
        param(case, pytest.mark.full) for case in full if case not in quick
    ]


# Data. Each function turns standard normal points into others, and gives the size of their differences.


def _clusters(count, distance):
    def make(rng, points, dtype):
        centres = distance * rng.standard_normal((count, points.shape[-1]))
        return points + centres[rng.integers(count, size=points.shape[:-1])], 1

    return make


def _scaled(power):
    """The power is float32's. Float64 has eight times the range."""

    def make(rng, points, dtype):
        scale = 2.0 ** (power * (8 if dtype is f64 else 1)) / np.sqrt(points.shape[-1])
        return points * scale, scale

    return make


def _duplicates(noise):
    def make(rng, points, dtype):
        copies = points[..., rng.integers(11, size=points.shape[-2]) % points.shape[-2], :]
        return copies + noise * np.finfo(dtype).eps * points, 1

    return make


def _outliers(rng, points, dtype):
    sizes = rng.choice([1, 1e3, 1e8, 1e15], (*points.shape[:-1], 1), p=[0.91, 0.03, 0.03, 0.03])
    return points * sizes, 1


def _curve(rng, points, dtype):
    """Points in order along a line, so that every pair cancels by a different amount."""
    along = np.sort(rng.uniform(-8, 8, (*points.shape[:-1], 1)), -2)
    return along * rng.standard_normal(points.shape[-1]) + points / 100, 1


def _sphere(rng, points, dtype):
    """Half are near the middle of the others, which are then all about as far."""
    shell = points * np.sqrt(points.shape[-1] / np.square(points).sum(-1, keepdims=True))
    return shell * rng.choice([1, 4 * np.finfo(dtype).eps], (*points.shape[:-1], 1)), 1


def _one_feature(rng, points, dtype):
    points[..., -1] += 1e4 * rng.integers(3, size=points.shape[:-1])
    return points, 1


WHOLE = {
    "bits": lambda rng, points, dtype: (points > 1, 0.5),
    "whole numbers far out": lambda rng, points, dtype: (np.round(points / 2) + 100_003, 0.5),
    "whole clusters": lambda rng, points, dtype: (np.round(_clusters(3, 20)(rng, points / 3, dtype)[0]), 0.5),
    "one point": lambda rng, points, dtype: (0 * points + 3, 1),
}
REAL = {
    "normal": lambda rng, points, dtype: (points, 1),
    "offset": lambda rng, points, dtype: (points + (1e5 if dtype is f32 else 1e13), 1),
    "touching clusters": _clusters(4, 1.4),
    "near clusters": _clusters(2, 10),
    "far clusters": _clusters(5, 1e4),
    "duplicates": _duplicates(0),
    "near duplicates": _duplicates(8),
    "outliers": _outliers,
    "curve": _curve,
    "sphere": _sphere,
    "one large feature": _one_feature,
    # Norms are expanded between 2^-60 and 2^80, so two of these lie on the edges.
    **{f"scale 2^{power}": _scaled(power) for power in (-45, -30, 40, 60)},
}
DATA = REAL | WHOLE
FEW = ["normal", "far clusters", "duplicates"]


def draw(name, m, n, width, dtype, signal=1, batches=((), ()), seed=0):
    """Points x and y, a signal b, and a g for which g |x - y|^2 is about 2 between neighbours."""
    rng = np.random.default_rng([seed, m, n, width])
    rows, columns = m * int(np.prod(batches[0])), n * int(np.prod(batches[1]))
    points, size = DATA[name](rng, rng.standard_normal((rows + columns, width)), dtype)
    is_row = rng.permutation(rows + columns) < rows
    arrays = {
        "x": points[is_row].reshape(*batches[0], m, width),
        "y": points[~is_row].reshape(*batches[1], n, width),
        "b": rng.standard_normal((*batches[1], n, signal)),
        "g": np.array([1 / (size * size * width)]),
    }
    return {name: array.astype(dtype) for name, array in arrays.items()}


def spoilt(arrays, names):
    """Copies with an inf or a NaN in one array, at the ends of tiles and vectors or inside; and labels."""
    for name in names:
        count, width = arrays[name].shape
        places = [(0, 0), (count // 2, width // 2), (count - 1, width - 1)]
        for values in [inf, inf, inf], [-inf, inf, -inf], [nan], [1, nan], [1, 1, nan], [1, 1, inf]:
            array = arrays[name].copy()
            for place, value in zip(places, values, strict=False):
                array[place] = value
            yield arrays | {name: array}, f"{values} in {name}"
    if {"x", "y"} <= set(names):
        x, y = arrays["x"].copy(), arrays["y"].copy()
        x[1, -1] = y[-2, -1] = inf
        yield arrays | {"x": x, "y": y}, "inf - inf"


# The dense formula.

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.BitOr: twins.FUNCTIONS["Scalprod"],
}
_NEW_AXES = {"Vi": np.s_[..., None, :], "Vj": np.s_[..., None, :, :], "Pm": np.s_[..., None, None, :]}


def terms_of(formula, arrays, dtype):
    """Of shape (batch..., M, N, width). The language's syntax is a part of Python's."""
    values = {name: array.astype(dtype)[_NEW_AXES[ROLES.get(name, "Pm")]] for name, array in arrays.items()}

    def evaluate(node):
        match node:
            case ast.Name(id=name):
                return values[name]
            case ast.Constant(value=number):
                return number
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -evaluate(operand)
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](evaluate(left), evaluate(right))
        return twins.FUNCTIONS[node.func.id](*map(evaluate, node.args))

    with np.errstate(all="ignore"):
        terms = evaluate(ast.parse(formula, mode="eval").body)
    extent = np.broadcast_shapes(values["x"].shape[:-1], values["y"].shape[:-1])
    return np.broadcast_to(terms, (*extent, terms.shape[-1]))


def run(formula, arrays, reduction="Sum", axis=1, ranges=None, **options):
    """A tuple of results."""
    return twins.as_tuple(kernel_for(formula, arrays, reduction, axis, **options)(**arrays, ranges=ranges))


def aliases_of(arrays):
    return [f"{name}={ROLES.get(name, 'Pm')}({array.shape[-1]})" for name, array in arrays.items()]


def kernel_for(formula, arrays, *arguments, **options):
    return kred.compile(formula, aliases_of(arrays), *arguments, **options)


def _pairs(formula, arrays, dtype, axis, ranges, neutral):
    """The terms, with the reduced axis last but one."""
    terms = terms_of(formula, arrays, dtype)
    if ranges is not None:
        terms = np.where(mask_of(ranges, *terms.shape[-3:-1])[..., None], terms, dtype(neutral))
    return terms if axis else terms.swapaxes(-2, -3)


def _reduce(formula, arrays, dtype, reduction, axis, ranges, weight):
    """The result, and the contract's scale for it."""
    neutral = {"Sum": 0, "Mean": 0, "Prod": 1, "Min": inf}.get(reduction, -inf)
    terms = _pairs(formula, arrays, dtype, axis, ranges, neutral)
    weights = weight and np.where(terms == -inf, dtype(0), _pairs(weight, arrays, dtype, axis, None, 0))
    (result,) = twins.reduce(reduction, terms, weight=weights)
    if reduction in ("Sum", "Mean"):
        return result, twins.reduce(reduction, abs(terms))[0]
    if reduction == "SumSoftMaxWeight":
        return result, twins.reduce(reduction, terms, weight=abs(weights))[0]
    return result, np.maximum(1, abs(result))


def check(formula, arrays, reduction="Sum", axis=1, *, ranges=None, weight=None, label="", **options):
    """Hold a reduction that gives no index to the contract."""
    dtype = arrays["x"].dtype.type
    (got,) = run(formula, arrays, reduction, axis, ranges, weight=weight, **options)
    want, scale = _reduce(formula, arrays, EXACT[dtype], reduction, axis, ranges, weight)
    assert (got.shape, got.dtype) == (want.shape, dtype)
    with np.errstate(all="ignore"):
        # Denormal terms may flush.
        scale = np.where(np.isfinite(want), scale + np.finfo(dtype).tiny / np.finfo(dtype).eps ** 2, nan)
        errors = abs(got - want) / scale
        right = (errors <= TOLERANCE[dtype]) | _is_same(got, want)
        if not right.all():
            dense, _ = _reduce(formula, arrays, dtype, reduction, axis, ranges, weight)
            of_dense = abs(dense - want) / scale
            right |= errors <= 4 * of_dense.max(initial=0, where=np.isfinite(of_dense))
            right |= _is_same(got, dense)
    where = f"{label}, {reduction} of {formula}, at {np.argwhere(~right)[:4].tolist()}"
    assert right.all(), f"{(~right).sum()} wrong: got {got[~right][:4]}, want {want[~right][:4]}: {where}"
    return got


def _is_same(a, b):
    return (a == b) | (np.isnan(a) & np.isnan(b))


def check_ranks(formula, arrays, reduction, axis=1, *, ranges=None, exact=False, label="", **options):
    """Check values and indices against the dense terms.

    With `exact`, the dtype holds every term, and nothing may differ. Otherwise two terms may change
    places only if they are within the roundings of a direct sum, relative to their own size.
    """
    dtype, sign = arrays["x"].dtype.type, -1 if "Max" in reduction else 1
    values, indices = run(formula, arrays, reduction, axis, ranges, **options)
    keys = sign * _pairs(formula, arrays, dtype if exact else f64, axis, ranges, nan)[..., 0]
    with np.errstate(over="ignore"):
        keys = np.where(np.isinf(keys.astype(dtype)), keys.astype(dtype), keys)
    if "K" in reduction or ranges is not None or options.get("skip_nan"):
        order = np.argsort(keys, kind="stable")[..., : options.get("k", 1)]
    else:
        order = keys.argmin(-1)[..., None]
    best = np.take_along_axis(keys, order, -1)
    if ranges is not None or options.get("skip_nan"):
        order, best = np.where(np.isnan(best), -1, order), np.where(np.isnan(best), inf, best)
    if exact:
        np.testing.assert_array_equal(indices, order, label)
        np.testing.assert_array_equal(sign * values, best, label)
        return values, indices

    closeness = {"rtol": 16 * np.finfo(dtype).eps, "err_msg": label}
    is_finite = np.isfinite(best)
    np.testing.assert_array_equal(indices[~is_finite], order[~is_finite], label)
    np.testing.assert_allclose(sign * values, best, **closeness)
    np.testing.assert_allclose(np.take_along_axis(keys, indices, -1)[is_finite], best[is_finite], **closeness)
    rises, ties = sign * values[..., :-1] < sign * values[..., 1:], values[..., :-1] == values[..., 1:]
    assert (rises | (ties & (np.diff(indices) > 0)) | ~is_finite[..., 1:]).all(), label
    return values, indices


def assert_all_same(got, want):
    for one, other in zip(got, want, strict=True):
        assert_same(one, other)
