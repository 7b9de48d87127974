// Reads the ops of a block as terms, one op at a time and only on demand.

#ifndef KRED_INTEROP_LINALGTOKRED_READER_H
#define KRED_INTEROP_LINALGTOKRED_READER_H

#include "Terms.h"

namespace kred::raising {

/// What every reader of a block shares.
struct Scope {
  mlir::Block &block;
  Sizes sizes;
  /// Results of ops with no body, each with an equal value that has one.
  llvm::DenseMap<mlir::Value, mlir::Value> decompositions;
};

/// The term that an op on scalars gives, in the ops that a formula may use. Null if there is none.
const Term *applyScalarOp(Terms &terms, mlir::Operation *op, llvm::ArrayRef<const Term *> operands);

class Reader {
public:
  explicit Reader(Scope &scope) : scope(scope) {}

  /// Reads any element of `value`, by axes of its own.
  const Term *readAny(mlir::Value value);
  /// What a read gives, in terms of its op's operands. Null, with a `reason`, if that is unknown.
  const Term *open(const Term *read);
  /// Opens a term until it is no read, or cannot be opened.
  const Term *peel(const Term *term);
  /// Opens every read that `mustOpen` picks, and fails if one stays closed. Other reads are opened
  /// as far as they only move elements, or are constant.
  const Term *expand(const Term *term, llvm::function_ref<bool(const Term *)> mustOpen);
  /// Whether each element of the read's source has one position in its axes.
  bool isPlain(const Term *read);
  /// Sets the `reason`.
  std::nullptr_t refuse(const llvm::Twine &why);

  /// Repeats `attempt` until it splits no axis.
  template <typename Attempt> auto settle(Attempt attempt) {
    while (true) {
      opened.clear();
      auto result = attempt();
      if (!terms.takeSplit())
        return result;
    }
  }

  Terms terms;
  std::string reason;

private:
  const Term *read(mlir::Value value, llvm::ArrayRef<Axes> subscripts);
  const Term *define(mlir::Value value, const Subscripts &subscripts);
  const Term *defineReshape(mlir::Operation *op, const Subscripts &subscripts);
  const Term *defineLoops(mlir::linalg::LinalgOp op, unsigned result, const Subscripts &subscripts);
  const Term *defineReduction(mlir::linalg::LinalgOp op, unsigned result, const Subscripts &loops,
                              const Term *init);
  const Term *readOperand(mlir::linalg::LinalgOp op, mlir::OpOperand &operand,
                          const Subscripts &loops);
  const Term *readExtract(mlir::linalg::LinalgOp op, mlir::Operation *extract,
                          const Subscripts &loops);
  const Term *readBody(mlir::linalg::LinalgOp op, mlir::Value root, const Subscripts &loops);

  Scope &scope;
  llvm::DenseMap<const Term *, const Term *> opened;
};

} // namespace kred::raising

#endif // KRED_INTEROP_LINALGTOKRED_READER_H
