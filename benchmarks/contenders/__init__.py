"""The libraries that are timed. Each module offers a case in every form that may be its fastest."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ..cases import Case, Reduction

# KeOps and torch.compile take seconds to build a kernel, so they keep theirs between runs.
CACHE = Path(__file__).resolve().parents[2] / ".cache" / "bench"


@dataclass(frozen=True)
class Contender:
    """A library in one configuration.

    `module` is imported only in the contender's own process, once `environment` is set. `forms` names its
    function that lists the forms of a case. A specialist has forms only for its `reductions`.
    `final_rounds` is how often its fastest forms are timed again before one is chosen.
    """

    name: str
    title: str
    package: str
    module: str
    forms: str = "forms"
    environment: dict[str, str] = field(default_factory=dict)
    reductions: tuple[Reduction, ...] | None = None
    final_rounds: int = 3

    def takes(self, case: Case) -> bool:
        return self.reductions is None or case.reduction in self.reductions


def _keops_environment(folder: str, flags: str) -> dict[str, str]:
    # KeOps leaves the flags out of its cache key, so each set needs a folder of its own.
    return {
        "KEOPS_CACHE_FOLDER": str(CACHE / folder),
        "CXXFLAGS": flags,
        "KEOPS_VERBOSE": "0",
        "PYKEOPS_VERBOSE": "0",
        "CUDA_VISIBLE_DEVICES": "",
    }


_XLA_FLAGS = {"XLA_FLAGS": "--xla_cpu_prefer_vector_width=512"}

KRED = Contender("kred", "kred", "kred", "with_kred")
JAX = Contender("jax", "jax.jit", "jax", "with_jax", environment={"JAX_PLATFORMS": "cpu", **_XLA_FLAGS})
TENSORFLOW = Contender(
    "tensorflow",
    "tf.function",
    "tensorflow",
    "with_tensorflow",
    environment={"CUDA_VISIBLE_DEVICES": "", "TF_CPP_MIN_LOG_LEVEL": "2", **_XLA_FLAGS},
)
TORCH = Contender("torch", "PyTorch", "torch", "with_torch", "eager_forms")
TORCH_COMPILE = Contender(
    "torch-compile",
    "torch.compile",
    "torch",
    "with_torch",
    "compiled_forms",
    {"TORCHINDUCTOR_CACHE_DIR": str(CACHE / "inductor"), "TORCHINDUCTOR_COMPILE_THREADS": "1"},
)
KEOPS = Contender("keops", "KeOps", "pykeops", "with_keops", "shipped_forms", _keops_environment("keops", ""))
KEOPS_TUNED = Contender(
    "keops-tuned",
    "KeOps tuned",
    "pykeops",
    "with_keops",
    "tuned_forms",
    _keops_environment("keops-tuned", "-O3 -march=native -ffast-math -mprefer-vector-width=512"),
)

# Those of the workloads. TensorFlow has forms only for the Gaussian sum.
CONTENDERS = (KRED, JAX, TORCH_COMPILE, TORCH, KEOPS_TUNED, KEOPS)

FAISS = Contender("faiss", "faiss", "faiss", "with_faiss", reductions=("ArgMin", "ArgKMin"), final_rounds=1)
SDPA = Contender(
    "sdpa", "PyTorch SDPA", "torch", "wide_torch", "fused_forms", reductions=("SumSoftMaxWeight",)
)
WIDE_JAX = replace(JAX, module="wide_jax", final_rounds=1)
WIDE_TORCH = replace(TORCH, module="wide_torch", forms="blocked_forms", final_rounds=1)
# Those of the wide cases.
WIDE_CONTENDERS = (KRED, FAISS, SDPA, WIDE_TORCH, WIDE_JAX)

GRID_KRED = replace(KRED, module="grid_kred")
GRID_TORCH = replace(TORCH, module="grid_torch", forms="forms", final_rounds=1)
GRID_JAX = replace(JAX, module="grid_jax", final_rounds=1)
SKIMAGE = Contender("skimage", "scikit-image", "skimage", "grid_skimage", "denoising")
# Those of the operators on grids.
GRID_CONTENDERS = (GRID_KRED, GRID_TORCH, GRID_JAX, SKIMAGE)
