// Turns MLIR's diagnostics into messages for users.

#ifndef KRED_COMPILER_DIAGNOSTICS_H
#define KRED_COMPILER_DIAGNOSTICS_H

#include "kred/Runtime/Status.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringMap.h"

namespace kred {

/// Keeps the first error of a context, and its remarks, for as long as it lives.
class ErrorCapture {
public:
  explicit ErrorCapture(mlir::MLIRContext &context);

  /// An error in this text will quote its line, with a caret. The text must outlive this object.
  void addText(llvm::StringRef file, llvm::StringRef text) { texts[file] = text; }

  Status asBadValue() const { return badValue(message); }
  /// For a step that valid input cannot fail.
  Status asInternal() const {
    return {KRED_PRIVATE_INTERNAL, "internal error in kred's compiler: " + message};
  }

  std::vector<std::string> remarks;

private:
  std::string render(const mlir::Diagnostic &error) const;

  llvm::StringMap<llvm::StringRef> texts;
  std::string message;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace kred

#endif // KRED_COMPILER_DIAGNOSTICS_H
