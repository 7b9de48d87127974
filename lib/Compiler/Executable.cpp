#include "Executable.h"

#include "Backend.h"
#include "kred/Compiler/DiskCache.h"
#include "kred/Compiler/Kernel.h"
#include "kred/Conversion/Passes.h"
#include "kred/Runtime/Device.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ExecutionEngine/SectionMemoryManager.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/TargetParser/Host.h"

#include <link.h>
#include <list>
#include <mutex>

using namespace llvm;
using namespace kred;

// The linker defines this at the start of the library or program that holds the compiler.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" const ElfW(Ehdr) __ehdr_start;

namespace {

/// The notes of this binary, among them the linker's hash of all its code.
std::string getBuildIdentity() {
  const auto *base = reinterpret_cast<const char *>(&__ehdr_start);
  std::string notes;
  for (const auto &segment : ArrayRef(
           reinterpret_cast<const ElfW(Phdr) *>(base + __ehdr_start.e_phoff), __ehdr_start.e_phnum))
    if (segment.p_type == PT_NOTE)
      notes.append(base + segment.p_offset, segment.p_filesz);
  return notes;
}

std::string getKey(StringRef source, const Variant &variant) {
  BLAKE3 hash;
  hash.update(getBuildIdentity());
  hash.update(formatv("{0} {1} {2} {3} {4} {5} {6} {7} {8}\n", sys::getHostCPUName(),
                      variant.target->name, variant.floatBytes, getName(variant.schedule),
                      variant.wideIndices, variant.foldScales, variant.transposed, variant.pruned,
                      variant.helpsGpu)
                  .str());
  hash.update(source);
  return toHex(hash.final<20>(), /*LowerCase=*/true);
}

/// The variants used last, so that a kernel made afresh finds its code.
class MemoryCache {
public:
  std::shared_ptr<const Executable> find(const std::string &key) {
    std::lock_guard lock(mutex);
    auto found = find_if(entries, [&](const auto &entry) { return entry.first == key; });
    if (found == entries.end())
      return nullptr;
    entries.splice(entries.begin(), entries, found);
    return found->second;
  }

  void add(const std::string &key, std::shared_ptr<const Executable> executable) {
    constexpr size_t kMostEntries = 256;
    std::lock_guard lock(mutex);
    entries.emplace_front(key, std::move(executable));
    if (entries.size() > kMostEntries)
      entries.pop_back();
  }

private:
  std::mutex mutex;
  std::list<std::pair<std::string, std::shared_ptr<const Executable>>> entries;
};

/// Resolves only the few C functions that generated code may call.
struct KernelMemory : SectionMemoryManager {
  // One reservation keeps code within reach of its constants.
  KernelMemory() : SectionMemoryManager(nullptr, /*ReserveAlloc=*/true) {}

  uint64_t getSymbolAddress(const std::string &name) override {
    auto address = [](auto *function) { return reinterpret_cast<uint64_t>(function); };
    return StringSwitch<uint64_t>(name)
        .Case("sin", address(static_cast<double (*)(double)>(&std::sin)))
        .Case("cos", address(static_cast<double (*)(double)>(&std::cos)))
        .Case("fma", address(static_cast<double (*)(double, double, double)>(&std::fma)))
        .Case("fmaf", address(&::fmaf))
        .Default(0);
  }
  void registerEHFrames(uint8_t *, uint64_t, size_t) override {}
};

} // namespace

Executable::Executable() : memory(std::make_unique<KernelMemory>()) {}
Executable::~Executable() = default;

Status Executable::link(StringRef bytes) {
  auto cannotLoad = [](const Twine &why) {
    return Status{KRED_PRIVATE_INTERNAL, ("cannot load a compiled kernel: " + why).str()};
  };
  // The copy is aligned, as the object's headers must be.
  std::unique_ptr<MemoryBuffer> buffer = MemoryBuffer::getMemBufferCopy(bytes);
  auto object = object::ObjectFile::createObjectFile(*buffer);
  if (!object)
    return cannotLoad(toString(object.takeError()));
  RuntimeDyld linker(*memory, *memory);
  linker.loadObject(**object);
  if (!linker.hasError())
    linker.resolveRelocations();
  std::string error = linker.getErrorString().str();
  if (linker.hasError() || memory->finalizeMemory(&error))
    return cannotLoad(error);

  for (auto [number, stage] : enumerate(plan.stages))
    for (auto [name, member] : kStageFunctions)
      stage.*member = reinterpret_cast<StageFunction>(
          linker.getSymbolLocalAddress(getStageSymbol(number, name)));
  return {};
}

Status Executable::obtain(StringRef source, const Variant &variant,
                          std::shared_ptr<const Executable> &executable) {
  static auto &recent = *new MemoryCache;
  std::string key = getKey(source, variant);
  executable = recent.find(key);
  if (executable)
    return {};

  DiskCache disk;
  if (Status status = disk.open(); status.failed())
    return status;
  std::optional<std::string> compiled = disk.read(key);
  if (compiled) {
    ++getStatistics().loaded;
  } else {
    if (Status status = compile(source, variant, compiled.emplace()); status.failed())
      return status;
    ++getStatistics().compiled;
    disk.write(key, *compiled);
  }
  auto loaded = std::make_shared<Executable>();
  StringRef code;
  std::tie(loaded->plan, code) = unpack(*compiled);
  if (variant.target->isGpu())
    loaded->plan.program = cuda::keepProgram(key, code);
  else if (Status status = loaded->link(code); status.failed())
    return status;
  recent.add(key, executable = loaded);
  return {};
}
