#include "probes/python/product_lines.hpp"

#include <algorithm>
#include <cctype>

#include "model/tables/names.hpp"
#include "model/text.hpp"
#include "probes/python/source_file.hpp"

namespace threadfit::python {
namespace {

constexpr std::size_t most_lines = 50'000;  // kept in all, with one for each file

bool is_part_of_name(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

// "dot" for "c = np.dot".
std::string_view last_name(std::string_view text) {
  return text.substr(std::find_if_not(text.rbegin(), text.rend(), is_part_of_name).base() - text.begin());
}

}  // namespace

bool is_product_line(std::string_view line) {
  // numpy.linalg mostly calls LAPACK through a variable named gufunc.
  static const Names products{"dot", "matmul", "mm", "bmm", "addmm", "gufunc", "inv", "svd", "lstsq", "qr_r_raw"};
  static const Names costless{"", "append", "reshape", "t", "transpose", "view"};
  line = trim(line.substr(0, line.find('#')));
  bool has_product = !line.starts_with('@') && line.contains('@');
  for (auto at = line.find('('); at != std::string_view::npos; at = line.find('(', at + 1)) {
    const auto called = last_name(line.substr(0, at));
    if (matches_any(called, costless)) continue;
    if (!matches_any(called, products)) return false;
    has_product = true;
  }
  return has_product;
}

bool ProductLines::contains(int pid, const PythonFrame& frame) {
  if (lines_ > most_lines) *this = {};
  const auto [file, is_new] = files_.try_emplace(frame.function->file);
  if (is_new) {
    const std::string source = read_source(pid, file->first);
    std::string_view rest = source;
    for (int number = 1; !rest.empty(); ++number) {
      const auto line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
      if (is_product_line(line)) file->second.insert(number);
    }
    lines_ += 1 + file->second.size();
  }
  return file->second.contains(frame.line);
}

}  // namespace threadfit::python
