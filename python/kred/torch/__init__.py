"""The PyTorch adapter, and the operators of `kred.ops` as modules.

The first tensor that kred meets imports it. That registers the operator `kred::run`, so `import kred.torch`
must precede `torch.export.load`.
"""

import torch

from ._modules import Bayer as Bayer
from ._modules import Nabla as Nabla
from ._modules import Pad as Pad
from ._modules import Rotate as Rotate
from ._modules import TrainableActivation as TrainableActivation
from ._modules import Warp as Warp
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

for _public in Bayer, Nabla, Pad, Rotate, TrainableActivation, Warp:
    # Pickled models name the module, so it must be the public one.
    _public.__module__ = __name__
