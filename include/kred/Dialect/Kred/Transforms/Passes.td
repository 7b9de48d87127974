// Passes from the kred dialect to itself.

#ifndef KRED_TRANSFORMS_PASSES_TD
#define KRED_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def VerifyKernel : Pass<"kred-verify-kernel", "::mlir::ModuleOp"> {
  let summary = "Check that a module is a kernel's source IR";
  let description = [{
    Source IR is what users store, so it draws on a fixed list of ops:

    - the module has `kred.version`, and one function that holds only `kred.reduce` ops;
    - the only extra attributes are those that the dialect lists, and `kred.exact` on constants;
    - a formula holds kred's ops, other than `assume_normal`, and its derivative rules are sound;
    - from `arith`: `constant addf subf mulf divf negf minimumf maximumf cmpf select andi ori xori
      sitofp`;
    - from `math`: `absf floor round sqrt fma exp exp2 expm1 log log1p powf sin cos asin acos atan
      atan2 tanh erf`.
  }];
}

def SetPrecision : Pass<"kred-set-precision", "::mlir::ModuleOp"> {
  let summary = "Give every float of a kernel one type";
  let description = [{
    With `keep-exact`, a constant that loses digits keeps them in the attribute `kred.exact`. Going
    back to 64 bits restores them, unless the constant was edited meanwhile.
  }];
  let options = [
    Option<"bits", "bits", "unsigned", "32", "32 or 64">,
    Option<"keepExact", "keep-exact", "bool", "false", "Record the digits that constants lose">
  ];
}

def Differentiate : Pass<"kred-differentiate", "::mlir::func::FuncOp"> {
  let summary = "Replace a kernel by a derivative, which is source IR again";
  let description = [{
    | Mode | Takes the arguments, and then | Gives |
    |---|---|---|
    | `vjp` | a cotangent for each of `outputs` | a gradient for each of `wrt` |
    | `adjoint` | the same, but each of `wrt` is an `i64` array of width 0 | the same, with all the batch axes. The kernel must be linear in `wrt` |
    | `jvp` | a tangent for each of `wrt` | a tangent for each of `outputs` |
    | `forward` | nothing | the results, then residuals |
    | `backward` | the saved results, and cotangents | as `vjp` |
    | `tangent` | the saved results, and tangents | as `jvp` |

    The last two are for a kernel that `forward` gave, which marks with `kred.saved` the results
    that they take.

    Each op has one rule, which gives its tangent, and reverse mode transposes that. All gradients of
    one `kred.reduce` come from one more. Those of a min, a max or a k-min gather the winners and
    scatter back.
  }];
  let options = [
    Option<"modeName", "mode", "std::string", "\"vjp\"", "vjp, adjoint, jvp, forward, backward or tangent">,
    ListOption<"wrt", "wrt", "int64_t", "The positions of arguments">,
    ListOption<"outputs", "outputs", "int64_t", "The positions of results; by default all floats">
  ];
  let dependentDialects = ["::kred::KredDialect", "::mlir::math::MathDialect"];
}

def AddRanges : Pass<"kred-add-ranges", "::mlir::func::FuncOp"> {
  let summary = "Restrict a kernel to the blocks of pairs that a new last argument lists";
  let description = [{
    Each `kred.reduce` over one axis of i and one of j gets the argument as its `ranges`. The result
    is source IR again, and the pass commutes with `kred-differentiate`.
  }];
  let dependentDialects = ["::kred::KredDialect"];
}

def SetTolerance : Pass<"kred-set-tolerance", "::mlir::func::FuncOp"> {
  let summary = "Let a kernel's sums skip pairs that hardly matter";
  let description = [{
    Sets the function's attribute `kred.tolerance`, which its derivatives inherit. What a sum skips
    is at most that share of the sum of its terms' magnitudes, for each row and feature.
  }];
  let options = [Option<"tolerance", "tolerance", "double", "0", "From 0 up to 1">];
}

def DeriveBounds : Pass<"kred-derive-bounds", "::mlir::func::FuncOp"> {
  let summary = "Turn a kernel into the one that bounds its terms over boxes of operands";
  let description = [{
    The kernel must be one `kred.reduce` of floats. The new one takes the low ends of the arguments
    and then their high ends. For each term it gives a lower and an upper bound over all the boxes
    of j, which hold under rounding. Both are NaN where the term may be NaN, or where it depends on
    an op with no rule.
  }];
  let dependentDialects = ["::kred::KredDialect", "::mlir::arith::ArithDialect", "::mlir::math::MathDialect"];
}

def StripAnnotations : Pass<"kred-strip-annotations", "::mlir::func::FuncOp"> {
  let summary = "Remove derivative rules and the names of terms, which change no value";
}

