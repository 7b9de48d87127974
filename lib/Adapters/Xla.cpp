// The custom call `kred`, for JAX's XLA and for TensorFlow's.

#include "GraphCall.h"
#include "XlaAbi.h"
#include "kred-c/Adapters.h"

#include <dlfcn.h>

using namespace kred;

namespace {

/// Each framework has its own copy of XLA, of its own version.
enum Host { kJax, kTensorFlow };
xla::Version hostVersions[2];

/// Destroys the error, if there is one.
Status takeError(const xla::Api &api, xla::Error *error,
                 kred_private_code code = KRED_PRIVATE_INTERNAL) {
  if (!error)
    return {};
  auto description = xla::makeRequest<xla::DescribeError>();
  description.error = error;
  api.describeError(&description);
  Status status{code, description.message ? description.message : "XLA gave no reason"};
  auto destruction = xla::makeRequest<xla::DestroyError>();
  destruction.error = error;
  api.destroyError(&destruction);
  return status;
}

Status readBuffers(const xla::Operands &operands, std::vector<DenseArray> &arrays) {
  for (int64_t number = 0; number < operands.count; ++number) {
    if (operands.kinds[number] != xla::kBufferOperand)
      return badValue("an operand or a result of the custom call is not an array");
    const xla::Buffer &buffer = *operands.buffers[number];
    Element element = buffer.type == xla::kFloat32   ? Element::Float32
                      : buffer.type == xla::kFloat64 ? Element::Float64
                      : buffer.type == xla::kInt64   ? Element::Int64
                                                     : Element::Other;
    arrays.push_back({element, {buffer.shape, buffer.shape + buffer.rank}, buffer.data});
  }
  return {};
}

Status readKernel(const xla::Attributes &attributes, std::shared_ptr<const Kernel> &kernel) {
  auto view = [](const xla::Text *text) { return std::string_view(text->data, text->size); };
  for (int64_t number = 0; number < attributes.count; ++number)
    if (attributes.kinds[number] == xla::kStringAttribute &&
        view(attributes.names[number]) == "program")
      return findKernel(view(static_cast<const xla::Text *>(attributes.values[number])), kernel);
  return badValue("the custom call has no attribute 'program'");
}

/// XLA's allocator is ordered with the stream, so the memory may go back once the work is queued.
struct Scratch {
  static void *allocate(void *context, size_t bytes) {
    auto &[frame, release] = *static_cast<Scratch *>(context);
    auto request = xla::makeRequest<xla::Allocate>();
    request.context = frame.context;
    request.bytes = release.bytes = bytes;
    request.alignment = 256;
    if (!takeError(*frame.api, frame.api->allocate(&request)).failed())
      release.data = request.data;
    return release.data;
  }

  const xla::CallFrame &frame;
  xla::Free release = xla::makeRequest<xla::Free>();
};

Status runOnGpu(const xla::CallFrame &frame, GraphCall &call) {
  const xla::Api &api = *frame.api;
  if (api.header.size < sizeof api)
    return {KRED_PRIVATE_NO_DEVICE, "this XLA is too old to say which GPU a call is for"};
  auto stream = xla::makeRequest<xla::GetStream>();
  auto ordinal = xla::makeRequest<xla::GetOrdinal>();
  Scratch scratch{frame};
  stream.context = ordinal.context = scratch.release.context = frame.context;
  Status status = takeError(api, api.getStream(&stream));
  if (!status.failed())
    status = takeError(api, api.getOrdinal(&ordinal));
  if (!status.failed())
    status = call.runOnDeviceArrays({ordinal.ordinal, stream.stream, Scratch::allocate, &scratch});
  Status freed = scratch.release.data ? takeError(api, api.free(&scratch.release)) : Status();
  return status.failed() ? status : freed;
}

Status execute(const xla::CallFrame &frame, bool onGpu) {
  if (frame.api->version.major != 0 || frame.header.size < sizeof frame ||
      frame.stage != xla::kExecuteStage)
    return {KRED_PRIVATE_INTERNAL, "this version of XLA's interface is not supported"};
  std::shared_ptr<const Kernel> kernel;
  if (Status status = readKernel(frame.attributes, kernel); status.failed())
    return status;
  GraphCall call(*kernel);
  std::vector<DenseArray> given;
  for (const Status &status :
       {readBuffers(frame.arguments, call.arguments), readBuffers(frame.results, given)})
    if (status.failed())
      return status;
  if (Status status = call.prepare(); status.failed())
    return status;
  if (!std::equal(given.begin(), given.end(), call.results.begin(), call.results.end(),
                  [](const DenseArray &left, const DenseArray &right) {
                    return left.element == right.element && left.shape == right.shape;
                  }))
    return badValue("the results of the custom call are not those of its kernel");
  call.results = std::move(given);
  return onGpu ? runOnGpu(frame, call) : call.runOnHostArrays();
}

template <Host kHost, bool kOnGpu> xla::Error *handle(xla::CallFrame *frame) {
  xla::Extension *extension = frame->header.extension;
  if (extension && extension->type == xla::kMetadataExtension) {
    // A handler that XLA rejects can take a whole back end with it. So this one claims the host's
    // own version, and a call that finds another interface fails alone.
    xla::Metadata &metadata = *reinterpret_cast<xla::MetadataExtension *>(extension)->metadata;
    metadata.version = hostVersions[kHost];
    metadata.traits = 0;
    return nullptr;
  }
  Status status = execute(*frame, kOnGpu);
  if (!status.failed())
    return nullptr;
  std::string message = "kred: " + status.message;
  auto request = xla::makeRequest<xla::CreateError>();
  request.message = message.c_str();
  request.code = getCanonicalCode(status);
  return frame->api->createError(&request);
}

Status addHandler(const xla::Api &api, std::string_view platform, xla::Handler *handler) {
  auto request = xla::makeRequest<xla::RegisterHandler>();
  request.name = {"kred", 4};
  request.platform = {platform.data(), platform.size()};
  request.execute = handler;
  return takeError(api, api.registerHandler(&request));
}

Status registerWithTensorFlowXla(void *library) {
  // xla::ffi::GetXlaFfiApi(), which TensorFlow exports but does not document.
  void *function = dlsym(library, "_ZN3xla3ffi12GetXlaFfiApiEv");
  if (!function)
    return badValue("it does not export XLA's foreign function interface");
  const xla::Api &api = *reinterpret_cast<const xla::Api *(*)()>(function)();
  if (api.version.major != 0)
    return badValue("its XLA has version " + std::to_string(api.version.major) +
                    " of the foreign function interface");
  hostVersions[kTensorFlow] = {{sizeof(xla::Version), nullptr}, 0, api.version.minor};
  // A build for the CPU may not know this platform.
  std::ignore = addHandler(api, "CUDA", handle<kTensorFlow, true>);
  return addHandler(api, "Host", handle<kTensorFlow, false>);
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming)

void *kred_private_get_xla_handler(int on_gpu, int major, int minor) {
  hostVersions[kJax] = {{sizeof(xla::Version), nullptr}, major, minor};
  return reinterpret_cast<void *>(on_gpu ? handle<kJax, true> : handle<kJax, false>);
}

kred_private_text kred_private_register_with_tensorflow_xla(void *library) {
  static const Status &status = *new Status(registerWithTensorFlowXla(library));
  return {status.message.data(), status.message.size()};
}

// NOLINTEND(readability-identifier-naming)
