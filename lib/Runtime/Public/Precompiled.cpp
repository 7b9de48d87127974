// What the functions of an object file from kred-compile call.

#include "kred/Runtime/Device.h"
#include "kred/Runtime/Image.h"
#include "kred/Runtime/PublicCall.h"
#include "kred/Runtime/Settings.h"

#include <memory>
#include <utility>

using namespace kred;

namespace {

class Precompiled final : public Runnable {
public:
  Precompiled(Image image, void *const *code)
      : Runnable(std::move(image.signature)), entries(std::move(image.entries)) {
    for (auto &[variant, isHelpers, plan] : entries) {
      if (variant.target->isGpu()) {
        const char *ptx = static_cast<const char *>(*code++);
        plan.program = cuda::keepProgram(ptx, ptx);
        continue;
      }
      for (Stage &stage : plan.stages)
        for (auto [name, member] : kStageFunctions)
          stage.*member = reinterpret_cast<StageFunction>(*code++);
    }
  }

private:
  /// The target that the JIT would take, else the best that needs no more instructions than it.
  Status chooseTarget(const Target *&target) const override {
    const Target *best = nullptr;
    if (Status status = getTarget(best); status.failed())
      return status;
    target = best->isGpu() ? best : nullptr;
    for (const Image::Entry &entry : entries) {
      const Target *own = entry.variant.target;
      // The names of the levels of x86-64 sort as the levels do.
      if (own == best ||
          (!own->isGpu() && own->cpu <= best->cpu && (!target || own->cpu > target->cpu)))
        target = own;
    }
    if (!target && entries.front().variant.target->isGpu() &&
        entries.back().variant.target->isGpu())
      return badValue("the kernel was compiled only for a GPU; set the call's device");
    return target ? Status()
                  : unsupported("this processor, or KRED_TARGET, allows no more than the target '" +
                                std::string(best->name) + "'");
  }

  Status find(const Variant &wanted, bool helpers, const Plan *&plan) const {
    for (const auto &[variant, isHelpers, own] : entries) {
      if (variant.target != wanted.target || isHelpers != helpers)
        continue;
      if (variant.floatBytes != wanted.floatBytes)
        return {KRED_PRIVATE_BAD_CALL, "the arguments are float" +
                                           std::to_string(8 * wanted.floatBytes) +
                                           ", but the kernel was compiled for float" +
                                           std::to_string(8 * variant.floatBytes)};
      if (variant.schedule == wanted.schedule && variant.wideIndices == wanted.wideIndices &&
          variant.foldScales == wanted.foldScales && variant.transposed == wanted.transposed) {
        plan = &own;
        return {};
      }
    }
    return unsupported("this call needs the target '" + std::string(wanted.target->name) + "'");
  }

  Status findPlan(const Variant &variant, Poller, const Plan *&plan) const override {
    return find(variant, false, plan);
  }
  Status findHelpers(int floatBytes, Poller, const Plan *&plan) const override {
    return find({&getGpuTarget(), floatBytes}, true, plan);
  }

  Status unsupported(const std::string &reason) const {
    std::string names;
    const Target *last = nullptr;
    for (const Image::Entry &entry : entries)
      if (std::exchange(last, entry.variant.target) != entry.variant.target)
        names += (names.empty() ? "" : ", ") + std::string(last->name);
    return {KRED_PRIVATE_UNSUPPORTED,
            "the kernel was compiled for " + names + ", but " + reason + "; add that to --target"};
  }

  std::vector<Image::Entry> entries;
};

template <typename Use> kred_status useRecord(ImageRecord *record, Use use) {
  return guard([&] {
    if (!record->loaded) {
      Image image;
      if (Status status = image.decode(record->words); status.failed())
        return status;
      auto made = std::make_unique<Precompiled>(std::move(image), record->code);
      if (const Runnable *none = nullptr; record->loaded.compare_exchange_strong(none, made.get()))
        std::ignore = made.release();
    }
    return use(*record->loaded);
  });
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

kred_status kred_rt_infer(ImageRecord *record, const kred_array *arguments, size_t argumentCount,
                          kred_array *results, size_t resultCount) {
  return useRecord(record, [&](const Runnable &kernel) {
    return inferResults(kernel, {arguments, argumentCount, results, resultCount, nullptr}, results);
  });
}

kred_status kred_rt_workspace_size(ImageRecord *record, const kred_array *arguments,
                                   size_t argumentCount, const kred_array *results,
                                   size_t resultCount, const kred_options *options, size_t *bytes) {
  return useRecord(record, [&](const Runnable &kernel) {
    return measureWorkspace(kernel, {arguments, argumentCount, results, resultCount, options},
                            bytes);
  });
}

kred_status kred_rt_run(ImageRecord *record, const kred_array *arguments, size_t argumentCount,
                        const kred_array *results, size_t resultCount,
                        const kred_options *options) {
  return useRecord(record, [&](const Runnable &kernel) {
    return runCall(kernel, {arguments, argumentCount, results, resultCount, options});
  });
}

const char *kred_rt_error(ImageRecord *) { return getLastError(); }

} // extern "C"
// NOLINTEND(readability-identifier-naming)
