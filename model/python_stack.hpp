#pragma once

#include <memory>
#include <string>
#include <vector>

namespace threadfit {

struct PythonFunction {
  std::string file;  // as Python has it: a path, or a label such as "<string>"
  std::string name;  // with its class: "ColorJitter.forward"
};

struct PythonFrame {
  std::shared_ptr<const PythonFunction> function;
  int line = 0;
  int instruction = 0;  // its place in the function's bytecode
};

// The innermost frame first.
using PythonStack = std::vector<PythonFrame>;

}  // namespace threadfit
