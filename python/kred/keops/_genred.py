"""`Genred`, and the `generic_*` helpers that make one."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, TypeVar

from .. import _checks
from . import _arguments, _options
from ._reduction import Reduction, declarations, reduction_of

G = TypeVar("G", bound="Genred")

_OUTPUT = re.compile(r"(?:[A-Za-z_]\w*=)?(?:V([ijxy])\((?:\d+,)?(\d+)\)|Var\(\d+,(\d+),([01])\))")


def lacks(owner: object, name: str) -> NoReturn:
    raise AttributeError(f"kred's layer for KeOps has no {type(owner).__name__}.{name}", name=name, obj=owner)


class Genred:
    """The reduction of a formula over i (`axis=0`) or j (`axis=1`). The first call checks the formula."""

    def __init__(
        self,
        formula: str,
        aliases: Iterable[str],
        reduction_op: str = "Sum",
        axis: int = 0,
        dtype: Any = None,
        opt_arg: int | None = None,
        formula2: str | None = None,
        cuda_type: Any = None,
        dtype_acc: str = "auto",
        use_double_acc: bool = False,
        sum_scheme: str = "auto",
        enable_chunks: bool = True,
        rec_multVar_highdim: Any = False,
        use_fast_math: bool = True,
    ) -> None:
        if dtype is not None or cuda_type is not None:
            _options.warn_of_ignored(dtype, cuda_type)
        if type(axis) is not int or not 0 <= axis <= 1:
            axis = _checks.integer(axis, "axis", 0, 1)
        if type(aliases) is not list and (isinstance(aliases, str) or not isinstance(aliases, Iterable)):
            raise TypeError(f"aliases must be a list of strings, not {_checks.type_name(aliases)}")
        self.reduction_op = reduction_op
        self.axis = axis
        self.opt_arg = opt_arg
        self.rec_multVar_highdim = rec_multVar_highdim
        self._term = formula
        self._weight = formula2 or None
        self._aliases = tuple(aliases)
        self._accumulate = _options.accumulation(reduction_op, dtype_acc, use_double_acc, sum_scheme)
        self._reduction: Reduction | None = None

    def __call__(
        self, *args: Any, backend: str = "auto", device_id: int = -1, ranges: Any = None, out: Any = None
    ) -> Any:
        reduction = self._reduction or self._compile()
        try:
            is_plain = [argument.ndim for argument in args] == reduction.ranks
        except AttributeError:
            is_plain = False
        if is_plain:
            return reduction.run(args, backend, device_id, ranges, out)
        if len(args) != len(reduction.ranks):
            raise ValueError(
                f"wrong number of arguments: {reduction.kernel._expected()}, but got {len(args)}"
            )
        return reduction.run(_arguments.conform(reduction.signature, args), backend, device_id, ranges, out)

    @property
    def formula(self) -> str:
        """The reduction, in KeOps's notation."""
        name, weight = self.reduction_op, self._weight
        if name in ("SumSoftMaxWeight", "SoftMax"):
            weight = f"Concat(IntCst(1),{weight})"
        if name in ("SumSoftMaxWeight", "SoftMax", "LogSumExp", "LogSumExpWeight"):
            name = "Max_SumShiftExpWeight" if weight else "Max_SumShiftExp"
        parts = [self._term, self.opt_arg, str(1 - self.axis), weight]
        return f"{name}_Reduction({','.join(str(part) for part in parts if part)})"

    @property
    def aliases(self) -> list[str]:
        """The aliases, then the variables that the formula declares by itself."""
        return [*self._aliases, *declarations(self._compile().signature.arguments)[len(self._aliases) :]]

    @property
    def nargs(self) -> int:
        return len(self._compile().ranks)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_reduction": None}

    def __getattr__(self, name: str) -> NoReturn:
        lacks(self, name)

    def _compile(self) -> Reduction:
        key = self._term, self._aliases, self.reduction_op, self.axis, self.opt_arg or None, self._weight
        try:
            self._reduction = reduction = reduction_of(*key, self._accumulate)
        except TypeError:
            # What cannot be hashed gets a better error from the compiler's checks.
            reduction = Reduction(*key, self._accumulate)
        return reduction


def helper(genred: type[G], name: str, reduction_op: str) -> Callable[..., G]:
    def function(formula: str, output: str, *aliases: str, **kwargs: Any) -> G:
        match = _OUTPUT.fullmatch("".join(_checks.text(output, "output").split()))
        if match is None:
            raise ValueError(f"output must be like 'a = Vi(3)' or 'a = Vj(3)', not {output!r}")
        axis = int(match[1] in ("i", "x") or match[4] == "0")
        if reduction_op == "ArgKMin":
            return genred(formula, aliases, reduction_op, axis, opt_arg=int(match[2] or match[3]), **kwargs)
        return genred(formula, aliases, reduction_op, axis, **kwargs)

    function.__name__ = function.__qualname__ = name
    function.__module__ = genred.__module__
    function.__doc__ = f"A `Genred` for {reduction_op}: over j if `output` is a Vi, and over i if it is a Vj."
    return function
