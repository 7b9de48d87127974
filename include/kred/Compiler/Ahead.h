// Compiles kernels ahead of time, into one object file for libkred_rt.a.

#ifndef KRED_COMPILER_AHEAD_H
#define KRED_COMPILER_AHEAD_H

#include "kred/Runtime/Signature.h"

namespace kred {

struct Export {
  /// A C identifier, with which the names of its functions start.
  std::string name;
  std::string source;
  Signature signature;
};

/// The object has every variant that a call could need, on each target. An empty name is the
/// host's.
Status compileAhead(std::vector<Export> exports, int floatBytes, std::vector<std::string> targets,
                    std::string &object);

} // namespace kred

#endif // KRED_COMPILER_AHEAD_H
