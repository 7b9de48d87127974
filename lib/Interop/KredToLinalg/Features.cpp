#include "Features.h"

#include "Fold.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace kred::tolinalg {

Features fromScalars(Vals scalars) {
  return [scalars = std::move(scalars)](const Val &index) {
    if (std::optional<int64_t> known = getConstantIntValue(index.get()))
      return scalars[*known];
    Val chosen = scalars[0];
    for (int64_t c = 1; c < static_cast<int64_t>(scalars.size()); ++c)
      chosen = select(index == c, scalars[c], chosen);
    return chosen;
  };
}

Features fromTensor(const Val &tensor) {
  return [tensor](const Val &index) { return tensor.load(index); };
}

Val toTensor(Emitter &emitter, int64_t width, Type element, FeatureRule rule) {
  return emitter.generic({}, {emitter.scratch(width, element)}, emitter.getMultiDimIdentityMap(1),
                         utils::IteratorType::parallel,
                         [&](const Vals &index, const Vals &) { return Vals{rule(index[0])}; })[0];
}

Features tabulate(Emitter &emitter, int64_t width, Type element, FeatureRule rule) {
  if (width > kMaxNarrowWidth)
    return fromTensor(toTensor(emitter, width, element, rule));
  Vals scalars;
  for (int64_t c = 0; c < width; ++c)
    scalars.push_back(rule(emitter.index(c)));
  return fromScalars(std::move(scalars));
}

Vals forEachFeature(Emitter &emitter, int64_t width, Vals carried,
                    function_ref<Vals(const Val &, const Vals &)> body) {
  if (width > kMaxNarrowWidth)
    return emitter.loop(emitter.index(0), emitter.index(width), carried, body);
  for (int64_t c = 0; c < width; ++c)
    carried = body(emitter.index(c), carried);
  return carried;
}

Val sumFeatures(Emitter &emitter, int64_t width, Type element, FeatureRule rule) {
  // A plain sum of this many terms stays within the bounds of docs/numerics.md.
  constexpr int64_t kMaxPlainTerms = 128;
  bool isPlain = width <= kMaxPlainTerms;
  // Adding -0 changes no number, so that addition folds away.
  Vals zero(isPlain ? 1 : 2, emitter.make(element, -0.0));
  return forEachFeature(emitter, width, zero, [&](const Val &c, const Vals &total) {
    return isPlain ? Vals{rule(c) + total[0]} : addExactly(total, rule(c));
  })[0];
}

} // namespace kred::tolinalg
