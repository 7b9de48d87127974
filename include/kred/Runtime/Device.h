// Runs plans on NVIDIA GPUs. The driver is loaded by the first function that needs it.

#ifndef KRED_RUNTIME_DEVICE_H
#define KRED_RUNTIME_DEVICE_H

#include "kred/Runtime/Executor.h"

#include <functional>

namespace kred::cuda {

struct DeviceInfo {
  std::string name;
  /// The compute capability, times ten.
  int arch = 0;
  int multiprocessors = 0;
  int64_t memory = 0;
};

/// `version` is the CUDA version that the driver supports, as in 12040.
Status listDevices(int &version, std::vector<DeviceInfo> &devices);

/// Copies device memory to the host, once the work on the device's stream is done.
Status download(const kred_private_device &device, void *host, const void *memory, int64_t bytes);

/// Memory on the device of the call that is running, or null.
void *allocate(size_t bytes);
/// Frees that memory, once the work on the device's stream is done.
Status waitAndFree(const kred_private_device &device, void *memory);

/// The one program of this key. It lasts as long as the process, since a captured graph may use it.
Program *keepProgram(const std::string &key, std::string_view ptx);

/// Compiles or finds a kernel's variants. They have the same stages in both schedules.
struct Variants {
  std::function<Status(Schedule, bool foldScales, const Plan *&)> findPlan;
  /// The same stages for the host, with the helpers that make pruned work lists.
  std::function<Status(bool foldScales, const Plan *&)> findHostPlan;
  std::function<Status(Program *&)> findHelpers;
};

/// The call's results, and its arguments that say so, are where `device` has them.
Status execute(const Variants &variants, const Invocation &call, const kred_private_device &device);

} // namespace kred::cuda

#endif // KRED_RUNTIME_DEVICE_H
