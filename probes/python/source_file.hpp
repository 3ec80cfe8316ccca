#pragma once

#include <string>

namespace threadfit::python {

// The text of a .py file, as that process sees it. Empty if it is no such file, or cannot be read in time.
std::string read_source(int pid, const std::string& path);

}  // namespace threadfit::python
