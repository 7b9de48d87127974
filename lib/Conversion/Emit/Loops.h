// Index arithmetic, loops, branches and memory access for packs. Ops are `affine` wherever the
// indices allow it.

#ifndef KRED_CONVERSION_EMIT_LOOPS_H
#define KRED_CONVERSION_EMIT_LOOPS_H

#include "Pack.h"

namespace kred {

/// A constant plus multiples of `index` values. Building one emits nothing.
class Index {
public:
  Index(int64_t offset = 0) : offset(offset) {}
  explicit Index(mlir::Value value) : terms{{value, 1}} {}

  Index operator+(const Index &other) const;
  Index operator-(const Index &other) const { return *this + other * -1; }
  Index operator*(int64_t factor) const;
  bool isConstant() const { return terms.empty(); }

  llvm::SmallVector<std::pair<mlir::Value, int64_t>, 3> terms;
  int64_t offset = 0;
};

mlir::Value materialize(Emitter &emitter, const Index &index);
Index product(Emitter &emitter, const Index &a, const Index &b);
/// An i1.
mlir::Value isLess(Emitter &emitter, const Index &a, const Index &b);
/// These three are for indices that are not negative.
Index quotient(Emitter &emitter, const Index &index, int64_t divisor);
/// Leaves the quotient in `index`.
Index takeRemainder(Emitter &emitter, Index &index, const Index &divisor);
Index minimum(Emitter &emitter, const Index &a, const Index &b);
/// An index in every lane of a vector of integers.
Pack splatIndex(Emitter &emitter, const Index &index, mlir::VectorType type);

/// From `begin` up to the least of `ends`.
struct Range {
  Range(Index count) : ends{std::move(count)} {}
  Range(int64_t count) : ends{Index(count)} {}
  Range(Index begin, llvm::ArrayRef<Index> ends, int64_t step = 1)
      : begin(std::move(begin)), ends(ends), step(step) {}

  Index begin;
  llvm::SmallVector<Index, 2> ends;
  int64_t step = 1;
  /// If not null, a positive index that takes the place of `step`.
  mlir::Value dynamicStep;
  /// Clear it to keep the loop even where the emitter unrolls.
  bool mayUnroll = true;

  bool isConstant() const { return begin.isConstant() && ends.size() == 1 && ends[0].isConstant(); }
};

/// Emits a loop that carries packs. They keep the numbers of parts that `initial` has.
Packs emitLoop(Emitter &emitter, const Range &range, const Packs &initial,
               llvm::function_ref<Packs(const Index &, const Packs &)> body);
void emitLoop(Emitter &emitter, const Range &range, llvm::function_ref<void(const Index &)> body);

void emitIf(Emitter &emitter, mlir::Value condition, llvm::function_ref<void()> then);
/// What `replace` emits if the condition holds, and `usual` otherwise.
Pack replaceIf(mlir::Value condition, const Pack &usual, llvm::function_ref<Pack()> replace);
Packs replaceIf(mlir::Value condition, const Packs &usual, llvm::function_ref<Packs()> replace);
/// The same i1, with the hint that it seldom holds.
mlir::Value seldom(Emitter &emitter, mlir::Value condition);
/// `usual`, or what `repair` emits if the mask is set in any lane. The branch is laid out as cold.
/// A lane's result must not depend on its neighbours, so `repair` must leave other lanes as they
/// are.
Pack repairIfAny(const Pack &mask, const Pack &usual, llvm::function_ref<Pack()> repair);

/// A scalar or a vector, from or to a 1-D memref.
mlir::Value emitLoad(Emitter &emitter, mlir::Type type, mlir::Value memory, const Index &at);
void emitStore(Emitter &emitter, mlir::Value value, mlir::Value memory, const Index &at);
/// Into the L2 cache. `at` may lie past the end.
void emitPrefetch(Emitter &emitter, mlir::Value memory, const Index &at);
/// One element, in every lane.
Pack loadBroadcast(Emitter &emitter, int64_t lanes, mlir::Value memory, const Index &at);

/// An array of packs in memory.
class PackArray {
public:
  PackArray(Emitter &emitter, mlir::Value memory, Index base, int64_t lanes, int64_t stride,
            int64_t parts, int64_t partStride);

  Pack load(const Index &at = 0) const;
  void store(const Index &at, const Pack &pack) const;
  /// Fetches the element that lies `elements` past the start of a pack.
  void prefetch(const Index &at, const Index &elements) const {
    emitPrefetch(*emitter, memory, base + at * stride + elements);
  }
  void fill(const Index &at, Operand number) const { store(at, number.resolve(zero())); }
  /// A pack of the right type and number of parts.
  Pack zero() const { return Pack(*emitter, emitter->integer(type, 0)).spread(parts); }
  int64_t getParts() const { return parts; }
  /// The same array, from `at` on.
  PackArray from(const Index &at) const;
  /// One part of each pack.
  PackArray part(const Index &which) const;
  /// One lane of each vector.
  PackArray lane(const Index &which) const;

private:
  Emitter *emitter;
  mlir::Value memory;
  mlir::VectorType type;
  Index base;
  int64_t stride, parts, partStride;
};

} // namespace kred

#endif // KRED_CONVERSION_EMIT_LOOPS_H
