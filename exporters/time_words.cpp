#include "exporters/time_words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/text.hpp"

namespace threadfit {

std::string_view words_for(const TimeLine& line, const WorkloadReport& workload) {
  return line.share == &TimeShares::working && !workload.usage.spin_share ? "running" : line.words;
}

std::string describe(const TimeShares& time, const WorkloadReport& workload) {
  std::vector<std::string> parts;
  for (const TimeLine& line : time_lines) {
    if (time.*line.share >= least_shown_share)
      parts.push_back(fmt::format("{} {:.0f}%", words_for(line, workload), 100 * time.*line.share));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string name_of(const ProcessKind& kind) {
  if (kind.pids.size() == 1) return kind.name;
  return !kind.name.contains(' ') ? counted(std::ssize(kind.pids), kind.name) : kind.name;
}

std::vector<const ProcessKind*> kinds_to_show(const WorkloadReport& workload) {
  constexpr long ranks_at_each_end = 3;
  std::vector<const ProcessKind*> shown;
  std::vector<const ProcessKind*> ranks;
  for (const ProcessKind& kind : workload.kinds) {
    shown.push_back(&kind);
    if (kind.name.starts_with("rank ") || kind.name.starts_with("PID ")) ranks.push_back(&kind);
  }
  if (std::ssize(ranks) <= 2 * ranks_at_each_end + 2) return shown;
  std::ranges::stable_sort(ranks, {}, [](const ProcessKind* kind) { return kind->time.working; });
  const std::span middle(ranks.begin() + ranks_at_each_end, ranks.end() - ranks_at_each_end);
  std::erase_if(shown, [&](const ProcessKind* kind) { return std::ranges::contains(middle, kind); });
  return shown;
}

std::vector<const HotSpot*> hot_spots_to_show(const WorkloadReport& workload, std::size_t most) {
  constexpr double least_share = 0.03;
  std::vector<const HotSpot*> shown;
  if (!workload.hot_spots) return shown;
  for (const HotSpot& spot : *workload.hot_spots) {
    if (spot.share >= least_share && shown.size() < most) shown.push_back(&spot);
  }
  return shown;
}

std::string place_of(const HotSpot& spot) {
  if (spot.line) return fmt::format("{}:{} in {}", base_name(spot.file), *spot.line, spot.function);
  if (spot.function.empty() || spot.file.empty()) return spot.function + spot.file;
  return fmt::format("{} in {}", spot.function, spot.file);
}

std::string describe(const HotSpot& spot) {
  return place_of(spot) + (spot.callee.empty() ? "" : ", calling " + spot.callee);
}

std::string describe(const Phase& phase, const WorkloadReport& workload) {
  auto text = fmt::format("{:.1f} CPUs", phase.run_cpus);
  if (phase.busy_threads > 0) text += ", " + counted(phase.busy_threads, "busy thread");
  // What held it up, where that is a large part of the time in which it did anything.
  for (const TimeLine& line : time_lines) {
    const bool is_a_loss = line.share != &TimeShares::working && line.share != &TimeShares::idle;
    if (is_a_loss && phase.time.*line.share >= std::max(least_shown_share, (1 - phase.time.idle) / 4))
      text += fmt::format(", {} {:.0f}%", words_for(line, workload), 100 * phase.time.*line.share);
  }
  return phase.hot_spots.empty() ? text : text + ": " + describe(phase.hot_spots.front());
}

std::string gain_in_words(Speedup speedup) {
  if (speedup.low == speedup.high) return fmt::format("about {:g}x", speedup.low);
  return fmt::format("{:g}x to {:g}x", speedup.low, speedup.high);
}

std::string cpus_text(double cpus) {
  const auto number = fmt::format("{:.3g}", cpus);
  return number + (number == "1" ? " CPU" : " CPUs");
}

std::string duration_text(double seconds) {
  constexpr double minute = 60;
  constexpr double hour = 3600;
  if (seconds < 2 * minute) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 1 : 0);
  if (seconds < 2 * hour) return fmt::format("{:.{}f} min", seconds / minute, seconds < 10 * minute ? 1 : 0);
  return fmt::format("{:.1f} h", seconds / hour);
}

std::string memory_text(std::uint64_t bytes) {
  const double megabytes = static_cast<double>(bytes) / 1e6;
  if (megabytes < 1000) return fmt::format("{:.0f} MB", megabytes);
  return fmt::format("{:.{}f} GB", megabytes / 1000, megabytes < 10'000 ? 1 : 0);
}

}  // namespace threadfit
