#include "diagnosis/facts/threads/stack_time.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/hot_spots/user_line.hpp"

namespace threadfit {
namespace {

constexpr double least_seconds = 0.05;  // of CPU time, which is about five stacks

// The framework that the line calls, if it is one that runs its work on threads of its own.
const Runtime* framework_of(const SourceLine& line, const ProcessWindow& process) {
  const std::string_view called =
      line.callee.empty() && is_stand_in(line.file, line.function) ? line.function : line.callee;
  const auto module = called.substr(0, called.find('.'));
  for (const Runtime* runtime : runtimes_of(process)) {
    if (std::ranges::contains(runtime->modules, module)) return runtime;
  }
  return nullptr;
}

// `a @ b` does not say whose arrays these are. It is a framework's product if the process calls one that has its own
// kernels, and otherwise NumPy's.
const Runtime* multiplier_of(const ProcessWindow& process, const Stacks& stacks, std::span<const LineTime> times) {
  for (const LineTime& time : times) {
    const Runtime* framework = framework_of(stacks.lines[time.line], process);
    if (framework != nullptr && !framework->embeds.empty()) return framework;
  }
  for (const Runtime* runtime : runtimes_of(process)) {
    if (runtime->dense_maths && runtime->kind == Kind::library && !runtime->generates_code) return runtime;
  }
  return nullptr;
}

// OpenMP's and BLAS's helpers have work only while their caller takes part in it. Other native threads work in the
// background, and those rest now and then or belong to a pool of tasks.
bool has_only_a_teams_helpers(const ProcessWindow& process) {
  constexpr double least_demand = 0.9;
  const auto works_in_background = [](const Runtime& runtime) {
    const bool has_own_threads = runtime.threads == Threads::own && runtime.kind != Kind::openmp;
    return runtime.drives_gpu() || (has_own_threads && (runtime.kind == Kind::framework || !runtime.dense_maths));
  };
  const auto is_partly_busy = [&](const ThreadWindow& thread) {
    return thread.tid != process.pid && thread.run > 0.1 && (thread.demand() < least_demand || !thread.is_steady());
  };
  return !loads(process, works_in_background) && std::ranges::none_of(process.threads, is_partly_busy);
}

// The part of the line's time in which its caller gave the helpers nothing to do.
double idle_share(const LineTime& time) {
  const double own = time.running - time.in_pools;
  const bool only_waits = own < 0.1 * time.waiting;  // for a queue, a socket or other processes
  return only_waits ? 1 : std::min(1.0, time.interpreting / std::max(own, 1e-9));
}

std::optional<StackTime> add_up(const ProcessWindow& process, const Stacks& stacks, std::span<const LineTime> times) {
  const Runtime* multiplier = multiplier_of(process, stacks, times);
  StackTime sum;
  double own = 0;
  double helpers = 0;
  for (const LineTime& time : times) {
    const double line_own = std::max(0.0, time.running - time.in_pools);
    const double in_products = std::min(1.0, time.in_products / std::max(line_own, 1e-9));
    const double with_gil = time.with_gil / std::max(line_own, 1e-9);
    own += line_own;
    helpers += time.in_pools;
    sum.interpreting += time.interpreting;
    sum.in_products += time.in_products;
    sum.helpers_in_products += in_products * time.in_pools;
    sum.helpers_spinning += idle_share(time) * time.in_pools;
    sum.cpus_by_runtime[multiplier] += in_products * time.running;
    sum.cpus_by_runtime[framework_of(stacks.lines[time.line], process)] +=
        std::max(0.0, 1 - in_products - std::max(with_gil, idle_share(time))) * time.running;
  }
  if (own + helpers < least_seconds) return std::nullopt;
  for (double* share : {&sum.interpreting, &sum.in_products}) *share = std::min(1.0, *share / std::max(own, 1e-9));
  for (double* share : {&sum.helpers_in_products, &sum.helpers_spinning}) *share /= std::max(helpers, 1e-9);
  sum.cpus_by_runtime.erase(nullptr);
  for (auto& [runtime, cpus] : sum.cpus_by_runtime) cpus *= process.run / (own + helpers);

  // With several Python threads at work, it is not known which threads are the native ones.
  constexpr double tolerance = 0.2;
  const bool main_calls = std::abs(helpers / (own + helpers) - helpers_run(process) / process.run) < tolerance;
  if (!main_calls && helpers > tolerance * own) return std::nullopt;
  if (!main_calls) sum.helpers_in_products = sum.in_products;
  if (!main_calls || !has_only_a_teams_helpers(process)) sum.helpers_spinning = 0;
  return sum;
}

}  // namespace

double helpers_run(const ProcessWindow& process) {
  const auto* main = main_thread(process);
  return std::max(0.0, process.run - (main != nullptr ? main->run : 0));
}

std::map<const ProcessWindow*, StackTime> find_stack_times(const WorkloadWindow& workload) {
  if (!workload.stacks) return {};
  const Stacks& stacks = **workload.stacks;
  std::map<int, std::vector<LineTime>> by_pid;
  for (const LineTime& time : stacks.times) by_pid[time.pid].push_back(time);
  std::map<const ProcessWindow*, StackTime> found;
  for (const auto& process : workload.processes) {
    if (process.run <= 0) continue;
    if (const auto time = add_up(process, stacks, by_pid[process.pid])) found.emplace(&process, *time);
  }
  return found;
}

}  // namespace threadfit
