"""The operators of kred.ops on NumPy's arrays, against independent references."""

import pickle
import weakref

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from kred import ops
from kred.testing import check_gradients
from ops_support import (
    BASES,
    LINEAR,
    NUMPY_MODES,
    ONE_OF_EACH,
    assert_near,
    dense_activation,
    dense_adjoint,
    dense_bayer,
    dense_nabla,
    dense_nabla2,
    dense_pad,
    dense_rotate,
    dense_warp,
    noise,
    off_kinks,
)
from support import assert_same, compilations

INF, NAN = np.inf, np.nan
full = pytest.mark.full


def calls(quick):
    """Every sample call. Those that are not `quick` are marked full."""
    names = [pytest.param(name, marks=[] if name in quick else full) for name in LINEAR]
    return pytest.mark.parametrize("name", names)


def assert_adjoint(x, image, y, back):
    assert (back.shape, back.dtype) == (x.shape, x.dtype)
    assert abs(np.vdot(y, image) - np.vdot(back, x)) <= 1e-12 * np.vdot(abs(y), abs(image))


def check_both(operator, want, x, *arguments, **options):
    """The value, and the adjoint by way of the reference's value."""
    assert_near(operator(x, *arguments, **options), want)
    y = noise(want.shape, seed=1)
    assert_adjoint(x, want, y, operator.adjoint(y, *arguments, **options))


def check_call(call, dtype):
    x = noise(call.shape, dtype)
    want = call.dense_forward(x)
    assert_near(call.forward(x), want, dtype)
    y = noise(want.shape, dtype, seed=1)
    assert_near(call.adjoint(y), dense_adjoint(call.dense_forward, call.shape, y), dtype)


# Every linear operator


@calls(set(LINEAR) - {"nabla2-4d"})
def test_values_and_the_adjoint_identity(name, setting):
    call = LINEAR[name]
    x = noise(call.shape)
    image = call.forward(x)
    assert_near(image, call.dense_forward(x))
    y = noise(image.shape, seed=1)
    assert_adjoint(x, image, y, call.adjoint(y))


@calls(ONE_OF_EACH)
@pytest.mark.parametrize("kind", ["float32", "complex64", "complex128"])
def test_the_adjoint_is_the_dense_transpose(name, kind):
    check_call(LINEAR[name], kind)


@pytest.mark.parametrize("name", ONE_OF_EACH)
@pytest.mark.parametrize("kind", ["float64", "complex128"])
@pytest.mark.parametrize("step", [1, 2], ids=["contiguous", "strided"])
def test_out_is_filled_and_returned(name, kind, step):
    call = LINEAR[name]
    x = noise(call.shape, kind)
    for apply, given in (call.forward, x), (call.adjoint, call.forward(x)):
        want = apply(given)
        memory = np.full((*want.shape[:-1], step * want.shape[-1]), NAN, kind)
        out = memory[..., ::step]
        assert apply(given, out=out) is out
        assert_same(out, want)
        assert np.isnan(memory).sum() == memory.size - out.size


def test_out_may_overlap_the_input():
    call = LINEAR["warp"]
    for apply in call.forward, call.adjoint:
        x = noise(call.shape)
        want = apply(x)
        assert_same(apply(x, out=x), want)
    planes = noise((2, 5, 75))
    want = dense_nabla(planes[0])
    assert_near(ops.nabla(planes[0], out=planes), want)


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        (np.ones((2, 3, 5)), ValueError, r"out has shape \(2, 3, 5\), but the result has shape \(2, 3, 4\)"),
        (np.ones((1, 2, 3, 4)), ValueError, "out has shape"),
        (np.ones((2, 3, 4), np.float32), TypeError, "out has dtype float32"),
        (np.broadcast_to(1.0, (2, 3, 4)), ValueError, "out is read-only"),
        ([1.0], TypeError, "out must be a NumPy array"),
    ],
)
def test_an_unfit_out_is_refused_untouched(out, error, message):
    with pytest.raises(error, match=message):
        ops.nabla(noise((3, 4)), out=out)
    assert np.all(np.equal(out, 1))


def test_integers_and_lists_become_floats():
    x = np.arange(12).reshape(3, 4) ** 2
    for given in x, x.astype(np.uint8), x.tolist():
        assert_near(ops.nabla(given), dense_nabla(x.astype(float)))


