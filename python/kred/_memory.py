"""Refuses a result that the host cannot hold. Linux would grant the memory, then kill the process."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import _frameworks, _portable

# Results this small are not worth the check.
_SMALL = 2**24


def require_room(entries: int, dtype: Callable[[], Any], operands: Sequence[Any], shape: Any) -> None:
    if entries <= _SMALL or any(_portable.is_on_gpu(operand) for operand in operands):
        return
    needed, limit = entries * _portable.item_bytes(dtype()), _limit()
    if needed > limit:
        raise MemoryError(
            f"the dense form of shape {shape} takes {needed / 2**30:,.1f} GiB, but there are "
            f"{limit / 2**30:,.1f} GiB of memory; slice the tensor first, or reduce it"
        )


@_frameworks.constant
def _limit() -> int:
    limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for name in "memory.max", "memory/memory.limit_in_bytes":
        with contextlib.suppress(OSError, ValueError):
            limit = min(limit, int(Path("/sys/fs/cgroup", name).read_text()))
    return limit
