#pragma once

#include <unistd.h>

#include <map>
#include <string>
#include <vector>

#include "diagnosis/workloads/membership.hpp"
#include "diagnosis/workloads/workloads.hpp"
#include "model/pattern.hpp"
#include "model/settings/settings.hpp"

namespace threadfit {

// Decides which processes are workloads, and what each is called.
class Selector {
 public:
  // Throws InputError for a pattern that does not compile or a PID that does not exist, and InspectionError for a PID
  // that /proc cannot show.
  void configure(const Selection& selection);

  bool selects_by_pid() const { return by_pid_; }

  // Whether an inspection could get this process selected.
  bool is_candidate(const ProcessEntry& process) const;

  // Whether it has been selected, or would be now.
  bool is_wanted(const ProcessEntry& process) const;

  // A workload stays selected, under one name, until it ends. A second train.py becomes train.py#2.
  std::vector<ProcessGroup> select(const ProcessTable& table);

 private:
  struct Chosen {
    TaskId id;
    int execs = 0;  // that it had made by then
  };
  struct Name {
    std::string plain;
    std::string unique;
  };

  bool qualifies(const ProcessEntry& process) const;
  void give_unique_names(std::vector<ProcessGroup>& groups);

  std::vector<int> given_pids_;  // until the first selection pins them to their start times
  int own_pid_ = getpid();
  bool pids_are_one_job_ = false;
  bool by_pid_ = false;
  Pattern match_;
  Pattern exclude_;
  std::vector<Chosen> chosen_;  // by id
  Membership membership_;
  std::map<TaskId, Name> names_;
};

}  // namespace threadfit
