#include "Reducer.h"

#include "../Emit/FormulaEmitter.h"

using namespace kred;

std::unique_ptr<Reducer> Reducer::create(const Context &context) {
  const ReducerInfo &info = context.attribute.getInfo();
  // Sorting in batches takes at least 256 slots, for each feature.
  int64_t mostInserted = context.width > kMaxUnrolledWidth ? 128 : 32;
  if (info.takesK && context.holder != Holder::Lane)
    return createGpuKMinReducer(context);
  if (info.takesK)
    return context.attribute.getK() <= mostInserted ? createKMinReducer(context)
                                                    : createLargeKMinReducer(context);
  if (info.compares)
    return createExtremumReducer(context);
  if (info.exponential)
    return createExponentialReducer(context);
  if (info.kind == ReducerKind::Prod)
    return createProductReducer(context);
  return info.kind == ReducerKind::Sum ? createSumReducer(context) : createMapReducer(context);
}
