#include "Staging.h"

#include "../Emit/FormulaEmitter.h"
#include "../Emit/Warping.h"
#include "kred/Dialect/Kred/Analysis/Products.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <map>

using namespace mlir;
using namespace kred;

namespace {

/// In cycles: a chain this long is cut before a math function.
constexpr int64_t kLongChain = 12;
/// In instructions.
constexpr int64_t kLargestLoop = 160;

bool isMathFunction(Operation *op) {
  return isa<math::MathDialect>(op->getDialect()) &&
         !isa<math::AbsFOp, math::FmaOp, math::FloorOp, math::RoundOp, math::SqrtOp, math::RsqrtOp>(
             op);
}

bool isDivision(Operation *op) {
  return isa<arith::DivFOp, math::SqrtOp, math::RsqrtOp, RsqrtOp>(op);
}
bool isFree(Operation *op) {
  return isa<arith::ConstantOp, BroadcastOp, ExtractOp, ConcatOp, PermuteOp, IotaOp,
             AssumeNormalOp>(op);
}

/// How many terms each feature of the result combines.
int64_t countTerms(Operation *op) {
  if (auto contract = dyn_cast<ContractOp>(op))
    return contract.getInner();
  if (isWarping(op))
    return llvm::divideCeilSigned(getWidth(op->getOperand(0)) * getWidth(op->getOperand(1)),
                                  getWidth(op->getResult(0)));
  return isa<SumOp, MinOp, MaxOp, DotOp, SqDistOp>(op) ? getWidth(op->getOperand(0)) : 1;
}

/// Instructions for one term of one feature.
int64_t unitCost(Operation *op) {
  if (isWarping(op))
    return isa<SoftDtwOp>(op) ? 80 : 180;
  if (isMathFunction(op))
    return isa<math::PowFOp>(op) ? 48 : 16;
  if (isa<SqDistOp, MinOp, MaxOp>(op) || isDivision(op))
    return 2;
  return isFree(op) || isGuard(op) ? 0 : 1;
}

int64_t unrolled(int64_t count) { return count > kMaxUnrolledWidth ? 1 : count; }

int64_t emittedCost(Operation *op) {
  if (isWarping(op))
    return unitCost(op);
  auto contract = dyn_cast<ContractOp>(op);
  int64_t features = contract && isLooped(contract) ? 1 : unrolled(getWidth(op->getResult(0)));
  return unitCost(op) * features * unrolled(countTerms(op));
}

int64_t latency(Operation *op) {
  if (isDivision(op))
    return 12;
  return isMathFunction(op)
             ? 40
             : 4 * unitCost(op) + (isFree(op) ? 0 : 4 * (unrolled(countTerms(op)) - 1));
}

class Stager {
public:
  Stager(ReduceOp op, int64_t chunk, Staging::Joining joining, bool shortens, ArrayRef<Value> apart)
      : body(op.getBody()), joining(joining), apart(apart) {
    for (Value term : apart)
      for (Value broadcast : Leaves::find(term).value_or(Leaves()).broadcasts)
        pinned.insert(skipBroadcast(broadcast));
    for (Value number : pinned)
      stage(number);
    stageAroundFeatureLoops();
    for (Operation &inner : body->without_terminator())
      shortens ? cutChains(inner) : measure(&inner);
    stageShared(chunk);
    undoCheapCuts();
  }

  /// Small scalars share a loop, where a division overlaps with the rest.
  SmallVector<SmallVector<Value>> groupIntoLoops() const {
    constexpr int64_t kSmall = 15, kMostTogether = 32;
    SmallVector<SmallVector<Value>> loops;
    int64_t room = 0;
    for (Operation &op : body->without_terminator()) {
      Value value = op.getResult(0);
      if (!staged.contains(value))
        continue;
      int64_t size = std::max<int64_t>(1, sizes.lookup(value));
      bool shares = getWidth(value) == 1 && size <= kSmall &&
                    countTerms(&op) <= kMaxUnrolledWidth && !isa<ConcatOp>(op);
      if (!shares || size > room) {
        loops.emplace_back();
        room = kMostTogether;
      }
      loops.back().push_back(value);
      // What follows a cut must start a loop.
      room = shares && !cuts.contains(value) ? room - size : 0;
    }
    return loops;
  }

  DenseSet<Value> staged;
  /// Those that the terms apart read.
  DenseSet<Value> pinned;

private:
  void stage(Value value) {
    // The scratch memory holds floats.
    if (isa<OpResult>(value) && !getElementTypeOrSelf(value).isInteger(64))
      staged.insert(value);
  }

  void stageAroundFeatureLoops() {
    for (Operation &op : body->without_terminator()) {
      Value result = op.getResult(0);
      auto contract = dyn_cast<ContractOp>(op);
      if ((contract && isLooped(contract)) || isWarping(&op)) {
        for (Value operand : op.getOperands())
          stage(operand);
        stage(result);
      } else if (countTerms(&op) > kMaxUnrolledWidth || (isa<ConcatOp>(op) && isWide(result))) {
        stage(result);
      } else if (isa<BroadcastOp, PermuteOp>(op) && isWide(result)) {
        stage(op.getOperand(0));
      }
    }
  }

  /// Sets the depth and the size of what a loop must compute to have the result.
  void measure(Operation *op) {
    int64_t depth = 0, size = emittedCost(op);
    for (auto [number, operand] : llvm::enumerate(op->getOperands())) {
      if (staged.contains(operand) || (number > 0 && operand == op->getOperand(0)))
        continue;
      depth = std::max(depth, depths.lookup(operand));
      size += sizes.lookup(operand);
    }
    depths[op->getResult(0)] = depth + latency(op);
    sizes[op->getResult(0)] = size;
  }

