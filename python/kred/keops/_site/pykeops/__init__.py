"""KeOps's package of this name, as kred provides it."""

from kred.keops._modules import fill as _fill

_fill(__name__)
