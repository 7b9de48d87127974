// The format version, in text and in bytecode.

#ifndef KRED_DIALECT_KRED_IR_VERSION_H
#define KRED_DIALECT_KRED_IR_VERSION_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace kred {

/// The message for IR of a version that this kred does not read.
std::string describeWrongVersion(const llvm::Twine &version);
/// Reports such a version on `op` or on an op around it. There need not be any.
mlir::LogicalResult checkVersionAround(mlir::Operation *op);

/// Bytecode carries the version with the dialect, where it is read before any op or attribute of
/// kred's. Attributes are stored as their text, so one version covers both forms.
struct BytecodeVersioning : mlir::BytecodeDialectInterface {
  explicit BytecodeVersioning(mlir::Dialect *dialect) : BytecodeDialectInterface(dialect) {}

  void writeVersion(mlir::DialectBytecodeWriter &writer) const override;
  std::unique_ptr<mlir::DialectVersion>
  readVersion(mlir::DialectBytecodeReader &reader) const override;
};

} // namespace kred

#endif // KRED_DIALECT_KRED_IR_VERSION_H
