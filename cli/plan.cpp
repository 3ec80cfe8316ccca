#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "exporters/text/allocation.hpp"
#include "model/errors.hpp"
#include "tuning/launch/allowance.hpp"
#include "tuning/launch/gpu_affinity.hpp"
#include "tuning/launch/workers.hpp"

namespace threadfit {
namespace {

struct PlanOptions {
  std::string format;
  MachineSource source;
  Request request;
  std::string cpus;
};

// On another machine the list replaces what its files say, since the next job there may be given other CPUs.
Allowance allowance_for(const Topology& topology, const PlanOptions& options) {
  Allowance own = read_allowance(topology, options.source);
  if (options.cpus.empty()) return own;
  const bool is_here = options.source.sysroot.empty() && options.source.topology_xml.empty();
  const CpuSet possible = is_here ? own.cpus : topology.all();
  const auto chosen = CpuSet::parse(options.cpus);
  if (!chosen || chosen->empty() || !possible.contains(*chosen)) {
    throw InputError(fmt::format("--cpus: '{}' is not a list of CPUs within {}", options.cpus, possible.to_string()));
  }
  return {*chosen, is_here ? own.quota_cpus : std::nullopt, "--cpus"};
}

}  // namespace

Action define_plan(CLI::App& command) {
  const auto options = std::make_shared<PlanOptions>();
  add_worker_options(command, options->request);
  command.add_option("--cpus", options->cpus, "Plan for these CPUs, such as 0-15,32-47")->type_name("LIST");
  add_format_option(command, options->format, {"text", "json"});
  add_machine_options(command, options->source);
  return [options] {
    const Topology topology = read_topology(options->source);
    const Request request = beside_gpus(options->request, topology, options->source.is_this_machine());
    const Allowance allowance = allowance_for(topology, *options);
    const Allocation allocation = plan_workers(topology, allowance, request);
    const PlanOrigin origin{.cpus = options->cpus.empty() ? std::nullopt : std::optional(allowance.cpus),
                            .follows_gpus = !request.preferred.empty() && !request.placement_is_chosen};
    print(options->format == "json" ? render_json(allocation)
                                    : render_text(allocation, topology, origin, stdout_style()));
    return ExitStatus::ok;
  };
}

}  // namespace threadfit
