// The instruction sets that kred compiles for.

#ifndef KRED_RUNTIME_TARGET_H
#define KRED_RUNTIME_TARGET_H

#include <array>
#include <string_view>

namespace kred {

struct Target {
  std::string_view name;
  /// LLVM's name for the instruction set.
  std::string_view cpu;
  int vectorBytes;
  int vectorRegisters;
  /// Has fused multiply-add, and instructions that round to an integer.
  bool hasFma;
  bool hasAvx512;
  /// No estimate of an inverse or a root, with the steps that refine it, beats its divider.
  bool hasFastDivider;
  /// Stands in for AVX-512's instructions with plain code, so that tests run on a host without
  /// them.
  bool emulated;
  bool (*runsOnHost)();

  bool isGpu() const { return vectorBytes == 0; }
};

constexpr size_t kTargetCount = 6;
/// Fastest first.
const std::array<Target, kTargetCount> &getTargets();
inline const Target &getGpuTarget() { return getTargets().back(); }
/// The fastest that this processor runs.
const Target &getHostTarget();
/// The oldest compute capability, times ten. The driver compiles its PTX for any later card.
constexpr int kOldestArch = 75;
/// Null for an unknown name.
const Target *findTarget(std::string_view name);

} // namespace kred

#endif // KRED_RUNTIME_TARGET_H
