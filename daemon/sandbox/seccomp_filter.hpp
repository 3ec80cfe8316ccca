#pragma once

namespace threadfit {

// Limits this thread, and those that it starts, to the system calls that the probes make. The rest fail with ENOSYS:
// no new file, socket, process or program, no signal to another process, no ptrace and no mount.
// Throws InspectionError if the kernel refuses the filter.
void filter_system_calls();

}  // namespace threadfit
