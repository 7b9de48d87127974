#include "Files.h"

#include "kred.h"

#include <cstring>
#include <dlfcn.h>
#include <fstream>
#include <iostream>
#include <iterator>
#include <spawn.h>
#include <sstream>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

using namespace kred::tool;
using std::runtime_error;
namespace fs = std::filesystem;

Draft::Draft(const fs::path &destination, const char *suffix)
    : destination(destination),
      path(fs::absolute(destination).concat("." + std::to_string(getpid()) + suffix)) {}

Draft::~Draft() { unlink(path.c_str()); }

void Draft::write(std::string_view contents) const {
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents).flush() || fs::is_directory(destination))
    throw runtime_error("cannot write '" + destination.string() +
                        "': " + std::strerror(file ? EISDIR : errno));
}

void Draft::publish() const { fs::rename(path, destination); }

std::string kred::tool::readFile(const std::string &path) {
  std::ifstream file;
  if (path != "-")
    file.open(path, std::ios::binary);
  if (path != "-" && (!file || fs::is_directory(path)))
    throw runtime_error("cannot read '" + path + "': " + std::strerror(file ? EISDIR : errno));
  std::ostringstream contents;
  contents << (path == "-" ? std::cin.rdbuf() : file.rdbuf());
  return contents.str();
}

/// It is installed beside libkred.so.
static fs::path findRuntime() {
  Dl_info library{};
  dladdr(kred_version(), &library);
  fs::path path = fs::absolute(library.dli_fname).replace_filename("libkred_rt.a");
  if (!fs::exists(path))
    throw runtime_error("'" + path.string() + "' is missing; install kred again");
  return path;
}

void kred::tool::linkLibrary(const Draft &object, const Draft &library) {
  // The runtime's threads never end, so the library must never be unloaded.
  const std::vector<std::string> flags{"-shared",
                                       object.path,
                                       findRuntime(),
                                       "-o",
                                       library.path,
                                       "-Xlinker",
                                       "-soname=" + library.destination.filename().string(),
                                       "-Wl,--exclude-libs,ALL,--gc-sections,-z,nodelete,-z,defs",
                                       "-static-libstdc++",
                                       "-static-libgcc",
                                       "-pthread",
                                       "-ldl"};
  const char *chosen = std::getenv("CXX");
  std::vector<const char *> compilers{"c++", "clang++", "clang++-22"};
  if (chosen && *chosen)
    compilers = {chosen};
  for (const char *compiler : compilers) {
    std::istringstream command(compiler);
    std::vector<std::string> words(std::istream_iterator<std::string>(command), {});
    words.insert(words.end(), flags.begin(), flags.end());
    std::vector<char *> arguments(words.size() + 1);
    for (size_t number = 0; number < words.size(); ++number)
      arguments[number] = words[number].data();
    pid_t child = 0;
    if (posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) != 0)
      continue;
    if (int status = 0; waitpid(child, &status, 0) != child || status != 0)
      throw runtime_error(words[0] + " could not link '" + library.destination.string() + "'");
    return;
  }
  throw runtime_error("linking a library needs a C++ compiler, but '" + std::string(compilers[0]) +
                      "' cannot be run; set CXX to one, or write an object file");
}
