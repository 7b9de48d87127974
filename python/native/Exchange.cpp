// The structs have the layouts of DLPack 1's.

#include "Libraries.h"

#include <cstdlib>
#include <sys/mman.h>

using namespace kred::python;

namespace {

constexpr uint32_t kMajorVersion = 1;
constexpr int32_t kHost = 1;
constexpr uint8_t kInteger = 0, kFloat = 2;

struct Version {
  uint32_t major, minor;
};

struct Tensor {
  void *data;
  int32_t deviceType, deviceNumber;
  int32_t rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byteOffset;
};

struct ManagedTensor {
  Version version;
  void *context;
  void (*release)(ManagedTensor *);
  uint64_t flags;
  Tensor tensor;
};

/// The head of a block whose rest is the elements.
struct Owned {
  ManagedTensor managed;
  int64_t shape[KRED_PRIVATE_MAX_RANK], strides[KRED_PRIVATE_MAX_RANK];
};

} // namespace

/// A function that fails returns -1, and sets a Python error.
struct Exchange::Table {
  Version version;
  const void *older, *allocate, *share;
  int (*adopt)(ManagedTensor *tensor, void **object);
  int (*describe)(void *object, Tensor *tensor);
};

Exchange::Exchange(py::tuple kinds)
    : kinds(std::move(kinds)),
      table(static_cast<const Table *>(PyCapsule_GetPointer(
          this->kinds[0].attr("__dlpack_c_exchange_api__").ptr(), "dlpack_exchange_api"))) {
  if (!table)
    throw py::error_already_set();
  if (table->version.major != kMajorVersion || !table->describe)
    throw py::value_error("this version of DLPack's exchange API is not one that kred reads");
}

std::optional<Borrowed> Exchange::borrow(py::handle object) const {
  if (std::none_of(kinds.begin(), kinds.end(),
                   [&](py::handle kind) { return py::type::handle_of(object).is(kind); }))
    return std::nullopt;
  Tensor tensor{};
  if (table->describe(object.ptr(), &tensor) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  bool isKnown =
      tensor.lanes == 1 && (tensor.bits == 64 ? tensor.code == kFloat || tensor.code == kInteger
                                              : tensor.bits == 32 && tensor.code == kFloat);
  bool isEmpty = std::count(tensor.shape, tensor.shape + tensor.rank, 0) > 0;
  // A symbolic zero has no address.
  if (!isKnown || tensor.deviceType != kHost || (!tensor.data && !isEmpty) ||
      (!tensor.strides && tensor.rank > 0))
    return std::nullopt;
  Element floats = tensor.bits == 32 ? Element::Float32 : Element::Float64;
  const char *data = static_cast<const char *>(tensor.data) + tensor.byteOffset;
  int bytes = tensor.bits / 8;
  if (reinterpret_cast<uintptr_t>(data) % bytes != 0)
    return std::nullopt;
  return Borrowed{tensor.code == kInteger ? Element::Int64 : floats,
                  data,
                  tensor.rank,
                  tensor.shape,
                  tensor.strides,
                  bytes};
}

py::object Exchange::allocate(Element element, const kred_private_result &shape,
                              void *&data) const {
  constexpr size_t kAlignment = 64;
  size_t bytes = getBytes(element);
  for (int axis = 0; axis < shape.rank; ++axis)
    bytes *= shape.shape[axis];
  auto *owned = static_cast<Owned *>(std::malloc(sizeof(Owned) + kAlignment + bytes));
  if (!owned)
    throw std::bad_alloc();
  // As NumPy does. Small pages cost a cheap kernel more than its own work.
  constexpr size_t kPage = 4096, kLarge = 4 << 20;
  if (bytes >= kLarge)
    madvise(reinterpret_cast<char *>(owned) + kPage - reinterpret_cast<uintptr_t>(owned) % kPage,
            bytes - kPage, MADV_HUGEPAGE);
  char *end = reinterpret_cast<char *>(owned + 1);
  data = end + kAlignment - reinterpret_cast<uintptr_t>(end) % kAlignment;
  uint64_t stride = 1;
  for (int axis = shape.rank; axis-- > 0; stride *= std::max<int64_t>(shape.shape[axis], 1)) {
    owned->shape[axis] = shape.shape[axis];
    owned->strides[axis] = static_cast<int64_t>(stride);
  }
  owned->managed = {{kMajorVersion, 0},
                    nullptr,
                    [](ManagedTensor *block) { std::free(block); },
                    0,
                    {data, kHost, 0, shape.rank, element == Element::Int64 ? kInteger : kFloat,
                     static_cast<uint8_t>(8 * getBytes(element)), 1, owned->shape, owned->strides,
                     0}};
  void *object = nullptr;
  if (table->adopt(&owned->managed, &object) != 0)
    throw py::error_already_set();
  return py::reinterpret_steal<py::object>(static_cast<PyObject *>(object));
}
