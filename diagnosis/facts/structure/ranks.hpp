#pragma once

#include "diagnosis/facts/facts.hpp"
#include "model/nodes.hpp"

namespace threadfit {

// The share of time in which the process's pace-setting thread has work, or waits only for its own team.
double busy_share_of(const Facts& facts, const ProcessAccount& account);

// Whether it has a messaging library, in which it may wait by polling.
bool can_poll(const ProcessWindow& process);

// torchrun itself, or one of its ranks.
bool is_from_training_launcher(const ProcessWindow& process);

// Of the workload's ranks. If it has none, its busiest process stands for one.
std::vector<RankLoad> find_rank_loads(const Facts& facts);

}  // namespace threadfit
