"""kred.h and kred_python.h, as LLVM sees them.

numba's cache outlives a process and an upgrade of kred. So compiled code holds no address and names no
symbol but Python's: it reaches kred through the capsule, whose layout is frozen.
"""

from typing import Any

from llvmlite import ir
from numba import types

CAPSULE = "kred._native._C_API"
MAX_RANK = 8
DTYPES = {types.float32: 1, types.float64: 2, types.int64: 3}
# Any other status is a RuntimeError.
BAD_VALUE, BAD_CALL, NO_MEMORY = 1, 2, 3

INT, WORD = ir.IntType(32), ir.IntType(64)
POINTER = ir.IntType(8).as_pointer()

ARRAY = ir.LiteralStructType([POINTER, INT, INT, ir.ArrayType(WORD, MAX_RANK), WORD.as_pointer(), INT])
DATA, DTYPE, RANK, SHAPE, STRIDES = range(5)

_OPERANDS = [POINTER, ARRAY.as_pointer(), WORD, ARRAY.as_pointer(), WORD]
# The offsets in the table, and the types.
ENTRIES = {
    "borrow": (16, ir.FunctionType(POINTER, [POINTER])),
    "last_error": (24, ir.FunctionType(POINTER, [])),
    "infer": (128, ir.FunctionType(INT, _OPERANDS)),
    "run": (144, ir.FunctionType(INT, [*_OPERANDS, POINTER])),
}


def call(builder: Any, table: Any, name: str, *arguments: Any) -> Any:
    offset, kind = ENTRIES[name]
    entry = builder.bitcast(builder.gep(table, [WORD(offset)]), kind.as_pointer().as_pointer())
    return builder.call(builder.load(entry), arguments)
