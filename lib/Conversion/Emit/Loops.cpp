#include "Loops.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

Index Index::operator+(const Index &other) const {
  Index sum = *this;
  sum.offset += other.offset;
  for (const auto &term : other.terms) {
    auto *same = llvm::find_if(sum.terms, [&](const auto &own) { return own.first == term.first; });
    if (same == sum.terms.end())
      sum.terms.push_back(term);
    else
      same->second += term.second;
  }
  llvm::erase_if(sum.terms, [](const auto &term) { return term.second == 0; });
  return sum;
}

Index Index::operator*(int64_t factor) const {
  Index product(offset * factor);
  if (factor != 0)
    for (auto [value, multiple] : terms)
      product.terms.emplace_back(value, multiple * factor);
  return product;
}

namespace {

struct AffineForm {
  AffineMap map;
  SmallVector<Value> operands;
};

bool isAffine(const Index &index) {
  return llvm::all_of(index.terms, [](const auto &term) { return affine::isValidDim(term.first); });
}

AffineForm toAffine(Emitter &emitter, ArrayRef<Index> indices) {
  SmallVector<AffineExpr> results;
  SmallVector<Value> operands;
  for (const Index &index : indices) {
    AffineExpr sum = emitter.builder.getAffineConstantExpr(0);
    for (auto [value, multiple] : index.terms) {
      size_t position = llvm::find(operands, value) - operands.begin();
      if (position == operands.size())
        operands.push_back(value);
      sum = sum + emitter.builder.getAffineDimExpr(position) * multiple;
    }
    results.push_back(sum + index.offset);
  }
  return {AffineMap::get(operands.size(), 0, results, emitter.builder.getContext()), operands};
}

Value indexConstant(Emitter &emitter, int64_t number) {
  return emitter.integer(emitter.builder.getIndexType(), number);
}

SmallVector<Value> flatten(const Packs &packs, const Packs &model) {
  SmallVector<Value> values;
  for (auto [pack, shape] : llvm::zip_equal(packs, model))
    for (size_t part = 0; part < shape.size(); ++part)
      values.push_back(pack[part]);
  return values;
}

Packs regroup(Emitter &emitter, ValueRange values, const Packs &model) {
  Packs packs;
  for (const Pack &shape : model) {
    packs.emplace_back(emitter, values.take_front(shape.size()));
    values = values.drop_front(shape.size());
  }
  return packs;
}

/// Fills a block with `emit`, and ends it with a `Yield` of what that returns.
template <typename Yield>
void fillBlock(Emitter &emitter, Block *block, function_ref<SmallVector<Value>()> emit) {
  OpBuilder::InsertionGuard guard(emitter.builder);
  block->clear();
  emitter.builder.setInsertionPointToEnd(block);
  SmallVector<Value> results = emit();
  emitter.create<Yield>(results);
}

} // namespace

Value kred::materialize(Emitter &emitter, const Index &index) {
  if (index.isConstant())
    return indexConstant(emitter, index.offset);
  if (index.offset == 0 && index.terms.size() == 1 && index.terms[0].second == 1)
    return index.terms[0].first;
  if (isAffine(index)) {
    AffineForm form = toAffine(emitter, index);
    return emitter.create<affine::AffineApplyOp>(form.map, form.operands);
  }
  Value sum;
  for (auto [value, multiple] : index.terms) {
    Value term = multiple == 1
                     ? value
                     : emitter.create<arith::MulIOp>(value, indexConstant(emitter, multiple));
    sum = sum ? emitter.create<arith::AddIOp>(sum, term) : term;
  }
  return index.offset == 0
             ? sum
             : emitter.create<arith::AddIOp>(sum, indexConstant(emitter, index.offset));
}

Index kred::quotient(Emitter &emitter, const Index &index, int64_t divisor) {
  if (divisor == 1)
    return index;
  if (index.isConstant())
    return index.offset / divisor;
  return Index(
      emitter.create<arith::DivUIOp>(materialize(emitter, index), indexConstant(emitter, divisor)));
}

