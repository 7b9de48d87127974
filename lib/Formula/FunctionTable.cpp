// Every function of the formula language is one row here.

#include "Builders/Builders.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace kred;
using namespace kred::builders;
using Is = arith::CmpFPredicate;

namespace {

template <typename Op> Value unary(const Call &c) { return c.apply<Op>(c[0]); }
template <typename Op> Value binary(const Call &c) { return c.apply<Op>(c[0], c[1]); }
template <Is Predicate> Value comparison(const Call &c) { return c.compare(c[0], Predicate, c[1]); }
Value power(const Call &c) { return c.power(c[0], c[1]); }

/// The rule may have width 1, but does not widen the value.
template <typename Op> Value withRule(const Call &c) {
  return c.apply<Op>(c[0], c.broadcast(c[1], getWidth(c[0])));
}

Value looseSqDist(const Call &c) {
  Value distance = binary<SqDistOp>(c);
  if (auto op = distance ? distance.getDefiningOp<SqDistOp>() : nullptr)
    op.setLoose(true);
  return distance;
}

/// WeightedSqNorm, for a weight whose width is that of x to this power.
template <int Power> Value sqNormOfKind(const Call &c) {
  int64_t expected = 1;
  for (int factor = 0; factor < Power; ++factor)
    expected *= getWidth(c[1]);
  return c.hasWidth(0, expected) ? weightedSqNorm(c) : Value();
}

// clang-format off
constexpr Function kConstants[] = {
  {"IntCst", "int n", "The integer n.", "n"},
  {"IntInv", "int n", "The inverse of n.", "1 / n"},
  {"RatCst", "int p, int q", "The fraction p / q.", "p / q"},
  {"Zero", "int width", "A vector of zeros.", "SumT(0, width)"},
  {"Iota", "int width", "The vector 0, 1, 2...", "",
   [](const Call &c) { return c.type(c.integer(0)) ? c.create<IotaOp>(c.type(c.integer(0))) : Value(); }},
};

constexpr Function kArithmetic[] = {
  {"Add", "x, y", "The sum.", "x + y"},
  {"Subtract", "x, y", "The difference.", "x - y"},
  {"Mult", "x, y", "The product.", "x * y"},
  {"Divide", "x, y", "The quotient.", "x / y"},
  {"Minus", "x", "The negation.", "-x"},
  {"Square", "x", "The square.", "x * x"},
  {"Inv", "x", "The inverse.", "1 / x"},
  {"Pow", "x, int n", "x to an integer power.", "", power},
  {"Powf", "x, y", "x to the power y. A literal y such as 1.5 goes through Sqrt, and follows it at -0 and -inf.", "", power},
  {"Sqrt", "x", "The square root.", "", unary<math::SqrtOp>},
  {"Rsqrt", "x", "1 / Sqrt(x), but 0 at 0.", "", unary<RsqrtOp>},
};

constexpr Function kTranscendental[] = {
  {"Exp", "x", "The exponential.", "", unary<math::ExpOp>},
  {"Expm1", "x", "Exp(x) - 1, accurate near 0.", "", unary<math::ExpM1Op>},
  {"Log", "x", "The natural logarithm.", "", unary<math::LogOp>},
  {"Log1p", "x", "Log(1 + x), accurate near 0.", "", unary<math::Log1pOp>},
  {"XLogX", "x", "x * Log(x), and 0 at 0.", "", xLogX},
  {"Sin", "x", "The sine.", "", unary<math::SinOp>},
  {"Cos", "x", "The cosine.", "", unary<math::CosOp>},
  {"SinXDivX", "x", "Sin(x) / x, and 1 at 0.", "", sinXDivX},
  {"Asin", "x", "The arcsine.", "", unary<math::AsinOp>},
  {"Acos", "x", "The arccosine.", "", unary<math::AcosOp>},
  {"Atan", "x", "The arctangent.", "", unary<math::AtanOp>},
  {"Atan2", "y, x", "The angle of the point (x, y).", "", binary<math::Atan2Op>},
  {"Tanh", "x", "The hyperbolic tangent.", "", unary<math::TanhOp>},
  {"Erf", "x", "The error function.", "", unary<math::ErfOp>},
  {"Sigmoid", "x", "The logistic function.", "s = 1 / (1 + Exp(-x)); WithDerivative(s, Tangent(x) * (s * (1 - s)))"},
  {"Softplus", "x", "Log(1 + Exp(x)), without overflow.", "WithDerivative(Maximum(0, x) + Log1p(Exp(Minimum(x, -x))), Tangent(x) * Sigmoid(x))"},
};

constexpr Function kPiecewise[] = {
  {"Abs", "x", "The absolute value.", "", unary<math::AbsFOp>},
  {"Sign", "x", "-1, 0 or 1; NaN stays NaN.", "", sign},
  {"Step", "x", "0 below 0, and 1 from 0 on; NaN stays NaN.", "", step},
  {"ReLU", "x", "The positive part.", "Maximum(x, 0)"},
  {"Minimum", "x, y", "The lesser, or NaN if either is NaN.", "", binary<arith::MinimumFOp>},
  {"Maximum", "x, y", "The greater, or NaN if either is NaN.", "", binary<arith::MaximumFOp>},
  {"Clamp", "x, low, high", "x, kept between two bounds.", "Minimum(Maximum(x, low), high)"},
  {"ClampInt", "x, int low, int high", "x, kept between two integers.", "Clamp(x, low, high)"},
  {"DiffClampInt", "x, int low, int high", "1 on the closed interval, else 0.", "(low <= x) * (x <= high)"},
  {"Floor", "x", "The greatest integer not above x.", "", unary<math::FloorOp>},
  {"Round", "x, int digits = 0", "x to that many decimals; halves go away from 0.", "", roundDigits},
  {"Mod", "x, n, offset = 0", "x modulo n, from the offset on.", "x - n * Floor((x - offset) / n)"},
  {"IfElse", "c, a, b", "a where c >= 0, else b. So a comparison, being 0 or 1, always picks a.", "",
   [](const Call &c) { return c.choose(c[0], Is::OGE, c.constant(0), c[1], c[2]); }},
  {"Where", "c, a, b", "a where c is not 0, else b. So c may be a comparison.", "",
   [](const Call &c) { return c.choose(c[0], Is::UNE, c.constant(0), c[1], c[2]); }},
  {"Equal", "x, y", "1 where x == y, else 0.", "", comparison<Is::OEQ>},
  {"NotEqual", "x, y", "1 where x != y, else 0.", "", comparison<Is::UNE>},
  {"LessThan", "x, y", "1 where x < y, else 0.", "", comparison<Is::OLT>},
  {"LessOrEqual", "x, y", "1 where x <= y, else 0.", "", comparison<Is::OLE>},
};

constexpr Function kFeatures[] = {
  {"Sum", "x", "The sum of the features.", "", unary<SumOp>},
  {"Min", "x", "The least feature.", "", unary<MinOp>},
  {"Max", "x", "The greatest feature.", "", unary<MaxOp>},
  {"ArgMin", "x", "The position of the first least feature, as a float.", "", argMin},
  {"ArgMax", "x", "The position of the first greatest feature, as a float.", "", argMax},
  {"SumT", "x, int width", "x, of width 1, repeated.", "",
   [](const Call &c) { return c.hasWidth(0, 1) ? c.broadcast(c[0], c.integer(1)) : Value(); }},
  {"Elem", "x, int position", "One feature.", "Extract(x, position, 1)"},
  {"ElemT", "x, int width, int position", "x, of width 1, among zeros.", "ExtractT(SumT(x, 1), position, width)"},
  {"Extract", "x, int start, int length", "Consecutive features.", "",
   [](const Call &c) { return c.extract(c[0], c.integer(1), c.integer(2)); }},
  {"ExtractT", "x, int start, int width", "x among zeros.", "",
   [](const Call &c) { return c.embed(c[0], c.integer(1), c.integer(2)); }},
  {"Concat", "x, y", "x, then y.", "", [](const Call &c) { return c.concat({c[0], c[1]}); }},
  {"OneHot", "x, int width", "1 at the position nearest to x, if there is one, and 0 elsewhere.", "", oneHot},
  {"Permute", "x, list shape, list axes", "numpy.transpose of a row-major array of that shape.", "", permute},
};

constexpr Function kLinearAlgebra[] = {
  {"Scalprod", "x, y", "The dot product.", "", binary<DotOp>},
  {"SqDist", "x, y", "The squared Euclidean distance.", "", binary<SqDistOp>},
  {"FastSqDist", "x, y", "SqDist, which a CPU may expand into dot products without checking for cancellation.", "", looseSqDist},
  {"SqNorm2", "x", "The squared Euclidean norm.", "Scalprod(x, x)"},
  {"Norm2", "x", "The Euclidean norm.", "Sqrt(SqNorm2(x))"},
  {"Normalize", "x", "x over its norm, and 0 at 0.", "x * Rsqrt(SqNorm2(x))"},
  {"WeightedSqNorm", "S, x", "The quadratic form of a number, a diagonal or a matrix, told by its width.", "", weightedSqNorm},
  {"WeightedSqDist", "S, x, y", "The same form, of a difference.", "WeightedSqNorm(S, x - y)"},
  {"SqNormIso", "S, x", "WeightedSqNorm with a number.", "", sqNormOfKind<0>},
  {"SqNormDiag", "S, x", "WeightedSqNorm with a diagonal.", "", sqNormOfKind<1>},
  {"SymSqNorm", "S, x", "WeightedSqNorm with a matrix.", "", sqNormOfKind<2>},
  {"MatVecMult", "A, v", "A row-major matrix times a vector.", "",
   [](const Call &c) { return c.contract(c[0], c[1], getWidth(c[1])); }},
  {"VecMatMult", "v, A", "A vector times a row-major matrix.", "",
   [](const Call &c) { return c.contract(c[0], c[1], getWidth(c[0])); }},
  {"TensorProd", "x, y", "The outer product, row-major.", "",
   [](const Call &c) { return c.contract(c[0], c[1], 1); }},
  {"TensorDot", "a, b, list shapeA, list shapeB, list axesA, list axesB, list order = None", "numpy.tensordot of row-major arrays. Axis k of the result then moves to position order[k].", "", tensorDot},
  {"Kron", "a, b, list shapeA, list shapeB", "numpy.kron of row-major arrays of one rank.", "", kron},
};

constexpr Function kSeries[] = {
  {"BSpline", "knots, x, int degree", "The B-splines of that degree at the number x: as many as the knots, less degree + 1. The knots ascend, and each span leaves out its right end.", "", bSpline},
  {"SoftDTW_SqDist", "x, y, gamma", "The soft dynamic time warping of two series of numbers, with squared differences as costs. gamma = 0 gives the plain warping, and a negative gamma NaN.", "", softDtw},
  {"GradSoftDTW_SqDist", "x, y, gamma", "Its gradient in x, then in y, then in gamma. It has no derivative.", "", softDtwGradient},
};

constexpr Function kComplex[] = {
  {"ComplexReal", "z", "The real parts.", "", complexReal},
  {"ComplexImag", "z", "The imaginary parts.", "", complexImag},
  {"ComplexAbs", "z", "The moduli, without overflow. The gradient at 0 is 0.", "", complexAbs},
  {"ComplexSquareAbs", "z", "The squared moduli.", "Square(ComplexReal(z)) + Square(ComplexImag(z))"},
  {"ComplexAngle", "z", "The arguments, from -π to π.", "Atan2(ComplexImag(z), ComplexReal(z))"},
  {"Real2Complex", "x", "x + 0i.", "", realToComplex},
  {"Imag2Complex", "x", "0 + xi.", "", imagToComplex},
  {"Conj", "z", "The conjugates.", "", conjugate},
  {"ComplexAdd", "z, w", "The sum.", "", complexAdd},
  {"ComplexSubtract", "z, w", "The difference.", "", complexSubtract},
  {"ComplexMult", "z, w", "The product.", "", complexMultiply},
  {"ComplexDivide", "z, w", "The quotient. w is scaled first, so its square need not be in range.", "", complexDivide},
  {"ComplexRealScal", "r, z", "z times a real r, which is one number or one for each of z's. A single number may also come second.", "", complexScale},
  {"ComplexExp", "z", "The exponential.", "", complexExp},
  {"ComplexExp1j", "x", "The exponential of xi.", "ComplexExp(Imag2Complex(x))"},
  {"ComplexSum", "z", "The sum of the numbers, of width 2.", "Concat(Sum(ComplexReal(z)), Sum(ComplexImag(z)))"},
  {"ComplexSumT", "z, int width", "z, of width 2, repeated to that width.", "", complexRepeat},
};

constexpr Function kCalculus[] = {
  {"Grad", "f, var v, e = None", "e times the Jacobian of f in v: the gradient of e | f, with e held constant. It has the width of v.", "", gradient},
  {"Diff", "f, var v, u", "The Jacobian times u: the derivative of f as v moves along u.", "", differential},
  {"GradMatrix", "f, var v", "The Jacobian, row-major: row k is the gradient of feature k.", "", jacobianMatrix},
  {"Divergence", "f, var v", "The trace of the Jacobian, for an f of v's width.", "", divergence},
  {"Laplacian", "f, var v", "The trace of the Hessian, for an f of width 1.", "", laplacian},
  {"TraceOperator", "f, var v, w = 1", "The trace of diag(w) M, for f = M v. An f of width 1 is repeated.", "", traceOperator},
  {"AdjointOperator", "f, var v, u", "The transpose of M times u, for f = M v.", "", adjointOperator},
  {"SumLinOperator", "f, var v, left = 1, right = 1", "The sum of the entries of diag(left) M diag(right), for f = M v.", "", sumOfOperator},
  {"Factorize", "f, g", "f. The compiler finds shared terms such as g by itself.", "f"},
  {"AutoFactorize", "f", "The same.", "f"},
};

constexpr Function kDerivatives[] = {
  {"StopGradient", "x", "x, with a derivative of zero.", "", unary<StopGradientOp>},
  {"WithDerivative", "f, df", "f, with the tangent df: a formula that is linear in calls of Tangent.", "", withRule<WithDerivativeOp>},
  {"Tangent", "x", "The tangent of x, inside the df of a WithDerivative.", "", unary<TangentOp>},
  {"WithCotangent", "x, g", "x. In reverse mode, g replaces its cotangent for each pair.", "", withRule<WithCotangentOp>},
  {"Cotangent", "x", "The cotangent that arrives at x, inside the g of its WithCotangent.", "", unary<CotangentOp>},
};
// clang-format on

constexpr FunctionGroup kGroups[] = {
    {"Constants", kConstants},
    {"Arithmetic", kArithmetic},
    {"Transcendental", kTranscendental},
    {"Piecewise", kPiecewise},
    {"Across features", kFeatures},
    {"Linear algebra", kLinearAlgebra},
    {"Splines and series", kSeries},
    {"Complex numbers", kComplex},
    {"Calculus", kCalculus},
    {"Derivative rules", kDerivatives},
};

} // namespace

ArrayRef<FunctionGroup> kred::getFunctionTable() { return kGroups; }
