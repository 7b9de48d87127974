"""Clouds and comparisons for the tests of pruning. The schedule "pruned" prunes calls of any size."""

import re

import numpy as np

from support import Setting

ALIASES = ["x=Vi(3)", "y=Vj(3)", "b=Vj(2)", "g=Pm(1)"]
KINDS = ["uniform", "lattice", "duplicates", "line", "outliers", "spoilt"]

UNARY = "Exp Expm1 Log Log1p Sin Cos Asin Acos Atan Tanh Erf Sqrt Rsqrt"
UNARY += " Square Abs Sign Floor Round ReLU Sigmoid Minus"
BINARY = ["{} + {}", "{} - {}", "{} * {}", "{} / {}", "Minimum({}, {})", "Maximum({}, {})", "Powf({}, {})"]
BINARY += ["{} < {}", "{} == {}", "Where({} > 0.5, {}, 0)", "Atan2({}, {})"]
LEAVES = ["SqDist(x, y)", "(x | y)", "Sum(Abs(x - y))", "Max(x - y)", "Elem(x, 0)", "Elem(y, 1)", "0.7"]


def formula(rng, depth):
    if depth == 0:
        return rng.choice(LEAVES)
    if rng.random() < 0.5:
        return f"{rng.choice(UNARY.split())}({formula(rng, depth - 1)})"
    return f"({rng.choice(BINARY).format(formula(rng, depth - 1), formula(rng, depth - 1))})"


def points(kind, count, dtype, seed):
    rng = np.random.default_rng(seed)
    cloud = rng.random((count, 3))
    if kind == "lattice":
        cloud = (8 * cloud).round() / 8
    elif kind == "duplicates":
        cloud[rng.random(count) < 0.5] = 0.5
    elif kind == "line":
        cloud[:, 1:] = 0.25
    elif kind == "outliers":
        cloud[::97] *= 1e18
    elif kind == "spoilt":
        cloud[3::211, 0], cloud[5::307, 1], cloud[7::401] = np.inf, -np.inf, np.nan
    return cloud.astype(dtype)


def arguments(kind, dtype, m=523, n=2311, g=400.0):
    signal = np.random.default_rng(2).standard_normal((n, 2)).astype(dtype)
    return points(kind, m, dtype, 0), points(kind, n, dtype, 1), signal, g


def both(call, target=""):
    """The dense results and the pruned ones."""
    results = []
    for schedule in "rows", "pruned":
        Setting(target, schedule).apply()
        result = call()
        results.append(result if isinstance(result, tuple) else (result,))
    return zip(*results, strict=True)


def share(kernel, **options):
    return float(re.search(r"evaluated ([\d.]+)%", kernel.explain(**options))[1]) / 100
