// The kred dialect: its ops, its attributes, and the facts about each reducer.

#ifndef KRED_DIALECT_KRED_IR_KRED_H
#define KRED_DIALECT_KRED_IR_KRED_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "kred/Dialect/Kred/IR/KredDialect.h.inc"
#include "kred/Dialect/Kred/IR/KredEnums.h.inc"

namespace kred {

/// The version of the source IR, and the attributes that a kernel carries.
constexpr int64_t kFormatVersion = 1;
constexpr llvm::StringLiteral kVersionAttr = "kred.version";
constexpr llvm::StringLiteral kNameAttr = "kred.name";
constexpr llvm::StringLiteral kRoleAttr = "kred.role";
constexpr llvm::StringLiteral kLikeAttr = "kred.like";
constexpr llvm::StringLiteral kSavedAttr = "kred.saved";
constexpr llvm::StringLiteral kResidualAttr = "kred.residual";
constexpr llvm::StringLiteral kExactAttr = "kred.exact";
constexpr llvm::StringLiteral kAccumulateAttr = "kred.accumulate";

/// The limit on widths and on k. Positions up to here are exact in f32.
constexpr int64_t kMaxWidth = int64_t{1} << 24;
/// The limit of kred.floor_index.
constexpr int64_t kMaxFloorIndex = int64_t{1} << 30;
/// The limit on the ops of one kernel.
constexpr int64_t kMaxOps = 100'000;

struct ReducerInfo {
  ReducerKind kind;
  /// Its name in `kred.compile`; empty if it exists only in IR.
  llvm::StringLiteral name;
  bool hasValue;
  bool hasIndex;
  bool takesK;
  /// Picks terms by comparing them, so it may skip NaN.
  bool compares;
  /// Prefers the greater term.
  bool greatest;
  /// Its first term is an exponent, of width 1.
  bool exponential;
  /// Takes a second term, which gives the results their width.
  bool weighted;
  /// Also gives its shift and its total, which hold digits that the value has lost.
  bool hasParts;
  llvm::StringLiteral doc;

  bool isSoftmax() const {
    return kind == ReducerKind::SoftmaxSum || kind == ReducerKind::SoftmaxSumParts;
  }
  bool isWeightedLogSumExp() const { return weighted && !isSoftmax(); }
};

llvm::ArrayRef<ReducerInfo> getReducerTable();
const ReducerInfo &getReducerInfo(ReducerKind kind);

/// Whether `type` is a 1-D tensor with a static width from 1 to kMaxWidth.
bool isFeatureVector(mlir::Type type);
/// The size of the last axis.
int64_t getWidth(mlir::Value value);
bool holdsFloats(mlir::Value value);
/// The feature vector with the element type of `type`.
mlir::Type withWidth(mlir::Type type, int64_t width);

/// A constant feature vector whose features all are `value`, rounded to the element type.
mlir::Value createSplat(mlir::OpBuilder &builder, mlir::Location loc, mlir::Type type,
                        double value);
/// The number in every feature of `value`, if it is such a constant.
std::optional<double> matchSplat(mlir::Value value);
/// The input of a broadcast, or `value` itself if it is no broadcast.
mlir::Value skipBroadcast(mlir::Value value);

inline bool isRanges(Role role) { return role == Role::Ranges || role == Role::SwappedRanges; }
/// The role once i and j have changed places.
Role getOpposite(Role role);
/// The role in which an op of the same index space would read a result.
Role getReadingRole(Keep keep);
/// The inverse of getReadingRole.
Keep getKeep(Role role);

} // namespace kred

#define GET_ATTRDEF_CLASSES
#include "kred/Dialect/Kred/IR/KredAttrs.h.inc"

namespace kred {

/// One reducer of a kred.reduce, with its share of the yielded terms and of the results.
struct Reduction {
  ReducerAttr reducer;
  mlir::ValueRange terms;
  mlir::ValueRange results;

  /// The width of the term that the values come from.
  int64_t getWidth() const { return kred::getWidth(terms[reducer.getInfo().weighted]); }
};

} // namespace kred

#define GET_OP_CLASSES
#include "kred/Dialect/Kred/IR/KredOps.h.inc"

namespace kred {

/// A word for a result of a kred.reduce that has no name.
llvm::StringRef describeResult(mlir::Value result);
/// One of kred.reduce's canonicalisations.
mlir::LogicalResult dropUnusedReducers(ReduceOp op, mlir::PatternRewriter &rewriter);

} // namespace kred

#endif // KRED_DIALECT_KRED_IR_KRED_H
