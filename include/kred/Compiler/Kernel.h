// A kernel: its source IR, and its variants, each compiled or loaded on first need.

#ifndef KRED_COMPILER_KERNEL_H
#define KRED_COMPILER_KERNEL_H

#include "kred/Runtime/Runnable.h"

#include <array>
#include <atomic>
#include <memory>

namespace kred {

class Executable;
struct DifferentiateOptions;
struct FormulaKernel;
struct GridFormula;

class Kernel final : public Runnable {
public:
  static Status fromFormula(FormulaKernel formula, Poller poller, std::unique_ptr<Kernel> &kernel);
  static Status fromGrid(GridFormula grid, Poller poller, std::unique_ptr<Kernel> &kernel);
  static Status fromIR(std::string text, Poller poller, std::unique_ptr<Kernel> &kernel);

  Kernel(std::string source, Signature signature);
  ~Kernel() override;

  /// In f64, unoptimised.
  const std::string &getSource() const { return *source; }

  Status derive(DifferentiateOptions options, Poller poller, std::unique_ptr<Kernel> &kernel) const;
  /// The same kernel, with ranges as a last argument.
  Status addRanges(Poller poller, std::unique_ptr<Kernel> &kernel) const;
  /// The same kernel, which may skip that share of each row's sum of magnitudes.
  Status setTolerance(double tolerance, Poller poller, std::unique_ptr<Kernel> &kernel) const;
  /// As JSON: a kernel for each op, which gives states that can be merged, and their dataflow.
  Status split(Poller poller, std::string &text) const;

  /// The stage is "kred", "optimized", "affine", "gpu", "llvm" or "asm"; "helpers", for the PTX of
  /// the runtime's own kernels; or "formula" or "python", for people.
  Status print(std::string stage, const Variant &variant, Poller poller, std::string &text) const;
  Status explain(int floatBytes, Poller poller, std::string &text) const;

private:
  Status chooseTarget(const Target *&target) const override;
  Status findPlan(const Variant &variant, Poller poller, const Plan *&plan) const override;
  Status findHelpers(int floatBytes, Poller poller, const Plan *&plan) const override;

  /// Shared with compilations, which may outlive an interrupted call and the kernel.
  std::shared_ptr<const std::string> source;
  /// Seven choices of two for each target.
  mutable std::array<std::atomic<std::shared_ptr<const Executable> *>, 128 * kTargetCount>
      variants = {};
};

struct Statistics {
  std::atomic<int64_t> compiled = 0, loaded = 0;
};
Statistics &getStatistics();

} // namespace kred

#endif // KRED_COMPILER_KERNEL_H
