#include "diagnosis/facts/process_facts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/tables/launchers.hpp"
#include "model/text.hpp"

namespace threadfit {

const LoadedRuntime* loaded(const ProcessWindow& process, std::string_view runtime_id) {
  return process.inspection ? process.inspection->find(runtime_id) : nullptr;
}

bool loads(const ProcessWindow& process, const Trait& trait) {
  return process.inspection && has_runtime(*process.inspection, trait);
}

std::vector<const Runtime*> runtimes_of(const ProcessWindow& process) {
  std::vector<const Runtime*> found;
  for (const Runtime& runtime : runtimes()) {
    if (loaded(process, runtime.id) != nullptr) found.push_back(&runtime);
  }
  return found;
}

const Runtime* embedder_of(const ProcessWindow& process, const Runtime& runtime) {
  for (const Runtime& other : runtimes()) {
    if (std::ranges::contains(other.embeds, runtime.id) && loaded(process, other.id) != nullptr) return &other;
  }
  return nullptr;
}

std::optional<std::string> variable(const ProcessWindow& process, std::string_view name) {
  if (process.environment() == nullptr) return std::nullopt;
  const auto found = process.environment()->find(name);
  if (found == process.environment()->end()) return std::nullopt;
  return found->second;
}

std::optional<std::string> variable_set_in_code(const ProcessWindow& process, std::string_view name) {
  if (!process.inspection || !process.inspection->current_environment) return std::nullopt;
  const auto found = process.inspection->current_environment->find(name);
  if (found == process.inspection->current_environment->end() || found->second == variable(process, name))
    return std::nullopt;
  return found->second;
}

std::optional<std::string> variable_in_force(const ProcessWindow& process, std::string_view name) {
  auto value = variable_set_in_code(process, name);
  return value ? value : variable(process, name);
}

std::optional<int> rank_number(const ProcessWindow& process) {
  for (const Launcher& launcher : launchers()) {
    for (const RankVariables& rank : launcher.ranks) {
      if (const auto index = variable(process, rank.index)) return parse_number<int>(*index);
    }
  }
  return std::nullopt;
}

std::string describe_variable(const WorkloadWindow& workload, const ProcessWindow& process, std::string_view name) {
  if (const auto own = variable_set_in_code(process, name)) {
    // A process's title can overwrite those that it started with.
    const auto* setter =
        process.inspection->environment ? "the program sets itself" : "its launcher or the program sets";
    return fmt::format("{}={}, which {}", name, *own, setter);
  }
  const auto value = variable(process, name);
  const auto setting = fmt::format("{}={}", name, value.value_or(""));
  // The nearest ancestor that was started without it is the one that set it.
  int parent = process.parent;
  for (auto ancestor = workload.processes.rbegin(); ancestor != workload.processes.rend(); ++ancestor) {
    if (ancestor->pid != parent || !ancestor->inspection || !ancestor->inspection->environment) continue;
    if (variable(*ancestor, name) != value)
      return fmt::format("{}, set by {}", setting, ancestor->inspection->command.name);
    parent = ancestor->parent;
  }
  return setting + " in its environment";
}

std::vector<std::string_view> binding_variables(const ProcessWindow& process) {
  static const Names switched_off{"false", "none", "disabled", "nobind", "*,none"};
  std::vector<std::string_view> names;
  for (const Runtime* runtime : runtimes_of(process)) {
    for (const auto name : runtime->binding_variables) {
      const auto value = variable(process, name);
      if (value && !matches_any(lower_case(*value), switched_off) && !std::ranges::contains(names, name)) {
        names.push_back(name);
      }
    }
  }
  return names;
}

bool is_busy(const ThreadWindow& thread) {
  return thread.demand() >= 0.1;
}

int count_busy(const ProcessWindow& process) {
  // Threads that come and go take turns, so they count by how many want a CPU at once.
  double newborn = 0;
  int steady = 0;
  for (const auto& thread : process.threads) {
    newborn += thread.newborn ? std::max(thread.demand(), thread.runnable) : 0;
    steady += !thread.newborn && is_busy(thread) ? 1 : 0;
  }
  return steady + static_cast<int>(newborn + 0.75);
}

std::vector<const ProcessWindow*> working_processes(const WorkloadWindow& workload) {
  std::vector<const ProcessWindow*> busy;
  std::vector<const ProcessWindow*> all;
  for (const auto& process : workload.processes) {
    all.push_back(&process);
    if (count_busy(process) > 0 || process.run >= 0.1) busy.push_back(&process);
  }
  return busy.empty() ? all : busy;
}

std::optional<std::string> job_variable(const WorkloadWindow& workload, std::string_view name) {
  for (const auto& process : workload.processes) {
    if (auto value = variable(process, name)) return value;
  }
  return std::nullopt;
}

std::string advice_of(const WorkloadWindow& workload, std::string_view Runtime::* advice) {
  for (const Runtime& runtime : runtimes()) {
    const auto loads_it = [&](const ProcessWindow& process) { return loaded(process, runtime.id) != nullptr; };
    if (!(runtime.*advice).empty() && std::ranges::any_of(workload.processes, loads_it))
      return std::string(runtime.*advice);
  }
  return {};
}

double switches_per_second(const ProcessWindow& process) {
  double switches = 0;
  for (const auto& thread : process.threads) switches += thread.timeslices_per_second;
  return switches;
}

bool restarts_copies_of_itself(const WorkloadWindow& workload, const ProcessWindow& process) {
  return process.inspection && std::ranges::any_of(workload.processes, [&](const ProcessWindow& child) {
           return child.is_restarted && child.parent == process.pid && child.inspection &&
                  child.inspection->command.name == process.inspection->command.name;
         });
}

bool hands_over_tiny_calls(const ProcessWindow& process) {
  constexpr double shortest_useful_turn_seconds = 100e-6;
  return switches_per_second(process) * shortest_useful_turn_seconds > process.run;
}

const ThreadWindow* main_thread(const ProcessWindow& process) {
  const auto found = std::ranges::find(process.threads, process.pid, &ThreadWindow::tid);
  return found == process.threads.end() ? nullptr : &*found;
}

}  // namespace threadfit
