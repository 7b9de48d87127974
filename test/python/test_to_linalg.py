"""The linalg form of a kernel, run by stock tools alone, against the JIT and NumPy."""

import math
import re

import numpy as np
import pytest

import kred
import stock_mlir
from linalg_support import INF, NAN, assert_close, check, edgy, module, reducing, smooth
from stock_mlir import BUFFERIZE, kred_opt, mlir_opt

EXTREMA = ["min", "max", "argmin", "argmax", "min_argmin", "max_argmax"]
LISTS = [
    f"{kind}, k = 3" for end in ("min", "max") for kind in (f"k{end}", f"argk{end}", f"k{end}_argk{end}")
]
EXPONENTIAL = ["logsumexp", "weighted_logsumexp", "softmax_sum"]
FAMILIES = {
    "totals": ["sum", "prod"],
    "extrema": EXTREMA + [f"{kind}, skip_nan" for kind in EXTREMA],
    "lists": LISTS + [f"{kind}, skip_nan" for kind in LISTS],
    "exponential": EXPONENTIAL + [f"{kind}_parts" for kind in EXPONENTIAL],
}
GAUSSIAN = ("Exp(-SqDist(x, y)) * b", ["x=Vi(3)", "y=Vj(3)", "b=Vj(2)"])


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def test_the_families_hold_every_reducer():
    definitions = (stock_mlir.ROOT / "include/kred/Dialect/Kred/IR/KredBase.td").read_text()
    kinds = re.findall(r'\d, "(\w+)">', definitions.split("def Kred_ReducerKind")[1])
    assert {reducer.split(",")[0] for family in FAMILIES.values() for reducer in family} | {"map"} == set(
        kinds
    )


# A width of 9 is past what a linalg.generic over the pairs takes.
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("dtype", "width", "keep"), [("f4", 1, "i"), ("f8", 2, "j"), ("f8", 9, "i")])
def test_reducers(rng, family, dtype, width, keep):
    kernel = reducing(FAMILIES[family], width, keep)
    check([(kernel, arrays) for arrays in [smooth(rng, width), *edgy(rng, width)]], dtype)


def test_no_terms_and_no_rows(rng):
    kernel = reducing(["sum", "prod", "min", "max", *FAMILIES["exponential"]], 2)
    check([(kernel, smooth(rng, 2, m, n)) for m, n in [(3, 0), (0, 3), (0, 0)]])


def test_slots_that_no_term_fills(rng):
    text = reducing(["min_argmin", "kmax_argkmax, k = 3"], 1).ir(dtype=np.float64)
    arrays = [np.zeros((1, 1)), np.array([[1.0], [2.0]]), np.zeros((1, 1)), np.zeros((2, 1))]
    none, two = stock_mlir.run([(text, smooth(rng, 1, 1, 0)), (text, arrays)]).results
    assert [a.tolist() for a in none] == [[[INF]], [[-1]], [[-INF] * 3], [[-1] * 3]]
    assert [a.tolist() for a in two] == [[[1]], [[0]], [[2, 1, -INF]], [[1, 0, -1]]]


def test_ranges_and_batches(rng):
    reducers = ["sum", "prod", "min_argmin", "kmin_argkmin, k = 3", "softmax_sum"]
    # Later columns come first, and must still lose ties. No block has the last row.
    blocks = np.array([[0, 2, 4, 7], [0, 0, 0, 0], [0, 3, 0, 2], [2, 3, 6, 7]])
    x, y, e, f = (a.round() for a in smooth(rng, 2, batch=(2, 3)))
    batched = [x[:1], y[:, :1], e, f[:1, :1]]
    lists = np.stack([blocks, blocks * [1, 1, 0, 0], blocks[::-1]])[None]
    plain = [a[0, 0] for a in batched]
    check(
        [
            (reducing(reducers, 2, "i", "ranges", batch=2), [*batched, lists]),
            (reducing(reducers, 2, "j", "swapped_ranges"), [*plain, blocks[:, [2, 3, 0, 1]]]),
            (reducing(["sum", "max_argmax", "logsumexp"], 2, batch=2), batched),
            (reducing(["sum"], 2, batch=2).vjp([0, 1]), [*batched, x]),
        ]
    )


