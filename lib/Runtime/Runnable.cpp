#include "kred/Runtime/Runnable.h"

#include "kred/Runtime/Device.h"
#include "kred/Runtime/Settings.h"

using namespace kred;

Status Runnable::run(int floatBytes, const Array *arguments, size_t count, void *const *results,
                     Threads threads, Poller poller) const {
  StackArena arena;
  Shapes shapes;
  if (Status status = checkCall(signature, arguments, count, floatBytes, shapes); status.failed())
    return status;
  return execute({signature, shapes, arguments, results, floatBytes, threads, poller});
}

Status Runnable::runOnDevice(int floatBytes, const Array *arguments, size_t count,
                             void *const *results, const kred_private_device &device,
                             Poller poller) const {
  StackArena arena;
  Shapes shapes;
  if (Status status = checkCall(signature, arguments, count, floatBytes, shapes); status.failed())
    return status;
  return executeOnDevice({signature, shapes, arguments, results, floatBytes, {}, poller}, device);
}

Status Runnable::execute(Invocation call) const {
  Variant variant{nullptr, call.floatBytes};
  if (Status status = chooseTarget(variant.target); status.failed())
    return status;
  if (variant.target->isGpu())
    return executeOnDevice(call, {});
  if (Status status = call.threads.count > 0 ? Status() : getNumThreads(call.threads.count);
      status.failed())
    return status;
  if (call.isEmpty())
    return {};

  std::optional<Schedule> forced = getForcedSchedule();
  variant.schedule =
      forced.value_or(chooseSchedule(signature, call.shapes, *variant.target, call.floatBytes));
  variant.transposed = shouldTranspose(signature, call.shapes, forced);
  variant.wideIndices = needsWideIndices(signature, call.shapes, call.floatBytes);
  // The second time round, there are no assumptions.
  for (bool done = false; !done; variant.foldScales = false) {
    const Plan *plan = nullptr;
    if (Status status = findPlan(variant, call.poller, plan); status.failed())
      return status;
    if (Status status = kred::execute(*plan, call, done); status.failed())
      return status;
  }
  return {};
}

Status Runnable::executeOnDevice(const Invocation &call, const kred_private_device &device) const {
  // With two captures, std::function allocates nothing.
  auto findOwn = [this, &call](Schedule schedule, bool foldScales, const Plan *&plan) {
    bool wideIndices = needsWideIndices(signature, call.shapes, call.floatBytes);
    return findPlan({&getGpuTarget(), call.floatBytes, schedule, wideIndices, foldScales},
                    call.poller, plan);
  };
  auto findProgram = [this, &call](cuda::Program *&program) {
    const Plan *plan = nullptr;
    Status status = findHelpers(call.floatBytes, call.poller, plan);
    program = plan ? plan->program : nullptr;
    return status;
  };
  return cuda::execute({findOwn, findProgram}, call, device);
}
