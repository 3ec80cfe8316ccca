#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/recorded/recording.hpp"

namespace threadfit {

// Where the nodes of one launch leave their recordings, so that the last to end can report on all. It is a hidden
// folder in the working directory, which a cluster's nodes share. Nodes that do not share it each report for
// themselves.
class NodeMeeting {
 public:
  // Announces this node, which has `own_ranks` of the launch's `all_ranks`. It never fails the job: where the folder
  // cannot be written, this node reports alone.
  NodeMeeting(const std::string& launch, const std::string& node, int own_ranks, int all_ranks);

  // Leaves the recording. For the last node, gives all of them and removes the folder; for the others, gives none.
  std::vector<Recording> finish(Recording recording) const;

 private:
  struct Attendance {
    int ranks = 0;
    int nodes = 0;
    int recordings = 0;
  };

  Attendance count() const;
  std::vector<Recording> collect() const;

  std::filesystem::path folder_;  // empty if we are alone
  std::string own_name_;
  int all_ranks_;
  double started_at_;
};

}  // namespace threadfit
