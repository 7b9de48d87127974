// kred._native. python/kred/_native.pyi documents it.

#include "Capsule.h"
#include "Libraries.h"
#include "kred-c/Adapters.h"

#include <pybind11/stl.h>

using namespace kred::python;
using namespace pybind11::literals;
using std::string;

namespace {

template <typename Create> Program createProgram(Create create) {
  Program program;
  SlowCall::run([&](const kred_private_poll *poll) {
    kred_private_kernel *kernel = nullptr;
    kred_private_code code = create(poll, &kernel);
    program.kernel.reset(kernel);
    return code;
  });
  return program;
}

std::vector<kred_private_text> toTexts(const std::vector<string> &strings) {
  std::vector<kred_private_text> texts(strings.size());
  std::transform(strings.begin(), strings.end(), texts.begin(), toText);
  return texts;
}

Program fromFormula(const string &text, const std::vector<string> &aliases,
                    const std::vector<string> &reductions, int64_t axis, int64_t k,
                    const std::optional<string> &weight, bool skipNan, const string &accumulate) {
  std::vector<kred_private_text> aliasTexts = toTexts(aliases), names = toTexts(reductions);
  const kred_private_formula formula{toText(text),
                                     aliasTexts.data(),
                                     aliasTexts.size(),
                                     names.data(),
                                     names.size(),
                                     axis,
                                     k,
                                     weight ? toText(*weight) : kred_private_text{},
                                     skipNan,
                                     toText(accumulate)};
  return createProgram(
      [&](auto *poll, auto **kernel) { return kred_private_from_formula(&formula, poll, kernel); });
}

Program fromGrid(const string &formula, int64_t rank, int64_t planes,
                 const std::vector<std::tuple<string, int64_t, int64_t, bool>> &operands) {
  std::vector<kred_private_grid_operand> described;
  described.reserve(operands.size());
  for (const auto &[name, axes, width, isWhole] : operands)
    described.push_back({toText(name), axes, width, isWhole});
  return createProgram([&](auto *poll, auto **kernel) {
    return kred_private_from_grid(toText(formula), rank, planes, described.data(), described.size(),
                                  poll, kernel);
  });
}

Program fromIR(const string &text) {
  return createProgram(
      [&](auto *poll, auto **kernel) { return kred_private_from_ir(toText(text), poll, kernel); });
}

Program derive(const Program &program, const string &mode, const std::vector<int64_t> &wrt,
               const std::vector<int64_t> &outputs) {
  return createProgram([&](auto *poll, auto **kernel) {
    return kred_private_derive(program.kernel.get(), toText(mode), {wrt.data(), wrt.size()},
                               {outputs.data(), outputs.size()}, poll, kernel);
  });
}

Program addRanges(const Program &program) {
  return createProgram([&](auto *poll, auto **kernel) {
    return kred_private_add_ranges(program.kernel.get(), poll, kernel);
  });
}

Program withTolerance(const Program &program, double tolerance) {
  return createProgram([&](auto *poll, auto **kernel) {
    return kred_private_set_tolerance(program.kernel.get(), tolerance, poll, kernel);
  });
}

int getFloatBytes(const string &dtype) {
  if (dtype != "float32" && dtype != "float64")
    throw py::value_error("dtype must be float32 or float64, not " + dtype);
  return dtype == "float32" ? 4 : 8;
}

template <typename Function> py::str getSlowText(Function function) {
  kred_private_text text{};
  SlowCall::run([&](const kred_private_poll *poll) { return function(poll, &text); });
  return toString(text);
}

py::str print(const Program &program, const string &stage, const string &dtype,
              const string &target, const string &schedule) {
  return getSlowText([&, floatBytes = getFloatBytes(dtype)](auto *poll, auto *text) {
    return kred_private_print(program.kernel.get(), toText(stage), floatBytes, toText(target),
                              toText(schedule), poll, text);
  });
}

py::str explain(const Program &program, const string &dtype) {
  return getSlowText([&, floatBytes = getFloatBytes(dtype)](auto *poll, auto *text) {
    return kred_private_explain(program.kernel.get(), floatBytes, poll, text);
  });
}

py::str split(const Program &program) {
  return getSlowText(
      [&](auto *poll, auto *text) { return kred_private_split(program.kernel.get(), poll, text); });
}

void checkShapes(const Program &program, const std::vector<std::vector<int64_t>> &shapes) {
  const kred_private_kernel *kernel = program.kernel.get();
  std::vector<kred_private_array> arrays;
  arrays.reserve(shapes.size());
  for (const std::vector<int64_t> &shape : shapes)
    arrays.push_back({nullptr, static_cast<int>(shape.size()), shape.data(), nullptr,
                      kred_private_takes_index(kernel, arrays.size()), 0});
  std::vector<kred_private_result> results(kred_private_count_results(kernel));
  kred_private_code code =
      kred_private_infer(kernel, 4, arrays.data(), arrays.size(), results.data());
  // The machine that traces a graph need not be the one that runs it.
  if (code != KRED_PRIVATE_NO_MEMORY)
    check(code);
}

/// `registration` takes the handle of a library, which ctypes gives as an integer.
auto withLibrary(kred_private_text (*registration)(void *)) {
  return [=](uintptr_t library) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return toString(registration(reinterpret_cast<void *>(library)));
  };
}

