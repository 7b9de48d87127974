"""Jobs whose work is mostly matrix products: wide points, many columns, and many neighbours."""

import math
from dataclasses import replace
from typing import Any

from .cases import GAUSSIAN, MATERN_FORMULA, Case, ProductKernel, matern_profile
from .search import divisors_near

WIDTHS = (1, 2, 3, 5, 8, 10, 13, 16, 17, 19, 24, 31, 32, 47, 64, 100, 128, 129, 255, 384, 512, 777, 1024)
LEVEL_UP_TO = 128
NEIGHBOUR_COUNTS = (10, 30, 100, 300, 1_000, 4_000)


def wanted_lead(width: int) -> float:
    """The target for kred's speed over the fastest peer's."""
    return 1 if width <= LEVEL_UP_TO else 0.75


def row_blocks(case: Case) -> list[int]:
    """How many rows the peers take at a time, the likeliest first.

    Few rows keep a block in the cache. Many rows repay the packing of y, which costs more as D grows.
    """
    small, medium, large = (
        max(pairs / case.n, share * case.dim)
        for pairs, share in ((80_000, 0.5), (250_000, 2), (1_000_000, 8))
    )
    if case.k:
        return divisors_near(case.m, large, medium)
    return divisors_near(case.m, *((medium, small, large) if case.dim <= 64 else (large, medium)))


def group_size(case: Case) -> int | None:
    """For a top-k in two stages, the size of group that balances them, if it is large enough to pay."""
    [size] = divisors_near(case.n, math.sqrt(case.n / case.width))
    return size if size >= 4 else None


def _identity(xp: Any, product: Any, g: Any) -> Any:
    return product


def _scaled(xp: Any, product: Any, g: Any) -> Any:
    return g * product


def _log_gaussian(xp: Any, d2: Any, g: Any) -> Any:
    return -g * d2


def _gaussian(xp: Any, d2: Any, g: Any) -> Any:
    return xp.exp(-g * d2)


MATERN = ProductKernel("sqdist", matern_profile)

_NEAREST = Case(
    "W6", "10 nearest neighbours", "SqDist(x,y)", ProductKernel("sqdist", _identity), 128,
    m=2_000, n=20_000, reduction="ArgKMin", normal_points=True,
)  # fmt: skip
_COLUMNS = Case("W7", "Matérn 5/2, 16 columns", MATERN_FORMULA, MATERN, 10, 5, 5_000, 5_000, columns=16)
_ATTENTION = Case(
    "W8", "Attention, 64 values", "g*(x|y)", ProductKernel("dot", _scaled), 64,
    g=1 / 8, m=4_096, n=4_096, columns=64, reduction="SumSoftMaxWeight", normal_points=True,
)  # fmt: skip
_CENTRES = replace(_NEAREST, name="W9", title="Nearest centre", dim=32, m=100_000, n=256, reduction="ArgMin")
_SINKHORN = Case(
    "sinkhorn", "Sinkhorn step", "b-g*SqDist(x,y)", ProductKernel("sqdist", _log_gaussian), 512,
    g=1 / 8, m=4_096, n=4_096, reduction="LogSumExp",
)  # fmt: skip

WIDE = (_NEAREST, _COLUMNS, _ATTENTION, _CENTRES)

WIDE_GRADIENTS = tuple(
    replace(case, name=f"{case.name}-g", title=f"{case.title} + gradients", gradients=True)
    for case in (_COLUMNS, _ATTENTION, _SINKHORN)
)


def _at_width(case: Case, name: str, width: int) -> Case:
    rows = 2_000 if width <= LEVEL_UP_TO else 1_000
    # The mean exponent stays that of W1, so that the terms neither underflow nor all come to 1.
    g = GAUSSIAN.g * GAUSSIAN.dim / width
    return replace(case, name=f"{name}-{width}", dim=width, g=g, m=rows, n=4_000, normal_points=False)


WIDTH_SWEEPS = tuple(
    _at_width(case, name, width)
    for name, case in (
        ("gauss", replace(GAUSSIAN, kernel=ProductKernel("sqdist", _gaussian))),
        ("knn", _NEAREST),
    )
    for width in WIDTHS
)

LARGE_K = tuple(
    replace(_NEAREST, name=f"top-{k}", title=f"K = {k:,}", dim=32, m=250, n=40_000, neighbours=k)
    for k in NEIGHBOUR_COUNTS
)
