// From source IR to an object file, and to text at each stage on the way.

#ifndef KRED_COMPILER_BACKEND_H
#define KRED_COMPILER_BACKEND_H

#include "kred/Compiler/Pipelines.h"
#include "kred/Runtime/Status.h"

namespace llvm {
class LLVMContext;
class Module;
} // namespace llvm

namespace kred {

/// In place of a kernel's source, this gives the runtime's GPU helpers, and an empty plan.
constexpr llvm::StringLiteral kHelpersSource = "module {}";

// All of these are for jobs only.

/// `compiled` is the plan's attribute as text, a zero byte, then the object file or the PTX.
Status compile(llvm::StringRef source, const Variant &variant, std::string &compiled);
/// Splits what `compile` gave.
std::pair<Plan, llvm::StringRef> unpack(llvm::StringRef compiled);

/// Stops before LLVM's optimiser.
Status translate(llvm::StringRef source, const Variant &variant, llvm::LLVMContext &context,
                 Plan &plan, std::unique_ptr<llvm::Module> &module);

/// Appends the remarks of the passes.
Status planOnly(llvm::StringRef source, const Variant &variant, Plan &plan,
                std::vector<std::string> &remarks);
Status printStage(llvm::StringRef source, llvm::StringRef stage, const Variant &variant,
                  std::string &text);

/// Replaces the AVX-512 intrinsics that kred uses by portable code with the same results.
void emulateAvx512(llvm::Module &module);

} // namespace kred

#endif // KRED_COMPILER_BACKEND_H
