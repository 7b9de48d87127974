// The part of XLA's foreign function interface that kred uses. These layouts hold from version 0.1
// to 0.4. Declaring them here, and checking sizes as we go, lets one binary serve every release.

#ifndef KRED_ADAPTERS_XLAABI_H
#define KRED_ADAPTERS_XLAABI_H

#include <cstddef>
#include <cstdint>

namespace kred::xla {

constexpr int kInt64 = 5, kFloat32 = 11, kFloat64 = 12;
constexpr int kBufferOperand = 1, kStringAttribute = 4, kMetadataExtension = 1, kExecuteStage = 3;

struct Error;
struct Context;
struct CallFrame;
using Handler = Error *(CallFrame *);

struct Extension {
  size_t size;
  int type;
  Extension *next;
};

/// How most structs start.
struct Header {
  size_t size;
  Extension *extension;
};

struct Version {
  Header header;
  int major, minor;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

struct MetadataExtension {
  Extension base;
  Metadata *metadata;
};

struct Text {
  const char *data;
  size_t size;
};

struct Buffer {
  Header header;
  int type;
  void *data;
  int64_t rank;
  const int64_t *shape;
};

struct Operands {
  Header header;
  int64_t count;
  const int *kinds;
  const Buffer *const *buffers;
};

struct Attributes {
  Header header;
  int64_t count;
  const int *kinds;
  const Text *const *names;
  const void *const *values;
};

struct CreateError {
  Header header;
  const char *message;
  int code;
};

struct DescribeError {
  Header header;
  Error *error;
  const char *message;
  int code;
};

struct DestroyError {
  Header header;
  Error *error;
};

struct RegisterHandler {
  Header header;
  Text name, platform;
  Handler *instantiate, *prepare, *initialize, *execute;
  /// Further stages, whose number depends on the version, and then the traits.
  uint64_t zeros[8];
};

struct GetStream {
  Header header;
  Context *context;
  void *stream;
};

struct Allocate {
  Header header;
  Context *context;
  size_t bytes, alignment;
  void *data;
};

struct Free {
  Header header;
  Context *context;
  size_t bytes;
  void *data;
};

struct GetOrdinal {
  Header header;
  Context *context;
  int32_t ordinal;
};

struct Api {
  Header header;
  Version version;
  const void *internal;
  Error *(*createError)(CreateError *);
  void (*describeError)(DescribeError *);
  void (*destroyError)(DestroyError *);
  Error *(*registerHandler)(RegisterHandler *);
  Error *(*getStream)(GetStream *);
  void *typesAndStates[4];
  Error *(*allocate)(Allocate *);
  Error *(*free)(Free *);
  void *threadsFuturesAndRuns[6];
  Error *(*getOrdinal)(GetOrdinal *);
};

struct CallFrame {
  Header header;
  const Api *api;
  Context *context;
  int stage;
  Operands arguments, results;
  Attributes attributes;
};

/// A zeroed request that knows its size.
template <typename Request> Request makeRequest() {
  Request request{};
  request.header.size = sizeof request;
  return request;
}

} // namespace kred::xla

#endif // KRED_ADAPTERS_XLAABI_H
