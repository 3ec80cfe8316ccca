#include "probes/inspection/command_line.hpp"

#include <algorithm>
#include <span>

#include "model/tables/allowed_variables.hpp"
#include "model/tables/launchers.hpp"
#include "model/tables/runtimes.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

using Arguments = std::span<const std::string_view>;

constexpr std::string_view nul{"\0", 1};
constexpr std::size_t max_text_length = 200;
constexpr std::size_t max_variables = 256;

const Names other_interpreters{"julia", "Rscript", "R"};
const Names wrappers{"sh",   "bash", "dash",    "zsh",   "fish",  "ksh", "tcsh",  "csh",        "sudo", "su",
                     "time", "env",  "timeout", "nohup", "flock", "uv",  "conda", "micromamba", "tini"};
const Names worker_modules{"*loky*", "multiprocessing.*"};

// The options of Julia and R are not known here, and some take code, so only what is plainly a script's path is a name.
Command scripted(Arguments arguments) {
  for (auto argument : arguments.subspan(1)) {
    if (argument.starts_with("--file=")) argument.remove_prefix(argument.find('=') + 1);  // as Rscript starts R
    const bool is_script = argument.ends_with(".jl") || argument.ends_with(".R");
    const bool is_path = !argument.starts_with('-') && argument.find_first_of(" =(\"'") == std::string_view::npos;
    if (is_script && is_path) return {std::string(base_name(argument))};
  }
  return {std::string(base_name(arguments.front()))};
}

// The script or module that Python runs. Code given with -c has no name, and may hold secrets.
Command interpreted(Arguments arguments) {
  const auto interpreter = base_name(arguments.front());
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    const auto argument = arguments[i];
    const auto next = i + 1 < arguments.size() ? arguments[i + 1] : "";
    if (argument == "-") break;
    if (!argument.starts_with('-')) return {std::string(base_name(argument))};
    if (argument.starts_with("--")) continue;
    // Short options can be joined, as in -um; these four take a value, joined too or as the next argument.
    const auto option = argument.find_first_of("cmWX");
    if (option == std::string_view::npos) continue;
    const bool joined = option + 1 < argument.size();
    const auto value = joined ? argument.substr(option + 1) : next;
    if (argument[option] == 'm') {
      return {std::string(value), matches_any(value, worker_modules) ? Role::worker : Role::program};
    }
    if (argument[option] == 'c') {
      return {std::string(interpreter), value.starts_with("from multiprocessing") ? Role::worker : Role::program};
    }
    if (!joined) ++i;
  }
  return {std::string(interpreter)};
}

std::optional<int> thread_option(Arguments arguments) {
  const auto* runtime = runtime_of_program(base_name(arguments.front()));
  if (runtime == nullptr) return std::nullopt;
  const auto option = std::ranges::find_first_of(arguments, runtime->count_options);
  return arguments.end() - option >= 2 ? parse_number<int>(option[1]) : std::nullopt;
}

// setproctitle packs a whole command line into the first argument, where the rest must not become the name. A path
// may have blanks too, but then it ends in the kernel's name for the process.
bool is_title(std::string_view first_argument, std::string_view comm) {
  const auto has_blank = [](std::string_view text) { return text.contains(' '); };
  const auto program = base_name(first_argument);
  return has_blank(first_argument) && (has_blank(program) || !program.starts_with(comm));
}

bool is_interpreter(std::string_view program) {
  return std::ranges::any_of(runtimes(), [&](const Runtime& runtime) {
    return runtime.is_interpreter &&
           (matches_any(program, runtime.programs) || matches_any(program, runtime.lookalikes));
  });
}

bool is_wrapper(std::string_view program) {
  return matches_any(program, wrappers) || any_launcher_has(&Launcher::wrappers, program);
}

}  // namespace

Command parse_command_line(std::string_view cmdline, std::string_view comm) {
  const auto arguments = split(cmdline, nul);
  Command command;
  if (!arguments.empty() && !is_title(arguments.front(), comm)) {
    const auto program = base_name(arguments.front());
    command = {std::string(program)};
    if (is_interpreter(program)) command = interpreted(arguments);
    if (matches_any(program, other_interpreters)) command = scripted(arguments);
    command.thread_option = thread_option(arguments);
  }
  command.name = command.name.empty() ? std::string(comm) : printable(command.name.substr(0, max_text_length));
  if (any_launcher_has(&Launcher::programs, command.name)) command.role = Role::launcher;
  if (is_wrapper(command.name) || is_wrapper(comm)) command.role = Role::wrapper;
  return command;
}

Reading<Environment> parse_environment(std::string_view environ) {
  const Missing overwritten{"the process has overwritten its environment, as setproctitle does"};
  if (static_cast<std::size_t>(std::ranges::count(environ, '\0')) * 2 > environ.size()) return overwritten;
  Environment environment;
  for (const auto entry : split(environ, nul)) {
    const auto equals = entry.find('=');
    if (equals == std::string_view::npos) return overwritten;
    const auto name = entry.substr(0, equals);
    const auto value = allowed_value(name, entry.substr(equals + 1));
    if (!value.empty() && environment.size() < max_variables)
      environment.emplace(name, printable(value.substr(0, max_text_length)));
  }
  return environment;
}

}  // namespace threadfit
