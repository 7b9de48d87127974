"""Block-sparse ranges, against dense arrays with a mask."""

import pickle

import numpy as np
import pytest

import kred
import twins
from sparse_support import as_keops, clusters, grid_blocks, mask_of, patterns
from support import assert_close, assert_same, clouds, compilations, dense_sqdist, gaussian

M, N = 90, 110
POINTS = ["x=Vi(3)", "y=Vj(3)"]
inf = np.inf


def masked_gaussian(x, y, b, g, mask):
    return (np.exp(-g * dense_sqdist(x, y)) * mask) @ b.astype(float)


def test_sums(target, dtype):
    x, y, b = clouds(M, N, dtype=dtype)
    for blocks in patterns(M, N):
        assert_close(
            gaussian()(x, y, b, 2, ranges=blocks), masked_gaussian(x, y, b, 2, mask_of(blocks, M, N))
        )


def test_many_threads_and_long_runs():
    x, y, b = clouds(1500, 2500)
    rng = np.random.default_rng(0)
    long = np.array([[i, i + 3, 7 * (i % 40), 2500 - i] for i in range(0, 1500, 3)])
    for blocks in long, grid_blocks(rng, 1500, 2500, 9), grid_blocks(rng, 1500, 2500, 400):
        want = masked_gaussian(x, y, b, 2, mask_of(blocks, 1500, 2500))
        for threads in 1, 3:
            kred.set_num_threads(threads)
            got = gaussian()(x, y, b, 2, ranges=blocks)
            assert_close(got, want)
            assert_same(got, gaussian()(x, y, b, 2, ranges=rng.permutation(blocks)))


@pytest.mark.parametrize("axis", [0, 1])
def test_reductions_with_a_neutral_term(axis, setting):
    """The terms outside the blocks are NaN, and must not leak."""
    names = ["Sum", "Mean", "Prod", "Min", "Max", "LogSumExp"]
    kernel = kred.compile("Sqrt(1 - Abs(Sum(x - y))) + 0.4", POINTS, names, axis)
    x, y, _ = clouds(M, N)
    with np.errstate(all="ignore"):
        terms = np.sqrt(1 - abs((x[:, None] - y).sum(-1))) + 0.4
        for blocks in patterns(M, N):
            mask = mask_of(blocks, M, N)
            total = terms.sum(axis, where=mask)
            wants = [total, total / mask.sum(axis), terms.prod(axis, where=mask)]
            wants += [terms.min(axis, where=mask, initial=inf), terms.max(axis, where=mask, initial=-inf)]
            wants += [np.log(np.exp(terms).sum(axis, where=mask))]
            for got, want in zip(kernel(x, y, ranges=blocks), wants, strict=True):
                assert_close(got, want[:, None])


def test_softmax_weights_outside_the_blocks_do_not_leak(setting):
    x, y, b = clouds(M, N)
    b[0] = np.nan
    kernel = kred.compile("-SqDist(x, y)", [*POINTS, "b=Vj(1)"], "SoftMax", weight="b * y")
    mask = mask_of(blocks := patterns(M, N)[0], M, N)
    f = np.where(mask, -dense_sqdist(x, y), -inf)[..., None]
    (want,) = twins.reduce("SoftMax", f, weight=np.where(mask[..., None], b * y, 0))
    assert_close(kernel(x, y, b, ranges=blocks), want)


@pytest.mark.parametrize(
    ("reduction", "k", "skip_nan"),
    [
        ("Min_ArgMin", None, False),
        ("Max_ArgMax", None, True),
        ("KMin_ArgKMin", 4, False),
        ("KMax_ArgKMax", 20, False),
    ],
)
def test_indices_are_the_callers_and_unfilled_slots_get_minus_one(reduction, k, skip_nan, setting):
    x, y, _ = (np.round(4 * a) for a in clouds(40, 50))
    kernel = kred.compile("SqDist(x, y)", POINTS, reduction, k=k, skip_nan=skip_nan)
    sign = -1 if "Max" in reduction else 1
    for blocks in patterns(40, 50):
        keys = np.where(mask_of(blocks, 40, 50), sign * dense_sqdist(x, y), inf)
        order = np.argsort(keys, kind="stable")[:, : k or 1]
        best = np.take_along_axis(keys, order, 1)
        values, indices = kernel(x, y, ranges=blocks)
        assert_same(values, sign * best)
        assert_same(indices, np.where(best == inf, -1, order))


