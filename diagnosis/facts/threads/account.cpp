#include "diagnosis/facts/threads/account.hpp"

#include <algorithm>
#include <map>

namespace threadfit {
namespace {

double Account::* line_of(const CodeTime& code) {
  switch (code.activity) {
    case Activity::interpreter:
      return &Account::interpreter;
    case Activity::spin:
    case Activity::sync:
      return &Account::for_threads;
    case Activity::peers:
      return &Account::for_peers;
    case Activity::gpu:
      return &Account::for_gpu;
    case Activity::memory:
      return &Account::memory;
    case Activity::work:
      break;
  }
  if (is_parallel_work(code)) return &Account::parallel;
  const bool has_threads = code.runtime != nullptr && code.runtime->threads != Threads::none;
  return has_threads && code.site->mode == Mode::user ? &Account::library : &Account::other;
}

struct Samples {
  std::map<int, Account> by_thread;
  std::map<const ProcessWindow*, Account> of_helpers;
  Account all;

  // Whose shares stand for this thread's.
  const Account& like(const ProcessWindow& process, int tid) {
    static const Account unknown{.other = 1};
    for (const Account* account : {&by_thread[tid], &of_helpers[&process], &by_thread[process.pid], &all}) {
      if (account->running() > 0) return *account;
    }
    return unknown;
  }
};

Samples gather(const TimeSplit& split) {
  Samples samples;
  for (const CodeTime& code : split.code_times) {
    const auto line = line_of(code);
    samples.by_thread[code.site->tid].*line += code.cpus;
    if (code.site->tid != code.process->pid) samples.of_helpers[code.process].*line += code.cpus;
    samples.all.*line += code.cpus;
  }
  for (const auto& [process, time] : split.by_stacks) {
    samples.by_thread[process->pid] = {.parallel = time.in_products,
                                       .interpreter = time.interpreting,
                                       .other = std::max(0.0, 1 - time.in_products - time.interpreting)};
    samples.of_helpers[process] = {.parallel = time.helpers_in_products,
                                   .other = std::max(0.0, 1 - time.helpers_in_products - time.helpers_spinning),
                                   .for_threads = time.helpers_spinning};
  }
  return samples;
}

// `run` CPUs of a process's time, divided like the samples and like the kernel's time that samples could not see.
Account divide(double run, const Account& sampled, const ProcessWindow& process, const KernelTime& unseen) {
  const double part = process.run > 0 ? std::min(1.0, run / process.run) : 0;
  Account time{.memory = part * unseen.memory, .for_threads = part * (unseen.spin + unseen.sync)};
  time.add(sampled, std::max(0.0, run - time.running()) / sampled.running());
  return time;
}

}  // namespace

void Account::add(const Account& more, double factor) {
  for (const auto line : {&Account::parallel, &Account::library, &Account::interpreter, &Account::other,
                          &Account::memory, &Account::for_threads, &Account::for_peers, &Account::for_gpu,
                          &Account::queued, &Account::storage, &Account::asleep}) {
    this->*line += factor * more.*line;
  }
}

std::vector<ProcessAccount> account_for_time(const WorkloadWindow& workload, const TimeSplit& split) {
  Samples samples = gather(split);
  std::vector<ProcessAccount> accounts;
  for (const auto& process : workload.processes) {
    const auto found = split.unsampled_kernel.find(&process);
    const KernelTime unseen = found != split.unsampled_kernel.end() ? found->second : KernelTime{};
    ProcessAccount account{.process = &process};
    account.is_sampled =
        split.sampled && samples.of_helpers[&process].running() + samples.by_thread[process.pid].running() > 0;
    for (const auto& thread : process.threads) {
      Account time = divide(thread.run, samples.like(process, thread.tid), process, unseen);
      // The counters miss interrupts and a wait that has not ended. That is no sleep in a thread never seen asleep.
      constexpr double most_uncounted_share = 0.1;
      const bool never_rests = thread.runnable > 0.99 && thread.demand() > 1 - most_uncounted_share;
      time.queued = never_rests ? std::max(0.0, 1 - thread.run) : thread.queued;
      const double resting = std::max(0.0, 1 - thread.run - time.queued);
      time.storage = std::min(thread.blocked, resting);
      time.asleep = resting - time.storage;
      account.threads.push_back({&thread, time});
      account.time.add(time);
    }
    const double short_lived = std::max(0.0, process.run - account.time.running());
    account.time.add(divide(short_lived, samples.like(process, 0), process, unseen));
    accounts.push_back(std::move(account));
  }
  return accounts;
}

}  // namespace threadfit
