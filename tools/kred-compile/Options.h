// The command line of kred-compile.

#ifndef KRED_TOOLS_COMPILE_OPTIONS_H
#define KRED_TOOLS_COMPILE_OPTIONS_H

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kred::tool {

/// Throws std::runtime_error for a command line that makes no sense.
struct Options {
  enum class Output { Object, Library, Ptx };

  static const char *const kUsage;

  explicit Options(const std::vector<std::string> &words);

  bool has(const std::string &flag) const { return flags.count(flag) != 0; }
  /// Null if it is not given.
  const char *get(const std::string &flag) const;
  /// The items of a value that has commas.
  std::vector<std::string> getList(const std::string &flag) const;

  /// The formula, then its aliases.
  std::vector<std::string> texts;
  std::filesystem::path output, header;
  Output kind = Output::Object;
  std::string name;
  int floatBytes = 4;

private:
  void readOutputs();
  void readName();

  std::map<std::string, std::string> flags;
};

} // namespace kred::tool

#endif // KRED_TOOLS_COMPILE_OPTIONS_H
