"""Dask arrays in one process, against the same kernels on NumPy arrays."""

import pickle
import sys
import threading

import dask
import dask.array as da
import numpy as np
import pytest
import sparse
import torch
import xarray
from dask.base import tokenize

import kred
from blocks_support import ALIASES, RANKINGS, REDUCERS, as_tuple, assert_matches, kernel_for
from kred import Kernel, LazyTensor, Vi, Vj, _blocks, _progress
from support import assert_close, clouds, dense_gaussian, gaussian, run_child

SMOOTH = ["Sum", "Mean", "Prod", "Min", "KMax", "LogSumExp", "weighted LogSumExp", "SumSoftMaxWeight"]


@pytest.fixture(autouse=True)
def on_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(x, y, b):
    """For 11 and 37 points: uneven, empty and mismatched chunks, with chunked features."""
    return (
        da.from_array(x, ((5, 0, 1, 5), 2)),
        da.from_array(y, ((0, 2, 9, 1, 5, 6, 4, 9, 1), 3)),
        da.from_array(b, (10, 1)),
    )


def in_pieces(array, length=3):
    return da.from_array(array, length) if np.ndim(array) else array


@pytest.mark.parametrize("axis", [1, 0])
@pytest.mark.parametrize("name", REDUCERS)
def test_every_reducer(name, axis):
    arrays, kernel = clouds(11, 37), kernel_for(name, axis=axis)
    assert_matches(kernel(*chunked(*arrays), 2), kernel(*arrays, 2))


def test_a_sum_against_dense_numpy(dtype):
    arrays = clouds(11, 37, dtype=dtype)
    assert_close(gaussian()(*chunked(*arrays), 2).compute(), dense_gaussian(*arrays, 2), dtype=dtype)


@pytest.mark.parametrize("lazy", range(4))
def test_any_one_argument_may_be_lazy(lazy):
    arrays = [*clouds(11, 37), np.array([2.0])]
    mixed = [in_pieces(array) if place == lazy else array for place, array in enumerate(arrays)]
    assert_matches(gaussian()(*mixed), gaussian()(*arrays))


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.int16, np.int64, np.bool_])
def test_dtypes_are_promoted_as_in_numpy(kind):
    x, y, b = clouds(11, 37, dtype=np.float32)
    arrays = x, y, (b * 2).astype(kind)
    assert_matches(gaussian()(*chunked(*arrays), 2), gaussian()(*arrays, 2), 1e-5)


@pytest.mark.parametrize("skip_nan", [False, True])
def test_ties_and_nan(skip_nan):
    rng = np.random.default_rng(0)
    x = rng.choice([0, 1, -1, np.nan], (12, 2))
    names = ["Min", "Max", "ArgMin", "Max_ArgMax", *RANKINGS]
    kernel = kred.compile("x * y", ["x=Vi(2)", "y=Vj(2)"], names, k=3, skip_nan=skip_nan)
    for choices in [0, 1, 2], [0, 1, np.inf, -np.inf, np.nan], [np.nan] * 9 + [np.inf]:
        y = rng.choice(choices, (25, 2))
        assert_matches(kernel(in_pieces(x, 5), in_pieces(y, 2)), kernel(x, y))


@pytest.mark.parametrize(
    "terms",
    [
        [-np.inf] * 6,
        [-np.inf, -np.inf, 1, 2, -np.inf, 0],
        [1e30, 0, -1e30, 5, 1e30, 1],
        [0, 1, np.inf, 2, -np.inf, -np.inf],
        [0, 1, np.nan, np.nan, 3, 4],
    ],
)
@pytest.mark.parametrize("name", ["LogSumExp", "weighted LogSumExp", "SumSoftMaxWeight"])
def test_extreme_exponents(name, terms, dtype):
    x, y, _ = clouds(2, 6, dtype=dtype)
    b, kernel = np.array(terms, dtype)[:, None], kernel_for(name, "b + 0 * Sum(x)")
    y[b[:, 0] == -np.inf] = np.nan
    assert_matches(kernel(x, y, in_pieces(b, 2), 1), kernel(x, y, b, 1), 1e-5)


@pytest.mark.parametrize("last", [-3, 0, np.inf, np.nan])
def test_a_product_survives_blocks_that_overflow(last):
    terms = np.array([1e30, -1e30, 1e30, 1e-30, 1e-30, 1e-30, last], np.float32)[:, None]
    x = np.ones((2, 1), np.float32)
    product = (Vi(x) * Vj(in_pieces(terms))).prod(1)
    assert_matches(product, np.full((2, 1), -last, np.float32), 1e-4)


@pytest.mark.parametrize("name", ["Sum", "Mean", "Prod", "Min", "LogSumExp", "SumSoftMaxWeight"])
@pytest.mark.parametrize("sizes", [(0, 4), (4, 0), (0, 0)])
def test_empty_clouds(name, sizes):
    arrays, kernel = clouds(*sizes), kernel_for(name)
    assert_matches(kernel(*map(in_pieces, arrays), 2), kernel(*arrays, 2))


