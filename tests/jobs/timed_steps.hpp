#pragma once

// What the jobs of tests/many-cpus share. Each prints "started" once its libraries are loaded, "ready" once it is warm,
// and "throughput=<steps a second>" after `seconds`. It then runs on until it is killed.

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

namespace timed_steps {

using Options = std::map<std::string, double>;

inline volatile unsigned sink;

[[noreturn]] inline void fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::exit(2);
}

inline void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

// The defaults, overridden by arguments such as work=1.5.
inline Options read_options(int argc, char** argv, Options options) {
  for (int i = 1; i < argc; ++i) {
    const std::string word = argv[i];
    const auto equals = word.find('=');
    const auto option = options.find(word.substr(0, equals));
    if (equals == std::string::npos || option == options.end()) fail("unknown argument " + word);
    option->second = std::stod(word.substr(equals + 1));
  }
  return options;
}

// Libraries are loaded at run time, so that the build needs neither them nor their headers.
template <typename Type>
Type* load_symbol(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL);
  void* symbol = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (symbol == nullptr) fail(dlerror());
  return reinterpret_cast<Type*>(symbol);
}

// Millions of rounds of integer work. Inlined, so that samples fall inside the caller's parallel region.
[[gnu::always_inline]] inline unsigned churn(double millions) {
  unsigned value = sink;
  for (auto left = static_cast<long>(millions * 1e6); left > 0; --left) value = (value ^ value >> 13) * 0x5bd1e995U + 1;
  return value;
}

inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Waits for the file that START_FILE names, if any. The lab lets a job load at full speed, then slows the machine.
inline void await_start() {
  say("started");
  const char* file = std::getenv("START_FILE");
  while (file != nullptr && access(file, F_OK) != 0) std::this_thread::sleep_for(std::chrono::milliseconds(100));
}

// Returns in each of that many processes.
inline void fork_copies(double copies) {
  for (int made = 1; made < copies && fork() != 0;) ++made;
}

template <typename Step>
[[noreturn]] void run_steps(const Step& step, double seconds, int warm_up_steps = 1) {
  for (int i = 0; i < warm_up_steps; ++i) step();
  say("ready");
  const double start = now();
  double steps = 0;
  for (; now() - start < seconds; ++steps) step();
  say("throughput=" + std::to_string(steps / (now() - start)));
  for (;;) step();  // other copies may still be measuring
}

}  // namespace timed_steps
