// The formula language: text in, a kernel's source IR out, and back.

#ifndef KRED_FORMULA_FORMULA_H
#define KRED_FORMULA_FORMULA_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <optional>
#include <string>
#include <vector>

namespace kred {

constexpr size_t kMaxFormulaBytes = size_t{1} << 20;
constexpr int kMaxNesting = 2000;

/// The file names in the locations of the ops, and of the errors.
constexpr llvm::StringLiteral kFormulaFile = "formula";
constexpr llvm::StringLiteral kWeightFile = "weight";
std::string getAliasFile(size_t position);

/// The arguments of `kred.compile`.
struct FormulaKernel {
  std::string formula;
  /// Such as "x = Vi(3)".
  std::vector<std::string> aliases;
  /// They share one sweep.
  std::vector<std::string> reductions = {"Sum"};
  /// 1 reduces j and 0 reduces i.
  int64_t axis = 1;
  /// 0 if no reduction takes one.
  int64_t k = 0;
  std::optional<std::string> weight;
  bool skipNan = false;
  std::string accumulate = "block";
};

/// Returns null after an error diagnostic. The deepest formulas take a few megabytes of stack.
mlir::OwningOpRef<mlir::ModuleOp> importFormula(const FormulaKernel &kernel,
                                                mlir::MLIRContext &context);

/// A map over a grid, as kred's Python layer writes one. The formula may use the functions of
/// GridFunctions.cpp. Its operands are a0, a1..., and `grid` gives the sizes.
struct GridFormula {
  struct Operand {
    /// For messages.
    std::string name;
    /// A parameter has no axes.
    int64_t rank, width;
    /// Otherwise it is indexed by the grid.
    bool isWhole;
  };

  std::string formula;
  int64_t rank;
  /// If not 0, the length of a static axis before the others.
  int64_t planes;
  std::vector<Operand> operands;
};

/// The kernel takes the operands, and then an array of width 0 that has the grid's shape.
mlir::OwningOpRef<mlir::ModuleOp> importGrid(const GridFormula &grid, mlir::MLIRContext &context);

// These two are for people to read. They simplify the kernel first, which must be one that the CPU
// back end lowers.

/// The kernel's terms in the formula language, and each result as a reduction of them.
std::string printAsFormula(mlir::ModuleOp kernel);
/// A Python function that computes the kernel densely, through the array API.
std::string printAsPython(mlir::ModuleOp kernel);

/// The tables of functions and of reductions, as JSON.
std::string describeLanguage();

} // namespace kred

#endif // KRED_FORMULA_FORMULA_H
