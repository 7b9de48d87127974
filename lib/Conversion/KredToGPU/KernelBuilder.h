// Defines a GPU kernel, whose words are declared in the order of DeviceAbi.h.

#ifndef KRED_CONVERSION_KREDTOGPU_KERNELBUILDER_H
#define KRED_CONVERSION_KREDTOGPU_KERNELBUILDER_H

#include "../Emit/Loops.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace kred {

/// Elements in global or shared memory, from some position on.
struct DeviceArray {
  mlir::Type getElementType() const;
  DeviceArray from(const Index &at) const { return {emitter, memory, base + at}; }
  /// As a pack of one part, which is a vector of one.
  Pack load(const Index &at) const { return asPacks().load(at); }
  void store(const Index &at, const Pack &pack) const { asPacks().store(at, pack); }
  PackArray asPacks(int64_t stride = 1, int64_t parts = 1, int64_t partStride = 1) const {
    return {*emitter, memory, base, 1, stride, parts, partStride};
  }

  Emitter *emitter;
  mlir::Value memory;
  Index base;
};

/// A position along the two batch axes of a launch.
using Item = std::array<Index, 2>;

/// An array with a stride, in elements, for each batch axis.
struct BatchedArray {
  DeviceArray get(const Item &item) const;

  DeviceArray first;
  std::array<Index, 2> strides;
};

/// The emitter starts inside the guard.
class KernelBuilder {
public:
  KernelBuilder(mlir::gpu::GPUModuleOp module, llvm::StringRef name, mlir::Location loc,
                int64_t threads);

  Index addNumber();
  /// A number of bytes, as a number of elements.
  Index addStride(mlir::Type element);
  DeviceArray addAddress(mlir::Type element);
  BatchedArray addArray(mlir::Type element);
  /// Comes after all the words. It is aligned for any load.
  DeviceArray addShared(mlir::Type element, int64_t size);
  Index getBlock();
  /// With small blocks, the assembler would spill registers to fit more of them.
  void preferRegisters();

private:
  mlir::Value addWord(mlir::Type type);

  mlir::gpu::GPUFuncOp function;

public:
  Emitter emitter;
};

/// An empty one, at the end of `module`.
mlir::gpu::GPUModuleOp addGpuModule(mlir::ModuleOp module);

} // namespace kred

#endif // KRED_CONVERSION_KREDTOGPU_KERNELBUILDER_H
