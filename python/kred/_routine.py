"""A native program with its signature, its text and its derivatives: what an adapter runs."""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Sequence

from . import _frameworks
from ._native import Program
from ._signature import Shape, Signature

_alive: weakref.WeakValueDictionary[str, Routine] = weakref.WeakValueDictionary()


class Routine:
    def __init__(self, program: Program) -> None:
        self.program = program
        # The program whose machine code runs.
        self.runner = program
        self.text = program.source()
        # What a saved graph holds, so that damage shows even where the text would still compile.
        self.sealed = _seal(self.text)
        self.signature = Signature(program.signature())
        # The positions of the arguments that another routine has saved for this one.
        self.takes_saved: tuple[int, ...] = ()
        self._derived: dict[tuple[str, tuple[int, ...], tuple[int, ...]], Routine] = {}
        _alive.setdefault(self.text, self)

    def derive(self, mode: str, wrt: tuple[int, ...] = (), outputs: tuple[int, ...] = ()) -> Routine:
        """`Program.derive`, done once."""
        derived = self._derived.get((mode, wrt, outputs))
        if derived is None:
            derived = Routine(self.program.derive(mode, list(wrt), list(outputs)))
            if mode == "forward" and len(derived.signature.results) == len(self.signature.results):
                # With no residuals, the machine code that is already there will do.
                derived.runner = self.runner
            count = len(self.signature.arguments)
            saved = len(self.signature.saved_results) if mode in ("backward", "tangent") else 0
            derived.takes_saved = (*self.takes_saved, *range(count, count + saved))
            self._derived[mode, wrt, outputs] = derived
        return derived

    def result_shapes(self, shapes: Sequence[Shape]) -> list[Shape]:
        """The results' shapes, after as many of a run's checks as the lengths allow."""
        if all(type(length) is int for shape in shapes for length in shape):
            self.program.check(shapes)
        return self.signature.result_shapes(shapes)

    def with_residuals(self) -> Routine:
        """The routine to run when a derivative may follow."""
        return self.derive("forward") if self.signature.float_results else self


def _seal(text: str) -> str:
    """lib/Adapters/GraphCall.cpp checks the same comment."""
    return f"{text}// crc32 {zlib.crc32(text.encode()):08x}\n"


def unseal(sealed: str) -> str:
    text = sealed.rpartition("// crc32 ")[0]
    if _seal(text) != sealed:
        raise ValueError("the saved kernel's text does not match its checksum")
    return text


@_frameworks.cached
def from_text(text: str) -> Routine:
    """The routine whose source IR is `text`. Frameworks' graphs hold nothing else."""
    return _alive.get(text) or Routine(Program.from_ir(text))
