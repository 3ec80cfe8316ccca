#pragma once

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "model/tables/names.hpp"

namespace threadfit {

// What a launcher starts, which decides how its jobs are recognised.
enum class Starts {
  ranks,       // several processes of one job, inside whatever started the launcher itself
  batch_jobs,  // it is a batch scheduler
  pods,
  containers,
  services,
  commands,
};

// The language in which a plan is written down for a launcher.
enum class Syntax { command_line, batch_script, unit_file, pod_spec };

// The variables that tell a process which of a node's ranks it is.
struct RankVariables {
  std::string_view index;
  std::string_view count;
  std::string_view node;          // if there is one, `count` is a list by node such as "4(x2),3", and this indexes it
  std::string_view index_in_job;  // among the ranks of all nodes
  std::string_view count_in_job;
};

// Everything that threadfit knows about one way to start jobs. Patterns use `*`.
struct Launcher {
  std::string_view id;       // as reports print it
  std::string_view name;     // of a batch scheduler, as in "Slurm job 4121"
  std::string_view command;  // what messages call the program that starts the processes
  Starts starts = Starts::ranks;

  // How to recognise its jobs.
  Names programs;        // whose descendants are one workload
  Names wrappers;        // programs that only stand between it and a job, as a shell does
  Names cgroups;         // patterns of its jobs' cgroup paths
  Names step_cgroups;    // the same, for paths that name the job and its step as in job_7/step_0
  Names parent_cgroups;  // patterns of the one folder above a container's
  Names job_variables;   // any one of these marks a job

  // What it tells a job. These and `job_variables` are read from other processes, and so are allow-listed.
  std::string_view id_variable;
  std::string_view step_variable;
  std::string_view account_variable;
  std::string_view array_variable;  // the id of the job's array, where each of its jobs has another of its own
  std::string_view task_variable;   // the job's index in its array
  std::string_view cpus_variable;   // how many CPUs the job was given on this node
  std::string_view pid_variable;    // the process that it started itself

  // What it tells a rank. A report names a rank by its index. The rest are read only from our own environment.
  std::vector<RankVariables> ranks;
  Names launch_variables;          // together they tell one launch from the next, and are the same in all its ranks
  std::string_view node_variable;  // its own name for the node
  bool starts_rank_per_gpu = false;
  bool keeps_whole_mask = false;  // its own process may run on the CPUs of all its ranks
  Variable default_count;         // the thread count that it sets where the user set none...
  std::string_view run_variable;  // ...in processes that have this variable
  Variable bound_at_launch;       // says that it has bound the rank...
  Names binding_choices;          // ...and any of these, that the user asked for that binding

  // How to write a plan for it. In `command_line`, {set} and {unset} stand for the variables, {taskset} for the CPUs
  // and {unbind} for `unbind_option`. Each is empty or ends in a blank.
  Syntax syntax = Syntax::command_line;
  std::string_view command_line = "{unset}{set}{taskset}COMMAND";
  std::string_view set_option;       // passes one variable to the job; without it, the shell's assignments do
  std::string_view where_to_export;  // in a batch script

  // How to place a job. {cpus} stands for a list of CPUs, and {threads} for the size of a team.
  std::string_view place_compact = "numactl --physcpubind={cpus} --localalloc";
  std::string_view place_scatter = "numactl --physcpubind={cpus} --interleave=all";

  // How to lift its binding.
  bool binds_by_default = false;
  std::string_view unbind_advice;          // {cores} stands for those of each task; empty if it never binds
  std::vector<Variable> unbind_variables;  // a plan holds these, so that a program can apply it...
  std::string_view unbind_option;          // ...and a person is shown this instead

  // How to ask for {cpus} CPUs, which is {percent} of one, for the container or the unit {owner}.
  std::string_view cpus_request;

  // How to keep a job off the node {node}.
  std::string_view exclude_request;

  bool can_bind() const { return !unbind_advice.empty(); }
};

// Where several of them mark a job, the earlier row wins.
std::span<const Launcher> launchers();

// Null if no row passes the test.
template <class Test>
const Launcher* first_launcher(Test test) {
  const auto table = launchers();
  const auto found = std::ranges::find_if(table, test);
  return found == table.end() ? nullptr : &*found;
}

// The shell, if the table has no such row.
const Launcher& find_launcher(std::string_view id);

// The one that starts services.
const Launcher& service_manager();

// Whether the name matches a pattern in that column of any row, as in `any_launcher_has(&Launcher::programs, "srun")`.
bool any_launcher_has(Names Launcher::* column, std::string_view name);

// Whether it is among any row's `unbind_variables`.
bool is_unbind_variable(std::string_view name);

}  // namespace threadfit
