// LLVM's optimiser and code generator, set up for kernels that arrive tiled and vectorised.

#ifndef KRED_COMPILER_CODEGENERATOR_H
#define KRED_COMPILER_CODEGENERATOR_H

#include "kred/Runtime/Target.h"
#include "llvm/IR/PassManager.h"
#include "llvm/Target/TargetMachine.h"

#include <map>

namespace kred {

class CodeGenerator {
public:
  enum class Output { IR, Assembly, Object };

  /// On a function that helps to prune. Those do not count towards the size of a module, so that
  /// the others get the same code with them as without.
  static constexpr llvm::StringLiteral kIsHelper = "kred-helper";

  /// The code uses the target's instructions only, scheduled for the host.
  std::string generate(llvm::Module &module, const Target &target, Output output);
  /// The first half of that. Returns the level that suits the rest.
  llvm::CodeGenOptLevel prepare(llvm::Module &module, const Target &target);
  /// An object from prepared modules that have been linked. Other functions in it run on any CPU.
  std::string generateMixed(llvm::Module &module);
  /// PTX is both the assembly and the object. The architecture must be one of listArchitectures.
  std::string generatePtx(llvm::Module &module, int arch, Output output);
  static std::vector<int> listArchitectures();

private:
  /// Past this size, optimising takes many seconds and grows faster than the code.
  static constexpr unsigned kMostOptimized = 12'000;

  static unsigned measure(const llvm::Module &module);
  static void run(llvm::FunctionPassManager passes, llvm::Module &module,
                  llvm::TargetMachine &machine);
  static std::string emit(llvm::Module &module, llvm::TargetMachine &machine, Output output);
  llvm::TargetMachine &getMachine(const Target &target, llvm::CodeGenOptLevel level);

  std::map<std::pair<const Target *, llvm::CodeGenOptLevel>, std::unique_ptr<llvm::TargetMachine>>
      machines;
  std::map<int, std::unique_ptr<llvm::TargetMachine>> gpus;
};

} // namespace kred

#endif // KRED_COMPILER_CODEGENERATOR_H
