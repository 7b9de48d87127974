// One call on a GPU: its memory, its arguments and its plans.

#include "PlanQueue.h"

#include "kred/Runtime/Settings.h"

#include <cstring>

using namespace kred;
using namespace kred::cuda;

namespace {

/// A large call folds constant factors. The host cannot see whether they came out as normal floats,
/// so it also queues the plan that does not fold, behind a flag. A small call would spend more on
/// those launches than it saves.
bool shouldFold(const Invocation &call) {
  constexpr int64_t kManyPairs = int64_t{1} << 26;
  const auto &reductions = call.signature.reductions;
  return isSplitForced() ||
         std::any_of(reductions.begin(), reductions.end(), [&](const auto &reduction) {
           return multiplyAll(call.shapes.batch,
                              multiply(call.shapes.getRows(reduction.rowAxes),
                                       call.shapes.getRows(reduction.columnAxes))) > kManyPairs;
         });
}

Stream getStream(const kred_private_device &device) {
  if (device.allocate || device.stream)
    return static_cast<Stream>(device.stream);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<Stream>(kThreadStream);
}

class DeviceCall {
public:
  DeviceCall(const Variants &variants, const Invocation &call, const DeviceScope &scope,
             const kred_private_device &device)
      : variants(variants), call(call), device(device), waits(!device.allocate),
        progress(call.poller), queue(scope, getStream(device), variants) {}

