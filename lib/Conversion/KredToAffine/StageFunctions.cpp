// The functions around the sweep. They see one vector at a time, which keeps them small.

#include "StageFunctions.h"

#include "Centring.h"
#include "FeatureSums.h"
#include "kred/Conversion/Passes.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace kred;

namespace {

/// Transposes one operand's rows into its place among the packed features.
void emitPackOperand(Emitter &emitter, const Tiling &tiling, Value rows, Value packed,
                     int64_t width, int64_t start, ArrayRef<Index> numbers) {
  const Index &first = numbers[0], &count = numbers[1], &vectors = numbers[2];
  int64_t lanes = tiling.stage.lanes;
  auto place = [&](const Index &vector, const Index &c) {
    return (vector * tiling.packedWidth + c + start) * lanes;
  };

  if (width > kMaxShuffledWidth && width >= lanes) {
    return emitLoop(emitter, vectors, [&](const Index &vector) {
      auto points = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
        return (first + minimum(emitter, vector * lanes + lane, count - 1)) * width;
      });
      transposePoints(emitter, rows, points, width,
                      {emitter, packed, place(vector, 0), lanes, lanes, 1, 0});
    });
  }

  // Rows that meet every column are packed too rarely to be worth the compile time.
  Index whole = 0;
  if (width <= kMaxShuffledWidth &&
      (tiling.isMap() || tiling.stage.schedule == Schedule::Columns)) {
    whole = quotient(emitter, count, lanes);
    emitLoop(emitter, whole, [&](const Index &vector) {
      Value all = emitLoad(emitter, VectorType::get(lanes * width, tiling.floatType), rows,
                           (first + vector * lanes) * width);
      for (int64_t c = 0; c < width; ++c) {
        auto mask =
            llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) { return lane * width + c; });
        emitStore(emitter, emitter.create<vector::ShuffleOp>(all, all, mask), packed,
                  place(vector, c));
      }
    });
  }
  emitLoop(emitter, {whole, vectors}, [&](const Index &vector) {
    emitLoop(emitter, lanes, [&](const Index &lane) {
      Index row = first + minimum(emitter, vector * lanes + lane, count - 1);
      auto move = [&](const Index &c) {
        emitStore(emitter, emitLoad(emitter, tiling.floatType, rows, row * width + c), packed,
                  place(vector, c) + lane);
      };
      constexpr int64_t kMostUnrolled = 4;
      if (width > kMostUnrolled)
        return emitLoop(emitter, width, move);
      for (int64_t c = 0; c < width; ++c)
        move(c);
    });
  });
}

void emitPack(Emitter &emitter, const Tiling &tiling, ValueRange buffers, ArrayRef<Index> numbers) {
  for (auto [argument, start] : tiling.packed)
    emitPackOperand(emitter, tiling, buffers[cast<BlockArgument>(argument).getArgNumber()],
                    buffers.back(), getWidth(argument), start, numbers);
  for (const TiledFold &fold : tiling.folds)
    if (fold.isExpanded())
      Centring(emitter, tiling, fold, buffers, buffers.back()).packRows(numbers);
}

void emitInit(Emitter &emitter, const Tiling &tiling, ValueRange buffers, ArrayRef<Index> numbers) {
  emitLoop(emitter, numbers[0], [&](const Index &vector) {
    for (auto [reducer, state] :
         llvm::zip_equal(tiling.reducers, tiling.getStates(emitter, buffers, vector, 1)))
      reducer->init(emitter, state);
  });
}

void emitMerge(Emitter &emitter, const Tiling &tiling, ValueRange buffers,
               ArrayRef<Index> numbers) {
  emitLoop(emitter, numbers[0], [&](const Index &vector) {
    auto states = tiling.getStates(emitter, buffers, vector, 1);
    auto others = tiling.getStates(emitter, buffers.drop_front(tiling.fields.size()), vector, 1);
    for (auto [reducer, state, other] : llvm::zip_equal(tiling.reducers, states, others))
      reducer->merge(emitter, state, other);
  });
}

void emitFinish(Emitter &emitter, const Tiling &tiling, ValueRange buffers,
                ArrayRef<Index> numbers) {
  const Index &first = numbers[0], &count = numbers[1];
  int64_t lanes = tiling.stage.lanes;
  emitLoop(emitter, quotient(emitter, count + (lanes - 1), lanes), [&](const Index &vector) {
    auto states = tiling.getStates(emitter, buffers, vector, 1);
    ValueRange outputs = buffers.drop_front(tiling.fields.size());
    for (auto [number, reducer, state, reduction] :
         llvm::enumerate(tiling.reducers, states, tiling.rowReductions)) {
      if (const FeatureSum *sum = tiling.findFeatureSum(number)) {
        FeatureSums::finishRows(emitter, *sum, lanes, state[0], outputs[0], first + vector * lanes,
                                {0, {lanes, count - vector * lanes}});
        outputs = outputs.drop_front();
        continue;
      }
      ValueRange results = reduction.results;
      reducer->finish(
          emitter, state, [&](unsigned result, const Index &position, const Pack &value) {
            Value output = outputs[result];
            int64_t rowSize = tiling.getRowSize(results[result]);
            Type element = getElementTypeOrSelf(output);
            Value staged = emitter.allocateOnStack(element, lanes);
            emitStore(emitter, value.cast<arith::ExtSIOp>(element)[0], staged, 0);
            emitLoop(emitter, {0, {lanes, count - vector * lanes}}, [&](const Index &lane) {
              Index row = first + vector * lanes + lane;
              emitStore(emitter, emitLoad(emitter, element, staged, lane), output,
                        row * rowSize + position);
            });
          });
      outputs = outputs.drop_front(results.size());
    }
  });
}