def test_blocks_are_cut_to_the_points(rng):
    kernel, arrays = reducing(["sum"], 1, ranges="ranges"), smooth(rng, 1)
    blocks = np.array([[-5, 2**62, 2, 99], [3, 1, 0, 2]])
    [[found]] = stock_mlir.run([(kernel.ir(dtype=np.float64), [*arrays, blocks])]).results
    assert_close(found, (arrays[0] + arrays[1][2:].T).sum(1, keepdims=True))


ELEMENTWISE = (
    "Exp(x*y) + Expm1(x-y) + Log(x+y) + Log1p(x*y) + Sin(x-y) + Cos(x*y) + Asin(x*y) + Acos(x*y) + Atan(x/y)"
    " + Atan2(x, y) + Tanh(x-y) + Erf(x-y) + Powf(x, y) + Sqrt(x+y) + Rsqrt(x+y) + Abs(x-y) + Floor(9*x)"
    " + Round(9*y) + Minimum(x, y) + Maximum(x, y) * IfElse(x-y, x, 2) + Sigmoid(x) + XLogX(y)"
)
ACROSS = (
    "Concat(Concat(Sum(x*y) + Min(x-y) + Max(x*y) + ArgMin(x-y) + (x|y), Extract(x*y, 1, 2)),"
    " Iota(3) * SqDist(x, y) + StopGradient(Elem(x, 1)) + WithDerivative(Norm2(x), Tangent(Sum(x))))"
)
MATRICES = (
    "Permute(x*y, [2, D], [1, 0]) + MatVecMult(TensorProd(x, Extract(y, 0, 2)), Extract(x, 1, 2))"
    " + WithCotangent(x, 2 * Cotangent(x))"
)


@pytest.mark.parametrize("width", [4, 12])
@pytest.mark.parametrize(
    "formula", [ELEMENTWISE, ACROSS, MATRICES, "SoftDTW_SqDist(x, Extract(y, 1, 3), 0.3)"]
)
def test_formulas_and_gradients(rng, formula, width):
    kernel = kred.compile(formula.replace(" D]", f" {width // 2}]"), [f"x=Vi({width})", f"y=Vj({width})"])
    x, y = rng.uniform(0.1, 0.9, (3, width)), rng.uniform(0.1, 0.9, (5, width))
    check([(kernel, [x, y]), (kernel.vjp([0, 1]), [x, y, rng.normal(size=kernel(x, y).shape)])])


def test_formulas_at_their_edges():
    values = np.array([0, -0.0, 0.5, -0.5, 2.5, -1, 1e-20, INF, -INF, NAN])[:, None]
    pieces = ["Rsqrt", "Sqrt", "Log", "Log1p", "Expm1", "Round", "Sign", "Step", "ReLU", "XLogX", "SinXDivX"]
    calls = [
        (kred.compile(f"{name}(x*y)", ["x=Vi(1)", "y=Vj(1)"]), [values, np.ones((1, 1))]) for name in pieces
    ]
    across = kred.compile("Concat(Min(Concat(x, y)), Max(Concat(y, x)))", ["x=Vi(1)", "y=Vj(1)"])
    warp = kred.compile("GradSoftDTW_SqDist(x, y, g)", ["x=Vi(2)", "y=Vj(3)", "g=Pm(1)"])
    series = [np.array([[0, 1], [NAN, 1], [1, 1]]), np.array([[0.0, 1, 1]])]
    calls += [(warp, [*series, np.array([gamma])]) for gamma in (0.0, -1.0, 2.0)]
    found = check([*calls, (across, [values, np.ones((1, 1))])]).results
    assert found[0][0][0, 0] == 0
    assert found[3][0][6, 0] == found[4][0][6, 0] == 1e-20


