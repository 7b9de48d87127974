"""The module trees `pykeops` and `keopscore`: one table, and the importer that serves it.

Only the two top packages are files. A name is looked up on first use, so that importing one binding
does not import the other, and nothing loads the CUDA driver unasked.
"""

import importlib
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

from . import _config

PACKAGES = ("pykeops", "keopscore")
SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_site")

_LAZY_TENSORS = "LazyTensor ComplexLazyTensor Vi Vj Pm"
_GENERIC = "generic_sum generic_logsumexp generic_argmin generic_argkmin"
_CLUSTER_UTILS = "sort_clusters cluster_ranges cluster_centroids cluster_ranges_centroids swap_axes"
_CONFIGS = "config cuda_config openmp_config"
_UTILS = {
    "numpy": "numpytools squared_distances differences np_kernel log_np_kernel grad_np_kernel "
    "np_kernel_sphere chain_rules log_sum_exp WarmUpGpu",
    "torch": "torchtools squared_distances torch_kernel is_on_device torchsolve",
}

# For each module, where its names come from. "a=b" gives the source's b the name a.
_TREE: dict[str, dict[str, str]] = {
    "pykeops": {
        "_config": "__version__=VERSION verbose set_verbose clean_pykeops set_build_folder get_build_folder "
        "check_health default_device_id numpy_found torch_found",
        "_config:cuda_config": "show_cuda_status=use_cuda",
        "_utils": "test_numpy_bindings test_torch_bindings",
    },
    "pykeops.config": {
        "_config": "torch_found numpy_found get_build_folder pykeops_base=config pykeops_cuda=cuda_config "
        f"pykeops_openmp=openmp_config {_CONFIGS}",
        "_config:cuda_config": "gpu_available=use_cuda",
    },
    "pykeops.common": {},
    "pykeops.common.lazy_tensor": {"_tensor": "GenericLazyTensor ComplexGenericLazyTensor"},
    "pykeops.common.gpu_utils": {"_config": "get_gpu_number"},
    "pykeops.common.utils": {
        "_utils": "axis2cat cat2axis get_tools check_broadcasting WarmUpGpu pyKeOps_Print pyKeOps_Message "
        "pyKeOps_Warning"
    },
    "keopscore": {
        "_config": "__version__=VERSION verbose=core_verbose auto_factorize debug_ops debug_ops_at_exec "
        "clean_keops set_build_folder check_health cuda_config openmp_config",
        "_config:config": "build_folder",
        "_config:cuda_config": "show_cuda_status=use_cuda",
    },
    # KeOps hides this module behind its `config` object, so programs use it as either.
    "keopscore.config": {
        "_config": _CONFIGS,
        "_config:config": "use_cuda get_build_folder get_keops_cache_folder set_different_build_folder",
    },
}
for _binding, _utils in _UTILS.items():
    _own, _solve = f"_{_binding}", {"_kernel_solve": f"KernelSolve={_binding.title()}KernelSolve"}
    _TREE |= {
        f"pykeops.{_binding}{_path}": _sources
        for _path, _sources in {
            "": {_own: f"Genred {_LAZY_TENSORS} {_GENERIC}", **_solve},
            ".operations": _solve,
            ".generic": {},
            ".generic.generic_red": {_own: "Genred"},
            ".generic.generic_ops": {_own: _GENERIC},
            ".lazytensor": {},
            ".lazytensor.LazyTensor": {_own: f"Var {_LAZY_TENSORS}"},
            ".cluster": {"_cluster": f"grid_cluster from_matrix {_CLUSTER_UTILS}"},
            ".cluster.grid_cluster": {"_cluster": "grid_cluster"},
            ".cluster.matrix": {"_cluster": "from_matrix"},
            ".cluster.utils": {"_cluster": _CLUSTER_UTILS},
            ".utils": {f"_{_binding}_utils": _utils},
            ".test_install": {"_utils": f"test_{_binding}_bindings"},
        }.items()
    }


class _Importer:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in PACKAGES:
            # Whatever has come to precede our folder in sys.path.
            return PathFinder.find_spec(name, [SITE])
        if name.partition(".")[0] not in PACKAGES or name.startswith("pykeops.test."):
            return None
        if name in _TREE:
            return ModuleSpec(name, self, origin="kred.keops", is_package=True)  # type: ignore[arg-type]
        if name == "pykeops.test":
            # KeOps's own tests run from where pip put them.
            folders = [os.path.join(entry, "pykeops") for entry in sys.path]
            if spec := PathFinder.find_spec(name, folders):
                return spec
        # With no `name=`, since `from a import b` would then put its own message in place of this one.
        raise ModuleNotFoundError(_lacking(name))

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        fill(module.__name__)


_importer = _Importer()


def activate() -> None:
    if _importer not in sys.meta_path:
        sys.meta_path.insert(0, _importer)


def is_ours(module: ModuleType) -> bool:
    return getattr(vars(module).get("__getattr__"), "func", None) is _look_up


def fill(name: str) -> None:
    """Gives the module `name`, which is being imported, its contents."""
    activate()
    module = sys.modules[name]
    places = {
        entry.partition("=")[0]: (source, entry.rpartition("=")[2])
        for source, entries in _TREE[name].items()
        for entry in entries.split()
    }
    vars(module).update(
        __getattr__=partial(_look_up, module, places),
        __dir__=lambda: sorted({*vars(module), *places}),
        __all__=[key for key in places if not key.startswith("_")],
    )
    if name in PACKAGES:
        _config.read_environment()
    elif name in ("pykeops.numpy", "pykeops.torch"):
        # Programs catch the ImportError of a binding whose library is missing.
        for key in places:
            getattr(module, key)
    for key in places:
        # A later import of a submodule would replace the function that shares its name.
        if f"{name}.{key}" in _TREE:
            importlib.import_module(f"{name}.{key}")
            delattr(module, key)


def _look_up(module: ModuleType, places: dict[str, tuple[str, str]], key: str) -> Any:
    name = f"{module.__name__}.{key}"
    if key not in places:
        if name in _TREE:
            return importlib.import_module(name)
        raise AttributeError(_lacking(name))
    (source, _, member), attribute = places[key][0].partition(":"), places[key][1]
    holder = importlib.import_module(f"{__package__}.{source}")
    value = getattr(getattr(holder, member) if member else holder, attribute)
    if callable(value):
        # Settings are read afresh, until a program assigns them.
        setattr(module, key, value)
    return value


def _lacking(name: str) -> str:
    return f"{name} is not provided by kred.keops, which stands in for KeOps in this process"
