"""faiss's exact search, with no index to build, with each way to keep candidates and three block sizes."""

import importlib
import os
from collections.abc import Iterator
from functools import partial

from ..cases import Array, Case
from ..machine import cpu_flags
from ..search import Form, Run

# The wheel's OpenBLAS falls back to SSE on a processor that is newer than it. It reads this as it loads.
if {"avx512f", "avx512bw", "avx512dq", "avx512vl"} <= cpu_flags():
    os.environ.setdefault("OPENBLAS_CORETYPE", "SkylakeX")
elif {"avx2", "fma"} <= cpu_flags():
    os.environ.setdefault("OPENBLAS_CORETYPE", "Haswell")
faiss = importlib.import_module("faiss")

# Rows of x and of y in one product. The last is faiss's default.
BLOCKS = ((256, 512), (1_024, 256), (4_096, 1_024))
# From this K, a reservoir of candidates is tried beside the heap.
RESERVOIR_K = 30
NEVER = 2**31 - 1


def forms(case: Case) -> Iterator[Form]:
    faiss.omp_set_num_threads(1)
    # Always take the matrix product: the loop without it is several times slower, even at width 1.
    faiss.cvar.distance_compute_blas_threshold = 0
    x, y, _, _ = case.inputs()

    def search(reservoir: bool, rows: int, columns: int) -> Array:
        # The settings are global, and the forms take turns.
        faiss.cvar.distance_compute_min_k_reservoir = 0 if reservoir else NEVER
        faiss.cvar.distance_compute_blas_query_bs = rows
        faiss.cvar.distance_compute_blas_database_bs = columns
        indices: Array = faiss.knn(x, y, case.k)[1]
        return indices

    def build(reservoir: bool, block: tuple[int, int]) -> Run:
        return partial(search, reservoir, *block)

    for keeper in ("heap", "reservoir") if (case.k or 0) >= RESERVOIR_K else ("heap",):
        for block in BLOCKS:
            yield Form(keeper, block[0], partial(build, keeper == "reservoir", block))
