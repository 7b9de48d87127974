#include "kred/Runtime/Signature.h"

#include "Memory.h"

#include <algorithm>

using namespace kred;
using std::to_string;

namespace {

std::string quote(const Signature &signature, size_t argument) {
  const std::string &name = signature.arguments[argument].name;
  return name.empty() ? "argument " + to_string(argument) : "'" + name + "'";
}

Status checkCount(const Signature &signature, size_t count) {
  size_t expected = signature.arguments.size();
  if (count == expected)
    return {};
  std::string names;
  for (size_t argument = 0; argument < expected; ++argument)
    names += (argument == 0 ? " (" : ", ") + quote(signature, argument) +
             (argument + 1 == expected ? ")" : "");
  return {KRED_PRIVATE_BAD_CALL, "the kernel takes " + to_string(expected) +
                                     (expected == 1 ? " argument" : " arguments") + names +
                                     ", but was given " + to_string(count)};
}

Status checkWidth(const Signature &signature, size_t number, const Array &array) {
  const Signature::Argument &argument = signature.arguments[number];
  if (argument.isIndex != (array.is_index != 0))
    return {KRED_PRIVATE_BAD_CALL, quote(signature, number) + " must hold " +
                                       (argument.isIndex ? "int64 indices" : "floats")};
  auto rank = static_cast<int>(argument.axes.size());
  bool hasRows = rank > 0;
  const std::vector<int64_t> &trailing = argument.trailing;
  auto axes = static_cast<int>(trailing.size());
  if (array.rank == 0 ? !hasRows && axes == 1 && trailing[0] == 1
                      : array.rank >= axes + rank &&
                            std::equal(trailing.begin(), trailing.end(),
                                       array.shape + array.rank - axes, std::equal_to()))
    return {};
  if (argument.holdsRanges())
    return badValue("ranges has shape " + describeShape(array.shape, array.rank) +
                    ", but must be (..., blocks, 4)");
  std::string expected = "(...";
  if (hasRows)
    expected += rank == 1 ? ", rows" : ", " + to_string(rank) + " axes";
  for (int64_t size : trailing)
    expected += ", " + to_string(size);
  return badValue(quote(signature, number) + " has shape " +
                  describeShape(array.shape, array.rank) + ", but it is " +
                  (hasRows ? "indexed by " + argument.role : "a parameter") + " with width " +
                  to_string(trailing.back()) + ", so its shape must be " + expected + ")");
}

Status checkAxis(const Signature &signature, size_t number, size_t position, int64_t length,
                 Shapes &shapes) {
  const Signature::Argument &argument = signature.arguments[number];
  int64_t axis = argument.axes[position], &known = shapes.axes[axis];
  if (known == Signature::kDynamic)
    known = length;
  if (known == length)
    return {};
  std::string own = quote(signature, number) + " has " + to_string(length);
  if (argument.axes.size() > 1)
    own += " points along axis " + to_string(position) + " of its grid, but ";
  else
    own += length == 1 ? " row, but " : " rows, but ";
  if (signature.axes[axis] != Signature::kDynamic)
    return badValue(own + "the kernel is written for " + to_string(known));
  auto hasAxis = [&](const Signature::Axes &axes) {
    return std::find(axes.begin(), axes.end(), axis) != axes.end();
  };
  size_t first = 0;
  while (!hasAxis(signature.arguments[first].axes))
    ++first;
  return badValue(own + quote(signature, first) + " has " + to_string(known) +
                  "; both are indexed by " + argument.role);
}

Status checkRows(const Signature &signature, const Array *arrays, size_t number, Shapes &shapes) {
  const Signature::Argument &argument = signature.arguments[number];
  int first = getBatchRank(argument, arrays[number]);
  for (size_t position = 0; position < argument.axes.size(); ++position)
    if (Status status =
            checkAxis(signature, number, position, arrays[number].shape[first + position], shapes);
        status.failed())
      return status;
  return {};
}

Status broadcastBatch(const Signature &signature, const Array *arrays, size_t number,
                      Shapes &shapes) {
  auto rankOf = [&](size_t argument) {
    return getBatchRank(signature.arguments[argument], arrays[argument]);
  };
  auto sizeOf = [&](size_t argument, int fromEnd) {
    return fromEnd > rankOf(argument) ? 1 : arrays[argument].shape[rankOf(argument) - fromEnd];
  };
  auto describe = [&](size_t argument) {
    return quote(signature, argument) + ", " +
           describeShape(arrays[argument].shape, rankOf(argument));
  };
  int rank = rankOf(number);
  if (rank == 0)
    return {};
  size_t ownAxes = 3;
  for (const Signature::Result &result : signature.results)
    ownAxes = std::max(ownAxes, result.axes.size() + result.trailing.size());
  if (int most = KRED_PRIVATE_MAX_RANK - static_cast<int>(ownAxes); rank > most)
    return badValue(quote(signature, number) + " is past the limit of " + to_string(most) +
                    " batch axes");
  if (static_cast<size_t>(rank) > shapes.batch.size())
    shapes.batch.insert(shapes.batch.begin(), rank - shapes.batch.size(), 1);
  for (int fromEnd = 1; fromEnd <= rank; ++fromEnd) {
    int64_t &known = shapes.batch.end()[-fromEnd], size = sizeOf(number, fromEnd);
    if (known == 1)
      known = size;
    if (size == 1 || size == known)
      continue;
    size_t other = 0;
    while (sizeOf(other, fromEnd) != known)
      ++other;
    return badValue("the batch axes of " + describe(number) + ", do not broadcast with those of " +
                    describe(other));
  }
  return {};
}

Status checkColumns(const Signature::Reduction &reduction, const Shapes &shapes) {
  int64_t columns = shapes.getRows(reduction.columnAxes);
  if (columns >= reduction.leastColumns)
    return {};
  if (reduction.takesK)
    return badValue("K = " + to_string(reduction.leastColumns) + " is more than the " +
                    to_string(columns) + " points that " + reduction.name + " reduces over");
  if (multiplyAll(shapes.batch, shapes.getRows(reduction.rowAxes)) == 0)
    return {};
  return badValue(reduction.name + " reduces over an empty axis, so there is no index to give");
}

int64_t countResultBytes(const Signature &signature, const Shapes &shapes, const Array *arguments,
                         int floatBytes) {
  int64_t bytes = 0;
  for (const Signature::Result &result : signature.results)
    bytes = std::min(kHuge, bytes + multiply(shapes.getSize(result, arguments),
                                             result.isIndex ? 8 : floatBytes));
  return bytes;
}

} // namespace

