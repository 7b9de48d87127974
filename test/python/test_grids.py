"""Formulas over grids, their derived adjoints, and kred.testing. The references are dense NumPy."""

import functools
import pickle
from typing import NamedTuple

import numpy as np
import pytest
from scipy.special import erf

import kred
import linalg_support
from kred import gather, index, ops, stack, where
from kred._grid import _evaluate
from kred.testing import check_adjoint, check_gradients
from ops_support import LINEAR, ONE_OF_EACH, assert_near, dense_adjoint, noise, off_kinks
from support import TARGETS, Setting, assert_close, assert_same, clouds, compilations, gaussian
from test_ptxas import assemble

INF, NAN = np.inf, np.nan
RULES = {"zero": "constant", "clamp": "edge", "symmetric": "symmetric", "reflect": "reflect", "wrap": "wrap"}
INVERTED = "gathers in place of a scatter"
full = pytest.mark.full


def some_quick(values, quick):
    return [pytest.param(value, marks=[] if value in quick else full) for value in values]


def fold(coordinates, length, rule):
    """The points that `coordinates` read, or -1 for none. numpy.pad defines the rules."""
    margin = int(abs(coordinates).max(initial=0)) + 1
    return np.pad(np.arange(1, length + 1), margin, RULES[rule])[coordinates + margin] - 1


def shifted(i, offset):
    return i + offset if isinstance(i, np.ndarray) else i.shift(offset)


class Stencil(NamedTuple):
    """A sum of taps. Each has a weight, a rule, and a map that takes kred's indices or NumPy's."""

    taps: list
    source: tuple
    grid: tuple

    def entries(self):
        """For each tap: the weight, the points that read inside the source, and where, as flat positions."""
        for weight, rule, place in self.taps:
            coordinates = [np.broadcast_to(own, self.grid).ravel() for own in place(*np.indices(self.grid))]
            folded = np.array([fold(*pair, rule) for pair in zip(coordinates, self.source, strict=True)])
            (points,) = (folded >= 0).all(0).nonzero()
            yield weight, points, np.ravel_multi_index(folded[:, points], self.source)

    def dense(self, array, transposed=False):
        start, end = (self.grid, self.source) if transposed else (self.source, self.grid)
        lines = array.reshape(-1, np.prod(start))
        result = np.zeros((len(lines), np.prod(end)))
        for weight, points, places in self.entries():
            reads, writes = (points, places) if transposed else (places, points)
            for line, total in zip(lines, result, strict=True):
                total += weight * np.bincount(writes, line[reads], len(total))
        return result.reshape(*array.shape[: -len(start)], *end)

    def check(self, dtype=np.float64, batch=()):
        x, y = noise((*batch, *self.source), dtype), noise((*batch, *self.grid), dtype, seed=1)
        sizes = self._replace(taps=[(abs(weight), *rest) for weight, *rest in self.taps])
        assert_close(apply(x, self), self.dense(x), sizes.dense(abs(x)), dtype)
        assert_close(apply.adjoint(y, self), self.dense(y, True), sizes.dense(abs(y), True), dtype)


@ops.linear(input_shape=lambda shape, stencil: (*shape[: -len(stencil.grid)], *stencil.source))
def apply(x, stencil):
    point = index(stencil.grid)
    return sum(weight * gather(x, place(*point), rule) for weight, rule, place in stencil.taps)


def shift_by(*offsets):
    return lambda *point: [shifted(i, offset) for i, offset in zip(point, offsets, strict=True)]


def kernel_of(term):
    kernel, arguments, _ = _evaluate.bind(term._formula())
    return kernel, [np.array([value]) if type(value) is float else value for value in arguments]


def kernels_of(name):
    """The kernels of a sample call and of its adjoint, each with its arguments."""
    call = LINEAR[name]
    x = noise(call.shape)
    y = noise(call.dense_forward(x).shape)
    forward, (adjoint, arguments) = (
        kernel_of(call.operator.__wrapped__(given, *call.arrays, **call.options))
        for given in (x, _evaluate.Unknown(x.shape))
    )
    return forward, (adjoint, [*arguments, y if call.operator is ops.bayer else y[..., None]])


# Terms


