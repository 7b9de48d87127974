"""The pybind11 module over libkred's C API. Private to kred.

Failures raise ValueError, TypeError, RuntimeError or MemoryError, with a message fit for users.
Every slow call releases the GIL and answers Ctrl-C.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

# A capsule with the table that include/kred_python.h describes.
_C_API: object

class ProgressBar(Protocol):
    def update(self, fraction: float, /) -> None: ...
    def close(self) -> None: ...

class Exchange:
    """An array library with DLPack's C exchange API."""

    def __init__(self, kinds: tuple[type, ...], /) -> None:
        """`kinds` are the exact types of its arrays. The first has `__dlpack_c_exchange_api__`."""

class Program:
    """A kernel's source IR, and its machine code, compiled or loaded on first need."""

    @staticmethod
    def from_formula(
        formula: str,
        aliases: list[str],
        reductions: list[str],
        axis: int,
        k: int,
        weight: str | None,
        skip_nan: bool,
        accumulate: str,
    ) -> Program:
        """Parse and check a formula. `k` is 0 if no reduction takes one."""

    @staticmethod
    def from_grid(
        formula: str, rank: int, planes: int, operands: list[tuple[str, int, int, bool]]
    ) -> Program:
        """A map over a grid. Each operand has a name, a rank, a width, and whether it is read whole."""

    @staticmethod
    def from_ir(text: str) -> Program:
        """Parse and check kred IR."""

    def source(self) -> str:
        """The source IR in float64, with its format version: what a pickle holds."""

    def signature(self) -> str:
        """JSON: {"axes": [size], "arguments": [{"name", "role", "is_index", "axes", "shape"}],
        "results": [{"name", "is_index", "axes", "shape", "like", "saved"}]}.

        An array's shape is (batch..., its axes..., *shape). Its `axes` are positions in the list of sizes,
        so arrays that share one have the same length there. A size of -1 is set by the arguments.
        A role is "i", "j", "param", "whole", "ij" or "ranges". An index is int64.

        A result has the broadcast batch axes of all the arguments, unless `like` is an argument's
        position and not -1: it then has exactly that argument's shape, and is summed over the batch
        axes that the argument lacks. `saved` marks what a "forward" program hands on.
        """

    def derive(self, mode: str, wrt: list[int], outputs: list[int]) -> Program:
        """A derivative. `wrt` are positions of arguments and `outputs` of results, all floats.

        mode        takes                                          gives
        "vjp"       arguments, a cotangent for each of `outputs`   a gradient for each of `wrt`
        "adjoint"   the same, with `wrt` as indices of width 0     the same, with all the batch axes
        "jvp"       arguments, a tangent for each of `wrt`         a tangent for each of `outputs`
        "forward"   arguments                                      the results, then residuals
        "backward"  arguments, saved results, cotangents           as "vjp"
        "tangent"   arguments, saved results, tangents             as "jvp"

        Empty `outputs` mean all the float results. "forward" ignores both lists, and the last two
        modes are for the program that it gives. Residuals are differentiable like any result.
        """

    def add_ranges(self) -> Program:
        """The program that takes blocks of pairs as one more argument, which is always in host memory."""

    def split(self) -> str:
        """JSON: {"steps": [{"source", "inputs", "reducers", "needs_positions"}], "results": [number]}.

        Arrays are numbered: the arguments, then the results of each op. A step is the source IR of one op,
        which takes the arrays `inputs`. Its results are the states of its reducers, in order. A reducer is
        {"merge", "fields", "greatest", "gives"}: its state has `fields` arrays, and `gives` pairs some of
        their positions with the numbers of the arrays that they are, once all blocks are merged.

        merge                   fields
        "map", "sum"            value
        "prod"                  value, the sum of the logarithms of the terms' sizes
        "extremum", "ranking"   value, and perhaps index
        "logsumexp", "softmax"  value, shift, total

        A step that `needs_positions` reads its indices or has a grid, so it cannot run on blocks.
        """

    def with_tolerance(self, tolerance: float) -> Program:
        """The program whose sums, and whose derivatives' sums, may skip that share of their magnitudes."""

    def ir(self, stage: str, dtype: str, target: str, schedule: str) -> str:
        """Text at the stage "kred", "optimized", "affine", "gpu", "llvm" or "asm"; or, for people to
        read, as a "formula" or as dense "python".

        `dtype` is "float32" or "float64"; `target` is "" for the current one; `schedule` is "rows"
        or "columns".
        """

    def explain(self, dtype: str) -> str:
        """The stages and tile sizes of each schedule, in words."""

    def check(self, shapes: Sequence[Sequence[int]], /) -> None:
        """Refuse arguments of these shapes if a run would."""

    def run(self, arguments: tuple[Any, ...] | list[Any], /) -> Any:
        """Return a new array, or a tuple of them if the kernel has several results.

        Takes exact, aligned ndarrays of any strides that are all native float32 or all native
        float64, and exact Python floats and ints for parameters of width 1. With no array, the
        dtype is float64. For any other kind of argument it returns NotImplemented. It checks the
        argument count and every shape: (batch..., rows, width) for i and j operands and
        (batch..., width) or () for parameters, where batch axes broadcast as in NumPy. An argument
        that is an index must be a native int64 array.
        """

    def run_into(self, arguments: Sequence[Any], target: Any, /) -> Any:
        """As `run`, but gives a tuple. A single result goes into `target` if it can; they must not
        overlap."""

    def run_with(self, arguments: Sequence[Any], threads: int, /) -> Any:
        """As `run`, on up to this many threads, but gives a tuple."""

    def run_on(self, library: Exchange, arguments: Sequence[Any], threads: int, team: int, /) -> Any:
        """`run` for another library's arrays in host memory. The results are always a tuple.

        `threads`, unless 0, replaces kred's own count. `team`, unless 0, is the address of a host's
        `GOMP_parallel`, whose threads then do the work; a forked child ignores it.
        """

    def offload(self, arguments: Sequence[Any], gpu: int, /) -> Any:
        """`run` on a GPU, which the arrays are copied to and from. The results are always a tuple."""

    def fetch(self, arguments: Sequence[Any], gpu: int, stream: int, /) -> Any:
        """As `enqueue`, but waits, and gives NumPy arrays. A `stream` of 0 is one of kred's own."""

    def enqueue(
        self,
        arguments: Sequence[Any],
        gpu: int,
        stream: int,
        allocate: Callable[[tuple[int, ...], str], tuple[Any, int]],
        /,
    ) -> Any:
        """`run` for arrays on a GPU, queued on the CUstream `stream`. The results are always a tuple.

        Such an array is given as (address, dtype's name, shape, strides, bytes in a stride of 1).
        Numbers and small NumPy arrays may be among them. `allocate(shape, dtype's name)` gives a dense
        array and its address, for each result and for the workspace; what it raises, the call raises.
        """

