#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "diagnosis/hot_spots/stacks_builder.hpp"
#include "monitor/line_timeline.hpp"
#include "probes/python/stack_sampler.hpp"

namespace threadfit {

// Adds one workload's stack samples up by the user's line, as they come. Whole stacks are not kept.
class LineTally {
 public:
  void add(const python::Round& round);

  const Stacks& stacks() const { return builder_.stacks(); }
  const LineTimeline& timeline() const { return timeline_; }

 private:
  struct Known {
    int line = 0;
    bool starts_workers = false;
    bool compiles = false;
  };

  bool is_interpreting(const PythonFrame& frame);

  StacksBuilder builder_;
  LineTimeline timeline_;
  std::map<std::shared_ptr<const PythonStack>, Known> last_round_;
  // The one instruction at which each innermost line has been seen, or nothing once there have been two.
  std::map<std::pair<std::shared_ptr<const PythonFunction>, int>, std::optional<int>> instructions_;
  std::set<int> compiling_threads_;
};

}  // namespace threadfit
