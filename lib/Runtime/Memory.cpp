#include "Memory.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <utility>

using namespace kred;

constexpr int64_t kMebibyte = 1 << 20;

static Status noMemory(int64_t bytes, const char *what) {
  return {KRED_PRIVATE_NO_MEMORY, std::string(what) + " needs " + (bytes >= kHuge ? "over " : "") +
                                      std::to_string(bytes / kMebibyte) +
                                      " MiB, more memory than there is"};
}

Status kred::checkFitsInMemory(int64_t bytes, const char *what) {
  constexpr int64_t kSurelyFits = 64 * kMebibyte;
  struct sysinfo machine = {};
  if (bytes <= kSurelyFits || sysinfo(&machine) != 0 ||
      static_cast<uint64_t>(bytes) / machine.mem_unit <= machine.totalram + machine.totalswap)
    return {};
  return noMemory(bytes, what);
}

Status Workspace::allocate(int64_t bytes, char *&buffer) {
  const char *what = "a working buffer";
  if (Status status = checkFitsInMemory(bytes, what); status.failed())
    return status;
  void *block = Arena::allocate(bytes + kCacheLine, kCacheLine);
  if (!block)
    return noMemory(bytes, what);
  *static_cast<void **>(block) = std::exchange(last, block);
  buffer = static_cast<char *>(block) + kCacheLine;
  if (Arena::hasRunShort())
    return {KRED_PRIVATE_SHORT_WORKSPACE};

  // Small pages make the first pass over a large buffer several times slower.
  constexpr int64_t kPage = 4096;
  if (bytes >= 4 * kMebibyte)
    madvise(buffer + kPage - reinterpret_cast<uintptr_t>(buffer) % kPage, bytes - kPage,
            MADV_HUGEPAGE);
  return {};
}

Workspace::~Workspace() {
  while (last)
    Arena::release(std::exchange(last, *static_cast<void **>(last)));
}