Index kred::takeRemainder(Emitter &emitter, Index &index, const Index &divisor) {
  Index whole = index;
  index = divisor.isConstant() ? quotient(emitter, whole, divisor.offset)
                               : Index(emitter.create<arith::DivUIOp>(
                                     materialize(emitter, whole), materialize(emitter, divisor)));
  return whole - product(emitter, index, divisor);
}

Index kred::product(Emitter &emitter, const Index &a, const Index &b) {
  if (b.isConstant())
    return a * b.offset;
  return Index(emitter.create<arith::MulIOp>(materialize(emitter, a), materialize(emitter, b)));
}

Value kred::isLess(Emitter &emitter, const Index &a, const Index &b) {
  return emitter.create<arith::CmpIOp>(arith::CmpIPredicate::slt, materialize(emitter, a),
                                       materialize(emitter, b));
}

Index kred::minimum(Emitter &emitter, const Index &a, const Index &b) {
  return Index(emitter.create<arith::MinSIOp>(materialize(emitter, a), materialize(emitter, b)));
}

Pack kred::splatIndex(Emitter &emitter, const Index &index, VectorType type) {
  if (index.isConstant())
    return {emitter, emitter.integer(type, index.offset)};
  Value scalar =
      emitter.create<arith::IndexCastOp>(type.getElementType(), materialize(emitter, index));
  return {emitter, emitter.create<vector::BroadcastOp>(type, scalar).getResult()};
}

Packs kred::emitLoop(Emitter &emitter, const Range &range, const Packs &initial,
                     function_ref<Packs(const Index &, const Packs &)> body) {
  if (emitter.unrolls && range.mayUnroll && range.isConstant()) {
    Packs carried = initial;
    for (int64_t at = range.begin.offset; at < range.ends[0].offset; at += range.step)
      carried = body(at, carried);
    return carried;
  }
  SmallVector<Value> values = flatten(initial, initial);
  auto emitBody = [&](Block *block) {
    Packs carried = regroup(emitter, block->getArguments().drop_front(), initial);
    return flatten(body(Index(block->getArgument(0)), carried), initial);
  };
  if (!range.dynamicStep && isAffine(range.begin) && llvm::all_of(range.ends, isAffine)) {
    AffineForm begin = toAffine(emitter, range.begin), end = toAffine(emitter, range.ends);
    auto loop = emitter.create<affine::AffineForOp>(begin.operands, begin.map, end.operands,
                                                    end.map, range.step, values);
    fillBlock<affine::AffineYieldOp>(emitter, loop.getBody(),
                                     [&] { return emitBody(loop.getBody()); });
    return regroup(emitter, loop.getResults(), initial);
  }
  Index end = range.ends[0];
  for (const Index &other : llvm::drop_begin(range.ends))
    end = minimum(emitter, end, other);
  auto loop = emitter.create<scf::ForOp>(
      materialize(emitter, range.begin), materialize(emitter, end),
      range.dynamicStep ? range.dynamicStep : indexConstant(emitter, range.step), values);
  fillBlock<scf::YieldOp>(emitter, loop.getBody(), [&] { return emitBody(loop.getBody()); });
  return regroup(emitter, loop.getResults(), initial);
}

void kred::emitLoop(Emitter &emitter, const Range &range, function_ref<void(const Index &)> body) {
  if (range.isConstant()) {
    int64_t span = range.ends[0].offset - range.begin.offset;
    if (span <= 0)
      return;
    if (span <= range.step)
      return body(range.begin);
  }
  emitLoop(emitter, range, {}, [&](const Index &index, const Packs &) {
    body(index);
    return Packs();
  });
}

