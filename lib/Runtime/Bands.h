// Checks the blocks of pairs that a caller lists, and sorts them by row.

#ifndef KRED_RUNTIME_BANDS_H
#define KRED_RUNTIME_BANDS_H

#include "Progress.h"
#include "WorkList.h"
#include "kred/Runtime/Arena.h"

namespace kred {

/// Consecutive rows that meet the same columns.
struct Band {
  Span rows;
  /// Its place among the spans of the Bands.
  Span spans;
  /// The columns in those.
  int64_t columns;
};

/// The pairs of one batch item. The bands cover all rows, in order, and the spans of each rise.
struct Bands {
  List<Band> bands;
  List<Span> spans;
};

/// The ranges of one stage. Batch items that share their blocks share their bands.
class BandCache {
public:
  BandCache(const Stage &stage, int64_t blockCount, int64_t rows, int64_t columns)
      : blockCount(blockCount), rows(rows), columns(columns), isSwapped(stage.swapsRanges != 0) {}

  /// `blocks` is one item of the stage's ranges. The bands last as long as the cache.
  Status get(const char *blocks, Progress &progress, const Bands *&bands);

private:
  int64_t blockCount, rows, columns;
  bool isSwapped;
  Table<const char *, Bands> known;
};

} // namespace kred

#endif // KRED_RUNTIME_BANDS_H
