/* kred's C API. It is C99, and stable: a program built against this header works with every later
 * libkred.
 *
 * Errors. A function that can fail returns a status, and leaves a message for kred_last_error.
 * Ownership. kred keeps no pointer that it is given, and frees nothing of the caller's. The caller
 * frees each kernel, with kred_release.
 * Threads. Any function may be called from any thread, and many threads may use one kernel at once.
 * A workspace serves one call at a time. */

#ifndef KRED_H
#define KRED_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef KRED_API
#define KRED_API __attribute__((visibility("default")))
#endif

/* NOLINTBEGIN(readability-identifier-naming, modernize-use-nullptr) */

/* Grows by one with each release that adds to this header. */
#define KRED_ABI_VERSION 1

/* A later release may return other values too. */
typedef int kred_status;
enum {
  KRED_OK = 0,
  /* A formula, IR, shape or option is wrong. */
  KRED_BAD_VALUE = 1,
  /* A null pointer, or the wrong number or type of arrays. */
  KRED_BAD_CALL = 2,
  KRED_NO_MEMORY = 3,
  KRED_INTERNAL = 5,
  /* The GPU or its driver cannot be used. */
  KRED_NO_DEVICE = 6,
  KRED_SHORT_WORKSPACE = 7,
  /* The program was built for a newer kred, or for another processor. */
  KRED_UNSUPPORTED = 8
};

/* The message of this thread's last failure, or "". It lasts until the next one. */
KRED_API const char *kred_last_error(void);

/* Such as "0.1.0". */
KRED_API const char *kred_version(void);
/* Pass KRED_ABI_VERSION. It fails if the library is older than that header. */
KRED_API kred_status kred_check_abi(int version);

/* Kernels */

typedef struct kred_kernel kred_kernel;

/* The arguments of Python's kred.compile. Zero is the default of each member after `alias_count`.
 */
typedef struct {
  /* sizeof(kred_formula) */
  size_t size;
  const char *formula;
  /* Such as "x = Vi(3)". They declare the kernel's arguments, in order. */
  const char *const *aliases;
  size_t alias_count;
  /* "Sum" by default. Several, with commas between them, share one sweep. */
  const char *reduction;
  /* For the reductions that keep the k least or greatest terms. */
  int64_t k;
  /* The second formula of LogSumExp and SumSoftMaxWeight. */
  const char *weight;
  /* "block", the default, "kahan" or "float64". */
  const char *accumulate;
  /* Reduce over i, and not over j. */
  int over_i;
  int skip_nan;
} kred_formula;

/* Each of these makes a kernel, or on failure sets it to null. Machine code is compiled, or read
 * from the cache, by the first call that needs it. */
KRED_API kred_status kred_compile(const kred_formula *formula, kred_kernel **kernel);
KRED_API kred_status kred_compile_ir(const char *ir, size_t bytes, kred_kernel **kernel);
/* It takes the arguments, then a cotangent for each result that holds floats. It gives a gradient
 * for each position in `wrt`, with that argument's shape. */
KRED_API kred_status kred_vjp(const kred_kernel *kernel, const size_t *wrt, size_t count,
                              kred_kernel **derivative);
/* It takes the arguments, then a tangent for each position in `wrt`. It gives the tangent of each
 * result that holds floats. */
KRED_API kred_status kred_jvp(const kred_kernel *kernel, const size_t *wrt, size_t count,
                              kred_kernel **derivative);
/* It takes one more argument, in host memory: (..., blocks, 4) of int64, where each row is the
 * first i, the end of i, the first j and the end of j. Only the pairs in those blocks count. */
KRED_API kred_status kred_with_ranges(const kred_kernel *kernel, kred_kernel **restricted);
/* No call may be using it. Null is allowed. */
KRED_API void kred_release(kred_kernel *kernel);

/* The kernel as text that kred_compile_ir takes. It lasts as long as the kernel. */
KRED_API kred_status kred_get_ir(const kred_kernel *kernel, const char **ir);

