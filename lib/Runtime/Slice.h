// Where the buffers of a plan lie in one call, on a CPU or a GPU.

#ifndef KRED_RUNTIME_SLICE_H
#define KRED_RUNTIME_SLICE_H

#include "View.h"
#include "kred/Runtime/Executor.h"

namespace kred {

inline int64_t measure(const Invocation &call, Extent extent) {
  if (extent.argument < 0)
    return extent.size;
  const Signature::Axes &axes = call.signature.arguments[extent.argument].axes;
  return extent.axis < 0 ? call.shapes.getRows(axes) : call.shapes.axes[axes[extent.axis]];
}

inline int64_t getItemBytes(const Invocation &call, const Buffer &buffer) {
  return multiply(measure(call, buffer.rows), buffer.rowBytes);
}

/// Whether a buffer holds what a plan may assume of it.
bool areNormal(const void *data, int64_t bytes, int floatBytes);

/// Some items of a call's batch.
struct Slice {
  struct Result {
    View view;
    /// Several items add up into one.
    bool isSummed;
  };

  /// The whole batch, with no arguments yet.
  Slice(const Plan &plan, const Invocation &call);

  /// Hoisted terms and gradients may vary over the whole batch even when no argument does. So a
  /// batch whose buffers could take much memory runs in halves.
  bool isTooLarge(const Plan &plan, const Invocation &call) const;
  /// Cuts the first axis that is longer than 1, which leaves the results dense.
  Slice getHalf(bool upper) const;

  List<int64_t> batch;
  List<View> arguments;
  List<Result> results;
};

/// Calls `run(slice, from, to)` for slices that do the fractions `from` to `to` of the work.
template <typename Run>
Status forEachSlice(const Plan &plan, const Invocation &call, Slice &slice, const Run &run,
                    double from = 0, double to = 1) {
  if (multiplyAll(slice.batch) == 0)
    return {};
  if (!slice.isTooLarge(plan, call))
    return run(slice, from, to);
  Slice lower = slice.getHalf(false), upper = slice.getHalf(true);
  Status status = forEachSlice(plan, call, lower, run, from, (from + to) / 2);
  return status.failed() ? status : forEachSlice(plan, call, upper, run, (from + to) / 2, to);
}

/// The views of a plan's buffers in one slice.
class Buffers {
public:
  /// Takes the slice's arguments.
  Buffers(const Plan &plan, const Invocation &call, Slice &slice);

  View &operator[](int64_t buffer) { return views[buffer]; }
  const View &operator[](int64_t buffer) const { return views[buffer]; }
  List<const View *> getViews(const std::vector<int64_t> &buffers) const;
  int64_t getBytes(int64_t buffer, const List<int64_t> &batch) const;

  /// Lays out what a stage writes, and returns the batch that it runs over. A buffer that is no
  /// result of the caller's is left with no data.
  List<int64_t> layOut(const List<const View *> &inputs, const List<int64_t> &written);

private:
  /// Where the caller wants a buffer as it is, or null.
  char *findResult(int64_t buffer) const;

  const Plan &plan;
  const Invocation &call;
  const Slice &slice;
  List<View> views;
};

/// Its outputs, then its side outputs.
List<int64_t> getWrittenBuffers(const Stage &stage);

} // namespace kred

#endif // KRED_RUNTIME_SLICE_H