  bool isCheap(Value value) const {
    return sizes.lookup(value) <= std::max<int64_t>(2, unrolled(getWidth(value)));
  }

  void cutChains(Operation &op) {
    if (isMathFunction(&op) || isa<math::RsqrtOp>(op))
      for (Value operand : op.getOperands())
        if (!isWide(operand) && depths.lookup(operand) >= kLongChain &&
            staged.insert(operand).second)
          cuts.insert(operand);
    measure(&op);
    if (sizes.lookup(op.getResult(0)) > kLargestLoop)
      stage(op.getResult(0));
  }

  /// The loops that compute a value.
  struct Users {
    const void *loop = nullptr;
    bool several = false;
    /// The loop is repeated for each chunk of features.
    bool chunked = false;

    void add(const Users &other) {
      several |= other.several || (loop && loop != other.loop);
      chunked |= other.chunked;
      loop = other.loop;
    }
  };

  void stageShared(int64_t chunk) {
    DenseMap<Value, Users> users;
    for (OpOperand &term : body->getTerminator()->getOpOperands()) {
      if (llvm::is_contained(apart, term.get()))
        continue;
      const void *loop = &term;
      if (joining != Staging::Joining::None)
        loop = joining == Staging::Joining::All ? body : term.get().getType().getAsOpaquePointer();
      users[term.get()].add({loop, false, getWidth(term.get()) > chunk});
    }
    for (Operation &op : llvm::reverse(body->without_terminator())) {
      Value result = op.getResult(0);
      Users own = users.lookup(result);
      if (own.several && !isCheap(result))
        stage(result);
      if (staged.contains(result))
        own = {&op};
      if (!own.loop)
        continue;
      // Every chunk needs these operands.
      own.several |= own.chunked && isa<BroadcastOp, ContractOp>(op);
      if (auto concat = dyn_cast<ConcatOp>(op); concat && staged.contains(result)) {
        for (OperandRange run : splitIntoRuns(concat))
          for (Value piece : run)
            users[piece].add({run.getBase()});
        continue;
      }
      // The pieces of a concat may fall in different chunks.
      bool splits = own.chunked && isa<ConcatOp>(op);
      for (OpOperand &operand : op.getOpOperands())
        users[operand.get()].add(splits ? Users{&operand, own.several, true} : own);
    }
  }

  /// Staging a shared value may have left little between it and a cut. A mask that is read back
  /// takes a comparison anyway.
  void undoCheapCuts() {
    for (Operation &op : body->without_terminator()) {
      measure(&op);
      Value result = op.getResult(0);
      if ((cuts.contains(result) ||
           (isa<arith::CmpFOp>(op) && getWidth(result) == 1 && sizes.lookup(result) == 1)) &&
          depths.lookup(result) < kLongChain && isCheap(result) && !pinned.contains(result))
        staged.erase(result);
    }
  }

  Block *body;
  Staging::Joining joining;
  ArrayRef<Value> apart;
  DenseSet<Value> cuts;
  DenseMap<Value, int64_t> depths, sizes;
};

} // namespace

int64_t kred::countSlots(Value value) {
  Operation *op = value.getDefiningOp();
  return getWidth(value) + (isWarping(op) ? countWorkingCells(op) : 0);
}

Staging::Staging(ReduceOp op, int64_t chunk, Joining joining, bool shortens,
                 ArrayRef<Value> apart) {
  Stager stager(op, chunk, joining, shortens, apart);
  const DenseSet<Value> &staged = stager.staged;
  loops = stager.groupIntoLoops();
  Block *body = op.getBody();

  // The last staged op, or the yield, whose loop reads each value.
  DenseMap<Value, Operation *> lastReader;
  for (Value number : stager.pinned)
    lastReader[number] = body->getTerminator();
  for (Operation &inner : llvm::reverse(*body)) {
    bool ownsLoop = isa<YieldOp>(inner) || staged.contains(inner.getResult(0));
    Operation *reader = ownsLoop ? &inner : lastReader.lookup(inner.getResult(0));
    for (Value operand : inner.getOperands()) {
      Operation *&last = lastReader[operand];
      if (reader && (!last || last->isBeforeInBlock(reader)))
        last = reader;
    }
  }

  // The first slot and the width of each live value. A new one takes the first gap that fits.
  std::map<int64_t, int64_t> live;
  DenseMap<Operation *, SmallVector<Value>> deadAfter;
  for (ArrayRef<Value> loop : loops) {
    for (Value value : loop) {
      int64_t first = 0;
      for (auto next = live.begin(); next != live.end() && next->first < first + countSlots(value);
           ++next)
        first = next->first + next->second;
      slots[value] = first;
      live[first] = countSlots(value);
      slotCount = std::max(slotCount, first + countSlots(value));
      deadAfter[lastReader.lookup(value)].push_back(value);
    }
    for (Value value : loop)
      for (Value dead : deadAfter.lookup(value.getDefiningOp()))
        live.erase(slots[dead]);
  }
}

FormulaCost::FormulaCost(ReduceOp op) {
  constexpr int64_t kCeiling = int64_t{1} << 40;
  for (Operation &inner : op.getBody()->without_terminator()) {
    executed = std::min(kCeiling, executed + unitCost(&inner) * getWidth(inner.getResult(0)) *
                                                 countTerms(&inner));
    emitted += emittedCost(&inner);
  }
}