std::string kred::describeShape(const int64_t *shape, int rank) {
  std::string text = "(";
  for (int axis = 0; axis < rank; ++axis)
    text += (axis == 0 ? "" : ", ") + to_string(shape[axis]);
  return text + (rank == 1 ? ",)" : ")");
}

int64_t Shapes::getRows(const Signature::Axes &own) const {
  int64_t rows = 1;
  for (int64_t axis : own)
    rows = multiply(rows, axes[axis]);
  return rows;
}

List<int64_t> Shapes::getShape(const Signature::Result &result, const Array *arguments) const {
  if (result.like >= 0)
    return {arguments[result.like].shape,
            arguments[result.like].shape + arguments[result.like].rank};
  List<int64_t> shape;
  shape.reserve(batch.size() + result.axes.size() + result.trailing.size());
  shape = batch;
  for (int64_t axis : result.axes)
    shape.push_back(axes[axis]);
  shape.insert(shape.end(), result.trailing.begin(), result.trailing.end());
  return shape;
}

int64_t Shapes::getSize(const Signature::Result &result, const Array *arguments) const {
  if (result.like >= 0)
    return multiplyAll(getShape(result, arguments));
  return multiplyAll(batch, multiplyAll(result.trailing, getRows(result.axes)));
}

int kred::getBatchRank(const Signature::Argument &argument, const Array &array) {
  return std::max(0,
                  array.rank - static_cast<int>(argument.axes.size() + argument.trailing.size()));
}

