#include "OneBlock.h"

#include "Slice.h"
#include "WorkList.h"

using namespace kred;

namespace {

/// The memory of a stage's one task, in bytes.
struct Room {
  Room(const Stage &stage, int64_t rows)
      : groups(divideUp(rows, stage.groupLanes())), lanes(groups * stage.groupLanes()),
        packed(roundToCacheLine(multiply(lanes, stage.packedBytes))),
        scratch(roundToCacheLine(stage.scratchBytes)),
        state(roundToCacheLine(multiply(lanes, stage.laneStateBytes()))),
        total(packed + scratch + state +
              8 * static_cast<int64_t>(2 * stage.inputs.size() + 2 + stage.fields.size() +
                                       stage.outputs.size() + kBlockNumbers)) {}

  int64_t groups, lanes, packed, scratch, state, total;
};

/// Plan.h gives the parameters of each function.
void runBlock(const Plan &plan, const Stage &stage, const Invocation &call, void *const *data,
              char *memory) {
  int64_t rows = measure(call, stage.rows);
  const Room room(stage, rows);
  char *state = memory + room.packed + room.scratch;
  auto *numbers = reinterpret_cast<int64_t *>(state + room.state);
  auto **buffers = reinterpret_cast<void **>(numbers + kBlockNumbers + stage.inputs.size());

  void **next = buffers;
  const int64_t block[kBlockNumbers] = {0, room.groups, 0, measure(call, stage.columns), rows};
  int64_t *number = std::copy_n(block, kBlockNumbers, numbers);
  for (int64_t input : stage.inputs) {
    *next++ = data[input];
    *number++ = measure(call, plan.buffers[input].rows);
  }
  *next++ = memory;
  *next++ = memory + room.packed;
  void **fields = next;
  for (auto [elementBytes, width] : stage.fields) {
    *next++ = state;
    state += room.lanes * width * elementBytes;
  }
  for (int64_t output : stage.outputs)
    *next++ = data[output];

  const int64_t span[] = {0, rows, room.groups * stage.parts, rows, measure(call, stage.columns)};
  if (stage.pack)
    stage.pack(buffers, span);
  if (stage.init)
    stage.init(fields, span + 2);
  stage.sweep(buffers, numbers);
  if (stage.finish)
    stage.finish(fields, span);
}

} // namespace

bool kred::isOneBlock(const Plan &plan, const Invocation &call) {
  if (!call.shapes.batch.empty())
    return false;
  for (const Stage &stage : plan.stages) {
    int64_t rows = measure(call, stage.rows), columns = measure(call, stage.columns);
    if (stage.schedule != Schedule::Rows || stage.isGrid() || stage.helper != Pruning::Dense ||
        stage.hasRanges() || !stage.sideOutputs.empty() || rows == 0 ||
        rows > DenseWorkList::kMostRows || columns == 0 || columns > stage.tile ||
        multiply(divideUp(rows, stage.groupLanes()) * stage.parts * columns, stage.pairCost) >
            DenseWorkList::kLeastPerThread)
      return false;
  }
  for (auto result = plan.results.begin(); result != plan.results.end(); ++result)
    if (std::find(plan.results.begin(), result, *result) != result)
      return false;
  for (size_t number = 0; number < call.signature.arguments.size(); ++number)
    if (!ItemLayout(call.signature.arguments[number], call.arguments[number], call.floatBytes)
             .isDense())
      return false;
  return true;
}

Status kred::executeOneBlock(const Plan &plan, const Invocation &call, bool &assumptionsHold) {
  size_t arguments = call.signature.arguments.size();
  auto getBytes = [&](size_t buffer) { return getItemBytes(call, plan.buffers[buffer]); };
  int64_t forStage = 0, bytes = roundToCacheLine(8 * static_cast<int64_t>(plan.buffers.size()));
  int64_t used = bytes;
  for (size_t buffer = arguments; buffer < plan.buffers.size(); ++buffer)
    bytes = std::min(kHuge, bytes + roundToCacheLine(getBytes(buffer)));
  for (const Stage &stage : plan.stages)
    forStage = std::max(forStage, Room(stage, measure(call, stage.rows)).total);
  Workspace workspace;
  char *memory = nullptr;
  if (Status status = workspace.allocate(bytes + forStage, memory); status.failed())
    return status;
  if (Arena::isRehearsal()) {
    assumptionsHold = !plan.hasAssumptions();
    return {};
  }

  auto **data = reinterpret_cast<void **>(memory);
  for (size_t buffer = 0; buffer < plan.buffers.size(); ++buffer) {
    data[buffer] =
        buffer < arguments ? const_cast<void *>(call.arguments[buffer].data) : memory + used;
    used += buffer < arguments ? 0 : roundToCacheLine(getBytes(buffer));
  }
  for (size_t number = 0; number < plan.results.size(); ++number)
    data[plan.results[number]] = call.results[number];

  FloatMode mode(FloatMode::kForKernels);
  assumptionsHold = true;
  for (auto stage = plan.stages.begin(); stage != plan.stages.end() && assumptionsHold; ++stage) {
    runBlock(plan, *stage, call, data, memory + bytes);
    for (int64_t buffer : stage->outputs)
      if (plan.buffers[buffer].assumedNormal)
        assumptionsHold &= areNormal(data[buffer], getBytes(buffer), call.floatBytes);
  }
  return {};
}
