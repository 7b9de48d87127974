// kred.reduce and the formula ops.

#ifndef KRED_OPS_TD
#define KRED_OPS_TD

include "kred/Dialect/Kred/IR/KredBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Kred_Op<string mnemonic, list<Trait> traits = []>
    : Op<Kred_Dialect, mnemonic, !listconcat([Pure], traits)>;

class Kred_FeaturesOf<list<Type> types, string name> : Type<
    And<[TensorOf<types>.predicate, CPred<"::kred::isFeatureVector($_self)">]>,
    "feature vector of " # name, "::mlir::RankedTensorType">;
def Kred_Floats : Kred_FeaturesOf<[F32, F64], "floats">;
def Kred_Integers : Kred_FeaturesOf<[I64], "i64">;
def Kred_Numbers : Kred_FeaturesOf<[F32, F64, I64], "floats or i64">;
def Kred_Features : Kred_FeaturesOf<[F32, F64, I64, I1], "floats, i64 or i1">;
def Kred_Array : RankedTensorOf<[F32, F64, I64]>;

def Kred_ReduceOp : Kred_Op<"reduce", [IsolatedFromAbove, SingleBlock,
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "evaluates a formula on every pair (i, j) and reduces it";
  let description = [{
    ```mlir
    %out = kred.reduce over(i = [?], j = [?])
        i(%xi = %x : tensor<?x3xf64>)
        j(%yj = %y : tensor<?x3xf64>)
        into [#kred.reducer<min>] -> tensor<?x1xf64> {
      %d = kred.sqdist %xi, %yj : tensor<3xf64>
      kred.yield %d : tensor<1xf64>
    }
    ```

    `over` gives the index space. i and j are each a tuple of axes: one each for point clouds,
    `i = [?, ?], j = [3, 3]` for a stencil on an image, `j = []` for a plain map. The operands give
    dynamic axes their sizes. `batch = n` puts n dynamic axes, which broadcast, in front of every
    operand and result. A kernel's caller may add more.

    | Role | Operand's axes, after the batch | In the region |
    |---|---|---|
    | `i`, `j` | that tuple, then the width | one feature vector |
    | `param` | the width | one feature vector |
    | `whole` | at least one, then the width | the array, for `kred.gather` |
    | `ij` | both tuples, of which j must be static | one number |
    | `ranges` | one dynamic axis, then 4 | not to be read |
    | `swapped_ranges` | the same | not to be read |

    An `i` or `whole` operand of `i64` may have the width 0. It then only gives sizes.

    With `ranges`, the op takes only the pairs in some *blocks*. Each row of that `i64` operand is
    one: the first i, the end of i, the first j and the end of j. In `swapped_ranges`, j comes first.
    Blocks may be empty and in any order. A call fails if they overlap or leave the index space.

    Each reducer takes its terms from `kred.yield`, in order, and gives up to three results. A
    result's axes are the batch, the kept tuple, `k` if the reducer has one, and the width. With
    `k` or `ij`, a width of 1 is left out.

    The back ends lower one i axis, one j axis or several static ones, and `whole` operands of
    one axis. With no j, and widths up to 16, the op is a *grid*: i and `whole` operands may then
    have several axes. They do not lower `keep = none`. If some results keep i and others j, all must be sums.
    Ranges must be an argument of the kernel, and do not go with indices.
  }];
  let arguments = (ins
    Variadic<Kred_Array>:$inputs,
    TypedArrayAttrBase<Kred_RoleAttr, "the role of each operand">:$roles,
    TypedArrayAttrBase<Kred_ReducerAttr, "reducers">:$reducers,
    DenseI64ArrayAttr:$iShape,
    DenseI64ArrayAttr:$jShape,
    ConfinedAttr<I32Attr, [IntNonNegative]>:$batchRank);
  let results = (outs Variadic<Kred_Array>:$outputs);
  let regions = (region SizedRegion<1>:$formula);
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let hasCanonicalizer = 1;
  let extraClassDeclaration = [{
    Role getRole(unsigned operand);
    /// The role of the operand behind a block argument.
    Role getRole(::mlir::BlockArgument argument) { return getRole(argument.getArgNumber()); }
    /// The first operand of this role, or null.
    ::mlir::Value findInput(Role role);
    /// The operand that holds its ranges, or null.
    ::mlir::OpOperand *findRanges();
    /// That of the function around it.
    Accumulation getAccumulation();
    /// An operand whose leading axes are those of this side, or null.
    ::mlir::Value findSizer(Role side);
    /// The axes of i or of j; none for any other role.
    ::llvm::ArrayRef<int64_t> getShape(Role role);
    /// The axes of i, then those of j.
    ::llvm::SmallVector<int64_t> getPairShape();
    /// Whether it holds an operand or a result that is indexed by both i and j.
    bool hasPairArray();
    /// Each reducer with its terms and results.
    ::llvm::SmallVector<Reduction> getReductions();
    /// The one that gives this result.
    Reduction getReduction(::mlir::Value result);
    /// The types of the results that `reducer` gives from terms of these types.
    ::llvm::SmallVector<::mlir::Type> inferResultTypes(ReducerAttr reducer, ::mlir::TypeRange terms);

    /// Appends an operand and returns its block argument.
    ::mlir::BlockArgument addInput(::mlir::Value input, Role role);
    /// Starts an op with no operands, results or formula. `finish` completes it.
    static ReduceOp start(::mlir::OpBuilder &builder, ::mlir::Location loc,
                          ::llvm::ArrayRef<int64_t> iShape, ::llvm::ArrayRef<int64_t> jShape,
                          unsigned batchRank);
    /// Replaces a started op by one that yields `terms` to `reducers`.
    ReduceOp finish(::llvm::ArrayRef<ReducerAttr> reducers, ::mlir::ValueRange terms);
    /// Inserts before this op one with other reducers, which takes over its formula.
    ReduceOp rebuild(::mlir::OpBuilder &builder, ::llvm::ArrayRef<ReducerAttr> reducers,
                     ::mlir::ValueRange terms);

    /// Exchanges i and j. There must be no array of pairs.
    void swapSides();
    /// Merges operands that repeat, and drops unused ones, unless they restrict or size something.
    /// Returns whether anything changed.
    bool pruneInputs(bool keepArguments);
  }];
}

