"""Taps at constant offsets from a place that the data chooses. Smooth maps read and write them as runs."""

import numpy as np
import pytest

from kred import gather, index, ops
from ops_support import noise
from support import assert_close

STENCILS = {
    "one tap": [(0, 0)],
    "bilinear": [(0, 0), (0, 1), (1, 0), (1, 1)],
    "a cross, with no corner": [(-1, 0), (0, -1), (0, 1), (1, 0)],
    "cubic along the line": [(0, -1), (0, 0), (0, 1), (0, 2)],
    "ragged, with far taps": [(2, -1), (-1, 2), (0, 5), (-4, 0), (2, 1)],
    "in three dimensions": [(0, 0, 0), (1, 0, 1), (0, -1, 1), (1, 0, 0)],
}


@ops.linear
def sample(x, moves, offsets):
    point = index(moves.shape[:-1])
    move = gather(moves, point, features=True)
    place = [i + move[axis].floor_index() for axis, i in enumerate(point)]
    taps = (
        [i + step if step >= 0 else i - -step for i, step in zip(place, own, strict=True)] for own in offsets
    )
    return sum((1.5 + number) * gather(x, tap) for number, tap in enumerate(taps))


def dense(array, moves, offsets, transposed):
    result, points = np.zeros(array.size), np.indices(array.shape).reshape(array.ndim, -1)
    for number, own in enumerate(offsets):
        places = points + np.floor(moves).astype(int).reshape(-1, array.ndim).T + np.array(own)[:, None]
        (inside,) = ((places >= 0) & (places < np.array(array.shape)[:, None])).all(0).nonzero()
        ends = np.ravel_multi_index(places[:, inside], array.shape), inside
        reads, writes = ends[::-1] if transposed else ends
        np.add.at(result, writes, (1.5 + number) * array.ravel()[reads].astype(float))
    return result.reshape(array.shape)


def walks(shape, dtype):
    """Moves that step along each line never, seldom, or at most points. They leave by every edge."""
    rng = np.random.default_rng(0)
    for rate in 0, 0.03, 0.1, 0.7:
        steps = rng.choice([-1, 1], (*shape, len(shape))) * (rng.random((*shape, len(shape))) < rate)
        yield (steps.cumsum(-2) + rng.integers(-2, 3, (*shape[:-1], 1, len(shape))) + 0.5).astype(dtype)


@pytest.mark.parametrize("name", STENCILS)
def test_values_and_adjoints(name, target, dtype):
    offsets = STENCILS[name]
    for lengths in (4, 9, 67), (1, 1, 16), (2, 2, 8), (5, 6, 3):
        shape = lengths[-len(offsets[0]) :]
        x = noise(shape, dtype)
        for moves in walks(shape, dtype):
            for operator, transposed in (sample, False), (sample.adjoint, True):
                want, sizes = (dense(own, moves, offsets, transposed) for own in (x, abs(x)))
                assert_close(operator(x, moves, offsets), want, sizes, dtype)


def test_a_nan_reaches_only_the_places_of_its_taps(target):
    offsets, x = STENCILS["bilinear"], noise((9, 67), np.float32)
    x[::3, ::11] = np.nan
    for moves in walks(x.shape, np.float32):
        for operator, transposed in (sample, False), (sample.adjoint, True):
            assert_close(operator(x, moves, offsets), dense(x, moves, offsets, transposed), 20)
