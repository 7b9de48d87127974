// What kred-compile reads and writes. Each function throws std::runtime_error if it fails.

#ifndef KRED_TOOLS_COMPILE_FILES_H
#define KRED_TOOLS_COMPILE_FILES_H

#include <filesystem>
#include <string>

namespace kred::tool {

/// A file beside its destination, which it replaces only once it is whole.
class Draft {
public:
  Draft(const std::filesystem::path &destination, const char *suffix);
  Draft(const Draft &) = delete;
  Draft &operator=(const Draft &) = delete;
  ~Draft();

  void write(std::string_view contents) const;
  void publish() const;

  std::filesystem::path destination, path;
};

/// "-" is the standard input.
std::string readFile(const std::string &path);
/// Runs the system's C++ compiler, to join the object and the runtime.
void linkLibrary(const Draft &object, const Draft &library);

} // namespace kred::tool

#endif // KRED_TOOLS_COMPILE_FILES_H
