#include "Queue.h"

#include "kred/Runtime/DeviceAbi.h"

#include <cstring>
#include <utility>

using namespace kred;
using namespace kred::cuda;

static Address toAddress(const char *memory) { return reinterpret_cast<Address>(memory); }

void Queue::start(char *workspace) {
  rehearses = false;
  base = reinterpret_cast<uintptr_t>(workspace);
  used = 0;
  guard = nullptr;
}

bool Queue::check(Status next) {
  if (!status.failed())
    status = std::move(next);
  return !status.failed();
}

bool Queue::isCapturing() {
  Enum capture = kNotCapturing;
  if (!status.failed())
    call(scope.driver->isCapturing(stream, &capture), "use the stream");
  return capture != kNotCapturing;
}

char *Queue::allocate(int64_t bytes) {
  constexpr int64_t kAlignment = 256;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto *memory = reinterpret_cast<char *>(base + used);
  used = std::min(kHuge, used + divideUp(bytes, kAlignment) * kAlignment);
  peak = std::max(peak, used);
  return memory;
}

void Queue::launch(Program &program, const std::string &name, int64_t blocks, int64_t threads,
                   const Words &words) {
  Function function = nullptr;
  if (status.failed() || !check(program.getFunction(scope, stream, name, function)))
    return;
  Words all{toWord(guard), guard != nullptr};
  all.insert(all.end(), words.begin(), words.end());
  Frame frame(*this);
  if (auto count = static_cast<int64_t>(all.size()); count > kMostParameterWords) {
    // The kernel reads its guard from there too.
    const char *own = std::exchange(guard, nullptr);
    all = {toWord(store(all.data(), count * 8))};
    guard = own;
  }
  void *parameter = all.data();
  if (acts())
    call(
        scope.driver->launch(function, blocks, 1, 1, threads, 1, 1, 0, stream, &parameter, nullptr),
        "launch a kernel");
}

void Queue::launchHelper(const char *name, int64_t threads, Words words) {
  if (threads == 0 || status.failed() || (!helpers && !check(variants.findHelpers(helpers))))
    return;
  words.insert(words.begin(), threads);
  launch(*helpers, name, divideUp(threads, helpers::kThreads), helpers::kThreads, words);
}

void Queue::clear(char *memory, int64_t bytes) {
  if (acts() && bytes > 0)
    call(scope.driver->fillWords(toAddress(memory), 0, bytes / 4, stream), "clear device memory");
}

char *Queue::store(const void *host, int64_t bytes) {
  constexpr int64_t kAtOnce = helpers::kStoredWords * 8;
  char *memory = allocate(divideUp(bytes, kAtOnce) * kAtOnce);
  for (int64_t done = 0; done < bytes; done += kAtOnce) {
    Words words(1 + helpers::kStoredWords);
    words[0] = toWord(memory + done);
    std::memcpy(&words[1], static_cast<const char *>(host) + done, std::min(kAtOnce, bytes - done));
    launchHelper(helpers::kStore, 1, std::move(words));
  }
  return memory;
}

char *Queue::send(const Words &list) {
  constexpr int64_t kMostStores = 8;
  auto bytes = static_cast<int64_t>(list.size() * sizeof list[0]);
  bool captures = isCapturing();
  // A capture cannot load the helper, so the call that warms up does.
  if (rehearses)
    launchHelper(helpers::kStore, 1, {});
  // A graph would keep the address of the host's copy.
  if (captures || bytes <= kMostStores * helpers::kStoredWords * 8)
    return store(list.data(), bytes);
  char *memory = allocate(bytes);
  upload(memory, list.data(), bytes);
  return memory;
}

void Queue::upload(char *memory, const void *host, int64_t bytes) {
  if (acts() && bytes > 0)
    call(scope.driver->upload(toAddress(memory), host, bytes, stream), "copy to the GPU");
}

void Queue::download(void *host, const char *memory, int64_t bytes) {
  if (acts() && bytes > 0)
    call(scope.driver->download(host, toAddress(memory), bytes, stream), "copy from the GPU");
}

void Queue::wait() {
  // Even a failed call must be done with its memory.
  if (!rehearses)
    call(scope.driver->synchronize(stream), "run a kernel");
}

void cuda::visitParts(const List<int64_t> &batch, const List<const View *> &views,
                      const std::function<void(const BatchPart &)> &launch) {
  struct Axis {
    int64_t size;
    List<int64_t> strides;
  };
  List<Axis> axes(2, {1, List<int64_t>(views.size())});
  for (size_t number = 0; number < batch.size(); ++number) {
    if (batch[number] == 1)
      continue;
    Axis axis{batch[number], {}};
    bool joins = axes.back().size > 1;
    for (size_t view = 0; view < views.size(); ++view) {
      axis.strides.push_back(views[view]->strides[number]);
      joins &= axes.back().strides[view] == axis.strides.back() * axis.size;
    }
    if (joins) {
      axis.size = multiply(axis.size, axes.back().size);
      axes.pop_back();
    }
    axes.push_back(std::move(axis));
  }
  std::sort(axes.begin(), axes.end(), [](const Axis &a, const Axis &b) { return a.size < b.size; });
  const Axis &outer = axes.end()[-2], &inner = axes.back();
  int64_t parts = 1;
  for (auto axis = axes.begin(); axis != axes.end() - 2; ++axis)
    parts = multiply(parts, axis->size);

  for (int64_t number = 0; number < parts; ++number) {
    BatchPart part{{outer.size, inner.size}, {}};
    for (size_t view = 0; view < views.size(); ++view) {
      int64_t address = toWord(views[view]->data), rest = number;
      for (auto axis = axes.begin(); rest > 0; rest /= axis++->size)
        address += rest % axis->size * axis->strides[view];
      part.arrays.push_back({address, outer.strides[view], inner.strides[view]});
    }
    launch(part);
  }
}

void cuda::queueCopy(Queue &queue, const List<int64_t> &batch, const View &to, const View &from,
                     int64_t elementBytes, std::array<int64_t, 3> sizes,
                     std::array<int64_t, 3> strides) {
  forEachPart(batch, {&to, &from}, [&](const BatchPart &part) {
    Words words;
    part.addArray(0, words);
    part.addArray(1, words);
    words.push_back(part.sizes[1]);
    words.insert(words.end(), sizes.begin(), sizes.end());
    words.insert(words.end(), strides.begin(), strides.end());
    queue.launchHelper(elementBytes == 4 ? helpers::kCopy4 : helpers::kCopy8,
                       multiplyAll(sizes, part.countItems()), words);
  });
}
