// Differentiates a kernel op by op, and gives the derivative its arguments and results.

#include "Derivatives.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/ADT/StringSwitch.h"

namespace kred {
#define GEN_PASS_DEF_DIFFERENTIATE
#include "kred/Dialect/Kred/Transforms/Passes.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;

namespace {

struct Mode {
  bool isReverse;
  /// It takes the saved results, where the other modes compute them.
  bool takesSaved;
};

/// The results of a kernel, and the attributes of each.
struct Results {
  explicit Results(func::FuncOp function)
      : values(function.front().getTerminator()->getOperands()) {
    for (unsigned number = 0; number < values.size(); ++number)
      attributes.emplace_back(function.getResultAttrDict(number));
  }
  Results() = default;

  void add(Value value, const Twine &name, Attribute like = {}) {
    values.push_back(value);
    NamedAttrList &list = attributes.emplace_back();
    list.set(kNameAttr, StringAttr::get(value.getContext(), name));
    if (like)
      list.set(kLikeAttr, like);
  }

  void returnFrom(func::FuncOp function) const {
    function.front().getTerminator()->setOperands(values);
    function.setType(FunctionType::get(function.getContext(), function.front().getArgumentTypes(),
                                       ValueRange(values).getTypes()));
    function.setAllResultAttrs(llvm::map_to_vector(attributes, [&](const NamedAttrList &list) {
      return list.getDictionary(function.getContext());
    }));
  }

  SmallVector<Value> values;
  SmallVector<NamedAttrList> attributes;
};

/// Returns, and marks, what the derivative of any op would read of the results of any op.
void saveResiduals(func::FuncOp function) {
  SetVector<Value> needed;
  for (ReduceOp op : function.getOps<ReduceOp>()) {
    needed.insert_range(llvm::make_filter_range(op.getInputs(), llvm::IsaPred<OpResult>));
    for (const Reduction &reduction : op.getReductions())
      needed.insert_range(getResiduals(reduction));
  }
  Results results(function);
  for (Value value : needed) {
    // What is summed over the batch is no longer that value.
    size_t number = 0;
    while (number < results.values.size() &&
           (results.values[number] != value || results.attributes[number].get(kLikeAttr)))
      ++number;
    if (number == results.values.size()) {
      results.add(value, describeResult(value));
      results.attributes[number].set(kResidualAttr, UnitAttr::get(function.getContext()));
    }
    results.attributes[number].set(kSavedAttr, UnitAttr::get(function.getContext()));
  }
  results.returnFrom(function);
}

class Differentiator {
public:
  Differentiator(func::FuncOp function, Mode mode, ArrayRef<int64_t> wrt, ArrayRef<int64_t> outputs)
      : function(function), mode(mode), wrt(wrt), outputs(outputs),
        builder(function.front().getTerminator()),
        batchRank((*function.getOps<ReduceOp>().begin()).getBatchRank()) {
    for (BlockArgument argument : function.getArguments())
      names.insert(getName(argument.getArgNumber()));
    for (unsigned number = 0; number < function.getNumResults(); ++number)
      resultRoles.push_back(findResultRole(number));
  }

  LogicalResult run() {
    if (failed(gatherWinners(function)))
      return failure();
    Results old(function);
    SmallVector<std::pair<Value, Value>> saved;
    for (auto [number, value] : llvm::enumerate(old.values))
      if (mode.takesSaved && old.attributes[number].get(kSavedAttr))
        saved.emplace_back(value, addArgument(value, getResultName(number), resultRoles[number]));

    SmallVector<ReduceOp> ops = llvm::to_vector(function.getOps<ReduceOp>());
    if (failed(mode.isReverse ? runReverse(ops, old) : runForward(ops, old)))
      return failure();
    for (auto [value, argument] : saved)
      value.replaceAllUsesWith(argument);
    results.returnFrom(function);
    return success();
  }

private:
  LogicalResult runForward(ArrayRef<ReduceOp> ops, const Results &old) {
    ArrayMap tangents;
    for (int64_t number : wrt) {
      BlockArgument argument = function.getArgument(number);
      tangents[argument] =
          addArgument(argument, getName(number) + "_dot", getArgumentRole(argument));
    }
    for (ReduceOp op : ops)
      if (failed(pushForward(builder, op, tangents)))
        return failure();
    for (int64_t number : outputs) {
      Value value = old.values[number], tangent = tangents.lookup(value);
      results.add(tangent ? tangent : addArrays(builder, value, {}, batchRank),
                  getResultName(number) + "_dot", old.attributes[number].get(kLikeAttr));
    }
    return success();
  }

