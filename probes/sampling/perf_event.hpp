#pragma once

#include <linux/perf_event.h>

#include <optional>

#include "probes/file.hpp"

namespace threadfit {

// An event that follows one thread on any CPU, or with a `tid` of -1, whatever runs on that CPU. On failure, `errno`
// says why.
Descriptor open_perf_event(perf_event_attr& attributes, int tid, int cpu = -1);

// That error in the user's terms, with its remedy.
Missing explain_perf_error(int error);

std::optional<int> perf_event_paranoid();

}  // namespace threadfit
