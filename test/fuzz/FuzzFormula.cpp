// Any text must give either an error or valid IR, and that IR must lower and print, as must its
// derivatives.
//
// An input is a formula, then optionally "@" and a weight, then "#" and one more alias.

#include "kred/Compiler/Pipelines.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Formula/Formula.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/thread.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace kred;

namespace {

void require(bool holds, const Twine &what) {
  if (!holds)
    llvm::report_fatal_error(what);
}

/// A context never frees its attributes, so it is replaced now and then.
MLIRContext &getContext() {
  static std::unique_ptr<MLIRContext> context;
  static int uses = 0;
  if (uses++ % 2000 == 0) {
    DialectRegistry registry;
    registerDialects(registry);
    context = std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  }
  return *context;
}

FormulaKernel describe(StringRef input, uint64_t choice) {
  auto [texts, alias] = input.split('#');
  auto [formula, weight] = texts.split('@');
  FormulaKernel kernel;
  kernel.formula = formula;
  kernel.aliases = {"x=Vi(3)", "y=Vj(3)", "b=Vj(1)", "g=Pm(1)", "A=Pm(9)", "u=Vi(40)", "v=Vj(40)"};
  if (!alias.empty())
    kernel.aliases.push_back(alias.str());
  if (!weight.empty())
    kernel.weight = weight;
  auto fitting = llvm::filter_to_vector(getReducerTable(), [&](const ReducerInfo &info) {
    return !info.name.empty() && info.weighted == kernel.weight.has_value();
  });
  const ReducerInfo &info = fitting[choice % fitting.size()];
  kernel.reductions = {info.name.str()};
  if ((choice >> 9) % 4 == 0)
    kernel.reductions.emplace_back("Mean");
  kernel.accumulate = stringifyAccumulation(static_cast<Accumulation>((choice >> 11) % 3));
  kernel.k = info.takesK ? 3 : 0;
  kernel.axis = static_cast<int64_t>(choice >> 8 & 1);
  return kernel;
}

void check(StringRef input) {
  MLIRContext &context = getContext();
  std::string errors;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &error) { errors += error.str(); });
  uint64_t choice = llvm::xxh3_64bits(input);
  OwningOpRef<ModuleOp> module = importFormula(describe(input, choice), context);
  require(!module != errors.empty(), "expected either a module or an error: " + errors);
  if (!module)
    return;
  bool valid = succeeded(verify(*module));
  require(valid, "invalid IR: " + errors);

  // Lowering is far slower than parsing, so only some inputs go on.
  if ((choice >> 16) % 8 != 0)
    return;
  PassManager passes(&context);
  passes.addPass(createVerifyKernel());
  // Only a kernel that gives floats has a derivative, and large ones take long.
  constexpr size_t kLongestDifferentiated = 300;
  auto function = *module->getOps<func::FuncOp>().begin();
  if (holdsFloats(function.front().getTerminator()->getOperand(0)) &&
      input.size() < kLongestDifferentiated) {
    for (uint64_t order = 0; order < (choice >> 40) % 3; ++order) {
      passes.addNestedPass<func::FuncOp>(createDifferentiate(
          {(choice >> (44 + order) & 1) != 0 ? "vjp" : "jvp", {0, 1, 3, 6}, {}}));
      passes.addPass(createVerifyKernel());
    }
  }
  bool derived = succeeded(passes.run(*module));
  if (!derived && StringRef(errors).contains("has no second derivative"))
    return;
  require(derived, "cannot differentiate: " + errors);
  for (auto print : {printAsFormula, printAsPython})
    require(!print(*OwningOpRef<ModuleOp>(module->clone())).empty(), "nothing was printed");

  passes.clear();
  if ((choice >> 34) % 4 == 0)
    passes.addNestedPass<func::FuncOp>(createAddRanges());
  const Variant chosen = {&getTargets()[(choice >> 24) % kTargetCount],
                          (choice >> 32 & 1) != 0 ? 4 : 8,
                          (choice >> 33 & 1) != 0 ? Schedule::Rows : Schedule::Columns};
  (chosen.target->isGpu() ? buildGpuPipeline : buildAffinePipeline)(passes, chosen);
  bool lowered = succeeded(passes.run(*module));
  require(lowered, "cannot lower: " + errors);
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef input(reinterpret_cast<const char *>(data), size);
  // Deep formulas need the large stack that the product gives them; a thread for each input is
  // slow.
  constexpr size_t kShallow = 500;
  if (size < kShallow)
    check(input);
  else
    llvm::thread(std::optional(128U << 20), check, input).join();
  return 0;
}
