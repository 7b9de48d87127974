"""Runs a routine on arrays that are cut into blocks. Dask's arrays and sparse ones share this."""

from ._call import call, model
from ._steps import Step, densify
from ._sweep import Chunks, Place

__all__ = ["Chunks", "Place", "Step", "call", "densify", "model"]
