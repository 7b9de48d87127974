"""Kernels and inputs for the tests of the linalg form, and its comparison with the JIT."""

import numpy as np

import kred
import stock_mlir

INF, NAN = np.inf, np.nan


def module(arguments, results, body):
    header = ", ".join(f"%{name}: {tensor}" for name, tensor in arguments.items())
    returned = ", ".join(f"%out#{number}" for number in range(len(results)))
    return f"""module attributes {{kred.version = 1}} {{
      func.func @kernel({header}) -> ({", ".join(results)}) {{
        %out:{len(results)} = {body.replace("RESULTS", f"({', '.join(results)})")}
        return {returned} : {", ".join(results)}
      }}
    }}"""


def reducing(reducers, width, keep="i", ranges="", batch=0):
    """A kernel of x + y, or of the exponent e + f and the weight x + y."""
    rows = "?x" * (batch + 1)
    wide, narrow, results, terms = f"tensor<{rows}{width}xf64>", f"tensor<{rows}1xf64>", [], []
    for reducer in reducers:
        kind = reducer.split(",")[0]
        exponential, plain = "exp" in kind or "softmax" in kind, kind.startswith("logsumexp")
        terms += ["%exponent"] * exponential + ["%term"] * (not plain)
        value = narrow if plain else wide
        if "k = 3" in reducer:
            value = f"tensor<{rows}3x{width}xf64>".replace("x1xf", "xf")
        results += [value] * (not kind.startswith("arg")) + [value.replace("f64", "i64")] * ("arg" in kind)
        results += [narrow, narrow if "softmax" in kind else value] * kind.endswith("parts")
    arguments = {"xs": wide, "ys": wide, "es": narrow, "fs": narrow}
    if ranges:
        arguments["blocks"] = f"tensor<{rows}4xi64>"
        ranges += f"(%block = %blocks : {arguments['blocks']})"
    types = ", ".join(f"tensor<{width if term == '%term' else 1}xf64>" for term in terms)
    body = f"""kred.reduce over(i = [?], j = [?], batch = {batch})
        i(%x = %xs : {wide}, %e = %es : {narrow}) j(%y = %ys : {wide}, %f = %fs : {narrow}) {ranges}
        into [{", ".join(f"#kred.reducer<{reducer}, keep = {keep}>" for reducer in reducers)}] -> RESULTS {{
      %term = arith.addf %x, %y : tensor<{width}xf64>
      %exponent = arith.addf %e, %f : tensor<1xf64>
      kred.yield {", ".join(terms)} : {types}
    }}"""
    return kred.compile_mlir(module(arguments, results, body))


def assert_close(found, expected, label=""):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), label
    tolerance = {"float32": 2e-5, "float64": 1e-11, "int64": 0}[found.dtype.name]
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(found, expected, tolerance, tolerance * min(scale, 10), err_msg=label)


def align_shifts(found, expected):
    """The JIT's shift is only within 1 of the greatest exponent, so its totals are moved to ours."""
    for shift in (-8, -5, -2):
        np.testing.assert_allclose(found[shift], expected[shift], rtol=0, atol=1)
        with np.errstate(invalid="ignore"):
            expected[shift + 1] *= np.exp(np.nan_to_num(expected[shift] - found[shift]))
        expected[shift] = found[shift]


def check(calls, dtype=np.float64, **options):
    """Each call is a kernel and its arguments."""
    calls = [(k, [a.astype(dtype) if a.dtype.kind == "f" else a for a in arrays]) for k, arrays in calls]
    run = stock_mlir.run([(kernel.ir(dtype=dtype), arrays) for kernel, arrays in calls], **options)
    for number, ((kernel, arrays), found) in enumerate(zip(calls, run.results, strict=True)):
        expected = kernel(*arrays)
        expected = list(expected) if isinstance(expected, tuple) else [expected]
        if "<weighted_logsumexp_parts" in kernel.ir():
            align_shifts(found, expected)
        for position, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            assert_close(ours, theirs, f"call {number}, result {position} of {kernel!r}")
    return run


def smooth(rng, width, m=4, n=7, batch=()):
    return [rng.uniform(0.1, 1.5, (*batch, *shape)) for shape in ((m, width), (n, width), (m, 1), (n, 1))]


def edgy(rng, width):
    """Sets with ties, signed zeros, infinities and NaN, and some in which all terms are one of those."""
    sets = []
    for pool in ([0, -0.0, 1, 2], [1, 2, 3, NAN], [1, -2, INF, -INF], [0, 1, -INF, NAN, INF], [-INF, 0, 900]):
        x, y, e, f = (rng.choice(pool, shape) for shape in ((5, width), (6, width), (5, 1), (6, 1)))
        x[:4, 0], e[:4, 0] = [0, NAN, INF, -INF], [0, -INF, 0, 1]
        sets.append([x, y, e, f])
    return sets