def test_operators_pickle_and_take_names():
    pad, x = pickle.loads(pickle.dumps(ops.pad)), noise((3, 4))
    assert pad is ops.pad
    assert_same(pad(x=x, mode="wrap", padding=(1, 2, 3, 4)), dense_pad(x, [1, 2, 3, 4], "wrap"))


def test_other_sizes_paddings_and_spacings_compile_nothing():
    def work(n):
        x = noise((n, n + 1))
        ops.pad.adjoint(ops.pad(x, [n, 0, 1, n], "reflect"), [n, 0, 1, n], "reflect")
        ops.nabla.adjoint(ops.nabla(x, spacing=n / 2), spacing=n / 2)

    work(3)
    before = compilations()
    work(2), work(40)
    assert compilations() == before


def test_a_repeated_call_reads_its_own_input_and_keeps_none():
    for name in "nabla-2d", "pad2d-reflect", "bayer-GRBG":
        call = LINEAR[name]
        for seed, kind in enumerate([np.float64, np.float32, np.float64]):
            x = noise(call.shape, kind, seed)
            assert_near(call.forward(x), call.dense_forward(x), kind)
            alive = weakref.ref(x)
            del x
            assert alive() is None


def test_the_bits_do_not_depend_on_alignment(target, dtype):
    x = noise((9, 301), dtype)
    want = ops.pad.adjoint(x, [3, 4, 2, 1], "reflect")
    for start in range(16):
        out = np.full(want.size + start, NAN, dtype)[start:].reshape(want.shape)
        assert_same(ops.pad.adjoint(x, [3, 4, 2, 1], "reflect", out=out), want)


@pytest.mark.parametrize("shape", [(1024, 2048), (1101, 2003)])
def test_results_too_large_for_the_cache(shape):
    x = noise(shape, np.float32)
    assert_same(ops.nabla(x), dense_nabla(x).astype(np.float32))
    assert_same(ops.pad(x, [3, 4, 2, 1], "wrap"), dense_pad(x, [3, 4, 2, 1], "wrap"))


# Differences


def test_nabla_has_the_last_axis_first():
    assert ops.nabla(np.array([[0.0, 1, 3], [10, 20, 40]]), spacing=(1, 2)).tolist() == [
        [[1, 2, 0], [10, 20, 0]],
        [[5, 9.5, 18.5], [0, 0, 0]],
    ]


def test_the_far_faces_are_zero_whatever_they_hold():
    x = np.full((3, 40), INF)
    differences = ops.nabla(x)
    assert not differences[0, :, -1].any()
    assert not differences[1, -1].any()
    y = noise((2, 3, 40))
    want = ops.nabla.adjoint(y)
    y[0, :, -1] = y[1, -1] = NAN
    assert_same(ops.nabla.adjoint(y), want)


# Padding


@pytest.mark.parametrize("mode", NUMPY_MODES)
def test_padding_may_be_wider_than_the_image(mode, setting):
    for shape in (1, 1), (2, 3), (3, 2), (1, 9), (4, 35):
        for padding in [0, 0, 0, 0], [7, 11, 5, 9], [0, 80, 1, 0], [37, 0, 0, 3]:
            x = noise(shape)
            check_both(ops.pad, dense_pad(x, padding, mode), x, padding, mode)


@pytest.mark.parametrize(
    ("synonym", "mode"),
    [("edge", "replicate"), ("clamp", "replicate"), ("circular", "wrap"), ("constant", "zero")],
)
def test_the_modes_have_synonyms(synonym, mode):
    x = noise((3, 4))
    assert_same(ops.pad(x, np.array([1, 2, 3, 4]), synonym), dense_pad(x, [1, 2, 3, 4], mode))


# Sampling


def test_warp_is_map_coordinates(dtype):
    x, flow = noise((2, 3, 9, 41), dtype), 5 * noise((2, 9, 41, 2), dtype, seed=1)
    flow[:, ::2, ::3] = flow[:, ::2, ::3].round()
    places = np.indices((9, 41)) + np.moveaxis(flow[..., ::-1], -1, 1).astype(float)
    want = [
        [map_coordinates(plane.astype(float), place, order=1, mode="grid-constant") for plane in sample]
        for sample, place in zip(x, places, strict=True)
    ]
    assert_near(ops.warp(x, flow), np.array(want), dtype)


