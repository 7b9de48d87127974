#include "kred/Runtime/Image.h"

using namespace kred;

namespace {

constexpr int64_t getReleaseWord() {
  int64_t word = 0;
  for (char c : std::string_view(KRED_VERSION))
    word = (word * 131 + c) % INT32_MAX;
  return word;
}

/// Passes every number of an image to `transfer`, which reads or writes it.
template <typename Transfer> struct Codec {
  template <typename... Items> void operator()(Items &...items) { (visit(items), ...); }

  template <typename Number> void visit(Number &number) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): a character comes back as it went.
    auto word = static_cast<int64_t>(number);
    transfer(word);
    number = static_cast<Number>(word);
  }
  template <typename Items> void visitAll(Items &items) {
    size_t size = items.size();
    visit(size);
    items.resize(size);
    for (auto &item : items)
      visit(item);
  }
  template <typename Item> void visit(std::vector<Item> &items) { visitAll(items); }
  void visit(std::string &text) { visitAll(text); }

  void visit(Signature::Argument &a) { (*this)(a.name, a.role, a.isIndex, a.axes, a.trailing); }
  void visit(Signature::Result &r) {
    (*this)(r.name, r.isIndex, r.axes, r.trailing, r.like, r.isSaved);
  }
  void visit(Signature::Reduction &r) {
    (*this)(r.name, r.rowAxes, r.columnAxes, r.leastColumns, r.takesK, r.hasIndex, r.widest,
            r.isScheduled, r.isTwoSided);
  }
  void visit(Signature &s) { (*this)(s.axes, s.arguments, s.results, s.reductions); }

  void visit(Extent &extent) { (*this)(extent.argument, extent.size, extent.axis); }
  void visit(Buffer &buffer) { (*this)(buffer.rows, buffer.rowBytes, buffer.assumedNormal); }
  void visit(SideOutput &side) { (*this)(side.kind, side.buffer); }
  void visit(Stage::Field &field) { (*this)(field.elementBytes, field.width); }
  void visit(Stage &s) {
    (*this)(s.schedule, s.inputs, s.outputs, s.sideOutputs, s.rows, s.columns, s.lengths, s.fields);
    for (auto [name, member] : kStageNumbers)
      visit(s.*member);
  }
  void visit(Image::Entry &entry) {
    Variant &v = entry.variant;
    std::string target(v.target ? v.target->name : "");
    (*this)(target, v.floatBytes, v.schedule, v.wideIndices, v.foldScales, v.transposed,
            entry.isHelpers, entry.plan.buffers, entry.plan.stages, entry.plan.results);
    v.target = findTarget(target);
  }

  Transfer transfer;
};

template <typename Transfer> void transferAll(Image &image, Transfer transfer) {
  Codec<Transfer>{transfer}(image.signature, image.entries);
}

} // namespace

std::vector<int64_t> Image::encode() {
  std::vector<int64_t> words{getReleaseWord()};
  transferAll(*this, [&](int64_t &word) { words.push_back(word); });
  return words;
}

Status Image::decode(const int64_t *words) {
  if (*words++ != getReleaseWord())
    return {KRED_PRIVATE_UNSUPPORTED,
            "the kernel was not compiled by kred " KRED_VERSION
            ", whose libkred_rt.a it is linked with; run kred-compile again"};
  transferAll(*this, [&](int64_t &word) { word = *words++; });
  return {};
}
