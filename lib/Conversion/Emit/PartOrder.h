// Packs interleave their parts, so each intermediate takes a register for every part. That is too
// many for a loop whose carried values nearly fill the registers, and LLVM would spill.

#ifndef KRED_CONVERSION_EMIT_PARTORDER_H
#define KRED_CONVERSION_EMIT_PARTORDER_H

#include "Pack.h"

namespace kred {

/// If the registers are that short, reorders the loop body being emitted so that it finishes one
/// part of all the `carried` packs before it starts the next. A body that writes or branches stays.
void orderByParts(llvm::ArrayRef<Pack> carried);

} // namespace kred

#endif // KRED_CONVERSION_EMIT_PARTORDER_H
