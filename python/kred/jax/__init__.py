"""The JAX adapter. The first JAX array that kred meets imports it.

Importing it registers the custom call `kred`, so `import kred.jax` must precede the call of a function that
`jax.export.deserialize` gives.
"""

import jax

from .._frameworks import require_version

require_version("JAX", jax.__version__, (0, 7, 2))

import jax.numpy as namespace  # noqa: E402, F401

from ._operands import check_target as check_target  # noqa: E402
from ._operands import common_dtype as common_dtype  # noqa: E402
from ._operands import fill as fill  # noqa: E402
from ._operands import join_complex as join_complex  # noqa: E402
from ._operands import operand as operand  # noqa: E402
from ._operands import read_ranges as read_ranges  # noqa: E402
from ._operands import to_numpy as to_numpy  # noqa: E402
from ._primitive import call as call  # noqa: E402
from ._solve import solve as solve  # noqa: E402
