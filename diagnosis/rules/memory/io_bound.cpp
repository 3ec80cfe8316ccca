#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/rule.hpp"

namespace threadfit {
namespace {

Outcome check_io_bound(const Facts& facts) {
  if (!facts.waits_for_disk()) return Clear{};
  const StorageUse& use = facts.storage;
  const auto& bytes = use.bytes_per_second;
  const double major_faults = use.major_faults_per_second;
  const bool paging = major_faults >= 20;
  const double active = use.stalled + use.transferring + use.computing;
  const double stalled_share = 1 - use.computing / active;
  const double gain = std::min(gain_without(stalled_share), facts.budget.cpus() / std::max(use.computing, 0.01));

  Finding finding{.severity = Severity::warning,
                  .message = fmt::format("it waits for {} {:.0f}% of the time", paging ? "pages from disk" : "storage",
                                         100 * stalled_share),
                  .evidence = {{"stalled_threads", use.stalled},
                               {"major_faults_per_second", major_faults},
                               {"run_cpus", facts.run}},
                  .speedup = around(std::max(1.0, gain))};
  if (bytes) {
    finding.details.push_back(fmt::format("it moves {:.1f} MB a second to and from local disks", *bytes / 1e6));
    finding.evidence["disk_bytes_per_second"] = *bytes;
  }
  if (paging) finding.details.push_back(fmt::format("{:.0f} page faults a second have to go to disk", major_faults));
  finding.details.emplace_back("threads are not the problem, so no thread advice is given");
  const auto* advice =
      paging ? "its data does not stay in memory: raise the memory limit, or use a smaller model, batch or data set"
             : "keep the data in memory (page cache or /dev/shm) or on a faster local disk, read ahead in "
               "larger blocks, and write or fsync checkpoints and logs less often";
  return Verdict{finding, {.manual = {advice}}};
}

}  // namespace

Rule io_bound_rule() {
  return {
      {.rule = "io-bound",
       .summary = "The job waits for a disk, or for paging",
       .detects = "Waiting for storage, and the kernel's work on the transfers, take a quarter of the job's active "
                  "time or more. It goes by thread states, "
                  "the job's disk traffic and major faults, and the host's iowait.",
       .cost = "The CPUs idle until the data arrives. This finding silences the thread rules, whose advice would "
               "not help.",
       .fine = "Loading at start-up, and reading ahead that keeps the computation fed.",
       .fix = "Keep the data in memory or on a faster disk, read larger blocks, or sync less often. For paging, give "
              "the job more memory.",
       .gain = "The time stalled and working, over the time spent computing."},
      check_io_bound,
      WithGpu::can_starve,
      Blame::storage};
}

}  // namespace threadfit
