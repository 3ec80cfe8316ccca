#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/recorded/recording.hpp"
#include "model/report.hpp"

namespace threadfit {

// Where the nodes of one launch leave their recordings, so that the last to end can report on all. It is a hidden
// folder in the working directory, which a cluster's nodes share. Nodes that do not share it each report for
// themselves.
class NodeMeeting {
 public:
  // Announces this node, which has `own_ranks` of the launch's `all_ranks`. It never fails the job: where the folder
  // cannot be written, this node reports alone.
  NodeMeeting(const std::string& launch, const std::string& node, int own_ranks, int all_ranks);

  NodeMeeting(const NodeMeeting&) = delete;
  NodeMeeting& operator=(const NodeMeeting&) = delete;
  ~NodeMeeting();

  // Leaves the recording. The last node gets a report on each, and removes the folder; the others get none.
  std::vector<Report> finish(const Recording& recording);

 private:
  struct Attendance {
    int ranks = 0;
    int nodes = 0;
    int recordings = 0;
  };

  Attendance count() const;
  std::vector<Report> collect() const;
  std::vector<Report> meet(const Recording& recording) const;
  std::vector<Report> report_alone(const Recording& recording) const;
  void withdraw() const;

  std::filesystem::path folder_;  // empty if we are alone
  std::string own_name_;
  int own_ranks_;
  int all_ranks_;
  bool has_finished_ = false;
  double started_at_;
};

}  // namespace threadfit
