#include "Terms.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;
using namespace kred::raising;

Axes raising::flatten(ArrayRef<Axes> subscripts) {
  Axes axes;
  for (const Axes &subscript : subscripts)
    llvm::append_range(axes, subscript);
  return axes;
}

Axes raising::intersect(ArrayRef<Axis> axes, ArrayRef<Axis> others) {
  return Axes(
      llvm::make_filter_range(axes, [&](Axis axis) { return llvm::is_contained(others, axis); }));
}

Axes raising::subtract(ArrayRef<Axis> axes, ArrayRef<Axis> others) {
  return Axes(
      llvm::make_filter_range(axes, [&](Axis axis) { return !llvm::is_contained(others, axis); }));
}

SmallVector<int64_t> raising::getPermutation(ArrayRef<Axis> from, ArrayRef<Axis> to) {
  SmallVector<int64_t> permutation;
  for (Axis axis : to)
    permutation.push_back(llvm::find(from, axis) - from.begin());
  return permutation;
}

bool Term::operator<(const Term &other) const {
  auto key = [](const Term &term) {
    return std::tuple(term.kind, term.type.getAsOpaquePointer(),
                      llvm::bit_cast<uint64_t>(term.number), term.source.getAsOpaquePointer(),
                      term.op, term.predicate, term.reducer, term.operands, term.reduced,
                      term.subscripts, term.hasLogQuotient);
  };
  return key(*this) < key(other);
}

void raising::walk(ArrayRef<const Term *> roots, function_ref<void(const Term *)> visit) {
  llvm::SetVector<const Term *> found(roots.begin(), roots.end());
  for (size_t next = 0; next < found.size(); ++next) {
    visit(found[next]);
    found.insert_range(found[next]->operands);
  }
}

const Term *Terms::intern(Term term) {
  term.axes = flatten(term.subscripts);
  term.depth = 0;
  for (const Term *operand : term.operands) {
    llvm::append_range(term.axes, subtract(operand->axes, term.reduced));
    term.depth = std::max(term.depth, operand->depth + 1);
    term.hasLogQuotient |= operand->hasLogQuotient;
  }
  llvm::sort(term.axes);
  term.axes.erase(llvm::unique(term.axes), term.axes.end());
  return &*terms.insert(std::move(term)).first;
}

const Term *Terms::constant(Type type, double number) {
  Term term;
  term.type = type;
  term.number = type.isF32() ? static_cast<float>(number) : number;
  return intern(term);
}

const Term *Terms::read(Value source, ArrayRef<Axes> subscripts) {
  Term term;
  term.kind = Term::Kind::Read;
  term.type = getElementTypeOrSelf(source);
  term.source = source;
  term.subscripts.assign(subscripts.begin(), subscripts.end());
  return intern(term);
}

const Term *Terms::apply(StringRef op, ArrayRef<const Term *> operands) {
  Term term;
  term.kind = Term::Kind::Apply;
  term.type = operands.back()->type;
  term.op = op;
  term.operands.assign(operands.begin(), operands.end());
  return intern(term);
}

const Term *Terms::compare(arith::CmpFPredicate predicate, const Term *lhs, const Term *rhs) {
  Term term = *apply<arith::CmpFOp>({lhs, rhs});
  term.type = IntegerType::get(lhs->type.getContext(), 1);
  term.predicate = predicate;
  return intern(term);
}

const Term *Terms::ifNan(const Term *term, const Term *replacement, const Term *otherwise) {
  return apply<arith::SelectOp>(
      {compare(arith::CmpFPredicate::UNO, term, term), replacement, otherwise});
}

const Term *Terms::reduce(ReducerKind reducer, const Axes &reduced, const Term *body) {
  if (reduced.empty())
    return body;
  Term term;
  term.kind = Term::Kind::Reduce;
  term.type = body->type;
  term.reducer = reducer;
  term.reduced = reduced;
  term.operands = {body};
  return intern(term);
}

