#include "TaskList.h"

#include "kred/Runtime/DeviceAbi.h"

using namespace kred;
using namespace kred::cuda;

Status TaskList::build(const Stage &stage, const BatchPart &part, BandCache &cache,
                       Progress &progress) {
  List<ListedTask> listed;
  Words spans;
  Table<const Bands *, int64_t> starts;
  auto [address, outerStride, innerStride] = part.arrays[stage.ranges];
  for (int64_t item = 0; item < part.countItems(); ++item) {
    int64_t own = address + item / part.sizes[1] * outerStride + item % part.sizes[1] * innerStride;
    const Bands *bands = nullptr;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    Status status = cache.get(reinterpret_cast<const char *>(own), progress, bands);
    if (status.failed())
      return status;
    auto [start, isNew] = starts.try_emplace(bands, spans.size());
    if (isNew)
      for (Span span : bands->spans)
        spans.insert(spans.end(), {span.first, span.count});
    for (const Band &band : bands->bands)
      for (int64_t row = band.rows.first; row < band.rows.end(); row += stage.groupLanes())
        listed.push_back({item, row, std::min(row + stage.groupLanes(), band.rows.end()),
                          start->second + 2 * band.spans.first,
                          start->second + 2 * band.spans.end()});
  }

  tasks = static_cast<int64_t>(listed.size());
  int64_t offset = tasks * static_cast<int64_t>(sizeof(ListedTask) / sizeof(int64_t));
  words.reserve(offset + spans.size());
  for (const ListedTask &task : listed)
    words.insert(words.end(), {task.item, task.firstRow, task.rowsEnd, offset + task.firstSpan,
                               offset + task.spansEnd});
  words.insert(words.end(), spans.begin(), spans.end());
  return {};
}
