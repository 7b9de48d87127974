// The calls of kred.h, on any kernel. They trust nothing that they are given.

#ifndef KRED_RUNTIME_PUBLICCALL_H
#define KRED_RUNTIME_PUBLICCALL_H

#include "kred.h"
#include "kred/Runtime/Runnable.h"

namespace kred {

struct PublicCall {
  const kred_array *arguments;
  size_t argumentCount;
  const kred_array *results;
  size_t resultCount;
  const kred_options *options;
};

Status inferResults(const Runnable &kernel, const PublicCall &call, kred_array *results);
Status measureWorkspace(const Runnable &kernel, const PublicCall &call, size_t *bytes);
Status runCall(const Runnable &kernel, const PublicCall &call);

Status isNull(const std::string &name);
/// Checks the member `size` of a caller's struct. A longer one will do if the rest is zero.
Status checkSize(const void *given, size_t knownBytes, const char *type);

/// Keeps a failure's message for this thread.
kred_status recordFailure(Status status) noexcept;
/// The same for the exception that is being handled.
kred_status recordException() noexcept;
const char *getLastError();

/// The body of a function of the C API.
template <typename Body> kred_status guard(Body body) noexcept {
  try {
    Status status = body();
    return status.failed() ? recordFailure(std::move(status)) : KRED_OK;
  } catch (...) {
    return recordException();
  }
}

} // namespace kred

#endif // KRED_RUNTIME_PUBLICCALL_H