@pytest.mark.parametrize("name", ["Sum", "KMin_ArgKMin", "LogSumExp"])
def test_batches_broadcast_and_their_gradients_are_summed(name):
    rng = np.random.default_rng(0)
    arrays = [rng.random(shape) for shape in [(2, 1, 5, 3), (3, 9, 3), (9, 1), (2, 3, 1)]]
    lazy = [
        da.from_array(array, chunks)
        for array, chunks in zip(arrays, [(1, 1, 3, 3), (2, 4, 3), 5, 1], strict=True)
    ]
    kernel = kernel_for(name)
    assert_matches(kernel(*lazy), kernel(*arrays))
    cotangent = rng.random(as_tuple(kernel(*arrays))[0].shape)
    gradient = kernel.vjp(["x", "y", "b", "g"])
    assert_matches(gradient(*lazy, cotangent), gradient(*arrays, cotangent))


@pytest.mark.parametrize("name", SMOOTH)
def test_vjp_and_jvp(name):
    arrays, kernel = clouds(11, 37), kernel_for(name)
    cotangent = np.random.default_rng(1).random(kernel(*arrays, 2).shape)
    reverse, forward = kernel.vjp(["x", "y", "b", "g"]), kernel.jvp(["y", "g"])
    assert_matches(reverse(*chunked(*arrays), 2, in_pieces(cotangent)), reverse(*arrays, 2, cotangent))
    assert_matches(forward(*chunked(*arrays), 2, arrays[1], 1), forward(*arrays, 2, arrays[1], 1))


@pytest.mark.parametrize("name", ["Sum", "KMin", "LogSumExp"])
@pytest.mark.parametrize("second", ["backward", "tangent"])
def test_the_routines_of_a_tape_to_second_order(name, second):
    def differentiate(routine, arguments, mode):
        forward = routine.derive("forward")
        results = Kernel(forward)._results(arguments, None)
        saved = [results[place] for place in forward.signature.saved_results]
        seeds = [results[0]] if mode == "backward" else arguments[:2]
        return forward.derive(mode, (0, 1), (0,)), (*arguments, *saved, *seeds)

    def run(*arguments):
        first = differentiate(kernel_for(name)._routine, arguments, "backward")
        routine, arguments = differentiate(*first, second)
        return Kernel(routine)._results(arguments, None)

    arrays = clouds(11, 37)
    assert_matches(run(*chunked(*arrays), 2.0), run(*arrays, 2.0), 1e-10)


LAZY = {
    "product": lambda K, v: K @ v,
    "vector": lambda K, v: K @ v[:, 0],
    "on the left": lambda K, v: v[:11].T @ K,
    "array on the left": lambda K, v: (v[None] * K).sum(0),
    "neighbours": lambda K, v: K.Kmin_argKmin(3, axis=1),
    "several": lambda K, v: K.reduce(["sum", "argmax", "logsumexp"], 0),
    "slices": lambda K, v: K[2:9, 30:4:-2].T.min(1),
    "one row": lambda K, v: K[3:4, :].sum(1),
    "dense": lambda K, v: K.dense(),
    "diagonal": lambda K, v: K.diagonal(),
    "complex": lambda K, v: (1j * K).exp() @ (v + 2j),
}


@pytest.mark.parametrize("use", LAZY)
def test_lazy_tensors(use):
    def run(x, y, b):
        return LAZY[use]((-LazyTensor(x[:, None]).sqdist(LazyTensor(y[None]))).exp(), b)

    arrays = clouds(11, 37)
    assert_matches(run(*chunked(*arrays)), run(*arrays))


def test_one_array_on_both_sides():
    x = clouds(11)[0]
    lazy = in_pieces(x)
    assert_matches(Vi(lazy).sqdist(Vj(lazy)).argKmin(2, axis=1), Vi(x).sqdist(Vj(x)).argKmin(2, axis=1))


def test_xarray_and_sparse_chunks_stay_lazy():
    x, y, b = clouds(11, 37)
    labelled = xarray.DataArray(x, dims=("point", "axis")).chunk(point=4)
    blocks = in_pieces(y, 10).map_blocks(sparse.COO)
    assert_matches(gaussian()(labelled, blocks, b, 2), gaussian()(x, y, b, 2))
    assert_matches(Vi(labelled).sqdist(Vj(y)).sum(1), Vi(x).sqdist(Vj(y)).sum(1))


@pytest.fixture
def sweeps(monkeypatch):
    """What each block's kernel is given: its threads and its longest operand; and whether it has a bar."""
    seen, run = [], _blocks.Step.run

    def spy(step, dtype, device, starts, threads, *blocks):
        seen.append((threads, max(map(len, blocks)), _progress.open_bar() is not None))
        return run(step, dtype, device, starts, threads, *blocks)

    monkeypatch.setattr(_blocks.Step, "run", spy)
    return seen