def Kred_YieldOp : Kred_Op<"yield", [Terminator, HasParent<"ReduceOp">]> {
  let summary = "hands one pair's terms to the reducers";
  let arguments = (ins Variadic<Kred_Numbers>:$terms);
  let assemblyFormat = "$terms attr-dict `:` type($terms)";
}

class Kred_HasWidthOne<string source> : TypesMatchWith<"result has width 1", source, "result",
    "::kred::withWidth($_self, 1)">;

class Kred_FoldOp<string mnemonic, string text> : Kred_Op<mnemonic, [Kred_HasWidthOne<"input">]> {
  let summary = text;
  let arguments = (ins Kred_Floats:$input);
  let results = (outs Kred_Floats:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
  let hasFolder = 1;
}

def Kred_SumOp : Kred_FoldOp<"sum", "sum of the features">;
def Kred_MinOp : Kred_FoldOp<"min", "least feature, or NaN if any is NaN">;
def Kred_MaxOp : Kred_FoldOp<"max", "greatest feature, or NaN if any is NaN">;

class Kred_PairOp<string mnemonic, string text>
    : Kred_Op<mnemonic, [Commutative, AllTypesMatch<["lhs", "rhs"]>, Kred_HasWidthOne<"lhs">]> {
  let summary = text;
  let arguments = (ins Kred_Floats:$lhs, Kred_Floats:$rhs);
  let results = (outs Kred_Floats:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs)";
}

def Kred_DotOp : Kred_PairOp<"dot", "dot product">;
def Kred_SqDistOp : Kred_PairOp<"sqdist", "squared Euclidean distance"> {
  let description = [{
    With `{loose}`, a back end may expand it into dot products and check nothing. Its error is then
    relative to the squared distances of the two points from the middle of the data.
  }];
  let arguments = (ins Kred_Floats:$lhs, Kred_Floats:$rhs, UnitAttr:$loose);
}

def Kred_BroadcastOp : Kred_Op<"broadcast", [
    TypesMatchWith<"input has width 1", "result", "input", "::kred::withWidth($_self, 1)">]> {
  let summary = "repeats a vector of width 1";
  let arguments = (ins Kred_Features:$input);
  let results = (outs Kred_Features:$result);
  let assemblyFormat = "$input attr-dict `:` type($result)";
  let hasFolder = 1;
}

def Kred_ExtractOp : Kred_Op<"extract", [SameOperandsAndResultElementType]> {
  let summary = "consecutive features, from `start`";
  let arguments = (ins Kred_Features:$input, ConfinedAttr<I64Attr, [IntNonNegative]>:$start);
  let results = (outs Kred_Features:$result);
  let assemblyFormat = "$input `[` $start `]` attr-dict `:` type($input) `->` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Kred_ConcatOp : Kred_Op<"concat", [SameOperandsAndResultElementType]> {
  let summary = "joins vectors end to end";
  let arguments = (ins Variadic<Kred_Features>:$inputs);
  let results = (outs Kred_Features:$result);
  let assemblyFormat = "$inputs attr-dict `:` type($inputs) `->` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Kred_ContractOp : Kred_Op<"contract", [SameOperandsAndResultElementType]> {
  let summary = "product of two row-major matrices held in vectors";
  let description = [{
    `lhs` has `depth` columns and `rhs` has `depth` rows. A matrix-vector product has one column on
    the right, and an outer product has depth 1.
  }];
  let arguments = (ins Kred_Floats:$lhs, Kred_Floats:$rhs,
                       ConfinedAttr<I64Attr, [IntPositive]>:$depth);
  let results = (outs Kred_Floats:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `depth` $depth attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    int64_t getInner() { return static_cast<int64_t>(getDepth()); }
    int64_t getRows() { return getWidth(getLhs()) / getInner(); }
    int64_t getColumns() { return getWidth(getRhs()) / getInner(); }
  }];
}