/// The worst of the rows' thresholds, and the last of their columns.
void emitLimits(Emitter &emitter, const Tiling &tiling, ValueRange buffers,
                ArrayRef<Index> numbers) {
  auto read = [&](const Index &vector) {
    auto states = tiling.getStates(emitter, buffers, vector, 1);
    Pack column = tiling.reducers[0]->getLastColumn(states[0]);
    Type type = VectorType::get(tiling.stage.lanes, tiling.indexType);
    return Packs{tiling.reducers[0]->getThreshold(states[0]),
                 column ? column : Pack(emitter, emitter.integer(type, 0))};
  };
  Packs worst =
      emitLoop(emitter, {1, numbers[0]}, read(0), [&](const Index &vector, const Packs &found) {
        Packs own = read(vector);
        return Packs{select((own[0] > found[0]) | isNan(own[0]), own[0], found[0]),
                     apply<arith::MaxUIOp>(own[1], found[1])};
      });
  auto combine = [&](vector::CombiningKind kind, const Pack &lanes) {
    return Pack(emitter, emitter.create<vector::ReductionOp>(kind, lanes[0]).getResult());
  };
  Pack limit = -combine(vector::CombiningKind::MAXNUMF, worst[0]);
  emitStore(emitter, select(Pack(emitter, any(isNan(worst[0]))), kNan, limit)[0],
            buffers.drop_back().back(), 0);
  Pack column = combine(vector::CombiningKind::MAXUI, worst[1]);
  emitStore(emitter, column.cast<arith::ExtUIOp>(emitter.builder.getI64Type())[0], buffers.back(),
            0);
}

} // namespace

void kred::emitStageFunctions(OpBuilder &builder, Tiling &tiling, size_t stage) {
  ReduceOp op = tiling.op;
  using Types = SmallVector<Type>;
  auto define = [&](const char *name, ArrayRef<Types> groups, size_t numbers, auto emit) {
    Types arguments;
    for (const Types &elements : groups)
      for (Type element : elements)
        arguments.push_back(MemRefType::get({ShapedType::kDynamic}, element));
    arguments.append(numbers, builder.getIndexType());
    auto function = func::FuncOp::create(builder, op.getLoc(), getStageSymbol(stage, name),
                                         builder.getFunctionType(arguments, {}));
    Block *entry = function.addEntryBlock();
    Emitter emitter(entry, op.getLoc(), tiling.target);
    auto indices = llvm::map_to_vector(entry->getArguments().take_back(numbers),
                                       [](Value v) { return Index(v); });
    emit(emitter, tiling, entry->getArguments().drop_back(numbers), indices);
    emitter.create<func::ReturnOp>();
  };

  Types floats{tiling.floatType}, inputs, fields, outputs, sideOutputs;
  for (Value input : op.getInputs())
    inputs.push_back(getElementTypeOrSelf(input));
  for (const Reducer::Field &field : tiling.fields)
    fields.push_back(field.element);
  for (const Reduction &reduction : tiling.rowReductions)
    for (Value result : reduction.results)
      outputs.push_back(getElementTypeOrSelf(result));
  for (const Reduction &reduction : tiling.sideReductions)
    for (Value term : reduction.terms)
      sideOutputs.push_back(getElementTypeOrSelf(term));
  // The state and the packed operands are laid out by vector, so any number of parts can share
  // them.
  auto defineSweep = [&](const char *name, int64_t parts, const Types &last, bool isMasked) {
    llvm::SaveAndRestore narrowed(tiling.stage.parts, parts);
    define(name, {inputs, floats, floats, fields, last},
           5 + (op.findInput(Role::Whole) ? inputs.size() : 0),
           [&](auto &&...arguments) { emitSweep(arguments..., isMasked); });
  };
  defineSweep("sweep", tiling.stage.parts,
              tiling.isUnordered() ? Types{builder.getI32Type()} : sideOutputs, /*isMasked=*/false);
  if (tiling.isUnordered())
    define("limits", {fields, floats, Types{builder.getI64Type()}}, 1, emitLimits);
  if (op.findRanges() && tiling.stage.parts > 1)
    defineSweep("short_sweep", tiling.stage.parts - 1, {}, /*isMasked=*/false);
  if (op.findRanges() &&
      llvm::all_of(tiling.reducers, [](const auto &reducer) { return reducer->getNeutralTerm(); }))
    defineSweep("masked_sweep", tiling.stage.maskedParts(), {builder.getI64Type()},
                /*isMasked=*/true);
  if (!fields.empty())
    define("finish", {fields, outputs}, 2, emitFinish);
  if (!tiling.packed.empty())
    define("pack", {inputs, floats}, 5, emitPack);
  if (fields.empty() || tiling.isMap())
    return;
  define("init", {fields}, 1, emitInit);
  if (sideOutputs.empty() && !op.findRanges() && tiling.stage.helper == Pruning::Dense)
    define("merge", {fields, fields}, 1, emitMerge);
}
