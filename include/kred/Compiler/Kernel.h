// A kernel: its source IR, and its variants, each compiled or loaded on first need.

#ifndef KRED_COMPILER_KERNEL_H
#define KRED_COMPILER_KERNEL_H

#include "kred/Runtime/Signature.h"
#include "kred/Runtime/Threads.h"

#include <array>
#include <atomic>
#include <memory>

namespace kred {

class Executable;
struct DifferentiateOptions;
struct FormulaKernel;
struct Variant;

/// Any number of threads may use one at once.
class Kernel {
public:
  static Status fromFormula(FormulaKernel formula, Poller poller, std::unique_ptr<Kernel> &kernel);
  static Status fromIR(std::string text, Poller poller, std::unique_ptr<Kernel> &kernel);

  Kernel(std::string source, Signature signature);
  Kernel(const Kernel &) = delete;
  Kernel &operator=(const Kernel &) = delete;
  ~Kernel();

  /// In f64, unoptimised.
  const std::string &getSource() const { return *source; }
  const Signature &getSignature() const { return signature; }

  Status derive(DifferentiateOptions options, Poller poller, std::unique_ptr<Kernel> &kernel) const;
  /// The same kernel, with ranges as a last argument.
  Status addRanges(Poller poller, std::unique_ptr<Kernel> &kernel) const;
  Status run(int floatBytes, const Array *arguments, size_t count, void *const *results,
             Threads threads, Poller poller) const;
  Status runOnDevice(int floatBytes, const Array *arguments, size_t count, void *const *results,
                     const kred_private_device &device, Poller poller) const;

  /// The stage is "kred", "optimized", "affine", "gpu", "llvm" or "asm"; "helpers", for the PTX of
  /// the runtime's own kernels; or "formula" or "python", for people.
  Status print(std::string stage, const Variant &variant, Poller poller, std::string &text) const;
  Status explain(int floatBytes, Poller poller, std::string &text) const;

private:
  Status getExecutable(const Variant &variant, Poller poller, const Executable *&executable) const;

  /// Shared with compilations, which may outlive an interrupted call and the kernel.
  std::shared_ptr<const std::string> source;
  Signature signature;
  /// Five choices of two for each target.
  mutable std::array<std::atomic<std::shared_ptr<const Executable> *>, 32 * kTargetCount> variants =
      {};
};

struct Statistics {
  std::atomic<int64_t> compiled = 0, loaded = 0;
};
Statistics &getStatistics();

} // namespace kred

#endif // KRED_COMPILER_KERNEL_H