void kred::emitIf(Emitter &emitter, Value condition, function_ref<void()> then) {
  auto branch = emitter.create<scf::IfOp>(condition, /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(emitter.builder);
  emitter.builder.setInsertionPoint(branch.thenYield());
  then();
}

Packs kred::replaceIf(Value condition, const Packs &usual, function_ref<Packs()> replace) {
  Emitter &emitter = usual[0].getEmitter();
  SmallVector<Value> values = flatten(usual, usual);
  auto branch =
      emitter.create<scf::IfOp>(ValueRange(values).getTypes(), condition, /*withElseRegion=*/true);
  fillBlock<scf::YieldOp>(emitter, branch.thenBlock(), [&] { return flatten(replace(), usual); });
  fillBlock<scf::YieldOp>(emitter, branch.elseBlock(), [&] { return values; });
  return regroup(emitter, branch.getResults(), usual);
}

Pack kred::replaceIf(Value condition, const Pack &usual, function_ref<Pack()> replace) {
  return replaceIf(condition, Packs{usual}, [&] { return Packs{replace()}; })[0];
}

Value kred::seldom(Emitter &emitter, Value condition) {
  return emitter.create<LLVM::ExpectOp>(condition, emitter.integer(condition.getType(), 0));
}

Pack kred::repairIfAny(const Pack &mask, const Pack &usual, function_ref<Pack()> repair) {
  return replaceIf(seldom(mask.getEmitter(), any(mask)), usual, repair);
}

Value kred::emitLoad(Emitter &emitter, Type type, Value memory, const Index &at) {
  auto vector = dyn_cast<VectorType>(type);
  if (isAffine(at)) {
    AffineForm form = toAffine(emitter, at);
    if (vector)
      return emitter.create<affine::AffineVectorLoadOp>(vector, memory, form.map, form.operands);
    return emitter.create<affine::AffineLoadOp>(memory, form.map, form.operands);
  }
  if (vector)
    return emitter.create<vector::LoadOp>(vector, memory, materialize(emitter, at));
  return emitter.create<memref::LoadOp>(memory, materialize(emitter, at));
}

void kred::emitStore(Emitter &emitter, Value value, Value memory, const Index &at) {
  bool isVector = isa<VectorType>(value.getType());
  if (isAffine(at)) {
    AffineForm form = toAffine(emitter, at);
    if (isVector)
      emitter.create<affine::AffineVectorStoreOp>(value, memory, form.map, form.operands);
    else
      emitter.create<affine::AffineStoreOp>(value, memory, form.map, form.operands);
  } else if (isVector) {
    emitter.create<vector::StoreOp>(value, memory, materialize(emitter, at));
  } else {
    emitter.create<memref::StoreOp>(value, memory, materialize(emitter, at));
  }
}

void kred::emitPrefetch(Emitter &emitter, Value memory, const Index &at) {
  constexpr unsigned kToL2 = 2;
  emitter.create<memref::PrefetchOp>(memory, materialize(emitter, at), /*isWrite=*/false, kToL2,
                                     /*isDataCache=*/true);
}

Pack kred::loadBroadcast(Emitter &emitter, int64_t lanes, Value memory, const Index &at) {
  Type element = getElementTypeOrSelf(memory);
  Value scalar = emitLoad(emitter, element, memory, at);
  return {emitter,
          emitter.create<vector::BroadcastOp>(VectorType::get(lanes, element), scalar).getResult()};
}

PackArray::PackArray(Emitter &emitter, Value memory, Index base, int64_t lanes, int64_t stride,
                     int64_t parts, int64_t partStride)
    : emitter(&emitter), memory(memory), type(VectorType::get(lanes, getElementTypeOrSelf(memory))),
      base(std::move(base)), stride(stride), parts(parts), partStride(partStride) {}

Pack PackArray::load(const Index &at) const {
  SmallVector<Value> values;
  for (int64_t part = 0; part < parts; ++part)
    values.push_back(emitLoad(*emitter, type, memory, base + at * stride + part * partStride));
  return {*emitter, values};
}

void PackArray::store(const Index &at, const Pack &pack) const {
  for (int64_t part = 0; part < parts; ++part)
    emitStore(*emitter, pack[part], memory, base + at * stride + part * partStride);
}

PackArray PackArray::from(const Index &at) const {
  PackArray rest = *this;
  rest.base = base + at * stride;
  return rest;
}

PackArray PackArray::part(const Index &which) const {
  PackArray one = *this;
  one.base = base + which * partStride;
  one.parts = 1;
  return one;
}

PackArray PackArray::lane(const Index &which) const {
  PackArray one = *this;
  one.base = base + which;
  one.type = VectorType::get(1, type.getElementType());
  return one;
}