@pytest.mark.parametrize("name", ["Sum", "LogSumExp"])
def test_no_task_holds_a_whole_cloud(name, sweeps):
    x, y, b = clouds(40, 60)
    kernel, arguments = kernel_for(name), (in_pieces(x, 10), in_pieces(y, 10), b, 2)
    gradients = kernel.vjp(["x", "y", "b", "g"])(*arguments, kernel(*arguments))
    assert not sweeps
    dask.compute(*gradients)
    assert max(rows for _, rows, _ in sweeps) == 10


def test_the_results_of_one_call_share_their_sweeps(sweeps):
    x, y, b = clouds(6, 9)
    dask.compute(*gaussian().vjp(["x", "y"])(in_pieces(x), in_pieces(y), b, 2, x[:, :1]))
    assert len(sweeps) == 6


@pytest.mark.parametrize(("scheduler", "threads"), [("synchronous", 2), ("threads", 1)])
def test_tasks_share_the_cores_and_draw_no_bar(scheduler, threads, sweeps, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    # A worker of pytest-xdist may run its tests on another thread.
    own = threading.current_thread()
    monkeypatch.setattr(threading, "main_thread", lambda: own)
    kred.set_num_threads(2)
    gaussian()(*chunked(*clouds(11, 37)), 2).compute(scheduler=scheduler)
    assert {(count, has_bar) for count, _, has_bar in sweeps} == {(threads, False)}
    assert _progress.open_bar() is not None


def test_names_follow_from_the_inputs_alone():
    code = """
        import dask.array as da
        x, y, b = clouds()
        print(gaussian()(da.from_array(x, 2), y, b, 2).name)
    """
    x, y, b = clouds()
    lazy = da.from_array(x, 2)
    result = gaussian()(lazy, y, b, 2)
    assert run_child(code).strip() == result.name
    others = [gaussian()(lazy, y, b, 3), gaussian()(lazy, y, b + 1, 2), gaussian()(in_pieces(x), y, b, 2)]
    for name in "Min", "ArgMin":
        others.append(kernel_for(name)(lazy, y, b, 2))
    assert len({array.name for array in [result, *others]}) == 6
    assert tokenize(gaussian()) == tokenize(pickle.loads(pickle.dumps(gaussian())))
    assert_matches(pickle.loads(pickle.dumps(result)), gaussian()(x, y, b, 2))


def test_importing_kred_imports_no_array_library():
    libraries = {"dask", "distributed", "pandas", "scipy", "sparse", "xarray"}
    assert run_child(f"check(); print(sorted({libraries} & set(sys.modules)))").strip() == "[]"


@pytest.mark.gpu
def test_blocks_may_run_on_a_gpu():
    arrays = clouds(11, 37)
    assert_matches(gaussian()(*chunked(*arrays), 2, device="cuda"), gaussian()(*arrays, 2))


def test_errors():
    x, y, b = map(in_pieces, clouds(6, 6))
    unknown = y[y[:, 0] > 0.5]
    for call in lambda: gaussian()(x, unknown, b, 2), lambda: Vj(unknown):
        with pytest.raises(ValueError, match=r"argument.*chunk sizes are unknown.*compute_chunk_sizes"):
            call()
    with pytest.raises(ValueError, match="'b' has 5 rows, but 'y' has 6"):
        gaussian()(x, y, b[:5], 2)
    with pytest.raises(ValueError, match="K = 7 is more than the 6 points"):
        kred.compile("SqDist(x, y)", ALIASES, "KMin", k=7)(x, y, b, 2)
    with pytest.raises(ValueError, match="empty axis"):
        kernel_for("ArgMin")(x, y[:0], b[:0], 2)
    with pytest.raises(TypeError, match="argument 'b' is complex"):
        gaussian()(x, y, b * 1j, 2)
    with pytest.raises(TypeError, match="argument 'b' is a masked array"):
        gaussian()(x, y, da.ma.masked_less(b, 1), 2)
    with pytest.raises(TypeError, match="out cannot be filled from Dask"):
        gaussian()(x, y, b, 2, out=np.empty((6, 1)))
    with pytest.raises(TypeError, match="ranges= does not work with Dask"):
        gaussian()(x, y, b, 2, ranges=[[0, 2, 0, 2]])
    with pytest.raises(TypeError, match="solve does not work with Dask"):
        Vi(x).sqdist(Vj(x)).solve(b)
    with pytest.raises(TypeError, match=r"over a grid.*Dask"):
        kred.gather(x, kred.index(x.shape)[::-1]).compute()
    with pytest.raises(TypeError, match=r"argument 'y' is a .*Array"):
        gaussian()(torch.ones(6, 3), y, torch.ones(6, 1), 2)
