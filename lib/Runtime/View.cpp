#include "View.h"

#include <algorithm>
#include <cstring>

using namespace kred;

View kred::layOutDensely(const List<int64_t> &batch, int64_t rows, int64_t rowBytes) {
  View view{nullptr, rows, List<int64_t>(batch.size())};
  int64_t stride = multiply(rows, rowBytes);
  for (size_t axis = batch.size(); axis-- > 0; stride = multiply(stride, batch[axis]))
    view.strides[axis] = batch[axis] == 1 ? 0 : stride;
  return view;
}

List<int64_t> kred::getVaryingBatch(List<int64_t> batch, const List<const View *> &views) {
  for (size_t axis = 0; axis < batch.size(); ++axis)
    if (std::all_of(views.begin(), views.end(),
                    [&](const View *view) { return view->strides[axis] == 0; }))
      batch[axis] = 1;
  return batch;
}

ItemLayout::ItemLayout(const Signature::Argument &argument, const Array &array, int floatBytes)
    : elementBytes(argument.isIndex ? 8 : floatBytes), holdsRanges(argument.holdsRanges()) {
  int axis = array.rank;
  auto read = [&](int own) {
    --axis;
    sizes[own] = array.shape[axis];
    strides[own] = array.strides[axis];
  };
  if (axis > 0)
    read(2);
  if (argument.trailing.size() == 2)
    read(1);
  if (argument.axes.empty())
    return;
  read(0);
  outerRank = static_cast<int>(argument.axes.size()) - 1;
  outerSizes = array.shape + axis - outerRank;
  outerStrides = array.strides + axis - outerRank;
}

ItemLayout::Lines::Lines(const ItemLayout &layout, const List<int64_t> &items, const View &source,
                         char *dense)
    : batch(items), from(source) {
  batch.insert(batch.end(), layout.outerSizes, layout.outerSizes + layout.outerRank);
  from.strides.insert(from.strides.end(), layout.outerStrides,
                      layout.outerStrides + layout.outerRank);
  to = layOutDensely(batch, layout.sizes[0], layout.getRowBytes());
  to.data = dense;
}

bool ItemLayout::isDense() const {
  if (getRowBytes() == 0)
    return true;
  int64_t below = multiply(sizes[0], getRowBytes());
  for (int axis = outerRank - 1; axis >= 0; below = multiply(below, outerSizes[axis--]))
    if (outerSizes[axis] > 1 && outerStrides[axis] != below)
      return false;
  const int64_t dense[] = {getRowBytes(), sizes[2] * elementBytes, elementBytes};
  for (int axis = 0; axis < 3; ++axis)
    if (sizes[axis] > 1 && strides[axis] != dense[axis])
      return false;
  return true;
}

template <size_t Bytes>
static void copyRows(const ItemLayout &layout, char *to, const char *from, int64_t rows) {
  const int64_t *sizes = layout.sizes, *strides = layout.strides;
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t slot = 0; slot < sizes[1]; ++slot)
      for (int64_t feature = 0; feature < sizes[2]; ++feature, to += Bytes)
        std::memcpy(to, from + row * strides[0] + slot * strides[1] + feature * strides[2], Bytes);
}

View kred::viewInPlace(const Signature::Argument &argument, const Array &array,
                       const Shapes &shapes) {
  // No stage writes to an argument.
  View view{const_cast<char *>(static_cast<const char *>(array.data)),
            shapes.getRows(argument.axes), List<int64_t>(shapes.batch.size())};
  for (int rank = getBatchRank(argument, array), axis = 0; axis < rank; ++axis)
    view.strides.end()[axis - rank] = array.shape[axis] == 1 ? 0 : array.strides[axis];
  return view;
}

Status kred::viewArgument(const Signature::Argument &argument, const Array &array,
                          const Shapes &shapes, int floatBytes, Workspace &workspace,
                          Progress &progress, View &view) {
  view = viewInPlace(argument, array, shapes);
  const ItemLayout layout(argument, array, floatBytes);
  if (layout.isDense() || multiplyAll(shapes.batch) == 0)
    return {};
  return copyDensely(layout, shapes, workspace, progress, view);
}

Status kred::copyDensely(const ItemLayout &layout, const Shapes &shapes, Workspace &workspace,
                         Progress &progress, View &view) {
  int64_t rowBytes = layout.getRowBytes();
  List<int64_t> batch = getVaryingBatch(shapes.batch, {&view});
  View copy = layOutDensely(batch, view.rows, rowBytes);
  if (Status status =
          workspace.allocate(multiplyAll(batch, multiply(view.rows, rowBytes)), copy.data);
      status.failed())
    return status;
  constexpr int64_t kBytesBetweenPolls = 1 << 20;
  int64_t rowsAtOnce = divideUp(kBytesBetweenPolls, rowBytes), copied = 0;
  bool reads = view.rows > 0 && (layout.holdsRanges || !Arena::isRehearsal());
  const ItemLayout::Lines lines(layout, batch, view, copy.data);
  for (int64_t line = 0, count = reads ? multiplyAll(lines.batch) : 0; line < count; ++line) {
    for (int64_t row = 0; row < layout.sizes[0]; row += rowsAtOnce) {
      int64_t rows = std::min(rowsAtOnce, layout.sizes[0] - row);
      char *to = lines.to.getItem(line, lines.batch) + row * rowBytes;
      const char *from = lines.from.getItem(line, lines.batch) + row * layout.strides[0];
      layout.elementBytes == 4 ? copyRows<4>(layout, to, from, rows)
                               : copyRows<8>(layout, to, from, rows);
      copied += rows;
      if (copied >= rowsAtOnce) {
        copied = 0;
        progress.poll();
      }
      if (progress.isStopped())
        return interrupted();
    }
  }
  view = std::move(copy);
  return {};
}
