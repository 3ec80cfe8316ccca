#include "exporters/launch/launch_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/tables/launchers.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

using Lines = std::vector<std::string>;

// No syntax can quote a name, so one that a shell would not take is left out.
SetAndUnset spellable(EnvironmentChanges env) {
  std::erase_if(env, [](const auto& change) { return !is_variable_name(change.first); });
  return set_and_unset(env);
}

// As YAML and systemd read it. `expands` starts a substitution in that place, unless it is doubled.
std::string double_quoted(std::string_view text, char expands) {
  std::string quoted = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    if (letter == expands) quoted += expands;
    quoted += letter;
  }
  return quoted + '"';
}

std::string taskset(const std::string& cpus) {
  return cpus.empty() ? "" : fmt::format("taskset -c {} ", cpus);
}

// Only the value is quoted: a shell takes 'NAME=a b' for the name of a command.
std::string shell_assignment(const Assignment& assignment) {
  return assignment.name + '=' + shell_quoted(assignment.value);
}

std::string unset_prefix(const SetAndUnset& variables) {
  return variables.unset.empty() ? "" : fmt::format("env -u {} ", fmt::join(variables.unset, " -u "));
}

// "-x A=1 -x B=2 ", or without an option "A=1 B=2 ".
std::string set_prefix(const SetAndUnset& variables, std::string_view option = {}) {
  std::string text;
  for (const Assignment& assignment : variables.set) {
    text +=
        option.empty() ? shell_assignment(assignment) : fmt::format("{} {}", option, shell_quoted(assignment.text()));
    text += ' ';
  }
  return text;
}

Lines exports(const SetAndUnset& variables) {
  Lines lines;
  if (!variables.unset.empty()) lines.push_back(fmt::format("unset {}", fmt::join(variables.unset, " ")));
  for (const Assignment& assignment : variables.set) lines.push_back("export " + shell_assignment(assignment));
  return lines;
}

Lines as_command_line(SetAndUnset variables, const std::string& cpus, const Launcher& launcher) {
  const auto replaced_by_option = std::erase_if(variables.set, [&](const Assignment& assignment) {
    return std::ranges::contains(launcher.unbind_variables, assignment.name, &Variable::name);
  });
  return {fmt::format(fmt::runtime(launcher.command_line), fmt::arg("set", set_prefix(variables, launcher.set_option)),
                      fmt::arg("unset", unset_prefix(variables)), fmt::arg("taskset", taskset(cpus)),
                      fmt::arg("unbind", replaced_by_option > 0 ? std::string(launcher.unbind_option) + ' ' : ""))};
}

Lines as_batch_script(const SetAndUnset& variables, const std::string& cpus, const Launcher& scheduler) {
  Lines lines = exports(variables);
  lines.insert(lines.begin(), fmt::format("# {}", scheduler.where_to_export));
  // The next allocation may have other CPUs.
  if (!cpus.empty()) lines.push_back("# within this allocation only: " + taskset(cpus) + "COMMAND");
  return lines;
}

Lines as_unit_file(const SetAndUnset& variables, const std::string& cpus, const Launch& launch) {
  const auto unit = printable(launch.owner);
  // The job's owner can name its cgroup, and a name that starts with a dash would be an option.
  const auto* end_of_options = unit.starts_with('-') ? "-- " : "";
  Lines lines{fmt::format("# systemctl {}edit {}{}, then restart it", launch.is_user_unit ? "--user " : "",
                          end_of_options, shell_quoted(unit)),
              "[Service]"};
  for (const Assignment& assignment : variables.set) {
    const auto setting = assignment.text();
    const bool is_plain = shell_quoted(setting) == setting && !setting.contains('%');
    lines.push_back("Environment=" + (is_plain ? setting : double_quoted(setting, '%')));
  }
  for (const auto& name : variables.unset) lines.push_back("UnsetEnvironment=" + name);
  if (!cpus.empty()) lines.insert(lines.end(), {"CPUAffinity=", "CPUAffinity=" + cpus});
  return lines;
}

Lines as_pod_spec(const SetAndUnset& variables, const std::string& cpus) {
  Lines lines{"# in the container's spec"};
  if (!variables.set.empty()) lines.emplace_back("env:");
  for (const auto& [name, value] : variables.set) {
    lines.push_back(fmt::format("  - {{name: {}, value: {}}}", name, double_quoted(value, '$')));
  }
  if (!variables.unset.empty())
    lines.push_back(fmt::format("# remove from env, or from the image: {}", fmt::join(variables.unset, " ")));
  if (!cpus.empty()) lines.push_back("# on this node and cpuset only, start the command with: " + taskset(cpus));
  return lines;
}

}  // namespace

std::vector<std::string> launch_lines(const LaunchPlan& plan, const Launch& launch) {
  if (plan.env.empty() && !plan.cpus) return {};
  SetAndUnset variables = spellable(plan.env);
  for (auto& [name, value] : variables.set) value = printable(value);  // each must stay on its line
  const std::string cpus = plan.cpus ? plan.cpus->to_string() : "";
  const Launcher& launcher = find_launcher(launch.launcher);
  switch (launcher.syntax) {
    case Syntax::batch_script:
      return as_batch_script(variables, cpus, launcher);
    case Syntax::unit_file:
      return as_unit_file(variables, cpus, launch);
    case Syntax::pod_spec:
      return as_pod_spec(variables, cpus);
    case Syntax::command_line:
      break;
  }
  return as_command_line(variables, cpus, launcher);
}

std::vector<std::string> export_lines(const EnvironmentChanges& env) {
  return exports(spellable(env));
}

std::string env_prefix(const EnvironmentChanges& env) {
  const SetAndUnset variables = spellable(env);
  return unset_prefix(variables) + set_prefix(variables);
}

std::string binding_prefix(const CpuSet& cpus, const MemoryPolicy& memory) {
  if (memory.nodes.empty()) return taskset(cpus.to_string());
  return fmt::format("numactl --physcpubind={} --{}={} ", cpus.to_string(),
                     memory.interleaves() ? "interleave" : "preferred", memory.nodes.to_string());
}

std::string run_prefix(long workers, std::optional<int> threads, std::optional<Placement> placement) {
  auto prefix = fmt::format("threadfit run --workers {}", workers);
  if (threads) prefix += fmt::format(" --threads {}", *threads);
  if (placement) prefix += fmt::format(" --placement {}", to_string(*placement));
  return prefix + " -- ";
}

std::string shell_quoted(std::string_view text) {
  constexpr std::string_view harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
  if (!text.empty() && text.find_first_not_of(harmless) == std::string_view::npos) return std::string(text);
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return quoted + '\'';
}

}  // namespace threadfit
