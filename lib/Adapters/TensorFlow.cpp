// The op `Kred`. Saved models hold its name and its attributes.

#include "GraphCall.h"
#include "TensorFlowAbi.h"
#include "kred-c/Adapters.h"

#include <dlfcn.h>

using namespace kred;
namespace tf = kred::tensorflow;

namespace {

tf::Api tfApi;

/// Owns a TF_Status.
class Reply {
public:
  Reply() = default;
  explicit Reply(const Status &status) {
    tfApi.setOutcome(get(), getCanonicalCode(status), ("kred: " + status.message).c_str());
  }

  tf::Outcome *get() const { return outcome.get(); }
  Status toStatus() const {
    int code = tfApi.getCode(get());
    if (code == 0)
      return {};
    return {code == kResourceExhausted ? KRED_PRIVATE_NO_MEMORY : KRED_PRIVATE_BAD_VALUE,
            tfApi.getMessage(get())};
  }

private:
  std::unique_ptr<tf::Outcome, void (*)(tf::Outcome *)> outcome{tfApi.newOutcome(),
                                                                tfApi.deleteOutcome};
};

Element toElement(int type) {
  return type == tf::kFloat32   ? Element::Float32
         : type == tf::kFloat64 ? Element::Float64
         : type == tf::kInt64   ? Element::Int64
                                : Element::Other;
}

/// One op of a graph.
struct Node {
  Status read(tf::Construction *construction) {
    Reply reply;
    int32_t count = 0, size = 0;
    tfApi.getAttributeSize(construction, "program", &count, &size, reply.get());
    std::string text(std::max(size, 0), '\0');
    if (!reply.toStatus().failed())
      tfApi.getString(construction, "program", text.data(), text.size(), reply.get());
    if (!reply.toStatus().failed())
      tfApi.getInteger(construction, "gpu", &gpu, reply.get());
    return reply.toStatus().failed() ? reply.toStatus() : findKernel(text, kernel);
  }

  Status compute(tf::Context *context) const {
    Reply reply;
    std::vector<std::unique_ptr<tf::Tensor, void (*)(tf::Tensor *)>> held;
    GraphCall call(*kernel);
    for (int number = 0; number < tfApi.countInputs(context); ++number) {
      tf::Tensor *tensor = nullptr;
      tfApi.getInput(context, number, &tensor, reply.get());
      if (Status status = reply.toStatus(); status.failed())
        return status;
      held.emplace_back(tensor, tfApi.deleteTensor);
      std::vector<int64_t> shape(tfApi.getRank(tensor));
      for (size_t axis = 0; axis < shape.size(); ++axis)
        shape[axis] = tfApi.getLength(tensor, static_cast<int>(axis));
      call.arguments.push_back(
          {toElement(tfApi.getType(tensor)), std::move(shape), tfApi.getData(tensor)});
    }
    if (Status status = call.prepare(); status.failed())
      return status;

    auto count = static_cast<int>(call.results.size());
    bool hasCount = tfApi.countOutputs(context) == count;
    for (int number = 0; number < count; ++number) {
      DenseArray &result = call.results[number];
      int type = hasCount ? tfApi.getOutputType(context, number) : 0;
      if (toElement(type) != result.element)
        return badValue("the outputs of the op are not the results of its kernel");
      tf::Tensor *tensor = tfApi.allocateOutput(context, number, type, result.shape.data(),
                                                static_cast<int>(result.shape.size()),
                                                result.getBytes(), reply.get());
      if (Status status = reply.toStatus(); status.failed())
        return status;
      held.emplace_back(tensor, tfApi.deleteTensor);
      result.data = tfApi.getData(tensor);
    }
    return call.runOnHostArrays(gpu);
  }

  std::shared_ptr<const Kernel> kernel;
  int32_t gpu = -1;
};

void *createNode(tf::Construction *construction) {
  auto *node = new Node;
  if (Status status = node->read(construction); status.failed())
    tfApi.failConstruction(construction, Reply(status).get());
  return node;
}

void computeNode(void *node, tf::Context *context) {
  if (Status status = static_cast<Node *>(node)->compute(context); status.failed())
    tfApi.fail(context, Reply(status).get());
}

void deleteNode(void *node) { delete static_cast<Node *>(node); }

Status registerOp(void *library) {
#define KRED_FIND(name, symbol, ...)                                                               \
  tfApi.name = reinterpret_cast<decltype(tfApi.name)>(dlsym(library, #symbol));                    \
  if (!tfApi.name)                                                                                 \
    return badValue("its library lacks " #symbol);
  KRED_TENSORFLOW_FUNCTIONS(KRED_FIND)
#undef KRED_FIND

  tf::OpBuilder *op = tfApi.newOp("Kred");
  for (const char *attribute :
       {"program: string", "gpu: int = -1", "Tin: list({float, double, int64})",
        "Tout: list({float, double, int64})"})
    tfApi.addAttribute(op, attribute);
  tfApi.addInput(op, "arguments: Tin");
  tfApi.addOutput(op, "results: Tout");
  // A shape function cannot read a string attribute, so Python sets the shapes.
  tfApi.setShapeFunction(op, tfApi.setUnknownShapes);
  Reply reply;
  tfApi.registerOp(op, reply.get());
  // The C API gives no stream of TensorFlow's own GPU device, so the op lives in host memory.
  if (!reply.toStatus().failed())
    tfApi.registerKernel(
        "Kred", tfApi.newKernel("Kred", "CPU", createNode, computeNode, deleteNode), reply.get());
  return reply.toStatus();
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
kred_private_text kred_private_register_tensorflow_op(void *library) {
  // A second registration would abort the process.
  static const Status &status = *new Status(registerOp(library));
  return {status.message.data(), status.message.size()};
}
