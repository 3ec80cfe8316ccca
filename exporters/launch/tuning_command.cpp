#include "exporters/launch/tuning_command.hpp"

#include <fmt/format.h>

#include "exporters/launch/launch_text.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// Control characters and stray bytes must not be printed, and only $'...' turns \xNN back into them.
std::string bash_quoted(const std::string& word) {
  if (printable(word) == word) return shell_quoted(word);
  std::string inner;
  for (const char letter : word) {
    const bool is_special = letter == '\\' || letter == '\'' || letter == '!';
    inner += is_special ? fmt::format("\\x{:02x}", int{letter}) : std::string(1, letter);
  }
  return "$'" + printable(inner) + '\'';
}

// Only a shell understands bare assignments, and it has no way to unset a variable for one command.
std::string variables_prefix(const EnvironmentChanges& env, bool follows_a_program) {
  const auto [set, unset] = set_and_unset(env);
  std::string prefix = !unset.empty() || (follows_a_program && !set.empty()) ? "env " : "";
  for (const auto& name : unset) prefix += fmt::format("-u {} ", name);
  for (const auto& [name, value] : set) prefix += fmt::format("{}={} ", name, bash_quoted(value));
  return prefix;
}

}  // namespace

std::string command_line_of(const Setting& setting, const std::vector<std::string>& command) {
  const auto& [env, cpus, manual] = setting.plan;
  // The variables follow `run`, which would replace those that set thread counts or bindings.
  std::string line = setting.copies > 1 ? run_prefix(setting.copies, setting.threads, setting.placement) : "";
  line += variables_prefix(env, !line.empty());
  if (cpus) {
    line += binding_prefix(*cpus, setting.memory);
  } else if (command.front() == "time" || command.front().contains('=')) {
    line += "nice -n 0 ";  // changes nothing, but keeps the program from being read as a keyword or an assignment
  }
  for (const auto& word : command) line += bash_quoted(word) + ' ';
  line.pop_back();
  return line;
}

}  // namespace threadfit
