"""Formulas over grids: indices as values, and arrays read at computed coordinates."""

from ._build import gather, index, stack, where

__all__ = ["gather", "index", "stack", "where"]
