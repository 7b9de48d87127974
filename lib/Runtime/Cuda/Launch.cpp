#include "Launch.h"

#include <cstring>

using namespace kred;
using namespace kred::cuda;

Words cuda::startWords(Queue &queue, const Stage &stage, const Grid &grid,
                       const StageWords &fixed) {
  Words words(sizeof fixed / sizeof(int64_t));
  std::memcpy(words.data(), &fixed, sizeof fixed);
  words.push_back(toWord(queue.allocate(multiply(stage.scratchBytes, grid.mostBlocks))));
  int64_t states = grid.splits > 1 ? grid.tasks : stage.stateInMemory * grid.mostBlocks;
  for (auto [elementBytes, width] : stage.fields)
    words.push_back(toWord(
        queue.allocate(multiply(states, elementBytes * width * stage.parts * stage.threads))));
  return words;
}

void cuda::launchTasks(const PlanRun &run, const Plan &plan, size_t number, const Grid &grid,
                       Portion portion, Words &words) {
  Queue &queue = run.queue;
  std::string name = getStageSymbol(number, "sweep");
  constexpr int64_t kBlocksToFill = 16;
  bool polls = run.waits && !queue.isRehearsal();
  int64_t atOnce = polls ? kBlocksToFill * queue.scope.getInfo().multiprocessors : grid.tasks;
  if (polls)
    run.progress.begin(static_cast<double>(grid.tasks), portion.from, portion.to);
  for (int64_t &first = words[0]; first < grid.tasks && !queue.getStatus().failed();) {
    auto start = std::chrono::steady_clock::now();
    int64_t blocks = std::min({atOnce, grid.mostBlocks, grid.tasks - first});
    queue.launch(*plan.program, name, blocks, plan.stages[number].threads, words);
    first += blocks;
    if (queue.isRehearsal())
      return;
    if (!polls || blocks == grid.tasks)
      continue;
    queue.wait();
    run.progress.add(blocks);
    run.progress.poll();
    if (run.progress.isStopped())
      queue.check(interrupted());
    if (std::chrono::steady_clock::now() - start < std::chrono::milliseconds(Poller::kMilliseconds))
      atOnce = multiply(atOnce, 4);
  }
}
