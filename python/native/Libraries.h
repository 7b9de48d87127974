// The array libraries whose memory a call reads, and in which it returns its results.

#ifndef KRED_PYTHON_NATIVE_LIBRARIES_H
#define KRED_PYTHON_NATIVE_LIBRARIES_H

#include "Bridge.h"

#include <forward_list>
#include <optional>

namespace kred::python {

enum class Element { Float32, Float64, Int64 };
inline int getBytes(Element element) { return element == Element::Float32 ? 4 : 8; }

/// An aligned array. The shape and the strides are borrowed.
struct Borrowed {
  Element element;
  const void *data;
  int rank;
  const int64_t *shape, *strides;
  /// The bytes that a stride of 1 stands for.
  int strideUnit;
  bool isOnDevice = false;
};

class Library {
public:
  virtual ~Library() = default;
  /// Nothing for an object that Python must convert first.
  virtual std::optional<Borrowed> borrow(py::handle object) const = 0;
  virtual py::object allocate(Element element, const kred_private_result &shape,
                              void *&data) const = 0;
};

class NumPy final : public Library {
public:
  /// A kernel's only result goes into `target`, if that is a dense array of its kind.
  explicit NumPy(py::handle target = {}) : target(target) {}

  std::optional<Borrowed> borrow(py::handle object) const override;
  py::object allocate(Element element, const kred_private_result &shape,
                      void *&data) const override;

private:
  py::handle target;
};

/// One with DLPack's C exchange API, through which no Python code runs.
class Exchange final : public Library {
public:
  /// `kinds` are the exact types of its arrays.
  explicit Exchange(py::tuple kinds);

  std::optional<Borrowed> borrow(py::handle object) const override;
  py::object allocate(Element element, const kred_private_result &shape,
                      void *&data) const override;

private:
  struct Table;

  py::tuple kinds;
  const Table *table;
};

/// One call's arrays on a GPU, which Python describes and allocates. NumPy's may be among them.
class DeviceArrays final : public Library {
public:
  explicit DeviceArrays(py::handle allocator) : allocator(allocator) {}

  std::optional<Borrowed> borrow(py::handle object) const override;
  py::object allocate(Element element, const kred_private_result &shape,
                      void *&data) const override;
  py::object allocateBytes(size_t bytes, void *&data) const;

private:
  using Numbers = std::vector<int64_t>;

  py::object create(const Numbers &shape, std::string_view dtype, void *&data) const;

  py::handle allocator;
  /// The shapes and the strides that have been lent.
  mutable std::forward_list<Numbers> kept;
};

// Each of these gives a tuple of results, or NotImplemented.

py::object run(const Program &program, const Library &library, py::handle arguments, int count,
               uintptr_t team);
/// From NumPy arrays to NumPy arrays.
py::object offload(const Program &program, py::handle arguments, int ordinal);
/// From arrays on a GPU to NumPy arrays.
py::object fetch(const Program &program, py::handle arguments, int ordinal, uintptr_t stream);
py::object enqueue(const Program &program, py::handle arguments, int ordinal, uintptr_t stream,
                   py::handle allocator);

} // namespace kred::python

#endif // KRED_PYTHON_NATIVE_LIBRARIES_H
