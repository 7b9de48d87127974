// What a kernel compiles to, besides machine code: plain data that the runtime executes.

#ifndef KRED_RUNTIME_PLAN_H
#define KRED_RUNTIME_PLAN_H

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

namespace kred {

namespace cuda {
class Program;
} // namespace cuda

/// What the SIMD lanes of a sweep hold. A row is a kept index and a column is a reduced one.
enum class Schedule { Rows, Columns };
inline const char *getName(Schedule schedule) {
  return schedule == Schedule::Rows ? "rows" : "columns";
}

/// The vectors that a sweep works on side by side, unless its code or its buffers are large.
constexpr int64_t kParts = 4;
/// Operands up to this width are packed in registers, and wider ones an element at a time.
constexpr int64_t kMaxShuffledWidth = 8;

/// A plain f32 sum of this many terms is within 4e-6.
constexpr int64_t kMaxPlainTerms = 128;

/// Generated code starts no thread and allocates nothing.
using StageFunction = void (*)(void *const *buffers, const int64_t *numbers);

/// The length of an axis: the rows of an argument, or `size` if `argument` is negative.
struct Extent {
  int64_t argument = -1;
  int64_t size = 1;
  /// If not negative, only this axis of the argument's grid counts.
  int64_t axis = -1;
};

/// A dense array of rows, for each batch item. The first buffers are the kernel's arguments.
struct Buffer {
  Extent rows;
  int64_t rowBytes = 0;
  /// The plan holds only if every element is a normal float.
  bool assumedNormal = false;
};

/// A result that no reducer's state holds, because it is not indexed by the rows alone.
struct SideOutput {
  enum class Kind {
    /// For each column, the sum over the rows. A sweep writes its own rows' share.
    ColumnSum,
    /// A sweep writes each pair's term, and in a second array its target row.
    Scatter,
    /// A number for each pair, which a sweep writes in place.
    Pairs
  };

  Kind kind;
  int64_t buffer;
};

/// A stage that may skip pairs is followed by *helpers* for each side that it keeps, which can run
/// in its place. They have its inputs.
struct Pruning {
  enum Helper : int64_t {
    Dense,
    /// It gives that side's results. If it compares, it takes the caller's numbers of the columns
    /// as a last array, and they may come in any order.
    Sweep,
    /// Its rows are boxes of the sweep's columns, and its one column is a box of rows. It has each
    /// input twice, for the low and the high end. It gives the most that a pair could matter.
    Bounds,
    /// With a tolerance, it gives how much some columns matter in all. A GPU, whose plan has no
    /// bounds, also probes for a comparison. That gives the K least terms, negated if the greatest
    /// wins, and their columns; its `channels` is K.
    Probe
  };
  /// How much a term matters: its value if the greatest wins and else minus that; the magnitude of
  /// each feature; or the logarithm of that. Each such number is a *channel*.
  enum Rule : int64_t { None, Compare, Add, Exponentiate };
  enum Role : int64_t { Shared, OfRows, OfColumns };

  /// The points of a leaf. Their numbers rise.
  static constexpr int64_t kLeaf = 32;
  static constexpr int kMostChannels = 16, kMostCoordinates = 7;
};

/// One kred.reduce.
///
/// Its state is one array for each field, made of vectors: each holds the field for `lanes` rows,
/// or, in the columns schedule, for `lanes` interleaved subsets of one row's columns. A sweep works
/// on groups of `parts` vectors. The packed operands, those that vary across lanes, are laid out so
/// too.
///
/// On a GPU a block sweeps `parts` rows in each of `lanes` threads, or in the columns schedule,
/// warps. Every thread has a state. DeviceAbi.h describes the kernels.
///
/// A grid has no columns and no state. Its one function is `sweep`, which takes (inputs...,
/// outputs..., totals of the scatters...; first point, points, lengths...). A total is a double, or
/// in f64 two of them.
struct Stage {
  struct Field {
    int64_t elementBytes;
    int64_t width;
  };

  Schedule schedule = Schedule::Rows;
  std::vector<int64_t> inputs, outputs;
  /// Only in the rows schedule.
  std::vector<SideOutput> sideOutputs;
  Extent rows, columns;
  std::vector<Field> fields;

