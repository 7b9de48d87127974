// kred.h. A kred_kernel and a kred_private_kernel are both a Kernel.

#include "kred/Compiler/Kernel.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Formula/Formula.h"
#include "kred/Runtime/PublicCall.h"

using namespace kred;
using std::to_string;

namespace {

using Created = std::unique_ptr<Kernel>;

template <typename Use> Status withKernel(const kred_kernel *kernel, Use use) {
  return kernel ? use(*reinterpret_cast<const Kernel *>(kernel)) : isNull("the kernel");
}

template <typename Use> kred_status useKernel(const kred_kernel *kernel, Use use) {
  return guard([&] { return withKernel(kernel, use); });
}

template <typename Make> kred_status makeKernel(kred_kernel **kernel, Make make) {
  return guard([&] {
    if (!kernel)
      return isNull("the place for the new kernel");
    *kernel = nullptr;
    Created created;
    Status status = make(created);
    *kernel = reinterpret_cast<kred_kernel *>(created.release());
    return status;
  });
}

Status readFormula(const kred_formula *given, FormulaKernel &formula) {
  if (!given)
    return isNull("formula");
  if (Status status = checkSize(given, sizeof *given, "kred_formula"); status.failed())
    return status;
  if (!given->formula)
    return isNull("the member 'formula'");
  formula.formula = given->formula;
  for (size_t number = 0; number < given->alias_count; ++number) {
    if (!given->aliases || !given->aliases[number])
      return isNull(given->aliases ? "aliases[" + to_string(number) + "]" : "aliases");
    formula.aliases.emplace_back(given->aliases[number]);
  }
  if (given->reduction) {
    formula.reductions.clear();
    for (llvm::StringRef name : llvm::split(given->reduction, ','))
      formula.reductions.push_back(name.trim().str());
  }
  if (given->k < 0 || given->k > kMaxWidth)
    return badValue("k is " + to_string(given->k) + ", but must be from 1 to " +
                    to_string(kMaxWidth));
  formula.k = given->k;
  formula.axis = given->over_i ? 0 : 1;
  formula.skipNan = given->skip_nan != 0;
  if (given->weight)
    formula.weight = given->weight;
  if (given->accumulate)
    formula.accumulate = given->accumulate;
  return {};
}

Status checkPosition(const char *what, size_t position, size_t count) {
  if (position < count)
    return {};
  return badValue(std::string("there is no ") + what + " " + to_string(position) +
                  ": the kernel has " + to_string(count));
}

Status derive(const Kernel &kernel, const char *mode, const size_t *wrt, size_t count,
              Created &created) {
  if (count == 0)
    return badValue("wrt names no argument");
  if (!wrt)
    return isNull("wrt");
  DifferentiateOptions options{mode, {}, {}};
  for (size_t position : llvm::ArrayRef(wrt, count)) {
    if (Status status = checkPosition("argument", position, kernel.getSignature().arguments.size());
        status.failed())
      return status;
    options.wrt.push_back(static_cast<int64_t>(position));
  }
  return kernel.derive(std::move(options), {}, created);
}

kred_status makeDerivative(const kred_kernel *kernel, const char *mode, const size_t *wrt,
                           size_t count, kred_kernel **derivative) {
  return makeKernel(derivative, [&](Created &created) {
    return withKernel(kernel,
                      [&](const Kernel &own) { return derive(own, mode, wrt, count, created); });
  });
}

template <typename Item>
Status describe(const char *what, const std::vector<Item> &items, size_t position,
                kred_slot *slot) {
  if (Status status = slot ? checkPosition(what, position, items.size()) : isNull("slot");
      status.failed())
    return status;
  const Item &item = items[position];
  if (item.axes.size() > 1)
    return {KRED_PRIVATE_UNSUPPORTED, std::string(what) + " " + to_string(position) +
                                          " is a grid, which a kred_slot cannot describe"};
  *slot = {item.name.c_str(),
           item.axes.empty() ? -1 : item.axes[0],
           {},
           static_cast<int>(item.trailing.size()),
           item.isIndex};
  llvm::copy(item.trailing, slot->shape);
  return {};
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming)

const char *kred_last_error() { return getLastError(); }
const char *kred_version() { return KRED_VERSION; }

kred_status kred_check_abi(int version) {
  return guard([&]() -> Status {
    if (version < 1)
      return badValue("the version is " + to_string(version) + "; pass KRED_ABI_VERSION");
    if (version <= KRED_ABI_VERSION)
      return {};
    return {KRED_PRIVATE_UNSUPPORTED, "the program was built for version " + to_string(version) +
                                          " of kred's ABI, but kred " + KRED_VERSION +
                                          " has version " + to_string(KRED_ABI_VERSION) +
                                          "; upgrade kred"};
  });
}

kred_status kred_compile(const kred_formula *formula, kred_kernel **kernel) {
  return makeKernel(kernel, [&](Created &created) {
    FormulaKernel copy;
    Status status = readFormula(formula, copy);
    return status.failed() ? status : Kernel::fromFormula(std::move(copy), {}, created);
  });
}

kred_status kred_compile_ir(const char *ir, size_t bytes, kred_kernel **kernel) {
  return makeKernel(kernel, [&](Created &created) {
    if (bytes > INT32_MAX)
      return badValue("the IR has " + to_string(bytes) + " bytes, which is past the limit");
    return ir ? Kernel::fromIR({ir, bytes}, {}, created) : isNull("ir");
  });
}

kred_status kred_vjp(const kred_kernel *kernel, const size_t *wrt, size_t count,
                     kred_kernel **derivative) {
  return makeDerivative(kernel, "vjp", wrt, count, derivative);
}

kred_status kred_jvp(const kred_kernel *kernel, const size_t *wrt, size_t count,
                     kred_kernel **derivative) {
  return makeDerivative(kernel, "jvp", wrt, count, derivative);
}

kred_status kred_with_ranges(const kred_kernel *kernel, kred_kernel **restricted) {
  return makeKernel(restricted, [&](Created &created) {
    return withKernel(kernel, [&](const Kernel &own) { return own.addRanges({}, created); });
  });
}

void kred_release(kred_kernel *kernel) { delete reinterpret_cast<Kernel *>(kernel); }

kred_status kred_get_ir(const kred_kernel *kernel, const char **ir) {
  return useKernel(kernel, [&](const Kernel &own) {
    if (!ir)
      return isNull("ir");
    *ir = own.getSource().c_str();
    return Status();
  });
}

kred_status kred_count_slots(const kred_kernel *kernel, size_t *arguments, size_t *results) {
  return useKernel(kernel, [&](const Kernel &own) {
    if (!arguments || !results)
      return isNull(arguments ? "results" : "arguments");
    *arguments = own.getSignature().arguments.size();
    *results = own.getSignature().results.size();
    return Status();
  });
}

kred_status kred_describe_argument(const kred_kernel *kernel, size_t position, kred_slot *slot) {
  return useKernel(kernel, [&](const Kernel &own) {
    return describe("argument", own.getSignature().arguments, position, slot);
  });
}

kred_status kred_describe_result(const kred_kernel *kernel, size_t position, kred_slot *slot) {
  return useKernel(kernel, [&](const Kernel &own) {
    return describe("result", own.getSignature().results, position, slot);
  });
}

kred_status kred_infer(const kred_kernel *kernel, const kred_array *arguments,
                       size_t argument_count, kred_array *results, size_t result_count) {
  return useKernel(kernel, [&](const Kernel &own) {
    return inferResults(own, {arguments, argument_count, results, result_count, nullptr}, results);
  });
}

kred_status kred_workspace_size(const kred_kernel *kernel, const kred_array *arguments,
                                size_t argument_count, const kred_array *results,
                                size_t result_count, const kred_options *options, size_t *bytes) {
  return useKernel(kernel, [&](const Kernel &own) {
    return measureWorkspace(own, {arguments, argument_count, results, result_count, options},
                            bytes);
  });
}

kred_status kred_run(const kred_kernel *kernel, const kred_array *arguments, size_t argument_count,
                     const kred_array *results, size_t result_count, const kred_options *options) {
  return useKernel(kernel, [&](const Kernel &own) {
    return runCall(own, {arguments, argument_count, results, result_count, options});
  });
}

// NOLINTEND(readability-identifier-naming)