def test_warp_and_its_adjoint_are_grid_sample_and_its_gradient():
    torch = pytest.importorskip("torch")
    x, y, flow = noise((2, 3, 9, 41)), noise((2, 3, 9, 41), seed=2), 5 * noise((2, 9, 41, 2), seed=1)
    places = (flow + np.moveaxis(np.indices((9, 41))[::-1], 0, -1)) / [20, 4] - 1
    image = torch.tensor(x.tolist(), dtype=torch.float64, requires_grad=True)
    want = torch.nn.functional.grid_sample(image, image.new_tensor(places.tolist()), align_corners=True)
    want.backward(image.new_tensor(y.tolist()))
    assert_near(ops.warp(x, flow), np.array(want.tolist()))
    assert_near(ops.warp.adjoint(y, flow), np.array(image.grad.tolist()))


@pytest.mark.parametrize(
    ("shape", "samples"), [((), ()), ((3,), ()), ((2, 3), ()), ((2, 3), (1,)), ((2, 2, 1), (2, 2))]
)
def test_warp_broadcasts_its_flow(shape, samples):
    x, flow = noise((*shape, 5, 19)), off_kinks((*samples, 5, 19, 2))
    check_both(ops.warp, dense_warp(x, flow) if shape else dense_warp(x[None], flow)[0], x, flow)


@pytest.mark.parametrize("slope", [0, 0.02, 0.3, -0.6, 1.5])
@pytest.mark.parametrize("shape", [(1, 20), (2, 16), (7, 131)])
def test_smooth_flows(shape, slope, dtype):
    """Lanes that lie close together are read in another way."""
    x, (row, column) = noise((1, *shape), dtype), np.indices(shape)
    flow = np.stack([slope * (column - 9) + 0.1, slope * column / 8 - 0.3 * row], -1).astype(dtype)
    assert_near(ops.warp(x, flow), dense_warp(x.astype(float), flow.astype(float)), dtype)


def test_warp_loses_no_digits_far_from_the_origin():
    x = noise((1, 100_001), np.float32)
    flow = np.broadcast_to(np.float32([0.3, 0]), (*x.shape, 2))
    assert_near(ops.warp(x, flow), 0.7 * x + 0.3 * np.append(x[:, 1:], [[0]], 1), np.float32)


@pytest.mark.parametrize("wild", [1e9, 2.0**31, 2.0**32, 2.0**63, 3e38, INF, NAN])
def test_a_wild_flow_stays_in_bounds(wild, dtype, setting):
    """The arrays lie between guards: a stray read would show in the result, and a stray write in a guard."""
    memory, flow = np.full((3, 5, 37), 1e30, dtype), off_kinks((5, 37, 2)).astype(dtype)
    x = memory[1]
    x[...] = noise(x.shape)
    outside = flow.astype(float)
    for k, place in enumerate([(0, 0, 0), (0, 5, 1), (2, 17, 0), (2, 18, 1), (3, 9), (4, 36, 0), (4, 35)]):
        flow[place], outside[place] = (-1) ** k * wild, 1000
    is_tame = (outside < 1000).all(-1)

    def dense(x):
        return dense_warp(x[None].astype(float), outside)[0]

    image, back = np.full((2, 3, 5, 37), 7, dtype)
    ops.warp(x, flow, out=image[1])
    ops.warp.adjoint(x, flow, out=back[1])
    assert (image[::2] == 7).all()
    assert (back[::2] == 7).all()
    assert_near(image[1][is_tame], dense(x)[is_tame], dtype)
    assert_same(image[1][~is_tame], np.full(7, 0 if np.isfinite(wild) else NAN, dtype))
    assert_near(back[1], dense_adjoint(dense, x.shape, x), dtype)


def test_a_quarter_turn_is_rot90():
    filters = noise((2, 3, 5, 5))
    want = np.stack([np.rot90(filters, turns, (2, 3)) for turns in range(4)], 1)
    assert_near(ops.rotate(filters, np.arange(4) * np.pi / 2), want)


def test_rotate_takes_even_sizes_and_a_list_of_angles():
    filters, angles = noise((3, 4, 6)), [0.3, 4]
    check_both(ops.rotate, dense_rotate(filters, np.array(angles)), filters, angles)


def test_wild_angles_spoil_only_their_own_filters():
    filters = noise((2, 5, 19))
    turned = ops.rotate(filters, np.array([NAN, 0.5, INF]))
    assert np.isnan(turned[::2]).all()
    assert_near(turned[1:2], dense_rotate(filters, np.array([0.5])))


