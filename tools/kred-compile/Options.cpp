#include "Options.h"

#include "Header.h"

#include <algorithm>
#include <set>
#include <stdexcept>

using namespace kred::tool;
using std::runtime_error;
namespace fs = std::filesystem;

const char *const Options::kUsage = R"(usage: kred-compile FORMULA ALIAS... -o FILE [OPTION...]
       kred-compile --ir FILE -o FILE [OPTION...]

Compiles a kernel ahead of time. The result needs neither LLVM nor Python.

  -o FILE            FILE.so is a shared library, FILE.o an object to link with libkred_rt.a,
                     and FILE.ptx the text of the GPU kernels
  --header FILE      the C header; by default beside the output, with .h
  --name NAME        starts the name of each function; by default the output's, without "lib"
  --dtype TYPE       float32, the default, or float64
  --target A,B...    avx512-amd, avx512, avx2, portable, cuda, or a GPU such as sm_90;
                     by default this machine's CPU. A call takes the best that its CPU can run
  --vjp X,Y...       also compile NAME_vjp, the gradients in these arguments
  --jvp X,Y...       also compile NAME_jvp, the derivative along their tangents
  --ranges           take the blocks of pairs that count as one more argument
  --ir FILE          read kred IR, from the standard input if FILE is -

For a formula, as in kred.compile:
  --reduction A,B... --axis 0|1 --k K --weight FORMULA --skip-nan --accumulate HOW
)";

namespace {

constexpr std::string_view kForFormulas[] = {"--reduction", "--axis",       "--k",
                                             "--weight",    "--accumulate", "--skip-nan"};
constexpr std::string_view kOthers[] = {"-o",    "--header", "--name",   "--dtype", "--target",
                                        "--vjp", "--jvp",    "--ranges", "--ir"};

template <typename Flags> bool isAmong(const Flags &flags, const std::string &flag) {
  return std::count(std::begin(flags), std::end(flags), flag) > 0;
}

} // namespace

Options::Options(const std::vector<std::string> &words) {
  for (auto word = words.begin(); word != words.end(); ++word) {
    // A formula may start with a minus sign.
    if (*word != "-o" && word->rfind("--", 0) != 0) {
      texts.push_back(*word);
      continue;
    }
    size_t equals = word->find('=');
    std::string flag = word->substr(0, equals), value;
    bool isSwitch = flag == "--ranges" || flag == "--skip-nan";
    if (!isAmong(kForFormulas, flag) && !isAmong(kOthers, flag))
      throw runtime_error("unknown option '" + flag + "'; see --help");
    if (equals != std::string::npos && isSwitch)
      throw runtime_error(flag + " takes no value");
    if (equals != std::string::npos)
      value = word->substr(equals + 1);
    else if (!isSwitch && word + 1 == words.end())
      throw runtime_error(flag + " needs a value");
    else if (!isSwitch)
      value = *++word;
    if (!isSwitch && value.empty())
      throw runtime_error(flag + " needs a value");
    if (!flags.emplace(flag, value).second)
      throw runtime_error(flag + " is given twice");
  }

  if (texts.empty() != has("--ir"))
    throw runtime_error("give either a formula and its aliases, or --ir; see --help");
  for (const auto &[flag, value] : flags)
    if (isAmong(kForFormulas, flag) && has("--ir"))
      throw runtime_error(flag + " is for a formula, and the IR says that itself");
  std::string dtype = has("--dtype") ? get("--dtype") : "float32";
  if (dtype != "float32" && dtype != "float64")
    throw runtime_error("--dtype is float32 or float64, not '" + dtype + "'");
  floatBytes = dtype == "float32" ? 4 : 8;
  readOutputs();
  readName();
}

void Options::readOutputs() {
  if (!has("-o"))
    throw runtime_error("-o is missing; see --help");
  output = get("-o");
  std::string extension = output.extension();
  if (extension != ".o" && extension != ".so" && extension != ".ptx")
    throw runtime_error("the output '" + output.string() + "' must end with .o, .so or .ptx");
  kind = extension == ".o" ? Output::Object : extension == ".so" ? Output::Library : Output::Ptx;
  if (kind == Output::Ptx && (has("--header") || has("--name")))
    throw runtime_error("PTX has no header and no name");
  if (kind != Output::Ptx)
    header = has("--header") ? get("--header") : fs::path(output).replace_extension(".h");

  std::set<fs::path> paths;
  for (const fs::path &path : {output, header, fs::path(has("--ir") ? get("--ir") : "")})
    if (!path.empty() && !paths.insert(fs::weakly_canonical(fs::absolute(path))).second)
      throw runtime_error("'" + path.string() + "' is named twice, and would be overwritten");
}

void Options::readName() {
  if (kind == Output::Ptx)
    return;
  name = has("--name") ? get("--name") : output.stem().string();
  if (!has("--name") && kind == Output::Library && name.rfind("lib", 0) == 0)
    name.erase(0, 3);
  if (!canNameFunctions(name))
    throw runtime_error("'" + name + "' cannot start the name of a function; give --name a C " +
                        "identifier that starts with a letter, and not with kred");
}

const char *Options::get(const std::string &flag) const {
  return has(flag) ? flags.at(flag).c_str() : nullptr;
}

std::vector<std::string> Options::getList(const std::string &flag) const {
  std::vector<std::string> items(has(flag));
  for (char c : std::string(has(flag) ? get(flag) : "")) {
    if (c == ',')
      items.emplace_back();
    else if (c != ' ')
      items.back() += c;
  }
  if (std::count(items.begin(), items.end(), "") > 0)
    throw runtime_error(flag + " has an empty item");
  return items;
}
