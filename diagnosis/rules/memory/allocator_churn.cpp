#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/process_facts.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/plan/malloc_cache.hpp"
#include "diagnosis/rules/rule.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

constexpr double page_bytes = 4096;
constexpr double least_faults_per_cpu_second = 500;  // huge pages make few faults, but each clears 2 MB

// The page faults of the processes that are past their start-up.
struct Faults {
  double per_second = 0;
  double growth_bytes_per_second = 0;
  double run = 0;
  const ProcessWindow* worst = nullptr;
};

Faults count_faults(const WorkloadWindow& workload) {
  Faults faults;
  for (const auto& process : workload.processes) {
    // A process that has just started, or that pages from disk, faults for other reasons.
    const auto* main = main_thread(process);
    const bool just_started = process.is_restarted || (main != nullptr && main->newborn);
    // So does one that keeps forking, since each fork makes it copy the pages that it writes to.
    const bool forks = restarts_copies_of_itself(workload, process);
    if (process.thread_count == 0 || forks || just_started || process.major_faults_per_second > 20) continue;
    faults.per_second += process.minor_faults_per_second;
    faults.growth_bytes_per_second += process.growth_bytes_per_second;
    faults.run += process.run;
    if (faults.worst == nullptr || process.minor_faults_per_second > faults.worst->minor_faults_per_second) {
      faults.worst = &process;
    }
  }
  return faults;
}

std::optional<std::uint64_t> bytes_in(const ProcessWindow& process, std::string_view name) {
  return parse_number<std::uint64_t>(variable(process, name).value_or(""));
}

// Blocks under the mmap threshold go back by shrinking the heap, and larger ones by munmap.
bool unmaps_blocks(const Facts& facts) {
  const auto is_memory_call = [](const CodeTime& code) { return code.site->mode == Mode::memory_call; };
  const auto is_munmap = [&](const CodeTime& code) {
    return is_memory_call(code) && code.site->symbol.ends_with("munmap");
  };
  return cpus_in(facts.time.code_times, is_munmap) > cpus_in(facts.time.code_times, is_memory_call) / 3;
}

// The threshold is kept low where that will do, since larger blocks in the heap leave larger gaps.
std::uint64_t choose_mmap_threshold(const Facts& facts, const ProcessWindow& process, std::uint64_t trim_threshold) {
  const auto present = bytes_in(process, "MALLOC_MMAP_THRESHOLD_").value_or(0);
  const bool may_be_large = !facts.time.sampled || unmaps_blocks(facts) || present > usual_mmap_threshold_bytes;
  const bool takes_more = process.inspection && process.inspection->has_uncapped_malloc;
  return may_be_large && takes_more ? std::max(usual_mmap_threshold_bytes, trim_threshold / 2)
                                    : usual_mmap_threshold_bytes;
}

void leave_to_the_code(Verdict& verdict, std::string advice) {
  verdict.finding.speedup = std::nullopt;
  verdict.finding.severity = Severity::note;
  verdict.is_close = false;
  verdict.intent.manual.push_back(std::move(advice));
}

void advise_on_malloc(Verdict& verdict, const Facts& facts, const ProcessWindow& process) {
  auto& details = verdict.finding.details;
  const auto cache = fit_malloc_cache(facts.workload);
  const auto trim_threshold = cache ? cache->trim_threshold_bytes : least_trim_threshold_bytes;
  const auto mmap_threshold = choose_mmap_threshold(facts, process, trim_threshold);
  const bool uses_heap =
      variable(process, "MALLOC_MMAP_MAX_") == "0" || bytes_in(process, "MALLOC_MMAP_THRESHOLD_") >= mmap_threshold;
  if (uses_heap && bytes_in(process, "MALLOC_TRIM_THRESHOLD_") >= trim_threshold) {
    leave_to_the_code(verdict,
                      "malloc already keeps as much memory as is known to be safe, so reuse buffers in the code");
    return;
  }
  if (!cache) {
    details.push_back("the launch line leaves malloc alone: " + cache.reason());
    verdict.intent.manual.push_back(fmt::format(
        "reuse buffers in the code or, with memory to spare, set MALLOC_MMAP_THRESHOLD_={} MALLOC_TRIM_THRESHOLD_={}, "
        "which lets each process stay at its peak size, and keep {} MiB more for each thread",
        mmap_threshold, trim_threshold, trim_threshold / mib));
    return;
  }
  details.push_back(fmt::format(
      "with the fix, glibc's malloc reuses freed blocks of under {} MiB; over all of the job's processes that can "
      "take {:.0f} MiB more, of the {:.0f} MiB that {} leaves free, plus the gaps that blocks of ever new sizes leave",
      mmap_threshold / mib, cache->cost_bytes / mib, cache->free_bytes / mib, cache->limit));
  verdict.finding.evidence.insert({{"fix_memory_bytes", cache->cost_bytes}, {"free_memory_bytes", cache->free_bytes}});
  verdict.intent.env = {{"MALLOC_MMAP_THRESHOLD_", std::to_string(mmap_threshold)},
                        {"MALLOC_TRIM_THRESHOLD_", std::to_string(trim_threshold)}};
  if (unmaps_blocks(facts)) {
    verdict.intent.manual.push_back(
        fmt::format("in the code, reuse any buffer of {} MiB or more, and what a thread other than the main one needs "
                    "beyond {} MiB",
                    mmap_threshold / mib, arena_bytes / mib));
  }
}

