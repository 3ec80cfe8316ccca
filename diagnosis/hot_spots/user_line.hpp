#pragma once

#include "model/python_stack.hpp"
#include "model/recorded/stacks.hpp"

namespace threadfit {

// The innermost frame in the user's own code, which excludes the standard library and installed packages, and the first
// library function below it that a user would know. Where there is no such frame, as in a console script or a pool's
// worker, the package that was started stands in for the user's code.
SourceLine find_user_line(const PythonStack& stack);

// Whether it is such a package's line: those alone have functions that are named after the top of their path.
bool is_stand_in(std::string_view file, std::string_view function);

// Whether a JIT is tracing or compiling a function.
bool compiles(const PythonStack& stack);

// Whether it is in the middle of starting a process or a thread.
bool starts_workers(const PythonStack& stack);

}  // namespace threadfit
