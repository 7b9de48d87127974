"""Puts the layer's two packages in the way of KeOps's, for this process and for its children."""

import os
import sys

from . import _modules


def install() -> None:
    """Make `pykeops` and `keopscore` resolve to kred, here and in child processes.

    Call it before anything imports them. A second call does nothing.
    """
    for name in _modules.PACKAGES:
        module = sys.modules.get(name)
        if module is not None and not _modules.is_ours(module):
            raise RuntimeError(
                f"the real {name} is already imported, from {getattr(module, '__file__', 'nowhere')}; call "
                "kred.keops.install() before the imports, or start the program with python -m kred.keops"
            )
    for name in _modules.PACKAGES:
        # None is how a program forbids an import.
        if name in sys.modules and sys.modules[name] is None:
            del sys.modules[name]
    _modules.activate()

    # The paths serve children, which start without our finder, and importlib.metadata.
    if _modules.SITE not in sys.path:
        # Programs look for their own folder in sys.path[0].
        sys.path.insert(0 if sys.flags.safe_path else 1, _modules.SITE)
    inherited = os.environ.get("PYTHONPATH", "")
    others = [entry for entry in inherited.split(os.pathsep) if entry != _modules.SITE] if inherited else []
    os.environ["PYTHONPATH"] = os.pathsep.join([_modules.SITE, *others])
