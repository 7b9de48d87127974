"""KeOps's settings and housekeeping, in terms of kred's."""

import functools
import importlib.util
import json
import os
import sys
from typing import Any

from .. import _native

VERSION = "2.3"

verbose = core_verbose = True
default_device_id = 0
numpy_found = True
torch_found = "torch" in sys.modules or importlib.util.find_spec("torch") is not None
# kred always shares terms, and has `Kernel.ir` for debugging.
auto_factorize = debug_ops = debug_ops_at_exec = False

_CACHE_VARIABLE = "KRED_CACHE_DIR"
# What that variable was before `set_build_folder`, once that has been called.
_first_folder: list[str] = []


def read_environment() -> None:
    """Runs when a package is imported, since programs set these variables just before."""
    global verbose, core_verbose
    verbose = os.environ.get("PYKEOPS_VERBOSE") != "0"
    core_verbose = verbose and os.environ.get("KEOPS_VERBOSE") != "0"
    if (folder := os.environ.get("KEOPS_CACHE_FOLDER")) and not os.environ.get(_CACHE_VARIABLE):
        os.environ[_CACHE_VARIABLE] = os.path.join(os.path.abspath(folder), "kred")


def _assigned(module: str, name: str) -> Any:
    """What a program has assigned to a name of one of the layer's modules, or None."""
    return getattr(sys.modules.get(module), "__dict__", {}).get(name)


def is_verbose() -> bool:
    chosen = _assigned("pykeops", "verbose")
    return verbose if chosen is None else bool(chosen)


def set_verbose(val: bool) -> None:
    for name in "pykeops", "keopscore":
        vars(importlib.import_module(name))["verbose"] = val


@functools.cache
def get_gpu_number() -> int:
    try:
        return sum(card["supported"] for card in json.loads(_native.devices())["devices"])
    except RuntimeError:
        return 0


def gpu_available() -> bool:
    chosen = _assigned("pykeops.config", "gpu_available")
    return get_gpu_number() > 0 if chosen is None else bool(chosen)


def get_build_folder() -> str:
    """The folder that holds the compiled kernels, in a subfolder for each user."""
    return os.path.dirname(str(json.loads(_native.info())["cache_dir"]))


def set_build_folder(path: str | os.PathLike[str] | None = None) -> None:
    """Moves the cache, for child processes too. With no path, moves it back."""
    if not _first_folder:
        _first_folder.append(os.environ.get(_CACHE_VARIABLE, ""))
    if path:
        os.makedirs(path, exist_ok=True)
    os.environ[_CACHE_VARIABLE] = os.path.abspath(path) if path else _first_folder[0]


def clean_pykeops(recompile_jit_binaries: bool = True) -> None:
    _native.clear_cache()


def clean_keops(recompile_jit_binary: bool = True, verbose: bool = True) -> None:
    _native.clear_cache()


def check_health(config_type: str = "all") -> None:
    from .._cli import main

    print(f"KeOps {VERSION} is provided by kred.")
    main(["info"])


_LIVE: dict[str, Any] = {
    "use_cuda": gpu_available,
    "n_gpus": get_gpu_number,
    "build_folder": get_build_folder,
}


class _Config:
    """Stands for each of KeOps's configuration objects. What a program assigns to one has no effect."""

    get_build_folder = get_keops_cache_folder = staticmethod(get_build_folder)
    set_different_build_folder = staticmethod(set_build_folder)
    get_use_cuda = staticmethod(gpu_available)
    print_all = staticmethod(check_health)

    def get_use_OpenMP(self) -> bool:
        """Programs ask this to learn whether the CPU's cores are all used."""
        return True

    def __getattr__(self, name: str) -> Any:
        if name not in _LIVE:
            raise AttributeError(
                f"the setting {name} is not provided by kred.keops, which stands in for KeOps"
            )
        return _LIVE[name]()


config, cuda_config, openmp_config = _Config(), _Config(), _Config()
