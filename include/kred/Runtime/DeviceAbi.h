// How the runtime launches generated GPU kernels.
//
// A kernel's one parameter is an array of 64-bit words. Past kMostParameterWords, it is instead the
// address of that array in device memory. The first two words are the guard: the address of a
// 32-bit flag, and whether to read it. If so, the kernel does nothing while the flag is 0.
//
// An array takes three words: its address, and its strides in bytes along two batch axes.

#ifndef KRED_RUNTIME_DEVICEABI_H
#define KRED_RUNTIME_DEVICEABI_H

#include <cstdint>

namespace kred {

constexpr int64_t kWarp = 32;
/// Parameters may take 4 KB.
constexpr int64_t kMostParameterWords = 500;

/// The kernels of a stage have one block for each task: some rows of one batch item, and one split
/// of its columns. Tasks count through the rows first, then the splits, then the items.
///
/// "sweep" writes the results if there is one split, and otherwise leaves each task's state in the
/// fields. "merge" then has a task for each block of rows.
///
/// Both take these words, then the addresses of the scratch memory, of each field and of any work
/// list; then for each input, output and side output its array and its number of rows.
/// A grid has a thread for each point of a plane, and takes its lengths last.
struct StageWords {
  int64_t firstTask, rows, columns, rowBlocks, splits, columnsPerSplit;
  /// The length of the second batch axis.
  int64_t innerItems;
  /// A stage that scatters is swept twice: 0 measures the terms, and 1 adds them.
  int64_t phase;
};

/// A stage with ranges has one split, and reads its tasks from a work list: one of these for each,
/// and after them the spans of columns, each a first column and a count.
///
/// So does a helper of pruning. Its list counts places in two orders, whose addresses follow its
/// own: the 32-bit numbers of the rows, and those of the columns.
struct ListedTask {
  int64_t item, firstRow, rowsEnd;
  /// In words, from the start of the list.
  int64_t firstSpan, spansEnd;
};

/// The rows of a pruned stage that share their spans.
constexpr int64_t kPrunedRows = 2 * kWarp;

/// A scatter adds integers, whose sum does not depend on the order. For each element of the result
/// there are this many, of 64 bits: the size of the largest term, and the digits of the sum.
constexpr int64_t countScatterWords(int64_t floatBytes) { return floatBytes == 4 ? 3 : 4; }

/// Kernels that serve every plan of one precision. After the guard comes the number of threads.
namespace helpers {

constexpr int64_t kThreads = 256;
constexpr int64_t kStoredWords = 128;

/// (address, kStoredWords words), on one thread.
constexpr const char *kStore = "store";
/// (dense array, strided array, inner items, the sizes of an item's three axes, their strides),
/// with a thread for each element of 4 or 8 bytes.
constexpr const char *kCopy4 = "copy4", *kCopy8 = "copy8";
/// (totals, terms, inner items, elements of an item, the terms along each batch axis), with a
/// thread for each total. A total is two floats.
constexpr const char *kAdd = "add_items";
/// These take (destination, source), with a thread for each float. They round totals, round a
/// scatter's sums, and set a flag if some float is not normal.
constexpr const char *kRoundTotals = "round_totals", *kRoundScatter = "round_scatter",
                     *kFlagAbnormal = "flag_abnormal";

} // namespace helpers

} // namespace kred

#endif // KRED_RUNTIME_DEVICEABI_H
