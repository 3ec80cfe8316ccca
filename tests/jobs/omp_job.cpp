// A small OpenMP job whose throughput can be measured: many short parallel loops, as in training.
//
//   omp_job [SECONDS [MODE]]
//
// Prints "ready", then "throughput=<steps a second>" at the end. The modes each show one fault or look-alike.

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

volatile unsigned sink;

// Integer work, which the compiler may vectorise across the items of a loop.
unsigned churn(unsigned value, int rounds) {
  for (int i = 0; i < rounds; ++i) value = (value ^ value >> 13) * 0x5bd1e995U + 1;
  return value;
}

void parallel_loop(int items, int rounds) {
  unsigned total = 0;
#pragma omp parallel for reduction(+ : total)
  for (int i = 0; i < items; ++i) total += churn(i, rounds);
  sink = total;
}

// The same, but each item starts from the last, so that no wider instruction set would speed it up.
void scalar_loop() {
  unsigned total = 0;
#pragma omp parallel for reduction(+ : total)
  for (int i = 0; i < 480; ++i) total = churn(total + i, 100);
  sink = total;
}

// Matrix products, compiled for the baseline instruction set like the rest of this file.
void dense() {
  constexpr int size = 256;
  static const std::vector<float> input(size * size, 0.5F);
  static std::vector<float> output(size * size);
#pragma omp parallel for
  for (int row = 0; row < size; ++row) {
    for (int k = 0; k < size; ++k) {
      const float factor = input[row * size + k];
#pragma omp simd
      for (int column = 0; column < size; ++column) output[row * size + column] += factor * input[k * size + column];
    }
  }
}

void stream() {
  static const std::vector<unsigned> data(16 << 20, 1);
  unsigned total = 0;
#pragma omp parallel for reduction(+ : total)
  for (const unsigned value : data) total += value;
  sink = total;
}

void fresh_buffer() {
  const std::vector<unsigned char> buffer(48 << 20, 1);
  sink = buffer[sink % buffer.size()];
}

// The helpers spin through the leader's serial part.
void partly_serial() {
  parallel_loop(480, 100);
  sink = churn(sink, 24'000);
}

void sparse_request() {
  parallel_loop(64, 100);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

// A new process for each step, which opens a team of its own.
void in_a_child() {
  if (fork() == 0) {
    for (int i = 0; i < 40; ++i) parallel_loop(480, 100);
    _exit(0);
  }
  wait(nullptr);
}

// From the second step on, the child inherits a team whose threads it lacks, and hangs.
void fork_after_a_team() {
  static int steps = 0;
  steps++ == 0 ? parallel_loop(480, 100) : in_a_child();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, std::function<void()>> modes{{"team", [] { parallel_loop(480, 100); }},
                                                           {"coarse", [] { parallel_loop(480, 100000); }},
                                                           {"partly-serial", partly_serial},
                                                           {"scalar", scalar_loop},
                                                           {"dense", dense},
                                                           {"children", in_a_child},
                                                           {"hang", fork_after_a_team},
                                                           {"allocate", fresh_buffer},
                                                           {"stream", stream},
                                                           {"sparse", sparse_request}};
  const double seconds = argc > 1 ? std::stod(argv[1]) : 60;
  const auto& step = modes.at(argc > 2 ? argv[2] : "team");
  step();
  std::puts("ready");
  std::fflush(stdout);
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(); };
  long steps = 0;
  for (; elapsed() < seconds; ++steps) step();
  std::printf("throughput=%.1f\n", static_cast<double>(steps) / elapsed());
}
