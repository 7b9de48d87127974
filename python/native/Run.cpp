// From a library's arrays to the C API's, with as little work as a small call can bear.

#include "Libraries.h"

using namespace kred::python;

namespace {

/// The arguments of one call. It holds them, and copies their shapes, since other threads run.
class Arguments {
public:
  /// Returns false if any is of a kind that Python must convert first.
  bool read(const kred_private_kernel *kernel, const Library &library, py::handle sequence) {
    held = py::reinterpret_steal<py::tuple>(PySequence_Tuple(sequence.ptr()));
    if (!held)
      throw py::error_already_set();
    std::vector<std::optional<Borrowed>> borrowed;
    borrowed.reserve(held.size());
    size_t axes = 0;
    for (py::handle item : held) {
      bool isNumber = PyFloat_CheckExact(item.ptr()) || PyLong_CheckExact(item.ptr());
      bool takesIndex = kred_private_takes_index(kernel, borrowed.size()) != 0;
      const auto &array = borrowed.emplace_back(isNumber ? std::nullopt : library.borrow(item));
      if (array ? !matchElement(array->element, takesIndex) : !isNumber || takesIndex)
        return false;
      axes += array ? array->rank : 0;
    }
    // One slot for each scalar, and two for each axis.
    numbers.resize(held.size() + 2 * axes);
    next = numbers.data();
    arrays.reserve(held.size());
    for (const auto &array : borrowed) {
      if (array)
        addArray(*array);
      else if (!addScalar(held[arrays.size()]))
        return false;
    }
    return true;
  }

  Element getFloats() const { return floats.value_or(Element::Float64); }

  std::vector<kred_private_array> arrays;

private:
  bool matchElement(Element element, bool takesIndex) {
    if (takesIndex || element == Element::Int64)
      return takesIndex && element == Element::Int64;
    return std::exchange(floats, element).value_or(element) == element;
  }

  void addArray(const Borrowed &array) {
    arrays.push_back({array.data, array.rank, next, next + array.rank,
                      array.element == Element::Int64, array.isOnDevice});
    next = std::transform(array.strides, array.strides + array.rank,
                          std::copy_n(array.shape, array.rank, next),
                          [&](int64_t stride) { return stride * array.strideUnit; });
  }

  bool addScalar(py::handle item) {
    double wide = PyFloat_AsDouble(item.ptr());
    if (wide == -1 && PyErr_Occurred()) {
      PyErr_Clear();
      return false;
    }
    auto narrow = static_cast<float>(wide);
    std::memcpy(next, floats == Element::Float32 ? static_cast<void *>(&narrow) : &wide,
                getBytes(getFloats()));
    arrays.push_back({next++, 0, nullptr, nullptr, 0, 0});
    return true;
  }

  py::tuple held;
  std::optional<Element> floats;
  std::vector<int64_t> numbers;
  int64_t *next = nullptr;
};

/// Device memory that the runtime asks for in the middle of a call, and that lasts until its end.
struct Workspace {
  static void *allocate(void *context, size_t bytes) {
    auto &workspace = *static_cast<Workspace *>(context);
    void *data = nullptr;
    SlowCall::callBack(workspace.poll,
                       [&] { workspace.owner = workspace.library.allocateBytes(bytes, data); });
    return data;
  }

  const DeviceArrays &library;
  const kred_private_poll *poll;
  py::object owner;
};

/// Reads arrays on a GPU, and gives NumPy's.
class ToHost final : public Library {
public:
  std::optional<Borrowed> borrow(py::handle object) const override { return source.borrow(object); }
  py::object allocate(Element element, const kred_private_result &shape,
                      void *&data) const override {
    return NumPy().allocate(element, shape, data);
  }

private:
  DeviceArrays source{py::handle()};
};

/// `execute` takes a poll, then what the C API's two ways to run both start with.
template <typename Execute>
py::object call(const Program &program, const Library &library, py::handle sequence,
                Execute execute) {
  const kred_private_kernel *kernel = program.kernel.get();
  Arguments arguments;
  if (!arguments.read(kernel, library, sequence))
    return py::reinterpret_borrow<py::object>(Py_NotImplemented);
  const std::vector<kred_private_array> &arrays = arguments.arrays;
  int floatBytes = getBytes(arguments.getFloats());
  std::vector<kred_private_result> shapes(kred_private_count_results(kernel));
  check(kred_private_infer(kernel, floatBytes, arrays.data(), arrays.size(), shapes.data()));

  py::tuple results(shapes.size());
  std::vector<void *> data(shapes.size());
  for (size_t number = 0; number < shapes.size(); ++number)
    results[number] =
        library.allocate(shapes[number].is_index ? Element::Int64 : arguments.getFloats(),
                         shapes[number], data[number]);
  SlowCall::run([&](const kred_private_poll *poll) {
    return execute(poll, kernel, floatBytes, arrays.data(), arrays.size(), data.data());
  });
  return std::move(results);
}

} // namespace

py::object kred::python::run(const Program &program, const Library &library, py::handle arguments,
                             int count, uintptr_t team) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const kred_private_threads threads{count, reinterpret_cast<decltype(threads.team)>(team)};
  return call(program, library, arguments, [&](const kred_private_poll *poll, auto... common) {
    return kred_private_run(common..., &threads, poll);
  });
}

py::object kred::python::offload(const Program &program, py::handle arguments, int ordinal) {
  const kred_private_device device{ordinal, nullptr, nullptr, nullptr};
  return call(program, NumPy(), arguments, [&](const kred_private_poll *poll, auto... common) {
    return kred_private_run_on_device(common..., &device, poll);
  });
}

py::object kred::python::fetch(const Program &program, py::handle arguments, int ordinal,
                               uintptr_t stream) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const kred_private_device device{ordinal, reinterpret_cast<void *>(stream), nullptr, nullptr};
  return call(program, ToHost(), arguments, [&](const kred_private_poll *poll, auto... common) {
    return kred_private_run_on_device(common..., &device, poll);
  });
}

py::object kred::python::enqueue(const Program &program, py::handle arguments, int ordinal,
                                 uintptr_t stream, py::handle allocator) {
  const DeviceArrays library(allocator);
  Workspace workspace{library, nullptr, {}};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void *handle = reinterpret_cast<void *>(stream);
  const kred_private_device device{ordinal, handle, Workspace::allocate, &workspace};
  return call(program, library, arguments, [&](const kred_private_poll *poll, auto... common) {
    workspace.poll = poll;
    return kred_private_run_on_device(common..., &device, poll);
  });
}
