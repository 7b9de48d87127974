#include "CodeGenerator.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopRotation.h"
#include "llvm/Transforms/Scalar/LowerExpectIntrinsic.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

using namespace llvm;
using kred::CodeGenerator;

TargetMachine &CodeGenerator::getMachine(const kred::Target &target, CodeGenOptLevel level) {
  static const Triple triple("x86_64-unknown-linux-gnu");
  static const llvm::Target *x86 = [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    // Packs arrive interleaved, and the scheduler would pull their chains apart again. This LLVM is
    // ours alone, so its global option is safe to set.
    cl::getRegisteredOptions()["enable-misched"]->addOccurrence(0, "enable-misched", "false");
    std::string error;
    return TargetRegistry::lookupTarget(triple, error);
  }();
  std::unique_ptr<TargetMachine> &machine = machines[{&target, level}];
  if (!machine)
    machine.reset(
        x86->createTargetMachine(triple, target.cpu, "", {}, Reloc::PIC_, CodeModel::Small, level));
  return *machine;
}

unsigned CodeGenerator::measure(const Module &module) {
  unsigned size = 0;
  for (const Function &function : module)
    size += function.hasFnAttribute(kIsHelper) ? 0 : function.getInstructionCount();
  return size;
}

void CodeGenerator::run(FunctionPassManager passes, Module &module, TargetMachine &machine) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager calls;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  createModuleToFunctionPassAdaptor(std::move(passes)).run(module, modules);
}

/// The full -O2 pipeline takes longer and gains nothing on these loops. InstCombine even loses: it
/// turns a blend and a store into a masked store, which is slow on AMD.
static FunctionPassManager buildCleanUp() {
  FunctionPassManager passes;
  passes.addPass(LowerExpectIntrinsicPass());
  passes.addPass(EarlyCSEPass());
  passes.addPass(createFunctionToLoopPassAdaptor(LoopRotatePass()));
  passes.addPass(SimplifyCFGPass());
  return passes;
}

std::string CodeGenerator::generate(Module &module, const kred::Target &target, Output output) {
  return emit(module, getMachine(target, prepare(module, target)), output);
}

std::string CodeGenerator::generateMixed(Module &module) {
  TargetMachine &machine = getMachine(*findTarget("portable"), CodeGenOptLevel::Default);
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  return emit(module, machine, Output::Object);
}

CodeGenOptLevel CodeGenerator::prepare(Module &module, const kred::Target &target) {
  bool optimizes = measure(module) <= kMostOptimized;
  CodeGenOptLevel level = optimizes ? CodeGenOptLevel::Default : CodeGenOptLevel::None;
  TargetMachine &machine = getMachine(target, level);
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("target-cpu", target.cpu);
    function.addFnAttr("tune-cpu", sys::getHostCPUName());
    function.addFnAttr("prefer-vector-width", "512");
    function.setDoesNotThrow();
    // Otherwise half of the spilled vectors straddle two cache lines.
    function.addFnAttr(
        Attribute::getWithStackAlignment(module.getContext(), Align(target.vectorBytes)));
  }
  if (optimizes)
    run(buildCleanUp(), module, machine);
  return level;
}

std::string CodeGenerator::emit(Module &module, TargetMachine &machine, Output output) {
  SmallString<0> text;
  raw_svector_ostream stream(text);
  if (output == Output::IR) {
    stream << module;
  } else {
    legacy::PassManager passes;
    machine.addPassesToEmitFile(passes, stream, nullptr,
                                output == Output::Object ? CodeGenFileType::ObjectFile
                                                         : CodeGenFileType::AssemblyFile);
    passes.run(module);
  }
  return std::string(text);
}
