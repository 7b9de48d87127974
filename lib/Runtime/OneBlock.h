// Calls in which every stage is one block of pairs. Views, work lists and waves would take several
// times as long as such a block, so these go without. They give the same bits.

#ifndef KRED_RUNTIME_ONEBLOCK_H
#define KRED_RUNTIME_ONEBLOCK_H

#include "kred/Runtime/Executor.h"

namespace kred {

bool isOneBlock(const Plan &plan, const Invocation &call);
/// As `execute`.
Status executeOneBlock(const Plan &plan, const Invocation &call, bool &assumptionsHold);

} // namespace kred

#endif // KRED_RUNTIME_ONEBLOCK_H
