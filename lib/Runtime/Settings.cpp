#include "kred/Runtime/Settings.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <sched.h>
#include <unistd.h>

using namespace kred;

namespace {

std::atomic<int> threadCount = 0;
std::atomic<const Target *> currentTarget = nullptr;
std::atomic<int> forcedSchedule = -1;
std::atomic<bool> forcedSplit = false, forcedPruning = false;

/// 0 for anything but a positive number.
int64_t parsePositive(std::string_view text) {
  while (!text.empty() && std::isspace(static_cast<unsigned char>(text.back())))
    text.remove_suffix(1);
  int64_t number = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::max<int64_t>(number, 0) : 0;
}

std::string readSmallFile(const std::string &path) {
  std::string text(4096, '\0');
  std::FILE *file = std::fopen(path.c_str(), "re");
  text.resize(file ? std::fread(text.data(), 1, text.size(), file) : 0);
  if (file)
    std::fclose(file);
  return text;
}

/// The cores that a quota of time in each period comes to.
int64_t countCores(std::string_view quota, std::string_view period) {
  int64_t time = parsePositive(quota), length = parsePositive(period);
  return time == 0 || length == 0 ? kMaxThreads : (time + length - 1) / length;
}

int64_t readCgroupLimit() {
  const std::string root = "/sys/fs/cgroup";
  int64_t limit = countCores(readSmallFile(root + "/cpu/cpu.cfs_quota_us"),
                             readSmallFile(root + "/cpu/cpu.cfs_period_us"));
  // In version 2, the group and each of its ancestors may have a quota.
  std::string groups = "\n" + readSmallFile("/proc/self/cgroup"), path;
  if (size_t start = groups.find("\n0::"); start != std::string::npos)
    path = groups.substr(start + 4, groups.find('\n', start + 1) - start - 4);
  while (true) {
    std::string line = readSmallFile(root + path + "/cpu.max");
    size_t space = std::min(line.find(' '), line.size());
    limit = std::min(
        limit, countCores(line.substr(0, space), line.substr(std::min(space + 1, line.size()))));
    size_t slash = path.rfind('/');
    if (slash == std::string::npos)
      return limit;
    path.resize(slash);
  }
}

int64_t countUsableCores() {
  cpu_set_t mask;
  int64_t cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask)
                                                                : sysconf(_SC_NPROCESSORS_ONLN);
  return std::max<int64_t>(1, std::min(cores, readCgroupLimit()));
}

Status selectTarget(std::string_view name, const std::string &source) {
  std::string usable;
  for (const Target &target : getTargets()) {
    if (!target.runsOnHost() && !target.isGpu())
      continue;
    if (name.empty() || name == target.name) {
      currentTarget = &target;
      return {};
    }
    usable += (usable.empty() ? "" : ", ") + std::string(target.name);
  }
  return badValue(source + " is '" + std::string(name) + "', which " +
                  (findTarget(name) ? "this processor cannot run" : "is unknown") +
                  "; choose from " + usable);
}

} // namespace

std::string_view kred::readEnvironment(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

Status kred::getNumThreads(int &count) {
  if (threadCount == 0) {
    std::string_view own = readEnvironment("KRED_NUM_THREADS"),
                     openMp = readEnvironment("OMP_NUM_THREADS");
    // OpenMP's variable may list a count for each level of nesting. Its faults are not ours to
    // report.
    int64_t wanted = parsePositive(own.empty() ? openMp.substr(0, openMp.find(',')) : own);
    if (!own.empty() && (wanted == 0 || wanted > kMaxThreads))
      return badValue("KRED_NUM_THREADS is '" + std::string(own) +
                      "', but must be a number from 1 to " + std::to_string(kMaxThreads));
    threadCount =
        static_cast<int>(std::min<int64_t>(wanted > 0 ? wanted : countUsableCores(), kMaxThreads));
  }
  count = threadCount;
  return {};
}

Status kred::setNumThreads(int64_t count) {
  if (count < 1 || count > kMaxThreads)
    return badValue("the count of threads must be from 1 to " + std::to_string(kMaxThreads) +
                    ", not " + std::to_string(count));
  threadCount = static_cast<int>(count);
  return {};
}

Status kred::getTarget(const Target *&target) {
  Status status = currentTarget ? Status() : setTarget("");
  target = currentTarget;
  return status;
}

Status kred::setTarget(std::string_view name) {
  return name.empty() ? selectTarget(readEnvironment("KRED_TARGET"), "KRED_TARGET")
                      : selectTarget(name, "the target");
}

Status kred::parseSchedule(std::string_view name, Schedule &schedule) {
  for (Schedule candidate : {Schedule::Rows, Schedule::Columns}) {
    if (name == getName(candidate)) {
      schedule = candidate;
      return {};
    }
  }
  return badValue("the schedule is 'rows' or 'columns', not '" + std::string(name) + "'");
}

std::optional<Schedule> kred::getForcedSchedule() {
  int forced = forcedSchedule;
  return forced < 0 ? std::nullopt : std::optional(static_cast<Schedule>(forced));
}

bool kred::isSplitForced() { return forcedSplit; }

bool kred::isPruningForced() { return forcedPruning; }

Status kred::isPruningAllowed(bool onGpu, bool &isAllowed) {
  std::string_view own = readEnvironment("KRED_PRUNE");
  if (!own.empty() && own != "0" && own != "1" && own != "gpu")
    return badValue("KRED_PRUNE is '" + std::string(own) + "', but must be 0, 1 or gpu");
  isAllowed = forcedPruning || (!getForcedSchedule() && (onGpu ? own == "gpu" : own != "0"));
  return {};
}

Status kred::forceSchedule(std::string_view name) {
  forcedPruning = name == "pruned";
  name = forcedPruning ? "rows" : name;
  size_t plus = name.find('+');
  bool splits = plus != std::string_view::npos && name.substr(plus) == "+split";
  name = name.substr(0, splits ? plus : name.size());
  Schedule schedule = Schedule::Rows;
  Status status = name.empty() ? Status() : parseSchedule(name, schedule);
  if (status.failed())
    return status;
  forcedSchedule = name.empty() ? -1 : static_cast<int>(schedule);
  forcedSplit = splits;
  return {};
}
