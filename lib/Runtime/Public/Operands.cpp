#include "Operands.h"

#include "../Memory.h"

using namespace kred;
using std::to_string;

namespace {

int64_t getDtypeBytes(int dtype) { return dtype == KRED_FLOAT32 ? 4 : 8; }

const char *getDtypeName(int dtype) {
  return dtype == KRED_FLOAT32 ? "float32" : dtype == KRED_FLOAT64 ? "float64" : "int64";
}

Status badCall(std::string message) { return {KRED_PRIVATE_BAD_CALL, std::move(message)}; }

/// Returns the bytes of the whole array.
int64_t layOut(const kred_array &array, int64_t *strides) {
  int64_t bytes = getDtypeBytes(array.dtype);
  for (int axis = array.rank - 1; axis >= 0; bytes = multiply(bytes, array.shape[axis--]))
    strides[axis] = bytes;
  return bytes;
}

/// The runtime takes a null address to mean that it must allocate.
void *orPlaceholder(void *data) {
  alignas(8) static char placeholder;
  return data ? data : &placeholder;
}

} // namespace

std::string Operands::getName(size_t number) const {
  if (number >= call.argumentCount)
    return "result " + to_string(number - call.argumentCount);
  const std::string &name = signature.arguments[number].name;
  return name.empty() ? "argument " + to_string(number) : "argument '" + name + "'";
}

Status Operands::checkLayout(size_t number) const {
  const kred_array &array = getArray(number);
  if (array.dtype < KRED_FLOAT32 || array.dtype > KRED_INT64)
    return badCall(getName(number) + " has the dtype " + to_string(array.dtype) +
                   ", which is not KRED_FLOAT32, KRED_FLOAT64 or KRED_INT64");
  if (array.rank < 0 || array.rank > KRED_MAX_RANK)
    return badValue(getName(number) + " has the rank " + to_string(array.rank) +
                    ", but the most is " + to_string(KRED_MAX_RANK));
  for (int axis = 0; axis < array.rank; ++axis)
    if (array.shape[axis] < 0 || array.shape[axis] >= kHuge)
      return badValue(getName(number) + " has an axis of length " + to_string(array.shape[axis]));
  return {};
}

Status Operands::readArguments() {
  size_t count = call.argumentCount;
  if (count != signature.arguments.size())
    return checkCall(signature, nullptr, count, 4, shapes);
  if (call.resultCount != signature.results.size())
    return badCall("the kernel has " + to_string(signature.results.size()) +
                   " result(s), but was given " + to_string(call.resultCount));
  if (!call.results || (!call.arguments && count > 0))
    return isNull(call.results ? "arguments" : "results");

  arguments.reserve(count);
  denseStrides.resize(count * KRED_MAX_RANK);
  int floats = 0;
  for (size_t number = 0; number < count; ++number) {
    if (Status status = checkLayout(number); status.failed())
      return status;
    const kred_array &array = call.arguments[number];
    bool isIndex = array.dtype == KRED_INT64;
    if (!isIndex && floats != 0 && array.dtype != floats)
      return badCall(getName(number) + " is " + getDtypeName(array.dtype) +
                     ", but the floats before it are " + getDtypeName(floats));
    floats = isIndex ? floats : array.dtype;
    int64_t *dense = &denseStrides[number * KRED_MAX_RANK];
    layOut(array, dense);
    arguments.push_back({orPlaceholder(array.data), array.rank, array.shape,
                         array.strides ? array.strides : dense, isIndex, array.on_device != 0});
  }
  floatBytes = static_cast<int>(getDtypeBytes(floats));
  return checkCall(signature, arguments.data(), count, floatBytes, shapes);
}

Status Operands::describeResult(size_t number, kred_array &result) const {
  List<int64_t> shape = shapes.getShape(signature.results[number], arguments.data());
  if (shape.size() > KRED_MAX_RANK)
    return badValue(getName(call.argumentCount + number) + " would have more than " +
                    to_string(KRED_MAX_RANK) + " axes");
  result.dtype = signature.results[number].isIndex ? KRED_INT64
                 : floatBytes == 4                 ? KRED_FLOAT32
                                                   : KRED_FLOAT64;
  result.rank = static_cast<int>(shape.size());
  std::copy(shape.begin(), shape.end(), result.shape);
  return {};
}

