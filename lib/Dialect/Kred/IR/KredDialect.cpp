// Registration of the dialect, and helpers for feature vectors.

#include "kred/Dialect/Kred/IR/Kred.h"

#include "Version.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace kred;

#include "kred/Dialect/Kred/IR/KredDialect.cpp.inc"
#include "kred/Dialect/Kred/IR/KredEnums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "kred/Dialect/Kred/IR/KredAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "kred/Dialect/Kred/IR/KredOps.cpp.inc"

void KredDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "kred/Dialect/Kred/IR/KredAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "kred/Dialect/Kred/IR/KredOps.cpp.inc"
      >();
  addInterfaces<BytecodeVersioning>();
}

Operation *KredDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                            Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

bool kred::isFeatureVector(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() && tensor.getRank() == 1 && tensor.getDimSize(0) >= 1 &&
         tensor.getDimSize(0) <= kMaxWidth;
}

int64_t kred::getWidth(Value value) { return cast<ShapedType>(value.getType()).getShape().back(); }

bool kred::holdsFloats(Value value) { return isa<FloatType>(getElementTypeOrSelf(value)); }

Type kred::withWidth(Type type, int64_t width) {
  return RankedTensorType::get({width}, getElementTypeOrSelf(type));
}

Value kred::createSplat(OpBuilder &builder, Location loc, Type type, double value) {
  Attribute element = builder.getFloatAttr(getElementTypeOrSelf(type), value);
  return arith::ConstantOp::create(builder, loc,
                                   DenseElementsAttr::get(cast<ShapedType>(type), element));
}

std::optional<double> kred::matchSplat(Value value) {
  APFloat number(0.0);
  if (!matchPattern(value, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

Value kred::skipBroadcast(Value value) {
  auto broadcast = value.getDefiningOp<BroadcastOp>();
  return broadcast ? broadcast.getInput() : value;
}

Role kred::getOpposite(Role role) {
  if (isRanges(role))
    return role == Role::Ranges ? Role::SwappedRanges : Role::Ranges;
  if (role == Role::I)
    return Role::J;
  return role == Role::J ? Role::I : role;
}

// The two enums list their cases in matching order.
Role kred::getReadingRole(Keep keep) { return static_cast<Role>(keep); }
Keep kred::getKeep(Role role) { return static_cast<Keep>(role); }
