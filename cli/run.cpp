#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/io/input.hpp"
#include "cli/verbatim.hpp"
#include "formats/saved_plan.hpp"
#include "model/errors.hpp"
#include "model/text.hpp"
#include "tuning/launch/allowance.hpp"
#include "tuning/launch/gpu_affinity.hpp"
#include "tuning/launch/process/supervisor.hpp"
#include "tuning/launch/rank.hpp"
#include "tuning/launch/workers.hpp"

namespace threadfit {
namespace {

struct RunOptions {
  Request request;
  std::string plan;
  Words command;
};

std::vector<Start> saved_starts(const RunOptions& options) {
  const Setting setting = parse_input(options.plan, parse_saved_plan);
  if (const auto rank = read_rank(); rank && rank->count > 1 && (setting.plan.cpus || setting.copies > 1)) {
    throw InputError(
        fmt::format("{} names CPUs for a whole job, which every rank would get; put `run --plan` before {}",
                    options.plan, rank->launcher->command));
  }
  const Topology topology = read_topology({});
  return starts_of(setting, options.command, topology, read_allowance(topology));
}

Allocation plan_and_warn(const Topology& topology, const Allowance& allowance, const Request& request,
                         const std::optional<Rank>& rank) {
  Allocation allocation = plan_workers(topology, allowance, request);
  if (!rank || rank->index == 0) std::ranges::for_each(allocation.warnings, print_error);
  return allocation;
}

// Under a launcher every rank makes the same plan, and starts its own part of it.
std::vector<Start> starts_for(const RunOptions& options) {
  const Topology topology = read_topology({});
  const Allowance own = read_allowance(topology);
  const auto rank = read_rank();
  Request request = options.request;
  if (!rank)
    return starts_of(plan_and_warn(topology, own, beside_gpus(request, topology, true), rank), options.command);
  const auto [allowance, sharing] = shared_cpus(topology, own, *rank);
  if (rank->count == 1)
    return starts_of(plan_and_warn(topology, allowance, beside_gpus(request, topology, true), rank), options.command);
  if (request.workers != 1 && request.workers != rank->count) {
    throw InputError(fmt::format("--workers is {}, but {} has started {} here; leave it out", request.workers,
                                 rank->launcher->command, counted(rank->count, "rank")));
  }
  request.workers = sharing.count;
  // Ranks that are each shown only their own GPU would make different plans, which could overlap.
  if (sharing.count == rank->count) request = beside_gpus(request, topology, true, rank->count);
  Allocation allocation = plan_and_warn(topology, allowance, request, rank);
  allocation.workers.assign(rank->count, WorkerShare(allocation.workers.at(sharing.index)));
  return {starts_of(allocation, options.command).at(rank->index)};
}

}  // namespace

Action define_run(CLI::App& command) {
  const auto options = std::make_shared<RunOptions>();
  add_worker_options(command, options->request);
  command.add_option("--plan", options->plan, "Apply the result of `tune --save` instead")
      ->type_name("FILE")
      ->excludes("--workers", "--threads", "--placement");
  verbatim(command.add_option("COMMAND", options->command,
                              "After --. {threads}, {worker} and {workers} in it are filled in"));
  command.positionals_at_end();  // what follows the program is the program's, also without --
  command.footer(
      "Under torchrun, mpirun or srun it starts one process, on that rank's share.\n"
      "The exit status is the command's.");
  return [options] {
    if (options->command.empty()) throw InputError("give a command after --");
    const auto starts = options->plan.empty() ? starts_for(*options) : saved_starts(*options);
    if (starts.size() == 1) become(starts.front());
    return static_cast<ExitStatus>(supervise(starts));
  };
}

}  // namespace threadfit
