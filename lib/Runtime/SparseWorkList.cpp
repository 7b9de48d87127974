#include "SparseWorkList.h"

using namespace kred;

SparseWorkList::SparseWorkList(const Stage &stage, const DenseWorkList &dense, const View &ranges)
    : stage(stage), ranges(ranges), items(dense.items), rowsPerTask(dense.rowsPerTask),
      cache(stage, ranges.rows, dense.rows, dense.columns) {}

Status SparseWorkList::build(const List<int64_t> &batch, Progress &progress) {
  for (int64_t item = 0; item < items; ++item) {
    const Bands *bands = nullptr;
    if (Status status = cache.get(ranges.getItem(item, batch), progress, bands); status.failed())
      return status;
    auto [found, isNew] = patterns.try_emplace(bands);
    if (isNew)
      found->second = cut(*bands);
    ofItem.push_back(&found->second);
    ends.push_back(size() + static_cast<int64_t>(found->second.tasks.size()));
    cost += found->second.cost;
  }
  return {};
}

/// Bands that share a group take a step for each column that any of them meets, which is never more
/// than they would take apart.
SparseWorkList::Pattern SparseWorkList::cut(const Bands &bands) const {
  Pattern pattern;
  List<SparseTask> &tasks = pattern.tasks;
  int64_t group = stage.lanes * stage.maskedParts();
  for (const Band &band : bands.bands) {
    pattern.cost += static_cast<double>(divideUp(band.rows.count, group)) *
                    static_cast<double>(band.columns + 1) *
                    static_cast<double>(stage.pairCost * stage.maskedParts());
    if (stage.maskedSweep && !tasks.empty() && tasks.back().rows.count + band.rows.count <= group) {
      tasks.back().rows.count += band.rows.count;
      ++tasks.back().bandCount;
      continue;
    }
    for (int64_t row = band.rows.first; row < band.rows.end(); row += rowsPerTask)
      tasks.push_back(
          {{row, std::min(rowsPerTask, band.rows.end() - row)}, &band, 1, bands.spans.data()});
  }
  return pattern;
}

std::pair<int64_t, const SparseTask &> SparseWorkList::operator[](int64_t number) const {
  int64_t item = std::upper_bound(ends.begin(), ends.end(), number) - ends.begin();
  return {item, ofItem[item]->tasks.end()[number - ends[item]]};
}

MaskedRuns::MaskedRuns(const SparseTask &task, int64_t longest)
    : longest(std::min(longest, kLongest)) {
  for (const Band *band = task.bands; band < task.bands + task.bandCount; ++band) {
    // The first band may have rows in earlier tasks.
    auto bitOf = [&](int64_t row) {
      return row - task.rows.first >= 64
                 ? 0
                 : uint64_t{1} << std::max<int64_t>(row - task.rows.first, 0);
    };
    cursors[count++] = {task.spans + band->spans.first, task.spans + band->spans.end(),
                        bitOf(band->rows.end()) - bitOf(band->rows.first)};
  }
}

Span MaskedRuns::next() {
  int64_t first = INT64_MAX;
  for (Cursor *cursor = cursors; cursor < cursors + count; ++cursor)
    if (cursor->next < cursor->end)
      first = std::min(first, cursor->next->first);
  if (first == INT64_MAX)
    return {0, 0};
  first = std::max(first, done);

  // The run grows while some span touches it. A span that passes the limit stays for the next run.
  int64_t end = first, limit = first + longest;
  for (int64_t before = -1; before != end;) {
    before = end;
    for (Cursor *cursor = cursors; cursor < cursors + count; ++cursor) {
      for (; cursor->next < cursor->end && cursor->next->first <= end; ++cursor->next) {
        int64_t from = std::max(cursor->next->first, first),
                to = std::min(cursor->next->end(), limit);
        uint64_t rows = cursor->rows;
        for (int64_t column = from; column < std::min(to, end); ++column)
          masks[column - first] |= rows;
        for (; end < to; ++end)
          masks[end - first] = rows;
        if (cursor->next->end() > limit)
          break;
      }
    }
  }
  done = end;
  return {first, end - first};
}
