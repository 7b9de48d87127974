"""Formulas and reductions once more, in dense PyTorch, whose autograd then judges kred's derivatives.

Ties and singular points follow kred's conventions. Untaken branches do leak NaN here.
"""

import ast
import functools
import json
import re

import torch

from kred import _native


def _zero_at_zero(function):
    return lambda x: torch.where(x == 0, 0, function(torch.where(x == 0, 1, x)))


def _indicator(test):
    return lambda a, b: test(a, b).to(a.dtype)


def _sum(x):
    return x.sum(-1, keepdim=True)


def _minimum(a, b):
    return torch.where(a <= b, a, b)


def _maximum(a, b):
    return torch.where(a >= b, a, b)


def _concat(a, b):
    lead = torch.broadcast_shapes(a.shape[:-1], b.shape[:-1])
    return torch.cat([v.expand(*lead, v.shape[-1]) for v in (a, b)], -1)


def _matvec(a, v):
    return (a.unflatten(-1, (a.shape[-1] // v.shape[-1], v.shape[-1])) * v[..., None, :]).sum(-1)


def _vecmat(v, a):
    return (v[..., None] * a.unflatten(-1, (v.shape[-1], a.shape[-1] // v.shape[-1]))).sum(-2)


def _weighted_sqnorm(s, x):
    return _sum(s * x * x) if s.shape[-1] in (1, x.shape[-1]) else _sum(x * _matvec(s, x))


def _sinxdivx(x):
    # The quotient's higher derivatives cancel badly near 0, where the series is quick.
    near = abs(x) < 1
    small, large = torch.where(near, x, 0), torch.where(near, 1, x)
    series = functools.reduce(lambda tail, n: 1 - small * small / (n * (n + 1)) * tail, range(22, 0, -2), 1)
    return torch.where(near, series, large.sin() / large)


_sqrt, _rsqrt = _zero_at_zero(torch.sqrt), _zero_at_zero(torch.rsqrt)
_SAME_NAME = "Square Exp Expm1 Log Log1p Sin Cos Asin Acos Atan Atan2 Tanh Erf Sigmoid Abs Sign Floor"

# Those that the random formulas use. Finite differences judge every function of the language.
FUNCTIONS = {
    **{name: getattr(torch, name.lower()) for name in _SAME_NAME.split()},
    "Minus": torch.neg,
    "Inv": torch.reciprocal,
    "Powf": torch.pow,
    "Sqrt": _sqrt,
    "Rsqrt": _rsqrt,
    "XLogX": _zero_at_zero(lambda x: x * x.log()),
    "SinXDivX": _sinxdivx,
    "Softplus": lambda x: torch.nn.functional.softplus(x, threshold=60),
    "Step": lambda x: (x >= 0).to(x.dtype),
    "Round": lambda x: x.sign() * (abs(x) + 0.5).floor(),
    "Mod": lambda x, n, offset: x - n * ((x - offset) / n).floor(),
    "Equal": _indicator(torch.eq),
    "NotEqual": _indicator(torch.ne),
    "LessThan": _indicator(torch.lt),
    "LessOrEqual": _indicator(torch.le),
    "Minimum": _minimum,
    "Maximum": _maximum,
    "ReLU": lambda x: _maximum(x, 0),
    "Clamp": lambda x, low, high: _minimum(_maximum(x, low), high),
    "IfElse": lambda c, a, b: torch.where(c >= 0, a, b),
    "Sum": _sum,
    "Min": lambda x: x.gather(-1, x.argmin(-1, keepdim=True)),
    "Max": lambda x: x.gather(-1, x.argmax(-1, keepdim=True)),
    "ArgMin": lambda x: x.argmin(-1, keepdim=True).to(x.dtype),
    "ArgMax": lambda x: x.argmax(-1, keepdim=True).to(x.dtype),
    "OneHot": lambda x, width: ((x + 0.5).floor() == torch.arange(width)).to(x.dtype),
    "Elem": lambda x, k: x[..., k : k + 1],
    "Extract": lambda x, start, length: x[..., start : start + length],
    "Concat": _concat,
    **dict.fromkeys(["SqDist", "FastSqDist"], lambda a, b: _sum((a - b).square())),
    "SqNorm2": lambda x: _sum(x * x),
    "Norm2": lambda x: _sqrt(_sum(x * x)),
    "Normalize": lambda x: x * _rsqrt(_sum(x * x)),
    "WeightedSqNorm": _weighted_sqnorm,
    "MatVecMult": _matvec,
    "VecMatMult": _vecmat,
    "TensorProd": lambda a, b: (a[..., :, None] * b[..., None, :]).flatten(-2),
    "StopGradient": lambda x: x.detach(),
}
_OPERATORS = {
    ast.Add: torch.add,
    ast.Sub: torch.sub,
    ast.Mult: torch.mul,
    ast.Div: torch.div,
    ast.BitOr: lambda a, b: _sum(a * b),
}
_PARAMETERS = {
    row["name"]: row["parameters"].split(", ") for row in json.loads(_native.language())["functions"]
}


def _evaluate(node, values, dtype):
    """The language's syntax is a part of Python's, so Python's parser reads it."""

    def value(child, parameter=""):
        return ast.literal_eval(child) if parameter.startswith("int ") else _evaluate(child, values, dtype)

    match node:
        case ast.Name(id=name):
            return values[name]
        case ast.Constant(value=number):
            return torch.tensor([number], dtype=dtype)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -value(operand)
        case ast.BinOp(left=left, op=ast.Pow(), right=right):
            return value(left) ** ast.literal_eval(right)
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](value(left), value(right))
    return FUNCTIONS[node.func.id](*map(value, node.args, _PARAMETERS[node.func.id]))


def _product(f):
    """By halves, which is exact at zeros to any order."""
    while f.shape[-2] > 1:
        f = torch.nn.functional.pad(f, (0, 0, 0, f.shape[-2] % 2), value=1)
        f = f[..., ::2, :] * f[..., 1::2, :]
    return f[..., 0, :]


def _min(f):
    return f.gather(-2, f.argmin(-2, keepdim=True))[..., 0, :]


def _kmin(f, k):
    return f.gather(-2, f.argsort(dim=-2, stable=True)[..., :k, :]).squeeze(-1)


def _logsumexp(f, weight=1):
    top = f.detach().amax(-2, keepdim=True)
    return ((f - top).exp() * weight).sum(-2).log() + top[..., 0, :]


def _softmax(f, weight):
    terms = (f - f.detach().amax(-2, keepdim=True)).exp()
    return (terms * weight).sum(-2) / terms.sum(-2)


# Each reduces axis -2, and gives values alone.
REDUCTIONS = {
    "Sum": lambda f: f.sum(-2),
    "Prod": _product,
    **dict.fromkeys(["Min", "Min_ArgMin"], _min),
    **dict.fromkeys(["Max", "Max_ArgMax"], lambda f: -_min(-f)),
    **dict.fromkeys(["KMin", "KMin_ArgKMin"], _kmin),
    "LogSumExp": _logsumexp,
    "SumSoftMaxWeight": _softmax,
}
_NEW_AXES = {
    "Vi": (None, slice(None)),
    "Vj": (None, slice(None), slice(None)),
    "Pm": (None, None, slice(None)),
}


class Dense:
    """A function of tensors, made from the arguments of `kred.compile`."""

    def __init__(self, formula, aliases, reduction="Sum", axis=1, *, k=None, weight=None):
        self._statements = ast.parse(formula).body
        self._weight = weight and ast.parse(weight, mode="eval").body
        self._reduce = functools.partial(REDUCTIONS[reduction], **({"k": k} if k else {}))
        self._axis = axis
        self.roles = dict(re.match(r"(\w+)=(\w+)", alias).groups() for alias in aliases)

    def __call__(self, *tensors):
        return self.of_pairs(*self.aligned(tensors))

    def aligned(self, tensors):
        """Views of shape (batch..., M or 1, N or 1, width)."""
        return [t[..., *_NEW_AXES[role]] for t, role in zip(tensors, self.roles.values(), strict=True)]

    def of_pairs(self, *tensors):
        values, dtype = dict(zip(self.roles, tensors, strict=True)), tensors[0].dtype
        extent = torch.broadcast_shapes(*[tensor.shape[:-1] for tensor in tensors])
        for binding in self._statements[:-1]:
            values[binding.targets[0].id] = _evaluate(binding.value, values, dtype)

        def terms(node):
            result = _evaluate(node, values, dtype)
            result = result.expand(*extent, result.shape[-1])
            return result if self._axis else result.transpose(-2, -3)

        operands = [terms(node) for node in (self._statements[-1].value, self._weight) if node]
        if operands[0].shape[-2] == 0:
            # Only derivatives are asked of an empty reduction, and whatever its identity, they are zero.
            return sum(operands).sum(-2)
        return self._reduce(*operands)
