// A plan as an attribute: readable in kred-opt's output, and the form that the disk cache stores.

#include "kred/Conversion/Passes.h"

using namespace mlir;
using namespace kred;

namespace {

DictionaryAttr encodeStage(const Stage &stage, Builder &builder) {
  NamedAttrList entries;
  auto addList = [&](StringRef name, ArrayRef<int64_t> list) {
    entries.append(name, builder.getDenseI64ArrayAttr(list));
  };
  for (auto [name, member] : kStageNumbers)
    entries.append(name, builder.getI64IntegerAttr(stage.*member));
  entries.append("schedule", builder.getStringAttr(getName(stage.schedule)));
  addList("inputs", stage.inputs);
  addList("outputs", stage.outputs);
  addList("operands", stage.operands);
  addList("side_outputs",
          llvm::map_to_vector(stage.sideOutputs, [](SideOutput s) { return s.buffer; }));
  addList("side_kinds", llvm::map_to_vector(stage.sideOutputs, [](SideOutput s) {
            return static_cast<int64_t>(s.kind);
          }));
  addList("rows", {stage.rows.argument, stage.rows.size});
  addList("columns", {stage.columns.argument, stage.columns.size});
  SmallVector<int64_t> lengths;
  for (Extent length : stage.lengths)
    lengths.append({length.argument, length.axis});
  addList("lengths", lengths);
  addList("field_bytes",
          llvm::map_to_vector(stage.fields, [](Stage::Field f) { return f.elementBytes; }));
  addList("field_widths",
          llvm::map_to_vector(stage.fields, [](Stage::Field f) { return f.width; }));
  return entries.getDictionary(builder.getContext());
}

ArrayRef<int64_t> getList(DictionaryAttr entries, StringRef name) {
  return entries.getAs<DenseI64ArrayAttr>(name).asArrayRef();
}

Stage decodeStage(DictionaryAttr entries) {
  Stage stage;
  for (auto [name, member] : kStageNumbers)
    stage.*member = entries.getAs<IntegerAttr>(name).getInt();
  stage.schedule = entries.getAs<StringAttr>("schedule") == getName(Schedule::Rows)
                       ? Schedule::Rows
                       : Schedule::Columns;
  stage.inputs = getList(entries, "inputs").vec();
  stage.outputs = getList(entries, "outputs").vec();
  stage.operands = getList(entries, "operands").vec();
  for (auto [kind, buffer] :
       llvm::zip_equal(getList(entries, "side_kinds"), getList(entries, "side_outputs")))
    stage.sideOutputs.push_back({static_cast<SideOutput::Kind>(kind), buffer});
  stage.rows = {getList(entries, "rows")[0], getList(entries, "rows")[1]};
  stage.columns = {getList(entries, "columns")[0], getList(entries, "columns")[1]};
  for (ArrayRef<int64_t> rest = getList(entries, "lengths"); !rest.empty();
       rest = rest.drop_front(2))
    stage.lengths.push_back({rest[0], 1, rest[1]});
  for (auto [bytes, width] :
       llvm::zip_equal(getList(entries, "field_bytes"), getList(entries, "field_widths")))
    stage.fields.push_back({bytes, width});
  return stage;
}

} // namespace

DictionaryAttr kred::encodePlan(const Plan &plan, MLIRContext *context) {
  Builder builder(context);
  SmallVector<int64_t> rows, rowBytes, assumedNormal;
  for (auto [number, buffer] : llvm::enumerate(plan.buffers)) {
    rows.append({buffer.rows.argument, buffer.rows.size});
    rowBytes.push_back(buffer.rowBytes);
    if (buffer.assumedNormal)
      assumedNormal.push_back(static_cast<int64_t>(number));
  }
  auto stages = llvm::map_to_vector(
      plan.stages, [&](const Stage &stage) -> Attribute { return encodeStage(stage, builder); });
  return builder.getDictionaryAttr({{"rows", builder.getDenseI64ArrayAttr(rows)},
                                    {"row_bytes", builder.getDenseI64ArrayAttr(rowBytes)},
                                    {"assumed_normal", builder.getDenseI64ArrayAttr(assumedNormal)},
                                    {"results", builder.getDenseI64ArrayAttr(plan.results)},
                                    {"stages", builder.getArrayAttr(stages)}});
}

Plan kred::decodePlan(DictionaryAttr attribute) {
  Plan plan;
  ArrayRef<int64_t> rows = getList(attribute, "rows");
  for (auto [number, rowBytes] : llvm::enumerate(getList(attribute, "row_bytes")))
    plan.buffers.push_back({{rows[2 * number], rows[2 * number + 1]}, rowBytes});
  for (int64_t number : getList(attribute, "assumed_normal"))
    plan.buffers[number].assumedNormal = true;
  plan.results = getList(attribute, "results").vec();
  for (DictionaryAttr stage : attribute.getAs<ArrayAttr>("stages").getAsRange<DictionaryAttr>())
    plan.stages.push_back(decodeStage(stage));
  return plan;
}
