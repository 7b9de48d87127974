#include "kred-c/Private.h"

#include "kred-c/Adapters.h"
#include "kred/Compiler/Ahead.h"
#include "kred/Compiler/DiskCache.h"
#include "kred/Compiler/Kernel.h"
#include "kred/Compiler/Pipelines.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Formula/Formula.h"
#include "kred/Runtime/Device.h"
#include "kred/Runtime/Settings.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"
#include "llvm/TargetParser/Host.h"

using namespace kred;
namespace json = llvm::json;

namespace {

thread_local std::string lastText;

kred_private_text give(std::string text) {
  lastText = std::move(text);
  return {lastText.data(), lastText.size()};
}

kred_private_text giveJson(json::Object object) {
  return give(llvm::formatv("{0}", json::Value(std::move(object))));
}

kred_private_code report(Status status) {
  if (status.failed())
    give(std::move(status.message));
  return status.code;
}

/// Gives the text if the status is good.
kred_private_code report(Status status, std::string &text, kred_private_text *given) {
  *given = give(std::move(text));
  return report(std::move(status));
}

std::string take(kred_private_text text) {
  return text.size == 0 ? "" : std::string(text.data, text.size);
}
std::vector<std::string> take(const kred_private_text *texts, size_t count) {
  std::vector<std::string> copies;
  for (kred_private_text text : llvm::ArrayRef(texts, count))
    copies.push_back(take(text));
  return copies;
}
std::string asUtf8(const std::string &text) {
  return json::isUTF8(text) ? text : json::fixUTF8(text);
}

const Kernel &unwrap(const kred_private_kernel *kernel) {
  return *reinterpret_cast<const Kernel *>(kernel);
}

kred_private_code wrap(Status status, std::unique_ptr<Kernel> &created,
                       kred_private_kernel **kernel) {
  *kernel = reinterpret_cast<kred_private_kernel *>(created.release());
  return report(std::move(status));
}

Status describeVariant(const std::string &target, const std::string &schedule, Variant &variant) {
  Status status = parseTarget(target, variant);
  variant.pruned = schedule == "pruned";
  return status.failed() || variant.pruned ? status : parseSchedule(schedule, variant.schedule);
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming)

kred_private_text kred_private_get_error() { return {lastText.data(), lastText.size()}; }

kred_private_code kred_private_from_formula(const kred_private_formula *formula,
                                            const kred_private_poll *poll,
                                            kred_private_kernel **kernel) {
  FormulaKernel copy{take(formula->formula),
                     take(formula->aliases, formula->alias_count),
                     take(formula->reductions, formula->reduction_count),
                     formula->axis,
                     formula->k,
                     {},
                     formula->skip_nan != 0,
                     take(formula->accumulate)};
  if (formula->weight.data)
    copy.weight = take(formula->weight);
  std::unique_ptr<Kernel> created;
  return wrap(Kernel::fromFormula(std::move(copy), {poll}, created), created, kernel);
}

kred_private_code kred_private_from_grid(kred_private_text formula, int64_t rank, int64_t planes,
                                         const kred_private_grid_operand *operands, size_t count,
                                         const kred_private_poll *poll,
                                         kred_private_kernel **kernel) {
  GridFormula grid{take(formula), rank, planes, {}};
  for (const kred_private_grid_operand &operand : llvm::ArrayRef(operands, count))
    grid.operands.push_back({take(operand.name), operand.rank, operand.width, operand.whole != 0});
  std::unique_ptr<Kernel> created;
  return wrap(Kernel::fromGrid(std::move(grid), {poll}, created), created, kernel);
}

kred_private_code kred_private_from_ir(kred_private_text ir, const kred_private_poll *poll,
                                       kred_private_kernel **kernel) {
  std::unique_ptr<Kernel> created;
  return wrap(Kernel::fromIR(take(ir), {poll}, created), created, kernel);
}

kred_private_code kred_private_derive(const kred_private_kernel *kernel, kred_private_text mode,
                                      kred_private_positions wrt, kred_private_positions outputs,
                                      const kred_private_poll *poll,
                                      kred_private_kernel **derivative) {
  DifferentiateOptions options{take(mode),
                               {wrt.positions, wrt.positions + wrt.count},
                               {outputs.positions, outputs.positions + outputs.count}};
  std::unique_ptr<Kernel> created;
  return wrap(unwrap(kernel).derive(std::move(options), {poll}, created), created, derivative);
}

kred_private_code kred_private_add_ranges(const kred_private_kernel *kernel,
                                          const kred_private_poll *poll,
                                          kred_private_kernel **restricted) {
  std::unique_ptr<Kernel> created;
  return wrap(unwrap(kernel).addRanges({poll}, created), created, restricted);
}

kred_private_code kred_private_set_tolerance(const kred_private_kernel *kernel, double tolerance,
                                             const kred_private_poll *poll,
                                             kred_private_kernel **tolerant) {
  std::unique_ptr<Kernel> created;
  return wrap(unwrap(kernel).setTolerance(tolerance, {poll}, created), created, tolerant);
}

kred_private_code kred_private_split(const kred_private_kernel *kernel,
                                     const kred_private_poll *poll, kred_private_text *text) {
  std::string description;
  return report(unwrap(kernel).split({poll}, description), description, text);
}

void kred_private_release(kred_private_kernel *kernel) {
  delete reinterpret_cast<Kernel *>(kernel);
}

kred_private_text kred_private_get_source(const kred_private_kernel *kernel) {
  const std::string &source = unwrap(kernel).getSource();
  return {source.data(), source.size()};
}

kred_private_text kred_private_get_signature(const kred_private_kernel *kernel) {
  const Signature &signature = unwrap(kernel).getSignature();
  json::Array arguments, results;
  for (const Signature::Argument &argument : signature.arguments)
    arguments.push_back(json::Object{{"name", asUtf8(argument.name)},
                                     {"role", argument.role},
                                     {"is_index", argument.isIndex},
                                     {"axes", argument.axes},
                                     {"shape", argument.trailing}});
  for (const Signature::Result &result : signature.results)
    results.push_back(json::Object{{"name", asUtf8(result.name)},
                                   {"is_index", result.isIndex},
                                   {"axes", result.axes},
                                   {"shape", result.trailing},
                                   {"like", result.like},
                                   {"saved", result.isSaved}});
  return giveJson(json::Object{{"axes", signature.axes},
                               {"arguments", std::move(arguments)},
                               {"results", std::move(results)}});
}

int kred_private_takes_index(const kred_private_kernel *kernel, size_t position) {
  const auto &arguments = unwrap(kernel).getSignature().arguments;
  return position < arguments.size() && arguments[position].isIndex;
}

size_t kred_private_count_results(const kred_private_kernel *kernel) {
  return unwrap(kernel).getSignature().results.size();
}

kred_private_code kred_private_print(const kred_private_kernel *kernel, kred_private_text stage,
                                     int float_bytes, kred_private_text target,
                                     kred_private_text schedule, const kred_private_poll *poll,
                                     kred_private_text *text) {
  Variant variant{nullptr, float_bytes};
  if (Status status = describeVariant(take(target), take(schedule), variant); status.failed())
    return report(std::move(status));
  std::string printed;
  return report(unwrap(kernel).print(take(stage), variant, {poll}, printed), printed, text);
}

kred_private_code kred_private_explain(const kred_private_kernel *kernel, int float_bytes,
                                       const kred_private_poll *poll, kred_private_text *text) {
  std::string explained;
  return report(unwrap(kernel).explain(float_bytes, {poll}, explained), explained, text);
}

kred_private_code kred_private_compile_ahead(const kred_private_kernel *const *kernels,
                                             const kred_private_text *names, size_t count,
                                             int float_bytes, const kred_private_text *targets,
                                             size_t target_count, kred_private_text *object) {
  std::vector<Export> exports;
  exports.reserve(count);
  for (size_t number = 0; number < count; ++number) {
    const Kernel &kernel = unwrap(kernels[number]);
    exports.push_back({take(names[number]), kernel.getSource(), kernel.getSignature()});
  }
  std::string bytes;
  return report(compileAhead(std::move(exports), float_bytes, take(targets, target_count), bytes),
                bytes, object);
}

kred_private_code kred_private_infer(const kred_private_kernel *kernel, int float_bytes,
                                     const kred_private_array *arguments, size_t count,
                                     kred_private_result *results) {
  const Signature &signature = unwrap(kernel).getSignature();
  Shapes shapes;
  if (Status status = checkCall(signature, arguments, count, float_bytes, shapes); status.failed())
    return report(std::move(status));
  if (Status status = checkResultsFit(signature, shapes, arguments, float_bytes); status.failed())
    return report(std::move(status));
  for (const Signature::Result &result : signature.results) {
    List<int64_t> shape = shapes.getShape(result, arguments);
    results->is_index = result.isIndex;
    results->rank = static_cast<int>(shape.size());
    llvm::copy(shape, (results++)->shape);
  }
  return KRED_PRIVATE_OK;
}

kred_private_code kred_private_run(const kred_private_kernel *kernel, int float_bytes,
                                   const kred_private_array *arguments, size_t count,
                                   void *const *results, const kred_private_threads *threads,
                                   const kred_private_poll *poll) {
  return report(unwrap(kernel).run(float_bytes, arguments, count, results,
                                   threads ? Threads{threads->count, threads->team} : Threads(),
                                   {poll}));
}

kred_private_code kred_private_run_on_device(const kred_private_kernel *kernel, int float_bytes,
                                             const kred_private_array *arguments, size_t count,
                                             void *const *results,
                                             const kred_private_device *device,
                                             const kred_private_poll *poll) {
  return report(
      unwrap(kernel).runOnDevice(float_bytes, arguments, count, results, *device, {poll}));
}

kred_private_code kred_private_get_devices(kred_private_text *text) {
  int version = 0;
  std::vector<cuda::DeviceInfo> found;
  if (Status status = cuda::listDevices(version, found); status.failed())
    return report(std::move(status));
  json::Array devices;
  for (const cuda::DeviceInfo &device : found)
    devices.push_back(json::Object{{"name", asUtf8(device.name)},
                                   {"arch", device.arch},
                                   {"memory", device.memory},
                                   {"multiprocessors", device.multiprocessors},
                                   {"supported", device.arch >= kOldestArch}});
  *text = giveJson(json::Object{{"driver", version}, {"devices", std::move(devices)}});
  return KRED_PRIVATE_OK;
}

kred_private_text kred_private_get_language() { return give(describeLanguage()); }

kred_private_code kred_private_get_info(kred_private_text *text) {
  const Target *target = nullptr;
  int threads = 0;
  DiskCache cache;
  for (const Status &status : {getTarget(target), getNumThreads(threads), cache.open()})
    if (status.failed())
      return report(status);
  json::Array targets;
  for (const Target &candidate : getTargets())
    if (candidate.runsOnHost())
      targets.push_back(std::string(candidate.name));
  std::vector<DiskCache::Entry> entries = cache.list();
  int64_t bytes = 0;
  for (const DiskCache::Entry &entry : entries)
    bytes += entry.bytes;
  *text = giveJson(json::Object{{"version", KRED_VERSION},
                                {"llvm", LLVM_VERSION_STRING},
                                {"cpu", llvm::sys::getHostCPUName()},
                                {"target", std::string(target->name)},
                                {"targets", std::move(targets)},
                                {"threads", threads},
                                {"cache_dir", asUtf8(cache.getPath())},
                                {"cache_usable", cache.isUsable()},
                                {"cache_entries", entries.size()},
                                {"cache_bytes", bytes},
                                {"cache_limit", cache.getLimit()}});
  return KRED_PRIVATE_OK;
}

void kred_private_get_statistics(int64_t *compiled, int64_t *loaded) {
  *compiled = getStatistics().compiled;
  *loaded = getStatistics().loaded;
}

kred_private_code kred_private_clear_cache() {
  DiskCache cache;
  Status status = cache.open();
  cache.clear();
  return report(std::move(status));
}

kred_private_code kred_private_get_num_threads(int *count) { return report(getNumThreads(*count)); }
kred_private_code kred_private_set_num_threads(int64_t count) {
  return report(setNumThreads(count));
}
kred_private_code kred_private_set_target(kred_private_text name) {
  return report(setTarget(take(name)));
}
kred_private_code kred_private_set_schedule(kred_private_text name) {
  return report(forceSchedule(take(name)));
}

// NOLINTEND(readability-identifier-naming)
