#include "Version.h"

#include "kred/Dialect/Kred/IR/Kred.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace kred;

std::string kred::describeWrongVersion(const Twine &version) {
  return ("this kred reads format version " + Twine(kFormatVersion) + ", not " + version +
          "; a newer kred may read it")
      .str();
}

LogicalResult kred::checkVersionAround(Operation *op) {
  for (; op; op = op->getParentOp()) {
    Attribute attribute = op->getDiscardableAttr(kVersionAttr);
    auto version = dyn_cast_or_null<IntegerAttr>(attribute);
    if (attribute && !version)
      return emitError(op->getLoc()) << "'" << kVersionAttr << "' must be an integer";
    if (version && version.getValue() != kFormatVersion)
      return emitError(op->getLoc(),
                       describeWrongVersion(toString(version.getValue(), 10, /*Signed=*/true)));
  }
  return success();
}

void BytecodeVersioning::writeVersion(DialectBytecodeWriter &writer) const {
  writer.writeVarInt(kFormatVersion);
}

std::unique_ptr<DialectVersion>
BytecodeVersioning::readVersion(DialectBytecodeReader &reader) const {
  uint64_t version = 0;
  if (failed(reader.readVarInt(version)))
    return nullptr;
  if (version != kFormatVersion) {
    reader.emitError(describeWrongVersion(Twine(version)));
    return nullptr;
  }
  return std::make_unique<DialectVersion>();
}
