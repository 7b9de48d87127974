#include "Backend.h"

#include "CodeGenerator.h"
#include "Diagnostics.h"
#include "Source.h"
#include "kred/Conversion/Passes.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Runtime/Settings.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"

#include <atomic>

using namespace mlir;
using namespace kred;

namespace {

/// What takes milliseconds to set up, and serves one job at a time.
struct Session {
  Session() : context(MLIRContext::Threading::DISABLED) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
  }

  MLIRContext context;
  CodeGenerator generator;
  int uses = 0;
};

/// Borrows the idle session, or makes one.
class Lease {
public:
  Lease() : session(idle.exchange(nullptr)) {
    if (!session)
      session = std::make_unique<Session>();
  }
  Lease(const Lease &) = delete;
  Lease &operator=(const Lease &) = delete;
  ~Lease() {
    // A context never frees its types and attributes.
    constexpr int kMostUses = 100;
    if (++session->uses < kMostUses)
      session.reset(idle.exchange(session.release()));
  }

  Session *operator->() const { return session.get(); }

private:
  static inline std::atomic<Session *> idle = nullptr;
  std::unique_ptr<Session> session;
};

using Pipeline = function_ref<void(OpPassManager &, const Variant &)>;

class Compilation {
public:
  explicit Compilation(const Variant &variant) : variant(variant), errors(session->context) {}

  Status lower(StringRef source, Pipeline pipeline) {
    // The source was verified when it was made. Tests verify every pass too.
    bool verifies = !readEnvironment("KRED_VERIFY_PASSES").empty();
    module =
        parseSourceString<ModuleOp>(source, ParserConfig(&session->context, verifies), "source IR");
    PassManager passes(&session->context);
    passes.enableVerifier(verifies);
    pipeline(passes, variant);
    return module && succeeded(passes.run(*module)) ? Status() : errors.asInternal();
  }

  DictionaryAttr getPlan() const {
    auto plan = module.get()->getAttrOfType<DictionaryAttr>(kPlanAttr);
    return plan ? plan : encodePlan({}, &session->context);
  }
  ModuleOp getModule() const { return *module; }
  ArrayRef<std::string> getRemarks() const { return errors.remarks; }

  Status translate(llvm::LLVMContext &context, std::unique_ptr<llvm::Module> &translated) {
    Operation *code = *module;
    if (variant.target->isGpu())
      code = *module->getOps<gpu::GPUModuleOp>().begin();
    translated = translateModuleToLLVMIR(
        code, context, "kred",
        /*disableVerification=*/readEnvironment("KRED_VERIFY_PASSES").empty());
    if (!translated)
      return errors.asInternal();
    if (variant.target->emulated)
      emulateAvx512(*translated);
    if (variant.pruned)
      markHelpers(*translated);
    return {};
  }

  /// Appends to `output`.
  Status generate(CodeGenerator::Output kind, std::string &output) {
    llvm::LLVMContext context;
    std::unique_ptr<llvm::Module> translated;
    if (Status status = translate(context, translated); status.failed())
      return status;
    output += variant.target->isGpu()
                  ? session->generator.generatePtx(*translated, variant.arch, kind)
                  : session->generator.generate(*translated, *variant.target, kind);
    return {};
  }

private:
  void markHelpers(llvm::Module &translated) {
    Plan plan = decodePlan(getPlan());
    for (auto [number, stage] : llvm::enumerate(plan.stages))
      for (const char *name : llvm::make_first_range(kStageFunctions))
        if (llvm::Function *function = translated.getFunction(getStageSymbol(number, name));
            function && stage.helper != Pruning::Dense)
          function->addFnAttr(CodeGenerator::kIsHelper);
  }

  const Variant &variant;
  Lease session;
  ErrorCapture errors;
  OwningOpRef<ModuleOp> module;
};

void buildUpToPlan(OpPassManager &passes, const Variant &variant) {
  (variant.target->isGpu() ? buildGpuPipeline : buildAffinePipeline)(passes, variant);
}

void buildUpToCode(OpPassManager &passes, const Variant &variant) {
  (variant.target->isGpu() ? buildNvvmPipeline : buildLLVMPipeline)(passes, variant);
}

} // namespace

