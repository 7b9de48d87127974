"""The CUDA handler of the custom call, on the driver's test double, called by a stand-in for XLA."""

import ctypes
import subprocess
from ctypes import CFUNCTYPE, c_char_p, c_int, c_int64, c_size_t, c_void_p, py_object

import jax
import numpy as np
import pytest

import kred
from kred import _native
from kred._kernel import _restricted
from support import assert_close, assert_same, clouds, dense_gaussian, dense_sqdist, gaussian

# It is built against the header of the JAX at hand, which checks kred's own declarations of those structs.
HOST = r"""
#include <stdlib.h>
#include <string.h>
#include "xla/ffi/api/c_api.h"

struct XLA_FFI_Error { char *message; int code; };
struct XLA_FFI_ExecutionContext {
  void *stream;
  int ordinal;
  void *(*allocate)(size_t);
  void (*release)(void *);
};

static XLA_FFI_Error *fail(const char *message, int code) {
  XLA_FFI_Error *error = malloc(sizeof *error);
  *error = (XLA_FFI_Error){strdup(message), code};
  return error;
}
static XLA_FFI_Error *create(XLA_FFI_Error_Create_Args *a) { return fail(a->message, a->errc); }
static void describe(XLA_FFI_Error_GetMessage_Args *a) { a->message = a->error->message; }
static void destroy(XLA_FFI_Error_Destroy_Args *a) { free(a->error->message), free(a->error); }
static XLA_FFI_Error *stream(XLA_FFI_Stream_Get_Args *a) { return a->stream = a->ctx->stream, NULL; }
static XLA_FFI_Error *ordinal(XLA_FFI_DeviceOrdinal_Get_Args *a) {
  return a->device_ordinal = a->ctx->ordinal, NULL;
}
static XLA_FFI_Error *allocate(XLA_FFI_DeviceMemory_Allocate_Args *a) {
  return (a->data = a->ctx->allocate(a->size)) ? NULL : fail("no memory", 8);
}
static XLA_FFI_Error *release(XLA_FFI_DeviceMemory_Free_Args *a) { return a->ctx->release(a->data), NULL; }

/* An array is a row of 8 numbers: its type, its address, its rank and its shape. */
int call(XLA_FFI_Handler *handler, const char *program, int arguments, int results, int64_t (*arrays)[8],
         void *own_stream, int device, void *(*own_allocate)(size_t), void (*own_release)(void *),
         char *message) {
  XLA_FFI_Api api = {
      .struct_size = XLA_FFI_Api_STRUCT_SIZE,
      .api_version = {XLA_FFI_Api_Version_STRUCT_SIZE, NULL, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR},
      .XLA_FFI_Error_Create = create,
      .XLA_FFI_Error_GetMessage = describe,
      .XLA_FFI_Error_Destroy = destroy,
      .XLA_FFI_Stream_Get = stream,
      .XLA_FFI_DeviceOrdinal_Get = ordinal,
      .XLA_FFI_DeviceMemory_Allocate = allocate,
      .XLA_FFI_DeviceMemory_Free = release};
  XLA_FFI_ExecutionContext context = {own_stream, device, own_allocate, own_release};
  XLA_FFI_Buffer buffers[16];
  void *pointers[16];
  XLA_FFI_ArgType argument_types[16];
  XLA_FFI_RetType result_types[16];
  for (int k = 0; k < arguments + results; ++k) {
    int64_t *row = arrays[k];
    buffers[k] = (XLA_FFI_Buffer){XLA_FFI_Buffer_STRUCT_SIZE, NULL, row[0], (void *)row[1], row[2], row + 3};
    pointers[k] = &buffers[k];
    argument_types[k] = XLA_FFI_ArgType_BUFFER;
    result_types[k] = XLA_FFI_RetType_BUFFER;
  }
  XLA_FFI_AttrType type = XLA_FFI_AttrType_STRING;
  XLA_FFI_ByteSpan name = {"program", 7}, text = {program, strlen(program)}, *names = &name;
  void *values = &text;
  XLA_FFI_CallFrame frame = {
      .struct_size = XLA_FFI_CallFrame_STRUCT_SIZE,
      .api = &api,
      .ctx = &context,
      .stage = XLA_FFI_ExecutionStage_EXECUTE,
      .args = {XLA_FFI_Args_STRUCT_SIZE, NULL, arguments, argument_types, pointers},
      .rets = {XLA_FFI_Rets_STRUCT_SIZE, NULL, results, result_types, pointers + arguments},
      .attrs = {XLA_FFI_Attrs_STRUCT_SIZE, NULL, 1, &type, &names, &values}};
  XLA_FFI_Error *error = handler(&frame);
  if (!error)
    return 0;
  strncpy(message, error->message, 999);
  return error->code;
}
"""
TYPES = {"int64": 5, "float32": 11, "float64": 12}
INVALID_ARGUMENT, RESOURCE_EXHAUSTED = 3, 8