@pytest.mark.parametrize("reduction", ["Min", "KMin", "Prod", "LogSumExp", "SumSoftMaxWeight"])
def test_derivatives_of_reducers(rng, reduction):
    """Those of a min and a k-min gather, scatter and keep ij, and read indices."""
    options = {"KMin": {"k": 2}, "SumSoftMaxWeight": {"weight": "b * g"}}.get(reduction, {})
    formula = "SqDist(x, y) * g" + " * b" * (reduction in ("Min", "KMin", "Prod"))
    kernel = kred.compile(formula, [*GAUSSIAN[1], "g=Pm(1)"], reduction, **options)
    arrays = [rng.uniform(0.5, 1.5, shape) for shape in ((4, 3), (5, 3), (5, 2), (1,))]
    extended = [*arrays, rng.normal(size=kernel(*arrays).shape)]
    first = kernel.vjp([0, 1, 3])
    tangents = [rng.normal(size=array.shape) for array in arrays[:2]]
    check(
        [(first, extended), (kernel.jvp([0, 1]), arrays + tangents), (first.jvp([0, 1]), extended + tangents)]
    )


def test_a_stencil_and_its_transpose(rng):
    """No back end of kred's lowers several axes, or a result that keeps none."""
    image, taps = "tensor<?x?x2xf64>", "tensor<3x2x2xf64>"
    results = [
        image,
        image,
        taps,
        "tensor<2xf64>",
        "tensor<2xi64>",
        "tensor<?x?x2xi64>",
        "tensor<?x?x3x2xi64>",
    ]
    reducers = ["sum", "sum, keep = scatter, like = 2", "sum, keep = j", "max_argmax, keep = none", "argmin"]
    body = f"""kred.reduce over(i = [?, ?], j = [3, 2])
        i(%x = %image : {image}) j(%w = %taps : {taps}) whole(%all = %image : {image})
        into [{", ".join(f"#kred.reducer<{r}>" for r in [*reducers, "map, keep = ij"])}] -> RESULTS {{
      %i = kred.index <i> : tensor<2xi64>
      %j = kred.index <j> : tensor<2xi64>
      %centre = arith.constant dense<[1, 0]> : tensor<2xi64>
      %moved = arith.addi %i, %j : tensor<2xi64>
      %at = arith.subi %moved, %centre : tensor<2xi64>
      %pixel = kred.gather %all[%at] : {image}, tensor<2xi64> -> tensor<2xf64>
      %term = arith.mulf %pixel, %w : tensor<2xf64>
      %spread = arith.mulf %x, %w : tensor<2xf64>
      %row = tensor.extract_slice %at[0] [1] [1] : tensor<2xi64> to tensor<1xi64>
      kred.yield %term, %spread, %at, %term, %term, %term, %row : tensor<2xf64>, tensor<2xf64>,
          tensor<2xi64>, tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<1xi64>
    }}"""
    x, w = rng.normal(size=(4, 5, 2)), rng.normal(size=(3, 2, 2))
    padded = np.pad(x, [(1, 1), (0, 1), (0, 0)])
    spread, terms = np.zeros_like(padded), np.empty((4, 5, 3, 2, 2))
    for a, b in np.ndindex(3, 2):
        terms[:, :, a, b] = padded[a : a + 4, b : b + 5] * w[a, b]
        spread[a : a + 4, b : b + 5] += x * w[a, b]
    rows = np.indices((4, 5, 3, 2), np.int64)
    flat = terms.reshape(-1, 2)
    expected = [terms.sum((2, 3)), spread[1:-1, :-1], terms.sum((0, 1)), flat.max(0), flat.argmax(0)]
    expected += [terms.reshape(4, 5, 6, 2).argmin(2), rows[0] + rows[2] - 1]

    # Without the scatter and the slice, the same op becomes linalg.generic ops.
    affine = body.replace("sum, keep = scatter, like = 2", "sum").replace("%spread, %at,", "%term,")
    affine = affine.replace("tensor<2xi64>, tensor<2xf64>, ", "tensor<2xf64>, ")
    affine = affine.replace("tensor.extract_slice %at[0] [1] [1]", "kred.extract %at[0]").replace(
        "> to ", "> -> "
    )
    texts = [module({"image": image, "taps": taps}, results, text) for text in (body, affine)]
    assert "scf.for" not in kred_opt(texts[1], "--convert-kred-to-linalg")
    looped, structured = stock_mlir.run([(text, [x, w]) for text in texts]).results
    for number, wanted in enumerate(expected):
        assert_close(looped[number], wanted)
        assert_close(structured[number], expected[0] if number == 1 else wanted)


