// The process's settings: set by a call, else by the environment, else from the host.

#ifndef KRED_RUNTIME_SETTINGS_H
#define KRED_RUNTIME_SETTINGS_H

#include "kred/Runtime/Plan.h"
#include "kred/Runtime/Status.h"
#include "kred/Runtime/Target.h"

#include <optional>

namespace kred {

/// The value of an environment variable; empty if it is unset.
std::string_view readEnvironment(const char *name);

constexpr int kMaxThreads = 1024;

Status getNumThreads(int &count);
Status setNumThreads(int64_t count);

Status getTarget(const Target *&target);
/// An empty name restores the default.
Status setTarget(std::string_view name);

Status parseSchedule(std::string_view name, Schedule &schedule);
std::optional<Schedule> getForcedSchedule();
bool isSplitForced();
/// By KRED_PRUNE. Of the forced schedules only "pruned" allows it, and then for calls of any size.
Status isPruningAllowed(bool onGpu, bool &isAllowed);
bool isPruningForced();
/// An empty name lets the shapes choose. With the suffix "+split", a GPU treats a small call as it
/// would a large one: it splits the columns across blocks, and folds constant factors.
Status forceSchedule(std::string_view name);

} // namespace kred

#endif // KRED_RUNTIME_SETTINGS_H
