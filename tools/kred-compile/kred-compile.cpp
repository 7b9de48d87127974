// Compiles a formula or kred IR to an object file, a shared library or PTX.

#include "Files.h"
#include "Header.h"
#include "Options.h"
#include "kred-c/Private.h"

#include <algorithm>
#include <charconv>
#include <iostream>
#include <memory>

using namespace kred::tool;
using std::runtime_error;

namespace {

using Kernel = std::unique_ptr<kred_kernel, decltype(&kred_release)>;

void check(kred_status status) {
  if (status != KRED_OK)
    throw runtime_error(kred_last_error());
}

std::string checkText(kred_private_code code, const kred_private_text &text) {
  if (kred_private_text error = kred_private_get_error(); code != KRED_PRIVATE_OK)
    throw runtime_error(std::string(error.data, error.size));
  return {text.data, text.size};
}

kred_private_text toText(std::string_view text) { return {text.data(), text.size()}; }

const kred_private_kernel *toPrivate(const Kernel &kernel) {
  return reinterpret_cast<const kred_private_kernel *>(kernel.get());
}

template <typename Make, typename... Given> Kernel create(Make make, Given... given) {
  kred_kernel *kernel = nullptr;
  check(make(given..., &kernel));
  return {kernel, kred_release};
}

/// -1 for anything but a natural number.
int64_t parseNumber(std::string_view text) {
  int64_t number = -1;
  return std::from_chars(text.begin(), text.end(), number).ptr == text.end() ? number : -1;
}

Kernel readKernel(const Options &options) {
  if (options.has("--ir")) {
    std::string ir = readFile(options.get("--ir"));
    return create(kred_compile_ir, ir.data(), ir.size());
  }
  std::vector<const char *> aliases;
  for (auto text = options.texts.begin() + 1; text != options.texts.end(); ++text)
    aliases.push_back(text->c_str());
  int64_t axis = options.has("--axis") ? parseNumber(options.get("--axis")) : 1,
          k = options.has("--k") ? parseNumber(options.get("--k")) : 0;
  if (axis != 0 && axis != 1)
    throw runtime_error(std::string("--axis is 0 or 1, not '") + options.get("--axis") + "'");
  if (options.has("--k") && k < 1)
    throw runtime_error(std::string("--k is a positive number, not '") + options.get("--k") + "'");
  const kred_formula formula{sizeof formula,           options.texts[0].c_str(),    aliases.data(),
                             aliases.size(),           options.get("--reduction"),  k,
                             options.get("--weight"),  options.get("--accumulate"), axis == 0,
                             options.has("--skip-nan")};
  return create(kred_compile, &formula);
}

Interface describe(const std::string &name, const Kernel &kernel) {
  size_t arguments = 0, results = 0;
  check(kred_count_slots(kernel.get(), &arguments, &results));
  Interface interface{name, std::vector<kred_slot>(arguments), std::vector<kred_slot>(results)};
  for (size_t position = 0; position < arguments; ++position)
    check(kred_describe_argument(kernel.get(), position, &interface.arguments[position]));
  for (size_t position = 0; position < results; ++position)
    check(kred_describe_result(kernel.get(), position, &interface.results[position]));
  return interface;
}

/// The arguments that a flag lists, by name or by position.
std::vector<size_t> findArguments(const Options &options, const std::string &flag,
                                  const Kernel &kernel) {
  std::vector<kred_slot> slots = describe("", kernel).arguments;
  std::vector<size_t> positions;
  for (const std::string &item : options.getList(flag)) {
    auto found = std::find_if(slots.begin(), slots.end(),
                              [&](const kred_slot &slot) { return slot.name == item; });
    int64_t position = found == slots.end() ? parseNumber(item) : found - slots.begin();
    if (position < 0)
      throw runtime_error(std::string(flag).append(": the kernel has no argument '" + item + "'"));
    positions.push_back(position);
  }
  return positions;
}

void writePtx(const Options &options, const Kernel &kernel) {
  std::string target = options.has("--target") ? options.get("--target") : "cuda";
  if (target != "cuda" && target.rfind("sm_", 0) != 0)
    throw runtime_error("PTX needs one GPU as its --target, such as sm_90, not '" + target + "'");
  kred_private_text text{};
  Draft ptx(options.output, ".tmp");
  ptx.write(checkText(kred_private_print(toPrivate(kernel), toText("asm"), options.floatBytes,
                                         toText(target), toText("rows"), nullptr, &text),
                      text));
  ptx.publish();
}

void writeCode(const Options &options, const std::vector<Kernel> &kernels,
               const std::vector<Interface> &interfaces) {
  std::vector<const kred_private_kernel *> handles(kernels.size());
  std::vector<kred_private_text> names(kernels.size());
  for (size_t number = 0; number < kernels.size(); ++number) {
    handles[number] = toPrivate(kernels[number]);
    names[number] = toText(interfaces[number].name);
  }
  std::vector<std::string> given = options.getList("--target");
  std::vector<kred_private_text> targets(std::max<size_t>(given.size(), 1));
  std::transform(given.begin(), given.end(), targets.begin(), toText);

  Draft header(options.header, ".tmp"), object(options.output, ".o");
  header.write(writeHeader(interfaces, options.floatBytes));
  kred_private_text bytes{};
  object.write(checkText(kred_private_compile_ahead(handles.data(), names.data(), names.size(),
                                                    options.floatBytes, targets.data(),
                                                    targets.size(), &bytes),
                         bytes));
  if (options.kind == Options::Output::Library) {
    Draft library(options.output, ".so");
    linkLibrary(object, library);
    library.publish();
  } else {
    object.publish();
  }
  header.publish();
}

void run(const Options &options) {
  std::vector<Kernel> kernels;
  kernels.push_back(readKernel(options));
  std::vector<std::string> names{options.name};
  for (auto [mode, derive] : {std::pair("vjp", &kred_vjp), std::pair("jvp", &kred_jvp)}) {
    std::vector<size_t> wrt = findArguments(options, std::string("--") + mode, kernels[0]);
    if (wrt.empty())
      continue;
    kernels.push_back(create(derive, kernels[0].get(), wrt.data(), wrt.size()));
    names.push_back(options.name + "_" + mode);
  }
  std::vector<Interface> interfaces;
  for (Kernel &kernel : kernels) {
    if (options.has("--ranges"))
      kernel = create(kred_with_ranges, kernel.get());
    interfaces.push_back(describe(names[interfaces.size()], kernel));
  }

  if (options.kind != Options::Output::Ptx)
    return writeCode(options, kernels, interfaces);
  if (kernels.size() > 2)
    throw runtime_error("PTX holds one kernel, so give --vjp or --jvp, not both");
  writePtx(options, kernels.back());
}

} // namespace

int main(int argc, char **argv) {
  try {
    std::vector<std::string> words(argv + 1, argv + argc);
    auto isGiven = [&](const char *word) { return std::count(words.begin(), words.end(), word); };
    if (isGiven("--help") || words == std::vector<std::string>{"-h"})
      std::cout << Options::kUsage;
    else if (isGiven("--version"))
      std::cout << "kred-compile " << kred_version() << "\n";
    else
      run(Options(words));
    return 0;
  } catch (const std::exception &error) {
    std::cerr << "kred-compile: error: " << error.what() << "\n";
    return 1;
  }
}
