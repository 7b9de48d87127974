// Allocation, fills and copies. All host memory counts as pageable.

#include "State.h"

using namespace kred::fake;
using kred::ptx::Allocation;
using kred::ptx::Fault;

namespace {

void requireOnDevice(CUdeviceptr address, size_t bytes) {
  const Allocation *allocation = state().memory.find(address, bytes);
  require(bytes == 0 || (allocation && allocation->device == currentDevice()));
}

/// Looks an address up when its work runs, since a graph can outlive the memory that it uses.
const Allocation &stillLive(CUdeviceptr address, size_t bytes) {
  if (const Allocation *allocation = state().memory.find(address, bytes))
    return *allocation;
  throw Fault(Fault::Kind::Address, "a copy or a fill uses freed memory");
}

/// A graph would keep the host's pointer, which no caller with pageable memory should want.
Stream &streamForHostCopy(CUstream handle, const void *host, CUdeviceptr address, size_t bytes) {
  Stream &stream = findStream(handle);
  require(host || bytes == 0);
  requireOnDevice(address, bytes);
  if (stream.capture) {
    stream.capture->invalidated = true;
    throw Failure{CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED};
  }
  return stream;
}

void upload(CUdeviceptr to, const void *from, size_t bytes, CUstream handle) {
  Stream &stream = streamForHostCopy(handle, from, to, bytes);
  const char *start = static_cast<const char *>(from);
  if (bytes)
    submit(stream, [to, staged = std::vector<char>(start, start + bytes)] {
      stillLive(to, staged.size()).write(to, staged.data(), staged.size());
    });
}

void download(void *to, CUdeviceptr from, size_t bytes, CUstream handle) {
  Stream &stream = streamForHostCopy(handle, to, from, bytes);
  if (!bytes)
    return;
  refuseDuringCapture();
  submit(stream, [=] { stillLive(from, bytes).read(to, from, bytes); });
  synchronize(stream);
}

} // namespace

CUdeviceptr kred::fake::allocate(size_t bytes, int device) {
  require(bytes > 0);
  size_t total = deviceAt(device).memory;
  require(bytes <= total && state().memory.used(device) <= total - bytes, CUDA_ERROR_OUT_OF_MEMORY);
  CUdeviceptr address = state().memory.allocate(bytes, device);
  require(address, CUDA_ERROR_OUT_OF_MEMORY);
  return address;
}

void kred::fake::collectReleased() {
  if (!state().graphs.objects.empty() || !state().executables.objects.empty())
    return;
  for (const auto &stream : state().streams)
    if (stream->capture || !stream->queue.empty())
      return;
  for (CUdeviceptr address : state().released)
    if (state().memory.find(address, 1))
      state().memory.free(address);
  state().released.clear();
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return enter(__func__, [&] {
    int device = currentDevice();
    require(address);
    refuseDuringCapture();
    *address = allocate(bytes, device);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return enter(__func__, [&] {
    int device = currentDevice();
    refuseDuringCapture();
    if (!address)
      return;
    synchronizeDevice(device);
    requireOnDevice(address, 1);
    require(state().memory.find(address, 1)->address == address);
    state().memory.free(address);
  });
}

/// It needs no context. Only the device's number is implemented.
CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr address) {
  return enter(__func__, [&] {
    const Allocation *allocation = state().memory.find(address, 1);
    require(data && allocation && attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    *static_cast<int *>(data) = allocation->device;
  });
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t words, CUstream handle) {
  return enter(__func__, [&] {
    Stream &stream = findStream(handle);
    require(to % 4 == 0 && words <= SIZE_MAX / 4);
    requireOnDevice(to, 4 * words);
    if (words)
      submit(stream, [=] { stillLive(to, 4 * words).fill(to, value, words); });
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
  return enter(__func__, [&] { upload(to, from, bytes, stream); });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return enter(__func__, [&] { download(to, from, bytes, stream); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream handle) {
  return enter(__func__, [&] {
    Stream &stream = findStream(handle);
    requireOnDevice(to, bytes);
    requireOnDevice(from, bytes);
    if (bytes)
      submit(stream, [=] {
        std::vector<char> staged(bytes);
        stillLive(from, bytes).read(staged.data(), from, bytes);
        stillLive(to, bytes).write(to, staged.data(), bytes);
      });
  });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  return enter(__func__, [&] {
    upload(to, from, bytes, nullptr);
    synchronize(findStream(nullptr));
  });
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
  return enter(__func__, [&] { download(to, from, bytes, nullptr); });
}
