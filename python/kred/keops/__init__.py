"""KeOps's interface, over kred. After `install()`, `import pykeops` and `import keopscore` lead here."""

from ._install import install

__all__ = ["install"]