def test_long_sums_and_products(rng):
    """In float32, a plain sum of these terms is off by 1%, and their product overflows on the way."""
    count, tenth = 3_000_000, float(np.float32(0.1))
    body = f"""kred.reduce over(i = [1], j = [{count}]) param(%p = %ps : tensor<1xf32>)
        into [#kred.reducer<sum>, #kred.reducer<logsumexp>] -> RESULTS {{
      %wide = kred.broadcast %p : tensor<1xf32>
      kred.yield %p, %wide : tensor<1xf32>, tensor<1xf32>
    }}"""
    along_j = module({"ps": "tensor<1xf32>"}, ["tensor<1x1xf32>"] * 2, body)
    widened = along_j.replace(") {\n", ") attributes {kred.accumulate = #kred.accumulate<float64>} {\n", 1)
    across = kred.compile("Sum(SumT(x + y, 1000000))", ["x=Vi(1)", "y=Vj(1)"]).ir()
    product = kred.compile("x * y", ["x=Vi(1)", "y=Vj(1)"], "Prod").ir()
    factors = np.array([2.0**100] * 30 + [3, 2.0**-140] + [2.0**-110] * 26)[:, None]
    calls = [
        (along_j, [[tenth]]),
        (widened, [[tenth]]),
        (across, [[[tenth]], [[0]]]),
        (product, [[[1]], factors]),
    ]
    found = [a.item() for results in stock_mlir.run(calls).results for a in results]
    expected = [count * tenth, tenth + math.log(count)] * 2 + [1e6 * tenth, 3]
    np.testing.assert_allclose(found, expected, rtol=2e-7)


def test_memory_is_linear(rng):
    """All allocations together stay under a byte a pair, so none is made for each pair either."""
    m, n = 900, 800
    x, y = rng.normal(size=(m, 9)), rng.normal(size=(n, 9))
    aliases = ["x=Vi(9)", "y=Vj(9)"]
    nearest = kred.compile("Sum(Concat(Square(x - y), Abs(x)))", aliases, "KMin", k=2)
    calls = [
        (kred.compile(*GAUSSIAN), [x[:, :3], y[:, :3], y[:, :2]]),
        (kred.compile("x | y", aliases, "SumSoftMaxWeight", weight="x * y"), [x, y]),
        (nearest.vjp("y"), [x, y, x[:, :2]]),
        (
            kred.compile("SoftDTW_SqDist(x, y, 1)", ["x=Vi(1)", "y=Vj(2)"]).vjp("x"),
            [x[:, :1], y[:, :2], x[:, :1]],
        ),
    ]
    assert check(calls).allocated < m * n


def test_upstream_tiles_the_linalg_form(rng, tmp_path):
    path = tmp_path / "tile.mlir"
    path.write_text("""module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
        %sweeps = transform.structured.match attributes {iterator_types = [#linalg.iterator_type<parallel>,
            #linalg.iterator_type<reduction>, #linalg.iterator_type<parallel>]} in %root
            : (!transform.any_op) -> !transform.any_op
        %tiled, %loops:2 = transform.structured.tile_using_for %sweeps tile_sizes [3, 2]
            : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
        transform.yield
      }
    }""")

    def tile(text):
        converted = kred_opt(text, "--convert-kred-to-linalg")
        tiled = mlir_opt(
            converted,
            f"--transform-preload-library=transform-library-paths={path}",
            "--transform-interpreter",
        )
        assert "tensor.extract_slice" in tiled
        return mlir_opt(tiled, "--canonicalize", "--cse", BUFFERIZE)

    check([(reducing(["sum", "min_argmin", "softmax_sum"], 2), smooth(rng, 2))], bufferize=tile)


