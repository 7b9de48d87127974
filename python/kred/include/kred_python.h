/* kred.h for Python extensions, with nothing to link: each function goes through a table in the
 * kred package. Call kred_import once, with the GIL, as the module starts. Until then, functions
 * return KRED_BAD_CALL. Only kred_import and kred_borrow need the GIL. */

#ifndef KRED_PYTHON_H
#define KRED_PYTHON_H

#include <Python.h>

#include "kred.h"

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming, modernize-use-nullptr) */

#define KRED_PYTHON_CAPSULE "kred._native._C_API"

/* Built extensions hold these offsets, so a release may only append. */
typedef struct {
  size_t size;
  int abi_version;
  const kred_kernel *(*borrow)(PyObject *);
  const char *(*last_error)(void);
  const char *(*version)(void);
  kred_status (*check_abi)(int);
  kred_status (*compile)(const kred_formula *, kred_kernel **);
  kred_status (*compile_ir)(const char *, size_t, kred_kernel **);
  kred_status (*vjp)(const kred_kernel *, const size_t *, size_t, kred_kernel **);
  kred_status (*jvp)(const kred_kernel *, const size_t *, size_t, kred_kernel **);
  kred_status (*with_ranges)(const kred_kernel *, kred_kernel **);
  void (*release)(kred_kernel *);
  kred_status (*get_ir)(const kred_kernel *, const char **);
  kred_status (*count_slots)(const kred_kernel *, size_t *, size_t *);
  kred_status (*describe_argument)(const kred_kernel *, size_t, kred_slot *);
  kred_status (*describe_result)(const kred_kernel *, size_t, kred_slot *);
  kred_status (*infer)(const kred_kernel *, const kred_array *, size_t, kred_array *, size_t);
  kred_status (*workspace_size)(const kred_kernel *, const kred_array *, size_t, const kred_array *,
                                size_t, const kred_options *, size_t *);
  kred_status (*run)(const kred_kernel *, const kred_array *, size_t, const kred_array *, size_t,
                     const kred_options *);
} kred_python_table;

/* kred._native fills the table, and so needs the library's own functions under their names. */
#ifndef KRED_PYTHON_FILLS_TABLE

/* Weak and hidden: the files of one extension share it, and each extension has its own. */
__attribute__((weak, visibility("hidden"))) const kred_python_table *kred_python_imported;

#define KRED_PYTHON_NOT_IMPORTED "this extension has not called kred_import()"

/* Returns 0, or -1 with a Python exception. */
static inline int kred_import(void) {
  const kred_python_table *table =
      (const kred_python_table *)PyCapsule_Import(KRED_PYTHON_CAPSULE, 0);
  if (!table)
    return -1;
  if (table->abi_version < KRED_ABI_VERSION || table->size < sizeof *table) {
    PyErr_Format(PyExc_ImportError,
                 "this extension was built for version %d of kred's ABI, but kred %s has version "
                 "%d; upgrade kred",
                 KRED_ABI_VERSION, table->version(), table->abi_version);
    return -1;
  }
  /* Threads without the GIL may be reading it, so a second import must not write. */
  if (!kred_python_imported)
    kred_python_imported = table;
  return 0;
}

/* The kernel inside a kred.Kernel, which lasts as long as that object and must not be released.
 * Or null, with a Python exception. */
static inline const kred_kernel *kred_borrow(PyObject *kernel) {
  if (kred_python_imported)
    return kred_python_imported->borrow(kernel);
  PyErr_SetString(PyExc_RuntimeError, KRED_PYTHON_NOT_IMPORTED);
  return NULL;
}

/* The rest stands in for kred.h's functions. */

#define KRED_PYTHON_CALL(entry, ...)                                                               \
  (kred_python_imported ? kred_python_imported->entry(__VA_ARGS__) : KRED_BAD_CALL)

static inline const char *kred_python_last_error(void) {
  return kred_python_imported ? kred_python_imported->last_error() : KRED_PYTHON_NOT_IMPORTED;
}

static inline const char *kred_python_version(void) {
  return kred_python_imported ? kred_python_imported->version() : "";
}

static inline kred_status kred_python_check_abi(int version) {
  return KRED_PYTHON_CALL(check_abi, version);
}

