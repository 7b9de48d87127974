// The C header of kernels that were compiled ahead of time.

#ifndef KRED_TOOLS_COMPILE_HEADER_H
#define KRED_TOOLS_COMPILE_HEADER_H

#include "kred.h"

#include <string>
#include <vector>

namespace kred::tool {

struct Interface {
  std::string name;
  std::vector<kred_slot> arguments, results;
};

/// Every name in the header has a suffix, so even a keyword will do.
bool canNameFunctions(const std::string &name);
/// Of a slot's name, only letters and digits reach the text, and never as a whole word.
std::string writeHeader(const std::vector<Interface> &kernels, int floatBytes);

} // namespace kred::tool

#endif // KRED_TOOLS_COMPILE_HEADER_H
