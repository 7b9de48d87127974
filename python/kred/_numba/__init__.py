"""Lets compiled numba functions take, return and call a `Kernel`. `Kernel._numba_type_` imports it."""

from numba.core.registry import cpu_target

from . import _call, _values  # noqa: F401
from ._types import type_of

__all__ = ["type_of"]

# numba is usually in the middle of a function by now, and has already read its registries.
cpu_target.target_context.refresh()
