# cython: language_level=3
"""Uses every function of kred's .pxd. It leaves kred_import to the tests."""

from libc.stdlib cimport free, malloc
from libc.string cimport memset, strlen

cimport kred as c

cdef extern from *:
    """const char *version_from_another_file(void);"""
    const char *version_from_another_file()


def start():
    c.kred_import()


def versions():
    return c.kred_version().decode(), version_from_another_file().decode()


def ir_of(kernel):
    cdef const char *ir
    check(c.kred_get_ir(c.kred_borrow(kernel), &ir))
    return ir.decode()


def call_with_nothing():
    """Every status, whether any kernel is left set, and the last message."""
    cdef c.kred_kernel *made[5]
    cdef c.kred_status statuses[13]
    memset(made, 1, sizeof(made))
    with nogil:
        statuses[0] = c.kred_check_abi(c.KRED_ABI_VERSION)
        statuses[1] = c.kred_compile(NULL, &made[0])
        statuses[2] = c.kred_compile_ir(NULL, 0, &made[1])
        statuses[3] = c.kred_vjp(NULL, NULL, 0, &made[2])
        statuses[4] = c.kred_jvp(NULL, NULL, 0, &made[3])
        statuses[5] = c.kred_with_ranges(NULL, &made[4])
        statuses[6] = c.kred_get_ir(NULL, NULL)
        statuses[7] = c.kred_count_slots(NULL, NULL, NULL)
        statuses[8] = c.kred_describe_argument(NULL, 0, NULL)
        statuses[9] = c.kred_describe_result(NULL, 0, NULL)
        statuses[10] = c.kred_infer(NULL, NULL, 0, NULL, 0)
        statuses[11] = c.kred_workspace_size(NULL, NULL, 0, NULL, 0, NULL, NULL)
        statuses[12] = c.kred_run(NULL, NULL, 0, NULL, 0, NULL)
        c.kred_release(NULL)
    return statuses, any([made[n] != NULL for n in range(5)]), c.kred_last_error().decode()


cdef check(c.kred_status status):
    if status != c.KRED_OK:
        raise RuntimeError(c.kred_last_error().decode())


cdef void in_turn(void *pool, int count, void (*task)(void *, int) noexcept nogil, void *context) noexcept nogil:
    cdef int n
    for n in range(count):
        task(context, n)


cdef double run(const c.kred_kernel *kernel, const c.kred_array *arguments) except? -1:
    cdef double value = 0
    cdef size_t count, results
    cdef c.kred_array result = c.kred_vector(&value, 0, 0)
    cdef c.kred_options options
    memset(&options, 0, sizeof(options))
    options.size = sizeof(options)
    options.parallel_for = in_turn
    check(c.kred_count_slots(kernel, &count, &results))
    check(c.kred_infer(kernel, arguments, count, &result, results))
    check(c.kred_workspace_size(kernel, arguments, count, &result, 1, &options, &options.workspace_bytes))
    options.workspace = malloc(options.workspace_bytes)
    status = c.kred_run(kernel, arguments, count, &result, 1, &options)
    free(options.workspace)
    check(status)
    return value


def tour():
    """For the sum of x * x * y, with x = 3 and y = (1, 10): the slots, then what each kernel gives."""
    cdef const char *aliases[2]
    aliases[:] = [b"x=Vi(1)", b"y=Vj(1)"]
    cdef c.kred_formula formula
    memset(&formula, 0, sizeof(formula))
    formula.size, formula.formula, formula.alias_count = sizeof(formula), b"x * x * y", 2
    formula.aliases = aliases

    cdef c.kred_kernel *kernels[5]
    cdef const char *ir
    cdef size_t wrt = 0
    cdef c.kred_slot argument, result
    check(c.kred_compile(&formula, &kernels[0]))
    check(c.kred_get_ir(kernels[0], &ir))
    check(c.kred_compile_ir(ir, strlen(ir), &kernels[1]))
    check(c.kred_vjp(kernels[0], &wrt, 1, &kernels[2]))
    check(c.kred_jvp(kernels[0], &wrt, 1, &kernels[3]))
    check(c.kred_with_ranges(kernels[0], &kernels[4]))
    check(c.kred_describe_argument(kernels[0], 1, &argument))
    check(c.kred_describe_result(kernels[0], 0, &result))

    cdef double x = 3, seed = 0.5
    cdef double[2] y = [1, 10]
    cdef long[4] block = [0, 1, 1, 2]
    cdef c.kred_array arguments[3]
    arguments[0] = c.kred_matrix(&x, c.KRED_FLOAT64, 1, 1)
    arguments[1] = c.kred_matrix(y, c.KRED_FLOAT64, 2, 1)
    arguments[2] = c.kred_matrix(&seed, c.KRED_FLOAT64, 1, 1)
    found = [argument.name.decode(), result.shape[0], *[run(kernels[n], arguments) for n in range(4)]]
    arguments[2] = c.kred_matrix(block, c.KRED_INT64, 1, 4)
    found.append(run(kernels[4], arguments))
    for n in range(5):
        c.kred_release(kernels[n])
    return found
