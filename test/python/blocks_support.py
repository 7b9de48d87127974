"""What the tests of arrays in blocks share."""

import dask
import numpy as np

import kred

ALIASES = ["x=Vi(3)", "y=Vj(3)", "b=Vj(1)", "g=Pm(1)"]
PLAIN = ["Sum", "Mean", "Prod", "Min", "Max", "ArgMin", "ArgMax", "Min_ArgMin", "Max_ArgMax", "LogSumExp"]
RANKINGS = ["KMin", "KMax", "ArgKMin", "ArgKMax", "KMin_ArgKMin", "KMax_ArgKMax"]
REDUCERS = {
    **{name: {"reduction": name} for name in PLAIN},
    **{name: {"reduction": name, "k": 4} for name in RANKINGS},
    "weighted LogSumExp": {"reduction": "LogSumExp", "weight": "y"},
    "SumSoftMaxWeight": {"reduction": "SumSoftMaxWeight", "weight": "y"},
}


def kernel_for(name, formula="Exp(-g * SqDist(x, y)) + b", **options):
    return kred.compile(formula, ALIASES, **REDUCERS[name], **options)


def as_tuple(results):
    return tuple(results) if isinstance(results, (tuple, list)) else (results,)


def assert_matches(got, want, tolerance=1e-12, **options):
    """Lazy results have the shapes, the dtypes and the values of one process's."""
    got, want = as_tuple(got), as_tuple(want)
    assert all(dask.is_dask_collection(array) for array in got)
    for lazy, values, expected in zip(got, dask.compute(*got, **options), want, strict=True):
        assert (lazy.shape, lazy.dtype) == (values.shape, values.dtype) == (expected.shape, expected.dtype)
        if expected.dtype == np.int64:
            np.testing.assert_array_equal(values, expected)
        else:
            scale = abs(expected[np.isfinite(expected)]).max(initial=0)
            np.testing.assert_allclose(values, expected, rtol=tolerance, atol=tolerance * scale)
