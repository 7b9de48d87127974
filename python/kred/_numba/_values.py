"""A kernel as a value in compiled code: an argument, a result, or a global."""

import hashlib
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.extending import NativeValue, box, models, register_model, unbox

from .._kernel import Kernel
from . import _abi
from ._abi import INT, POINTER
from ._types import KernelType


class _Model(models.StructModel):  # type: ignore[misc]
    """`owner` keeps `parent`, the Python object, alive. A global has none, and lives for good."""

    def __init__(self, manager: Any, kind: KernelType) -> None:
        pointers = [(name, types.voidptr) for name in ("parent", "handle", "table")]
        super().__init__(manager, kind, [("owner", types.MemInfoPointer(types.voidptr)), *pointers])


def _variable(builder: Any, name: str) -> Any:
    """A pointer that starts as null in each process."""
    if name not in builder.module.globals:
        variable = ir.GlobalVariable(builder.module, POINTER, name)
        variable.linkage, variable.initializer = "internal", POINTER(None)
    return builder.module.globals[name]


def _borrow(context: Any, builder: Any, parent: Any) -> Any:
    """Needs the GIL. Gives null, with a Python exception, or else leaves the table in its variable."""
    table, handle = _variable(builder, "kred.table"), cgutils.alloca_once_value(builder, POINTER(None))
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(table))):
        kind = ir.FunctionType(POINTER, [POINTER, INT])
        find = cgutils.get_or_insert_function(builder.module, kind, "PyCapsule_Import")
        name = context.insert_const_string(builder.module, _abi.CAPSULE)
        builder.store(builder.call(find, [name, INT(0)]), table)
    with cgutils.if_likely(builder, cgutils.is_not_null(builder, builder.load(table))):
        builder.store(_abi.call(builder, builder.load(table), "borrow", parent), handle)
    return builder.load(handle)


def _unbox(kind: KernelType, parent: Any, boxer: Any) -> Any:
    builder = boxer.builder
    kernel = cgutils.create_struct_proxy(kind)(boxer.context, builder)
    kernel.parent, kernel.handle = parent, _borrow(boxer.context, builder, parent)
    kernel.table = builder.load(_variable(builder, "kred.table"))
    failed = cgutils.is_null(builder, kernel.handle)
    with cgutils.if_likely(builder, builder.not_(failed)):
        kernel.owner = boxer.pyapi.nrt_meminfo_new_from_pyobject(kernel.handle, parent)
    return NativeValue(kernel._getvalue(), is_error=failed)


def _box(kind: KernelType, value: Any, boxer: Any) -> Any:
    parent = cgutils.create_struct_proxy(kind)(boxer.context, boxer.builder, value).parent
    boxer.pyapi.incref(parent)
    boxer.context.nrt.decref(boxer.builder, kind, value)
    return parent


def _constant(context: Any, builder: Any, kind: KernelType, constant: Kernel) -> Any:
    """The code holds the kernel's pickle, so it can be cached. Only its first use takes the GIL."""
    key = hashlib.sha256(constant._routine.text.encode()).hexdigest()
    parent, handle = (_variable(builder, f"kred.{name}.{key}") for name in ("parent", "handle"))

    def is_missing() -> Any:
        return cgutils.is_null(builder, builder.load_atomic(handle, "acquire", 8))

    with cgutils.if_unlikely(builder, is_missing()):
        python = context.get_python_api(builder)
        gil = python.gil_ensure()
        loaded = python.unserialize(python.serialize_object(constant))
        with builder.if_then(cgutils.is_not_null(builder, loaded)):
            borrowed = _borrow(context, builder, loaded)
            # Unpickling lets other threads run, and one of them may have finished first.
            with builder.if_then(is_missing()):
                python.incref(loaded)
                builder.store(loaded, parent)
                builder.store_atomic(borrowed, handle, "release", 8)
            python.decref(loaded)
        failed = cgutils.is_not_null(builder, python.err_occurred())
        python.gil_release(gil)
        with builder.if_then(failed):
            context.call_conv.return_exc(builder)

    kernel = cgutils.create_struct_proxy(kind)(context, builder)
    kernel.parent, kernel.handle = builder.load(parent), builder.load(handle)
    kernel.table = builder.load(_variable(builder, "kred.table"))
    return kernel._getvalue()


register_model(KernelType)(_Model)
unbox(KernelType)(_unbox)
box(KernelType)(_box)
lower_constant(KernelType)(_constant)
