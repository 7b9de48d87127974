"""The code of a call: describe the arguments, ask for the results' shapes, allocate them, and run."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, register_jitable
from numba.np.numpy_support import as_dtype

from . import _abi
from ._abi import INT, POINTER, WORD
from ._types import KernelType


class _Call:
    def __init__(self, context: Any, builder: Any, kind: KernelType, value: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.kernel = cgutils.create_struct_proxy(kind)(context, builder, value)
        # The arrays made so far, with their types.
        self.owned: list[tuple[Any, Any]] = []

    def emit(self, given: Any, values: list[Any], returned: Any) -> Any:
        builder, floats = self.builder, self.kind.floats(given)
        kinds = list(returned) if isinstance(returned, types.BaseTuple) else [returned]
        arguments, results = self._descriptors(len(given)), self._descriptors(len(kinds))
        for position, port in enumerate(self.kind.arguments):
            element = types.int64 if port.is_index else floats
            self._describe(arguments[position], given[position], values[position], element)
        copies = list(self.owned)

        operands = (self.kernel.handle, arguments[0], WORD(len(given)), results[0], WORD(len(kinds)))
        self._check(_abi.call(builder, self.kernel.table, "infer", *operands))
        arrays = [self._allocate(descriptor, kind) for descriptor, kind in zip(results, kinds, strict=True)]
        self._check(_abi.call(builder, self.kernel.table, "run", *operands, POINTER(None)))
        self._release(copies)
        if isinstance(returned, types.BaseTuple):
            return self.context.make_tuple(builder, returned, arrays)
        return arrays[0]

    def _descriptors(self, count: int) -> list[Any]:
        block = cgutils.alloca_once_value(self.builder, ir.ArrayType(_abi.ARRAY, count)(None))
        return [self._member(block, position) for position in range(count)]

    def _member(self, pointer: Any, *path: int) -> Any:
        return cgutils.gep_inbounds(self.builder, pointer, 0, *path)

    def _describe(self, descriptor: Any, kind: Any, value: Any, element: Any) -> None:
        builder, context = self.builder, self.context
        # A number, or an array with no axes, is a parameter of width 1.
        shape = [WORD(1)]
        if isinstance(kind, types.Array):
            if kind.dtype != element:
                kind, value = self._convert(kind, value, element)
            array = context.make_array(kind)(context, builder, value)
            data = array.data
            if kind.ndim:
                shape = cgutils.unpack_tuple(builder, array.shape)
                strides = self._member(cgutils.alloca_once_value(builder, array.strides), 0)
                builder.store(strides, self._member(descriptor, _abi.STRIDES))
        else:
            data = cgutils.alloca_once_value(builder, context.cast(builder, value, kind, element))
        builder.store(builder.bitcast(data, POINTER), self._member(descriptor, _abi.DATA))
        builder.store(INT(_abi.DTYPES[element]), self._member(descriptor, _abi.DTYPE))
        builder.store(INT(len(shape)), self._member(descriptor, _abi.RANK))
        for axis, length in enumerate(shape):
            builder.store(length, self._member(descriptor, _abi.SHAPE, axis))

    def _convert(self, kind: Any, value: Any, element: Any) -> tuple[Any, Any]:
        dtype = as_dtype(element).type
        wanted = types.Array(element, kind.ndim, "F" if kind.layout == "F" else "C")
        return wanted, self._make(lambda array: array.astype(dtype), wanted(kind), value)

    def _allocate(self, descriptor: Any, kind: Any) -> Any:
        builder, context, dtype = self.builder, self.context, as_dtype(kind.dtype).type
        lengths = [builder.load(self._member(descriptor, _abi.SHAPE, axis)) for axis in range(kind.ndim)]
        shape = types.Tuple([types.intp] * kind.ndim)
        packed = context.make_tuple(builder, shape, lengths)
        value = self._make(lambda lengths: np.empty(lengths, dtype), kind(shape), packed)
        data = context.make_array(kind)(context, builder, value).data
        builder.store(builder.bitcast(data, POINTER), self._member(descriptor, _abi.DATA))
        return value

    def _make(self, function: Any, signature: Any, argument: Any) -> Any:
        array = self.context.compile_internal(self.builder, function, signature, [argument])
        self.owned.append((signature.return_type, array))
        return array

    def _release(self, arrays: list[tuple[Any, Any]]) -> None:
        for kind, value in arrays:
            self.context.nrt.decref(self.builder, kind, value)

    def _check(self, status: Any) -> None:
        builder = self.builder
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, status)):
            message = self._last_error()
            self._release(self.owned)
            known = {_abi.BAD_VALUE: ValueError, _abi.BAD_CALL: TypeError, _abi.NO_MEMORY: MemoryError}
            for code, exception in known.items():
                with builder.if_then(builder.icmp_signed("==", status, INT(code))):
                    self._raise(exception, message)
            self._raise(RuntimeError, message)

    def _last_error(self) -> Any:
        """numba cannot decode UTF-8, so Python does."""
        builder, python = self.builder, self.context.get_python_api(self.builder)
        text = _abi.call(builder, self.kernel.table, "last_error")
        gil = python.gil_ensure()
        kind = ir.FunctionType(POINTER, [POINTER], var_arg=True)
        # Unlike PyUnicode_FromString, this replaces a character that was cut short.
        decode = cgutils.get_or_insert_function(builder.module, kind, "PyUnicode_FromFormat")
        decoded = builder.call(decode, [self.context.insert_const_string(builder.module, "%s"), text])
        with builder.if_then(cgutils.is_null(builder, decoded)):
            python.gil_release(gil)
            self.context.call_conv.return_exc(builder)
        message = python.to_native_value(types.unicode_type, decoded).value
        python.decref(decoded)
        python.gil_release(gil)
        return message

    def _raise(self, exception: type[Exception], message: Any) -> None:
        self.context.call_conv.return_dynamic_user_exc(
            self.builder, exception, (message,), [types.unicode_type]
        )


def _type_run(typing_context: Any, kernel: Any, given: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
        arguments = cgutils.unpack_tuple(builder, values[1])
        return _Call(context, builder, kernel, values[0]).emit(given, arguments, signature.return_type)

    return kernel.returned(given)(kernel, given), emit


_run = intrinsic(_type_run)


def _call(kernel: Any, given: Any) -> Any:
    """A function of its own, since a `try` catches only what a callee raises."""
    return _run(kernel, given)


def _lower(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    kernel, given = signature.args[0], types.Tuple(signature.args[1:])
    operands = [values[0], context.make_tuple(builder, given, values[1:])]
    inner = signature.return_type(kernel, given)
    return context.compile_internal(builder, lambda kernel, given: _call(kernel, given), inner, operands)


# What `compile_internal` compiles has no environment, which a message that is made at run time needs.
register_jitable(_call)
lower_builtin(KernelType, KernelType, types.VarArg(types.Any))(_lower)