  LogicalResult runReverse(ArrayRef<ReduceOp> ops, const Results &old) {
    DenseSet<Value> active;
    for (int64_t number : wrt)
      active.insert(function.getArgument(number));
    for (ReduceOp op : ops)
      if (llvm::any_of(op.getInputs(), [&](Value input) { return active.contains(input); }))
        active.insert_range(llvm::make_filter_range(op.getResults(), holdsFloats));

    Cotangents cotangents;
    for (int64_t number : outputs) {
      bool isPlain = outputs.size() == 1 && !old.attributes[number].get(kNameAttr);
      cotangents[old.values[number]].push_back(
          addArgument(old.values[number], isPlain ? "cotangent" : getResultName(number) + "_bar",
                      resultRoles[number]));
    }
    for (ReduceOp op : llvm::reverse(ops))
      if (failed(pullBack(builder, op, active, cotangents)))
        return failure();
    for (int64_t number : wrt) {
      Value argument = function.getArgument(number);
      results.add(addArrays(builder, argument, cotangents[argument], batchRank),
                  "grad_" + getName(number), builder.getI64IntegerAttr(number));
    }
    return success();
  }

  std::string getName(int64_t argument) {
    auto name = function.getArgAttrOfType<StringAttr>(argument, kNameAttr);
    return name ? name.str() : "arg" + std::to_string(argument);
  }

  std::string getResultName(size_t result) {
    if (auto name = function.getResultAttrOfType<StringAttr>(result, kNameAttr))
      return name.str();
    return result == 0 ? "out" : "out" + std::to_string(result);
  }

  Role findResultRole(unsigned number) {
    if (auto like = function.getResultAttrOfType<IntegerAttr>(number, kLikeAttr))
      return getArgumentRole(function.getArgument(like.getInt()));
    Value result = function.front().getTerminator()->getOperand(number);
    auto op = result.getDefiningOp<ReduceOp>();
    Role role = getReadingRole(op.getReduction(result).reducer.getKeep());
    if (role == Role::Whole)
      return role;
    role = role == Role::Pair ? Role::I : role;
    return op.getShape(role).empty() ? Role::Param : role;
  }

  Value addArgument(Value model, const std::string &stem, Role role) {
    std::string name = stem;
    for (int copy = 2; !names.insert(name).second; ++copy)
      name = stem + std::to_string(copy);
    unsigned position = function.getNumArguments();
    (void)function.insertArgument(
        position, model.getType(),
        builder.getDictionaryAttr({{kNameAttr, builder.getStringAttr(name)},
                                   {kRoleAttr, builder.getAttr<RoleAttr>(role)}}),
        model.getLoc());
    return function.getArgument(position);
  }

