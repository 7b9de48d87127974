"""Complex numbers and arrays held in vectors: wide ones, their derivatives, and extreme values."""

import numpy as np
import pytest

import kred
import twins
from calculus import full, uniform
from random_formulas import as_array, as_text
from support import assert_close

CAUCHY = (
    "ComplexDivide",
    ("ComplexMult", ("ComplexExp", "x"), ("Conj", "y")),
    ("Add", ("Subtract", "x", "y"), 3.0),
)
SPIRAL = "ComplexRealScal", ("ComplexAbs", ("Add", "x", "y")), ("ComplexExp1j", ("ComplexImag", "y"))
MIXED = "ComplexMult", ("ComplexSum", CAUCHY), ("ComplexAdd", SPIRAL, ("Real2Complex", ("ComplexReal", "x")))


def compile_term(term, width_x, width_y):
    return kred.compile(as_text(term), [f"x=Vi({width_x})", f"y=Vj({width_y})"])


def check(term, width_x, width_y):
    """The sum over j against the twins, and its gradients against a central difference of that."""
    rng = np.random.default_rng(0)
    x, y, dx, dy = (uniform(rng, *shape) for shape in [(5, width_x), (7, width_y)] * 2)

    def dense(step):
        return as_array(term, {"x": (x + step * dx)[:, None], "y": (y + step * dy)[None]}, float).sum(1)

    kernel, want = compile_term(term, width_x, width_y), dense(0)
    assert_close(kernel(x, y), want, scale=10 * abs(want).max())
    cotangent = uniform(rng, *want.shape)
    by_x, by_y = kernel.vjp(["x", "y"])(x, y, cotangent)
    slope = (cotangent * (dense(1e-6) - dense(-1e-6))).sum() / 2e-6
    assert (by_x * dx).sum() + (by_y * dy).sum() == pytest.approx(slope, rel=1e-6)


# At width 20 the vector is a loop, and its two parts are not.
@pytest.mark.parametrize("width", [full(2), full(8), full(20), 70])
def test_complex_vectors_of_any_width(width, setting):
    check(MIXED, width, width)


@pytest.mark.parametrize(
    ("term", "widths"),
    [
        (("TensorDot", "x", "y", [2, 3, 4], [4, 5, 2], [2, 0], [0, 2], [1, 0]), (24, 40)),
        full(("TensorDot", "x", "y", [2, 3], [2, 2, 2], [0], [1], [1, 2, 0]), (6, 8)),
        full(("TensorDot", "x", "y", [3, 2], [2, 3], [0, 1], [1, 0]), (6, 6)),
        full(("Kron", "x", "y", [2, 3, 2], [2, 1, 3]), (12, 6)),
        full(("Extract", ("Permute", ("ReLU", ("Add", "x", "y")), [2, 3, 5], [2, 0, 1]), 4, 20), (30, 30)),
    ],
)
def test_arrays_in_vectors(term, widths, schedule):
    check(term, *widths)


def test_lists_may_be_written_as_in_python():
    x = np.arange(12.0).reshape(2, 6)
    for lists in "[2, 3,], [1, 0]", "(2, IntCst(3)), (-1, -2,),":
        assert_close(kred.compile(f"Permute(x, {lists})", ["x=Vi(6)"])(x), x[:, [0, 3, 1, 4, 2, 5]])


@pytest.mark.parametrize(
    "term_of",
    [lambda _: MIXED, lambda n: ("TensorDot", "x", "y", [n, 20], [n, 20], [1], [1], [1, 0])],
    ids=["complex", "tensordot"],
)
def test_code_does_not_grow_with_the_width(term_of):
    kernels = [compile_term(term_of(n), 20 * n, 20 * n).vjp(["x", "y"]) for n in (24, 360)]
    small, large = (kernel.ir("affine").count("\n") for kernel in kernels)
    assert large < 1.5 * small


def test_moduli_and_quotients_of_extreme_numbers(dtype, setting):
    size = 1e30 if dtype is np.float32 else 1e300
    z = np.array([[3 * size, -4 * size], [3 / size, 4 / size], [size, 1 / size], [0, -2]], dtype)
    formula = "w = z + zero; Concat(ComplexAbs(w), ComplexDivide(Conj(w), w))"
    got = kred.compile(formula, ["z=Vi(2)", "zero=Vj(1)"])(z, np.zeros((1, 1), dtype))
    modulus = np.hypot(*z.astype(float).T)[:, None]
    assert_close(got[:, :1], modulus, scale=modulus)
    assert_close(got[:, 1:], twins.FUNCTIONS["ComplexDivide"](z / modulus * [1, -1], z / modulus))


def test_the_modulus_at_zero_and_at_infinity():
    kernel = kred.compile("ComplexAbs(z)", ["z=Vi(2)"])
    z = np.array([[0, 0], [-3, 4], [-np.inf, 1], [np.nan, 1]])
    assert_close(kernel(z), [[0], [5], [np.inf], [np.nan]])
    assert_close(kernel.vjp("z")(z[:2], np.ones((2, 1)))[0], [[0, 0], [-0.6, 0.8]])


def test_a_part_that_is_zero_is_not_multiplied():
    one, imaginary = "Real2Complex(1)", "Imag2Complex(x)"
    formula = f"Concat(ComplexMult({one}, {imaginary}), ComplexDivide({one}, {imaginary}))"
    got = kred.compile(formula, ["x=Vi(1)"])(np.array([[np.inf], [2.0]]))
    assert_close(got, [[0, np.inf, 0, 0], [0, 2, 0, -0.5]])