def test_indices_are_the_coordinates(setting):
    i, j, k = index((2, 3, 37))
    a, b, c = np.indices((2, 3, 37))
    assert_same((10_000 * i + 100 * j + k + k.size).compute(), 10_000.0 * a + 100 * b + c + 37)


def test_integer_arithmetic_is_pythons(setting):
    def formulas(i, least, most):
        n = i - 20
        return [n // 3, n % 3, -n * n, 5 - n, least(n, 2), most(n, -2), (n * 2**40 + 1) % 7, n / 4]

    got = stack(formulas(*index((41,)), lambda a, b: a.minimum(b), lambda a, b: a.maximum(b))).compute()
    assert_same(got, np.array(formulas(np.arange(41), np.minimum, np.maximum), float))


def test_comparisons_and_logic(setting):
    def formulas(i, v):
        on_indices = [i < 3, i <= 3, i > 3, i >= 3, i == 3, i != 3]
        on_floats = [v < 0, v <= 0, v > 0, v >= 0, v == 0, v != 0]
        return [*on_indices, *on_floats, (i > 1) & (v < 1), (i > 30) | (v < 0), ~(v < 0)]

    x = np.resize([-1, 0, 1, NAN, INF], 37)
    (i,) = index(x.shape)
    assert_same(stack(formulas(i, gather(x, (i,)))).compute(), np.array(formulas(np.arange(37), x), float))


FUNCTIONS = {
    **{name: getattr(np, name) for name in ("cos", "sin", "tanh", "exp", "expm1", "log", "log1p")},
    **{name: getattr(np, name) for name in ("abs", "sqrt", "square", "sign", "floor")},
    **{name: getattr(np, f"arc{name[1:]}") for name in ("acos", "asin", "atan")},
    "erf": erf,
    "rsqrt": lambda x: x**-0.5,
    "relu": lambda x: x,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.log1p(np.exp(x)),
}


def test_functions_of_floats():
    x = np.linspace(0.1, 0.9, 19)
    v = gather(x, index(x.shape))
    terms = [getattr(v, name)() for name in FUNCTIONS] + [2**v, v**3, 1 / -v, v.atan2(2), v.clamp(0.3, 0.6)]
    want = [dense(x) for dense in FUNCTIONS.values()] + [
        2**x,
        x**3,
        -1 / x,
        np.arctan2(x, 2),
        x.clip(0.3, 0.6),
    ]
    assert_close(stack(terms).compute(), want)


def test_floor_index_is_limited(dtype, setting):
    x = np.resize(np.array([-1.5, -0.0, 2.75, 1e20, -1e20, INF, -INF, NAN], dtype), 75)
    want = np.resize(np.array([-2, 0, 2, 2**30, -(2**30), 2**30, -(2**30), -(2**30)], dtype), 75)
    assert_same(gather(x, index(x.shape)).floor_index().compute(), want)


def test_where_picks_indices_and_hides_the_other_branch():
    x = np.resize([1.0, NAN, 3.0], 37)
    (i,) = index(x.shape)
    value = gather(x, (where(i < 9, i, 0),))
    n = np.arange(37)
    assert_same(where(i % 3 == 1, -1, value).compute(), np.where(n % 3 == 1, -1, x[np.where(n < 9, n, 0)]))


def test_numbers_are_operands_that_keep_the_dtype():
    x = noise((37,), np.float32)
    v = gather(x, index(x.shape))
    assert_near((1.5 * v + np.float32(2)).compute(), 1.5 * x + 2)
    before = compilations()
    assert_near((0.25 * v + np.array(3, np.float32)).compute(), 0.25 * x + 3)
    assert compilations() == before


def test_stacks_come_after_batch_axes_and_features_last(setting):
    x = noise((2, 3, 37))
    i, j = index((3, 37))
    pair = stack([gather(x, (i, j)), j], features=True)
    want = np.stack([x, np.broadcast_to(np.arange(37), x.shape)], -1)
    assert_near(
        stack([pair, pair * pair.sum(), 1]).compute(),
        np.stack([want, want * want.sum(-1)[..., None], want**0], 1),
    )


def test_batch_axes_broadcast(setting):
    x, w = noise((2, 1, 37)), noise((3, 37), seed=1)

    @ops.linear
    def weighted(x, w):
        (i,) = index(x.shape[-1:])
        return gather(x, (i + 1,), "wrap") * gather(w, (i,))

    y = weighted(x, w)
    assert_near(y, np.roll(x, -1, -1) * w)
    assert_near(weighted.adjoint(y, w), np.roll(y * w, 1, -1))


@pytest.mark.parametrize("shape", [(37,), (1, 37), (2, 1, 37)])
def test_the_adjoint_sums_along_axes_that_the_input_lacks(shape):
    @ops.linear(input_shape=lambda *_: np.array(shape))
    def weighted(x, w):
        point = index(x.shape[-1:])
        return gather(x, point) * gather(w, point)

    assert check_adjoint(weighted, noise(shape), noise((2, 4, 37), seed=1)) is None


@pytest.mark.parametrize("rule", RULES)
def test_an_empty_array_reads_as_zero(rule, setting):
    assert_same(gather(np.ones(0), (index((37,))[0].shift(1),), rule).compute(), np.zeros(37))


def test_one_array_may_be_read_in_several_ways():
    x = noise((3, 3))
    i, j = index((3, 3))
    row = gather(x, (i,), features=True)
    term = gather(x, (i, j)) + gather(x, (j, i)) * row[-1] + gather([1, 2, 3], (j,))
    assert_near(term.compute(), x + x.T * x[:, -1:] + [1, 2, 3])


# Stencils and index maps


@pytest.mark.parametrize("rule", RULES)
def test_shifts_of_lines_of_any_length(rule, dtype):
    for length in 1, 2, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 131:
        for offset in 0, 1, -1, 5, -length, length, 2 * length + 3, -3 * length - 1:
            for points in length, 2 * length + 5, length // 2 + 1:
                Stencil([(1, rule, shift_by(offset))], (length,), (points,)).check(dtype)


@pytest.mark.parametrize("rule", RULES)
def test_offsets_far_past_the_array(rule):
    x, period = noise((37,)), 2 * 36 * 37
    for far in 2**24 + 1, -(2**45):
        # The same place in each rule's period, and on the same side.
        near = far % period + (period if far > 0 else -2 * period)
        own, twin = (Stencil([(1, rule, shift_by(offset))], (37,), (37,)) for offset in (far, near))
        assert_near(apply(x, own), twin.dense(x))
        assert_near(apply.adjoint(x, own), twin.dense(x, True))


MAPS = {
    "transpose": (lambda i, j: (j, i), (35, 5)),
    "shifted transpose": (lambda i, j: (j - 2, i + 1), (33, 4)),
    "flip": (lambda i, j: (i, 30 - j), (5, 35)),
    "2 * i": (lambda i, j: (2 * i, 2 * j - 1), (7, 64)),
    "i // 2": (lambda i, j: ((i - 1) // 2, (j - 3) // 2), (2, 15)),
    "i % 3": (lambda i, j: (i, j % 3), (5, 2)),
    "constant row": (lambda i, j: (2, j + 1), (3, 35)),
    "constant column": (lambda i, j: (i - 1, 7), (5, 9)),
    "constant outside": (lambda i, j: (-2, i, j), (3, 5, 35)),
    "diagonal": (lambda i, j: (j, j), (33, 33)),
    "shear": (lambda i, j: (i, j - 3 * i), (5, 35)),
    "product": (lambda i, j: (i * j - 9,), (99,)),
    "one axis": (lambda i, j: (i,), (4,)),
}


@pytest.mark.parametrize("name", MAPS)
def test_an_index_map(name):
    place, source = MAPS[name]
    rule = list(RULES)[list(MAPS).index(name) % 5]
    Stencil([(1, rule, place)], source, (5, 35)).check(batch=(2,))


@full
@pytest.mark.parametrize("name", MAPS)
def test_an_index_map_under_every_rule(name, setting):
    place, source = MAPS[name]
    Stencil([(0.5 + k, rule, place) for k, rule in enumerate(RULES)], source, (5, 35)).check(np.float32)


def random_stencil(seed):
    """Odd seeds give only shifts, whose adjoints gather."""
    rng = np.random.default_rng(seed)
    rank = int(rng.integers(1, 4))

    def shape():
        return (*rng.integers(1, 6, rank - 1).tolist(), int(rng.choice([1, 7, 8, 9, 31, 32, 33, 70])))

    def coordinate(axis):
        offset = int(rng.choice([-40, -9, -2, -1, 0, 0, 1, 2, 9, 40]))
        kinds = [
            lambda point: point[axis] + offset,
            lambda point: shifted(point[axis], offset),
            lambda point: offset - point[axis],
            lambda point: 2 * point[axis] + offset,
            lambda point: (point[axis] + offset) // 2,
            lambda point: point[axis] + point[0],
        ]
        return kinds[rng.integers(2 if seed % 2 else len(kinds))]

    def tap():
        parts = [coordinate(axis) for axis in (rng.permutation(rank) if rng.random() < 0.3 else range(rank))]
        return rng.normal(), str(rng.choice(list(RULES))), lambda *point: [part(point) for part in parts]

    taps = [tap() for _ in range(rng.integers(1, 5))]
    return [Stencil(taps, source, shape() if k % 2 else source) for k in range(8) for source in [shape()]]


@pytest.mark.parametrize("seed", some_quick(range(24), range(4)))
def test_random_stencils(seed, setting):
    for stencil in random_stencil(seed):
        stencil.check(np.float32 if seed % 4 < 2 else np.float64, batch=(2,) * (seed % 3))


@pytest.mark.parametrize("cpu", TARGETS)
@pytest.mark.parametrize("kind", ["float32", pytest.param("float64", marks=full)])
def test_every_target(cpu, kind):
    Setting(cpu).apply()
    shifts = [(2.0, "reflect", shift_by(1, -2)), (-1.0, "zero", shift_by(0, 3))]
    for taps in shifts, [(1, "clamp", MAPS["2 * i"][0])]:
        for length in 1, 8, 33, 131:
            Stencil(taps, (3, length), (4, length + 1)).check(np.dtype(kind).type)


@full
@pytest.mark.parametrize("cpu", TARGETS)
@pytest.mark.parametrize("name", ["nabla-2d", "warp", "bayer-GRBG"])
def test_operators_on_every_target(cpu, name):
    Setting(cpu).apply()
    call = LINEAR[name]
    x = noise(call.shape, np.float32)
    y = call.forward(x)
    assert_near(y, call.dense_forward(x), np.float32)
    assert_near(call.adjoint(y), dense_adjoint(call.dense_forward, x.shape, y), np.float32)


@ops.linear(input_shape=lambda shape, places, length, rule: (*shape[:-1], length))
def look_up(table, places, length, rule):
    return gather(table, (gather(places, index(places.shape[-1:])).floor_index(),), rule)


@pytest.mark.parametrize("rule", some_quick(RULES, ["zero", "reflect"]))
def test_coordinates_from_data(rule, setting):
    for length, points in (1, 9), (5, 33), (17, 75), (32, 75), (33, 75):
        places, table, y = 3 * length * noise((points,)), noise((2, length)), noise((2, points), seed=1)
        stencil = Stencil([(1, rule, lambda i, p=places: (np.floor(p).astype(int),))], (length,), (points,))
        assert_near(look_up(table, places, length, rule), stencil.dense(table))
        assert_near(look_up.adjoint(y, places, length, rule), stencil.dense(y, True))


@pytest.mark.parametrize("width", some_quick([1, 2, 3, 5, 16], [3]))
@pytest.mark.parametrize("step", [1, 2], ids=["shift", "stride"])
def test_features(width, step, setting):
    @ops.linear
    def mixed(x):
        (i,) = index(x.shape[-2:-1])
        pixel = gather(x, (i + 2 if step == 1 else 2 * i,), "symmetric", features=True)
        return 2 * pixel + pixel[0] - pixel.sum()

    def dense(x):
        n = np.arange(len(x))
        pixel = x[fold(n + 2 if step == 1 else 2 * n, len(x), "symmetric")]
        return 2 * pixel + pixel[:, :1] - pixel.sum(1, keepdims=True)

    for length in 1, 8, 37:
        x = noise((length, width))
        assert_near(mixed(x), dense(x))
        assert_near(mixed.adjoint(x), dense_adjoint(dense, x.shape, x))


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1, ::-1],
    "every other": lambda x: x.repeat(2, -1)[..., ::2],
    "cropped": lambda x: np.pad(x, 1)[1:-1, 1:-1, 1:-1],
    "broadcast batch": lambda x: np.broadcast_to(x[:1], x.shape),
    "broadcast row": lambda x: np.broadcast_to(x[:, :1], x.shape),
    "broadcast number": lambda x: np.broadcast_to(x[0, 0, 0], x.shape),
    "swapped bytes": lambda x: x.astype(x.dtype.newbyteorder()),
}
BLUR = [(0.5, "symmetric", shift_by(-1, 2)), (2.0, "zero", shift_by(1, -1)), (1, "zero", lambda i, j: (i, j))]
HALVE = [(1, "wrap", MAPS["i // 2"][0])]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_bits(layout, setting):
    x, stencil = LAYOUTS[layout](noise((2, 5, 37))), Stencil(BLUR, (5, 37), (5, 37))
    plain = np.ascontiguousarray(x, float)
    assert_same(apply(x, stencil), apply(plain, stencil))
    assert_same(apply.adjoint(x, stencil), apply.adjoint(plain, stencil))
    assert_same(gather(x, index((5, 37))).compute(), plain)


@pytest.mark.parametrize("taps", [BLUR, HALVE], ids=["gathers", "scatters"])
@pytest.mark.parametrize(
    ("batch", "shape"), [((), (331, 307)), ((), (1, 70_001)), ((), (40_001, 1)), ((3,), (2, 16_385))], ids=str
)
def test_large_grids_are_right_and_repeatable_on_threads(taps, batch, shape, dtype):
    stencil, x = Stencil(taps, shape, shape), noise((*batch, *shape), dtype)
    for operator, want in (apply, stencil.dense(x)), (apply.adjoint, stencil.dense(x, True)):
        for threads in 1, 2:
            kred.set_num_threads(threads)
            first = operator(x, stencil)
            assert_near(first, want, dtype)
            for _ in range(3):
                assert operator(x, stencil).tobytes() == first.tobytes()


LONG_SUMS = {
    "a constant": ("zero", lambda i: (shifted(i * 0, 1),)),
    "a remainder": ("zero", lambda i: (i % 3,)),
    "a clamped shift": ("clamp", shift_by(0)),
    "a wrapped shift": ("wrap", shift_by(0)),
}


@pytest.mark.parametrize("name", LONG_SUMS)
def test_millions_of_terms_in_one_place_keep_their_accuracy(name, dtype):
    """Equal terms are the worst case: a plain sum rounds them all the same way."""
    y = np.full(3_000_000, 0.1, dtype)
    counts = {"a constant": [0, len(y), 0], "a clamped shift": [1, 1, len(y) - 2]}.get(
        name, [len(y) // 3] * 3
    )
    want = float(y[0]) * np.array(counts)
    for threads in 1, 2:
        kred.set_num_threads(threads)
        assert_close(apply.adjoint(y, Stencil([(1, *LONG_SUMS[name])], (3,), y.shape)), want, want, dtype)


def test_the_gradient_of_a_number_keeps_its_accuracy(dtype):
    x = np.full(3_000_000, 0.1, dtype)
    kernel, arguments = kernel_of(2.0 * gather(x, index(x.shape)))
    (position,) = [k for k, value in enumerate(arguments) if value.shape == (1,)]
    arguments[position] = np.array([2], dtype)
    (gradient,) = kernel.vjp(position)(*arguments, np.ones((len(x), 1), dtype))
    assert_close(gradient, [float(x[0]) * len(x)], dtype=dtype)


# What the compiler makes


@pytest.mark.parametrize("name", ["nabla-2d", "nabla2-2d", *[name for name in LINEAR if "pad2d" in name]])
def test_the_adjoint_of_shifts_gathers(name):
    explanation = kernels_of(name)[1][0].explain()
    assert INVERTED in explanation
    assert "and scatters" not in explanation


def test_the_adjoint_of_a_warp_scatters():
    (forward, _), (adjoint, _) = kernels_of("warp")
    assert "scatter" not in forward.explain()
    assert "and scatters" in adjoint.explain()
    assert INVERTED not in adjoint.explain()


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize(
    ("kind", "architecture"), [("float32", "sm_90"), pytest.param("float64", "sm_75", marks=full)]
)
def test_an_operator_does_not_spill(name, kind, architecture, tmp_path):
    for kernel, _ in kernels_of(name):
        usage = assemble(kernel.ptx(architecture, dtype=kind), architecture, tmp_path)
        assert not any(sizes.spill_stores or sizes.spill_loads for sizes in usage.values()), usage


@pytest.mark.parametrize(
    "name",
    some_quick(
        [*ONE_OF_EACH, *[f"pad3d-{mode}" for mode in ("symmetric", "replicate", "wrap", "zero")]],
        ["pad2d-reflect", "warp"],
    ),
)
def test_the_linalg_form_agrees(name):
    calls = []
    for kernel, arguments in kernels_of(name):
        # The linalg form has no batch axes but those in its types, so it takes the first item.
        ranks = [slot.rank for slot in kernel._signature.arguments]
        calls.append((kernel, [a[(0,) * (a.ndim - rank)] for a, rank in zip(arguments, ranks, strict=True)]))
    assert len(linalg_support.check(calls).results) == 2


def test_a_terms_ir_compiles_and_pickles():
    x = noise((5, 37))
    i, j = index(x.shape)
    term = stack([gather(x, (i + 1, j // 2), "reflect") * j, i])
    assert "kred.gather" in term.ir()
    assert "sweeps a grid" in term.explain()
    kernel = pickle.loads(pickle.dumps(kred.compile_mlir(term.ir())))
    assert_same(kernel(*kernel_of(term)[1])[..., 0], term.compute())
    assert kernel.ir() == term.ir()


def test_an_adjoint_pickles():
    kernel, arguments = kernels_of("pad2d-reflect")[1]
    assert_same(pickle.loads(pickle.dumps(kernel))(*arguments)[0], kernel(*arguments)[0])


# kred.testing


@ops.linear
def ahead(x, rule="wrap"):
    return gather(x, (index(x.shape[-1:])[0] + 1,), rule)


def with_adjoint(adjoint):
    operator = functools.partial(ahead)
    operator.adjoint = adjoint
    return operator


@pytest.mark.parametrize("kind", ["float32", "complex128"])
def test_check_adjoint_accepts_a_true_adjoint(kind):
    assert check_adjoint(ahead, noise((2, 9), kind), rule="clamp") is None
    assert check_adjoint(ops.nabla, np.ones((4, 5), kind)) is None
    assert check_adjoint(with_adjoint(lambda y: np.roll(y, 1)), noise((9,), kind)) is None


@pytest.mark.parametrize(
    ("adjoint", "message"),
    [
        (ahead, "<A x, y> is"),
        (lambda y: ahead.adjoint(y, "zero"), "<A x, y> is"),
        (lambda y: ahead.adjoint(y) * (1 + 1e-9), "<A x, y> is"),
        (lambda y: ahead.adjoint(y).conj(), "<A x, y> is"),
        (lambda y: y * NAN, "<A x, y> is"),
        (lambda y: y[1:], r"the adjoint gives the shape \(8,\)"),
    ],
    ids=["direction", "boundary", "scale", "conjugate", "nan", "shape"],
)
def test_check_adjoint_catches_a_wrong_one(adjoint, message):
    with pytest.raises(AssertionError, match=message):
        check_adjoint(with_adjoint(adjoint), noise((9,), complex))


def test_check_gradients_accepts_a_nonlinear_formula():
    def formula(x, places):
        (i,) = index(places.shape)
        place = gather(places, (i,))
        return (gather(x, (place.floor_index(),), "wrap") * place).sin() * gather(x, (i - 1,), "clamp")

    assert check_gradients(formula, noise((9,)), off_kinks((19,))) is None


def test_check_gradients_takes_a_kernel_and_catches_a_wrong_derivative():
    assert check_gradients(gaussian(), *clouds(), g=1.5, order=1) is None
    wrong = kred.compile("x * StopGradient(x) * y", ["x=Vi(3)", "y=Vj(3)"])
    with pytest.raises(AssertionError, match=r"order 1 in argument 'x' is off by .* in forward mode"):
        check_gradients(wrong, *clouds()[:2])


def test_check_gradients_catches_a_kink():
    with pytest.raises(AssertionError, match="order 1"):
        check_gradients(lambda x: gather(x, index(x.shape)).floor(), np.ones(3))


# Bad input

X = np.ones((3, 4))
ROW, COLUMN = index(X.shape)
VALUE, PIXEL = gather(X, (ROW, COLUMN)), gather(X, (ROW,), features=True)


def adjoint_of(function):
    return lambda: ops.linear(function).adjoint(X)


BAD_VALUES = [
    (lambda: index(()), "shape must have 1 to 8 lengths, not 0"),
    (lambda: index((3, -1)), "each length in shape must be 0 to"),
    (lambda: index((None,)), "a length that the graph does not know"),
    (lambda: gather(X, (ROW,), "mirror"), "boundary must be one of 'zero', .*, not 'mirror'"),
    (lambda: gather(X, ()), "indices must have 1 to 8 entries, not 0"),
    (lambda: gather(X, (ROW, ROW, ROW)), "too few axes for 3 indices"),
    (lambda: gather(X, (ROW, ROW), features=True), "too few axes for 2 indices and its features"),
    (lambda: gather(np.ones((3, 17)), (ROW,), features=True), "1 to 16 features, not 17"),
    (lambda: gather(X, (0, 0)).compute(), "it has no grid"),
    (lambda: ROW + index((3, 5))[0], r"grids \(3, 4\) and \(3, 5\) cannot be combined"),
    (lambda: ROW % 0, "the divisor must be 1 to"),
    (lambda: (ROW + 1).size, "only a result of kred.index has a size"),
    (lambda: VALUE + X, "read it with kred.gather"),
    (lambda: PIXEL + stack([1, 2], features=True), "widths 4 and 2"),
    (lambda: PIXEL.floor_index(), "an index has no features"),
    (lambda: stack([]), "terms is empty"),
    (lambda: stack([stack([ROW])]), "cannot be stacked again"),
    (lambda: stack([ROW, ROW]) + stack([ROW] * 3), "stacks of 2 and of 3 terms"),
    (lambda: (gather(X, (COLUMN,)) + gather(X[:2], (COLUMN,))).compute(), "broadcast"),
    (adjoint_of(lambda x: VALUE), "does not gather its input"),
    (adjoint_of(lambda x: gather(x, (ROW, COLUMN)).compute()), "must return its formula"),
    (adjoint_of(lambda x: gather(x, (ROW, COLUMN)) + gather(x, (ROW,))), "the same number of indices"),
    (adjoint_of(lambda x: gather(x, index((2, 2)))), "give kred.ops.linear an input_shape"),
    (adjoint_of(lambda x: stack([gather(x, index((4,)))] * 3)), "give kred.ops.linear an input_shape"),
    (adjoint_of(lambda x: gather(x, (ROW, COLUMN)).square()), "linear"),
    (lambda: check_gradients(lambda: ROW), "reads no array of floats"),
]
BAD_TYPES = [
    (lambda: index(3), "shape must be a tuple of lengths, not int"),
    (lambda: index((2.0,)), "each length in shape must be an integer, not float"),
    (lambda: index(([2],)), "each length in shape must be an integer, not list"),
    (lambda: gather(X, ROW), "indices must be a tuple of indices"),
    (lambda: gather(X, (ROW / 2,)), r"indices\[0\] is a float term.*floor_index"),
    (lambda: gather(X, (0.5,)), r"indices\[0\] must be an integer, not float"),
    (lambda: gather(X * 1j, (ROW,)), "array is complex"),
    (lambda: gather(VALUE, (ROW,)), r"compute\(\) it first"),
    (lambda: VALUE * 1j, "is complex"),
    (lambda: ROW & 1, "not the bits of indices"),
    (adjoint_of(lambda x: x[::-1]), "only by kred.gather"),
    (lambda: ops.pad.adjoint(X, [1] * 4), "missing a required argument: 'mode'"),
    (lambda: VALUE[0], "the term has no features"),
    (lambda: bool(ROW < 1), "use kred.where"),
    (lambda: stack(ROW), "terms must be a list of terms"),
    (lambda: ops.linear(lambda: ROW), "must take its input as a first argument"),
    (lambda: ops.linear(lambda x: x)(X), "must return a term over a grid, not numpy.ndarray"),
    (lambda: check_gradients(lambda x: x, X), "subject must return a term over a grid"),
]


@pytest.mark.parametrize(
    ("error", "mistake", "message"),
    [(ValueError, *row) for row in BAD_VALUES]
    + [(TypeError, *row) for row in BAD_TYPES]
    + [(IndexError, lambda: PIXEL[4], "feature 4 is past the term's 4")],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(error, mistake, message):
    with pytest.raises(error, match=message):
        mistake()