Outcome check_allocator_churn(const Facts& facts) {
  const Faults faults = count_faults(facts.workload);
  const double useful = facts.run - facts.time.spin;
  if (faults.worst == nullptr || faults.run < 0.3 || useful < 0.05 || facts.waits_for_disk()) return Clear{};
  if (faults.per_second < least_faults_per_cpu_second * faults.run) return Clear{};
  // Memory that is touched for the first time and kept is no churn: the job is loading or growing.
  constexpr double least_bytes_per_cpu_second = 1e9;  // that the kernel clears
  const double touched = std::max(faults.per_second * page_bytes, facts.time.memory * least_bytes_per_cpu_second);
  if (faults.growth_bytes_per_second > 0.4 * touched) return Clear{};

  // Automatic NUMA balancing faults too, but only malloc is also seen asking for memory and handing it back.
  const auto asks_for_memory = [](const CodeTime& code) { return code.site->mode == Mode::memory_call; };
  const bool sees_kernel = facts.time.sampled && (*facts.workload.profile)->sees_kernel;
  if (sees_kernel && facts.machine.topology.numa_nodes > 1 &&
      std::ranges::none_of(facts.time.code_times, asks_for_memory))
    return Clear{};

  // Fresh pages are also cold in the caches and the TLB, which slows the job's own code a little too.
  const double share = facts.time.memory / useful;
  const double gain = gain_without(std::min(1.2 * share, (1 + share) / 2));
  const ProcessWindow& worst = *faults.worst;
  const bool is_shared = worst.shared_swing_share > 0.5;
  const bool has_cache = loads(worst, &Runtime::caches_memory);
  const bool is_close = !is_shared && !has_cache && is_close_to_warning(gain);  // for those it is at most a note
  if (gain < least_warning_gain) return Clear{is_close};
  if (const auto missing = lacks_runtimes(facts)) return *missing;

  Verdict verdict{{.severity = severity_of(gain),
                   .message = "memory is freed to the kernel and faulted back in on every step",
                   .details = {fmt::format(
                       "{:.0f} page faults a second, with no growth in memory, take {:.0f}% of its working time",
                       faults.per_second, 100 * share)},
                   .evidence = {{"page_faults_per_second", faults.per_second}, {"kernel_memory_share", share}},
                   .speedup = around(gain)}};
  verdict.is_close = is_close;
  if (is_shared) {
    leave_to_the_code(verdict,
                      "the pages are files or shared memory, which no allocator setting reaches: reuse the mappings");
  } else if (has_cache) {
    leave_to_the_code(verdict, "its allocator already caches memory, so reuse buffers in the code");
  } else {
    advise_on_malloc(verdict, facts, worst);
  }
  return verdict;
}

}  // namespace

Rule allocator_churn_rule() {
  return {
      {.rule = "allocator-churn",
       .summary = "The allocator returns memory to the kernel and faults it back in",
       .detects = "Page faults and calls that grow and shrink the heap take about a sixth of the job's working time "
                  "or more, while its memory does not grow.",
       .cost = "glibc's malloc hands large freed blocks straight back, so each step's tensors get fresh pages that "
               "the kernel must map and clear.",
       .fine = "Start-up and loading, when memory is touched for the first time and kept.",
       .fix = "Have malloc keep freed memory, with MALLOC_MMAP_THRESHOLD_ and MALLOC_TRIM_THRESHOLD_. Each process can "
              "then stay at its peak size, and keep the trim threshold and 64 MiB for each further running thread. "
              "Gaps between live blocks can add to that if their sizes keep changing. The plan takes the largest "
              "threshold from 64 MiB to 1 GiB for which this sum fits in half of the memory that the job's cgroups and "
              "the host leave free. If none fits, or the limit is not known, it sets nothing: reuse buffers in the "
              "code. Before glibc 2.35, blocks of 32 MiB or more are never kept.",
       .gain = "1 / (1 - 1.2 x the share of working time in the kernel's memory code), the factor standing for cold "
               "caches."},
      check_allocator_churn,
      WithGpu::if_starved,
      Blame::memory};
}

}  // namespace threadfit
