// The part of TensorFlow's C API that kred uses, found at run time in a library that is loaded.

#ifndef KRED_ADAPTERS_TENSORFLOWABI_H
#define KRED_ADAPTERS_TENSORFLOWABI_H

#include <cstddef>
#include <cstdint>

namespace kred::tensorflow {

constexpr int kFloat32 = 1, kFloat64 = 2, kInt64 = 9;

struct Outcome;
struct Tensor;
struct OpBuilder;
struct KernelBuilder;
struct ShapeContext;
struct Construction;
struct Context;

// Our name, TensorFlow's, the result and the parameters.
#define KRED_TENSORFLOW_FUNCTIONS(X)                                                               \
  X(newOutcome, TF_NewStatus, Outcome *, void)                                                     \
  X(deleteOutcome, TF_DeleteStatus, void, Outcome *)                                               \
  X(setOutcome, TF_SetStatus, void, Outcome *, int, const char *)                                  \
  X(getCode, TF_GetCode, int, const Outcome *)                                                     \
  X(getMessage, TF_Message, const char *, const Outcome *)                                         \
  X(deleteTensor, TF_DeleteTensor, void, Tensor *)                                                 \
  X(getType, TF_TensorType, int, const Tensor *)                                                   \
  X(getRank, TF_NumDims, int, const Tensor *)                                                      \
  X(getLength, TF_Dim, int64_t, const Tensor *, int)                                               \
  X(getData, TF_TensorData, void *, const Tensor *)                                                \
  X(newOp, TF_NewOpDefinitionBuilder, OpBuilder *, const char *)                                   \
  X(addAttribute, TF_OpDefinitionBuilderAddAttr, void, OpBuilder *, const char *)                  \
  X(addInput, TF_OpDefinitionBuilderAddInput, void, OpBuilder *, const char *)                     \
  X(addOutput, TF_OpDefinitionBuilderAddOutput, void, OpBuilder *, const char *)                   \
  X(setShapeFunction, TF_OpDefinitionBuilderSetShapeInferenceFunction, void, OpBuilder *,          \
    void (*)(ShapeContext *, Outcome *))                                                           \
  X(setUnknownShapes, TF_ShapeInferenceContextSetUnknownShape, void, ShapeContext *, Outcome *)    \
  X(registerOp, TF_RegisterOpDefinition, void, OpBuilder *, Outcome *)                             \
  X(newKernel, TF_NewKernelBuilder, KernelBuilder *, const char *, const char *,                   \
    void *(*)(Construction *), void (*)(void *, Context *), void (*)(void *))                      \
  X(registerKernel, TF_RegisterKernelBuilder, void, const char *, KernelBuilder *, Outcome *)      \
  X(getAttributeSize, TF_OpKernelConstruction_GetAttrSize, void, Construction *, const char *,     \
    int32_t *, int32_t *, Outcome *)                                                               \
  X(getString, TF_OpKernelConstruction_GetAttrString, void, Construction *, const char *, char *,  \
    size_t, Outcome *)                                                                             \
  X(getInteger, TF_OpKernelConstruction_GetAttrInt32, void, Construction *, const char *,          \
    int32_t *, Outcome *)                                                                          \
  X(failConstruction, TF_OpKernelConstruction_Failure, void, Construction *, Outcome *)            \
  X(countInputs, TF_NumInputs, int, Context *)                                                     \
  X(countOutputs, TF_NumOutputs, int, Context *)                                                   \
  X(getInput, TF_GetInput, void, Context *, int, Tensor **, Outcome *)                             \
  X(getOutputType, TF_ExpectedOutputDataType, int, Context *, int)                                 \
  X(allocateOutput, TF_AllocateOutput, Tensor *, Context *, int, int, const int64_t *, int,        \
    size_t, Outcome *)                                                                             \
  X(fail, TF_OpKernelContext_Failure, void, Context *, Outcome *)

struct Api {
#define KRED_DECLARE(name, symbol, Result, ...) Result (*name)(__VA_ARGS__);
  KRED_TENSORFLOW_FUNCTIONS(KRED_DECLARE)
#undef KRED_DECLARE
};

} // namespace kred::tensorflow

#endif // KRED_ADAPTERS_TENSORFLOWABI_H