def test_gradients(setting):
    x, y, b = clouds(M, N)
    cotangent = clouds(M, M, seed=1)[2]
    for blocks in patterns(M, N):
        squares = dense_sqdist(x, y)
        kept = np.exp(-2 * squares) * mask_of(blocks, M, N) * cotangent
        pulls = -4 * (kept * b.T)[..., None] * (x[:, None] - y)
        wants = pulls.sum(1), -pulls.sum(0), kept.sum(0)[:, None], -(kept * b.T * squares).sum().reshape(1)
        gots = gaussian().vjp(range(4))(x, y, b, [2.0], cotangent, ranges=blocks)
        for got, want in zip(gots, wants, strict=True):
            assert_close(got, want, scale=max(1, abs(want).max()))


def test_wide_points(setting):
    x, y, _ = clouds(40, 50, width=37)
    blocks = patterns(40, 50)[0]
    kernel = kred.compile("Exp(-SqDist(x, y) / 9) * y", ["x=Vi(37)", "y=Vj(37)"], accumulate="kahan")
    assert_close(kernel(x, y, ranges=blocks), masked_gaussian(x, y, y, 1 / 9, mask_of(blocks, 40, 50)))


def test_batch_axes_broadcast(setting):
    rng = np.random.default_rng(0)
    x, y, b = rng.random((2, 1, 30, 3)), rng.random((3, 40, 3)), rng.random((40, 1))
    rows, columns = clusters(rng, 30, 5), clusters(rng, 40, 5)
    for batch in (), (3,), (2, 1), (4, 2, 3):
        keep = rng.random((*batch, len(rows), len(columns))) < 0.4
        blocks = kred.ranges.from_mask(rows, columns, keep)
        mask = keep.repeat(np.diff(rows)[:, 0], -2).repeat(np.diff(columns)[:, 0], -1)
        assert_same(mask_of(blocks, 30, 40), mask)
        assert_close(gaussian()(x, y, b, 2, ranges=blocks), masked_gaussian(x, y, b, 2, mask))


def test_ragged_batches(setting):
    x, y, b = clouds(12, 9)
    batch_i, batch_j = np.repeat([0, 2, 3, 10**15], [4, 1, 5, 2]), np.repeat([0, 1, 3, 10**15], [2, 3, 1, 3])
    want = masked_gaussian(x, y, b, 2, batch_i[:, None] == batch_j)
    by_offsets = kred.ranges.from_offsets([0, 4, 4, 5, 10, 12], [0, 2, 5, 5, 6, 9])
    for blocks in kred.ranges.from_batch(batch_i, batch_j), by_offsets:
        assert_close(gaussian()(x, y, b, 2, ranges=blocks), want)
    assert_same(kred.ranges.from_batch([5, 5, 7]), kred.ranges.from_offsets([0, 2, 3]))
    assert kred.ranges.from_batch([]).shape == kred.ranges.from_offsets([0]).shape == (0, 4)


@pytest.mark.parametrize("axis", [0, 1])
def test_keops_arrays_of_any_integer_type(axis):
    rng = np.random.default_rng(0)
    x, y, _ = clouds(M, N)
    rows, columns = rng.permutation(clusters(rng, M, 9)), clusters(rng, N, 9)
    keep = rng.random((len(rows), len(columns))) < 0.5
    six = as_keops(rows, columns, keep)
    mask = mask_of(kred.ranges.from_mask(rows, columns, keep), M, N)
    assert_same(mask_of(kred.ranges.transpose(kred.ranges.from_keops(six, axis)), N, M), mask.T)
    kernel = pickle.loads(pickle.dumps(kred.compile("SqDist(x, y)", POINTS, axis=axis)))
    half = (*six[:3], None, None, None) if axis else (None, None, None, *six[3:])
    for ranges in half, [a.tolist() for a in six], *[[a.astype(t) for a in six] for t in ("u1", ">i4", "u8")]:
        assert_close(kernel(x, y, ranges=ranges), (dense_sqdist(x, y) * mask).sum(axis)[:, None])


def test_blocks_in_any_form_and_with_other_options():
    x, y, b = clouds()
    blocks = np.array([[0, 2, 1, 3], [0, 2, 5, 7], [2, 3, 0, 1], [3, 4, 0, 2], [4, 5, 6, 7], [0, 0, 0, 0]])
    want = masked_gaussian(x, y, b, 2, mask_of(blocks, 5, 7))
    gaussian()(x, y, b, 2, ranges=blocks)
    before = compilations()
    for given in blocks.tolist(), list(blocks), np.asfortranarray(blocks), blocks[::-1].astype(np.int16):
        out = np.empty((5, 1))
        assert gaussian()(x, y, g=2, b=b, ranges=given, out=out) is out
        assert_close(out, want)
    assert_same(gaussian()(x, y, b, 2, ranges=[]), np.zeros((5, 1)))
    assert compilations() == before