def Kred_PermuteOp : Kred_Op<"permute", [SameOperandsAndResultType]> {
  let summary = "transposes a row-major array held in a vector";
  let description = [{
    The input has the shape `shape`, and axis k of the result is its axis `axes[k]`, as in
    `numpy.transpose`. With the shape `[d, 2]` and the axes `[1, 0]`, the real parts of d complex
    numbers come first, and then their imaginary parts.
  }];
  let arguments = (ins Kred_Features:$input, DenseI64ArrayAttr:$shape, DenseI64ArrayAttr:$axes);
  let results = (outs Kred_Features:$result);
  let assemblyFormat = "$input `shape` $shape `axes` $axes attr-dict `:` type($input)";
  let hasVerifier = 1;
  let hasFolder = 1;
  let extraClassDeclaration = [{
    ::llvm::SmallVector<int64_t> getResultShape();
    /// Whether the sizes are positive, and multiply to `width`.
    static bool isShapeOf(::llvm::ArrayRef<int64_t> shape, int64_t width);
  }];
}

class Kred_WarpingOp<string mnemonic, string text>
    : Kred_Op<mnemonic, [SameOperandsAndResultElementType,
        TypesMatchWith<"gamma has width 1", "x", "gamma", "::kred::withWidth($_self, 1)">]> {
  let summary = text;
  let arguments = (ins Kred_Floats:$x, Kred_Floats:$y, Kred_Floats:$gamma);
  let results = (outs Kred_Floats:$result);
  let assemblyFormat = [{
    $x `,` $y `,` $gamma attr-dict `:` type($x) `,` type($y) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Kred_SoftDtwOp : Kred_WarpingOp<"soft_dtw", "soft dynamic time warping of two series"> {
  let description = [{
    The last cell of the table `r[i, j] = (x[i] - y[j])^2 + softmin(r[i-1, j], r[i, j-1], r[i-1, j-1])`,
    where `softmin(a...) = -gamma log Σ exp(-a / gamma)`. The table may have up to 2^24 cells. It
    becomes a loop nest that keeps one row.
  }];
}

def Kred_SoftDtwGradientOp : Kred_WarpingOp<"soft_dtw_gradient",
    "the gradient of `kred.soft_dtw` in x, then in y, then in gamma"> {
  let description = [{
    It keeps the whole table, and has no derivative itself.
  }];
}

def Kred_IotaOp : Kred_Op<"iota"> {
  let summary = "the position of each feature: 0, 1, 2, ...";
  let results = (outs Kred_Floats:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

class Kred_UnaryOp<string mnemonic, string text, list<Trait> traits = [Elementwise]>
    : Kred_Op<mnemonic, !listconcat([SameOperandsAndResultType], traits)> {
  let summary = text;
  let arguments = (ins Kred_Floats:$input);
  let results = (outs Kred_Floats:$result);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def Kred_RsqrtOp : Kred_UnaryOp<"rsqrt", "1 / sqrt(x), but 0 at 0">;

def Kred_AssumeNormalOp : Kred_UnaryOp<"assume_normal", "its input, assumed to be a normal float"> {
  let description = [{
    `kred-fold-scales` marks each factor that it makes with this op. If the factor is zero,
    infinite or NaN, folding may have changed the result. The runtime then runs the kernel again,
    compiled without that pass. The op is no part of source IR.
  }];
}

def Kred_StopGradientOp : Kred_UnaryOp<"stop_gradient", "its input, with a derivative of zero">;
def Kred_TangentOp : Kred_UnaryOp<"tangent",
    "the tangent of its input, in the rule of a `kred.with_derivative`", []>;
def Kred_CotangentOp : Kred_UnaryOp<"cotangent",
    "the incoming cotangent, in the rule of a `kred.with_cotangent` of that input", []>;

class Kred_RuleOp<string mnemonic, string text> : Kred_Op<mnemonic, [SameOperandsAndResultType]> {
  let summary = text;
  let arguments = (ins Kred_Floats:$input, Kred_Floats:$rule);
  let results = (outs Kred_Floats:$result);
  let assemblyFormat = "$input `,` $rule attr-dict `:` type($input)";
}

def Kred_WithDerivativeOp : Kred_RuleOp<"with_derivative", "its input, whose tangent is `rule`"> {
  let description = [{
    The rule must be linear in results of `kred.tangent`. Where it reads the input, it gets this
    op's result, so that higher derivatives follow the rule too.
  }];
}

def Kred_WithCotangentOp : Kred_RuleOp<"with_cotangent",
    "its input, whose cotangent becomes `rule` in reverse mode">;

def Kred_IndexOp : Kred_Op<"index", [HasParent<"ReduceOp">]> {
  let summary = "the coordinates of i or of j";
  let arguments = (ins Kred_RoleAttr:$side);
  let results = (outs Kred_Integers:$result);
  let assemblyFormat = "$side attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Kred_SizeOp : Kred_Op<"size", [HasParent<"ReduceOp">]> {
  let summary = "the lengths of the axes of a `whole` operand, without its width";
  let arguments = (ins Kred_Array:$source);
  let results = (outs Kred_Integers:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Kred_FloorIndexOp : Kred_Op<"floor_index", [SameOperandsAndResultShape]> {
  let summary = "the greatest integer that is not above its input";
  let description = [{
    The result is limited to ±2^30, and is -2^30 for NaN. So any float gives a coordinate that is safe
    to add to.
  }];
  let arguments = (ins Kred_Floats:$input);
  let results = (outs Kred_Integers:$result);
  let assemblyFormat = "$input attr-dict `:` type($input) `->` type($result)";
}

def Kred_ConfineOp : Kred_Op<"confine", [SameOperandsAndResultType]> {
  let summary = "a coordinate, brought into an axis of length `size` by a boundary rule";
  let description = [{
    A gather at confined coordinates has that boundary rule, and so has the scatter that is its
    transpose. An axis `a b c` continues as follows, at any distance. For a size under 1 the result
    is 0.

    | Rule | Before | After |
    |---|---|---|
    | `clamp` | a a a | c c c |
    | `symmetric` | c b a | c b a |
    | `reflect` | b c b | b a b |
    | `wrap` | a b c | a b c |
  }];
  let arguments = (ins Kred_BoundaryAttr:$rule, Kred_Integers:$input, Kred_Integers:$size);
  let results = (outs Kred_Integers:$result);
  let assemblyFormat = "$rule $input `,` $size attr-dict `:` type($result)";
}

def Kred_GatherOp : Kred_Op<"gather", [AllElementTypesMatch<["source", "result"]>]> {
  let summary = "the features of a `whole` operand at computed coordinates, or zeros outside it";
  let arguments = (ins Kred_Array:$source, Kred_Integers:$coordinates);
  let results = (outs Kred_Numbers:$result);
  let assemblyFormat = [{
    $source `[` $coordinates `]` attr-dict `:` type($source) `,` type($coordinates) `->` type($result)
  }];
  let hasVerifier = 1;
}

#endif // KRED_OPS_TD