Status kred::checkCall(const Signature &signature, const Array *arguments, size_t count,
                       int floatBytes, Shapes &shapes) {
  Status status = checkCount(signature, count);
  auto passes = [&](Status next) {
    if (next.failed())
      status = std::move(next);
    return !status.failed();
  };
  shapes.axes.assign(signature.axes.begin(), signature.axes.end());
  for (size_t number = 0; number < count && !status.failed(); ++number)
    if (passes(checkWidth(signature, number, arguments[number])) &&
        passes(checkRows(signature, arguments, number, shapes)))
      passes(broadcastBatch(signature, arguments, number, shapes));
  if (status.failed())
    return status;

  for (const Signature::Reduction &reduction : signature.reductions)
    if (!passes(checkColumns(reduction, shapes)))
      return status;
  if (countResultBytes(signature, shapes, arguments, floatBytes) < kHuge)
    return {};
  return checkResultsFit(signature, shapes, arguments, floatBytes);
}

Status kred::checkResultsFit(const Signature &signature, const Shapes &shapes,
                             const Array *arguments, int floatBytes) {
  return checkFitsInMemory(countResultBytes(signature, shapes, arguments, floatBytes),
                           "the result");
}

Schedule kred::chooseSchedule(const Signature &signature, const Shapes &shapes,
                              const Target &target, int floatBytes) {
  // Costs are in steps of a sweep, each of which fills a group of lanes.
  int64_t lanes = target.vectorBytes / floatBytes * kParts;
  auto real = [](int64_t number) { return static_cast<double>(number); };
  double byRows = 0, byColumns = 0;
  for (const Signature::Reduction &reduction : signature.reductions) {
    if (!reduction.isScheduled)
      continue;
    int64_t rows = shapes.getRows(reduction.rowAxes),
            columns = shapes.getRows(reduction.columnAxes);
    double k = reduction.takesK ? real(reduction.leastColumns) : 0;
    double packing = reduction.widest <= kMaxShuffledWidth ? 3 : real(lanes) * 2 / 3;
    double merging = real(lanes) * (12 + 3 * real(rows)) * (1 + k * k / 8);
    byRows += real(divideUp(rows, lanes)) * real(columns);
    byColumns += (real(rows) + packing) * real(divideUp(columns, lanes)) + merging;
  }
  // A small gain is not worth compiling a second variant.
  constexpr double kLeastGain = 1.15;
  return byColumns * kLeastGain < byRows ? Schedule::Columns : Schedule::Rows;
}

bool kred::shouldTranspose(const Signature &signature, const Shapes &shapes,
                           std::optional<Schedule> forced) {
  // Many rows fill the lanes and the threads, and hide the cost of adding up each column's lanes.
  constexpr int64_t kManyRows = 2048, kFewPairs = 1 << 16;
  return std::any_of(
      signature.reductions.begin(), signature.reductions.end(), [&](const auto &reduction) {
        int64_t rows = shapes.getRows(reduction.rowAxes),
                columns = shapes.getRows(reduction.columnAxes);
        bool gains = rows < kManyRows && columns > 4 * rows &&
                     multiplyAll(shapes.batch, multiply(rows + 32, columns)) > kFewPairs;
        return reduction.isTwoSided && (forced ? forced == Schedule::Columns : gains);
      });
}

bool kred::needsWideIndices(const Signature &signature, const Shapes &shapes, int floatBytes) {
  // The padding lanes of the last group count past the end.
  constexpr int64_t kMostNarrow = INT32_MAX - 1024;
  return floatBytes == 4 && std::any_of(signature.reductions.begin(), signature.reductions.end(),
                                        [&](const auto &reduction) {
                                          return (reduction.takesK || reduction.hasIndex) &&
                                                 shapes.getRows(reduction.columnAxes) > kMostNarrow;
                                        });
}
