"""The elementwise functions, by NumPy's names, each as a formula in a, b and c."""

import math

_LOGADDEXP = f"Where(a == b, a + {math.log(2)}, Maximum(a, b) + Log1p(Exp(-Abs(a - b))))"

FORMULAS = {
    "add": "a + b",
    "subtract": "a - b",
    "multiply": "a * b",
    "divide": "a / b",
    "negative": "-a",
    "power": "Powf(a, b)",
    "floor_divide": "Floor(a / b)",
    "remainder": "Mod(a, b)",
    "absolute": "Abs(a)",
    "arccos": "Acos(a)",
    "arcsin": "Asin(a)",
    "arctan": "Atan(a)",
    "arctan2": "Atan2(a, b)",
    **{name: f"{name.capitalize()}(a)" for name in ("sqrt", "square", "exp", "expm1", "log", "log1p", "erf")},
    **{name: f"{name.capitalize()}(a)" for name in ("sin", "cos", "tanh", "sign", "floor")},
    "minimum": "Minimum(a, b)",
    "maximum": "Maximum(a, b)",
    "tan": "Sin(a) / Cos(a)",
    "sinh": "(Expm1(a) - Expm1(-a)) / 2",
    "cosh": "(Exp(a) + Exp(-a)) / 2",
    "arctanh": "(Log1p(a) - Log1p(-a)) / 2",
    "arccosh": "Log1p(a - 1 + Sqrt(a - 1) * Sqrt(a + 1))",
    "log2": f"Log(a) * {1 / math.log(2)}",
    "log10": f"Log(a) * {1 / math.log(10)}",
    "hypot": "ComplexAbs(Concat(a, b))",
    "logaddexp": f"WithDerivative({_LOGADDEXP}, Tangent(a) * Sigmoid(a - b) + Tangent(b) * Sigmoid(b - a))",
    "ceil": "-Floor(-a)",
    "trunc": "Where(a < 0, -Floor(-a), Floor(a))",
    # Halves go to the even neighbour.
    "rint": "Where(a - Floor(a) == 0.5, 2 * Round(a / 2), Round(a))",
    "less": "a < b",
    "less_equal": "a <= b",
    "greater": "a > b",
    "greater_equal": "a >= b",
    "equal": "a == b",
    "not_equal": "a != b",
    "isnan": "a != a",
    "isinf": "Abs(a) == inf",
    "isfinite": "Abs(a) < inf",
    "logical_and": "a * b",
    "logical_or": "Maximum(a, b)",
    "logical_xor": "a != b",
    "logical_not": "1 - a",
    "where": "Where(a, b, c)",
}


def formula_of(name: str, exponent: object = None) -> str:
    """A small half-integer `exponent` is written out, so that it compiles to products and a root."""
    if name == "power" and isinstance(exponent, (int, float)) and abs(exponent) <= 8 and exponent % 0.5 == 0:
        return f"a ** {exponent:g}"
    return FORMULAS[name]
