#include "kred/Runtime/Threads.h"

#include "kred/Runtime/Status.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <immintrin.h>
#include <memory>
#include <mutex>
#include <pthread.h>
#include <thread>

using namespace kred;

namespace {

/// Waking a sleeping thread takes about this long, so a shorter wait is better spent awake.
template <typename Condition> void spinUntil(Condition done) {
  constexpr std::chrono::microseconds kSpin(50);
  auto end = std::chrono::steady_clock::now() + kSpin;
  while (!done() && std::chrono::steady_clock::now() < end)
    _mm_pause();
}

class Pool {
public:
  void run(int count, const std::function<void(int)> &work,
           const std::function<void()> &whileWaiting) {
    if (taken.exchange(true))
      return work(0);
    while (started < count - 1 && startThread([this] { serve(); }))
      ++started;
    {
      std::lock_guard lock(mutex);
      job = &work;
      vacancies = count - 1;
    }
    for (int worker = 1; worker < count; ++worker)
      posted.notify_one();
    work(0);

    std::unique_lock lock(mutex);
    vacancies = 0;
    while (active > 0) {
      lock.unlock();
      whileWaiting();
      spinUntil([&] { return active == 0; });
      lock.lock();
      finished.wait_for(lock, std::chrono::milliseconds(Poller::kMilliseconds),
                        [&] { return active == 0; });
    }
    taken = false;
  }

private:
  [[noreturn]] void serve() {
    while (true) {
      spinUntil([&] { return vacancies > 0; });
      std::unique_lock lock(mutex);
      posted.wait(lock, [&] { return vacancies > 0; });
      int worker = vacancies--;
      ++active;
      lock.unlock();
      (*job)(worker);
      lock.lock();
      if (--active == 0)
        finished.notify_one();
    }
  }

  std::atomic<bool> taken = false;
  int started = 0;
  std::mutex mutex;
  std::condition_variable posted, finished;
  const std::function<void(int)> *job = nullptr;
  /// Written under the mutex; atomic so that spinning can read them.
  std::atomic<int> vacancies = 0, active = 0;
};

/// A host's OpenMP threads spin between its ops, so ours would have to fight them for the cores.
class TeamRegion {
public:
  TeamRegion(int count, const std::function<void(int)> &work,
             const std::function<void()> &whileWaiting)
      : count(count), work(work), whileWaiting(whileWaiting) {}

  static void enter(void *context) {
    auto &region = *static_cast<TeamRegion *>(context);
    std::this_thread::get_id() == region.caller ? region.lead() : region.help();
  }

private:
  void lead() {
    work(0);
    // The region's own barrier would not poll.
    while (active > 0) {
      whileWaiting();
      spinUntil([&] { return active == 0; });
      if (active > 0)
        std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }

  void help() {
    ++active;
    if (int worker = ++joined; worker < count)
      work(worker);
    --active;
  }

  int count;
  const std::function<void(int)> &work;
  const std::function<void()> &whileWaiting;
  std::thread::id caller = std::this_thread::get_id();
  std::atomic<int> joined = 0, active = 0;
};

Pool *pool = nullptr;
bool isForked = false;

/// A forked child has none of the workers, and may hold their locks. It leaves the old pool behind,
/// and any host's team.
[[gnu::constructor]] void createPool() {
  pool = new Pool;
  pthread_atfork(nullptr, nullptr, [] {
    pool = new Pool;
    isForked = true;
  });
}

} // namespace

void kred::runInParallel(const Threads &threads, int count, const std::function<void(int)> &work,
                         const std::function<void()> &whileWaiting) {
  using Work = std::function<void(int)>;
  if (threads.parallelFor)
    return threads.parallelFor(
        threads.pool, count, [](void *own, int number) { (*static_cast<Work *>(own))(number); },
        const_cast<Work *>(&work));
  if (!threads.team || isForked)
    return pool->run(count, work, whileWaiting);
  // A smaller team would make the host end some of its threads, and start them again later.
  TeamRegion region(count, work, whileWaiting);
  threads.team(TeamRegion::enter, &region, threads.count, 0);
}

bool kred::startThread(std::function<void()> body, size_t stackBytes) {
  using Body = std::function<void()>;
  auto start = [](void *argument) -> void * {
    (*std::unique_ptr<Body>(static_cast<Body *>(argument)))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  if (stackBytes != 0)
    pthread_attr_setstacksize(&attributes, stackBytes);
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);

  auto *owned = new Body(std::move(body));
  pthread_t thread;
  bool started = pthread_create(&thread, &attributes, start, owned) == 0;
  if (!started)
    delete owned;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
  return started;
}
