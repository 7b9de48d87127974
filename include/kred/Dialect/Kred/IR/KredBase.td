// The kred dialect and its attributes.

#ifndef KRED_BASE_TD
#define KRED_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Kred_Dialect : Dialect {
  let name = "kred";
  let cppNamespace = "::kred";
  let summary = "Reductions over all pairs of two index sets";
  let description = [{
    `kred.reduce` computes `out[i] = Reduce_j F(x[i], y[j], p)`. Its region is the formula `F` for
    one pair. Values in the region are *feature vectors*: 1-D tensors of a static width.
    Elementwise arithmetic is upstream `arith` and `math`; the other ops here work across features.

    A *kernel* is a module with the attribute `kred.version = 1` and one `func.func` made of
    `kred.reduce` ops. These attributes describe it:

    | Attribute | On | Meaning |
    |---|---|---|
    | `kred.name` | an argument, a result or an op of a formula | its name |
    | `kred.role` | an argument | its role for callers, who need one even if no op reads it |
    | `kred.like` | a result | it has the shape of this argument, and is summed over the batch axes that the argument lacks |
    | `kred.saved` | a result | the kernel's derivatives take it as an argument |
    | `kred.residual` | a result | it is there only to be saved. Such an index is -1 over an empty axis |
    | `kred.accumulate` | the function | how its sums add: `#kred.accumulate<block>`, the default, `kahan` or `float64` |
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let useDefaultAttributePrinterParser = 1;
  let hasConstantMaterializer = 1;
}

class Kred_Enum<string name, string summary, list<I32EnumAttrCase> cases>
    : I32EnumAttr<name, summary, cases> {
  let cppNamespace = "::kred";
  let genSpecializedAttr = 0;
}

def Kred_Role : Kred_Enum<"Role", "what indexes an operand", [
  I32EnumAttrCase<"I", 0, "i">,
  I32EnumAttrCase<"J", 1, "j">,
  I32EnumAttrCase<"Param", 2, "param">,
  I32EnumAttrCase<"Whole", 3, "whole">,
  I32EnumAttrCase<"Pair", 4, "ij">,
  I32EnumAttrCase<"Ranges", 5, "ranges">,
  I32EnumAttrCase<"SwappedRanges", 6, "swapped_ranges">]>;

def Kred_RoleAttr : EnumAttr<Kred_Dialect, Kred_Role, "role"> {
  let assemblyFormat = "`<` $value `>`";
}

def Kred_Accumulation : Kred_Enum<"Accumulation", "how a sum adds its terms", [
  I32EnumAttrCase<"Block", 0, "block">,
  I32EnumAttrCase<"Kahan", 1, "kahan">,
  I32EnumAttrCase<"Float64", 2, "float64">]>;

def Kred_AccumulationAttr : EnumAttr<Kred_Dialect, Kred_Accumulation, "accumulate"> {
  let assemblyFormat = "`<` $value `>`";
}

def Kred_Boundary : Kred_Enum<"Boundary", "how a coordinate is brought back into an axis", [
  I32EnumAttrCase<"Clamp", 0, "clamp">,
  I32EnumAttrCase<"Symmetric", 1, "symmetric">,
  I32EnumAttrCase<"Reflect", 2, "reflect">,
  I32EnumAttrCase<"Wrap", 3, "wrap">]>;

def Kred_BoundaryAttr : EnumAttr<Kred_Dialect, Kred_Boundary, "boundary">;

def Kred_Keep : Kred_Enum<"Keep", "what indexes a result", [
  I32EnumAttrCase<"I", 0, "i">,
  I32EnumAttrCase<"J", 1, "j">,
  I32EnumAttrCase<"None", 2, "none">,
  I32EnumAttrCase<"Scatter", 3, "scatter">,
  I32EnumAttrCase<"Pair", 4, "ij">]>;

def Kred_ReducerKind : Kred_Enum<"ReducerKind", "how terms combine", [
  I32EnumAttrCase<"Map", 0, "map">,
  I32EnumAttrCase<"Sum", 1, "sum">,
  I32EnumAttrCase<"Prod", 2, "prod">,
  I32EnumAttrCase<"Min", 3, "min">,
  I32EnumAttrCase<"Max", 4, "max">,
  I32EnumAttrCase<"ArgMin", 5, "argmin">,
  I32EnumAttrCase<"ArgMax", 6, "argmax">,
  I32EnumAttrCase<"MinArgMin", 7, "min_argmin">,
  I32EnumAttrCase<"MaxArgMax", 8, "max_argmax">,
  I32EnumAttrCase<"KMin", 9, "kmin">,
  I32EnumAttrCase<"ArgKMin", 10, "argkmin">,
  I32EnumAttrCase<"KMinArgKMin", 11, "kmin_argkmin">,
  I32EnumAttrCase<"LogSumExp", 12, "logsumexp">,
  I32EnumAttrCase<"WeightedLogSumExp", 13, "weighted_logsumexp">,
  I32EnumAttrCase<"SoftmaxSum", 14, "softmax_sum">,
  I32EnumAttrCase<"LogSumExpParts", 15, "logsumexp_parts">,
  I32EnumAttrCase<"WeightedLogSumExpParts", 16, "weighted_logsumexp_parts">,
  I32EnumAttrCase<"SoftmaxSumParts", 17, "softmax_sum_parts">,
  I32EnumAttrCase<"KMax", 18, "kmax">,
  I32EnumAttrCase<"ArgKMax", 19, "argkmax">,
  I32EnumAttrCase<"KMaxArgKMax", 20, "kmax_argkmax">]>;

def Kred_ReducerAttr : AttrDef<Kred_Dialect, "Reducer"> {
  let mnemonic = "reducer";
  let summary = "how yielded terms become results";
  let description = [{
    ```mlir
    #kred.reducer<sum>
    #kred.reducer<argkmin, k = 10, keep = j, skip_nan>
    #kred.reducer<sum, keep = scatter, like = 2>
    ```

    Each feature reduces separately. With no terms, a value is the reducer's identity.

    | Kind | Terms | Results |
    |---|---|---|
    | `map` | f | f itself; there is no axis to reduce |
    | `sum`, `prod`, `min`, `max` | f | a value |
    | `argmin`, `argmax` | f | an index |
    | `min_argmin`, `max_argmax` | f | a value and an index |
    | `kmin`, `argkmin`, `kmin_argkmin` | f | the same for the `k` least, ascending |
    | `kmax`, `argkmax`, `kmax_argkmax` | f | the same for the `k` greatest, descending |
    | `logsumexp` | f, of width 1 | log Σ exp(f) |
    | `weighted_logsumexp` | f, of width 1, and g | log Σ exp(f) g |
    | `softmax_sum` | f, of width 1, and g | Σ exp(f) g / Σ exp(f) |
    | these three with `_parts` | the same | the value, a shift s, and the total: Σ exp(f - s) g for `weighted_logsumexp_parts`, else Σ exp(f - s) |

    The shift is within 1 of the greatest f, and counts as a constant in derivatives.

    An index is an `i64` that counts the reduced axes in row-major order. The lowest wins a tie.
    NaN wins a `min` or `max` and sorts last in `kmin` and `kmax`. With `skip_nan` those reducers
    ignore it. A slot left unfilled gets the identity and the index -1.

    `keep` says what indexes the results: `i` (the default), `j`, `none`, `ij` or `scatter`. Only a
    `map` of width 1 keeps `ij`. A scatter is a `sum` that takes one more term, an `i64` vector of
    coordinates. Its result has the shape of the `whole` operand number `like`, and it drops terms
    that fall outside, which makes it the transpose of `kred.gather`.
  }];
  let parameters = (ins
    "ReducerKind":$kind, "Keep":$keep, "int64_t":$k, "bool":$skipNan, "int64_t":$like);
  let builders = [AttrBuilder<(ins "ReducerKind":$kind, CArg<"Keep", "Keep::I">:$keep,
                                   CArg<"int64_t", "0">:$k), [{
    return $_get($_ctxt, kind, keep, k, false, -1);
  }]>];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    const ReducerInfo &getInfo() const { return getReducerInfo(getKind()); }
    unsigned getNumTerms() const { return 1 + getInfo().weighted + (getKeep() == Keep::Scatter); }
    unsigned getNumResults() const {
      return getInfo().hasValue + getInfo().hasIndex + 2 * getInfo().hasParts;
    }
    ReducerAttr with(ReducerKind kind, Keep keep, int64_t like) const {
      return get(getContext(), kind, keep, getK(), getSkipNan(), like);
    }
  }];
}

#endif // KRED_BASE_TD
