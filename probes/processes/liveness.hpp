#pragma once

#include <string>

#include "model/recorded/snapshot.hpp"

// Whether a process that was noted down earlier, perhaps by another daemon, still runs.
namespace threadfit {

// A TaskId holds only within one boot, which this names. Empty if the kernel does not say.
std::string read_boot_id();

// Where /proc hides the process, only its number can be checked, so a later one with that number counts too.
bool process_is_alive(TaskId process);

}  // namespace threadfit
