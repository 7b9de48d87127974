// One thread's part in a pruned stage on a CPU: it sweeps the leaves that a search finds.

#ifndef KRED_RUNTIME_PRUNING_WALKER_H
#define KRED_RUNTIME_PRUNING_WALKER_H

#include "Search.h"

#include <optional>

namespace kred {

template <typename Float> class Walker {
public:
  static int64_t countRows(const Stage &sweep) { return std::max(kLeaf, sweep.groupLanes()); }

  Walker(const PrunedItem &item, const Side<Float> &rows, const Side<Float> &columns,
         Progress &progress, bool isCaller)
      : item(item), rows(rows), columns(columns), progress(progress), isCaller(isCaller),
        capacity(countRows(item.sweep)), search(item, rows, columns, progress),
        sweeper(item.sweep, capacity) {
    if (item.probe)
      prober.emplace(*item.probe,
                     divideUp(capacity, item.probe->groupLanes()) * item.probe->groupLanes());
  }

  Status allocate(Workspace &workspace) {
    for (Status status : {search.allocate(workspace), sweeper.allocate(workspace),
                          prober ? prober->allocate(workspace) : Status(),
                          allocateItems(workspace, capacity * item.sweep.channels, totals)})
      if (status.failed())
        return status;
    for (size_t at = 0; at < item.inputs.size(); ++at) {
      const PrunedItem::Input &input = item.inputs[at];
      sweeper.input(at) = input.role == Pruning::Shared
                              ? static_cast<void *>(input.data)
                              : (input.role == Pruning::OfRows ? rows : columns).inputs[at];
      if (prober)
        prober->input(at) = sweeper.input(at);
    }
    sweeper.order() = const_cast<uint32_t *>(columns.order);
    return {};
  }

  /// Leaves the rows' state ready for `finish`.
  void sweep(int64_t first, int64_t count) {
    start(first, count);
    if (item.sweep.rule == Pruning::Compare) {
      search.visitBestFirst([&](int64_t leaf) {
        sweepLeaves(sweeper, leaf, 1);
        readThresholds();
        return true;
      });
      return;
    }
    if (prober) {
      search.visitNearest(kProbedLeaves, [&](int64_t leaf) { sweepLeaves(*prober, leaf, 1); });
      readScales(*prober);
    }
    search.visitInOrder([&](int64_t leaf) { extendRun(leaf); });
    extendRun(-1);
  }

  /// The share of the leaves that one row needs, once it has seen them all.
  double measureShare(int64_t row) {
    start(row, 1);
    if (item.sweep.rule == Pruning::Compare) {
      sweeper.sweep(0, columns.count);
      readThresholds();
    } else if (prober) {
      prober->sweep(0, columns.count);
      readScales(*prober);
    }
    return search.measureShare();
  }

  Caller &getSweeper() { return sweeper; }

  /// The pairs so far.
  int64_t pairs = 0;

private:
  void start(int64_t first, int64_t count) {
    rowCount = count;
    search.start(first, count);
    for (Caller *caller : {&sweeper, prober ? &*prober : nullptr}) {
      if (caller) {
        caller->pack(first, count);
        caller->init();
      }
    }
  }

  void readThresholds() {
    sweeper.output(0) = search.limits;
    sweeper.output(1) = &search.lastColumn;
    sweeper.findLimits();
  }

  void readScales(Caller &probe) {
    probe.output(0) = totals;
    probe.finish(rowCount);
    search.readScales(totals, rowCount);
  }

  /// Adjacent leaves share a call.
  void extendRun(int64_t leaf) {
    if (runLeaves > 0 && (leaf != runStart + runLeaves || runLeaves == Search<Float>::kFan))
      sweepLeaves(sweeper, runStart, std::exchange(runLeaves, 0));
    if (leaf >= 0 && runLeaves++ == 0)
      runStart = leaf;
  }

  void sweepLeaves(Caller &caller, int64_t first, int64_t count) {
    int64_t steps = std::min(count * kLeaf, columns.count - first * kLeaf);
    caller.sweep(first * kLeaf, steps);
    pairs += steps * rowCount;
    unpolled += steps * item.sweep.pairCost;
    if (isCaller && unpolled > Progress::kBetweenReports) {
      unpolled = 0;
      progress.poll();
    }
  }

  const PrunedItem &item;
  const Side<Float> &rows, &columns;
  Progress &progress;
  bool isCaller;
  int64_t capacity;
  Search<Float> search;
  Caller sweeper;
  std::optional<Caller> prober;

  int64_t rowCount = 0, runStart = 0, runLeaves = 0, unpolled = 0;
  Float *totals = nullptr;
};

} // namespace kred

#endif // KRED_RUNTIME_PRUNING_WALKER_H
