#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "model/python_stack.hpp"

namespace threadfit::python {

// Whether all the native work on this line of source is a matrix product or a factorisation: `c = a @ b`, but not
// `c = np.tanh(a @ b)`, where either part may take the time.
bool is_product_line(std::string_view line);

// A native function has no frame, and the object that is being called is a variable. So this looks in the source file.
class ProductLines {
 public:
  bool contains(int pid, const PythonFrame& frame);

 private:
  std::map<std::string, std::set<int>> files_;
  std::size_t lines_ = 0;
};

}  // namespace threadfit::python
