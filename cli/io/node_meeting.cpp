#include "cli/io/node_meeting.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "cli/commands.hpp"
#include "cli/io/output_file.hpp"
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
    : own_name_(fmt::format("{}.{}", own_ranks, node)), all_ranks_(all_ranks), started_at_(seconds_since_boot()) {
  const fs::path folder = ".threadfit-" + launch;
  if (own_ranks >= all_ranks || !make_own_folder(folder)) return;
  std::error_code error;
  fs::remove(folder / (own_name_ + ".jsonl"), error);  // of an earlier launch that was killed
  if (std::ofstream(folder / (own_name_ + ".started"))) folder_ = folder;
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
std::vector<Recording> NodeMeeting::collect() const {
  const fs::path taken = fmt::format("{}.{}", folder_.string(), own_name_);
  std::error_code error;
  fs::rename(folder_, taken, error);
  std::vector<Recording> recordings;
  for (const auto& entry : fs::directory_iterator(taken, error)) {
    if (entry.path().extension() != ".jsonl") continue;
    std::ifstream file(entry.path());
    try {
      recordings.push_back(read_recording(file, entry.path()).recording);
    } catch (const InputError& failure) {
      print_error(failure.what());
    }
  }
  fs::remove_all(taken, error);
  return recordings;
}

std::vector<Recording> NodeMeeting::finish(Recording recording) const {
  if (folder_.empty()) return {std::move(recording)};
  const bool has_failed = recording.command && recording.command->exit_status != 0;
  if (count().nodes == 0) return has_failed ? std::vector<Recording>() : std::vector{std::move(recording)};
  try {
    OutputFile(folder_ / (own_name_ + ".jsonl")).write([&](std::ostream& out) { write_recording(out, recording); });
  } catch (const InputError& failure) {
    print_error(failure.what());
    std::error_code error;
    fs::remove(folder_ / (own_name_ + ".started"), error);
    fs::remove(folder_, error);
    return {std::move(recording)};
  }
  const auto have_all_ended = [&] {
    const Attendance now = count();
    return now.recordings >= now.nodes;
  };
  // A short command can end before another node has started.
  wait_until(started_at_ + longest_wait_seconds, [&] {
    const Attendance now = count();
    return now.nodes == 0 || now.ranks >= all_ranks_;
  });
  // A launcher kills the other ranks once one has failed, so the first to fail reports with what there is by then.
  if (has_failed) wait_until(seconds_since_boot() + longest_wait_seconds, have_all_ended);
  return has_failed || have_all_ended() ? collect() : std::vector<Recording>();
}

}  // namespace threadfit
