// Threads that do little but wake each other, which is the worst case for instruction sampling.
//
//   switch_job [work=M]
//
// Without `work`, two threads pass a byte to and fro through pipes. With it, an OpenMP team does M million rounds of
// integer work between barriers. It answers each line on stdin with its steps so far.

#include <array>
#include <atomic>

#include "timed_steps.hpp"

using namespace timed_steps;

int main(int argc, char** argv) {
  const Options options = read_options(argc, argv, {{"work", 0}});
  const double work = options.at("work");
  std::array<int, 2> there{};
  std::array<int, 2> back{};
  if (pipe(there.data()) != 0 || pipe(back.data()) != 0) fail("no pipe");
  std::thread([&] {
    for (char byte = 0; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;) continue;
  }).detach();
  std::atomic<long> steps = 0;
  std::thread([&] {
    while (std::getchar() != EOF) say(std::to_string(steps.load()));
  }).detach();
  for (;; steps.fetch_add(1, std::memory_order_relaxed)) {
    if (work > 0) {
#pragma omp parallel
      sink = churn(work);
    } else if (char byte = 0; write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) {
      fail("the pipe broke");
    }
  }
}