/* A failure leaves a null kernel, even when there is no table to do so. */
static inline kred_status kred_python_made(kred_status status, kred_kernel **kernel) {
  if (status != KRED_OK && kernel)
    *kernel = NULL;
  return status;
}

static inline kred_status kred_python_compile(const kred_formula *formula, kred_kernel **kernel) {
  return kred_python_made(KRED_PYTHON_CALL(compile, formula, kernel), kernel);
}

static inline kred_status kred_python_compile_ir(const char *ir, size_t bytes,
                                                 kred_kernel **kernel) {
  return kred_python_made(KRED_PYTHON_CALL(compile_ir, ir, bytes, kernel), kernel);
}

static inline kred_status kred_python_vjp(const kred_kernel *kernel, const size_t *wrt,
                                          size_t count, kred_kernel **derivative) {
  return kred_python_made(KRED_PYTHON_CALL(vjp, kernel, wrt, count, derivative), derivative);
}

static inline kred_status kred_python_jvp(const kred_kernel *kernel, const size_t *wrt,
                                          size_t count, kred_kernel **derivative) {
  return kred_python_made(KRED_PYTHON_CALL(jvp, kernel, wrt, count, derivative), derivative);
}

static inline kred_status kred_python_with_ranges(const kred_kernel *kernel,
                                                  kred_kernel **restricted) {
  return kred_python_made(KRED_PYTHON_CALL(with_ranges, kernel, restricted), restricted);
}

static inline void kred_python_release(kred_kernel *kernel) {
  if (kred_python_imported)
    kred_python_imported->release(kernel);
}

static inline kred_status kred_python_get_ir(const kred_kernel *kernel, const char **ir) {
  return KRED_PYTHON_CALL(get_ir, kernel, ir);
}

static inline kred_status kred_python_count_slots(const kred_kernel *kernel, size_t *arguments,
                                                  size_t *results) {
  return KRED_PYTHON_CALL(count_slots, kernel, arguments, results);
}

static inline kred_status kred_python_describe_argument(const kred_kernel *kernel, size_t position,
                                                        kred_slot *slot) {
  return KRED_PYTHON_CALL(describe_argument, kernel, position, slot);
}

static inline kred_status kred_python_describe_result(const kred_kernel *kernel, size_t position,
                                                      kred_slot *slot) {
  return KRED_PYTHON_CALL(describe_result, kernel, position, slot);
}

static inline kred_status kred_python_infer(const kred_kernel *kernel, const kred_array *arguments,
                                            size_t argument_count, kred_array *results,
                                            size_t result_count) {
  return KRED_PYTHON_CALL(infer, kernel, arguments, argument_count, results, result_count);
}

static inline kred_status kred_python_workspace_size(const kred_kernel *kernel,
                                                     const kred_array *arguments,
                                                     size_t argument_count,
                                                     const kred_array *results, size_t result_count,
                                                     const kred_options *options, size_t *bytes) {
  return KRED_PYTHON_CALL(workspace_size, kernel, arguments, argument_count, results, result_count,
                          options, bytes);
}

static inline kred_status kred_python_run(const kred_kernel *kernel, const kred_array *arguments,
                                          size_t argument_count, const kred_array *results,
                                          size_t result_count, const kred_options *options) {
  return KRED_PYTHON_CALL(run, kernel, arguments, argument_count, results, result_count, options);
}

#undef KRED_PYTHON_CALL
#undef KRED_PYTHON_NOT_IMPORTED

#define kred_last_error kred_python_last_error
#define kred_version kred_python_version
#define kred_check_abi kred_python_check_abi
#define kred_compile kred_python_compile
#define kred_compile_ir kred_python_compile_ir
#define kred_vjp kred_python_vjp
#define kred_jvp kred_python_jvp
#define kred_with_ranges kred_python_with_ranges
#define kred_release kred_python_release
#define kred_get_ir kred_python_get_ir
#define kred_count_slots kred_python_count_slots
#define kred_describe_argument kred_python_describe_argument
#define kred_describe_result kred_python_describe_result
#define kred_infer kred_python_infer
#define kred_workspace_size kred_python_workspace_size
#define kred_run kred_python_run

#endif /* KRED_PYTHON_FILLS_TABLE */

/* NOLINTEND(readability-identifier-naming, modernize-use-nullptr) */

#ifdef __cplusplus
}
#endif

#endif /* KRED_PYTHON_H */
