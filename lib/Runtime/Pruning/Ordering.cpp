#include "Ordering.h"

#include <cfloat>
#include <cstring>

using namespace kred;

namespace {

/// Unsigned integers in the order of the floats. NaN counts as the greatest.
uint32_t encode(double number) {
  auto limited =
      static_cast<float>(number < FLT_MAX ? std::max<double>(number, -FLT_MAX) : FLT_MAX);
  uint32_t bits = 0;
  std::memcpy(&bits, &limited, sizeof bits);
  return bits >> 31 != 0 ? ~bits : bits | 1U << 31;
}

double decode(uint32_t key) {
  uint32_t bits = key >> 31 != 0 ? key ^ 1U << 31 : ~key;
  float number = 0;
  std::memcpy(&number, &bits, sizeof bits);
  return number;
}

template <int Axes> struct Point {
  /// No two are equal, so duplicates split as evenly as anything, and by their numbers.
  uint64_t getKey(int axis) const { return uint64_t{keys[axis]} << 32 | number; }

  uint32_t keys[Axes], number;
};

template <int Axes> class Tree {
public:
  using Own = Point<Axes>;

  explicit Tree(Own *points) : points(points) {}

  /// The left part takes the greatest power of two that leaves something.
  static int64_t findMiddle(int64_t first, int64_t end) {
    int64_t left = kLeaf;
    while (2 * left < end - first)
      left *= 2;
    return first + left;
  }

  void split(int64_t first, int64_t end) const {
    if (end - first > kLeaf)
      select(first, findMiddle(first, end), end, findWidest(first, end));
  }

  void build(int64_t first, int64_t end, uint32_t *order) const {
    if (end - first > kLeaf) {
      split(first, end);
      build(first, findMiddle(first, end), order);
      return build(findMiddle(first, end), end, order);
    }
    // Counting has no branch to mispredict.
    int32_t numbers[kLeaf];
    for (int64_t at = 0; at < kLeaf; ++at)
      numbers[at] = first + at < end ? static_cast<int32_t>(points[first + at].number) : INT32_MAX;
    for (int64_t at = 0; at < end - first; ++at) {
      int32_t rank = 0;
      for (int32_t other : numbers)
        rank += other < numbers[at] ? 1 : 0;
      order[first + rank] = numbers[at];
    }
  }

private:
  int findWidest(int64_t first, int64_t end) const {
    constexpr int64_t kSample = 32;
    Own low = points[first], high = low;
    for (int64_t at = first, step = (end - first) / kSample; at < end; at += step) {
      for (int axis = 0; axis < Axes; ++axis) {
        low.keys[axis] = std::min(low.keys[axis], points[at].keys[axis]);
        high.keys[axis] = std::max(high.keys[axis], points[at].keys[axis]);
      }
    }
    auto measure = [&](int axis) { return decode(high.keys[axis]) - decode(low.keys[axis]); };
    int widest = 0;
    for (int axis = 1; axis < Axes; ++axis)
      widest = measure(axis) > measure(widest) ? axis : widest;
    return widest;
  }

  /// Puts the least keys before `middle`, by partitions that do not branch on them.
  void select(int64_t first, int64_t middle, int64_t end, int axis) const {
    constexpr int kMostRounds = 64, kSample = 63;
    for (int round = 0; first < middle && middle < end; ++round) {
      int64_t count = end - first;
      if (round == kMostRounds)
        return std::nth_element(
            points + first, points + middle, points + end,
            [&](const Own &a, const Own &b) { return a.getKey(axis) < b.getKey(axis); });
      auto key = [&](int64_t at) { return points[at].getKey(axis); };
      uint64_t a = key(first), b = key(first + count / 2), c = key(end - 1);
      uint64_t pivot =
          count == 2 ? std::max(a, c) : std::max(std::min(a, b), std::min(std::max(a, b), c));
      if (count > int64_t{32} * kSample) {
        uint64_t sample[kSample];
        for (int at = 0; at < kSample; ++at)
          sample[at] = key(first + count / kSample * at);
        uint64_t *own =
            sample + std::clamp<int64_t>((middle - first) * kSample / count, 1, kSample - 1);
        std::nth_element(sample, own, sample + kSample);
        pivot = *own;
      }
      Own *next = points + first;
      for (Own *point = next; point < points + end; ++point) {
        Own own = *point;
        bool isLess = point->getKey(axis) < pivot;
        *point = *next;
        *next = own;
        next += isLess ? 1 : 0;
      }
      (next - points <= middle ? first : end) = next - points;
    }
  }

  Own *points;
};

struct Remembered {
  uint64_t hash;
  Order order;
};

/// The latest come first. Any order gives right results, so a collision of hashes costs only time.
std::vector<Remembered> &getRemembered() {
  static thread_local std::vector<Remembered> remembered;
  return remembered;
}

template <int Axes, typename Float>
Status orderAs(const List<Coordinates> &arrays, int64_t count, const Parallel &parallel,
               Order &order) {
  Workspace workspace;
  char *memory = nullptr;
  if (Status status = workspace.allocate(multiply(count, sizeof(Point<Axes>)), memory);
      status.failed())
    return status;
  auto *points = reinterpret_cast<Point<Axes> *>(memory);
  uint64_t hash = count;
  for (int64_t number = 0; number < count; ++number) {
    Point<Axes> point{};
    uint32_t *key = point.keys;
    uint64_t own = 0;
    for (auto [data, width] : arrays)
      for (int64_t c = 0; c < width; ++c)
        own = own * 1'000'003 +
              (*key++ = encode(reinterpret_cast<const Float *>(data)[number * width + c]));
    point.number = static_cast<uint32_t>(number);
    points[number] = point;
    hash = ((hash ^ hash >> 29) + own) * 0x9e3779b97f4a7c15;
  }

  constexpr size_t kMostRemembered = 4;
  std::vector<Remembered> &remembered = getRemembered();
  auto found = std::find_if(remembered.begin(), remembered.end(), [&](const Remembered &own) {
    return own.hash == hash && static_cast<int64_t>(own.order->size()) == count;
  });
  if (found != remembered.end()) {
    std::rotate(remembered.begin(), found, found + 1);
    order = remembered[0].order;
    return {};
  }

  auto numbers = std::make_shared<std::vector<uint32_t>>(count);
  Tree<Axes> tree(points);
  // Level by level while subtrees are large, and then one subtree to a task.
  constexpr int64_t kTask = 1 << 14;
  int64_t size = kTask;
  while (size < count)
    size *= 2;
  for (; size > kTask; size /= 2)
    parallel.forEach(count, size, [&](int, int64_t first, int64_t end) {
      if (end - first > size / 2)
        tree.split(first, end);
    });
  parallel.forEach(count, kTask, [&](int, int64_t first, int64_t end) {
    tree.build(first, end, numbers->data());
  });
  if (parallel.progress.isStopped())
    return interrupted();
  order = std::move(numbers);
  remembered.insert(remembered.begin(), {hash, order});
  remembered.resize(std::min(remembered.size(), kMostRemembered));
  return {};
}

} // namespace

Status kred::orderPoints(const List<Coordinates> &arrays, int64_t count, int floatBytes,
                         const Parallel &parallel, Order &order) {
  int64_t axes = 0;
  for (const Coordinates &array : arrays)
    axes += array.width;
  constexpr int kFew = 3, kMany = Pruning::kMostCoordinates;
  auto *function = floatBytes == 4
                       ? (axes <= kFew ? orderAs<kFew, float> : orderAs<kMany, float>)
                       : (axes <= kFew ? orderAs<kFew, double> : orderAs<kMany, double>);
  return function(arrays, count, parallel, order);
}