  Status run() {
    if (Status status = viewArguments(); status.failed())
      return status;
    queueAll();
    if (queue.getStatus().failed())
      return queue.getStatus();

    const Driver &driver = *queue.scope.driver;
    size_t bytes = queue.getWorkspaceBytes();
    if (Arena::isRehearsal()) {
      // That tells the caller the size.
      if (!waits)
        device.allocate(device.context, bytes);
      return {};
    }
    Address workspace = 0;
    Enum result = kSuccess;
    if (bytes > 0 && waits) {
      result = driver.allocate(&workspace, bytes);
    } else if (bytes > 0) {
      workspace = reinterpret_cast<Address>(device.allocate(device.context, bytes));
      result = workspace ? kSuccess : kOutOfMemory;
    }
    if (result != kSuccess) {
      std::string what = "allocate " +
                         std::to_string(divideUp(queue.getWorkspaceBytes(), 1 << 20)) +
                         " MiB on cuda:" + std::to_string(device.ordinal);
      return driver.check(result, what.c_str());
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    queue.start(reinterpret_cast<char *>(workspace));
    queueAll();
    if (waits) {
      queue.wait();
      driver.free(workspace);
    }
    return queue.getStatus();
  }

private:
  struct Argument {
    ItemLayout layout;
    View view;
    /// The items that differ, and their bytes.
    List<int64_t> batch;
    int64_t bytes;
    /// For a host array that goes to the device among the small ones: its place there.
    int64_t offset = -1;
  };

  /// Host arrays become one dense block each.
  Status viewArguments() {
    constexpr int64_t kSmall = 256;
    for (size_t number = 0; number < call.signature.arguments.size(); ++number) {
      const Signature::Argument &declared = call.signature.arguments[number];
      const Array &array = call.arguments[number];
      ItemLayout layout(declared, array, call.floatBytes);
      View view = viewInPlace(declared, array, call.shapes);
      List<int64_t> batch = getVaryingBatch(call.shapes.batch, {&view});
      int64_t bytes = multiplyAll(batch, multiply(view.rows, layout.getRowBytes()));
      Argument &own = arguments.emplace_back(Argument{layout, view, batch, bytes});
      if (array.on_device && declared.holdsRanges())
        return badValue("ranges must be in host memory, where their work list is made");
      if (array.on_device || bytes == 0)
        continue;
      if (!layout.isDense() ||
          view.strides != layOutDensely(batch, view.rows, layout.getRowBytes()).strides)
        if (Status status = copyDensely(layout, call.shapes, hostCopies, progress, own.view);
            status.failed())
          return status;
      if (declared.holdsRanges() || (waits && bytes > kSmall))
        continue;
      own.offset = static_cast<int64_t>(small.size() * sizeof small[0]);
      small.resize(small.size() + divideUp(bytes, sizeof small[0]));
      if (!Arena::isRehearsal())
        std::memcpy(reinterpret_cast<char *>(small.data()) + own.offset, own.view.data, bytes);
    }
    return {};
  }

  List<View> placeArguments() {
    auto smallBytes = static_cast<int64_t>(small.size() * sizeof small[0]);
    char *smallOnes = waits ? queue.allocate(smallBytes) : queue.store(small.data(), smallBytes);
    if (waits)
      queue.upload(smallOnes, small.data(), smallBytes);
    List<View> views;
    for (size_t number = 0; number < arguments.size(); ++number) {
      const auto &[layout, source, batch, bytes, offset] = arguments[number];
      View &view = views.emplace_back(source);
      if (call.signature.arguments[number].holdsRanges())
        continue;
      if (offset >= 0) {
        view.data = smallOnes + offset;
      } else if (!call.arguments[number].on_device) {
        view.data = queue.allocate(bytes);
        queue.upload(view.data, source.data, bytes);
      } else if (!layout.isDense() && bytes > 0) {
        view = layOutDensely(batch, source.rows, layout.getRowBytes());
        view.data = queue.allocate(bytes);
        const ItemLayout::Lines lines(layout, batch, source, view.data);
        queueCopy(queue, lines.batch, lines.to, lines.from, layout.elementBytes,
                  {layout.sizes[0], layout.sizes[1], layout.sizes[2]},
                  {layout.strides[0], layout.strides[1], layout.strides[2]});
      }
    }
    return views;
  }

  int64_t getResultBytes(size_t number) const {
    const Signature::Result &result = call.signature.results[number];
    return call.shapes.getSize(result, call.arguments) * (result.isIndex ? 8 : call.floatBytes);
  }

  void queueAll() {
    List<View> views = placeArguments();
    List<void *> results(call.results, call.results + call.signature.results.size());
    for (size_t number = 0; waits && number < results.size(); ++number)
      results[number] = queue.allocate(getResultBytes(number));
    Invocation onDevice = call;
    onDevice.results = results.data();

    PlanRun run{queue,   variants, onDevice, views, shouldFold(call),
                nullptr, progress, waits,    bands};
    const Plan *plan = nullptr;
    if (queue.getStatus().failed() ||
        !queue.check(variants.findPlan(Schedule::Rows, run.foldScales, plan)))
      return;
    if (plan->hasAssumptions())
      queue.clear(run.abnormal = queue.allocate(4), 4);
    // A capture cannot wait for a work list.
    if (call.prunedShare && !queue.isCapturing())
      queue.check(variants.findHostPlan(run.foldScales, run.hostPlan));
    queuePlan(run, *plan);
    run.foldScales = false;
    run.hostPlan = nullptr;
    if (run.abnormal && isFlagNeeded(run.abnormal) &&
        queue.check(variants.findPlan(Schedule::Rows, run.foldScales, plan))) {
      queue.setGuard(run.abnormal);
      queuePlan(run, *plan);
    }

    for (size_t number = 0; waits && number < results.size(); ++number)
      queue.download(call.results[number], static_cast<char *>(results[number]),
                     getResultBytes(number));
  }

  /// A caller that waits anyway can look.
  bool isFlagNeeded(const char *flag) {
    int32_t isSet = 1;
    if (waits) {
      queue.download(&isSet, flag, sizeof isSet);
      queue.wait();
    }
    return isSet != 0 && !queue.getStatus().failed();
  }

  const Variants &variants;
  const Invocation &call;
  const kred_private_device &device;
  bool waits;
  Progress progress;
  Queue queue;
  Workspace hostCopies;
  List<Argument> arguments;
  List<int64_t> small;
  BandCaches bands;
};

} // namespace

Status cuda::execute(const Variants &variants, const Invocation &call,
                     const kred_private_device &device) {
  DeviceScope scope;
  if (Status status = scope.enter(device.ordinal); status.failed())
    return status;
  return call.isEmpty() ? Status() : DeviceCall(variants, call, scope, device).run();
}

Status cuda::download(const kred_private_device &device, void *host, const void *memory,
                      int64_t bytes) {
  DeviceScope scope;
  if (Status status = scope.enter(device.ordinal); status.failed() || bytes == 0)
    return status;
  const Driver &driver = *scope.driver;
  Enum result = driver.download(host, reinterpret_cast<Address>(memory), bytes, getStream(device));
  return driver.check(result == kSuccess ? driver.synchronize(getStream(device)) : result,
                      "copy from the GPU");
}

void *cuda::allocate(size_t bytes) {
  const Driver *driver = nullptr;
  Address memory = 0;
  if (Driver::get(driver).failed() || driver->allocate(&memory, bytes) != kSuccess)
    return nullptr;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void *>(memory);
}

Status cuda::waitAndFree(const kred_private_device &device, void *memory) {
  DeviceScope scope;
  if (Status status = scope.enter(device.ordinal); status.failed())
    return status;
  Enum result = scope.driver->synchronize(getStream(device));
  scope.driver->free(reinterpret_cast<Address>(memory));
  return scope.driver->check(result, "run a kernel");
}
