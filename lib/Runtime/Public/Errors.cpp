// How the functions of kred.h fail.

#include "kred/Runtime/PublicCall.h"

using namespace kred;

static_assert(+KRED_PRIVATE_BAD_VALUE == KRED_BAD_VALUE &&
              +KRED_PRIVATE_BAD_CALL == KRED_BAD_CALL &&
              +KRED_PRIVATE_NO_MEMORY == KRED_NO_MEMORY &&
              +KRED_PRIVATE_INTERNAL == KRED_INTERNAL &&
              +KRED_PRIVATE_NO_DEVICE == KRED_NO_DEVICE &&
              +KRED_PRIVATE_SHORT_WORKSPACE == KRED_SHORT_WORKSPACE &&
              +KRED_PRIVATE_UNSUPPORTED == KRED_UNSUPPORTED);

static thread_local std::string lastMessage;
static thread_local const char *lastError = "";

const char *kred::getLastError() { return lastError; }

kred_status kred::recordFailure(Status status) noexcept {
  lastMessage = std::move(status.message);
  lastError = lastMessage.c_str();
  return status.code;
}

kred_status kred::recordException() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc &) {
    lastError = "no memory is left";
    return KRED_NO_MEMORY;
  } catch (...) {
    lastError = "an exception was thrown within kred, or by the caller's pool";
    return KRED_INTERNAL;
  }
}

Status kred::isNull(const std::string &name) { return {KRED_PRIVATE_BAD_CALL, name + " is null"}; }

Status kred::checkSize(const void *given, size_t knownBytes, const char *type) {
  constexpr size_t kMostBytes = 1024;
  size_t size = *static_cast<const size_t *>(given);
  if (size < knownBytes || size > kMostBytes)
    return badValue(std::string("the member 'size' is ") + std::to_string(size) +
                    ", but must be sizeof(" + type + ")");
  const auto *bytes = static_cast<const char *>(given);
  if (std::all_of(bytes + knownBytes, bytes + size, [](char byte) { return byte == 0; }))
    return {};
  return {KRED_PRIVATE_UNSUPPORTED,
          std::string("this ") + type + " sets members that only a newer kred has; upgrade kred"};
}
