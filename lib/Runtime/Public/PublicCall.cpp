#include "kred/Runtime/PublicCall.h"

#include "Operands.h"
#include "kred/Runtime/Device.h"
#include "kred/Runtime/Settings.h"

using namespace kred;
using std::to_string;

namespace {

Status checkOptions(const kred_options *options) {
  if (!options)
    return {};
  if (Status status = checkSize(options, sizeof *options, "kred_options"); status.failed())
    return status;
  if (options->device < 0)
    return badValue("the device is " + to_string(options->device) +
                    ", but must be KRED_CPU or KRED_CUDA + n");
  if (options->threads < 0 || options->threads > kMaxThreads)
    return badValue("threads is " + to_string(options->threads) + ", but must be from 0 to " +
                    to_string(kMaxThreads));
  return {};
}

Status isShort(size_t given, size_t needed) {
  return {KRED_PRIVATE_SHORT_WORKSPACE, "the workspace has " + to_string(given) +
                                            " bytes, but this call needs " + to_string(needed)};
}

/// The working memory of a call whose results are on a GPU.
struct DeviceWorkspace {
  static constexpr size_t kAlignment = 256;

  static void *provide(void *context, size_t bytes) {
    auto &self = *static_cast<DeviceWorkspace *>(context);
    self.needed = bytes == 0 ? 0 : bytes + kAlignment - 1;
    if (Arena::isRehearsal())
      return nullptr;
    if (!self.options.workspace)
      return self.own = cuda::allocate(bytes);
    size_t padding = -reinterpret_cast<uintptr_t>(self.options.workspace) % kAlignment;
    self.isShort = padding + bytes > self.options.workspace_bytes;
    return self.isShort ? nullptr : static_cast<char *>(self.options.workspace) + padding;
  }

  const kred_options &options;
  size_t needed = 0;
  bool isShort = false;
  void *own = nullptr;
};

Status runOnGpu(const Runnable &kernel, const Operands &operands, const kred_options &options,
                size_t &needed) {
  DeviceWorkspace workspace{options};
  const kred_private_device device{
      options.device - KRED_CUDA, options.stream,
      operands.hasResultsOnDevice() ? DeviceWorkspace::provide : nullptr, &workspace};
  Status status = kernel.executeOnDevice(operands.invoke({}), device);
  needed = workspace.needed;
  if (workspace.isShort)
    return isShort(options.workspace_bytes, needed);
  Status freed = workspace.own ? cuda::waitAndFree(device, workspace.own) : Status();
  return status.failed() ? status : freed;
}

/// Runs or rehearses, as the thread's arena says. `deviceBytes` is the workspace of a GPU.
Status perform(const Runnable &kernel, const Operands &operands, const kred_options &options,
               size_t &deviceBytes) {
  if (options.device != KRED_CPU)
    return runOnGpu(kernel, operands, options, deviceBytes);
  if (std::string name = operands.findOnDevice(); !name.empty())
    return badValue(name + " is on a GPU, but the device of the call is KRED_CPU");
  return kernel.execute(
      operands.invoke({options.threads, nullptr, options.parallel_for, options.pool}));
}

Status rehearse(const Runnable &kernel, const Operands &operands, const kred_options &options,
                size_t &bytes) {
  Arena arena = Arena::forRehearsal();
  Status status = perform(kernel, operands, options, bytes);
  if (!status.failed() && options.device == KRED_CPU)
    bytes = arena.getNeededBytes();
  return status;
}

/// The checks keep their lists on the stack, since the workspace may turn out to overlap an array.
template <typename Use>
Status withOperands(const Runnable &kernel, const PublicCall &call, bool readsData, Use use) {
  static constexpr kred_options kDefaults{};
  if (Status status = checkOptions(call.options); status.failed())
    return status;
  StackArena arena;
  Operands operands(kernel.getSignature(), call);
  if (Status status = operands.readArguments(); status.failed())
    return status;
  if (Status status = operands.readResults(); status.failed())
    return status;
  if (Status status = operands.checkAddresses(readsData); status.failed())
    return status;
  return use(operands, call.options ? *call.options : kDefaults);
}

} // namespace

Status kred::inferResults(const Runnable &kernel, const PublicCall &call, kred_array *results) {
  StackArena arena;
  Operands operands(kernel.getSignature(), call);
  Status status = operands.readArguments();
  for (size_t number = 0; number < call.resultCount && !status.failed(); ++number)
    status = operands.describeResult(number, results[number]);
  return status;
}

Status kred::measureWorkspace(const Runnable &kernel, const PublicCall &call, size_t *bytes) {
  if (!bytes)
    return isNull("bytes");
  *bytes = 0;
  return withOperands(kernel, call, false, [&](const Operands &operands, const auto &options) {
    return rehearse(kernel, operands, options, *bytes);
  });
}

Status kred::runCall(const Runnable &kernel, const PublicCall &call) {
  return withOperands(kernel, call, true, [&](const Operands &operands, const auto &options) {
    if (!options.workspace && options.workspace_bytes > 0)
      return isNull("workspace_bytes is set, but workspace");
    size_t needed = 0;
    if (!options.workspace || options.device != KRED_CPU)
      return perform(kernel, operands, options, needed);
    {
      Arena arena(options.workspace, options.workspace_bytes, /*isFixed=*/true);
      if (Status status = perform(kernel, operands, options, needed); !arena.isShort())
        return status;
    }
    Status status = rehearse(kernel, operands, options, needed);
    return status.failed() ? status : isShort(options.workspace_bytes, needed);
  });
}
