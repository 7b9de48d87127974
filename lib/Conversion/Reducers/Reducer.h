// A reducer is four steps: init, step, merge and finish. Schedules know nothing else of it.

#ifndef KRED_CONVERSION_REDUCERS_REDUCER_H
#define KRED_CONVERSION_REDUCERS_REDUCER_H

#include "../Emit/Loops.h"
#include "kred/Dialect/Kred/IR/Kred.h"

namespace kred {

/// One step of a tile: a pair in every lane.
struct Step {
  /// Counts from 0 in its tile.
  Index number;
  /// Computes one feature of one of the reducer's terms.
  llvm::function_ref<Pack(unsigned term, const Index &feature)> term;
  /// See Tile::sumOverSteps.
  bool skipsGuards = false;
};

/// Consecutive steps, in rising order of column, as a schedule presents them to a reducer.
class Tile {
public:
  virtual ~Tile() = default;

  /// Emits a loop over the steps. A reducer may emit several; each computes its terms afresh.
  virtual Packs forEachStep(const Packs &initial,
                            llvm::function_ref<Packs(const Step &, const Packs &)> body) = 0;
  /// The same, for a loop that only adds to its packs. A guard keeps 0 times infinity out of a sum.
  /// The loop may skip those of the terms, and the reducer's own, and run again if a sum is NaN.
  virtual Packs sumOverSteps(const Packs &initial, bool hasOwnGuards,
                             llvm::function_ref<Packs(const Step &, const Packs &)> body) = 0;
  /// Splits `width` features into chunks whose accumulators, `packs` for each, fit in registers.
  virtual void forEachChunk(int64_t width, int64_t packs,
                            llvm::function_ref<void(const Index &first, int64_t count)> body) = 0;
  /// A float pack for each step. `slot` is below the reducer's getScratchSlots().
  virtual PackArray getScratch(int64_t slot) = 0;
  /// The columns of the steps with these numbers. `steps` stands for parts from `firstPart` on.
  /// A state that a warp shares also sees steps past the last column. Their column is -1.
  virtual Pack getColumns(const Pack &steps, const Index &firstPart = 0) = 0;
  /// Whether the columns rise only within a tile, and not from tile to tile.
  virtual bool isUnordered() const { return false; }
  /// For those on a CPU, where all lanes share a step's column.
  virtual Pack getUnorderedColumn(const Index &step, mlir::VectorType type) { return {}; }
};

/// One array for each field. Every lane has a state of its own.
using State = llvm::ArrayRef<PackArray>;
/// Takes one element of a result's row.
using Output = llvm::function_ref<void(unsigned result, const Index &position, const Pack &value)>;

class Reducer {
public:
  struct Field {
    mlir::Type element;
    int64_t width;
  };

  /// What keeps a state.
  enum class Holder { Lane, Thread, Warp };

  struct Context {
    ReducerAttr attribute;
    /// The width of the results.
    int64_t width;
    mlir::Type floatType;
    /// Wide enough for a column.
    mlir::Type indexType;
    Accumulation accumulation;
    /// Only a k-min can spread its state over a warp.
    Holder holder = Holder::Lane;
    bool inRegisters = false;
  };

  static std::unique_ptr<Reducer> create(const Context &context);

  explicit Reducer(const Context &context) : context(context), width(context.width) {}
  virtual ~Reducer() = default;

  virtual llvm::SmallVector<Field> getFields() const = 0;
  /// The longest tile that `step` can take.
  virtual int64_t getMaxSteps() const { return 64; }
  virtual int64_t getScratchSlots() const { return 0; }
  /// A first term that leaves any state as it is, if there is one.
  virtual std::optional<double> getNeutralTerm() const { return std::nullopt; }
  /// For a reducer of width 1 that compares: later terms above this cannot change the state. Terms
  /// are negated if it prefers the greater. NaN rules nothing out.
  virtual Pack getThreshold(State state) const { return {}; }
  /// The column of that term, which a tie must precede. Empty if no index is asked for.
  virtual Pack getLastColumn(State state) const { return {}; }
  /// Roughly, the instructions that a pair adds at worst, and those of a merge.
  virtual int64_t getStepCost() const { return 4 * width; }
  virtual int64_t getMergeCost() const { return 16 * width; }

  virtual void init(Emitter &emitter, State state) const = 0;
  /// If the state is in registers, it must be indexed by constants. For the other three steps, the
  /// emitter then unrolls loops.
  virtual void step(Emitter &emitter, Tile &tile, State state) const = 0;
  /// For a min or a max of width 1: takes one term in each lane, from any column.
  virtual void offerTerm(State state, const Pack &term, const Pack &column) const {}
  /// Either state may hold the lower columns.
  virtual void merge(Emitter &emitter, State state, State other) const = 0;
  virtual void finish(Emitter &emitter, State state, Output output) const = 0;

protected:
  Context context;
  int64_t width;
};

std::unique_ptr<Reducer> createMapReducer(const Reducer::Context &context);
std::unique_ptr<Reducer> createSumReducer(const Reducer::Context &context);
std::unique_ptr<Reducer> createProductReducer(const Reducer::Context &context);
std::unique_ptr<Reducer> createExtremumReducer(const Reducer::Context &context);
std::unique_ptr<Reducer> createKMinReducer(const Reducer::Context &context);
std::unique_ptr<Reducer> createLargeKMinReducer(const Reducer::Context &context);
std::unique_ptr<Reducer> createGpuKMinReducer(const Reducer::Context &context);
std::unique_ptr<Reducer> createExponentialReducer(const Reducer::Context &context);

} // namespace kred

#endif // KRED_CONVERSION_REDUCERS_REDUCER_H