py::object runOnNumPy(const Program &program, py::handle arguments) {
  py::object results = run(program, NumPy(), arguments, 0, 0);
  return PyTuple_Check(results.ptr()) && py::len(results) == 1 ? py::tuple(results)[0] : results;
}

} // namespace

PYBIND11_MODULE(_native, module) {
  py::class_<Program>(module, "Program")
      .def_static("from_formula", fromFormula, "formula"_a, "aliases"_a, "reductions"_a, "axis"_a,
                  "k"_a, "weight"_a, "skip_nan"_a, "accumulate"_a)
      .def_static("from_grid", fromGrid, "formula"_a, "rank"_a, "planes"_a, "operands"_a)
      .def_static("from_ir", fromIR, "text"_a)
      .def("source",
           [](const Program &program) {
             return toString(kred_private_get_source(program.kernel.get()));
           })
      .def("signature",
           [](const Program &program) {
             return toString(kred_private_get_signature(program.kernel.get()));
           })
      .def("ir", print, "stage"_a, "dtype"_a, "target"_a, "schedule"_a)
      .def("explain", explain, "dtype"_a)
      .def("derive", derive, "mode"_a, "wrt"_a, "outputs"_a)
      .def("add_ranges", addRanges)
      .def("with_tolerance", withTolerance)
      .def("split", split)
      .def("check", checkShapes)
      .def("run", runOnNumPy)
      .def("run_into",
           [](const Program &program, py::handle arguments, py::handle target) {
             return run(program, NumPy(target), arguments, 0, 0);
           })
      .def("run_with", [](const Program &program, py::handle arguments,
                          int threads) { return run(program, NumPy(), arguments, threads, 0); })
      .def("run_on",
           [](const Program &program, const Exchange &library, py::handle arguments, int threads,
              uintptr_t team) { return run(program, library, arguments, threads, team); })
      .def("offload", offload)
      .def("fetch", fetch)
      .def("enqueue", enqueue);
  py::class_<Exchange>(module, "Exchange").def(py::init<py::tuple>());
  module.attr("_C_API") = makeApiCapsule();

  module.def("language", [] { return toString(kred_private_get_language()); });
  module.def("info", [] {
    return getSlowText([](auto *, auto *text) { return kred_private_get_info(text); });
  });
  module.def("devices", [] {
    return getSlowText([](auto *, auto *text) { return kred_private_get_devices(text); });
  });
  module.def("statistics", [] {
    std::pair<int64_t, int64_t> counts;
    kred_private_get_statistics(&counts.first, &counts.second);
    return counts;
  });
  module.def("clear_cache",
             [] { SlowCall::run([](auto *) { return kred_private_clear_cache(); }); });
  module.def("get_num_threads", [] {
    int count = 0;
    check(kred_private_get_num_threads(&count));
    return count;
  });
  module.def("set_num_threads", [](int64_t count) { check(kred_private_set_num_threads(count)); });
  module.def("set_target",
             [](const string &name) { check(kred_private_set_target(toText(name))); });
  module.def("set_schedule",
             [](const string &name) { check(kred_private_set_schedule(toText(name))); });
  module.def("set_progress", SlowCall::setProgressFactory);

  module.def("xla_handler", [](bool onGpu, int major, int minor) {
    return py::capsule(kred_private_get_xla_handler(onGpu, major, minor));
  });
  module.def("register_tensorflow_op", withLibrary(kred_private_register_tensorflow_op));
  module.def("register_with_tensorflow_xla",
             withLibrary(kred_private_register_with_tensorflow_xla));
}
