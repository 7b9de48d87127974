#include "GridArray.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

Index kred::toIndex(const Pack &pack, int64_t lane) {
  Emitter &emitter = pack.getEmitter();
  Pack scalar = pack;
  if (isa<VectorType>(pack.getType()))
    scalar = {emitter, emitter.create<vector::ExtractOp>(pack[0], lane).getResult()};
  return Index(scalar.cast<arith::IndexCastOp>(emitter.builder.getIndexType())[0]);
}

Pack kred::countFrom(const Pack &start, Run run) {
  return start + start.generate(run.parts, [&](size_t part) {
    auto lanes = llvm::map_to_vector(llvm::seq(run.lanes), [&](int64_t lane) {
      return APInt(start.getBitWidth(), part * run.lanes + lane);
    });
    return start.getEmitter().constant(
        DenseElementsAttr::get(cast<VectorType>(start.getType()), lanes));
  });
}

Place GridArray::locate(VectorType type, ArrayRef<Pack> coordinates) const {
  Pack row(*emitter, emitter->integer(type, 0)), isInside = row == 0;
  for (auto [axis, coordinate] : llvm::enumerate(coordinates)) {
    Pack length = splatIndex(*emitter, shape[axis], type);
    isInside = isInside & unsignedLess(coordinate, length);
    row = axis == 0 ? coordinate : row * length + coordinate;
  }
  return {select(isInside, row, 0), isInside};
}

Index GridArray::getRow(ArrayRef<Index> position) const {
  Index row;
  for (auto [at, length] : llvm::zip_equal(position, shape))
    row = (row.isConstant() ? length * row.offset : product(*emitter, row, length)) + at;
  return row;
}

Index GridArray::countRows() const {
  Index rows = 1;
  for (const Index &length : shape)
    rows = product(*emitter, length, rows);
  return rows;
}

int64_t GridArray::getElementBytes() const {
  return getElementTypeOrSelf(memory).getIntOrFloatBitWidth() / 8;
}

void GridArray::prefetch(const Index &firstRow, Run run, bool isContiguous) const {
  constexpr int64_t kAhead = 4096, kLinesAhead = 2;
  int64_t bytes = getElementBytes();
  // A smooth map says more about the next lines than about the rest of this one.
  Index ahead = isContiguous ? kAhead / bytes : shape.back() * (kLinesAhead * width);
  for (int64_t at = 0; run.lanes > 1 && at < run.size() * width; at += kCacheLine / bytes)
    emitPrefetch(*emitter, memory, base + firstRow * width + at + ahead);
}

Index GridArray::getAddress(const Index &row) const {
  int64_t bytes = getElementBytes();
  Index start(emitter->create<memref::ExtractAlignedPointerAsIndexOp>(memory).getResult());
  return quotient(*emitter, start, bytes) + base + row * width;
}

Pack GridArray::load(const Index &firstRow, int64_t feature, Run run) const {
  Index first = base + firstRow * width;
  if (run.lanes == 1 || width == 1)
    return PackArray(*emitter, memory, first, run.lanes, 1, run.parts, run.lanes * width)
        .load(feature);
  Pack all =
      PackArray(*emitter, memory, first, run.lanes * width, 0, run.parts, run.lanes * width).load();
  auto mask = llvm::map_to_vector(llvm::seq(run.lanes),
                                  [&](int64_t lane) { return lane * width + feature; });
  return all.generate(run.parts, [&](size_t part) {
    return emitter->create<vector::ShuffleOp>(all[part], all[part], mask);
  });
}

void GridArray::store(const Index &firstRow, ArrayRef<Pack> features, Run run) const {
  if (run.parts == 1 || width > 1)
    return storeInCache(firstRow, features, run);
  // A result this large would not stay in the cache, so its old contents need not be fetched.
  constexpr int64_t kStreamedBytes = 8 << 20;
  int64_t bytes = getElementBytes();
  Pack streams = (toPack(*emitter, countRows()) >= kStreamedBytes / bytes) &
                 ((toPack(*emitter, getAddress(firstRow)) & (kCacheLine / bytes - 1)) == 0);
  emitIf(*emitter, streams[0], [&] {
    for (int64_t part = 0; part < run.parts; ++part)
      emitter->create<vector::StoreOp>(features[0][part], memory,
                                       materialize(*emitter, base + firstRow + part * run.lanes),
                                       /*nontemporal=*/true, llvm::MaybeAlign(run.lanes * bytes));
  });
  emitIf(*emitter, (streams ^ -1)[0], [&] { storeInCache(firstRow, features, run); });
}

void GridArray::storeInCache(const Index &firstRow, ArrayRef<Pack> features, Run run) const {
  int64_t size = run.lanes * width;
  prefetch(firstRow, run);
  for (int64_t part = 0; part < run.parts; ++part) {
    Index first = base + firstRow * width + part * size;
    if (run.lanes == 1 || width == 1) {
      for (int64_t c = 0; c < width; ++c)
        emitStore(*emitter, features[c][part], memory, first + c);
      continue;
    }
    auto shuffle = [&](Value a, Value b, auto pick) -> Value {
      return emitter->create<vector::ShuffleOp>(a, b, llvm::map_to_vector(llvm::seq(size), pick));
    };
    Value all;
    for (int64_t c = 0; c < width; ++c) {
      Value spread =
          shuffle(features[c][part], features[c][part], [&](int64_t at) { return at / width; });
      all = c == 0 ? spread : shuffle(all, spread, [&](int64_t at) {
        return at % width == c ? at + size : at;
      });
    }
    emitStore(*emitter, all, memory, first);
  }
}
