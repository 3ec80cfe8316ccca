#pragma once

#include <map>
#include <memory>
#include <vector>

#include "probes/python/stack_reader.hpp"
#include "probes/python/thread_activity.hpp"

namespace threadfit::python {

// Some of a thread's time, and the Python stack that answers for it.
struct StackSample {
  enum class Kind {
    running,
    in_pool,  // a native thread ran; the stack is that of the Python thread that called its library
    storage,
    waiting,  // only of a main thread, or of a pool's caller
  };

  int pid = 0;
  int tid = 0;
  double time = 0;  // since boot
  Kind kind = Kind::running;
  double seconds = 0;
  bool holds_gil = false;
  std::shared_ptr<const PythonStack> stack;  // the same object for as long as its thread sleeps
  bool multiplies = false;                   // it runs a matrix product, without the GIL
};

// Samples one Python process. A stack that is read while its thread runs is charged with all of that thread's CPU time
// since the last such stack. So sleeping and queueing weigh nothing, and the rate of sampling may change.
class ProcessSampler {
 public:
  ProcessSampler(int pid, StackReader reader) : pid_(pid), reader_(std::move(reader)), activity_(pid) {}

  // Counts time from now. Call it first.
  void restart(const Descriptor& proc);

  // Adds one look's samples, and the processes that its running threads have started. False if no thread has run
  // lately.
  bool sample(const Descriptor& proc, std::uint64_t process_ns, std::vector<StackSample>& samples,
              std::vector<int>& children);

 private:
  struct PythonThread {
    std::vector<ThreadState> states;  // one for each interpreter that it has entered
    ReadAhead reads;
    std::shared_ptr<const PythonStack> stack;
    double read_at = 0;
    std::uint64_t read_in_timeslice = 0;  // if it was asleep then; otherwise 0
    std::optional<bool> may_wait_for_pool;
  };

  void match_threads();
  int find_gil_holder(const Descriptor& proc);
  std::shared_ptr<const PythonStack> stack_of(int tid);
  bool may_wait_for_pool(const Descriptor& proc, int tid);
  int find_caller(const Descriptor& proc, const std::vector<int>& active, int gil_holder);
  // Returns the pools' caller, if a pool was running.
  std::optional<int> add_running(const Descriptor& proc, const std::vector<int>& active, int gil_holder,
                                 std::vector<StackSample>& samples);

  int pid_;
  StackReader reader_;
  ProcessActivity activity_;
  std::map<int, PythonThread> threads_;
  std::map<std::uint64_t, int> tids_by_state_;
  int matches_due_ = 0;
  double now_ = 0;
  std::size_t turn_ = 0;
};

}  // namespace threadfit::python