def test_lists_of_blocks_are_not_taken_for_keops_arrays():
    ones = kred.Vi(np.ones((4, 1))) * kred.Vj(np.ones((4, 1)))
    assert ones.sum(1, ranges=[[0, 1, 0, 3], np.array([3, 4, 3, 4])]).ravel().tolist() == [3, 0, 0, 1]
    with pytest.raises(ValueError, match=r"ranges has shape \(4,\)"):
        ones.sum(1, ranges=[0, 1, 0, 3])
    with pytest.raises(ValueError, match="ranges is ragged"):
        ones.sum(1, ranges=[[[0, 1, 0, 3]]] * 5 + [[[0, 1, 0, 3], [1, 2]]])


def test_a_side_with_no_operand_has_one_point_and_a_name_may_be_taken():
    kernel = kred.compile("ranges", ["ranges=Vj(1)"])
    assert_same(kernel(np.arange(5.0)[:, None], ranges=[[0, 1, 2, 4]]), [[5.0]])


@pytest.mark.parametrize(
    ("blocks", "words"),
    [
        (
            [[0, 6, 0, 7]],
            r"i in \[0, 6\), j in \[0, 7\) is out of bounds; the points are i in \[0, 5\), j in \[0, 7\)",
        ),
        ([[0, 5, 0, 2**62]], "out of bounds"),
        ([[-1, 2, 0, 1]], "out of bounds"),
        ([[0, 2, -(2**63), 1]], "out of bounds"),
        ([[3, 2, 0, 1]], r"i in \[3, 2\), j in \[0, 1\) ends before it starts"),
        ([[0, 2, 0, 3]] * 2, "overlap"),
        (
            [[3, 5, 2, 3], [0, 1, 4, 5], [0, 4, 0, 3]],
            r"i in \[0, 4\), j in \[0, 3\) and i in \[3, 5\).* overlap",
        ),
    ],
)
@pytest.mark.parametrize("axis", [0, 1])
def test_bad_blocks_are_refused(blocks, words, axis, setting):
    with pytest.raises(ValueError, match=f"ranges: .*{words}"):
        kred.compile("SqDist(x, y)", POINTS, axis=axis)(*clouds()[:2], ranges=blocks)


def six(ranges_i=((0, 2),), slices_i=(1,), redranges_j=((0, 3),)):
    return (*map(np.array, (ranges_i, slices_i, redranges_j)), None, None, None)


@pytest.mark.parametrize(
    ("ranges", "error", "words"),
    [
        (np.ones((2, 4)), TypeError, "ranges must hold integers"),
        (np.ones((2, 3), int), ValueError, r"ranges has shape \(2, 3\)"),
        ([0, 1, 0, 1], ValueError, "ranges"),
        ("all", TypeError, "ranges holds strings"),
        (np.full((1, 4), 2**63, np.uint64), ValueError, "out of bounds"),
        (np.zeros((2, 1, 4), int), ValueError, "batch axes of 'ranges'"),
        (six()[:3], ValueError, "six arrays .* not 3 items"),
        (six(ranges_i=[0, 2]), ValueError, "ranges_i in ranges has shape"),
        (six(slices_i=[1, 1]), ValueError, "slices_i in ranges has shape"),
        (six(slices_i=[2]), ValueError, "slices_i in ranges must count"),
        (six(slices_i=[-1]), ValueError, "slices_i in ranges must count"),
        (six([[0, 1], [1, 2]], [1, 0]), ValueError, "slices_i in ranges must never fall"),
        (six(redranges_j=[[0.0, 3]]), TypeError, "redranges_j in ranges must hold integers"),
        (six(slices_i=[2], redranges_j=[[0, 5], [5, 3]]), ValueError, "ends before it starts"),
        (six(slices_i=[2], redranges_j=[[0, 3], [2, 4]]), ValueError, "overlap"),
    ],
)
def test_malformed_ranges_are_refused(ranges, error, words):
    x, y, b = clouds()
    with pytest.raises(error, match=words):
        gaussian()(np.stack([x] * 3), y, b, 2, ranges=ranges)


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        ("from_batch", [[0, 1, 0]], "batch_i must never fall: sort"),
        ("from_batch", [[0], [[0]]], "batch_j has shape"),
        ("from_offsets", [[0, 2], [0, 1, 2]], "as many clouds"),
        ("from_offsets", [[]], "offsets_i is empty"),
        ("from_offsets", [3], "must be an array"),
        ("from_mask", [[[0, 1]], [[0, 1]], [[True, False]]], "keep has shape"),
        ("from_mask", [[[0, 1]], [[0, 1]], [[0.5]]], "keep must hold booleans"),
    ],
)
def test_bad_descriptions_are_refused(function, arguments, words):
    with pytest.raises((TypeError, ValueError), match=words):
        getattr(kred.ranges, function)(*arguments)
