"""The formula language as users meet it: syntax, aliases, errors and limits."""

import re

import numpy as np
import pytest

import kred
from support import assert_close, clouds

XY = ["x=Vi(3)", "y=Vj(3)"]


@pytest.mark.parametrize(
    ("formula", "twin"),
    [
        ("x - y - x * y / 2", lambda x, y: x - y - x * y / 2),
        ("x / y / x", lambda x, y: x / y / x),
        ("-x ** 2 + y ** -2", lambda x, y: -(x**2) + y**-2),
        ("x ** y ** 2", lambda x, y: x ** (y**2)),
        ("2 ** -x * y", lambda x, y: 2**-x * y),
        ("- -x + +y", lambda x, y: x + y),
        ("x + 1 | y - 1", lambda x, y: ((x + 1) * (y - 1)).sum(-1, keepdims=True)),
        ("x | y > 2", lambda x, y: (x * y).sum(-1, keepdims=True) > 2),
        ("(x < y) + 2 * (x >= y) + 4 * (x == x) + 8 * (x != y)", lambda x, y: 13 + (x >= y)),
        ("1.5e-1 * x + .5 * y + 2. + 1E2", lambda x, y: 0.15 * x + 0.5 * y + 102),
        ("d = x - y; s = Sum(d * d);\n Exp(-s)", lambda x, y: np.exp(-((x - y) ** 2).sum(-1, keepdims=True))),
    ],
)
def test_syntax_means_what_it_does_in_python(formula, twin):
    x, y, _ = clouds()
    assert_close(kred.compile(formula, XY)(x, y), twin(x[:, None], y[None]).sum(1))


@pytest.mark.parametrize(
    ("formula", "aliases"),
    [
        ("x - 2 * y", [" x = Vi( 3 ) ", "y=Vj(3)"]),
        ("x - 2 * y", ["y=Vj(1,3)", "x=Vi(0,3)"]),
        ("x - 2 * y", ("x=Var(0,3,0)", "y=Var(1,3,1)")),
        ("x - 2 * y", ["x=Vx(3)", "y=Vy(3)"]),
        ("Var(0,3,0) - 2 * Var(1,3,1)", []),
        ("Var(0,3,0) - 2 * Var(1,3,1)", ["Vi(3)", "Vj(3)"]),
        ("x - 2 * Var(1,3,1)", ["x=Vi(3)"]),
    ],
)
def test_spellings_of_aliases(formula, aliases):
    x, y, _ = clouds()
    assert_close(kred.compile(formula, aliases)(x, y), (x[:, None] - 2 * y).sum(1))


def test_a_weight_sees_the_names_bound_in_the_formula():
    x, y, _ = clouds()
    d = x[:, None] - y
    terms = np.exp(-(d * d).sum(-1, keepdims=True))
    kernel = kred.compile("d = x - y; -SqNorm2(d)", XY, "SoftMax", weight="d")
    assert_close(kernel(x, y), (terms * d).sum(1) / terms.sum(1))


def test_a_missing_side_has_length_one_and_an_unused_one_counts():
    x, y, _ = clouds()
    assert_close(kred.compile("x", XY[:1])(x), x)
    assert_close(kred.compile("x", XY[:1], axis=0)(x), x.sum(0, keepdims=True))
    assert_close(kred.compile("x", XY)(x, y), len(y) * x)
    assert_close(kred.compile("y", XY)(x, y), np.tile(y.sum(0), (len(x), 1)))
    assert_close(kred.compile("1 + 2", [])(), [[3]])


