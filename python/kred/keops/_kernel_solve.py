"""`KernelSolve`, whose two bindings order their options differently."""

import re
from collections.abc import Iterable
from typing import Any, NoReturn

from .. import _checks
from . import _arguments
from ._genred import Genred, lacks
from ._reduced import solve_for


class _KernelSolve:
    """Solves `alpha * a + Sum formula(a) = b`, where the formula is linear in the variable `varinvalias`."""

    reduction_op = "Sum"

    def __init__(self, product: Genred, varinvalias: str) -> None:
        self._product = product
        self.varinvalias = _checks.text(varinvalias, "varinvalias")
        self.axis = product.axis

    def __call__(self, *args: Any, **options: Any) -> Any:
        """The arguments are the formula's, with b in the place of the unknown.

        Options: `backend`, `device_id`, `alpha`, `eps`, `ranges`, `max_iterations` and `preconditioner`.
        """
        reduction = self._product._compile()
        if len(args) != len(reduction.ranks):
            raise ValueError(
                f"wrong number of arguments: {reduction.kernel._expected()}, but got {len(args)}"
            )
        return solve_for(reduction, _arguments.conform(reduction.signature, args), self.varinvpos, **options)

    @property
    def varinvpos(self) -> int:
        kernel, name = self._product._compile().kernel, "".join(self.varinvalias.split())
        if inline := re.fullmatch(r"Var\((\d+),\d+,\d\)", name):
            return int(inline[1])
        if not name or name not in kernel._signature.names:
            raise ValueError(f"varinvalias is {self.varinvalias!r}, but {kernel._expected()}")
        return kernel._signature.names.index(name)

    @property
    def formula(self) -> str:
        return self._product.formula

    @property
    def aliases(self) -> list[str]:
        return self._product.aliases

    def __getattr__(self, name: str) -> NoReturn:
        lacks(self, name)


class NumpyKernelSolve(_KernelSolve):
    __doc__ = _KernelSolve.__doc__

    def __init__(
        self,
        formula: str,
        aliases: Iterable[str],
        varinvalias: str,
        axis: int = 0,
        dtype: Any = None,
        opt_arg: int | None = None,
        dtype_acc: str = "auto",
        use_double_acc: bool = False,
        sum_scheme: str = "auto",
        enable_chunks: bool = True,
        rec_multVar_highdim: Any = None,
        use_fast_math: bool = True,
    ) -> None:
        accuracy = dtype_acc, use_double_acc, sum_scheme
        super().__init__(
            Genred(formula, aliases, "Sum", axis, dtype, opt_arg, None, None, *accuracy), varinvalias
        )


class TorchKernelSolve(_KernelSolve):
    __doc__ = _KernelSolve.__doc__

    def __init__(
        self,
        formula: str,
        aliases: Iterable[str],
        varinvalias: str,
        axis: int = 0,
        dtype_acc: str = "auto",
        use_double_acc: bool = False,
        sum_scheme: str = "auto",
        enable_chunks: bool = True,
        rec_multVar_highdim: Any = None,
        dtype: Any = None,
        cuda_type: Any = None,
        use_fast_math: bool = True,
    ) -> None:
        accuracy = dtype_acc, use_double_acc, sum_scheme
        super().__init__(
            Genred(formula, aliases, "Sum", axis, dtype, None, None, cuda_type, *accuracy), varinvalias
        )
