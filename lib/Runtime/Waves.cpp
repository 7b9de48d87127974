#include "Waves.h"

using namespace kred;

Status kred::runStage(const BoundStage &bound, const Threads &threads, Progress &progress) {
  const DenseWorkList &list = bound.list;
  Workspace workspace;
  Crew crew(bound, threads, progress);
  if (Status status = crew.allocate(workspace); status.failed())
    return status;
  if (bound.sparse) {
    crew.runWave(bound.sparse->size(), [&](Worker &worker, int64_t number) {
      auto [item, task] = (*bound.sparse)[number];
      worker.sweep(item, task, worker.getOwnState());
      worker.finish({item, task.rows, {}}, worker.getOwnState());
    });
    return {};
  }
  if (list.segments == 1) {
    crew.runWave(list.size(), [&](Worker &worker, int64_t number) {
      Task task = list[number];
      worker.sweep(task, worker.getOwnState());
      worker.finish(task, worker.getOwnState());
    });
    return {};
  }

  char *states = nullptr;
  int64_t stateBytes = roundToCacheLine(bound.getStateBytes());
  if (Status status = workspace.allocate(multiply(stateBytes, list.size()), states);
      status.failed())
    return status;
  crew.runWave(list.size(), [&](Worker &worker, int64_t number) {
    worker.sweep(list[number], states + number * stateBytes);
  });
  crew.runWave(list.size() / list.segments, [&](Worker &worker, int64_t block) {
    Task task = list[block * list.segments];
    char *state = states + block * list.segments * stateBytes;
    for (int64_t segment = 1; segment < list.segments && !progress.isStopped(); ++segment)
      worker.merge(task, state, state + segment * stateBytes);
    worker.finish(task, state);
  });
  return {};
}