@pytest.mark.parametrize(
    ("formula", "line", "column", "words"),
    [
        ("Expp(x - y)", 1, 1, "Expp"),
        ("x - zz", 1, 5, "zz"),
        ("x + * y", 1, 5, r"\*"),
        ("x $ y", 1, 3, r"\$"),
        ("x y", 1, 3, ""),
        ("x - y)", 1, 6, r"\)"),
        ("", 1, 1, ""),
        ("d = x - y;\n  d + e", 2, 7, "'e'"),
        ("x + Extract(y, 0, 2)", 1, 3, r"(?s)3.*2"),
        ("x if y else x", 1, 3, ""),
        ("__import__('os')", 1, None, ""),
        ("Exp(x - y", 1, None, r"[()]"),
        ("Exp(x, y)", 1, None, "Exp"),
        ("Exp()", 1, None, "Exp"),
        ("Elem(x, 3)", 1, None, "3"),
        ("Elem(x, y)", 1, None, "integer"),
        ("Elem(x, 0.5)", 1, None, "integer"),
        ("Extract(x, 2, 2)", 1, None, "Extract"),
        ("MatVecMult(x, Extract(y, 0, 2))", 1, None, "MatVecMult"),
        ("OneHot(x, 4)", 1, None, "width"),
        ("Zero(0)", 1, None, ""),
        ("Var(0, 2, 0)", 1, None, ""),
        ("x + é", 1, 5, ""),
        ("x + [1]", 1, 5, r"not '\['"),
        ("Exp([1])", 1, 1, "'x' must be a term, not a list"),
        ("Permute(x, 3, [0])", 1, 1, "'shape' must be a list"),
        ("Permute(x, [3], [0", 1, 17, r"'\[' is never closed"),
        ("Permute(x, [3), [0])", 1, 14, r"',' or '\]'"),
        ("Permute(x, [1.5], [0])", 1, 13, "only integer"),
        ("Permute(x, [[3]], [0])", 1, 13, r"not '\['"),
        ("Permute(x, [-1, -3], [0, 1])", 1, 1, "'shape' must hold positive sizes"),
        ("Permute(x, [3, 1], [0])", 1, 1, "'axes' must list all 2"),
        ("Permute(x, [3, 1], [0, -2])", 1, 1, "axis -2 twice"),
        ("TensorDot(x, y, [3], [3], [1], [0])", 1, 1, "'axesA' holds the axis 1, but the rank is 1"),
        ("TensorDot(x, y, [3, 1], [3], [1], [0])", 1, 1, "same sizes"),
        ("TensorDot(x, y, [3], [3], [], [], [0])", 1, 1, "'order' must list all 2"),
        ("Kron(x, y, [3], [3, 1])", 1, 1, "one rank"),
        ("BSpline(x, y, 1)", 1, 1, "'x' must have width 1, not 3"),
        ("BSpline(x, 0, 2)", 1, 1, "it is 2, with 3 knots"),
        ("SoftDTW_SqDist(x, y, y)", 1, 1, "'gamma' must have width 1"),
        ("SoftDTW_SqDist(Zero(5000), Zero(5000), 1)", 1, 1, "limit of 16777216"),
        ("Conj(x)", 1, 1, "'z' must have an even width"),
        ("ComplexMult(Real2Complex(x), Zero(4))", 1, 1, "widths 6 and 4"),
        ("ComplexRealScal(x, Zero(4))", 1, 1, "'r' must have width 2 or 1"),
        ("ComplexSumT(Zero(2), 3)", 1, 1, "'width' must be even"),
        ("Grad(Exp(x - y), x - y, 1)", 1, 1, "'v' must be a variable, or the name"),
        ("Grad(x, x, Zero(2))", 1, 1, "'e' must have width 3 or 1, not 2"),
        ("d = -x; Grad(d, d)", 1, 9, "'e' may be left out only"),
        ("Diff(x, x, Zero(2))", 1, 1, "'u' must have width 3 or 1"),
        ("Divergence(Sum(x), x)", 1, 1, "'f' must have width 3, not 1"),
        ("Laplacian(x, x)", 1, 1, "'f' must have width 1, not 3"),
        ("TraceOperator(x * x, x)", 1, 1, "linear in 'v'"),
        ("AdjointOperator(Exp(x), x, y)", 1, 1, "linear in 'v'"),
        ("Grad(Tangent(x), x, 1)", 1, 6, "only inside its rule"),
        ("Grad(WithDerivative(x, Exp(Tangent(x))), x, 1)", 1, 24, "must be linear"),
        ("Laplacian(SoftDTW_SqDist(x, y, 1), x)", 1, 11, "no second derivative"),
        ("Sum_Reduction(x, 0)", 1, 1, "kred lacks 'Sum_Reduction'"),
    ],
)
def test_a_bad_formula_is_refused_at_its_position(formula, line, column, words):
    with pytest.raises(ValueError, match=rf"line {line}, column {column or ''}") as caught:
        kred.compile(formula, XY)
    assert re.search(words, str(caught.value))
    assert "^" in str(caught.value)


