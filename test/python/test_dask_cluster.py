"""Dask arrays on two worker processes, in a cluster that the tests start on this machine."""

import os
import signal
import time

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster

import kred
from blocks_support import REDUCERS, assert_matches, kernel_for
from kred import _dask
from support import clouds, gaussian

MEMORY_LIMIT = 400 * 2**20


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"temporary-directory": str(tmp_path_factory.mktemp("cluster"))}),
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=MEMORY_LIMIT, **place) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def two_workers(client):
    client.wait_for_workers(2, timeout=120)


def chunked(x, y, b):
    return da.from_array(x, (40, 3)), da.from_array(y, (35, 2)), da.from_array(b, (50, 1))


@pytest.mark.parametrize("name", REDUCERS)
def test_every_reducer(client, name):
    arrays, kernel = clouds(100, 150), kernel_for(name)
    assert_matches(kernel(*chunked(*arrays), 2), kernel(*arrays, 2), scheduler=client)


@pytest.mark.parametrize("name", ["Sum", "LogSumExp", "KMin"])
def test_gradients(client, name):
    arrays, kernel = clouds(100, 150), kernel_for(name)
    cotangent, gradient = kernel(*arrays, 2), kernel.vjp(["x", "y", "b", "g"])
    got = gradient(*chunked(*arrays), 2, cotangent)
    assert_matches(got, gradient(*arrays, 2, cotangent), scheduler=client)


def test_workers_honour_omp_num_threads(client):
    assert list(client.run(os.getenv, "OMP_NUM_THREADS").values()) == ["1", "1"]
    assert client.submit(_dask._count_threads).result() == 1


def test_an_input_from_zarr_may_be_larger_than_both_workers(client, tmp_path):
    rows, width, count = 2**15, 64, 112
    store = zarr.create_array(
        tmp_path / "y.zarr", shape=(rows * count, width), chunks=(rows, width), dtype="f4"
    )
    assert store.nbytes > 2 * MEMORY_LIMIT
    rng = np.random.default_rng(0)
    x = rng.random((4, width), np.float32) * 8
    kernel = kred.compile("SqDist(x, y)", [f"x=Vi({width})", f"y=Vj({width})"], ["Sum", "Min_ArgMin"])
    distances = []
    for piece in range(count):
        # Repeated points keep the files small.
        points = rng.random((16, width), np.float32) * 8
        store[piece * rows : (piece + 1) * rows] = np.repeat(points, rows // 16, 0)
        distances.append(np.square(x[:, None].astype(float) - points).sum(-1))
    distances = np.concatenate(distances, 1)

    workers = client.run(os.getpid)
    want = [
        (distances.sum(1, keepdims=True) * (rows // 16)).astype(np.float32),
        distances.min(1, keepdims=True).astype(np.float32),
        distances.argmin(1, keepdims=True) * (rows // 16),
    ]
    assert_matches(kernel(x, da.from_zarr(store)), want, 1e-5, scheduler=client)
    # A worker that passes its limit is replaced.
    assert client.run(os.getpid) == workers


def test_a_worker_may_die_mid_run(client, tmp_path):
    x, y, b = clouds(100, 600)

    def read(block, block_id):
        """Some blocks are held back until the worker is dead, so the run cannot end first."""
        while block_id[0] >= 9 and not (tmp_path / "killed").exists():
            time.sleep(0.02)
        return block

    def count_states(dask_worker):
        return sum(str(key[0]).startswith(("kred-block", "kred-merge")) for key in list(dask_worker.data))

    kernel = kred.compile(
        "Exp(-g * SqDist(x, y)) * b", ["x=Vi(3)", "y=Vj(3)", "b=Vj(1)", "g=Pm(1)"], ["Sum", "ArgKMax"], k=3
    )
    columns = da.from_array(y, (60, 3)).map_blocks(read, meta=y[:0])
    results = client.persist(kernel(da.from_array(x, (25, 3)), columns, b, 2))
    try:
        deadline = time.monotonic() + 60
        while not any((held := client.run(count_states)).values()):
            assert time.monotonic() < deadline, "no block was ever computed"
            time.sleep(0.02)
        victim = max(held, key=held.get)
        os.kill(client.run(os.getpid, workers=[victim])[victim], signal.SIGKILL)
    finally:
        (tmp_path / "killed").touch()
    assert_matches(results, kernel(x, y, b, 2), scheduler=client)
    assert victim not in client.nthreads()
    assert_matches(gaussian()(*chunked(x, y, b), 2), gaussian()(x, y, b, 2), scheduler=client)
