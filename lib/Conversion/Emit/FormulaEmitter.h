// Computes the features of a formula's values for one step, with a pair in every lane.

#ifndef KRED_CONVERSION_EMIT_FORMULAEMITTER_H
#define KRED_CONVERSION_EMIT_FORMULAEMITTER_H

#include "Loops.h"
#include "kred/Dialect/Kred/IR/Kred.h"

namespace kred {

/// Values up to this width are unrolled into registers. Wider ones become loops, so the size of the
/// code does not grow with the width.
constexpr int64_t kMaxUnrolledWidth = 16;

inline bool isWide(mlir::Value value) { return getWidth(value) > kMaxUnrolledWidth; }
/// Whether a contraction becomes loops, which read its operands from memory.
bool isLooped(ContractOp op);

/// Cuts the operands of a concat into runs that are each quick to compile.
llvm::SmallVector<mlir::OperandRange> splitIntoRuns(ConcatOp op);

/// Features are computed on demand, once each. A wide concat, a looped contraction or a warping
/// can only be computed whole, so it must be among the values in memory.
class FormulaEmitter {
public:
  /// Loads a feature of an operand or of a stored value. Gives an empty pack for any other value.
  using Loader = llvm::function_ref<Pack(mlir::Value, const Index &)>;
  /// Computes a feature of a kred.index, a kred.size or a kred.gather.
  using Indexer = llvm::function_ref<Pack(FormulaEmitter &, mlir::Operation *, const Index &)>;
  using Storer = llvm::function_ref<void(const Index &, const Pack &)>;

  /// `zero` has the type and the parts of a float pack.
  FormulaEmitter(Pack zero, Loader load, Indexer index)
      : zero(std::move(zero)), load(load), index(index) {}

  /// `feature` must be a constant unless the value is wide or in memory.
  Pack get(mlir::Value value, const Index &feature);
  /// Computes a value, other than a concat, even if the loader knows it.
  void computeAll(mlir::Value value, Storer store);
  /// Gets the features of the pieces, and numbers them from `start` on.
  void getAll(mlir::ValueRange pieces, int64_t start, Storer store);
  /// Adds one feature's share of a sum, a dot product or a distance to a total, which may be empty.
  Pack addShare(mlir::Operation *fold, const Index &feature, const Pack &total);
  /// Takes a pack for a value of width 1.
  void define(mlir::Value value, const Pack &pack) { known[{value, mlir::Value(), 0}] = pack; }

  /// A select that is marked as a guard passes every lane.
  bool skipsGuards = false;
  /// If not null, integers are computed in this narrower type. The loader must give it too.
  mlir::Type integerType;

private:
  /// Adds the term at a position to a total, which is empty at the start.
  using Folder = llvm::function_ref<Pack(FormulaEmitter &, const Index &, const Pack &)>;

  Pack compute(mlir::Value value, const Index &feature);
  mlir::Type getElementType(mlir::Value value) const;
  Pack subtractEitherWay(mlir::Value a, mlir::Value b, const Index &feature);
  Pack computeConstant(mlir::arith::ConstantOp op, const Index &feature);
  Pack computeElementwise(mlir::Operation *op, const Index &feature);
  Pack computeQuotient(mlir::arith::DivFOp op, const Index &feature);
  Pack computeContraction(ContractOp op, const Index &feature);
  Pack computePermutation(PermuteOp op, const Index &feature);
  template <typename Op> Pack computeExtremum(mlir::Value input, double identity);
  Pack sum(int64_t count, Folder add);
  Pack foldUnrolled(int64_t count, Folder add);
  /// Calls `body` for each position: in a loop, with an emitter of its own, or unrolled.
  void forEach(int64_t count, bool looped,
               llvm::function_ref<void(FormulaEmitter &, const Index &)> body);
  /// An emitter for the inside of a loop, whose values must not be used after it.
  FormulaEmitter nested() const { return {zero, load, index}; }

  Pack zero;
  Loader load;
  Indexer index;
  /// By value, and by the variable and the offset of the feature.
  llvm::DenseMap<std::tuple<mlir::Value, mlir::Value, int64_t>, Pack> known;
};

} // namespace kred

#endif // KRED_CONVERSION_EMIT_FORMULAEMITTER_H
