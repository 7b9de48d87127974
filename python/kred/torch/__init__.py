"""The PyTorch adapter. The first tensor that kred meets imports it.

Importing it registers the operator `kred::run`, so `import kred.torch` must precede `torch.export.load`.
"""

import torch

from ._op import call as call
from ._operands import check_target as check_target
from ._operands import common_dtype as common_dtype
from ._operands import fill as fill
from ._operands import operand as operand
from ._operands import read_ranges as read_ranges
from ._operands import to_numpy as to_numpy
from ._operators import apply_operator as apply_operator
from ._solve import solve as solve

namespace = torch
