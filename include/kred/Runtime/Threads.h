// The process's worker threads.

#ifndef KRED_RUNTIME_THREADS_H
#define KRED_RUNTIME_THREADS_H

#include "kred-c/Private.h"
#include "kred.h"

#include <functional>

namespace kred {

/// Who does the work of a call: the caller's pool, else a host's OpenMP team, else kred's own pool.
struct Threads {
  /// 0 for kred's own count.
  int count = 0;
  decltype(kred_private_threads::team) team = nullptr;
  decltype(kred_options::parallel_for) parallelFor = nullptr;
  void *pool = nullptr;
};

/// Runs `work(0)` on this thread, and `work(1)` to `work(count - 1)` on those workers that arrive
/// before it returns. So the calls must share a queue, and none may count on another to run: the
/// pool may be serving another caller. While workers finish, this thread calls `whileWaiting` at
/// the pace of a Poller. The caller's own pool may run `work(0)` elsewhere, so it goes with no
/// poll.
void runInParallel(const Threads &threads, int count, const std::function<void(int)> &work,
                   const std::function<void()> &whileWaiting);

/// Starts a detached thread that takes no signal, and has the default stack if `stackBytes` is 0.
bool startThread(std::function<void()> body, size_t stackBytes = 0);

} // namespace kred

#endif // KRED_RUNTIME_THREADS_H
