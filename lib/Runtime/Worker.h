// One thread's part in a stage: it calls the generated functions on tasks.

#ifndef KRED_RUNTIME_WORKER_H
#define KRED_RUNTIME_WORKER_H

#include "Progress.h"
#include "SparseWorkList.h"

#include <optional>
#include <thread>

namespace kred {

/// A stage, bound to its buffers.
struct BoundStage {
  const Stage &stage;
  List<const View *> inputs, outputs, sideOutputs;
  List<int64_t> batch;
  DenseWorkList list;
  /// With ranges, it has the tasks, and `list` only their sizes.
  std::optional<SparseWorkList> sparse = std::nullopt;

  /// The vectors of a task's state, which has rows in its lanes whatever the schedule.
  int64_t getStateVectors() const { return divideUp(list.rowsPerTask, stage.lanes); }
  int64_t getPackedBytes() const {
    return multiply(stage.packedBytes,
                    stage.schedule == Schedule::Rows ? list.rowsPerTask : list.columnsPerBlock);
  }
  int64_t getStateBytes() const { return getStateBytes(getStateVectors()); }
  int64_t getStateBytes(int64_t vectors) const {
    return multiply(vectors * stage.lanes, stage.laneStateBytes());
  }
};

class Worker {
public:
  /// Offsets into the worker's memory.
  struct Layout {
    explicit Layout(const BoundStage &bound);

    int64_t packed, scratch, state, laneStates, oneLane, arguments, numbers, bytes;
  };

  Worker(const BoundStage &bound, const Layout &layout, char *memory, Progress &progress,
         bool isCaller);
  Worker(const Worker &) = delete;
  Worker &operator=(const Worker &) = delete;
  ~Worker() { progress.add(unreported); }

  /// Memory for the state of a task that nothing needs to merge.
  char *getOwnState() const { return memory + layout.state; }

  // These leave the state unfinished once progress is stopped.
  void sweep(const Task &task, char *state);
  /// The part of `sweep` for one block, in the rows schedule. The first block starts the state and
  /// packs the rows. `sides` are the arrays of the side outputs.
  void sweepBlock(const Task &task, Span columns, char *state, char *packed, void *const *sides,
                  size_t sideCount);
  void sweep(int64_t item, const SparseTask &task, char *state);
  void merge(const Task &task, char *state, char *other);
  void finish(const Task &task, char *state);

  /// Waits for another worker. Returns false once progress is stopped.
  template <typename Condition> bool waitUntil(Condition holds) {
    constexpr int kSpins = 200;
    for (int turn = 0; !holds() && !progress.isStopped(); turn = std::min(turn + 1, kSpins)) {
      if (turn < kSpins) {
        _mm_pause();
        continue;
      }
      std::this_thread::yield();
      if (isCaller)
        progress.poll();
    }
    return !progress.isStopped();
  }

private:
  /// The fields of a state lie end to end, each with room for `capacity` vectors.
  struct State {
    char *data;
    int64_t capacity;
  };

  State taskState(char *data) const { return {data, bound.getStateVectors()}; }
  int64_t countVectors(const Task &task) const { return divideUp(task.rows.count, stage.lanes); }
  void **putFields(void **next, State state, int64_t firstVector = 0) const;
  /// Has the next sweeps start there in the state and in the packed rows. Returns the place after
  /// them.
  void **pointAtVector(char *state, int64_t vector);
  void init(State state, int64_t vectors);
  void findInputs(const Task &task);
  /// Packs the rows, and starts the state.
  void start(const Task &task, char *state);
  void callSweep(StageFunction function, const Task &task, int64_t groups, int64_t firstColumn,
                 int64_t steps);
  void sweepColumns(const Task &task, State state);
  void sweepIntoLanes(const Task &task, Span columns, State state);
  void gatherLane(const Task &task, State from, int64_t lane, State to) const;
  void report(int64_t cost);

  const BoundStage &bound;
  const Stage &stage;
  const Layout &layout;
  char *memory;
  /// The buffers of `sweep`, and those of any other function.
  void **sweepBuffers, **buffers;
  int64_t *sweepNumbers;
  Progress &progress;
  bool isCaller;
  int64_t unreported = 0;
};

} // namespace kred

#endif // KRED_RUNTIME_WORKER_H