AMONG_OTHER_OPS = """module {
  func.func @relax(%start: tensor<?x9xf64>) -> (tensor<?x9xf64>, tensor<?x9xf64>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c3 = arith.constant 3 : index
    %five = arith.constant 5.0 : f64
    %out:2 = scf.for %step = %c0 to %c3 step %c1 iter_args(%points = %start, %last = %start)
        -> (tensor<?x9xf64>, tensor<?x9xf64>) {
      // This overwrites the points, which the reduction has yet to read.
      %marked = tensor.insert %five into %points[%step, %c0] : tensor<?x9xf64>
      %pulled = kred.reduce over(i = [?], j = [?])
          i(%x = %points : tensor<?x9xf64>) j(%y = %marked : tensor<?x9xf64>)
          into [#kred.reducer<softmax_sum>] -> tensor<?x9xf64> {
        %zero = arith.constant dense<0.0> : tensor<9xf64>
        %positive = arith.cmpf ogt, %y, %zero : tensor<9xf64>
        %kept = arith.select %positive, %y, %zero : tensor<9xi1>, tensor<9xf64>
        %weight = arith.addf %kept, %x : tensor<9xf64>
        %distance = kred.sqdist %x, %y : tensor<9xf64>
        %exponent = arith.negf %distance : tensor<1xf64>
        kred.yield %exponent, %weight : tensor<1xf64>, tensor<9xf64>
      }
      %changed = tensor.insert %five into %pulled[%c0, %step] : tensor<?x9xf64>
      %copy = bufferization.materialize_in_destination %changed in %marked
          : (tensor<?x9xf64>, tensor<?x9xf64>) -> tensor<?x9xf64>
      %old = bufferization.materialize_in_destination %pulled in %last
          : (tensor<?x9xf64>, tensor<?x9xf64>) -> tensor<?x9xf64>
      scf.yield %copy, %old : tensor<?x9xf64>, tensor<?x9xf64>
    }
    return %out#0, %out#1 : tensor<?x9xf64>, tensor<?x9xf64>
  }
}"""


def bufferize_directly(text):
    return kred_opt(text, BUFFERIZE)


@pytest.mark.parametrize("bufferize", [stock_mlir.through_linalg, bufferize_directly])
def test_among_other_ops(rng, bufferize):
    points = start = rng.normal(size=(4, 9)) / 3
    for step in range(3):
        marked = points.copy()
        marked[step, 0] = 5
        exponents = -((points[:, None] - marked) ** 2).sum(2)
        weights = np.exp(exponents - exponents.max(1, keepdims=True))
        pulled = weights @ marked.clip(0) / weights.sum(1, keepdims=True) + points
        points = pulled.copy()
        points[0, step] = 5
    [found] = stock_mlir.run([(AMONG_OTHER_OPS, [start])], bufferize).results
    assert_close(found[0], points)
    assert_close(found[1], pulled)


def test_direct_bufferization_of_every_kind_of_state(rng):
    """It runs the new ops in place, with no analysis to add a copy that they might need."""
    formula = "Concat(SoftDTW_SqDist(x, y, 1), IfElse(x - y, x, 0))"
    nearest = kred.compile(formula, ["x=Vi(9)", "y=Vj(9)"], "KMin", k=2)
    x, y = rng.normal(size=(3, 9)), rng.normal(size=(4, 9))
    every = reducing(["prod", "min_argmin", "kmin_argkmin, k = 3", *FAMILIES["exponential"]], 2)
    calls = [(nearest.vjp([0, 1]), [x, y, rng.normal(size=(3, 2, 10))]), (every, smooth(rng, 2))]
    roles = re.compile(r", kred.role = #kred.role<\w+>")
    check(calls, bufferize=lambda text: bufferize_directly(roles.sub("", text)))
