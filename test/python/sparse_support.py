"""Random blocks of pairs, and the masks that they stand for."""

import numpy as np


def mask_of(blocks, m, n):
    blocks = np.asarray(blocks)
    mask = np.zeros((*blocks.shape[:-2], m, n), bool)
    for item in np.ndindex(blocks.shape[:-2]):
        for first_i, end_i, first_j, end_j in blocks[item]:
            mask[item][first_i:end_i, first_j:end_j] = True
    return mask


def clusters(rng, points, size):
    """Intervals of about that size, some of them empty."""
    cuts = np.sort([0, points, *rng.integers(points + 1, size=points // size)])
    return np.stack([cuts[:-1], cuts[1:]], 1)


def grid_blocks(rng, m, n, size):
    rows, columns = clusters(rng, m, size), clusters(rng, n, size)
    a, b = np.nonzero(rng.random((len(rows), len(columns))) < 0.35)
    return rng.permutation(np.hstack([rows[a], columns[b]]))


def staggered_blocks(rng, m, n, cuts):
    """Blocks that share no edges: the matrix is cut in two again and again, and some parts are kept."""
    blocks = [[0, m, 0, n]]
    for _ in range(cuts):
        block, side = blocks[rng.integers(len(blocks))], 2 * rng.integers(2)
        blocks.append(block.copy())
        block[side + 1] = blocks[-1][side] = rng.integers(block[side], block[side + 1] + 1)
    return rng.permutation(blocks)[: cuts // 2]


def patterns(m, n, seed=0):
    rng = np.random.default_rng(seed)
    window = np.array([[i, i + 1, max(i - 4, 0), min(i + 5, n)] for i in range(min(m, n))])
    return [
        *[grid_blocks(rng, m, n, size) for size in (3, 40)],
        staggered_blocks(rng, m, n, 60),
        window,
        np.array([[0, m, 0, n]]),
        np.zeros((0, 4), int),
    ]


def as_keops(rows, columns, keep):
    """KeOps's six arrays for a mask over clusters."""

    def half(kept, reduced, mask):
        return kept, mask.sum(1).cumsum(), reduced[np.nonzero(mask)[1]]

    return (*half(rows, columns, keep), *half(columns, rows, keep.T))
