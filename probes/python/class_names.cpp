#include "probes/python/class_names.hpp"

#include <algorithm>
#include <vector>

#include "model/text.hpp"
#include "probes/python/source_file.hpp"

namespace threadfit::python {
namespace {

constexpr std::size_t most_name_bytes = 256;
constexpr std::size_t most_definitions = 50'000;  // kept in all

struct Scope {
  std::size_t indent = 0;
  std::string prefix;  // of the names within it
};

// Whether the line opens or closes a string of several lines.
bool has_odd_triple_quotes(std::string_view line) {
  bool is_odd = false;
  for (const std::string_view quotes : {R"(""")", "'''"}) {
    for (auto at = line.find(quotes); at != std::string_view::npos; at = line.find(quotes, at + quotes.size()))
      is_odd = !is_odd;
  }
  return is_odd;
}

}  // namespace

std::map<int, std::string> find_definitions(std::string_view source) {
  std::map<int, std::string> definitions;
  std::vector<Scope> scopes;
  bool is_in_string = false;
  for (int number = 1; !source.empty(); ++number) {
    auto line = source.substr(0, source.find('\n'));
    source.remove_prefix(std::min(source.size(), line.size() + 1));
    const bool is_code = !is_in_string;
    is_in_string ^= has_odd_triple_quotes(line);
    // Comments, and the bracket that ends a long signature, do not end a block.
    const auto indent = line.find_first_not_of(" \t");
    if (!is_code || indent == std::string_view::npos || std::string_view("#)\r").contains(line[indent])) continue;
    while (!scopes.empty() && scopes.back().indent >= indent) scopes.pop_back();
    auto keyword = take_word(line, " \t");
    if (keyword == "async") keyword = take_word(line, " \t");
    if (keyword != "def" && keyword != "class") continue;
    const auto name = (scopes.empty() ? "" : scopes.back().prefix) + std::string(take_word(line, " \t(:"));
    if (name.size() > most_name_bytes) continue;
    if (keyword == "def") definitions.emplace(number, name);
    scopes.push_back({indent, name + (keyword == "def" ? ".<locals>." : ".")});
  }
  return definitions;
}

std::string ClassNames::add_class(int pid, const std::string& file, int first_line, const std::string& name) {
  if (name.starts_with('<')) return name;
  if (!files_.contains(file)) {
    if (definitions_ > most_definitions) *this = {};
    files_[file] = find_definitions(read_source(pid, file));
    definitions_ += 1 + files_[file].size();
  }
  // A decorated function begins at its first decorator.
  const auto& definitions = files_[file];
  const auto found = definitions.lower_bound(first_line);
  return found != definitions.end() && found->second.ends_with('.' + name) ? found->second : name;
}

}  // namespace threadfit::python
