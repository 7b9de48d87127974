"""Whatever can be read as real numbers gives the result of a clean array. The rest is refused by name."""

import array
import collections

import numpy as np
import pytest

import kred
from kred import Vi, Vj
from support import assert_close, assert_same, clouds, dense_gaussian, gaussian


class Subclass(np.ndarray):
    pass


class Table:
    """Like a data frame: not an array, but convertible to one."""

    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


class ForeignTensor:
    def __dlpack__(self, **options):
        raise BufferError("it needs a gradient")


def field_of_a_packed_record(a):
    records = np.zeros(a.shape, [("flag", np.uint8), ("value", a.dtype)])
    records["value"] = a
    return records["value"]


def by_kernel(x, y, b, g):
    return gaussian()(x, y, b, g)


def by_lazy_tensors(x, y, b, g):
    return (-(Vi(x).sqdist(Vj(y)) * g)).exp() @ b


both_apis = pytest.mark.parametrize("run", [by_kernel, by_lazy_tensors])

FORMS = {
    "Fortran order": np.asfortranarray,
    "strided": lambda a: np.repeat(np.repeat(a, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": lambda a: np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape),
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), a.dtype, offset=1).reshape(a.shape),
    "record field": field_of_a_packed_record,
    "dtype with metadata": lambda a: a.view(np.dtype(a.dtype, metadata={"unit": "m"})),
    "subclass": lambda a: a.view(Subclass),
    "matrix": lambda a: a.view(np.matrix),
    "list of rows": list,
    "memoryview": memoryview,
    "__array__": Table,
}


@both_apis
@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_array_gives_the_same_bits(run, form, dtype):
    x, y, b = clouds(19, 35, dtype=dtype)
    got = run(*map(FORMS[form], (x, y, b)), 0.5)
    assert type(got) is np.ndarray
    assert_same(got, run(x, y, b, 0.5))


@both_apis
def test_nested_lists_and_tuples(run):
    x, y, b = clouds()
    assert_same(run(x.tolist(), tuple(map(tuple, y)), b.tolist(), [0.5]), run(x, y, b, 0.5))
    assert_same(run(x, y, b, array.array("d", [0.5])), run(x, y, b, 0.5))


@both_apis
@pytest.mark.parametrize("kind", [np.float64, np.int16, ">f4"])
def test_broadcast_arrays(run, kind):
    x, _, _ = clouds()
    y, b = np.broadcast_to(np.arange(3).astype(kind), (7, 3)), np.broadcast_to(np.ones((), kind), (7, 1))
    assert_close(run(x, y, b, 0.5), dense_gaussian(x, y, b, 0.5))


def test_converting_a_broadcast_array_does_not_expand_it():
    huge = np.broadcast_to(np.int8(1), (2**40, 3))
    assert gaussian()(np.zeros((0, 3)), huge, huge[:, :1], 1).shape == (0, 1)


@both_apis
@pytest.mark.parametrize(
    ("points", "weights", "scalar", "result"),
    [
        (np.float32, np.float32, float, np.float32),
        (np.float32, np.float32, int, np.float32),
        (np.float32, np.float32, bool, np.float32),
        (np.float32, np.float32, np.float32, np.float32),
        (np.float32, np.float32, np.int8, np.float32),
        (np.float32, np.float32, np.float64, np.float64),
        (np.float32, np.float64, float, np.float64),
        (np.float64, np.float32, np.float32, np.float64),
        (np.float32, np.bool_, float, np.float32),
        (np.float32, np.uint8, float, np.float32),
        (np.float32, np.int64, float, np.float64),
        (np.float16, np.float16, float, np.float32),
        (np.uint8, np.uint8, int, np.float64),
        (np.uint64, np.int32, int, np.float64),
        (np.bool_, np.bool_, bool, np.float64),
        (np.longdouble, np.float32, float, np.float64),
    ],
)
def test_promotion(run, points, weights, scalar, result):
    x, y, b = (np.floor(2 * a) for a in clouds())
    x, y, b = x.astype(points), y.astype(points), b.astype(weights)
    assert_close(run(x, y, b, scalar(1)), dense_gaussian(x, y, b, 1), dtype=result)


