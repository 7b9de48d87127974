#include "kred/Compiler/Kernel.h"

#include "Backend.h"
#include "Executable.h"
#include "Job.h"
#include "Source.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Runtime/Settings.h"
#include "llvm/Support/FormatVariadic.h"

using namespace kred;

Statistics &kred::getStatistics() {
  static Statistics statistics;
  return statistics;
}

template <typename Read>
static Status create(Poller poller, std::unique_ptr<Kernel> &kernel, Read read) {
  Source source;
  Status status = runJob(poller, source, std::move(read));
  if (!status.failed())
    kernel = std::make_unique<Kernel>(std::move(source.text), std::move(source.signature));
  return status;
}

Status Kernel::fromFormula(FormulaKernel formula, Poller poller, std::unique_ptr<Kernel> &kernel) {
  return create(poller, kernel, [formula = std::move(formula)](Source &source) {
    return readFormula(formula, source);
  });
}

Status Kernel::fromGrid(GridFormula grid, Poller poller, std::unique_ptr<Kernel> &kernel) {
  return create(poller, kernel,
                [grid = std::move(grid)](Source &source) { return readGrid(grid, source); });
}

Status Kernel::fromIR(std::string text, Poller poller, std::unique_ptr<Kernel> &kernel) {
  return create(poller, kernel,
                [text = std::move(text)](Source &source) { return readIR(text, source); });
}

Status Kernel::derive(DifferentiateOptions options, Poller poller,
                      std::unique_ptr<Kernel> &kernel) const {
  return create(
      poller, kernel,
      [text = source, signature = signature, options = std::move(options)](Source &derived) {
        Status status = transform(*text, createDifferentiate(options), derived);
        // With no residuals, the same text serves, and so does its machine code.
        if (!status.failed() && options.modeName == "forward" &&
            llvm::none_of(derived.signature.results,
                          [](const auto &result) { return result.isSaved; }))
          derived = {*text, signature};
        return status;
      });
}

Status Kernel::addRanges(Poller poller, std::unique_ptr<Kernel> &kernel) const {
  return create(poller, kernel, [text = source](Source &restricted) {
    return transform(*text, createAddRanges(), restricted);
  });
}

Status Kernel::setTolerance(double tolerance, Poller poller,
                            std::unique_ptr<Kernel> &kernel) const {
  return create(poller, kernel, [text = source, tolerance](Source &tolerant) {
    return transform(*text, createSetTolerance({tolerance}), tolerant);
  });
}

Status Kernel::split(Poller poller, std::string &text) const {
  return runJob(poller, text,
                [source = source](std::string &result) { return kred::split(*source, result); });
}

Kernel::Kernel(std::string source, Signature signature)
    : Runnable(std::move(signature)),
      source(std::make_shared<const std::string>(std::move(source))) {}

Kernel::~Kernel() {
  for (auto &variant : variants)
    delete variant.load();
}

Status Kernel::chooseTarget(const Target *&target) const { return getTarget(target); }

Status Kernel::findPlan(const Variant &variant, Poller poller, const Plan *&plan) const {
  size_t number = variant.target - getTargets().data();
  for (bool choice :
       {variant.floatBytes == 8, variant.schedule == Schedule::Columns, variant.wideIndices,
        variant.foldScales, variant.transposed, variant.pruned, variant.helpsGpu})
    number = 2 * number + choice;
  using Shared = std::shared_ptr<const Executable>;
  if (!variants[number]) {
    auto obtained = std::make_unique<Shared>();
    Status status = runJob(poller, *obtained, [source = source, variant](Shared &result) {
      return Executable::obtain(*source, variant, result);
    });
    if (status.failed())
      return status;
    // Threads that race to compile one variant make the same code, and the first is kept.
    if (Shared *none = nullptr; variants[number].compare_exchange_strong(none, obtained.get()))
      std::ignore = obtained.release();
  }
  plan = &variants[number].load()->get()->getPlan();
  return {};
}