def test_a_bayer_pattern_reads_row_by_row():
    colours = np.broadcast_to([1.0, 2, 3], (2, 2, 3))
    assert ops.bayer(colours, "GBRG")[..., 0].tolist() == [[2, 3], [1, 2]]


@pytest.mark.parametrize("name", ["warp", pytest.param("rotate", marks=full)])
def test_derivatives_in_the_flow_and_the_angles(name):
    further = off_kinks((3, 19, 2)) if name == "warp" else np.array([0.4, 2.2])
    assert check_gradients(getattr(ops, name), noise((2, 3, 19)), further) is None


# Activations


@pytest.mark.parametrize("base", BASES)
def test_activation(base, dtype, setting):
    x, weights = 3 * noise((3, 75), dtype), noise((3, 7), dtype, seed=1)
    x[:, :13] = np.linspace(-1, 2, 13)
    want = dense_activation(x, weights, -1, 2, base)
    assert_near(ops.activation(x, weights, -1, 2, base), want, dtype)


@pytest.mark.parametrize("count", [2, 8, 9, 15, 16, 17, 25, 32, 33, 63, 64, 65])
def test_activation_with_any_number_of_weights(count, dtype):
    x, weights = noise((2, 301), dtype), noise((2, count), dtype, seed=1)
    want = dense_activation(x, weights, -1, 1, "linear")
    assert_near(ops.activation(x, weights, -1, 1, "linear"), want, dtype, slack=2)


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize(
    ("shape", "axis"), [((2, 3, 5), 0), ((3, 4, 5, 3), 1), ((3, 5, 6), -1), ((2,), 0), ((1, 2, 1), 1)]
)
def test_activation_finds_its_channels_and_shares_weights(base, shape, axis):
    x, weights, out = 2 * noise(shape), noise((2, 5), seed=1), np.empty(shape)
    assert ops.activation(x, weights, -1, 1, base, axis=axis, out=out) is out
    assert_near(out, dense_activation(x, weights, -1, 1, base, axis))


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("kind", ["complex64", "complex128"])
def test_activation_takes_each_part_of_a_complex_number(base, kind):
    x, weights = noise((2, 9), kind), noise((2, 2), np.finfo(kind).dtype, seed=1)
    real, imaginary = (dense_activation(part, weights, -1, 1, base) for part in (x.real, x.imag))
    assert_near(ops.activation(x, weights, -1, 1, base), real + 1j * imaginary, kind)


@pytest.mark.parametrize("base", BASES)
def test_activation_far_outside_its_range(base, dtype):
    x, weights = np.tile(np.array([-INF, -1e30, 1e30, INF, NAN], dtype), (1, 9)), np.array([[2, 3, 5]], dtype)
    want = [2, 2, 5, 5, NAN] if base == "linear" else [0, 0, 0, 0, NAN]
    assert_same(ops.activation(x, weights, -1, 1, base), np.tile(np.array(want, dtype), (1, 9)))


@pytest.mark.parametrize(
    ("init", "want"),
    [
        ("constant", [1, 1, 1]),
        ("linear", [-1, 0.5, 2]),
        ("quadratic", [1, 0.25, 4]),
        ("abs", [1, 0.5, 2]),
        ("student-t", [-10 / 51, 5 / 13.5, 20 / 201]),
        ("invert", [-1, 2, 0.5]),
    ],
)
def test_starting_weights(init, want):
    assert_near(ops.activation_weights(2, -1, 2, 3, init, 3), 3 * np.array([want, want], float), np.float32)


# Bad input


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (1, 1, 1), (2, 1, 2)])
def test_axes_of_length_one(shape, setting):
    x, field, colours = noise(shape), noise((2, *shape[-2:])), noise((*shape, 3))
    flow, angles = noise((*shape[-2:], 2), seed=1), np.array([0.5])
    check_both(ops.nabla, dense_nabla(x), x)
    check_both(ops.nabla2, dense_nabla2(field), field)
    check_both(ops.warp, dense_warp(field, flow), field, flow)
    check_both(ops.rotate, dense_rotate(field, angles), field, angles)
    check_both(ops.bayer, dense_bayer(colours, "GRBG"), colours, "GRBG")


