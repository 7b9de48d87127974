#include "KernelBuilder.h"

#include "../Stages/Stages.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

Type DeviceArray::getElementType() const { return getElementTypeOrSelf(memory); }

DeviceArray BatchedArray::get(const Item &item) const {
  return first.from(product(*first.emitter, strides[0], item[0]) +
                    product(*first.emitter, strides[1], item[1]));
}

static gpu::GPUFuncOp declare(gpu::GPUModuleOp module, StringRef name, Location loc,
                              int64_t threads) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto function = gpu::GPUFuncOp::create(builder, loc, name, builder.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), builder.getUnitAttr());
  function.setKnownBlockSizeAttr(
      builder.getDenseI32ArrayAttr({static_cast<int32_t>(threads), 1, 1}));
  return function;
}

static MemRefType getArrayType(Type element, int64_t size, gpu::AddressSpace space) {
  return MemRefType::get({size}, element, MemRefLayoutAttrInterface(),
                         gpu::AddressSpaceAttr::get(element.getContext(), space));
}

KernelBuilder::KernelBuilder(gpu::GPUModuleOp module, StringRef name, Location loc, int64_t threads)
    : function(declare(module, name, loc, threads)),
      emitter(&function.front(), loc, getGpuTarget()) {
  Type i32 = emitter.builder.getI32Type();
  Value flag = addAddress(i32).memory;
  Pack always(emitter, emitter.integer(i32, 1));
  Pack runs = replaceIf(isLess(emitter, 0, addNumber()), always,
                        [&] { return Pack(emitter, emitLoad(emitter, i32, flag, 0)); });
  auto guard = emitter.create<scf::IfOp>((runs != 0)[0], /*withElseRegion=*/false);
  emitter.create<gpu::ReturnOp>();
  emitter.builder.setInsertionPoint(guard.thenYield());
}

Value KernelBuilder::addWord(Type type) {
  Value word = function.front().addArgument(type, emitter.loc);
  function.setType(emitter.builder.getFunctionType(function.front().getArgumentTypes(), {}));
  return word;
}

Index KernelBuilder::addNumber() { return Index(addWord(emitter.builder.getIndexType())); }

Index KernelBuilder::addStride(Type element) {
  Pack bytes(emitter, addWord(emitter.builder.getIndexType()));
  return Index(apply<arith::ShRSIOp>(bytes, bytes.likeInteger(llvm::Log2_64(bytesOf(element))))[0]);
}

DeviceArray KernelBuilder::addAddress(Type element) {
  return {&emitter, addWord(getArrayType(element, ShapedType::kDynamic, gpu::AddressSpace::Global)),
          0};
}

BatchedArray KernelBuilder::addArray(Type element) {
  return {addAddress(element), {addStride(element), addStride(element)}};
}

DeviceArray KernelBuilder::addShared(Type element, int64_t size) {
  unsigned number = function.getNumWorkgroupAttributions();
  Value memory = function.addWorkgroupAttribution(
      getArrayType(element, size, gpu::AddressSpace::Workgroup), emitter.loc);
  function.setWorkgroupAttributionAttr(
      number, emitter.builder.getStringAttr(LLVM::LLVMDialect::getAlignAttrName()),
      emitter.builder.getI64IntegerAttr(16));
  return {&emitter, memory, 0};
}

void KernelBuilder::preferRegisters() {
  function->setAttr("nvvm.minctasm", emitter.builder.getI32IntegerAttr(1));
}

Index KernelBuilder::getBlock() { return Index(emitter.create<gpu::BlockIdOp>(gpu::Dimension::x)); }

gpu::GPUModuleOp kred::addGpuModule(ModuleOp module) {
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  return gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
}
