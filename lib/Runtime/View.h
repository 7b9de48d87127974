// The buffers of a plan, in memory.

#ifndef KRED_RUNTIME_VIEW_H
#define KRED_RUNTIME_VIEW_H

#include "Memory.h"
#include "Progress.h"
#include "kred/Runtime/Signature.h"

namespace kred {

/// Dense rows for each batch item. The items may lie anywhere.
struct View {
  char *data = nullptr;
  int64_t rows = 0;
  /// In bytes, for each of the call's batch axes; 0 where it is broadcast.
  List<int64_t> strides;

  /// The rows of an item, which is counted in row-major order over `batch`.
  char *getItem(int64_t item, const List<int64_t> &batch) const {
    char *address = data;
    for (size_t axis = batch.size(); item != 0; item /= batch[axis]) {
      --axis;
      address += item % batch[axis] * strides[axis];
    }
    return address;
  }
};

/// Items end to end over `batch`, with no data yet.
View layOutDensely(const List<int64_t> &batch, int64_t rows, int64_t rowBytes);
/// `batch`, with 1 for each axis along which none of the views varies.
List<int64_t> getVaryingBatch(List<int64_t> batch, const List<const View *> &views);

/// The axes of one batch item of an argument: rows, then k, then the width. Absent ones have
/// size 1. A grid's rows are those of one line, and its other axes come before them.
struct ItemLayout {
  /// For a copy: the lines of all items, as the items of a larger batch.
  struct Lines {
    Lines(const ItemLayout &layout, const List<int64_t> &items, const View &source, char *dense);

    List<int64_t> batch;
    View from, to;
  };

  ItemLayout(const Signature::Argument &argument, const Array &array, int floatBytes);

  int64_t getRowBytes() const { return sizes[1] * sizes[2] * elementBytes; }
  bool isDense() const;

  int64_t elementBytes;
  bool holdsRanges;
  int64_t sizes[3] = {1, 1, 1}, strides[3] = {};
  int outerRank = 0;
  const int64_t *outerSizes = nullptr, *outerStrides = nullptr;
};

/// The items of an argument, whose rows may not be dense.
View viewInPlace(const Signature::Argument &argument, const Array &array, const Shapes &shapes);
/// Moves a view to a dense copy of the items that differ.
/// A rehearsal reads only ranges.
Status copyDensely(const ItemLayout &layout, const Shapes &shapes, Workspace &workspace,
                   Progress &progress, View &view);
/// An argument where it lies, or a copy if its rows are not dense.
Status viewArgument(const Signature::Argument &argument, const Array &array, const Shapes &shapes,
                    int floatBytes, Workspace &workspace, Progress &progress, View &view);

} // namespace kred

#endif // KRED_RUNTIME_VIEW_H
