#include "Bands.h"

#include "Memory.h"

#include <numeric>

using namespace kred;
using std::to_string;

namespace {

struct Block {
  int64_t firstRow, rowsEnd, firstColumn, columnsEnd;

  Block swapped() const { return {firstColumn, columnsEnd, firstRow, rowsEnd}; }
};

constexpr auto kByColumn = [](const Block &a, const Block &b) {
  return a.firstColumn < b.firstColumn;
};

/// Goes down the rows, with the blocks that cross the current one in the order of their columns.
class BandBuilder {
public:
  BandBuilder(int64_t rows, int64_t columns, bool isSwapped, Bands &result)
      : rows(rows), columns(columns), isSwapped(isSwapped), bands(result.bands),
        spans(result.spans) {}

  Status read(const Block *given, int64_t count) {
    if (Status status =
            checkFitsInMemory(multiply(count, 2 * sizeof(Block)), "a copy of the ranges");
        status.failed())
      return status;
    blocks.reserve(count);
    for (int64_t number = 0; number < count; ++number) {
      Block block = isSwapped ? given[number].swapped() : given[number];
      if (block.firstRow > block.rowsEnd || block.firstColumn > block.columnsEnd)
        return badValue("ranges: the block " + describe(block) + " ends before it starts");
      if (block.firstRow < 0 || block.rowsEnd > rows || block.firstColumn < 0 ||
          block.columnsEnd > columns)
        return badValue("ranges: the block " + describe(block) +
                        " is out of bounds; the points are " + describe({0, rows, 0, columns}));
      if (block.firstRow < block.rowsEnd && block.firstColumn < block.columnsEnd)
        blocks.push_back(block);
    }
    sort();
    return {};
  }

  Status cut(Progress &progress) {
    List<Block> crossing, merged;
    auto next = blocks.begin();
    int64_t unreported = 0;
    for (int64_t row = 0, end = 0; row < rows; row = end) {
      auto first = next;
      next = std::find_if(next, blocks.end(), [&](const Block &b) { return b.firstRow > row; });
      auto last = std::remove_if(crossing.begin(), crossing.end(),
                                 [&](const Block &block) { return block.rowsEnd == row; });
      merged.resize((last - crossing.begin()) + (next - first));
      std::merge(crossing.begin(), last, first, next, merged.begin(), kByColumn);
      std::swap(crossing, merged);

      end = next == blocks.end() ? rows : next->firstRow;
      for (const Block &block : crossing)
        end = std::min(end, block.rowsEnd);
      if (Status status = addBand({row, end - row}, crossing); status.failed())
        return status;

      unreported += static_cast<int64_t>(crossing.size());
      if (unreported < Progress::kBetweenReports)
        continue;
      unreported = 0;
      progress.poll();
      if (progress.isStopped())
        return interrupted();
      // Tall blocks that start at many different rows are cut at each of them.
      if (Status status = checkFitsInMemory(static_cast<int64_t>(4 * spans.size() * sizeof(Span)),
                                            "the work list of the ranges");
          status.failed())
        return status;
    }
    return {};
  }

private:
  std::string describe(const Block &block) const {
    Block own = isSwapped ? block.swapped() : block;
    return "i in [" + to_string(own.firstRow) + ", " + to_string(own.rowsEnd) + "), j in [" +
           to_string(own.firstColumn) + ", " + to_string(own.columnsEnd) + ")";
  }

  /// Blocks usually come in the order of one side. If that is the columns, counting the rows is
  /// enough.
  void sort() {
    auto byRow = [](const Block &a, const Block &b) { return a.firstRow < b.firstRow; };
    if (!std::is_sorted(blocks.begin(), blocks.end(), byRow)) {
      List<int64_t> places(rows + 1);
      for (const Block &block : blocks)
        ++places[block.firstRow + 1];
      std::partial_sum(places.begin(), places.end(), places.begin());
      List<Block> sorted(blocks.size());
      for (const Block &block : blocks)
        sorted[places[block.firstRow]++] = block;
      blocks = std::move(sorted);
    }
    for (auto first = blocks.begin(), end = first; first != blocks.end(); first = end) {
      end = std::upper_bound(first, blocks.end(), *first, byRow);
      if (!std::is_sorted(first, end, kByColumn))
        std::sort(first, end, kByColumn);
    }
  }

  /// Joins the blocks that touch, and then the bands that are alike.
  Status addBand(Span own, const List<Block> &crossing) {
    Band band{own, {static_cast<int64_t>(spans.size()), 0}, 0};
    const Block *previous = nullptr;
    for (const Block &block : crossing) {
      if (previous && block.firstColumn < previous->columnsEnd)
        return badValue("ranges: the blocks " + describe(*previous) + " and " + describe(block) +
                        " overlap, so some pairs would count twice");
      if (!previous || block.firstColumn > previous->columnsEnd)
        spans.push_back({block.firstColumn, 0});
      spans.back().count += block.columnsEnd - block.firstColumn;
      band.columns += block.columnsEnd - block.firstColumn;
      previous = &block;
    }
    band.spans.count = static_cast<int64_t>(spans.size()) - band.spans.first;

    auto fresh = spans.begin() + band.spans.first;
    if (bands.empty() ||
        !std::equal(spans.begin() + bands.back().spans.first, fresh, fresh, spans.end(),
                    [](Span a, Span b) { return a.first == b.first && a.count == b.count; })) {
      bands.push_back(band);
      return {};
    }
    bands.back().rows.count += own.count;
    spans.erase(fresh, spans.end());
    return {};
  }

  int64_t rows, columns;
  bool isSwapped;
  /// Those that are not empty, by first row and then by first column.
  List<Block> blocks;
  List<Band> &bands;
  List<Span> &spans;
};

} // namespace

Status BandCache::get(const char *blocks, Progress &progress, const Bands *&bands) {
  auto [found, isNew] = known.try_emplace(blocks);
  bands = &found->second;
  if (!isNew)
    return {};
  BandBuilder builder(rows, columns, isSwapped, found->second);
  Status status = builder.read(reinterpret_cast<const Block *>(blocks), blockCount);
  return status.failed() ? status : builder.cut(progress);
}
