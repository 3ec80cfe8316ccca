#include "diagnosis/workloads/membership.hpp"

#include <algorithm>
#include <map>

namespace threadfit {

void Membership::carry_over(std::vector<ProcessGroup>& groups, const ProcessTable& table) {
  std::vector<Member> members;
  std::vector<ProcessGroup> joined;
  std::map<TaskId, std::size_t> indexes;
  for (ProcessGroup& group : groups) {
    for (const int pid : group.pids) {
      const TaskId process = table.at(pid).id;
      const auto known = std::ranges::lower_bound(members_, process, {}, &Member::process);
      if (known == members_.end() || known->process != process) continue;
      group.id = known->workload;
      break;
    }
    for (const int pid : group.pids) members.push_back({table.at(pid).id, group.id});
    if (const auto [index, is_new] = indexes.try_emplace(group.id, joined.size()); is_new) {
      joined.push_back(std::move(group));
    } else {
      joined[index->second].pids.append_range(group.pids);
    }
  }
  std::ranges::sort(members, {}, &Member::process);
  members_ = std::move(members);
  groups = std::move(joined);
}

}  // namespace threadfit
