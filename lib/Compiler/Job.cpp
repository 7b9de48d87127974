#include "Job.h"

#include "kred/Runtime/Threads.h"
#include "llvm/Support/ErrorHandling.h"

#include <cfenv>
#include <future>
#include <pthread.h>
#include <utility>

using namespace kred;

namespace {

/// Jobs hold it for reading, and a fork for writing.
pthread_rwlock_t forkGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

[[gnu::constructor]] void guardForks() {
  pthread_atfork([] { pthread_rwlock_wrlock(&forkGate); }, [] { pthread_rwlock_unlock(&forkGate); },
                 [] { forkGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP; });
}

struct ForkGateReader {
  ForkGateReader() { pthread_rwlock_rdlock(&forkGate); }
  ForkGateReader(const ForkGateReader &) = delete;
  ForkGateReader &operator=(const ForkGateReader &) = delete;
  ~ForkGateReader() { pthread_rwlock_unlock(&forkGate); }
};

/// LLVM would abort. It is built without exceptions, so these leak what the job held.
void throwOnFatalErrors() {
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) { throw std::bad_alloc(); });
  llvm::install_fatal_error_handler(
      [](void *, const char *reason, bool) { throw std::runtime_error(reason); });
}

Status catchAll(const std::function<Status()> &work) {
  static std::once_flag installed;
  std::call_once(installed, throwOnFatalErrors);
  try {
    return work();
  } catch (const std::bad_alloc &) {
    return {KRED_PRIVATE_NO_MEMORY, "no memory is left for the compiler"};
  } catch (const std::exception &error) {
    return {KRED_PRIVATE_INTERNAL,
            std::string("internal error in kred's compiler: ") + error.what()};
  }
}

} // namespace

Status kred::runJob(Poller poller, std::function<Status()> work) {
  constexpr size_t kStackBytes = size_t{128} << 20;
  auto outcome = std::make_shared<std::promise<Status>>();
  std::future<Status> future = outcome->get_future();
  auto body = [outcome, work = std::move(work)]() mutable {
    // Constants must fold alike whatever rounding or flushing the caller had set.
    std::fesetenv(FE_DFL_ENV);
    // MLIR's thread-local caches lock their context as they are destroyed. This is the thread's
    // first thread-local, so it outlasts them.
    thread_local ForkGateReader reader;
    outcome->set_value(catchAll(std::exchange(work, nullptr)));
  };
  if (!startThread(std::move(body), kStackBytes))
    return {KRED_PRIVATE_NO_MEMORY,
            "cannot start the compiler's thread: no memory or threads are left"};
  while (future.wait_for(std::chrono::milliseconds(Poller::kMilliseconds)) !=
         std::future_status::ready)
    if (poller.shouldStop(-1))
      return interrupted();
  return future.get();
}