@pytest.mark.parametrize(
    ("operator", "shape", "arguments", "result"),
    [
        (ops.nabla, (0, 5), (), (2, 0, 5)),
        (ops.nabla, (5, 0), (), (2, 5, 0)),
        (ops.nabla, (0, 3, 5), (2,), (0, 2, 3, 5)),
        (ops.nabla2, (2, 3, 0), (), (4, 3, 0)),
        (ops.pad, (0, 3, 5), ([1, 1, 1, 1], "reflect"), (0, 5, 7)),
        (ops.pad, (0, 5), ([1, 1, 0, 0], "reflect"), (0, 7)),
        (ops.pad, (3, 0), ([0, 0, 1, 1], "wrap"), (5, 0)),
        (ops.pad, (0, 0), ([20, 20, 1, 2], "zero"), (3, 40)),
        (ops.warp, (2, 0, 3, 5), (np.ones((2, 3, 5, 2)),), (2, 0, 3, 5)),
        (ops.warp, (2, 1, 0, 5), (np.ones((2, 0, 5, 2)),), (2, 1, 0, 5)),
        (ops.rotate, (2, 3, 3), (np.ones(0),), (0, 2, 3, 3)),
        (ops.rotate, (2, 3, 0), (np.ones(4),), (4, 2, 3, 0)),
        (ops.bayer, (1, 0, 5, 3), ("GRBG",), (1, 0, 5, 1)),
    ],
)
def test_empty_axes(operator, shape, arguments, result, setting):
    assert_same(operator(np.ones(shape), *arguments), np.zeros(result))
    assert_same(operator.adjoint(np.ones(result), *arguments), np.zeros(shape))
    assert operator(np.ones(shape, complex), *arguments).shape == result


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize(("shape", "groups"), [((2, 0), 2), ((0, 3), 0), ((0, 3), 2)])
def test_activation_of_nothing(base, shape, groups):
    assert_same(ops.activation(np.ones(shape), np.ones((groups, 4)), -1, 1, base), np.zeros(shape))


def ones(*shape):
    return np.ones(shape)


