// What the printers share: names, arithmetic, and the choice of the terms that get a line.

#ifndef KRED_FORMULA_PRINT_LISTING_H
#define KRED_FORMULA_PRINT_LISTING_H

#include "kred/Dialect/Kred/IR/Kred.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringMap.h"

namespace kred {

/// Both languages have Python's precedence.
enum class Precedence { Comparison, Additive, Multiplicative, Atom };

struct Phrase {
  std::string text;
  Precedence precedence = Precedence::Atom;
};

class Listing {
public:
  /// `reserved` are the names, apart by spaces, that no array or term may have.
  Listing(mlir::ModuleOp kernel, llvm::StringRef reserved);
  virtual ~Listing() = default;

protected:
  /// An op that is not arithmetic, a constant or a broadcast.
  virtual Phrase spell(mlir::Operation *op) = 0;
  virtual std::string spellNumber(double number) const = 0;
  virtual std::string repeat(mlir::Value value, int64_t width) = 0;
  virtual void define(llvm::StringRef name, llvm::StringRef text) = 0;

  /// An identifier like `wish` that nothing else has. Users' names may be any text.
  std::string claimName(llvm::StringRef wish);
  /// Of an argument, or of a result of a kred.reduce.
  const std::string &getArrayName(mlir::Value array);
  void setName(mlir::Value value, std::string name);
  /// Defines the terms that are named, shared or long. The op's operands must have names.
  void defineTerms(ReduceOp op);

  /// Width 1 stands for any width, as in both languages.
  std::string get(mlir::Value value, Precedence least = Precedence::Comparison) const;
  /// At the value's own width.
  std::string getWhole(mlir::Value value);
  bool isNumber(mlir::Value value) const { return terms.at(value).isNumber(); }
  /// `invert` is the text that turns a mask around, and `both` the operator that joins two.
  Phrase spellComparison(mlir::arith::CmpFOp op, llvm::StringRef invert, llvm::StringRef both);

  mlir::func::FuncOp function;

private:
  /// A product, kept open so that signs and numbers gather at its front.
  struct Term {
    double coefficient = 1;
    llvm::SmallVector<Phrase, 1> factors = {}, divisors = {};
    /// Its text has width 1, whatever the value's.
    bool isNarrow = false;

    bool isNumber() const { return factors.empty() && divisors.empty(); }
  };

  Term build(mlir::Operation *op);
  Term multiply(Term a, const Term &b, bool divides) const;
  Phrase add(const Term &a, Term b) const;
  Phrase close(const Term &term) const;

  llvm::DenseMap<mlir::Value, Term> terms;
  llvm::DenseMap<mlir::Value, std::string> arrayNames;
  /// How often each name has been asked for.
  llvm::StringMap<int> names;
  int termCount = 0;
};

/// The shortest digits that read back as this finite number.
std::string formatNumber(double number);
std::string formatList(llvm::ArrayRef<int64_t> numbers);
/// An elementwise function's names in the formula language and in the array API, or empty ones.
std::pair<llvm::StringRef, llvm::StringRef> getFunctionNames(mlir::Operation *op);

} // namespace kred

#endif // KRED_FORMULA_PRINT_LISTING_H
