// A kernel that was compiled ahead of time, as its object file describes it to libkred_rt.a.

#ifndef KRED_RUNTIME_IMAGE_H
#define KRED_RUNTIME_IMAGE_H

#include "kred/Runtime/Signature.h"
#include "kred/Runtime/Variant.h"

#include <atomic>

namespace kred {

class Runnable;

struct Image {
  struct Entry {
    Variant variant;
    /// It has the runtime's GPU kernels, in place of the kernel's own.
    bool isHelpers;
    Plan plan;
  };

  /// The first word stands for the release, since code and runtime must come from the same one.
  std::vector<int64_t> encode();
  Status decode(const int64_t *words);

  Signature signature;
  std::vector<Entry> entries;
};

/// The object file has one of these for each kernel.
struct ImageRecord {
  std::atomic<const Runnable *> loaded;
  const int64_t *words;
  /// For each entry, its PTX; or for each of its stages, kStageFunctions.
  void *const *code;
};

} // namespace kred

#endif // KRED_RUNTIME_IMAGE_H