def test_python_numbers_alone_are_float64():
    assert_same(kred.compile("p / 3", ["p=Pm(1)"])(1), np.array([[1 / 3]]))
    assert_same((kred.Pm(2**70) + 0).sum(1), np.array([[2.0**70]]))


def cyclic_list():
    items = []
    items.append(items)
    return items


ROWS = np.ones((7, 3))
REFUSED = {
    "masked": (np.ma.masked_array(ROWS, ROWS > 0), TypeError, "is a masked array"),
    "masked, with no mask": (np.ma.masked_array(ROWS), TypeError, "is a masked array"),
    "masked rows": (list(np.ma.masked_array(ROWS)), TypeError, "holds a masked array"),
    "masked element": ([(1.0, 2.0, np.ma.masked)] * 7, TypeError, "holds a masked array"),
    "masked, in a deque": ([collections.deque([1, 2, np.ma.masked])] * 7, TypeError, "holds a masked array"),
    "masked, by __array__": (Table(np.ma.masked_array(ROWS)), TypeError, "is a masked array"),
    "complex": (ROWS + 0j, TypeError, "is complex"),
    "complex list": ([[1j, 2, 3]] * 7, TypeError, "is complex"),
    "object": (ROWS.astype(object), TypeError, "has dtype object"),
    "strings": ([["1", "2", "3"]] * 7, TypeError, "holds strings"),
    "string": ("1.5", TypeError, "holds strings"),
    "None": (None, TypeError, "not objects of type NoneType"),
    "dict": ({"y": ROWS}, TypeError, "not objects of type dict"),
    "dates": (ROWS.astype("datetime64[s]"), TypeError, "has dtype datetime64"),
    "records": (np.zeros((7, 3), "f8,f8"), TypeError, "not a real number type"),
    "ragged": ([[1.0, 2.0, 3.0], [1.0]], ValueError, "is ragged"),
    "cyclic": (cyclic_list(), TypeError, "cannot be read as an array"),
    "longdouble": (ROWS.astype(np.longdouble) / 3, TypeError, "longdouble values that float64 cannot hold"),
    "huge longdouble": (ROWS * np.longdouble("1e4000"), TypeError, "longdouble"),
    "huge integers": ([[2**70, 1, 2]] * 7, TypeError, "integer too large"),
    "refused export": (ForeignTensor(), TypeError, "cannot be read as an array: it needs a gradient"),
    "lazy tensor": (Vj(ROWS), TypeError, "a lazy tensor is not stored"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusal_names_the_argument_and_the_cause(case):
    value, error, words = REFUSED[case]
    x, _, b = clouds()
    with pytest.raises(error, match=f"argument 'y' .*{words}"):
        gaussian()(x, value, b, 0.5)
    if "complex" in case:
        # Lazy tensors take these.
        return
    with pytest.raises(error, match=f"the argument of Vj .*{words}"):
        Vj(value)
    with pytest.raises(error, match=f"the right operand of '@' .*{words}"):
        Vj(b) @ value


def test_a_huge_integer_is_refused():
    with pytest.raises(ValueError, match="'g' is an integer too large"):
        gaussian()(*clouds(), 10**400)
    for operate in (lambda t: t * 10**400), (lambda t: t ** (10**400)):
        with pytest.raises(ValueError, match=r"right operand of '\*+' is an integer too large"):
            operate(Vj(ROWS))


def test_a_masked_array_is_refused_on_either_side_of_an_operator():
    masked = np.ma.masked_array([1.0, 2.0, 3.0], [0, 1, 0])
    with pytest.raises(TypeError, match=r"right operand of '\*' is a masked array"):
        Vj(ROWS) * masked
    with pytest.raises(TypeError, match=r"left operand of '\*' is a masked array"):
        masked * Vj(ROWS)
