// The expansions of the functions that no formula defines. Each returns null after an error.

#ifndef KRED_FORMULA_BUILDERS_BUILDERS_H
#define KRED_FORMULA_BUILDERS_BUILDERS_H

#include "../Functions.h"

namespace kred::builders {

using Expansion = mlir::Value(const Call &);

// Elementwise.cpp
Expansion sign, step, xLogX, sinXDivX, roundDigits;

// Features.cpp
Expansion argMin, argMax, oneHot, weightedSqNorm, bSpline, softDtw, softDtwGradient;

// Tensors.cpp
Expansion permute, tensorDot, kron;

// Complex.cpp
Expansion complexReal, complexImag, complexAbs, realToComplex, imagToComplex, conjugate, complexAdd,
    complexSubtract, complexMultiply, complexDivide, complexScale, complexExp, complexRepeat;

// Calculus.cpp
Expansion gradient, differential, jacobianMatrix, divergence, laplacian, traceOperator,
    adjointOperator, sumOfOperator;

} // namespace kred::builders

#endif // KRED_FORMULA_BUILDERS_BUILDERS_H
