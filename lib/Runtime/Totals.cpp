#include "Totals.h"

#include <cstring>

using namespace kred;

static_assert(sizeof(long double) == Totals::kWidening * sizeof(double));

/// Calls `visit` with the totals, and a number of the terms' type.
template <typename Visit> void Totals::dispatch(Visit visit) const {
  if (floatBytes == 4)
    visit(reinterpret_cast<double *>(data), float());
  else
    visit(reinterpret_cast<long double *>(data), double());
}

Status Totals::allocate(Workspace &workspace, int64_t count, int termBytes) {
  size = count;
  floatBytes = termBytes;
  int64_t bytes = multiply(size, kWidening * floatBytes);
  Status status = workspace.allocate(bytes, data);
  if (!status.failed() && !Arena::isRehearsal())
    std::memset(data, 0, bytes);
  return status;
}

void Totals::add(int64_t position, const char *terms, int64_t count) const {
  dispatch([&](auto *totals, auto model) {
    const auto *typed = reinterpret_cast<const decltype(model) *>(terms);
    for (int64_t at = 0; at < count; ++at)
      totals[position + at] += typed[at];
  });
}

void Totals::scatter(int64_t position, int64_t rows, int64_t width, const char *terms,
                     const int64_t *targets, int64_t count) const {
  dispatch([&](auto *totals, auto model) {
    const auto *typed = reinterpret_cast<const decltype(model) *>(terms);
    for (int64_t row = 0; row < count; ++row)
      if (targets[row] >= 0 && targets[row] < rows)
        for (int64_t at = 0; at < width; ++at)
          totals[position + targets[row] * width + at] += typed[row * width + at];
  });
}

void Totals::store(char *array) const {
  dispatch([&](const auto *totals, auto model) {
    using Float = decltype(model);
    for (int64_t at = 0; at < size; ++at)
      reinterpret_cast<Float *>(array)[at] = static_cast<Float>(totals[at]);
  });
}
