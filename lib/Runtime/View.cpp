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
  if (argument.axis != Signature::kNoAxis)
    read(0);
}

bool ItemLayout::isDense() const {
  const int64_t dense[] = {getRowBytes(), sizes[2] * elementBytes, elementBytes};
  for (int axis = 0; axis < 3; ++axis)
    if (sizes[axis] > 1 && strides[axis] != dense[axis])
      return false;
  return true;
}

template <size_t Bytes>
static void copyRows(const ItemLayout &layout, char *to, const char *from, int64_t rows) {
  const auto &[elementBytes, holdsRanges, sizes, strides] = layout;
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t slot = 0; slot < sizes[1]; ++slot)
      for (int64_t feature = 0; feature < sizes[2]; ++feature, to += Bytes)
        std::memcpy(to, from + row * strides[0] + slot * strides[1] + feature * strides[2], Bytes);
}

View kred::viewInPlace(const Signature::Argument &argument, const Array &array,
                       const Shapes &shapes) {
  // No stage writes to an argument.
  View view{const_cast<char *>(static_cast<const char *>(array.data)),
            shapes.getRows(argument.axis), List<int64_t>(shapes.batch.size())};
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
  for (int64_t item = 0, items = reads ? multiplyAll(batch) : 0; item < items; ++item) {
    for (int64_t row = 0; row < view.rows; row += rowsAtOnce) {
      int64_t rows = std::min(rowsAtOnce, view.rows - row);
      char *to = copy.getItem(item, batch) + row * rowBytes;
      const char *from = view.getItem(item, batch) + row * layout.strides[0];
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