  int64_t lanes = 1;
  int64_t parts = 1;
  /// The steps of the reduced loop that go through the scratch memory together.
  int64_t tile = 1;
  /// Bytes for each lane of packed operands, and for each step of the operands that are broadcast.
  int64_t packedBytes = 0;
  int64_t streamedBytes = 0;
  int64_t scratchBytes = 0;
  /// Roughly, the instructions of one pair at worst, and of one merge.
  int64_t pairCost = 1;
  int64_t mergeCost = 1;
  /// The rows that a task should have even if they overflow the cache, to share the work that each
  /// column takes once.
  int64_t wantedRows = 0;
  /// On a GPU: the size of a block, and whether it needs the fields even with one split.
  int64_t threads = 0;
  int64_t stateInMemory = 0;
  /// If not negative, the input that lists the blocks of pairs to sweep; and whether each of those
  /// gives its columns first.
  int64_t ranges = -1;
  int64_t swapsRanges = 0;
  /// Not 0 for a grid: its rows are so many planes, and a sweep does a point of each at once.
  int64_t planes = 0;
  /// The grid is the target of a scatter, and gathers the terms.
  int64_t isInverted = 0;
  /// For a grid: the dynamic axes of each input.
  std::vector<Extent> lengths;
  /// See Pruning. A sweep has three `operands` for each input: its role, its width, and whether it
  /// holds coordinates.
  int64_t helper = Pruning::Dense, rule = Pruning::None, channels = 0, toleranceBits = 0;
  std::vector<int64_t> operands;

  // A function that would do nothing is null.
  /// (inputs..., packed; first, count, vectors, all rows, all columns). Lanes past `count` repeat
  /// the last row.
  StageFunction pack = nullptr;
  /// (fields...; vectors)
  StageFunction init = nullptr;
  /// (inputs..., packed, scratch, fields..., side outputs...; first row, groups, first column,
  /// steps, rows, the rows of each input...). A step is one column in the rows schedule, and a
  /// group of them in the other. One state must see its columns in rising order.
  StageFunction sweep = nullptr;
  /// With ranges: the same for groups of one vector less, so that few lanes are padding.
  StageFunction shortSweep = nullptr;
  /// With ranges, for some reducers: the same for one group of `maskedParts()` vectors. In place of
  /// side outputs it takes a word for each step, whose bits are the lanes that count.
  StageFunction maskedSweep = nullptr;
  /// (fields..., other fields...; vectors). The result does not depend on which holds lower
  /// columns.
  StageFunction merge = nullptr;
  /// (fields..., outputs...; first row, rows), with rows in the lanes.
  StageFunction finish = nullptr;
  /// For a helper that compares: (fields..., limit, column; vectors). A term that matters less than
  /// the limit changes no row, nor does one that matters as much and is not before the column.
  StageFunction limits = nullptr;

  double getTolerance() const {
    double tolerance = 0;
    std::memcpy(&tolerance, &toleranceBits, sizeof tolerance);
    return tolerance;
  }
  bool isGrid() const { return planes > 0; }
  bool hasRanges() const { return ranges >= 0; }
  /// On a GPU: whether its tasks come from a work list.
  bool isListed() const { return hasRanges() || helper != Pruning::Dense; }
  int64_t maskedParts() const { return (parts + 1) / 2; }
  int64_t groupLanes() const { return lanes * parts; }
  int64_t laneStateBytes() const {
    int64_t bytes = 0;
    for (const Field &field : fields)
      bytes += field.elementBytes * field.width;
    return bytes;
  }
};

inline std::string getStageSymbol(size_t stage, const char *function) {
  return "stage" + std::to_string(stage) + "_" + function;
}

/// The numbers and the functions of a stage by name, for all code that stores or loads one.
constexpr std::pair<const char *, int64_t Stage::*> kStageNumbers[] = {
    {"lanes", &Stage::lanes},
    {"parts", &Stage::parts},
    {"tile", &Stage::tile},
    {"packed_bytes", &Stage::packedBytes},
    {"streamed_bytes", &Stage::streamedBytes},
    {"scratch_bytes", &Stage::scratchBytes},
    {"pair_cost", &Stage::pairCost},
    {"merge_cost", &Stage::mergeCost},
    {"wanted_rows", &Stage::wantedRows},
    {"threads", &Stage::threads},
    {"state_in_memory", &Stage::stateInMemory},
    {"ranges", &Stage::ranges},
    {"swaps_ranges", &Stage::swapsRanges},
    {"planes", &Stage::planes},
    {"is_inverted", &Stage::isInverted},
    {"helper", &Stage::helper},
    {"rule", &Stage::rule},
    {"channels", &Stage::channels},
    {"tolerance_bits", &Stage::toleranceBits},
};
constexpr std::pair<const char *, StageFunction Stage::*> kStageFunctions[] = {
    {"pack", &Stage::pack},
    {"init", &Stage::init},
    {"sweep", &Stage::sweep},
    {"short_sweep", &Stage::shortSweep},
    {"masked_sweep", &Stage::maskedSweep},
    {"merge", &Stage::merge},
    {"finish", &Stage::finish},
    {"limits", &Stage::limits},
};

struct Plan {
  bool hasAssumptions() const {
    return std::any_of(buffers.begin(), buffers.end(),
                       [](const Buffer &buffer) { return buffer.assumedNormal; });
  }

  std::vector<Buffer> buffers;
  std::vector<Stage> stages;
  /// The buffers that the kernel returns.
  std::vector<int64_t> results;
  /// The code, if it is for a GPU.
  cuda::Program *program = nullptr;
};

} // namespace kred

#endif // KRED_RUNTIME_PLAN_H
