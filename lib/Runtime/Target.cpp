#include "kred/Runtime/Target.h"

#include <algorithm>

#ifndef __x86_64__
#error "kred has targets only for x86-64"
#endif

using namespace kred;

static bool hasAvx512() { return __builtin_cpu_supports("x86-64-v4"); }
static bool hasAvx2() { return __builtin_cpu_supports("x86-64-v3"); }
static bool hasAmdAvx512() { return hasAvx512() && __builtin_cpu_is("amd"); }
static bool hasOnlyAvx2() { return hasAvx2() && !hasAvx512(); }
static bool hasSse2() { return true; }
static bool never() { return false; }

constexpr std::array<Target, kTargetCount> kTargets{{
    {"avx512-amd", "x86-64-v4", 64, 32, true, true, true, false, hasAmdAvx512},
    {"avx512", "x86-64-v4", 64, 32, true, true, false, false, hasAvx512},
    {"avx2", "x86-64-v3", 32, 16, true, false, true, false, hasAvx2},
    {"portable", "x86-64", 16, 16, false, false, true, false, hasSse2},
    {"avx512-emulated", "x86-64-v3", 64, 32, true, true, false, true, hasOnlyAvx2},
    {"cuda", "", 0, 0, true, false, false, false, never},
}};

const std::array<Target, kTargetCount> &kred::getTargets() { return kTargets; }

const Target &kred::getHostTarget() {
  return *std::find_if(kTargets.begin(), kTargets.end(),
                       [](const Target &target) { return target.runsOnHost(); });
}

const Target *kred::findTarget(std::string_view name) {
  for (const Target &target : kTargets)
    if (target.name == name)
      return &target;
  return nullptr;
}
