// Counts finished work, and carries a request to stop from the caller's thread to the workers.

#ifndef KRED_RUNTIME_PROGRESS_H
#define KRED_RUNTIME_PROGRESS_H

#include "kred/Runtime/Status.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <immintrin.h>

namespace kred {

/// Sets the thread's floating-point mode, and restores it with its flags afterwards.
class FloatMode {
public:
  /// Rounds to nearest, traps nothing and flushes denormals, which cost tens of times more.
  static constexpr unsigned kForKernels = 0x9fc0;

  explicit FloatMode(unsigned mode) : previous(_mm_getcsr()) { _mm_setcsr(mode); }
  FloatMode(const FloatMode &) = delete;
  FloatMode &operator=(const FloatMode &) = delete;
  ~FloatMode() { _mm_setcsr(previous); }

private:
  unsigned previous;
};

class Progress {
public:
  /// Workers report after about this many instructions.
  static constexpr int64_t kBetweenReports = 1 << 20;

  /// Polls run in the floating-point mode that the thread has now.
  explicit Progress(Poller poller) : poller(poller) {}

  /// The work that follows costs this much, and takes the call from one fraction to another.
  void begin(double cost, double from, double to) {
    done.store(0, std::memory_order_relaxed);
    total = cost + 1;
    first = from;
    last = to;
  }

  unsigned getCallerMode() const { return callerMode; }
  bool isStopped() const { return stopped.load(std::memory_order_relaxed); }
  void add(int64_t cost) { done.fetch_add(cost, std::memory_order_relaxed); }

  /// Asks the caller whether to stop, if it is time. Only the caller's thread may do so.
  void poll() {
    auto now = std::chrono::steady_clock::now();
    if (now < nextPoll || isStopped())
      return;
    // The first look at the clock only starts it, so that short calls never ask.
    if (nextPoll.time_since_epoch().count() != 0) {
      FloatMode mode(callerMode);
      stopped = poller.shouldStop(first + (last - first) *
                                              std::min(1.0, static_cast<double>(done) / total));
    }
    nextPoll = now + std::chrono::milliseconds(Poller::kMilliseconds);
  }

private:
  Poller poller;
  double total = 1, first = 0, last = 0;
  unsigned callerMode = _mm_getcsr();
  std::chrono::steady_clock::time_point nextPoll;
  std::atomic<int64_t> done = 0;
  std::atomic<bool> stopped = false;
};

} // namespace kred

#endif // KRED_RUNTIME_PROGRESS_H
