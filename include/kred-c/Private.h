/* The part of libkred's C API that serves only modules built with the same libkred.
 *
 * Every function may be called from any thread. One that can fail returns a code, and leaves a
 * message for kred_private_get_error. */

#ifndef KRED_C_PRIVATE_H
#define KRED_C_PRIVATE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)
/* NOLINTBEGIN(readability-identifier-naming) */

typedef enum {
  KRED_PRIVATE_OK,
  KRED_PRIVATE_BAD_VALUE,
  KRED_PRIVATE_BAD_CALL,
  KRED_PRIVATE_NO_MEMORY,
  KRED_PRIVATE_INTERRUPTED,
  KRED_PRIVATE_INTERNAL,
  /* The GPU or its driver cannot be used. */
  KRED_PRIVATE_NO_DEVICE,
  /* These two come only from the calls of kred.h. */
  KRED_PRIVATE_SHORT_WORKSPACE,
  KRED_PRIVATE_UNSUPPORTED
} kred_private_code;

enum { KRED_PRIVATE_MAX_RANK = 32 };

typedef struct kred_private_kernel kred_private_kernel;

typedef struct {
  const char *data;
  size_t size;
} kred_private_text;

/* Floats, or int64 if `is_index` is set, aligned to their size. Strides are in bytes, and may be
 * negative or zero. */
typedef struct {
  const void *data;
  int rank;
  const int64_t *shape;
  const int64_t *strides;
  int is_index;
  /* The data is in the memory of the call's GPU. The shape and the strides never are. */
  int on_device;
} kred_private_array;

/* A slow call runs `should_stop` on its own thread many times a second. `progress` is from 0 to 1,
 * or negative while compiling. Where a poll is asked for, null will do. */
typedef struct {
  int (*should_stop)(void *context, double progress);
  void *context;
} kred_private_poll;

/* A host's wishes for one call. Where they are asked for, null will do. */
typedef struct {
  /* 0 for kred's own count. */
  int count;
  /* OpenMP's GOMP_parallel, whose threads then do the work; or null for kred's own. */
  void (*team)(void (*body)(void *), void *context, unsigned count, unsigned flags);
} kred_private_threads;

/* Where a call runs on a GPU. */
typedef struct {
  int ordinal;
  /* A CUstream of the device's primary context. */
  void *stream;
  /* Gives device memory, aligned to 256 bytes, for work on `stream`; or null if there is none. It
   * is called at most once, and the caller may free the memory, in stream order, on return.
   *
   * If `allocate` is null, the results are in host memory, a null `stream` is the thread's own,
   * and the call waits for the GPU. */
  void *(*allocate)(void *context, size_t bytes);
  void *context;
} kred_private_device;

typedef struct {
  const int64_t *positions;
  size_t count;
} kred_private_positions;

typedef struct {
  kred_private_text formula;
  const kred_private_text *aliases;
  size_t alias_count;
  const kred_private_text *reductions;
  size_t reduction_count;
  int64_t axis;
  /* 0 for none. */
  int64_t k;
  /* Null data for none. */
  kred_private_text weight;
  int skip_nan;
  kred_private_text accumulate;
} kred_private_formula;

/* As kred::GridFormula::Operand. */
typedef struct {
  kred_private_text name;
  int64_t rank, width;
  int whole;
} kred_private_grid_operand;

/* This text, and any other that a function gives, lasts until the thread's next call. */
kred_private_text kred_private_get_error(void);

kred_private_code kred_private_from_formula(const kred_private_formula *formula,
                                            const kred_private_poll *poll,
                                            kred_private_kernel **kernel);
kred_private_code kred_private_from_grid(kred_private_text formula, int64_t rank, int64_t planes,
                                         const kred_private_grid_operand *operands, size_t count,
                                         const kred_private_poll *poll,
                                         kred_private_kernel **kernel);
kred_private_code kred_private_from_ir(kred_private_text ir, const kred_private_poll *poll,
                                       kred_private_kernel **kernel);
