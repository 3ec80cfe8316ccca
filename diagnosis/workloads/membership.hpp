#pragma once

#include <vector>

#include "diagnosis/workloads/workloads.hpp"

namespace threadfit {

// Keeps a job one workload, under one id, from sweep to sweep. Its first process may end before the other ranks or its
// workers do, and an older rank may be found after a younger one.
class Membership {
 public:
  // Each group takes the id that any of its processes had last time, and groups that then share one are joined.
  void carry_over(std::vector<ProcessGroup>& groups, const ProcessTable& table);

 private:
  struct Member {
    TaskId process;
    TaskId workload;
  };

  std::vector<Member> members_;  // in order of their processes
};

}  // namespace threadfit
