"""A repeated call of a kred.jit function is not fused again, and still reads today's values."""

import gc
import weakref
from unittest import mock

import numpy as np

import kred
from jit_support import assert_like, clouds, dist
from kred._jit import _plans


def smooth(x, y, scale, shift):
    return np.exp(-scale * dist(x, y + np.array(shift))) @ y


def test_equal_graphs_are_fused_once():
    x, y, z = clouds()
    with mock.patch.object(_plans, "fuse", wraps=_plans.fuse) as fuse:
        for arguments in (x, y, 1.25, [0.0, 1, 2]), (2 * x, z, 1.25, [3.0, 2, 1]):
            assert_like(kred.jit(smooth)(*arguments), smooth(*arguments))
    assert fuse.call_count == 1


def test_what_differs_between_calls_is_seen():
    x, y, z = clouds()
    calls = [(y, z, 1), (y, y, 1), (z, y, 1), (y, z, 2), (x, z, 2), (y, z, -0.5)]
    calls.append((y.astype(np.float32), z.astype(np.float32), 1))
    for first, second, scale in calls * 2:
        arguments = first, second, scale, np.ones(3, first.dtype)
        assert_like(kred.jit(smooth)(*arguments), smooth(*arguments), 1e-5)


def test_results_keep_their_order():
    def both(x, y, step):
        d = dist(x, y)
        return (d.min(1), d.max(1), d.min(1))[::step][:2]

    x, y, _ = clouds()
    for step in 1, 2, 1, 2:
        assert_like(kred.jit(both)(x, y, step), both(x, y, step))


def test_no_array_outlives_its_call():
    x, y, b = clouds()
    alive = [weakref.ref(array) for array in (x, y, b)]
    kred.jit(lambda x, y, b: np.tanh(x @ y.T) @ b)(x, y, b)
    del x, y, b
    gc.collect()
    assert [reference() for reference in alive] == [None] * 3
