#include "Reducer.h"

using namespace kred;

std::unique_ptr<Reducer> Reducer::create(const Context &context) {
  const ReducerInfo &info = context.attribute.getInfo();
  if (info.takesK)
    return context.holder == Holder::Lane ? createKMinReducer(context)
                                          : createGpuKMinReducer(context);
  if (info.compares)
    return createExtremumReducer(context);
  if (info.exponential)
    return createExponentialReducer(context);
  if (info.kind == ReducerKind::Prod)
    return createProductReducer(context);
  return info.kind == ReducerKind::Sum ? createSumReducer(context) : createMapReducer(context);
}