  func::FuncOp function;
  Mode mode;
  ArrayRef<int64_t> wrt, outputs;
  OpBuilder builder;
  unsigned batchRank;
  llvm::StringSet<> names;
  SmallVector<Role> resultRoles;
  Results results;
};

LogicalResult checkPositions(func::FuncOp function, StringRef what, ArrayRef<int64_t> positions,
                             ValueRange values) {
  Location loc = UnknownLoc::get(function.getContext());
  if (positions.empty())
    return emitError(loc) << (what == "result"
                                  ? "the kernel gives only indices, which have no derivative"
                                  : "a derivative needs at least one argument");
  DenseSet<int64_t> seen;
  for (int64_t position : positions) {
    if (position < 0 || position >= static_cast<int64_t>(values.size()))
      return emitError(loc) << "the kernel has no " << what << " #" << position;
    if (!holdsFloats(values[position]))
      return emitError(loc) << what << " #" << position << " is an index, which has no derivative";
    if (!seen.insert(position).second)
      return emitError(loc) << what << " #" << position << " is listed twice";
  }
  return success();
}

/// A linear kernel's gradient reads only the shape of its argument, so the width becomes 0.
LogicalResult dropValues(BlockArgument argument) {
  auto empty = [](Value array) {
    auto shape = llvm::to_vector(cast<ShapedType>(array.getType()).getShape());
    shape.back() = 0;
    array.setType(RankedTensorType::get(shape, IntegerType::get(array.getContext(), 64)));
  };
  Role role = getArgumentRole(argument);
  if (role != Role::I && role != Role::Whole)
    return emitError(UnknownLoc::get(argument.getContext()))
           << "an adjoint is in an argument that is indexed by i, or whole";
  for (OpOperand &use : argument.getUses()) {
    Value inner = cast<ReduceOp>(use.getOwner()).getBody()->getArgument(use.getOperandNumber());
    if (!llvm::all_of(inner.getUsers(), llvm::IsaPred<SizeOp>))
      return emitError(UnknownLoc::get(argument.getContext()))
             << "the formula is not linear in its input, so it has no adjoint";
    empty(inner);
  }
  empty(argument);
  return success();
}

LogicalResult makeAdjoint(func::FuncOp function, ArrayRef<int64_t> wrt) {
  for (int64_t number : wrt)
    if (failed(dropValues(function.getArgument(number))))
      return failure();
  Results results(function);
  for (NamedAttrList &attributes : results.attributes)
    attributes.erase(kLikeAttr);
  results.returnFrom(function);
  return success();
}

struct DifferentiatePass : kred::impl::DifferentiateBase<DifferentiatePass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(differentiate(getOperation())))
      signalPassFailure();
  }

  LogicalResult differentiate(func::FuncOp function) {
    auto mode = llvm::StringSwitch<std::optional<Mode>>(modeName)
                    .Cases({"vjp", "adjoint"}, Mode{true, false})
                    .Case("jvp", Mode{false, false})
                    .Case("backward", Mode{true, true})
                    .Case("tangent", Mode{false, true})
                    .Default(std::nullopt);
    if (!mode && modeName != "forward")
      return emitError(function.getLoc()) << "unknown mode '" << modeName << "'";
    if (failed(verifyKernelFunction(function)))
      return failure();

    ValueRange values = function.front().getTerminator()->getOperands();
    SmallVector<int64_t> chosen(outputs.begin(), outputs.end());
    for (auto [number, value] : llvm::enumerate(values))
      if (outputs.empty() && holdsFloats(value))
        chosen.push_back(static_cast<int64_t>(number));
    if (mode && (failed(checkPositions(function, "argument", wrt, function.getArguments())) ||
                 failed(checkPositions(function, "result", chosen, values))))
      return failure();

    for (BlockArgument argument : function.getArguments())
      function.setArgAttr(argument.getArgNumber(), kRoleAttr,
                          RoleAttr::get(&getContext(), getArgumentRole(argument)));
    // However a distance was spelled, it should have the derivative of one.
    simplifySource(function);
    addResiduals(function);
    if (!mode)
      saveResiduals(function);
    else if (failed(Differentiator(function, *mode, wrt, chosen).run()))
      return failure();
    simplifySource(function);
    return modeName == "adjoint" ? makeAdjoint(function, wrt) : success();
  }
};

} // namespace