const Term *Terms::reduceNumbers(ReducerKind reducer, const Axes &reduced, const Term *body,
                                 bool orNan) {
  auto number = [&](double value) { return constant(body->type, value); };
  const Term *neutral = number(reducer == ReducerKind::Min ? kInfinity : -kInfinity);
  const Term *extremum = reduce(reducer, reduced, ifNan(body, neutral, body));
  if (!orNan)
    return extremum;
  const Term *any = reduce(ReducerKind::Max, reduced, ifNan(body, number(0), number(1)));
  return apply<arith::SelectOp>({compare(arith::CmpFPredicate::OGT, any, number(0)), extremum,
                                 number(std::numeric_limits<double>::quiet_NaN())});
}

const Term *Terms::rebind(const Term *reduction, const Axes &axes) {
  const Axes &own = reduction->reduced;
  if (getSize(own) != getSize(axes))
    return nullptr;
  std::optional<Subscripts> images =
      regroup(axes, llvm::map_to_vector(own, [&](Axis axis) { return getSize(axis); }));
  if (!images)
    return nullptr;
  SmallVector<const Term *> order;
  walk(reduction->operands, [&](const Term *term) { order.push_back(term); });
  llvm::sort(order, [](const Term *a, const Term *b) { return a->depth < b->depth; });
  DenseMap<const Term *, const Term *> rebound;
  for (const Term *old : order) {
    Term term = *old;
    for (const Term *&operand : term.operands)
      operand = rebound.at(operand);
    for (Axes &subscript : term.subscripts)
      for (Axis axis : std::exchange(subscript, {})) {
        const Axis *at = llvm::find(own, axis);
        llvm::append_range(subscript, at == own.end() ? Axes{axis} : (*images)[at - own.begin()]);
      }
    rebound[old] = intern(term);
  }
  return rebound.at(reduction->operands[0]);
}

Axis Terms::addAxis(const Size &size) {
  infos.push_back({size});
  return infos.size() - 1;
}

Axes Terms::getParts(Axis axis) const {
  const Axes &parts = infos[axis].parts;
  return parts.empty() ? Axes{axis} : flatten({getParts(parts[0]), getParts(parts[1])});
}

Axes Terms::getAxes(const void *owner, unsigned position, const Size &size) {
  if (size.isOne())
    return {};
  auto [entry, isNew] = named.try_emplace({owner, position});
  if (isNew)
    entry->second = addAxis(size);
  return getParts(entry->second);
}

Size Terms::getSize(ArrayRef<Axis> axes) const {
  Size size;
  for (Axis axis : axes)
    size = size * infos[axis].size;
  return size;
}

std::optional<Subscripts> Terms::regroup(ArrayRef<Axis> axes, ArrayRef<Size> sizes) {
  Subscripts subscripts(sizes.size());
  while (!sizes.empty() && sizes.back().isOne())
    sizes = sizes.drop_back();
  if (sizes.empty())
    return axes.empty() ? std::optional(subscripts) : std::nullopt;
  for (auto [subscript, size] : llvm::zip(subscripts, sizes.drop_back())) {
    for (Size left = size; !left.isOne();) {
      if (axes.empty())
        return std::nullopt;
      Axis axis = axes.consume_front();
      if (std::optional<Size> rest = left.divide(getSize(axis))) {
        subscript.push_back(axis);
        left = *rest;
        continue;
      }
      if (std::optional<Size> inner = getSize(axis).divide(left);
          inner && infos[axis].parts.empty()) {
        Axes parts{addAxis(left), addAxis(*inner)};
        infos[axis].parts = parts;
        hasSplit = true;
      }
      return std::nullopt;
    }
  }
  // The totals are equal, even where the symbols do not show it.
  subscripts[sizes.size() - 1].assign(axes.begin(), axes.end());
  return subscripts;
}
