"""The TensorFlow adapter. The first tensor that kred meets imports it.

Importing it registers the op `Kred`, so `import kred.tensorflow` must precede `tf.saved_model.load`.
"""

import tensorflow as tf

from .._frameworks import require_version

require_version("TensorFlow", tf.__version__, (2, 19))

from . import _namespace as namespace  # noqa: E402, F401
from . import _rules  # noqa: E402
from ._call import call as call  # noqa: E402
from ._operands import check_target as check_target  # noqa: E402
from ._operands import common_dtype as common_dtype  # noqa: E402
from ._operands import fill as fill  # noqa: E402
from ._operands import join_complex as join_complex  # noqa: E402
from ._operands import operand as operand  # noqa: E402
from ._operands import read_ranges as read_ranges  # noqa: E402
from ._operands import to_numpy as to_numpy  # noqa: E402
from ._solve import solve as solve  # noqa: E402

_rules.register()
