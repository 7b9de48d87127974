#include "Slice.h"

#include "Totals.h"

#include <cmath>

using namespace kred;

template <typename Float> static bool areAllNormal(const void *data, int64_t bytes) {
  const void *end = static_cast<const char *>(data) + bytes;
  return std::all_of(static_cast<const Float *>(data), static_cast<const Float *>(end),
                     [](Float x) { return std::isnormal(x); });
}

bool kred::areNormal(const void *data, int64_t bytes, int floatBytes) {
  return floatBytes == 4 ? areAllNormal<float>(data, bytes) : areAllNormal<double>(data, bytes);
}

Slice::Slice(const Plan &plan, const Invocation &call) : batch(call.shapes.batch) {
  arguments.reserve(plan.buffers.size());
  results.reserve(plan.results.size());
  for (size_t number = 0; number < plan.results.size(); ++number) {
    List<int64_t> own = batch;
    if (int64_t like = call.signature.results[number].like; like >= 0) {
      const Array &model = call.arguments[like];
      int rank = getBatchRank(call.signature.arguments[like], model);
      std::copy_n(model.shape, rank, std::fill_n(own.begin(), own.size() - rank, 1));
    }
    const Buffer &buffer = plan.buffers[plan.results[number]];
    results.push_back(
        {layOutDensely(own, measure(call, buffer.rows), buffer.rowBytes), own != batch});
    results.back().view.data = static_cast<char *>(call.results[number]);
  }
}

bool Slice::isTooLarge(const Plan &plan, const Invocation &call) const {
  constexpr int64_t kMostBytes = 64 << 20;
  int64_t items = multiplyAll(batch);
  if (items == 1)
    return false;
  // The buffers and totals that stages write and the caller does not get.
  List<int64_t> copies(plan.buffers.size(), 1);
  for (size_t number = 0; number < plan.results.size(); ++number)
    if (!results[number].isSummed)
      copies[plan.results[number]] = 0;
  for (const Stage &stage : plan.stages)
    for (const SideOutput &side : stage.sideOutputs)
      copies[side.buffer] += Totals::kWidening;
  int64_t bytes = 0;
  for (size_t buffer = call.signature.arguments.size(); buffer < copies.size(); ++buffer)
    bytes =
        std::min(kHuge, bytes + multiply(copies[buffer], getItemBytes(call, plan.buffers[buffer])));
  return multiply(items, bytes) > kMostBytes;
}

Slice Slice::getHalf(bool upper) const {
  Slice half = *this;
  size_t axis = std::find_if(batch.begin(), batch.end(), [](int64_t size) { return size > 1; }) -
                batch.begin();
  int64_t first = upper ? batch[axis] / 2 : 0;
  half.batch[axis] = upper ? batch[axis] - first : batch[axis] / 2;
  for (View &view : half.arguments)
    view.data += first * view.strides[axis];
  for (Result &result : half.results)
    result.view.data += first * result.view.strides[axis];
  return half;
}

Buffers::Buffers(const Plan &plan, const Invocation &call, Slice &slice)
    : plan(plan), call(call), slice(slice), views(std::move(slice.arguments)) {
  views.resize(plan.buffers.size());
}

List<const View *> Buffers::getViews(const std::vector<int64_t> &buffers) const {
  List<const View *> found(buffers.size());
  std::transform(buffers.begin(), buffers.end(), found.begin(),
                 [&](int64_t buffer) { return &views[buffer]; });
  return found;
}

int64_t Buffers::getBytes(int64_t buffer, const List<int64_t> &batch) const {
  return multiplyAll(batch, getItemBytes(call, plan.buffers[buffer]));
}

char *Buffers::findResult(int64_t buffer) const {
  for (size_t number = 0; number < plan.results.size(); ++number)
    if (plan.results[number] == buffer && !slice.results[number].isSummed)
      return slice.results[number].view.data;
  return nullptr;
}

List<int64_t> Buffers::layOut(const List<const View *> &inputs, const List<int64_t> &written) {
  // A hoisted term is computed once for all the items that share its operands.
  bool returned = std::any_of(written.begin(), written.end(),
                              [&](int64_t buffer) { return findResult(buffer); });
  List<int64_t> batch = returned ? slice.batch : getVaryingBatch(slice.batch, inputs);
  for (int64_t buffer : written) {
    views[buffer] = layOutDensely(batch, measure(call, plan.buffers[buffer].rows),
                                  plan.buffers[buffer].rowBytes);
    views[buffer].data = findResult(buffer);
  }
  return batch;
}

List<int64_t> kred::getWrittenBuffers(const Stage &stage) {
  List<int64_t> written(stage.outputs.begin(), stage.outputs.end());
  for (const SideOutput &side : stage.sideOutputs)
    written.push_back(side.buffer);
  return written;
}
