// What a kernel takes and gives, and the check of a call's shapes against it.

#ifndef KRED_RUNTIME_SIGNATURE_H
#define KRED_RUNTIME_SIGNATURE_H

#include "kred/Runtime/Arena.h"
#include "kred/Runtime/Plan.h"
#include "kred/Runtime/Status.h"
#include "kred/Runtime/Target.h"

#include <optional>

namespace kred {

using Array = kred_private_array;

/// Every array is (batch..., axes..., trailing...). Batch axes broadcast. Its rows are all the
/// positions along its axes, of which a parameter has none, a point cloud one, and a grid several.
struct Signature {
  using Axes = std::vector<int64_t>;

  static constexpr int64_t kDynamic = -1;

  struct Argument {
    std::string name;
    std::string role;
    bool isIndex;
    Axes axes;
    /// The width, or k and the width.
    std::vector<int64_t> trailing;

    bool holdsRanges() const { return isIndex && role == "ranges"; }
  };
  struct Result {
    std::string name;
    bool isIndex;
    Axes axes;
    std::vector<int64_t> trailing;
    /// If not negative, the argument whose shape it has. It is summed over the other batch axes.
    int64_t like;
    bool isSaved;
  };
  struct Reduction {
    std::string name;
    Axes rowAxes, columnAxes;
    /// The columns that it needs: k, or 1 for an index that the caller gets.
    int64_t leastColumns;
    bool takesK, hasIndex;
    /// Of the operands along the columns.
    int64_t widest;
    /// Whether the schedule applies to its sweep, and whether transposing does.
    bool isScheduled, isTwoSided;
    /// Only a kernel that is compiled on demand does.
    bool mayPrune = false;
  };

  /// The size of each axis, or kDynamic. Arrays that share an axis have the same length along it.
  std::vector<int64_t> axes;
  std::vector<Argument> arguments;
  std::vector<Result> results;
  std::vector<Reduction> reductions;
};

/// The sizes in one call.
struct Shapes {
  List<int64_t> batch;
  List<int64_t> axes;

  int64_t getRows(const Signature::Axes &own) const;
  List<int64_t> getShape(const Signature::Result &result, const Array *arguments) const;
  int64_t getSize(const Signature::Result &result, const Array *arguments) const;
};

/// As Python prints a tuple.
std::string describeShape(const int64_t *shape, int rank);

/// The number of an argument's axes that are batch axes.
int getBatchRank(const Signature::Argument &argument, const Array &array);

Status checkCall(const Signature &signature, const Array *arguments, size_t count, int floatBytes,
                 Shapes &shapes);
/// For a caller that is about to allocate them.
Status checkResultsFit(const Signature &signature, const Shapes &shapes, const Array *arguments,
                       int floatBytes);

/// The schedule that wastes the fewest lanes, counting what it costs to merge them.
Schedule chooseSchedule(const Signature &signature, const Shapes &shapes, const Target &target,
                        int floatBytes);
/// Whether the sweeps that keep both sides should put j in the lanes, because it is far longer, or
/// the columns schedule is forced.
bool shouldTranspose(const Signature &signature, const Shapes &shapes,
                     std::optional<Schedule> forced);
/// Whether a column's number may not fit in an integer of the floats' size.
bool needsWideIndices(const Signature &signature, const Shapes &shapes, int floatBytes);

} // namespace kred

#endif // KRED_RUNTIME_SIGNATURE_H
