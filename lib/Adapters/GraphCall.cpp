#include "GraphCall.h"

#include "kred/Runtime/Device.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CRC.h"

#include <algorithm>
#include <list>
#include <mutex>
#include <numeric>

using namespace kred;

namespace {

int64_t getElementBytes(Element element) { return element == Element::Float32 ? 4 : 8; }

/// Whether the last line is the comment that python/kred/_routine.py adds.
bool isSealed(llvm::StringRef text) {
  auto [source, seal] = text.rsplit("// crc32 ");
  uint32_t checksum = llvm::crc32(llvm::arrayRefFromStringRef(source));
  return seal == llvm::utohexstr(checksum, /*LowerCase=*/true, /*Width=*/8) + "\n";
}

class KernelCache {
public:
  std::shared_ptr<const Kernel> find(std::string_view text) {
    std::lock_guard lock(mutex);
    auto found = std::find_if(entries.begin(), entries.end(),
                              [&](const Entry &entry) { return entry.first == text; });
    if (found == entries.end())
      return nullptr;
    entries.splice(entries.begin(), entries, found);
    return found->second;
  }

  void add(std::string_view text, std::shared_ptr<const Kernel> kernel) {
    constexpr size_t kMostEntries = 256;
    std::lock_guard lock(mutex);
    entries.emplace_front(text, std::move(kernel));
    if (entries.size() > kMostEntries)
      entries.pop_back();
  }

private:
  using Entry = std::pair<std::string, std::shared_ptr<const Kernel>>;

  std::mutex mutex;
  /// The latest first.
  std::list<Entry> entries;
};

} // namespace

int64_t DenseArray::getBytes() const {
  return std::accumulate(shape.begin(), shape.end(), getElementBytes(element), std::multiplies<>());
}

CanonicalCode kred::getCanonicalCode(const Status &status) {
  switch (status.code) {
  case KRED_PRIVATE_BAD_VALUE:
  case KRED_PRIVATE_BAD_CALL:
    return kInvalidArgument;
  case KRED_PRIVATE_NO_MEMORY:
    return kResourceExhausted;
  case KRED_PRIVATE_INTERRUPTED:
    return kCancelled;
  case KRED_PRIVATE_NO_DEVICE:
    return kFailedPrecondition;
  default:
    return kInternal;
  }
}

Status kred::findKernel(std::string_view text, std::shared_ptr<const Kernel> &kernel) {
  static auto &cache = *new KernelCache;
  kernel = cache.find(text);
  if (kernel)
    return {};
  if (!isSealed(text))
    return badValue("the graph's kernel cannot be read: its text does not match its checksum");
  std::unique_ptr<Kernel> read;
  if (Status status = Kernel::fromIR(std::string(text), {}, read); status.failed())
    return {status.code, "the graph's kernel cannot be read: " + status.message};
  kernel = std::move(read);
  cache.add(text, kernel);
  return {};
}

Status GraphCall::prepare() {
  Element floats = Element::Other;
  size_t axes = 0;
  for (const DenseArray &argument : arguments) {
    if (floats == Element::Other && argument.element != Element::Int64)
      floats = argument.element;
    if (argument.element == Element::Other ||
        (argument.element != Element::Int64 && argument.element != floats))
      return badValue("the arguments must be all float32 or all float64, and indices int64");
    axes += argument.shape.size();
  }
  if (floats == Element::Other)
    return badValue("no argument holds floats");
  floatBytes = static_cast<int>(getElementBytes(floats));

  strides.resize(axes);
  int64_t *own = strides.data();
  for (const auto &[element, shape, data] : arguments) {
    auto rank = static_cast<int>(shape.size());
    // Unsigned, because the other axes of an empty array may be of any length.
    uint64_t stride = getElementBytes(element);
    for (int axis = rank - 1; axis >= 0; stride *= shape[axis--])
      own[axis] = static_cast<int64_t>(stride);
    arrays.push_back({data, rank, shape.data(), own, element == Element::Int64, 0});
    own += rank;
  }

  const Signature &signature = kernel.getSignature();
  Shapes shapes;
  if (Status status = checkCall(signature, arrays.data(), arrays.size(), floatBytes, shapes);
      status.failed())
    return status;
  if (Status status = checkResultsFit(signature, shapes, arrays.data(), floatBytes);
      status.failed())
    return status;
  for (const Signature::Result &result : signature.results) {
    List<int64_t> shape = shapes.getShape(result, arrays.data());
    results.push_back(
        {result.isIndex ? Element::Int64 : floats, {shape.begin(), shape.end()}, nullptr});
  }
  return {};
}

std::vector<void *> GraphCall::getResultData() const {
  std::vector<void *> data(results.size());
  std::transform(results.begin(), results.end(), data.begin(),
                 [](const DenseArray &result) { return result.data; });
  return data;
}

Status GraphCall::runOnHostArrays(int ordinal) {
  std::vector<void *> data = getResultData();
  if (ordinal < 0)
    return kernel.run(floatBytes, arrays.data(), arrays.size(), data.data(), {}, {});
  return kernel.runOnDevice(floatBytes, arrays.data(), arrays.size(), data.data(),
                            {ordinal, nullptr, nullptr, nullptr}, {});
}

Status GraphCall::runOnDeviceArrays(const kred_private_device &device) {
  std::list<std::vector<int64_t>> ranges;
  for (size_t number = 0; number < arrays.size(); ++number) {
    if (!kernel.getSignature().arguments[number].holdsRanges()) {
      arrays[number].on_device = 1;
      continue;
    }
    int64_t bytes = arguments[number].getBytes();
    int64_t *copy = ranges.emplace_back(bytes / sizeof(int64_t)).data();
    if (Status status = cuda::download(device, copy, arrays[number].data, bytes); status.failed())
      return status;
    arrays[number].data = copy;
  }
  return kernel.runOnDevice(floatBytes, arrays.data(), arrays.size(), getResultData().data(),
                            device, {});
}
