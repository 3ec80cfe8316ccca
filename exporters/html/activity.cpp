#include "exporters/html/activity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "exporters/html/page.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

constexpr std::size_t most_activity_rows = 16;

// The mean of these threads.
Fields thread_row(std::span<const BusyThread> threads) {
  double run = 0;
  double wait = 0;
  for (const BusyThread& thread : threads) {
    run += thread.run_cpus / static_cast<double>(threads.size());
    wait += thread.wait_cpus / static_cast<double>(threads.size());
  }
  const auto label =
      threads.size() == 1 ? fmt::format("thread {}", threads.front().tid) : counted(std::ssize(threads), "thread");
  return {{"label", label},
          {"run_width", fixed(100 * run, 1)},
          {"wait_width", fixed(100 * wait, 1)},
          {"run_percent", fixed(100 * run, 0)},
          {"wait_percent", fixed(100 * wait, 0)}};
}

// A row for each thread. Past `most_activity_rows` threads, those whose running time rounds to the same tenth share a
// row.
std::vector<Fields> thread_rows(std::vector<BusyThread> threads) {
  std::ranges::stable_sort(threads, std::greater{}, &BusyThread::run_cpus);
  const auto tenths = [](const BusyThread& thread) { return std::lround(10 * std::min(1.0, thread.run_cpus)); };
  std::vector<Fields> rows;
  for (auto first = threads.begin(); first != threads.end();) {
    const auto starts_row = [&](const BusyThread& thread) {
      return threads.size() <= most_activity_rows || tenths(thread) != tenths(*first);
    };
    const auto last = std::find_if(first + 1, threads.end(), starts_row);
    rows.push_back(thread_row({first, last}));
    first = last;
  }
  return rows;
}

// The widest instructions first, without those that would show as 0%.
std::vector<Fields> instruction_shares(const Usage& usage) {
  std::vector<Fields> shares;
  for (auto width = usage.share_by_bits.rbegin(); width != usage.share_by_bits.rend(); ++width) {
    const auto [bits, share] = *width;
    if (share < 0.005) continue;
    shares.push_back({{"colour", bits > 512 ? "tiles" : fmt::format("bits{}", bits)},
                      {"kind", bits == 0    ? "no arithmetic"
                               : bits <= 64 ? "scalar"
                                            : fmt::format("{}-bit", bits)},
                      {"width", fixed(100 * share, 1)},
                      {"percent", fixed(100 * share, 0)}});
  }
  return shares;
}

}  // namespace

Html activity_html(const WorkloadReport& workload) {
  if (workload.busy.empty()) return {};
  const Usage& usage = workload.usage;
  const auto instructions = instruction_shares(usage);
  return render_template(
      "activity.mustache",
      {{"name", workload.name},
       {"run_cpus", fixed(usage.run_cpus, 1)},
       {"budget_cpus", fmt::format("{:.3g}", usage.budget_cpus)},
       {"wait_cpus", usage.wait_cpus ? fixed(*usage.wait_cpus, 1) : ""},
       {"spin_percent", usage.spin_share ? fixed(100 * *usage.spin_share, 0) : ""},
       {"local_memory_percent", usage.local_memory_share ? fixed(100 * *usage.local_memory_share, 0) : ""},
       {"instructions_per_cycle", usage.instructions_per_cycle ? fixed(*usage.instructions_per_cycle, 2) : ""},
       {"placement", std::string(to_string(workload.placement))},
       {"rows", thread_rows(workload.busy)},
       {"has_instructions", !instructions.empty()},
       {"instructions", instructions}});
}

}  // namespace threadfit
