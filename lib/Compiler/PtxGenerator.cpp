// The part of the code generator that writes PTX.

#include "CodeGenerator.h"

#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopRotation.h"
#include "llvm/Transforms/Scalar/LowerExpectIntrinsic.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/Scalarizer.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

using namespace llvm;
using kred::CodeGenerator;

/// Each architecture, with the first PTX version that has it. A driver refuses any version newer
/// than itself.
constexpr std::pair<int, int> kArchitectures[] = {{75, 63},  {80, 70},  {86, 71},  {87, 74},
                                                  {88, 90},  {89, 78},  {90, 78},  {100, 86},
                                                  {103, 88}, {110, 90}, {120, 87}, {121, 88}};

std::vector<int> CodeGenerator::listArchitectures() {
  auto names = make_first_range(kArchitectures);
  return {names.begin(), names.end()};
}

static TargetMachine *createMachine(int arch) {
  static const Triple triple("nvptx64-nvidia-cuda");
  static const llvm::Target *nvptx = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    std::string error;
    return TargetRegistry::lookupTarget(triple, error);
  }();
  int version = find_if(kArchitectures, [&](auto entry) { return entry.first == arch; })->second;
  TargetOptions options;
  // Products and sums then name their rounding, which also keeps the driver from fusing them.
  options.AllowFPOpFusion = FPOpFusion::Strict;
  return nvptx->createTargetMachine(triple, "sm_" + std::to_string(arch),
                                    "+ptx" + std::to_string(version), options, std::nullopt);
}

std::string CodeGenerator::generatePtx(Module &module, int arch, Output output) {
  std::unique_ptr<TargetMachine> &machine = gpus[arch];
  if (!machine)
    machine.reset(createMachine(arch));
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  for (Function &function : module)
    if (!function.isDeclaration())
      function.addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");

  // The driver optimises again. What it cannot do is to take arrays out of local memory.
  FunctionPassManager passes;
  passes.addPass(LowerExpectIntrinsicPass());
  passes.addPass(EarlyCSEPass());
  passes.addPass(SROAPass(SROAOptions::ModifyCFG));
  passes.addPass(ScalarizerPass());
  passes.addPass(EarlyCSEPass());
  bool optimizes = measure(module) <= 8 * kMostOptimized;
  if (optimizes) {
    passes.addPass(InstCombinePass());
    passes.addPass(createFunctionToLoopPassAdaptor(LoopRotatePass()));
    passes.addPass(SimplifyCFGPass());
  }
  run(std::move(passes), module, *machine);
  machine->setOptLevel(optimizes ? CodeGenOptLevel::Default : CodeGenOptLevel::None);
  return emit(module, *machine, output == Output::IR ? output : Output::Assembly);
}
