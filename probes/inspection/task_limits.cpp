#include "probes/inspection/task_limits.hpp"

#include <unistd.h>

#include <algorithm>

#include "model/text.hpp"
#include "probes/file.hpp"
#include "probes/machine/cgroups.hpp"
#include "probes/processes/procfs.hpp"

namespace threadfit {
namespace {

const CgroupMounts& mounts() {
  static const CgroupMounts found = read_cgroup_mounts();
  return found;
}

struct UsersThreads {
  std::optional<std::uint64_t> uid;
  std::uint64_t count = 0;
};

UsersThreads read_threads(int pid) {
  const auto status = read_file(process_path(pid, "status"));
  if (!status) return {};
  return {parse_keyed_number(*status, "Uid:"), parse_keyed_number(*status, "Threads:").value_or(0)};
}

std::optional<TaskLimit> read_user_limit(int pid) {
  constexpr std::string_view row = "Max processes";
  const auto [uid, threads] = read_threads(pid);
  if (uid.value_or(0) == 0) return std::nullopt;  // root is exempt
  const auto limits = read_file(process_path(pid, "limits"));
  if (!limits || !limits->contains(row)) return std::nullopt;
  auto rest = std::string_view(*limits).substr(limits->find(row) + row.size());
  const auto limit = parse_number<std::uint64_t>(take_word(rest));
  return limit ? std::optional(TaskLimit{.limit = *limit, .used = threads}) : std::nullopt;
}

std::uint64_t count_own_users_threads() {
  std::uint64_t total = 0;
  for (const int pid : list_ids(open_directory("/proc"))) {
    const auto [uid, threads] = read_threads(pid);
    total += uid == getuid() ? threads : 0;
  }
  return total;
}

}  // namespace

std::vector<TaskLimit> read_task_limits(int pid) {
  std::vector<TaskLimit> limits;
  for (auto limit : {read_task_limit(mounts(), read_cgroup_paths(pid)), read_user_limit(pid)}) {
    if (limit) limits.push_back(std::move(*limit));
  }
  return limits;
}

std::vector<TaskLimit> task_limits_since(std::span<const TaskLimit> earlier) {
  std::vector<TaskLimit> limits;
  for (const TaskLimit& then : earlier) {
    const auto known = std::ranges::find(limits, then.member, &TaskLimit::member);
    if (known != limits.end()) {
      known->limit = then.cgroup.empty() ? std::min(known->limit, then.limit) : known->limit;  // a script may lower it
    } else if (then.cgroup.empty()) {
      limits.push_back({.limit = then.limit, .used = count_own_users_threads()});
    } else if (auto now = read_task_limit(mounts(), {{mounts().contains("pids") ? "pids" : "", then.member}})) {
      now->refusals -= std::min(now->refusals, then.refusals);
      limits.push_back(std::move(*now));
    }
  }
  return limits;
}

}  // namespace threadfit