@pytest.mark.parametrize(
    ("aliases", "words"),
    [
        (["x=Vi(3)", "y=Vk(3)"], "Vk"),
        (["x=Vi(3)", "y=Vj(0)"], r"Vj\(0\)"),
        (["x=Vi(3)", "y=Vj(-3)"], r"Vj\(-3\)"),
        (["x=Vi(3)", "y=Vj(3"], r"Vj\(3"),
        (["x=Vi(3)", "x=Vj(3)"], "'x'"),
        (["x=Vi(0,3)", "y=Vj(0,3)"], "argument 0 is declared twice"),
        (["x=Vi(0,3)", "y=Vj(2,3)"], "argument 1 is not"),
        (["x=Vi(3)", "y=Var(1,3,7)"], "7"),
        (["x=Vi(3)", ""], "alias"),
    ],
)
def test_a_bad_alias_is_refused(aliases, words):
    with pytest.raises(ValueError, match=words):
        kred.compile("x", aliases)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"formula": None}, TypeError, "formula must be a string, not NoneType"),
        ({"formula": b"x"}, TypeError, "formula must be a string, not bytes"),
        ({"formula": "x\0 - y"}, ValueError, "formula has a NUL character at position 2"),
        ({"formula": "x\ud800"}, ValueError, "formula has a lone surrogate at position 2"),
        ({"aliases": "x=Vi(3)"}, TypeError, "aliases must be a list of strings"),
        ({"aliases": None}, TypeError, "aliases must be a list of strings"),
        ({"aliases": set(XY)}, TypeError, "aliases must be a list of strings"),
        ({"aliases": ["x=Vi(3)", 3]}, TypeError, r"aliases\[1\] must be a string, not int"),
        ({"aliases": ["x=Vi(3)\0"]}, ValueError, r"aliases\[0\] has a NUL"),
        ({"reduction": sum}, TypeError, "reduction must be a string"),
        ({"reduction": "Median"}, ValueError, "Median"),
        ({"axis": 2}, ValueError, "axis must be 0 or 1, not 2"),
        ({"axis": 10**5000}, ValueError, "axis must be 0 or 1, not an integer of"),
        ({"axis": 1.0}, TypeError, "axis must be an integer, not float"),
        ({"axis": True}, TypeError, "axis must be an integer, not bool"),
        ({"k": 2}, ValueError, r"(?s)Sum.*\bk\b|\bk\b.*Sum"),
        ({"reduction": "KMin"}, ValueError, r"\bk\b"),
        ({"reduction": "KMin", "k": 0}, ValueError, "k must be 1 to 16777216, not 0"),
        ({"reduction": "KMin", "k": 2**24 + 1}, ValueError, "k must be 1 to 16777216"),
        ({"reduction": "KMin", "k": "3"}, TypeError, "k must be an integer, not str"),
        ({"weight": "y"}, ValueError, "weight"),
        ({"weight": 1}, TypeError, "weight must be a string"),
        ({"reduction": "SoftMax"}, ValueError, "weight"),
        ({"reduction": "SoftMax", "weight": "y +"}, ValueError, "(?s)weight.*column 4|column 4.*weight"),
        ({"reduction": "LogSumExp", "formula": "x - y"}, ValueError, "width"),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_a_bad_option_is_refused_by_name(options, error, words):
    kred.compile("x | y", XY)
    with pytest.raises(error, match=words):
        kred.compile(**{"formula": "x | y", "aliases": XY, **options})


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("x" + " " * 2**20, "MB|MiB|bytes"),
        ("(" * 2001 + "x" + ")" * 2001, "2,?000"),
        ("Sin(" * 100_000 + "x" + ")" * 100_000, "2,?000"),
        ("-" * 500_000 + "x", "2,?000|100,?000"),
        ("x" + "**y" * 300_000, "2,?000|100,?000"),
        ("x" + "+y" * 100_001, "100,?000"),
        ("Zero(16777217)", "16,?777,?216"),
        ("Zero(99999999999999999999999)", "16,?777,?216|integer"),
        ("a = Zero(5000); TensorProd(a, a)", "16,?777,?216"),
        ("Grad(" * 30 + "Sin(x * Exp(x))" + ", x, x)" * 30, "100,?000"),
        ("GradMatrix(SumT(Sum(x), 5000000), x)", "100,?000"),
        ("BSpline(Iota(1000000), Sum(x), 900000)", "100,?000"),
    ],
    ids=[
        *[
            "text",
            "brackets",
            "calls",
            "signs",
            "powers",
            "ops",
            "width",
            "huge",
            "derived",
            "gradients",
            "rows",
            "degree",
        ]
    ],
)
def test_past_a_limit_the_refusal_names_it(formula, words):
    with pytest.raises(ValueError, match=words) as caught:
        kred.compile(formula, XY)
    assert len(str(caught.value)) < 1000


def test_just_within_the_limits():
    x, y, _ = clouds()
    for formula in "(" * 1990 + "x | y" + ")" * 1990, "x | y" + " " * 999_000:
        assert_close(kred.compile(formula, XY)(x, y), (x @ y.T).sum(1, keepdims=True))
    kred.compile("x" + "+y" * 99_000, XY)


@pytest.mark.parametrize("depth", [100, pytest.param(1900, marks=pytest.mark.full)])
def test_a_deep_formula_runs(depth):
    x, y, _ = clouds()
    want = x @ y.T
    for _ in range(depth):
        want = np.sin(want)
    kernel = kred.compile("Sin(" * depth + "x | y" + ")" * depth, XY)
    assert_close(kernel(x, y), want.sum(1, keepdims=True))
