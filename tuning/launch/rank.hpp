#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "model/tables/launchers.hpp"
#include "model/tuning/allocation.hpp"

namespace threadfit {

// Which we are of the processes that a launcher started on this node.
struct Rank {
  const Launcher* launcher = nullptr;
  int index = 0;
  int count = 1;
  int count_in_job = 1;  // on all nodes
};

// A variable's value by its name; empty if it is unset.
using VariableLookup = std::function<std::string_view(std::string_view)>;

// From the variables of the innermost launcher. Throws InputError if they make no sense.
std::optional<Rank> parse_rank(const VariableLookup& value_of);
std::optional<Rank> read_rank();

// One node's entry in a Slurm list such as "4(x2),3".
std::optional<int> parse_tasks_on_node(std::string_view list, int node);

// What we share with which ranks. Each rank works it out alone, so all must come to the same answer.
struct SharedCpus {
  Allowance allowance;
  Rank rank;  // among those that share it
};

// mpirun's default binding is undone, since it gives a rank one core. CPUs that a rank was given on purpose stay its
// own.
SharedCpus shared_cpus(const Topology& topology, Allowance own, const Rank& rank);

}  // namespace threadfit
