// The public C API as a table, for extensions that link nothing.

#ifndef KRED_PYTHON_NATIVE_CAPSULE_H
#define KRED_PYTHON_NATIVE_CAPSULE_H

#include "Bridge.h"

namespace kred::python {

/// The capsule that kred_python.h imports.
py::capsule makeApiCapsule();

} // namespace kred::python

#endif // KRED_PYTHON_NATIVE_CAPSULE_H
