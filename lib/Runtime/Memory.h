// Sizes that cannot overflow, and buffers whose allocation may fail.

#ifndef KRED_RUNTIME_MEMORY_H
#define KRED_RUNTIME_MEMORY_H

#include "kred/Runtime/Arena.h"
#include "kred/Runtime/Status.h"

namespace kred {

/// Sizes saturate here, far past any memory, so that a few can still be added.
constexpr int64_t kHuge = int64_t{1} << 56;

inline int64_t multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) || product > kHuge ? kHuge : product;
}

template <typename Sizes> int64_t multiplyAll(const Sizes &sizes, int64_t product = 1) {
  for (int64_t size : sizes)
    product = multiply(product, size);
  return product;
}

/// For sizes. The divisions that it skips would be much of a tiny call.
inline int64_t divideUp(int64_t a, int64_t b) { return a <= b ? a > 0 : a / b + (a % b != 0); }

constexpr int64_t kCacheLine = 64;
inline int64_t roundToCacheLine(int64_t bytes) { return (bytes + kCacheLine - 1) & -kCacheLine; }

/// Refuses more than the machine has. An allocation that large might succeed, and then have the
/// process killed when its pages are touched.
Status checkFitsInMemory(int64_t bytes, const char *what);

/// Owns buffers of the arena, aligned to cache lines, until it is destroyed.
class Workspace {
public:
  Workspace() = default;
  Workspace(const Workspace &) = delete;
  Workspace &operator=(const Workspace &) = delete;
  ~Workspace();

  Status allocate(int64_t bytes, char *&buffer);

private:
  /// Each block starts with a cache line that points to the one before.
  void *last = nullptr;
};

} // namespace kred

#endif // KRED_RUNTIME_MEMORY_H
