// Stages whose tasks all add to the same results. In a round, a few tasks sweep one block of
// columns, each into an array of its own, and those arrays are then added to the totals in order.
// So the memory does not grow with the pairs, and no bit depends on timing.
//
// Rounds overlap, so that no thread idles at their ends: a task has two arrays, and a round's
// additions are queued among the next one's sweeps. A job waits only for jobs queued before it.

#include "Totals.h"
#include "Waves.h"

#include <utility>

using namespace kred;

namespace {

using Kind = SideOutput::Kind;

class SideWaves {
public:
  SideWaves(const Plan &plan, const BoundStage &bound, const Invocation &call, Progress &progress)
      : plan(plan), bound(bound), list(bound.list), floatBytes(call.floatBytes),
        crew(bound, call.threads, progress),
        blocks(std::max<int64_t>(1, divideUp(list.columns, list.columnsPerBlock))) {}

  Status allocate() {
    for (size_t number = 0; number < bound.sideOutputs.size(); ++number)
      if (Status status = addSide(bound.stage.sideOutputs[number], *bound.sideOutputs[number]);
          status.failed())
        return status;
    termBytes = slotBytes;
    take(termBytes);
    packedOffset = take(bound.getPackedBytes());
    stateOffset = take(bound.getStateBytes());
    pointersOffset = take(static_cast<int64_t>(2 * sides.size() * sizeof(void *)));

    if (list.threads > 1) {
      slots = divideUp(list.size(),
                       divideUp(list.size(), 2 * DenseWorkList::kTasksPerRound * list.threads));
      constexpr int64_t kLeastPerShare = 1 << 17;
      shares = std::clamp<int64_t>(slots * termBytes / kLeastPerShare, 1, list.threads);
    }
    swept = List<std::atomic<int64_t>>(slots);
    Status status = workspace.allocate(multiply(slots, slotBytes), memory);
    return status.failed() ? status : crew.allocate(workspace);
  }

  void run() {
    int64_t rounds = divideUp(list.size(), slots) * blocks, jobs = slots + shares;
    crew.runInOrder((rounds + 1) * jobs, [&](Worker &worker, int64_t number) {
      int64_t round = number / jobs, job = number % jobs, share = job - slots / 2;
      if (share >= 0 && share < shares) {
        if (round > 0)
          addUp(worker, round - 1, share);
      } else if (round < rounds) {
        sweep(worker, round, share < 0 ? job : job - shares);
      }
    });
    for (const Side &side : sides)
      if (side.totals && !Arena::isRehearsal())
        side.totals.store(side.view.data);
  }

private:
  struct Side {
    Kind kind;
    const View &view;
    int64_t width;
    /// In one of a slot's two arrays.
    int64_t termsOffset = 0, targetsOffset = 0;
    Totals totals = {};

    int64_t getSize() const { return multiply(view.rows, width); }
  };

  int64_t take(int64_t bytes) {
    return std::exchange(slotBytes, std::min(kHuge, slotBytes + roundToCacheLine(bytes)));
  }

  Status addSide(SideOutput output, const View &view) {
    int64_t rowBytes = plan.buffers[output.buffer].rowBytes;
    Side &side = sides.emplace_back(Side{output.kind, view, rowBytes / floatBytes});
    if (side.kind == Kind::Pairs)
      return {};
    bool scatters = side.kind == Kind::Scatter;
    int64_t terms = multiply(list.columnsPerBlock, scatters ? list.rowsPerTask : 1);
    side.termsOffset = take(multiply(terms, rowBytes));
    side.targetsOffset = take(scatters ? multiply(terms, sizeof(int64_t)) : 0);
    return side.totals.allocate(workspace, multiply(list.items, side.getSize()), floatBytes);
  }

  /// The last tasks may not fill the slots.
  int64_t getTaskNumber(int64_t round, int64_t slot) const { return round / blocks * slots + slot; }
  char *getTerms(int64_t round, int64_t slot) const {
    return memory + slot * slotBytes + round % 2 * termBytes;
  }

  Span getBlock(int64_t round) const {
    int64_t first = round % blocks * list.columnsPerBlock;
    return {first, std::min(list.columnsPerBlock, list.columns - first)};
  }

  void sweep(Worker &worker, int64_t round, int64_t slot) {
    if (!worker.waitUntil([&] { return swept[slot] == round && added >= (round - 1) * shares; }))
      return;
    if (int64_t number = getTaskNumber(round, slot); number < list.size()) {
      Task task = list[number];
      char *own = memory + slot * slotBytes, *terms = getTerms(round, slot);
      auto **pointers = reinterpret_cast<void **>(own + pointersOffset), **next = pointers;
      for (const Side &side : sides) {
        *next++ = side.kind == Kind::Pairs ? side.view.getItem(task.item, bound.batch)
                                           : terms + side.termsOffset;
        if (side.kind == Kind::Scatter)
          *next++ = terms + side.targetsOffset;
      }
      worker.sweepBlock(task, getBlock(round), own + stateOffset, own + packedOffset, pointers,
                        next - pointers);
      if (round % blocks == blocks - 1)
        worker.finish(task, own + stateOffset);
    }
    ++swept[slot];
  }

  /// The shares divide the columns of a column sum, and take the scatters in turn.
  void addUp(Worker &worker, int64_t round, int64_t share) {
    Span block = getBlock(round);
    int64_t first = block.count * share / shares,
            count = block.count * (share + 1) / shares - first;
    for (int64_t slot = 0; slot < slots && getTaskNumber(round, slot) < list.size(); ++slot) {
      if (!worker.waitUntil([&] { return swept[slot] > round && added >= round * shares; }))
        return;
      Task task = list[getTaskNumber(round, slot)];
      const char *terms = getTerms(round, slot);
      int64_t turn = 0;
      for (const Side &side : sides) {
        int64_t item = task.item * side.getSize();
        if (side.kind == Kind::ColumnSum)
          side.totals.add(item + (block.first + first) * side.width,
                          terms + side.termsOffset + first * side.width * floatBytes,
                          count * side.width);
        else if (side.kind == Kind::Scatter && turn++ % shares == share)
          side.totals.scatter(item, side.view.rows, side.width, terms + side.termsOffset,
                              reinterpret_cast<const int64_t *>(terms + side.targetsOffset),
                              task.rows.count * block.count);
      }
    }
    ++added;
  }

  const Plan &plan;
  const BoundStage &bound;
  const DenseWorkList &list;
  int floatBytes;
  Crew crew;
  Workspace workspace;
  List<Side> sides;

  /// A round has a sweep for each slot, and an addition for each share.
  int64_t blocks, slots = 1, shares = 1;
  /// A slot's memory holds two arrays of terms, then what its task keeps from round to round.
  char *memory = nullptr;
  int64_t slotBytes = 0, termBytes = 0, packedOffset = 0, stateOffset = 0, pointersOffset = 0;
  /// The rounds that each slot has swept, and the additions done in all.
  List<std::atomic<int64_t>> swept;
  std::atomic<int64_t> added = 0;
};

} // namespace

Status kred::runStageWithSides(const Plan &plan, const BoundStage &bound, const Invocation &call,
                               Progress &progress) {
  SideWaves waves(plan, bound, call, progress);
  Status status = waves.allocate();
  if (!status.failed())
    waves.run();
  return status;
}