/* An argument or a result. */
typedef struct {
  /* It may be empty, and lasts as long as the kernel. */
  const char *name;
  /* The arrays with the same number here have the same number of rows; -1 for one with no rows. */
  int64_t axis;
  /* The axes after the batch and the rows: the width, or k and the width. */
  int64_t shape[2];
  int rank;
  /* It holds int64, and not floats. */
  int is_index;
} kred_slot;

KRED_API kred_status kred_count_slots(const kred_kernel *kernel, size_t *arguments,
                                      size_t *results);
KRED_API kred_status kred_describe_argument(const kred_kernel *kernel, size_t position,
                                            kred_slot *slot);
KRED_API kred_status kred_describe_result(const kred_kernel *kernel, size_t position,
                                          kred_slot *slot);

/* Arrays */

enum { KRED_FLOAT32 = 1, KRED_FLOAT64 = 2, KRED_INT64 = 3 };
enum { KRED_MAX_RANK = 8 };

/* Its shape is (batch..., rows, width), or (batch..., width) for a parameter. Batch axes broadcast.
 * All the floats of one call have one dtype. */
typedef struct {
  /* Aligned to its dtype. It may be null if there are no elements. kred writes only to results. */
  void *data;
  int dtype;
  int rank;
  int64_t shape[KRED_MAX_RANK];
  /* In bytes, of any sign; or null for a dense array in row-major order. Results must be dense. */
  const int64_t *strides;
  /* `data` is in the memory of the call's GPU. */
  int on_device;
} kred_array;

static inline kred_array kred_vector(const void *data, int dtype, int64_t width) {
  kred_array array = {NULL, 0, 1, {0}, NULL, 0};
  array.data = (void *)data;
  array.dtype = dtype;
  array.shape[0] = width;
  return array;
}

static inline kred_array kred_matrix(const void *data, int dtype, int64_t rows, int64_t width) {
  kred_array array = kred_vector(data, dtype, rows);
  array.rank = 2;
  array.shape[1] = width;
  return array;
}

/* Calls */

/* A device is the CPU, or KRED_CUDA + n for the GPU number n. */
enum { KRED_CPU = 0, KRED_CUDA = 1 };

/* Zero is the default of each member after `size`. Where options are asked for, null will do. */
typedef struct {
  /* sizeof(kred_options) */
  size_t size;
  int device;
  /* At most this many threads work on a CPU. By default, as many as kred's own pool has. */
  int threads;
  /* The caller's pool, in place of kred's. It must call task(context, n) once for each n below
   * `count`, on any threads, in any order, at once or not; and return when all have. */
  void (*parallel_for)(void *pool, int count, void (*task)(void *context, int n), void *context);
  void *pool;
  /* Working memory, without which kred allocates its own. It is host memory on the CPU, and device
   * memory for results on a GPU. A GPU that computes for the host ignores it. */
  void *workspace;
  size_t workspace_bytes;
  /* For results on a GPU: a CUstream or cudaStream_t of its primary context. With a workspace, the
   * call only queues work there. Without one, it waits for the stream if it has to allocate. */
  void *stream;
} kred_options;

/* Sets the dtype, rank and shape of each result, and leaves the rest. It reads no data. */
KRED_API kred_status kred_infer(const kred_kernel *kernel, const kred_array *arguments,
                                size_t argument_count, kred_array *results, size_t result_count);
/* The workspace that suffices for kred_run with these shapes, strides, ranges and options. It
 * compiles all that such a call may need. It reads the data of ranges alone. With
 * `threads` at 0, the size holds while kred's own count of threads stays the same. */
KRED_API kred_status kred_workspace_size(const kred_kernel *kernel, const kred_array *arguments,
                                         size_t argument_count, const kred_array *results,
                                         size_t result_count, const kred_options *options,
                                         size_t *bytes);
/* A result may overlap nothing else, nor lie between the elements of an argument. The results are
 * all in host memory, or all on the GPU. After a failure they may hold anything. */
KRED_API kred_status kred_run(const kred_kernel *kernel, const kred_array *arguments,
                              size_t argument_count, const kred_array *results, size_t result_count,
                              const kred_options *options);

/* NOLINTEND(readability-identifier-naming, modernize-use-nullptr) */

#ifdef __cplusplus
}
#endif

#endif /* KRED_H */
