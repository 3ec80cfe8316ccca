#include "probes/sampling/duty.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "probes/clock.hpp"
#include "probes/processes/procfs.hpp"

namespace threadfit {
namespace {

constexpr double seconds_per_switch = 5e-6;  // measured in a virtual machine, where setting a timer costs the most
constexpr double tolerated_loss = 0.01;
constexpr double least_duty = 0.03;
constexpr double measuring_seconds = 0.005;
constexpr double least_run_seconds = 0.001;  // a job that hardly runs has little to lose

using Readings = std::vector<Schedstat>;

Readings read_threads(const ProfileRequest& request) {
  Readings readings;
  for (const auto& [pid, tid] : request) {
    const auto text = read_file(process_path(pid, fmt::format("task/{}/schedstat", tid)));
    readings.push_back((text ? parse_schedstat(*text) : std::nullopt).value_or(Schedstat{}));
  }
  return readings;
}

// Of all threads together, or of the one that switches most, since the others may be waiting for it.
double switch_rate(const Readings& before, const Readings& after) {
  double switches = 0;
  double most_switches = 0;
  double run = 0;
  double longest_run = least_run_seconds;
  for (std::size_t i = 0; i < after.size(); ++i) {
    if (after[i].run_ns < before[i].run_ns || after[i].timeslices < before[i].timeslices) continue;
    const auto its_switches = static_cast<double>(after[i].timeslices - before[i].timeslices);
    const double its_run = static_cast<double>(after[i].run_ns - before[i].run_ns) / 1e9;
    switches += its_switches;
    run += its_run;
    most_switches = std::max(most_switches, its_switches);
    longest_run = std::max(longest_run, its_run);
  }
  return std::max(switches / std::max(run, least_run_seconds), most_switches / longest_run);
}

}  // namespace

double duty_at(double switches_per_second) {
  const double loss = switches_per_second * seconds_per_switch;
  // Stretches have a cost of their own, so they must save at least half.
  return loss < 2 * tolerated_loss ? 1 : std::max(least_duty, tolerated_loss / loss);
}

// The moment can be a quiet one, and the threads' whole lives can hide a new phase, so the higher rate counts.
std::vector<double> measure_duties(std::span<const ProfileRequest> requests) {
  std::vector<Readings> before;
  before.reserve(requests.size());
  for (const ProfileRequest& request : requests) before.push_back(read_threads(request));
  sleep_until(seconds_since_boot() + measuring_seconds);
  std::vector<double> duties;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Readings after = read_threads(requests[i]);
    duties.push_back(duty_at(std::max(switch_rate(before[i], after), switch_rate(Readings(after.size()), after))));
  }
  return duties;
}

}  // namespace threadfit
