// One call from a framework's graph, which holds a kernel's text and dense arrays. A graph may come
// from a damaged file, so nothing about the call is taken on trust.

#ifndef KRED_ADAPTERS_GRAPHCALL_H
#define KRED_ADAPTERS_GRAPHCALL_H

#include "kred/Compiler/Kernel.h"

#include <string_view>

namespace kred {

enum class Element { Float32, Float64, Int64, Other };

struct DenseArray {
  Element element;
  std::vector<int64_t> shape;
  void *data;

  int64_t getBytes() const;
};

/// The codes that XLA and TensorFlow both give to errors.
enum CanonicalCode {
  kCancelled = 1,
  kInvalidArgument = 3,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kInternal = 13,
};

CanonicalCode getCanonicalCode(const Status &status);

/// The kernel of this text, which ends with its checksum. The latest ones are kept.
Status findKernel(std::string_view text, std::shared_ptr<const Kernel> &kernel);

class GraphCall {
public:
  explicit GraphCall(const Kernel &kernel) : kernel(kernel) {}

  /// Checks the arguments, and describes `results`, whose data the caller must then supply.
  Status prepare();
  /// On the CPU, or through host memory on the GPU `ordinal` if that is not negative.
  Status runOnHostArrays(int ordinal = -1);
  /// Queues the work. It waits for the stream only to read ranges.
  Status runOnDeviceArrays(const kred_private_device &device);

  std::vector<DenseArray> arguments, results;

private:
  std::vector<void *> getResultData() const;

  const Kernel &kernel;
  int floatBytes = 4;
  std::vector<int64_t> strides;
  std::vector<Array> arrays;
};

} // namespace kred

#endif // KRED_ADAPTERS_GRAPHCALL_H