IMAGE, MARGINS, WEIGHTS = ones(3, 4), [1, 1, 1, 1], ones(3, 5)
BAD_VALUES = [
    (ops.nabla, [ones(5)], r"x has shape \(5,\), but must have 2 to 4 axes"),
    (ops.nabla, [ones(1, 1, 1, 1, 1)], "give dim if some are batch axes"),
    (ops.nabla, [IMAGE, 3], "dim=3 needs 3 axes"),
    (ops.nabla, [IMAGE, 1], "dim must be 2 to 4, not 1"),
    (ops.nabla, [IMAGE, 2, [1, 1, 1]], "spacing has 3 entries, but the grid has 2 axes"),
    (ops.nabla, [IMAGE, 2, 0], "spacing must be positive and finite, not 0"),
    (ops.nabla, [IMAGE, 2, (1, NAN)], "spacing must be positive and finite, not nan"),
    (ops.nabla.adjoint, [IMAGE], "y has shape .*, but must have 3 to 5 axes"),
    (ops.nabla.adjoint, [ones(3, 3, 4)], "must have 2 components before its 2 axes"),
    (ops.nabla2, [ones(3, 3, 4)], "must have 2 components before its 2 axes"),
    (ops.nabla2.adjoint, [ones(2, 3, 4)], "must have 4 components before its 2 axes"),
    (ops.pad, [ones(5), MARGINS, "wrap"], r"x has shape \(5,\), but must be \(\.\.\., H, W\)"),
    (ops.pad, [IMAGE, [1] * 6, "wrap"], r"must be \(\.\.\., D, H, W\)"),
    (ops.pad, [IMAGE, MARGINS, "mirror"], "mode must be one of 'symmetric', .*, not 'mirror'"),
    (ops.pad, [IMAGE, [1, -1, 1, 1], "wrap"], r"padding\[1\] must be 0 to \d+, not -1"),
    (ops.pad, [IMAGE, [1, 1], "wrap"], r"padding must be \[W0, W1, H0, H1\] or .*, not 2 numbers"),
    (ops.pad, [ones(0, 4), MARGINS, "reflect"], "mode 'reflect' cannot extend an empty axis"),
    (ops.pad.adjoint, [IMAGE, MARGINS, "mirror"], "mode must be one of"),
    (ops.pad.adjoint, [IMAGE, [1, 1, -1, 1], "wrap"], r"padding\[2\] must be 0 to"),
    (ops.pad.adjoint, [IMAGE, [1, 1, 2, 2], "wrap"], "smaller than the padding"),
    (ops.warp, [ones(4), ones(3, 4, 2)], r"the image has shape \(4,\)"),
    (ops.warp, [IMAGE, ones(3, 4)], r"flow has shape \(3, 4\), but must be \(\.\.\., 3, 4, 2\)"),
    (ops.warp, [IMAGE, ones(4, 3, 2)], r"flow has shape \(4, 3, 2\)"),
    (ops.warp, [ones(2, 1, 3, 4), ones(3, 3, 4, 2)], r"but must be \(S, H, W, 2\)"),
    (ops.warp, [ones(2, 3, 4), ones(2, 3, 4, 2)], r"but must be \(S, H, W, 2\)"),
    (ops.warp.adjoint, [IMAGE, ones(3, 4, 3)], r"flow has shape \(3, 4, 3\)"),
    (ops.rotate, [IMAGE, ones(2)], r"filters has shape \(3, 4\), but must be \(\.\.\., F, H, W\)"),
    (ops.rotate, [ones(1, 3, 3), ones(2, 2)], "angles has shape .*, but must have one axis"),
    (ops.rotate.adjoint, [ones(1, 3, 3), ones(2)], r"must be \(\.\.\., A, F, H, W\)"),
    (ops.rotate.adjoint, [ones(3, 1, 3, 3), ones(2)], r"y has shape \(3, 1, 3, 3\)"),
    (ops.bayer, [ones(2, 2, 3), "RGBG"], "pattern must be one of 'BGGR', .*, not 'RGBG'"),
    (ops.bayer, [ones(2, 2, 4), "RGGB"], r"must be \(\.\.\., H, W, 3\)"),
    (ops.bayer, [ones(2, 3), "RGGB"], r"must be \(\.\.\., H, W, 3\)"),
    (ops.bayer.adjoint, [ones(2, 2, 3), "RGGB"], r"must be \(\.\.\., H, W, 1\)"),
    (ops.activation, [IMAGE, WEIGHTS, -1, 1, "cubic"], "base_type must be one of 'rbf', .*, not 'cubic'"),
    (ops.activation, [IMAGE, WEIGHTS, 1, 1], "vmin below vmax"),
    (ops.activation, [IMAGE, WEIGHTS, -INF, 1], "must be finite"),
    (ops.activation, [IMAGE, ones(5), -1, 1], r"weights has shape \(5,\)"),
    (ops.activation, [IMAGE, ones(3, 1), -1, 1], "with K >= 2"),
    (ops.activation, [IMAGE, ones(2, 5), -1, 1], "3 channels along axis 0 are no multiple of the 2"),
    (ops.activation, [ones(), WEIGHTS, -1, 1], "x has no axes"),
    (ops.activation_weights, [1, -1, 1, 3, "relu"], "init must be one of 'constant', .*, not 'relu'"),
    (ops.activation_weights, [1, -1, 1, 3, "invert"], "not finite at every knot"),
    (ops.activation_weights, [1, -1, 1, 1], "num_weights must be 2 to"),
]
BAD_TYPES = [
    (ops.nabla, [], "argument 'x' is missing"),
    (ops.nabla, [np.full((2, 2), "a")], "x holds strings"),
    (ops.nabla, [IMAGE, 2.0], "dim must be an integer, not float"),
    (ops.nabla, [IMAGE, 2, "1"], "spacing must hold numbers, not str"),
    (ops.pad, [IMAGE, 1, "wrap"], "padding must be a list of 4 or 6 integers, not int"),
    (ops.pad, [IMAGE, [1, 1, 1, 1.5], "wrap"], r"padding\[3\] must be an integer, not float"),
    (ops.pad, [IMAGE, MARGINS, None], "mode must be a string, not NoneType"),
    (ops.warp, [IMAGE, ones(3, 4, 2) * 1j], "flow is complex"),
    (ops.rotate, [ones(1, 3, 3), ones(2) * 1j], "angles is complex"),
    (ops.activation, [IMAGE, WEIGHTS * 1j, -1, 1], "weights is complex"),
    (ops.activation, [IMAGE, WEIGHTS, None, 1], "vmin must be a number, not NoneType"),
]


@pytest.mark.parametrize(
    ("error", "function", "arguments", "message"),
    [(ValueError, *row) for row in BAD_VALUES] + [(TypeError, *row) for row in BAD_TYPES],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(error, function, arguments, message):
    with pytest.raises(error, match=message):
        function(*arguments)
