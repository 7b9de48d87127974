"""Every function and reduction of the formula language again, in plain NumPy.

A value is an array whose last axis holds the features.
"""

import math

import numpy as np

import kred


def _sum(x):
    return x.sum(-1, keepdims=True)


def _indicator(test):
    return lambda a, b: test(a, b).astype(np.result_type(a, b))


def _rsqrt(x):
    return np.where(x == 0, 0, 1 / np.sqrt(x)).astype(x.dtype)


def _erf(x):
    return np.vectorize(math.erf, otypes=[float])(x).astype(x.dtype)


def _round(x, digits=0):
    fraction, whole = np.modf(x * x.dtype.type(10.0**digits))
    return (whole + np.sign(fraction) * (abs(fraction) >= 0.5)) / x.dtype.type(10.0**digits)


def _embed(x, start, width):
    wide = np.zeros((*x.shape[:-1], width), x.dtype)
    wide[..., start : start + x.shape[-1]] = x
    return wide


def _concat(a, b):
    lead = np.broadcast_shapes(a.shape[:-1], b.shape[:-1])
    return np.concatenate([np.broadcast_to(v, (*lead, v.shape[-1])) for v in (a, b)], -1)


def _matrix(a, rows):
    return a.reshape((*a.shape[:-1], rows, a.shape[-1] // rows))


def _matvec(a, v):
    return (_matrix(a, a.shape[-1] // v.shape[-1]) * v[..., None, :]).sum(-1)


def _outer(a, b):
    product = a[..., :, None] * b[..., None, :]
    return product.reshape((*product.shape[:-2], a.shape[-1] * b.shape[-1]))


def _weighted_sqnorm(s, x):
    return _sum(s * x * x) if s.shape[-1] in (1, x.shape[-1]) else _sum(x * _matvec(s, x))


def _on_arrays(function):
    """Lift a function of two arrays to flat ones with their shapes, and any leading axes."""

    def lifted(a, b, shape_a, shape_b, *rest):
        def one(a, b):
            return function(a.reshape(shape_a), b.reshape(shape_b), *rest).ravel()

        return np.vectorize(one, signature="(m),(n)->(k)")(a, b)

    return lifted


def _tensordot(a, b, axes_a, axes_b, order=None):
    product = np.tensordot(a, b, (axes_a, axes_b))
    return product if order is None else np.moveaxis(product, range(product.ndim), order)


def _permute(x, shape, axes):
    return x[..., np.arange(x.shape[-1]).reshape(shape).transpose(axes).ravel()]


def _bspline(knots, x, degree):
    def spline(i, k):
        t = knots[..., i : i + k + 2]
        if k == 0:
            return 1.0 * ((t[..., :1] <= x) & (x < t[..., 1:]))
        return sum(
            np.where(start == end, 0, (x - start) / (end - start) * spline(first, k - 1))
            for first, start, end in [(i, t[..., :1], t[..., k : k + 1]), (i + 1, t[..., -1:], t[..., 1:2])]
        )

    return np.concatenate([spline(i, degree) for i in range(knots.shape[-1] - degree - 1)], -1)


def _soft_dtw(x, y, gamma):
    """It takes complex numbers too, for the derivative below."""
    table = {}
    for i, j in np.ndindex(x.shape[-1], y.shape[-1]):
        near = [table[cell] for cell in [(i - 1, j), (i, j - 1), (i - 1, j - 1)] if cell in table]
        table[i, j] = (x[..., i : i + 1] - y[..., j : j + 1]) ** 2 + 0 * gamma
        if near:
            least = np.real(near).min(0)
            table[i, j] += least - gamma * np.log(np.exp((least - np.array(near)) / gamma).sum(0))
    return table[i, j]


def _soft_dtw_gradient(x, y, gamma):
    """By complex steps, which lose no digits."""
    packed = _concat(_concat(x, y), gamma)
    stepped = packed[..., None, :] + 1e-30j * np.eye(packed.shape[-1])
    return _soft_dtw(*np.split(stepped, [x.shape[-1], -1], -1))[..., 0].imag / 1e-30


def _as_complex(z):
    return z[..., ::2] + 1j * z[..., 1::2]


def _as_pairs(z):
    return np.stack([z.real, z.imag], -1).reshape((*z.shape[:-1], -1))


def _on_complex(function):
    def lifted(*pairs):
        result = function(*map(_as_complex, pairs))
        return _as_pairs(result) if np.iscomplexobj(result) else result

    return lifted


COMPLEX = {
    "ComplexReal": _on_complex(np.real),
    "ComplexImag": _on_complex(np.imag),
    "ComplexAbs": _on_complex(np.abs),
    "ComplexSquareAbs": _on_complex(lambda z: abs(z) ** 2),
    "ComplexAngle": _on_complex(np.angle),
    "Real2Complex": lambda x: _as_pairs(x + 0j),
    "Imag2Complex": lambda x: _as_pairs(x * 1j),
    "Conj": _on_complex(np.conj),
    "ComplexAdd": _on_complex(np.add),
    "ComplexSubtract": _on_complex(np.subtract),
    "ComplexMult": _on_complex(np.multiply),
    "ComplexDivide": _on_complex(np.divide),
    "ComplexRealScal": lambda r, z: r * z if z.shape[-1] == 1 else _as_pairs(r * _as_complex(z)),
    "ComplexExp": _on_complex(np.exp),
    "ComplexExp1j": lambda x: _as_pairs(np.exp(1j * x)),
    "ComplexSum": _on_complex(_sum),
    "ComplexSumT": lambda z, width: np.tile(z, width // 2),
}

# A value does not tell its derivative, so these twins hold for one f: the square of v, the sum of that for
# the Laplacian, and -v for the linear operators. test_calculus.py has others.
CALCULUS = {
    "Grad": lambda _, v, e: 2 * v * e,
    "Diff": lambda _, v, u: 2 * v * u,
    "GradMatrix": lambda _, v: np.repeat(2 * v, v.shape[-1], -1) * np.eye(v.shape[-1]).ravel(),
    "Divergence": lambda _, v: _sum(2 * v),
    "Laplacian": lambda _, v: _sum(np.full_like(v, 2)),
    "TraceOperator": lambda _, v, w=1: -_sum(np.ones_like(v) * w),
    "AdjointOperator": lambda _, v, u: -np.ones_like(v) * u,
    "SumLinOperator": lambda _, v, left=1, right=1: -_sum(np.ones_like(v) * left * right),
    "Factorize": lambda f, _: f,
    "AutoFactorize": np.positive,
}

ARRAYS = {
    "Permute": _permute,
    "TensorDot": _on_arrays(_tensordot),
    "Kron": _on_arrays(np.kron),
    "BSpline": _bspline,
    "SoftDTW_SqDist": _soft_dtw,
    "GradSoftDTW_SqDist": _soft_dtw_gradient,
}

FUNCTIONS = {
    **COMPLEX,
    **CALCULUS,
    **ARRAYS,
    "IntCst": lambda n: np.array([float(n)]),
    "IntInv": lambda n: np.array([1 / n]),
    "RatCst": lambda p, q: np.array([p / q]),
    "Zero": np.zeros,
    "Iota": lambda width: np.arange(float(width)),
    "Add": np.add,
    "Subtract": np.subtract,
    "Mult": np.multiply,
    "Divide": np.divide,
    "Minus": np.negative,
    "Square": np.square,
    "Inv": np.reciprocal,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Log": np.log,
    "Log1p": np.log1p,
    "Sin": np.sin,
    "Cos": np.cos,
    "Asin": np.arcsin,
    "Acos": np.arccos,
    "Atan": np.arctan,
    "Atan2": np.arctan2,
    "Tanh": np.tanh,
    "Erf": _erf,
    "Sigmoid": lambda x: np.exp(np.minimum(x, 0)) / (1 + np.exp(-abs(x))),
    "Softplus": lambda x: np.logaddexp(0, x),
    "Sqrt": np.sqrt,
    "Rsqrt": _rsqrt,
    "Abs": np.abs,
    "Sign": np.sign,
    "Step": lambda x: np.heaviside(x, 1),
    "ReLU": lambda x: np.maximum(x, 0),
    "XLogX": lambda x: np.where(x == 0, 0, x * np.log(x)).astype(x.dtype),
    "SinXDivX": lambda x: np.where(x == 0, 1, np.sin(x) / x).astype(x.dtype),
    "Pow": lambda x, n: np.power(x, x.dtype.type(n)),
    "Powf": np.power,
    "Floor": np.floor,
    "Round": _round,
    "Mod": lambda x, n, offset=0: x - n * np.floor((x - offset) / n),
    "Clamp": np.clip,
    "ClampInt": np.clip,
    "DiffClampInt": lambda x, low, high: (np.clip(x, low, high) == x).astype(x.dtype),
    "IfElse": lambda c, a, b: np.where(c >= 0, a, b),
    "Where": lambda c, a, b: np.where(c != 0, a, b),
    "Minimum": np.minimum,
    "Maximum": np.maximum,
    "Equal": _indicator(np.equal),
    "NotEqual": _indicator(np.not_equal),
    "LessThan": _indicator(np.less),
    "LessOrEqual": _indicator(np.less_equal),
    "Sum": _sum,
    "Min": lambda x: x.min(-1, keepdims=True),
    "Max": lambda x: x.max(-1, keepdims=True),
    "ArgMin": lambda x: x.argmin(-1, keepdims=True).astype(x.dtype),
    "ArgMax": lambda x: x.argmax(-1, keepdims=True).astype(x.dtype),
    "SumT": lambda x, width: np.repeat(x, width, -1),
    "Elem": lambda x, k: x[..., k : k + 1],
    "ElemT": lambda x, width, k: _embed(x, k, width),
    "Extract": lambda x, start, length: x[..., start : start + length],
    "ExtractT": _embed,
    "Concat": _concat,
    "OneHot": lambda x, width: (np.floor(x + 0.5) == np.arange(width)).astype(x.dtype),
    "Scalprod": lambda a, b: _sum(a * b),
    **dict.fromkeys(["SqDist", "FastSqDist"], lambda a, b: _sum(np.square(a - b))),
    "SqNorm2": lambda x: _sum(x * x),
    "Norm2": lambda x: np.sqrt(_sum(x * x)),
    "Normalize": lambda x: x * _rsqrt(_sum(x * x)),
    "WeightedSqNorm": _weighted_sqnorm,
    "WeightedSqDist": lambda s, x, y: _weighted_sqnorm(s, x - y),
    "SqNormIso": _weighted_sqnorm,
    "SqNormDiag": _weighted_sqnorm,
    "SymSqNorm": _weighted_sqnorm,
    "MatVecMult": _matvec,
    "VecMatMult": lambda v, a: (v[..., :, None] * _matrix(a, v.shape[-1])).sum(-2),
    "TensorProd": _outer,
    "StopGradient": np.positive,
    "WithDerivative": lambda f, _: f,
    "WithCotangent": lambda x, _: x,
    # These stand only within a rule, which has no effect on a value.
    "Tangent": np.zeros_like,
    "Cotangent": np.zeros_like,
}


def _method(name):
    return lambda x, *rest: getattr(x, name)(*rest)


_SAME_NAME = """
    Square Exp Expm1 Log Log1p Sin Cos Asin Acos Atan Atan2 Tanh Erf Sigmoid Softplus Sqrt Rsqrt Abs Sign Step
    ReLU XLogX SinXDivX Floor Round Mod Clamp IfElse Minimum Maximum Sum Min Max ArgMin ArgMax Elem Extract
    Concat SqDist FastSqDist SqNorm2 Norm2 Normalize MatVecMult VecMatMult TensorProd
"""

# How a lazy tensor spells each function. None marks one with no method: a constant, or a part of derivatives.
METHODS = {
    **dict.fromkeys(["IntCst", "IntInv", "RatCst", "Zero", "DiffClampInt", "SumT", "ElemT", "ExtractT"]),
    **dict.fromkeys(["Iota", "Where"]),
    # The methods for these have tests of their own.
    **dict.fromkeys([*COMPLEX, *CALCULUS, *ARRAYS]),
    **{name: _method(name.lower()) for name in _SAME_NAME.split()},
    **dict.fromkeys(
        ["WeightedSqNorm", "SqNormIso", "SqNormDiag", "SymSqNorm"], lambda s, x: x.weightedsqnorm(s)
    ),
    "WeightedSqDist": lambda s, x, y: x.weightedsqdist(y, s),
    "Add": lambda a, b: a + b,
    "Subtract": lambda a, b: a - b,
    "Mult": lambda a, b: a * b,
    "Divide": lambda a, b: a / b,
    "Minus": lambda x: -x,
    "Inv": lambda x: 1 / x,
    "Pow": lambda x, n: x**n,
    "Powf": lambda a, b: a.power(b),
    "ClampInt": lambda x, low, high: x.clamp(low, high),
    "Equal": lambda a, b: a == b,
    "NotEqual": lambda a, b: a != b,
    "LessThan": lambda a, b: a < b,
    "LessOrEqual": lambda a, b: a <= b,
    "OneHot": lambda x, width: x.one_hot(width),
    "Scalprod": lambda a, b: a | b,
    "StopGradient": kred.stop_gradient,
    "WithDerivative": lambda f, _: kred.custom_derivative(lambda x: x, lambda _, __, tangents: tangents[0])(
        f
    ),
    "WithCotangent": lambda x, _: kred.transform_cotangent(x, abs),
    # The two functions above hand these to a rule.
    **dict.fromkeys(["Tangent", "Cotangent"], lambda x: x),
}


def _k_smallest(f, k):
    """Indices of shape (..., k, width). A stable sort puts NaN last and keeps ties in order."""
    return np.argsort(f, -2, kind="stable")[..., :k, :]


def _drop_width_one(result):
    return result[..., 0] if result.shape[-1] == 1 else result


def _kmin(f, k):
    return _drop_width_one(np.take_along_axis(f, _k_smallest(f, k), -2))


def _argkmin(f, k):
    return _drop_width_one(_k_smallest(f, k))


def _shifted_exp(f):
    top = f.max(-2, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(top), top, 0).astype(f.dtype)
    return np.exp(f - shift), shift[..., 0, :]


def _total(f):
    # NumPy sums pairwise only along a contiguous axis.
    return np.ascontiguousarray(f.swapaxes(-1, -2)).sum(-1)


def _logsumexp(f, weight=None):
    terms, shift = _shifted_exp(f)
    return np.log(_total(terms if weight is None else terms * weight)) + shift


def _softmax(f, weight):
    terms, _ = _shifted_exp(f)
    return _total(terms * weight) / _total(terms)


# Each reduces axis -2 of terms of shape (..., count, width).
REDUCTIONS = {
    "Sum": _total,
    "Prod": lambda f: f.prod(-2),
    "Min": lambda f: f.min(-2, initial=np.inf),
    "Max": lambda f: f.max(-2, initial=-np.inf),
    "ArgMin": lambda f: f.argmin(-2),
    "ArgMax": lambda f: f.argmax(-2),
    "Min_ArgMin": lambda f: (f.min(-2), f.argmin(-2)),
    "Max_ArgMax": lambda f: (f.max(-2), f.argmax(-2)),
    "KMin": _kmin,
    "ArgKMin": _argkmin,
    "KMin_ArgKMin": lambda f, k: (_kmin(f, k), _argkmin(f, k)),
    "KMax": lambda f, k: -_kmin(-f, k),
    "ArgKMax": lambda f, k: _argkmin(-f, k),
    "KMax_ArgKMax": lambda f, k: (-_kmin(-f, k), _argkmin(-f, k)),
    "Mean": lambda f: _total(f) / f.shape[-2],
    "LogSumExp": _logsumexp,
    "SumSoftMaxWeight": _softmax,
    "SoftMax": _softmax,
}


def reduce(reduction, f, **options):
    """A tuple of results. Options that are None are left out."""
    with np.errstate(all="ignore"):
        result = REDUCTIONS[reduction](f, **{name: v for name, v in options.items() if v is not None})
    return as_tuple(result)


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)
