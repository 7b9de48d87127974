# cython: language_level=3, boundscheck=False
"""Log-likelihoods under a mixture of Gaussians with diagonal covariances, on a CPU or a GPU."""

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memset

from kred cimport (
    KRED_CPU, KRED_CUDA, KRED_FLOAT64, KRED_OK, kred_array, kred_borrow, kred_import, kred_kernel,
    kred_last_error, kred_matrix, kred_options, kred_run, kred_status,
)

import math

import numpy as np

import kred

kred_import()

FORMULA = f"Log(w) - Sum(Log(s) + {math.log(2 * math.pi) / 2}) - SqNorm2((x - m) / s) / 2"


cdef struct Model:
    const kred_kernel *kernel
    int64_t components, width
    const double *weights
    const double *means
    const double *deviations


cdef kred_status log_likelihoods(
    const Model *model, const double *points, int64_t count, double *out, int device, bint on_device
) noexcept nogil:
    """`device` is KRED_CPU or KRED_CUDA. `points` and `out` are host pointers, unless `on_device`."""
    cdef kred_array arguments[4]
    arguments[0] = kred_matrix(points, KRED_FLOAT64, count, model.width)
    arguments[1] = kred_matrix(model.weights, KRED_FLOAT64, model.components, 1)
    arguments[2] = kred_matrix(model.means, KRED_FLOAT64, model.components, model.width)
    arguments[3] = kred_matrix(model.deviations, KRED_FLOAT64, model.components, model.width)
    cdef kred_array result = kred_matrix(out, KRED_FLOAT64, count, 1)
    arguments[0].on_device = result.on_device = on_device

    cdef kred_options options
    memset(&options, 0, sizeof(options))
    options.size = sizeof(options)
    options.device = device
    return kred_run(model.kernel, arguments, 4, &result, 1, &options)


cdef class Mixture:
    """`weights` has the shape (components,). `means` and `deviations` have (components, width)."""

    cdef Model model
    # What the model points into.
    cdef object owners

    def __cinit__(self, const double[::1] weights, const double[:, ::1] means, const double[:, ::1] deviations):
        components, width = means.shape[0], means.shape[1]
        if (weights.shape[0], deviations.shape[0], deviations.shape[1]) != (components, components, width):
            raise ValueError("weights, means and deviations must describe the same components")
        aliases = [f"x=Vi({width})", "w=Vj(1)", f"m=Vj({width})", f"s=Vj({width})"]
        kernel = kred.compile(FORMULA, aliases, "LogSumExp")
        self.owners = kernel, weights, means, deviations
        self.model = Model(kred_borrow(kernel), components, width, &weights[0], &means[0, 0], &deviations[0, 0])

    def score(self, const double[:, ::1] points not None, bint gpu=False):
        """The log-likelihood of each point."""
        if points.shape[1] != self.model.width:
            raise ValueError(f"points must have {self.model.width} columns, not {points.shape[1]}")
        scores = np.empty(points.shape[0])
        cdef double[::1] out = scores
        self.run(&points[0, 0], points.shape[0], &out[0], KRED_CUDA if gpu else KRED_CPU, False)
        return scores

    def score_on_gpu(self, uintptr_t points, int64_t count, uintptr_t out):
        """The same for addresses in the GPU's memory, such as CuPy's `array.data.ptr`, on the default stream."""
        self.run(<const double *>points, count, <double *>out, KRED_CUDA, True)

    cdef run(self, const double *points, int64_t count, double *out, int device, bint on_device):
        cdef kred_status status
        with nogil:
            status = log_likelihoods(&self.model, points, count, out, device, on_device)
        if status != KRED_OK:
            raise RuntimeError(kred_last_error().decode())