/* The options are those of the pass kred-differentiate. */
kred_private_code kred_private_derive(const kred_private_kernel *kernel, kred_private_text mode,
                                      kred_private_positions wrt, kred_private_positions outputs,
                                      const kred_private_poll *poll,
                                      kred_private_kernel **derivative);
/* The kernel that takes ranges as one more argument. They are always in host memory. */
kred_private_code kred_private_add_ranges(const kred_private_kernel *kernel,
                                          const kred_private_poll *poll,
                                          kred_private_kernel **restricted);
kred_private_code kred_private_set_tolerance(const kred_private_kernel *kernel, double tolerance,
                                             const kred_private_poll *poll,
                                             kred_private_kernel **tolerant);
void kred_private_release(kred_private_kernel *kernel);

kred_private_text kred_private_get_source(const kred_private_kernel *kernel);
/* As JSON. */
kred_private_text kred_private_get_signature(const kred_private_kernel *kernel);
size_t kred_private_count_results(const kred_private_kernel *kernel);
/* Whether there is such an argument, and it is an index. */
int kred_private_takes_index(const kred_private_kernel *kernel, size_t position);

/* `float_bytes` is 4 or 8. An empty target is the current one. */
kred_private_code kred_private_print(const kred_private_kernel *kernel, kred_private_text stage,
                                     int float_bytes, kred_private_text target,
                                     kred_private_text schedule, const kred_private_poll *poll,
                                     kred_private_text *text);
kred_private_code kred_private_explain(const kred_private_kernel *kernel, int float_bytes,
                                       const kred_private_poll *poll, kred_private_text *text);

/* An object file for libkred_rt.a, with the functions NAME_infer, NAME_workspace_size, NAME_run and
 * NAME_error for each of `names`, which must be C identifiers. */
kred_private_code kred_private_compile_ahead(const kred_private_kernel *const *kernels,
                                             const kred_private_text *names, size_t count,
                                             int float_bytes, const kred_private_text *targets,
                                             size_t target_count, kred_private_text *object);

typedef struct {
  /* The elements are int64 if this is set, and floats otherwise. */
  int is_index;
  int rank;
  int64_t shape[KRED_PRIVATE_MAX_RANK];
} kred_private_result;

/* Checks a call, and describes each result. */
kred_private_code kred_private_infer(const kred_private_kernel *kernel, int float_bytes,
                                     const kred_private_array *arguments, size_t count,
                                     kred_private_result *results);
/* The results are dense arrays, as kred_private_infer describes, that overlap no argument. */
kred_private_code kred_private_run(const kred_private_kernel *kernel, int float_bytes,
                                   const kred_private_array *arguments, size_t count,
                                   void *const *results, const kred_private_threads *threads,
                                   const kred_private_poll *poll);
/* The same on a GPU. With an allocator, the results are in device memory, and the call only queues
 * work. Its arguments in host memory, which should be small, are read before it returns. */
kred_private_code kred_private_run_on_device(const kred_private_kernel *kernel, int float_bytes,
                                             const kred_private_array *arguments, size_t count,
                                             void *const *results,
                                             const kred_private_device *device,
                                             const kred_private_poll *poll);
/* Loads the CUDA driver. As JSON: {"driver": 12040, "devices": [{"name", "arch": 90, "memory",
 * "multiprocessors", "supported"}]}. */
kred_private_code kred_private_get_devices(kred_private_text *text);

/* As JSON: the formula language's tables; the build, the host and the cache. */
kred_private_text kred_private_get_language(void);
kred_private_code kred_private_get_info(kred_private_text *text);
/* The variants that this process has compiled, and has loaded from disk. */
void kred_private_get_statistics(int64_t *compiled, int64_t *loaded);
kred_private_code kred_private_clear_cache(void);

kred_private_code kred_private_get_num_threads(int *count);
kred_private_code kred_private_set_num_threads(int64_t count);
/* An empty name restores the default. */
kred_private_code kred_private_set_target(kred_private_text name);
kred_private_code kred_private_set_schedule(kred_private_text name);

/* NOLINTEND(readability-identifier-naming) */
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* KRED_C_PRIVATE_H */
