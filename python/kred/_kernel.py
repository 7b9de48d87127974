"""Compiled kernels, and the two ways to make one."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _arrays, _checks, _devices, _frameworks, _routine
from ._native import Program
from ._routine import Routine
from .ranges import _for_call

_DECLARATIONS = {"i": "Vi", "j": "Vj", "param": "Pm", "whole": "Whole", "ij": "Vij", "ranges": "Ranges"}
# The options of a call, which an argument may share its name with.
_OPTIONS = {
    "out": "takes the result",
    "device": "says where to run",
    "ranges": "picks the pairs",
    "tol": "lets pairs be skipped",
}

Wrt = str | int | Iterable[str | int]


class Kernel:
    """A reduction, ready to call. Made by `kred.compile` or `kred.compile_mlir`.

    Machine code is compiled, or loaded from the disk cache, by the first call that needs it.
    """

    __slots__ = ("__weakref__", "_gives_tuple", "_routine", "_run", "_signature", "_summary")

    def __init__(self, _routine: Routine, _summary: str = "") -> None:
        if not isinstance(_routine, Routine):
            raise TypeError("make a Kernel with kred.compile or kred.compile_mlir")
        self._routine = _routine
        self._run = _routine.runner.run
        self._summary = _summary
        self._signature = _routine.signature
        results = self._signature.results
        self._gives_tuple = len(results) > 1 or results[0].like >= 0

    def __call__(
        self,
        /,
        *arguments: Any,
        out: Any = None,
        device: Any = None,
        ranges: Any = None,
        tol: Any = None,
        **named: Any,
    ) -> Any:
        """Run on arguments given by position or by name; return an array, or a tuple of them.

        The arguments are the arrays of one framework, and the results are of the same kind and on the same
        device. `out` is an array (a tuple, for several results) to fill and return. It may overlap the
        inputs. `device`, "cuda" or "cuda:N", has a GPU compute on arrays in host memory. `ranges` lists the
        blocks of pairs that count, as `kred.ranges` describes. With `tol`, a sum may skip pairs whose terms
        add up to at most that share of a row's sum of magnitudes.
        """
        if tol is not None:
            arguments = self._bind(arguments, named)
            return self._with_tolerance(tol)(*arguments, out=out, device=device, ranges=ranges)
        if named:
            arguments = self._bind(arguments, named)
        if ranges is not None:
            blocks = self._read_ranges(ranges, self._bind(arguments, {}))
            return _restricted(self._routine.text)(*arguments, blocks, out=out, device=device)
        if out is not None:
            return self._call_into(arguments, out, device)
        # The first array shows the way, since a tracer cannot follow a native call, even one that declines.
        for argument in arguments if device is None else ():
            kind = type(argument)
            if kind is np.ndarray and argument.ndim:
                result = self._run(arguments)
                if result is NotImplemented:
                    break
                return (result,) if self._gives_tuple and type(result) is not tuple else result
            if kind is not float and kind is not int and kind is not np.ndarray:
                break
        results = self._results(arguments, device)
        return tuple(results) if self._gives_tuple else results[0]

    def vjp(self, wrt: Wrt) -> Kernel:
        """The kernel of the gradients with respect to the arguments `wrt`, given by name or by position.

        It takes this kernel's arguments, then a cotangent for each result that is not an index. It
        returns a tuple, with an array shaped like each argument in `wrt`.
        """
        return _derivative(self._routine.text, self._summary, "vjp", self._positions(wrt))

    def jvp(self, wrt: Wrt) -> Kernel:
        """The kernel of the derivative along tangents of the arguments `wrt`, given by name or by position.

        It takes this kernel's arguments, then a tangent for each of `wrt`. It returns the tangent of each
        result that is not an index.
        """
        return _derivative(self._routine.text, self._summary, "jvp", self._positions(wrt))

    def formula(self) -> str:
        """The kernel as a simplified formula, with its arguments' names and with shared terms named."""
        return self.ir("formula", dtype=np.float64)

    def source(self) -> str:
        """The kernel as the text of a dense Python function, for any library that has the array API."""
        return self.ir("python", dtype=np.float64)

    def ir(self, stage: str = "kred", *, dtype: DTypeLike = np.float32, target: str | None = None) -> str:
        """The kernel as text, at the stage "kred", "optimized", "affine", "gpu", "llvm" or "asm".

        `target` is "avx512-amd", "avx512", "avx2", "portable", "cuda" or a GPU architecture such as "sm_90";
        by default, the one that calls run on.
        """
        target = "" if target is None else _checks.text(target, "target")
        return self._routine.program.ir(_checks.text(stage, "stage"), _dtype_name(dtype), target, "rows")

    def ptx(self, arch: str = "sm_75", *, dtype: DTypeLike = np.float32) -> str:
        """The kernel as PTX for an NVIDIA architecture. This needs neither a GPU nor a driver."""
        if not _checks.text(arch, "arch").startswith("sm_"):
            raise ValueError(f"arch must be a GPU architecture such as 'sm_75' or 'sm_90', not {arch!r}")
        return self.ir("asm", dtype=dtype, target=arch)

    def explain(self, *, dtype: DTypeLike = np.float32, tol: float | None = None) -> str:
        """How the kernel will run, in words: the stages and tile sizes of each schedule.

        It ends with whether the last large call with this `tol` was pruned, and with its share of the pairs.
        """
        return (self if tol is None else self._with_tolerance(tol))._routine.program.explain(
            _dtype_name(dtype)
        )

    def __repr__(self) -> str:
        arguments = ", ".join(
            f"{slot.name}={_DECLARATIONS[slot.role]}({', '.join(map(str, slot.shape))})".lstrip("=")
            for slot in self._signature.arguments
        )
        return f"<kred.Kernel({shorten(arguments)}){self._summary}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return compile_mlir, (self._routine.text,)

    def __dask_tokenize__(self) -> str:
        return self._routine.text

    @property
    def _numba_type_(self) -> Any:
        """numba asks any object that it does not know for this, so nothing has to be registered before."""
        if "numba" not in sys.modules:
            raise AttributeError("a Kernel has a numba type only once numba is imported")
        from ._numba import type_of

        return type_of(self._signature)

    def _with_tolerance(self, tol: Any) -> Kernel:
        if isinstance(tol, bool) or not isinstance(tol, (int, float, np.integer, np.floating)):
            raise TypeError(f"tol must be a number, not {_checks.type_name(tol)}")
        if not 0 <= tol < 1:
            raise ValueError(f"tol must be at least 0 and below 1, not {tol}")
        # As text, it is a constant to torch.compile, which would make a changing number symbolic.
        return _tolerant(self._routine.text, float(tol).hex())

    def _results(self, given: tuple[Any, ...], device: Any) -> Sequence[Any]:
        if len(given) != len(self._signature.names):
            self._bind(given, {})
        arguments = _frameworks.unwrap(given)
        place = None if device is None else _devices.parse(device)
        adapter = _frameworks.adapter_of(arguments)
        if adapter is not None:
            return adapter.call(self._routine, arguments, place)
        operands = _arrays.normalise(arguments, self._signature)
        if place is None or place == "cpu":
            result = self._run(operands)
        else:
            result = self._routine.runner.offload(operands, _devices.ordinal(place))
        return result if type(result) is tuple else (result,)

    def _read_ranges(self, ranges: Any, arguments: tuple[Any, ...]) -> Any:
        ranges, *values = _frameworks.unwrap((ranges, *arguments))
        adapter = _frameworks.adapter_of(values)
        convert = functools.partial(_for_call, axis=self._signature.reduced_axis)
        return convert(ranges) if adapter is None else adapter.read_ranges(ranges, convert)

    def _positions(self, wrt: Wrt) -> tuple[int, ...]:
        signature = self._signature
        if not signature.float_results:
            raise ValueError("the kernel gives only indices, which have no derivative")
        if isinstance(wrt, (bytes, set, frozenset, Mapping)):
            raise TypeError(f"wrt must be a list of names or positions, not {_checks.type_name(wrt)}")
        positions: list[int] = []
        for item in [wrt] if isinstance(wrt, str) or not isinstance(wrt, Iterable) else wrt:
            if not isinstance(item, str):
                position = _checks.integer(item, "a position in wrt", 0, len(signature.names) - 1)
            elif item and item in signature.names:
                position = signature.names.index(item)
            else:
                raise ValueError(f"unknown argument '{item}' in wrt: {self._expected()}")
            if position in positions:
                raise ValueError(f"{signature.labels[position]} is in wrt twice")
            if signature.is_index[position]:
                raise ValueError(f"{signature.labels[position]} holds indices, which have no derivative")
            positions.append(position)
        if not positions:
            raise ValueError(f"wrt names no argument: {self._expected()}")
        return tuple(positions)

    def _bind(self, arguments: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        names = self._signature.names
        if len(arguments) > len(names):
            raise TypeError(f"{self._expected()}, but got {len(arguments)}")
        for name in named:
            if not name or name not in names:
                raise TypeError(f"unknown argument '{name}': {self._expected()}")
            if names.index(name) < len(arguments):
                raise TypeError(f"argument '{name}' is given both by position and by name")
        try:
            return (*arguments, *[named[name] for name in names[len(arguments) :]])
        except KeyError as missing:
            name = missing.args[0]
            label = self._signature.labels[names.index(name, len(arguments))]
            hint = f"; pass it by position, since {name}= {_OPTIONS[name]}" if name in _OPTIONS else ""
            raise TypeError(f"{label} is missing: {self._expected()}{hint}") from None

    def _expected(self) -> str:
        count = len(self._signature.names)
        names = shorten(", ".join(name or "unnamed" for name in self._signature.names))
        return f"the kernel takes {count} argument{'s' * (count != 1)} ({names})"

    def _call_into(self, arguments: tuple[Any, ...], out: Any, device: Any) -> Any:
        count = len(self._signature.results)
        targets = out if isinstance(out, tuple) else (out,)
        if len(targets) != count:
            wanted = "one array" if count == 1 else f"a tuple of {count} arrays"
            raise TypeError(f"out must be {wanted}, one for each result")

        # Results land in fresh memory first: `out` may overlap an input, and a failure leaves it untouched.
        returned = self(*arguments, device=device)
        results = returned if self._gives_tuple else (returned,)
        framework = _frameworks.adapter_of(results) or _arrays
        for position, (target, result) in enumerate(zip(targets, results, strict=True)):
            label = "out" if count == 1 else f"out[{position}]"
            framework.check_target(target, result, label)
            if target.shape != result.shape:
                raise ValueError(
                    f"{label} has shape {tuple(target.shape)}, but the result has shape {tuple(result.shape)}"
                )
        for target, result in zip(targets, results, strict=True):
            framework.fill(target, result)
        return targets if self._gives_tuple else targets[0]


def compile(
    formula: str,
    aliases: Iterable[str],
    reduction: str | Sequence[str] = "Sum",
    axis: int = 1,
    *,
    k: int | None = None,
    weight: str | None = None,
    skip_nan: bool = False,
    accumulate: str = "block",
) -> Kernel:
    """Make the kernel that reduces `formula` over j (`axis=1`) or over i (`axis=0`).

    `aliases` declare the arguments, as in `["x=Vi(3)", "y=Vj(3)", "g=Pm(1)"]`. Several reductions
    share one sweep, and give a tuple of all their results. `k` is the number of values that a k-min or a
    k-max keeps. `weight` is the second formula of `LogSumExp` and `SumSoftMaxWeight`. With `skip_nan`,
    the reductions that compare ignore NaN. `accumulate` is "block", "kahan" or "float64".
    """
    if isinstance(aliases, (str, bytes, set, frozenset, Mapping)) or not isinstance(aliases, Iterable):
        raise TypeError(
            f"aliases must be a list of strings such as 'x=Vi(3)', not {_checks.type_name(aliases)}"
        )
    if not isinstance(skip_nan, (bool, np.bool_)):
        raise TypeError(f"skip_nan must be True or False, not {_checks.type_name(skip_nan)}")
    names = reduction if isinstance(reduction, (list, tuple)) else (reduction,)
    return _from_formula(
        _checks.text(formula, "formula"),
        tuple([_checks.text(alias, f"aliases[{position}]") for position, alias in enumerate(aliases)]),
        tuple([_checks.text(name, "reduction") for name in names]),
        _checks.integer(axis, "axis", 0, 1),
        0 if k is None else _checks.integer(k, "k", 1, _checks.MAX_WIDTH),
        None if weight is None else _checks.text(weight, "weight"),
        bool(skip_nan),
        _checks.text(accumulate, "accumulate"),
    )


def compile_mlir(text: str) -> Kernel:
    """Make a kernel from kred IR, such as `Kernel.ir()` returns."""
    return _from_ir(_checks.text(text, "the IR"))


# Pickles name this function, so they must find it under its public name.
compile_mlir.__module__ = "kred"


def program_of(kernel: object) -> Program:
    """What `kred_borrow` lends. It lives as long as `kernel`."""
    if not isinstance(kernel, Kernel):
        raise TypeError(f"kred_borrow takes a kred.Kernel, not {_checks.type_name(kernel)}")
    return kernel._routine.runner


def shorten(text: str, limit: int = 300) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} ... {text[-limit // 2 :]}"


@_frameworks.cached
def _from_formula(
    formula: str,
    aliases: tuple[str, ...],
    reductions: tuple[str, ...],
    axis: int,
    k: int,
    weight: str | None,
    skip_nan: bool,
    accumulate: str,
) -> Kernel:
    program = Program.from_formula(
        formula, list(aliases), list(reductions), axis, k, weight, skip_nan, accumulate
    )
    summary = f": {', '.join(reductions)}{f'({k})' if k else ''} over {'ij'[axis]} of {shorten(formula)}"
    if weight is not None:
        summary += f", weight {shorten(weight)}"
    return Kernel(Routine(program), " ".join(summary.split()))


@_frameworks.cached
def _from_ir(text: str) -> Kernel:
    return Kernel(_routine.from_text(text))


@_frameworks.cached
def _restricted(text: str) -> Kernel:
    return Kernel(Routine(_routine.from_text(text).program.add_ranges()))


@_frameworks.cached
def _tolerant(text: str, tol: str) -> Kernel:
    return Kernel(Routine(_routine.from_text(text).program.with_tolerance(float.fromhex(tol))))


@_frameworks.cached
def _derivative(text: str, summary: str, mode: str, wrt: tuple[int, ...]) -> Kernel:
    routine = _routine.from_text(text)
    names = shorten(", ".join(routine.signature.names[position] or str(position) for position in wrt))
    return Kernel(routine.derive(mode, wrt), f": {mode} in {names}{summary.replace(':', ' of', 1)}")


def _dtype_name(dtype: DTypeLike) -> str:
    try:
        name = None if dtype is None else np.dtype(dtype).name
    except (TypeError, ValueError, SyntaxError):
        name = None
    if name is None or name not in ("float32", "float64"):
        raise TypeError(f"dtype must be float32 or float64, not {name or repr(dtype)}")
    return name