class XlaError(Exception):
    pass


class Xla:
    """One stream of one device."""

    def __init__(self, library, double, device):
        self.library, self.double, self.device = library, double, device
        self.stream, self.lent, self.has_memory = double.create_stream(device), [], True

    def allocate(self, size):
        if not self.has_memory:
            return None
        self.lent.append(self.double.allocate_from_pool(size, self.device))
        return self.lent[-1]

    def release(self, address):
        self.lent.remove(address)
        self.double.free_to_pool(address)

    def queue(self, text, arguments, results):
        """Returns a function that waits for the results, which are shaped like `results`."""
        arrays = [*arguments, *results]
        addresses = [self.double.upload(array, self.device) for array in arrays]
        rows = np.zeros((len(arrays), 8), np.int64)
        for row, array, address in zip(rows, arrays, addresses, strict=True):
            row[: 3 + array.ndim] = TYPES[array.dtype.name], address, array.ndim, *array.shape
        unwrap = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
        message = ctypes.create_string_buffer(1000)
        code = self.library.call(
            c_void_p(unwrap(_native.xla_handler(True, 0, 1), None)),
            *(text.encode(), len(arguments), len(results), rows.ctypes.data_as(ctypes.POINTER(c_int64))),
            *(c_void_p(self.stream), c_int(self.device)),
            *(CFUNCTYPE(c_void_p, c_size_t)(self.allocate), CFUNCTYPE(None, c_void_p)(self.release), message),
        )
        assert not self.lent
        if code:
            raise XlaError(code, message.value.decode())

        def wait():
            self.double.synchronize(self.stream, self.device)
            own = addresses[len(arguments) :]
            return [self.double.read(at, r.shape, r.dtype) for at, r in zip(own, results, strict=True)]

        return wait


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("xla") / "host.so"
    command = ["clang-22", "-shared", "-fPIC", "-I", jax.ffi.include_dir(), "-x", "c", "-", "-o", path]
    subprocess.run(command, input=HOST, text=True, check=True)
    return ctypes.CDLL(str(path))


@pytest.fixture
def xla(library, double):
    double.set_device_count(2)
    return Xla(library, double, 1)


def text_of(kernel):
    return kernel._routine.sealed


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_call_is_queued_on_the_stream_of_its_device(xla, double, dtype):
    x, y, b = clouds(40, 700, dtype=dtype)
    wait = xla.queue(text_of(gaussian()), [x, y, b, np.array([2], dtype)], [np.zeros((40, 1), dtype)])
    assert double.pending() and not double.calls("cuStreamSynchronize")
    assert {(launch.stream, launch.device) for launch in double.launches()} == {(xla.stream, 1)}
    assert_close(wait()[0], dense_gaussian(x, y, b, 2))


def test_gradients_and_indices(xla):
    x, y, b = clouds()
    u = np.ones((5, 1))
    (gradient,) = xla.queue(text_of(gaussian().vjp("b")), [x, y, b, np.array([2.0]), u], [0 * b])()
    assert_close(gradient, dense_gaussian(y, x, u, 2))
    knn = kred.compile("SqDist(x, y)", ["x=Vi(3)", "y=Vj(3)"], "ArgKMin", k=2)
    (nearest,) = xla.queue(text_of(knn), [x, y], [np.zeros((5, 2), np.int64)])()
    assert_same(nearest, dense_sqdist(x, y).argsort()[:, :2])


def test_ranges_are_read_from_the_device(xla):
    x, y, b = clouds()
    arguments = [x, y, b, np.array([2.0]), np.array([[0, 5, 2, 6]])]
    (got,) = xla.queue(text_of(_restricted(gaussian().ir())), arguments, [np.zeros((5, 1))])()
    assert_close(got, dense_gaussian(x, y[2:6], b[2:6], 2))


def test_failures_are_xlas_errors(xla):
    arguments = [*clouds(4, 5000), np.array([2.0])]
    with pytest.raises(XlaError, match="not those of its kernel") as caught:
        xla.queue(text_of(gaussian()), arguments, [np.zeros((3, 1))])
    assert caught.value.args[0] == INVALID_ARGUMENT
    xla.has_memory = False
    with pytest.raises(XlaError, match="memory") as caught:
        xla.queue(text_of(gaussian()), arguments, [np.zeros((4, 1))])
    assert caught.value.args[0] == RESOURCE_EXHAUSTED


def test_jax_lowers_to_the_same_call_for_cuda():
    traced = jax.jit(jax.grad(lambda x, y, b: gaussian()(x, y, b, 2.0).sum())).trace(
        *clouds(dtype=np.float32)
    )
    assert "stablehlo.custom_call @kred" in traced.lower(lowering_platforms=("cuda",)).as_text()