def language() -> str:
    """JSON: the tables of the formula language.

    {"functions": [{"name", "group", "parameters", "definition", "doc"}],
     "reductions": [{"name", "kind", "takes_k", "takes_weight", "doc"}]}
    `parameters` reads like "x, int start, int length" or "x, n, offset = 0". `definition` is a
    formula, or "" for a primitive.
    """

def info() -> str:
    """JSON: "version", "llvm", "cpu", "target", "targets" (those this host can run), "threads",
    "cache_dir", "cache_usable", "cache_entries", "cache_bytes" and "cache_limit"."""

def devices() -> str:
    """JSON: {"driver": 12040, "devices": [{"name", "arch": 90, "memory", "multiprocessors", "supported"}]}.

    Loads the CUDA driver, and raises RuntimeError if it cannot be used.
    """

def statistics() -> tuple[int, int]:
    """How many variants this process has compiled, and how many it has loaded from disk."""

def clear_cache() -> None:
    """Empty the disk cache."""

def set_num_threads(count: int, /) -> None: ...
def get_num_threads() -> int: ...
def set_target(name: str, /) -> None:
    """Compile for one of info()'s targets from now on; "" restores KRED_TARGET or the host's best.

    With "cuda", calls on arrays in host memory run on GPU 0.
    """

def set_schedule(name: str, /) -> None:
    """Force "rows", "columns", "rows+split" or "columns+split", for tests; "" lets the shapes choose."""

def set_progress(factory: Callable[[], ProgressBar | None] | None, /) -> None:
    """`factory` is called once a run has lasted a second; its bar is closed however the run ends."""

def xla_handler(on_gpu: bool, major: int, minor: int, /) -> Any:
    """A capsule with the handler of the custom call `kred`, for that version of XLA's FFI."""

def register_tensorflow_op(library: int, /) -> str:
    """Add the op `Kred` to the TensorFlow that this handle from dlopen reaches. Returns why not, or ""."""

def register_with_tensorflow_xla(library: int, /) -> str:
    """The same for the custom call `kred`, in that TensorFlow's XLA."""
