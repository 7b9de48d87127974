#include "kred/Runtime/Runnable.h"

#include "Pruning/Pruning.h"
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
  if (Status status = choosePruning(call, /*onGpu=*/false, variant.pruned); status.failed())
    return status;
  double share = std::numeric_limits<double>::infinity();
  call.prunedShare = variant.pruned ? &share : nullptr;
  // The second time round, there are no assumptions.
  for (bool done = false; !done; variant.foldScales = false) {
    const Plan *plan = nullptr;
    if (Status status = findPlan(variant, call.poller, plan); status.failed())
      return status;
    if (Status status = kred::execute(*plan, call, done); status.failed())
      return status;
  }
  if (variant.pruned)
    prunedShare = share;
  return {};
}

Status Runnable::executeOnDevice(Invocation call, const kred_private_device &device) const {
  bool prunes = false;
  if (Status status = choosePruning(call, /*onGpu=*/true, prunes); status.failed())
    return status;
  if (Status status =
          prunes && call.threads.count == 0 ? getNumThreads(call.threads.count) : Status();
      status.failed())
    return status;
  double share = std::numeric_limits<double>::infinity();
  call.prunedShare = prunes ? &share : nullptr;

  // With two captures, std::function allocates nothing.
  auto findOwn = [this, &call](Schedule schedule, bool foldScales, const Plan *&plan) {
    bool wideIndices = needsWideIndices(signature, call.shapes, call.floatBytes);
    Variant variant{&getGpuTarget(), call.floatBytes, schedule, wideIndices, foldScales};
    variant.pruned = call.prunedShare != nullptr;
    return findPlan(variant, call.poller, plan);
  };
  auto findForHost = [this, &call](bool foldScales, const Plan *&plan) {
    Variant variant{&getHostTarget(), call.floatBytes, Schedule::Rows, false, foldScales};
    variant.pruned = variant.helpsGpu = true;
    return findPlan(variant, call.poller, plan);
  };
  auto findProgram = [this, &call](cuda::Program *&program) {
    const Plan *plan = nullptr;
    Status status = findHelpers(call.floatBytes, call.poller, plan);
    program = plan ? plan->program : nullptr;
    return status;
  };
  Status status = cuda::execute({findOwn, findForHost, findProgram}, call, device);
  if (prunes && !status.failed())
    prunedShare = share;
  return status;
}
