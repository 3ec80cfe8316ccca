#include "probes/processes/pid_list.hpp"

#include <algorithm>
#include <array>

#include "model/text.hpp"

namespace threadfit {

std::vector<int> PidList::read(const Descriptor& proc, const ProcessTable& known) {
  constexpr int most_tried = 500;
  constexpr int most_reads_between_listings = 30;  // for a restored process, which chooses its own id
  std::array<char, 32> buffer;
  const int last = parse_number<int>(trim(read_short_file(proc, "sys/kernel/ns_last_pid", buffer))).value_or(0);
  // A task can have its id before it can be found, so each id is tried twice.
  const int before = std::exchange(last_pid_, last);
  const int from = std::exchange(tried_up_to_, before);
  const bool are_few = from > 0 && from <= before && before <= last && last - from <= most_tried;
  if (!are_few || known.empty() || ++reads_since_listing_ > most_reads_between_listings) {
    reads_since_listing_ = 0;
    return list_ids(proc);
  }
  std::vector<int> pids;
  pids.reserve(known.size() + (last - from));
  for (const auto& [pid, process] : known) pids.push_back(pid);
  for (int pid = from + 1; pid <= last; ++pid) {
    if (!known.contains(pid)) pids.push_back(pid);
  }
  std::ranges::inplace_merge(pids, pids.begin() + std::ssize(known));
  return pids;
}

}  // namespace threadfit