Status Operands::readResults() {
  results.reserve(call.resultCount);
  for (size_t number = 0; number < call.resultCount; ++number) {
    const kred_array &given = call.results[number];
    auto name = [&] { return getName(call.argumentCount + number); };
    kred_array wanted;
    if (Status status = checkLayout(call.argumentCount + number); status.failed())
      return status;
    if (Status status = describeResult(number, wanted); status.failed())
      return status;
    if (given.dtype != wanted.dtype)
      return badCall(name() + " is " + getDtypeName(given.dtype) + ", but must be " +
                     getDtypeName(wanted.dtype));
    if (!std::equal(given.shape, given.shape + given.rank, wanted.shape,
                    wanted.shape + wanted.rank))
      return badValue(name() + " has shape " + describeShape(given.shape, given.rank) +
                      ", but must have " + describeShape(wanted.shape, wanted.rank));
    int64_t dense[KRED_MAX_RANK];
    if (given.strides && layOut(given, dense) > 0)
      for (int axis = 0; axis < given.rank; ++axis)
        if (given.shape[axis] > 1 && given.strides[axis] != dense[axis])
          return badValue(name() + " has strides, but must be dense in row-major order");
    if ((given.on_device != 0) != hasResultsOnDevice())
      return badValue(name() + " and result 0 must both be on the GPU, or both on the host");
    results.push_back(orPlaceholder(given.data));
  }
  return {};
}

Status Operands::findExtent(size_t number, Extent &extent) const {
  const kred_array &array = getArray(number);
  int64_t dense[KRED_MAX_RANK], bytes = layOut(array, dense), element = getDtypeBytes(array.dtype);
  int64_t below = 0, above = array.strides ? element : bytes;
  extent = {0, 0};
  if (bytes == 0)
    return {};
  if (!array.data)
    return isNull("the data of " + getName(number));
  auto address = reinterpret_cast<uintptr_t>(array.data), bits = address;
  for (int axis = 0; array.strides && axis < array.rank; ++axis) {
    int64_t stride = array.shape[axis] == 1 ? 0 : array.strides[axis];
    bits |= stride;
    (stride < 0 ? below : above) +=
        multiply(array.shape[axis] - 1, std::abs(std::max(stride, -kHuge)));
  }
  if ((bits & (element - 1)) != 0)
    return badValue("the address and the strides of " + getName(number) + " must be multiples of " +
                    to_string(element) + " bytes");
  if (below + above >= kHuge || static_cast<uintptr_t>(below) > address)
    return badValue("the shape and the strides of " + getName(number) + " reach past all memory");
  extent = {address - below, address + above};
  return {};
}

Status Operands::checkAddresses(bool all) const {
  size_t count = call.argumentCount + call.resultCount;
  List<Extent> extents(count);
  const kred_options *options = call.options;
  auto start = reinterpret_cast<uintptr_t>(options ? options->workspace : nullptr);
  const Extent workspace{start, start + (start ? options->workspace_bytes : 0)};
  auto meet = [](Extent a, Extent b) { return a.first < b.end && b.first < a.end; };
  for (size_t number = 0; number < count; ++number) {
    bool isResult = number >= call.argumentCount;
    if (!all && (isResult || !signature.arguments[number].holdsRanges()))
      continue;
    if (Status status = findExtent(number, extents[number]); status.failed())
      return status;
    // The host and the GPUs share one space of addresses.
    for (size_t other = 0; isResult && other < number; ++other)
      if (meet(extents[number], extents[other]))
        return badValue(getName(number) + " overlaps " + getName(other));
    if (all && meet(extents[number], workspace))
      return badValue("the workspace overlaps " + getName(number));
  }
  return {};
}

std::string Operands::findOnDevice() const {
  for (size_t number = 0; number < call.argumentCount + call.resultCount; ++number)
    if (getArray(number).on_device)
      return getName(number);
  return {};
}
