// LLVM's archives are not instrumented. Its allocators would poison memory in our inlined copies
// and never unpoison it in theirs.

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" __attribute__((visibility("default"))) const char *__asan_default_options() {
  return "allow_user_poisoning=0:detect_container_overflow=0";
}

// MLIR's archives are not instrumented, so TSan cannot see the shared_ptr by which an ending thread
// keeps a context's cache alive.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" [[gnu::visibility("default")]] const char *__tsan_default_suppressions() {
  return "race:mlir::ThreadLocalCache\n";
}
