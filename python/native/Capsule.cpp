#include "Capsule.h"

// First, since the copy beside kred_python.h is from the last install.
#include "kred.h"

#define KRED_PYTHON_FILLS_TABLE
#include "../kred/include/kred_python.h"

#include <pybind11/gil_safe_call_once.h>

using namespace kred::python;

namespace {

const kred_kernel *borrow(PyObject *object) {
  try {
    PYBIND11_CONSTINIT static py::gil_safe_call_once_and_store<py::object> programOf;
    programOf.call_once_and_store_result(
        [] { return py::module_::import("kred._kernel").attr("program_of"); });
    py::object program = programOf.get_stored()(py::handle(object ? object : Py_None));
    return reinterpret_cast<const kred_kernel *>(program.cast<const Program &>().kernel.get());
  } catch (py::error_already_set &error) {
    error.restore();
  } catch (const std::exception &error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

const kred_python_table kTable{sizeof(kred_python_table),
                               KRED_ABI_VERSION,
                               borrow,
                               kred_last_error,
                               kred_version,
                               kred_check_abi,
                               kred_compile,
                               kred_compile_ir,
                               kred_vjp,
                               kred_jvp,
                               kred_with_ranges,
                               kred_release,
                               kred_get_ir,
                               kred_count_slots,
                               kred_describe_argument,
                               kred_describe_result,
                               kred_infer,
                               kred_workspace_size,
                               kred_run};

} // namespace

py::capsule kred::python::makeApiCapsule() { return py::capsule(&kTable, KRED_PYTHON_CAPSULE); }
