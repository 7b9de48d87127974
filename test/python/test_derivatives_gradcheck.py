"""Every row of the language's tables against finite differences, to second order and in both modes."""

import numpy as np
import pytest
import torch

import kred
from calculus import full, uniform
from random_formulas import names_in
from test_functions import LANGUAGE, NAMES, RULE_TERMS, WIDTHS, calls_of, formula_of
from twins import as_tuple

# Finite differences see through these by design. test_derivatives_rules.py tests them.
RULES = {"StopGradient", "WithDerivative", "WithCotangent", *RULE_TERMS}
BETWEEN_0_AND_1 = {"Log", "Log1p", "XLogX", "Sqrt", "Rsqrt", "Powf", "Asin", "Acos"}
# These have no second derivative. test_series.py tests the first.
WARPING = {"SoftDTW_SqDist", "GradSoftDTW_SqDist"}
INDEX_ONLY = [row for row in LANGUAGE["reductions"] if row["name"].startswith("Arg")]
WITH_VALUES = [row for row in LANGUAGE["reductions"] if row not in INDEX_ONLY]


def check(kernel, *arrays):
    """The arguments are parts of one tensor: gradcheck would have each subset of them compiled apart."""

    def function(packed):
        parts = zip(packed.split([array.size for array in arrays]), arrays, strict=True)
        return as_tuple(kernel(*[part.view(array.shape) for part, array in parts]))[0]

    packed = torch.from_numpy(np.concatenate([array.ravel() for array in arrays])).requires_grad_()
    torch.manual_seed(0)
    assert torch.autograd.gradcheck(function, packed, rtol=1e-5, atol=1e-6, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, packed, rtol=1e-5, atol=1e-6, check_fwd_over_rev=True)


def in_groups(names, size):
    return [names[start : start + size] for start in range(0, len(names), size)]


# A kernel has a fixed cost to compile, so several functions share one.
GROUPS = in_groups([name for name in NAMES if name not in RULES | BETWEEN_0_AND_1 | WARPING], 11)
GROUPS += in_groups(sorted(BETWEEN_0_AND_1), 4)


@pytest.mark.parametrize(("axis", "call"), [(1, 0), full(0, -1)])
@pytest.mark.parametrize("names", GROUPS, ids=" ".join)
@pytest.mark.slow_to_emulate
def test_functions(names, axis, call, setting):
    # Every argument is a slice of left + right, so that it depends on both i and j.
    calls, bindings, width = [calls_of(name)[call] for name in names], "", 0
    for variable in sorted(set().union(*map(names_in, calls))):
        bindings += f"{variable} = Extract(left + right, {width}, {WIDTHS[variable]}); "
        width += WIDTHS[variable]
    kernel = kred.compile(
        bindings + formula_of(calls), [f"left=Vi({width})", f"right=Vj({width})"], axis=axis
    )

    rng = np.random.default_rng(0)
    left, right = 0.5 + uniform(rng, 2, width) / 4, uniform(rng, 3, width) / 8
    if names[0] not in BETWEEN_0_AND_1:
        left *= rng.choice([-4, -1, 1, 4], left.shape)
    check(kernel, left, right)


def compile_reduction(row, axis, width):
    takes_one = row["name"] in ("LogSumExp", "SumSoftMaxWeight")
    formula = "g * SqDist(x, y) + Sin(Sum(x * y))" if takes_one else "g * x * y + Sin(x - y)"
    options = {
        "k": 2 if row["takes_k"] else None,
        "weight": "Exp(g * x - y)" if row["takes_weight"] else None,
    }
    return kred.compile(
        formula, [f"x=Vi({width})", f"y=Vj({width})", "g=Pm(1)"], row["name"], axis, **options
    )


@pytest.mark.parametrize(("axis", "width"), [(1, 1), full(0, 2)])
@pytest.mark.parametrize("row", WITH_VALUES, ids=lambda row: row["kind"])
@pytest.mark.slow_to_emulate
def test_reduction(row, axis, width, setting):
    rng = np.random.default_rng(0)
    arrays = uniform(rng, 3, width), uniform(rng, 4, width), np.array([0.7])
    check(compile_reduction(row, axis, width), *arrays)


@pytest.mark.parametrize("mode", ["vjp", "jvp"])
@pytest.mark.parametrize("row", INDEX_ONLY, ids=lambda row: row["kind"])
def test_indices_have_no_derivative(row, mode):
    with pytest.raises((TypeError, ValueError), match=r"ind(ex|ices)"):
        getattr(compile_reduction(row, 1, 2), mode)(["x"])
