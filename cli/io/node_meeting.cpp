#include "cli/io/node_meeting.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "cli/commands.hpp"
#include "cli/io/output_file.hpp"
#include "diagnosis/recorded.hpp"
#include "formats/recording.hpp"
#include "model/errors.hpp"
#include "model/text.hpp"
#include "probes/clock.hpp"

namespace threadfit {
namespace {

namespace fs = std::filesystem;

constexpr double longest_wait_seconds = 5;

void wait_until(double deadline, auto is_done) {
  while (!is_done() && seconds_since_boot() < deadline) sleep_until(seconds_since_boot() + 0.05);
}

// Another user can have made it, in a folder such as /tmp.
bool make_own_folder(const fs::path& folder) {
  mkdir(folder.c_str(), 0700);
  struct stat status{};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

}  // namespace

// A node's files are RANKS.NODE.started, and the same with .jsonl once it has ended.
NodeMeeting::NodeMeeting(const std::string& launch, const std::string& node, int own_ranks, int all_ranks)
    : own_name_(fmt::format("{}.{}", own_ranks, node)),
      own_ranks_(own_ranks),
      all_ranks_(all_ranks),
      started_at_(seconds_since_boot()) {
  const fs::path folder = ".threadfit-" + launch;
  if (own_ranks >= all_ranks || !make_own_folder(folder)) return;
  std::error_code error;
  fs::remove(folder / (own_name_ + ".jsonl"), error);  // of an earlier launch that was killed
  if (std::ofstream(folder / (own_name_ + ".started"))) folder_ = folder;
}

NodeMeeting::~NodeMeeting() {
  if (!has_finished_) withdraw();
}

void NodeMeeting::withdraw() const {
  if (folder_.empty()) return;
  std::error_code error;
  for (const char* ending : {".started", ".jsonl"}) fs::remove(folder_ / (own_name_ + ending), error);
  fs::remove(folder_, error);  // if it is empty
}

NodeMeeting::Attendance NodeMeeting::count() const {
  Attendance found;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder_, error)) {
    const std::string name = entry.path().filename();
    found.recordings += name.ends_with(".jsonl") ? 1 : 0;
    if (!name.ends_with(".started")) continue;
    found.nodes += 1;
    found.ranks += parse_number<std::uint16_t>(name.substr(0, name.find('.'))).value_or(0);
  }
  return found;
}

// Two can end at once, but only one can rename the folder.
std::vector<Report> NodeMeeting::collect() const {
  const fs::path taken = fmt::format("{}.{}", folder_.string(), own_name_);
  std::error_code error;
  fs::rename(folder_, taken, error);
  std::vector<Report> reports;
  for (const auto& entry : fs::directory_iterator(taken, error)) {
    if (entry.path().extension() != ".jsonl") continue;
    std::ifstream file(entry.path());
    try {
      reports.push_back(diagnose(read_recording(file, entry.path()).recording));
    } catch (const InputError& failure) {
      print_error(failure.what());
    }
  }
  fs::remove_all(taken, error);
  return reports;
}

std::vector<Report> NodeMeeting::report_alone(const Recording& recording) const {
  withdraw();
  if (own_ranks_ < all_ranks_) print_error(fmt::format("this report covers {} of {} ranks", own_ranks_, all_ranks_));
  return {diagnose(recording)};
}

std::vector<Report> NodeMeeting::meet(const Recording& recording) const {
  const bool has_failed = recording.command && recording.command->exit_status != 0;
  Attendance now = count();
  // A node that failed has reported already, and a launcher kills the other ranks then.
  if (now.nodes == 0) return has_failed ? std::vector<Report>() : report_alone(recording);
  // Those of a launch that was killed will never end.
  if (now.ranks > all_ranks_) return report_alone(recording);
  OutputFile(folder_ / (own_name_ + ".jsonl")).write([&](std::ostream& out) { write_recording(out, recording); });
  // A short command can end before another node has started. After a failure, the others are about to end.
  wait_until((has_failed ? seconds_since_boot() : started_at_) + longest_wait_seconds, [&] {
    now = count();
    return now.nodes == 0 || (now.ranks >= all_ranks_ && (!has_failed || now.recordings >= now.nodes));
  });
  if (!has_failed && now.recordings < now.nodes) return {};
  auto reports = collect();
  if (!reports.empty() && (now.ranks < all_ranks_ || now.recordings < now.nodes))
    print_error(fmt::format("this report covers only {} of the job", counted(std::ssize(reports), "node")));
  return reports;
}

std::vector<Report> NodeMeeting::finish(const Recording& recording) {
  has_finished_ = true;
  try {
    if (!folder_.empty()) return meet(recording);
  } catch (const std::runtime_error& failure) {  // as when the disk is full, or NFS has lost the folder
    print_error(failure.what());
  }
  return report_alone(recording);
}

}  // namespace threadfit
