// A training-like loop around an OpenMP team.
//
//   team_job [seconds=S] [work=M] [serial=M] [wait_ms=N] [loaders=K item=M] [callers=K] [copies=K]
//
// M counts millions of rounds of integer work. A step is `serial` on the leader, `wait_ms` of polling for a peer, and
// `work` split over the team. With loaders, a step first takes one `item` from K worker processes. Callers are threads
// and copies are processes that each run this loop, and report, on their own.

#include <sched.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "timed_steps.hpp"

using namespace timed_steps;

// Declared here because clang-tidy cannot find the omp.h of g++.
extern "C" int omp_get_num_threads();

namespace {

// A counting semaphore between processes.
class Queue {
 public:
  Queue() {
    if (pipe(ends_) != 0) fail("cannot make a pipe");
  }
  void put() const {
    if (write(ends_[1], "x", 1) != 1) fail("cannot write to the queue");
  }
  void take() const {
    if (char token = 0; read(ends_[0], &token, 1) != 1) fail("cannot read from the queue");
  }

 private:
  int ends_[2]{};
};

}  // namespace

int main(int argc, char** argv) {
  const Options options = read_options(argc, argv,
                                       {{"seconds", 3},
                                        {"work", 0},
                                        {"serial", 0},
                                        {"wait_ms", 0},
                                        {"loaders", 0},
                                        {"item", 0},
                                        {"callers", 1},
                                        {"copies", 1}});
  await_start();

  const auto loaders = static_cast<int>(options.at("loaders"));
  const Queue wanted;
  const Queue loaded;
  for (int i = 0; i < loaders; ++i) {
    wanted.put();
    if (fork() != 0) continue;
    for (;; loaded.put()) {
      wanted.take();
      sink = churn(options.at("item"));
    }
  }
  fork_copies(options.at("copies"));

  const auto step = [&] {
    if (loaders > 0) {
      loaded.take();
      wanted.put();
    }
    sink = churn(options.at("serial"));
    for (const double until = now() + options.at("wait_ms") / 1e3; now() < until;) sched_yield();
    const double work = options.at("work");
    unsigned total = 0;
#pragma omp parallel reduction(+ : total)
    total += churn(work / omp_get_num_threads());
    sink = total;
  };
  // The loaders' first items all arrive at once, which is no steady state, so the warm-up uses them up.
  const auto run = [&] { run_steps(step, options.at("seconds"), loaders + 1); };
  std::vector<std::jthread> callers;
  for (int i = 1; i < options.at("callers"); ++i) callers.emplace_back(run);
  run();
}
