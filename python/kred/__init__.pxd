# kred's C API for Cython. kred.h, in the folder kred.get_include(), documents each name.

from libc.stdint cimport int64_t

cdef extern from "kred_python.h" nogil:
    enum:
        KRED_ABI_VERSION

    ctypedef int kred_status
    enum:
        KRED_OK
        KRED_BAD_VALUE
        KRED_BAD_CALL
        KRED_NO_MEMORY
        KRED_INTERNAL
        KRED_NO_DEVICE
        KRED_SHORT_WORKSPACE
        KRED_UNSUPPORTED

    const char *kred_last_error() noexcept
    const char *kred_version() noexcept
    kred_status kred_check_abi(int version) noexcept

    # Kernels

    ctypedef struct kred_kernel

    ctypedef struct kred_formula:
        size_t size
        const char *formula
        const char *const *aliases
        size_t alias_count
        const char *reduction
        int64_t k
        const char *weight
        const char *accumulate
        int over_i
        int skip_nan

    kred_status kred_compile(const kred_formula *formula, kred_kernel **kernel) noexcept
    kred_status kred_compile_ir(const char *ir, size_t bytes, kred_kernel **kernel) noexcept
    kred_status kred_vjp(
        const kred_kernel *kernel, const size_t *wrt, size_t count, kred_kernel **derivative
    ) noexcept
    kred_status kred_jvp(
        const kred_kernel *kernel, const size_t *wrt, size_t count, kred_kernel **derivative
    ) noexcept
    kred_status kred_with_ranges(const kred_kernel *kernel, kred_kernel **restricted) noexcept
    void kred_release(kred_kernel *kernel) noexcept
    kred_status kred_get_ir(const kred_kernel *kernel, const char **ir) noexcept

    ctypedef struct kred_slot:
        const char *name
        int64_t axis
        int64_t shape[2]
        int rank
        int is_index

    kred_status kred_count_slots(const kred_kernel *kernel, size_t *arguments, size_t *results) noexcept
    kred_status kred_describe_argument(const kred_kernel *kernel, size_t position, kred_slot *slot) noexcept
    kred_status kred_describe_result(const kred_kernel *kernel, size_t position, kred_slot *slot) noexcept

    # Arrays

    enum:
        KRED_FLOAT32
        KRED_FLOAT64
        KRED_INT64
        KRED_MAX_RANK

    ctypedef struct kred_array:
        void *data
        int dtype
        int rank
        int64_t shape[8]
        const int64_t *strides
        int on_device

    kred_array kred_vector(const void *data, int dtype, int64_t width) noexcept
    kred_array kred_matrix(const void *data, int dtype, int64_t rows, int64_t width) noexcept

    # Calls

    enum:
        KRED_CPU
        KRED_CUDA

    ctypedef struct kred_options:
        size_t size
        int device
        int threads
        void (*parallel_for)(
            void *pool, int count, void (*task)(void *context, int n) noexcept nogil, void *context
        ) noexcept nogil
        void *pool
        void *workspace
        size_t workspace_bytes
        void *stream

    kred_status kred_infer(
        const kred_kernel *kernel, const kred_array *arguments, size_t argument_count,
        kred_array *results, size_t result_count,
    ) noexcept
    kred_status kred_workspace_size(
        const kred_kernel *kernel, const kred_array *arguments, size_t argument_count,
        const kred_array *results, size_t result_count, const kred_options *options, size_t *bytes,
    ) noexcept
    kred_status kred_run(
        const kred_kernel *kernel, const kred_array *arguments, size_t argument_count,
        const kred_array *results, size_t result_count, const kred_options *options,
    ) noexcept

# These two need the GIL, and raise.
cdef extern from "kred_python.h":
    int kred_import() except -1
    const kred_kernel *kred_borrow(object kernel) except NULL
