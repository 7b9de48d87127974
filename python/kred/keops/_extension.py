"""Any function of the formula language, applied by its name. `dimres` is the width of the result."""

import re
from typing import Any, Self

from .. import _checks
from .._lazy import LazyTensor
from ._formulas import Formulas
from ._state import State, operand

_FUNCTION = re.compile(r"[A-Za-z]\w*")
_OPERATORS = ("+", "-", "*", "/", "|", "**", "<", "<=", ">", ">=", "==", "!=")


class Extension(Formulas):
    def unary(
        self,
        operation: str,
        dimres: int | None = None,
        opt_arg: Any = None,
        opt_arg2: Any = None,
        is_complex: bool | None = None,
    ) -> Self:
        return self._named(operation, [self], [opt_arg, opt_arg2], dimres, None, is_complex)

    def binary(
        self,
        other: Any,
        operation: str,
        is_operator: bool = False,
        dimres: int | None = None,
        dimcheck: str | None = "sameor1",
        opt_arg: Any = None,
        opt_pos: str = "last",
        rversion: bool = False,
        is_complex: bool | None = None,
    ) -> Self:
        operands = [other, self] if rversion else [self, other]
        return self._named(operation, operands, [opt_arg], dimres, dimcheck, is_complex, opt_pos == "middle")

    def ternary(
        self,
        other1: Any,
        other2: Any,
        operation: str,
        dimres: int | None = None,
        dimcheck: str | None = "sameor1",
        opt_arg: Any = None,
    ) -> Self:
        return self._named(operation, [self, other1, other2], [opt_arg], dimres, dimcheck, False)

    def _named(
        self,
        operation: str,
        operands: list[Any],
        extras: list[Any],
        width: int | None,
        dimcheck: str | None,
        is_complex: bool | None,
        extras_in_middle: bool = False,
    ) -> Self:
        tensors = [LazyTensor._wrap(operand(value), f"an operand of {operation}") for value in operands]
        if is_complex is None:
            is_complex = any(tensor._is_complex for tensor in tensors)
        widths = [tensor._as_pairs()._width for tensor in tensors]
        _check_widths(operation, widths, dimcheck, self.ndim)

        # The templates number their fields, so that lazy extras can go anywhere.
        fields, texts = [f"{{{place}}}" for place in range(len(tensors))], []
        for extra in extras:
            if isinstance(extra, State):
                texts.append(f"{{{len(tensors)}}}")
                tensors.append(extra._lazy)
            elif extra is not None:
                texts.append(str(extra).replace("{", "{{").replace("}", "}}"))
        if operation in _OPERATORS and len(fields) == 2:
            template = f" {operation} ".join(fields)
        elif _FUNCTION.fullmatch(_checks.text(operation, "operation")):
            split = 1 if extras_in_middle else len(fields)
            template = f"{operation}({', '.join([*fields[:split], *texts, *fields[split:]])})"
        else:
            raise ValueError(f"operation must name a function or an operator, not {operation!r}")

        width = _checks.integer(width or max(widths), "dimres", 1, _checks.MAX_WIDTH)
        if is_complex and width % 2:
            raise ValueError(
                f"a complex result holds pairs, so its width cannot be {width}; set is_complex=False"
            )
        lazy = LazyTensor._join(template, width, *tensors)
        result = self._like(lazy._from_pairs() if is_complex else lazy)
        for value in operands:
            result._inherit(value)
        return result


def _check_widths(operation: str, widths: list[int], rule: str | None, own: int) -> None:
    others = list(widths)
    others.remove(own)
    rules = {
        None: (True, ""),
        "same": (len(set(widths)) == 1, "be equal"),
        "sameor1": (len({*widths, 1}) <= 2, "be equal, or 1"),
        "vecand1": (others == [1], "be those of a vector and a scalar"),
    }
    if rule not in rules:
        raise ValueError(f"dimcheck must be 'same', 'sameor1', 'vecand1' or None, not {rule!r}")
    if not rules[rule][0]:
        raise ValueError(
            f"the operands of {operation} have the dimensions {widths}, which must {rules[rule][1]}"
        )
