#include "kred/Compiler/Ahead.h"

#include "Backend.h"
#include "CodeGenerator.h"
#include "Job.h"
#include "kred/Runtime/Image.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"

using namespace kred;

namespace {

/// Those that the runtime may choose for some shapes, but for the ones that fold no scales.
std::vector<Variant> listVariants(const Signature &signature, const Variant &plain) {
  auto any = [&](auto holds) { return llvm::any_of(signature.reductions, holds); };
  bool onGpu = plain.target->isGpu();
  std::vector<Variant> variants{plain};
  auto addChoice = [&](bool applies, auto choose) {
    for (size_t number = 0, count = applies ? variants.size() : 0; number < count; ++number)
      choose(variants.emplace_back(Variant(variants[number])));
  };
  addChoice(onGpu || any([](const auto &r) { return r.isScheduled; }),
            [](Variant &variant) { variant.schedule = Schedule::Columns; });
  addChoice(!onGpu && any([](const auto &r) { return r.isTwoSided; }),
            [](Variant &variant) { variant.transposed = true; });
  addChoice(plain.floatBytes == 4 && any([](const auto &r) { return r.takesK || r.hasIndex; }),
            [](Variant &variant) { variant.wideIndices = true; });
  return variants;
}

class ObjectBuilder {
public:
  Status add(const Export &kernel, llvm::ArrayRef<Variant> targets) {
    image = {kernel.signature, {}};
    code.clear();
    for (const Variant &plain : targets) {
      bool onGpu = plain.target->isGpu();
      if (Status status = onGpu ? addPtx(kHelpersSource, plain) : Status(); status.failed())
        return status;
      for (Variant variant : listVariants(kernel.signature, plain)) {
        for (bool isNeeded = true; isNeeded; variant.foldScales = false) {
          if (Status status = onGpu ? addPtx(kernel.source, variant) : addCode(kernel, variant);
              status.failed())
            return status;
          isNeeded = variant.foldScales && (onGpu || image.entries.back().plan.hasAssumptions());
        }
      }
    }
    addEntryPoints(kernel.name);
    return {};
  }

  std::string finish() { return generator.generateMixed(module); }

private:
  llvm::Constant *addGlobal(llvm::Constant *value, bool isConstant = true) {
    return new llvm::GlobalVariable(module, value->getType(), isConstant,
                                    llvm::GlobalValue::PrivateLinkage, value);
  }

  Status addPtx(llvm::StringRef source, const Variant &variant) {
    std::string compiled;
    if (Status status = compile(source, variant, compiled); status.failed())
      return status;
    auto [plan, ptx] = unpack(compiled);
    image.entries.push_back({variant, source == kHelpersSource, std::move(plan)});
    code.push_back(addGlobal(llvm::ConstantDataArray::getString(context, ptx)));
    return {};
  }

  Status addCode(const Export &kernel, const Variant &variant) {
    Plan plan;
    std::unique_ptr<llvm::Module> own;
    if (Status status = translate(kernel.source, variant, context, plan, own); status.failed())
      return status;
    bool isHuge = generator.prepare(*own, *variant.target) == llvm::CodeGenOptLevel::None;
    // No C identifier has a dot. The linker would drop a function that is already internal.
    std::string prefix = kernel.name + "." + std::to_string(image.entries.size()) + ".";
    std::vector<std::string> defined;
    for (llvm::Function &function : *own) {
      if (function.isDeclaration())
        continue;
      function.setName(defined.emplace_back(prefix + function.getName().str()));
      function.setLinkage(llvm::GlobalValue::ExternalLinkage);
      if (isHuge) {
        function.addFnAttr(llvm::Attribute::OptimizeNone);
        function.addFnAttr(llvm::Attribute::NoInline);
      }
    }
    if (llvm::Linker::linkModules(module, std::move(own)))
      return {KRED_PRIVATE_INTERNAL, "internal error in kred's compiler: cannot link the variants"};
    for (const std::string &name : defined)
      module.getFunction(name)->setLinkage(llvm::GlobalValue::InternalLinkage);

    for (size_t stage = 0; stage < plan.stages.size(); ++stage) {
      for (auto [name, member] : kStageFunctions) {
        llvm::Constant *function = module.getFunction(prefix + getStageSymbol(stage, name));
        code.push_back(function ? function : llvm::ConstantPointerNull::get(pointer));
      }
    }
    image.entries.push_back({variant, false, std::move(plan)});
    return {};
  }

  /// Each passes the kernel's ImageRecord, and its own parameters, to the runtime.
  void addEntryPoints(const std::string &name) {
    llvm::Constant *words = llvm::ConstantDataArray::get(context, llvm::ArrayRef(image.encode()));
    llvm::Constant *table =
        llvm::ConstantArray::get(llvm::ArrayType::get(pointer, code.size()), code);
    llvm::Constant *record =
        addGlobal(llvm::ConstantStruct::getAnon({llvm::ConstantPointerNull::get(pointer),
                                                 addGlobal(words), addGlobal(table)}),
                  /*isConstant=*/false);

    auto forward = [&](const std::string &action, llvm::Type *result,
                       llvm::SmallVector<llvm::Type *> parameters) {
      auto *own = llvm::Function::Create(llvm::FunctionType::get(result, parameters, false),
                                         llvm::GlobalValue::ExternalLinkage, name + action, module);
      own->setUWTableKind(llvm::UWTableKind::Default);
      parameters.insert(parameters.begin(), pointer);
      llvm::SmallVector<llvm::Value *> arguments{record};
      llvm::append_range(arguments, llvm::make_pointer_range(own->args()));
      llvm::IRBuilder<> builder(llvm::BasicBlock::Create(context, "", own));
      builder.CreateRet(builder.CreateCall(
          module.getOrInsertFunction("kred_rt" + action,
                                     llvm::FunctionType::get(result, parameters, false)),
          arguments));
    };
    llvm::Type *status = llvm::Type::getInt32Ty(context), *size = llvm::Type::getInt64Ty(context);
    forward("_infer", status, {pointer, size, pointer, size});
    forward("_workspace_size", status, {pointer, size, pointer, size, pointer, pointer});
    forward("_run", status, {pointer, size, pointer, size, pointer});
    forward("_error", pointer, {});
  }

  llvm::LLVMContext context;
  llvm::Module module{"kred", context};
  llvm::PointerType *pointer = llvm::PointerType::getUnqual(context);
  CodeGenerator generator;
  /// Those of the kernel that is being added.
  Image image;
  std::vector<llvm::Constant *> code;
};

Status build(llvm::ArrayRef<Export> exports, int floatBytes, llvm::ArrayRef<std::string> names,
             std::string &object) {
  std::vector<Variant> targets;
  for (const std::string &name : names) {
    Variant variant{nullptr, floatBytes};
    if (Status status = parseTarget(name, variant); status.failed())
      return status;
    if (llvm::any_of(targets, [&](const Variant &other) { return other.target == variant.target; }))
      return badValue(variant.target->isGpu()
                          ? "give one GPU as a target: its code runs on every later one too"
                          : "the target '" + name + "' is given twice");
    targets.push_back(variant);
  }
  ObjectBuilder builder;
  for (const Export &kernel : exports)
    if (Status status = builder.add(kernel, targets); status.failed())
      return status;
  object = builder.finish();
  return {};
}

} // namespace

Status kred::compileAhead(std::vector<Export> exports, int floatBytes,
                          std::vector<std::string> targets, std::string &object) {
  return runJob({}, object,
                [exports = std::move(exports), floatBytes, targets = std::move(targets)](
                    std::string &result) { return build(exports, floatBytes, targets, result); });
}