Status kred::compile(StringRef source, const Variant &variant, std::string &compiled) {
  Compilation compilation(variant);
  if (Status status = compilation.lower(source, source == kHelpersSource ? buildHelpersPipeline
                                                                         : buildUpToCode);
      status.failed())
    return status;
  llvm::raw_string_ostream(compiled) << compilation.getPlan() << '\0';
  return compilation.generate(CodeGenerator::Output::Object, compiled);
}

Status kred::translate(StringRef source, const Variant &variant, llvm::LLVMContext &context,
                       Plan &plan, std::unique_ptr<llvm::Module> &module) {
  Compilation compilation(variant);
  if (Status status = compilation.lower(source, buildUpToCode); status.failed())
    return status;
  plan = decodePlan(compilation.getPlan());
  return compilation.translate(context, module);
}

std::pair<Plan, StringRef> kred::unpack(StringRef compiled) {
  auto [plan, object] = compiled.split('\0');
  Lease session;
  return {decodePlan(cast<DictionaryAttr>(parseAttribute(plan, &session->context))), object};
}

Status kred::planOnly(StringRef source, const Variant &variant, Plan &plan,
                      std::vector<std::string> &remarks) {
  Compilation compilation(variant);
  Status status = compilation.lower(source, buildUpToPlan);
  llvm::append_range(remarks, compilation.getRemarks());
  if (!status.failed())
    plan = decodePlan(compilation.getPlan());
  return status;
}

Status kred::parseTarget(StringRef name, Variant &variant) {
  std::string architectures;
  for (int arch : CodeGenerator::listArchitectures()) {
    std::string own = "sm_" + std::to_string(arch);
    architectures += (architectures.empty() ? "" : ", ") + own;
    if (name == own) {
      variant.arch = arch;
      name = getGpuTarget().name;
    }
  }
  variant.target = findTarget(name);
  if (name.empty() || variant.target)
    return variant.target ? Status() : getTarget(variant.target);
  return badValue("the target is 'avx512-amd', 'avx512', 'avx2', 'portable', 'cuda' or a GPU "
                  "architecture (" +
                  architectures + "), not '" + name.str() + "'");
}

Status kred::printStage(StringRef source, StringRef stage, const Variant &variant,
                        std::string &text) {
  auto retype = [](OpPassManager &passes, const Variant &variant) {
    passes.addPass(createSetPrecision({8U * variant.floatBytes, /*keepExact=*/true}));
  };
  bool generates = stage == "llvm" || stage == "asm" || stage == "helpers";
  Pipeline pipeline = buildUpToCode;
  auto nothing = [](OpPassManager &, const Variant &) {};
  std::string (*print)(ModuleOp) = printModule;
  if (stage == "formula" || stage == "python") {
    pipeline = nothing;
    print = stage == "formula" ? printAsFormula : printAsPython;
  } else if (stage == "kred")
    pipeline = retype;
  else if (stage == "optimized")
    pipeline = buildOptimizePipeline;
  else if (stage == "affine" && variant.target->isGpu())
    return badValue("a GPU has the stage 'gpu' in place of 'affine'");
  else if (stage == "affine")
    pipeline = buildAffinePipeline;
  else if (stage == "gpu")
    pipeline = buildGpuPipeline;
  else if (stage == "helpers" && variant.target->isGpu())
    std::tie(source, pipeline) = std::pair(kHelpersSource, Pipeline(buildHelpersPipeline));
  else if (stage != "llvm" && stage != "asm")
    return badValue("the stage is 'kred', 'optimized', 'affine', 'gpu', 'llvm' or 'asm', not '" +
                    stage.str() + "'");

  Compilation compilation(variant);
  if (Status status = compilation.lower(source, pipeline); status.failed())
    return status;
  if (stage == "formula" || stage == "python") {
    auto function = *compilation.getModule().getOps<func::FuncOp>().begin();
    if (llvm::any_of(function.getOps<ReduceOp>(), [](ReduceOp op) { return op.findRanges(); }))
      return badValue("a kernel with an argument for ranges prints only as IR");
    if (llvm::any_of(function.getOps<ReduceOp>(), computesOnGrids))
      return badValue("a kernel on grids, or with integer arithmetic, prints only as IR");
  }
  if (generates)
    return compilation.generate(
        stage == "llvm" ? CodeGenerator::Output::IR : CodeGenerator::Output::Assembly, text);
  text = print(compilation.getModule());
  return {};
}