Status Kernel::findHelpers(int floatBytes, Poller poller, const Plan *&plan) const {
  static const auto &helpers = *new Kernel(kHelpersSource.str(), {});
  return helpers.findPlan({&getGpuTarget(), floatBytes}, poller, plan);
}

Status Kernel::print(std::string stage, const Variant &variant, Poller poller,
                     std::string &text) const {
  return runJob(poller, text,
                [source = source, stage = std::move(stage), variant](std::string &result) {
                  return printStage(*source, stage, variant, result);
                });
}

static std::string describe(const Plan &plan, llvm::ArrayRef<std::string> remarks) {
  std::string text;
  for (auto [number, stage] : llvm::enumerate(plan.stages)) {
    std::string name = llvm::formatv("stage {0}: ", number);
    text += "  " + name;
    if (stage.isGrid())
      text += llvm::formatv("sweeps a grid, {0} point(s) at a time in its interior{1}\n",
                            stage.groupLanes(),
                            stage.isInverted            ? ", and gathers in place of a scatter"
                            : stage.sideOutputs.empty() ? ""
                                                        : ", and scatters");
    else if (stage.threads > 0)
      text += llvm::formatv("blocks of {0} threads, each {1} with {2} row(s), in tiles of {3} "
                            "columns, with the state in {4}\n",
                            stage.threads, stage.schedule == Schedule::Rows ? "thread" : "warp",
                            stage.parts, stage.tile, stage.stateInMemory ? "memory" : "registers");
    else if (stage.lanes == 1)
      text += "gathers or scatters, one pair at a time\n";
    else if (stage.columns.argument < 0 && stage.columns.size == 1 && stage.sideOutputs.empty())
      text += llvm::formatv("computes {0} term(s) once {1}\n", stage.outputs.size(),
                            stage.rows.argument < 0 ? "a call" : "a point");
    else
      text += llvm::formatv("sweeps the pairs, {0} vector(s) of {1} {2} at a time, in tiles of {3} "
                            "steps with {4} bytes of scratch{5}\n",
                            stage.parts, stage.lanes, getName(stage.schedule), stage.tile,
                            stage.scratchBytes,
                            stage.sideOutputs.empty() ? "" : ", for sums over both i and j");
    for (llvm::StringRef remark : remarks)
      if (remark.consume_front(name))
        text += "    " + remark.str() + "\n";
  }
  return text;
}

static std::string describePruning(const Signature &signature, double share) {
  if (llvm::none_of(signature.reductions, std::mem_fn(&Signature::Reduction::mayPrune)))
    return "pruning: none at this tol, so every call is dense\n";
  if (std::isnan(share))
    return "pruning: a large call decides from a sample of its points\n";
  if (std::isinf(share))
    return "pruning: the last large call ran dense, since too many pairs matter\n";
  return llvm::formatv(
      "pruning: the last large call was pruned, and evaluated {0:F3}% of the pairs\n", 100 * share);
}

Status Kernel::explain(int floatBytes, Poller poller, std::string &text) const {
  const Target *target = nullptr;
  if (Status status = getTarget(target); status.failed())
    return status;
  std::string pruning = describePruning(signature, prunedShare);
  return runJob(poller, text, [source = source, target, floatBytes, pruning](std::string &result) {
    result = llvm::formatv("target {0}, float{1}\n", target->name, 8 * floatBytes);
    for (Schedule schedule : {Schedule::Rows, Schedule::Columns}) {
      Plan plan;
      std::vector<std::string> remarks;
      Variant variant{target, floatBytes, schedule};
      variant.remarks = true;
      if (Status status = planOnly(*source, variant, plan, remarks); status.failed())
        return status;
      result += schedule == Schedule::Rows
                    ? "schedule rows, for most calls:\n"
                    : "schedule columns, when rows are too few to fill the lanes:\n";
      result += describe(plan, remarks);
    }
    result += pruning;
    return Status();
  });
}