def Simplify : Pass<"kred-simplify", "::mlir::func::FuncOp"> {
  let summary = "Canonicalise formulas, and recognise dot products and squared distances";
  let description = [{
    Also absorbs negations, and computes once what would be the same for all features.
  }];
  let dependentDialects = ["::kred::KredDialect"];
}

def RegroupProducts : Pass<"kred-regroup-products", "::mlir::func::FuncOp"> {
  let summary = "Reorder the factors of wide products, so that a feature takes one multiplication";
  let description = [{
    `sum(x * y * w)` becomes a dot product of `x * w`, which can be hoisted, and `y`. The term of a sum
    becomes one number times one vector. A mask on such a term is copied to the number, and the first `select` gets the attribute
    `kred.guard`: it now only keeps 0 times infinity out of the sum.
  }];
  let dependentDialects = ["::kred::KredDialect"];
}

def FindProducts : Pass<"kred-find-products", "::mlir::func::FuncOp"> {
  let summary = "Choose which wide squared distances may be expanded into dot products";
  let description = [{
    Finds the distances between an i and a j operand, with weights that are parameters or without.
    Each of 20 to 8,192 features gets the attributes `kred.expansion` and `kred.reason`. Reducers that
    give an index leave an op that has a log-sum-exp or a softmax.

    | Expansion | Where | Computed directly |
    |---|---|---|
    | `screened` | a min, max or k-min of a term that rises or falls with the distance | the pairs that could win |
    | `none` | elsewhere, if the distance has over 2,048 features, or reaches a jump or the edge of a domain | all pairs |
    | `none` | in a formula with an exponential, if the distance reaches a kink or a power | all pairs |
    | `checked` | elsewhere | the pairs that cancel by more than a factor of 3 |
    | `loose` | `kred.sqdist {loose}` | the pairs that are not finite, or of an extreme size |
  }];
}

def FoldScales : Pass<"kred-fold-scales", "::mlir::func::FuncOp"> {
  let summary = "Gather the factors of a product that do not vary with the pair";
  let description = [{
    `exp(-d / s)` becomes `exp2(d * c)` with `c = -log2(e) / s`, which can be hoisted: one
    multiplication a pair is left. A factor that is not a constant goes through
    `kred.assume_normal`, so that folding never adds an overflow. Values that reach a jump or the
    edge of a domain, such as the quotient in `floor(x / n)`, keep their roundings.
  }];
  let dependentDialects = ["::kred::KredDialect", "::mlir::math::MathDialect"];
}

def HoistInvariants : Pass<"kred-hoist-invariants", "::mlir::func::FuncOp"> {
  let summary = "Move what depends on one index or none out of the pair loop";
  let description = [{
    Such terms go into up to three maps before the reduction: over nothing, over i and over j. A
    term much wider than the operands stays, since reading it back would cost more than it saves.
  }];
  let dependentDialects = ["::kred::KredDialect"];
}

def AllowEstimates : Pass<"kred-allow-estimates", "::mlir::func::FuncOp"> {
  let summary = "Let roots and inverses in the pair loop start from the hardware's estimates";
  let description = [{
    Sets the flag `afn` on them, and on a vector over a number, which then takes one division. In
    f32, turns `a / sqrt(b)` into `a * rsqrt(b)`. Values that reach a jump or the edge of a domain stay correctly
    rounded.
  }];
  let options = [Option<"forGpu", "gpu", "bool", "false",
                        "Also flag every quotient and exponential in f32">];
  let dependentDialects = ["::kred::KredDialect", "::mlir::math::MathDialect"];
}

def SplitSweeps : Pass<"kred-split-sweeps", "::mlir::func::FuncOp"> {
  let summary = "Give the sums that keep j a `kred.reduce` of their own";
  let description = [{
    On a GPU, the blocks that share a column could add to it only in an order that depends on
    timing. The results of each side still share one sweep. A CPU has the same trouble with
    ranges, and adds the columns of a shared sweep only in blocks.
  }];
  let options = [Option<"forCpu", "cpu", "bool", "false",
                        "Split only with ranges, or with a `kred.accumulate` other than block">];
}

def FuseMultiplyAdd : Pass<"kred-fuse-multiply-add", "::mlir::func::FuncOp"> {
  let summary = "Turn a * b + c into `math.fma`";
  let description = [{
    Deciding this once, and not in LLVM, gives a pair the same bits in every schedule, so ties stay
    ties. It leaves alone `a * b - c * d`, which must be 0 for equal products, and values that reach
    a jump or the edge of a domain.
  }];
  let dependentDialects = ["::mlir::math::MathDialect"];
}

#endif // KRED_TRANSFORMS_PASSES_TD
