#include "diagnosis/hot_spots/stacks_builder.hpp"

namespace threadfit {
namespace {

// A second of a training job has a few dozen of each.
constexpr std::size_t most_lines = 2000;
constexpr std::size_t most_times = 4000;

}  // namespace

int StacksBuilder::index_of(const SourceLine& line) {
  static const SourceLine outside_python;
  const SourceLine& kept = lines_.size() < most_lines || lines_.contains(line) ? line : outside_python;
  const auto [entry, is_new] = lines_.try_emplace(kept, static_cast<int>(lines_.size()));
  if (is_new) stacks_.lines.push_back(kept);
  return entry->second;
}

void StacksBuilder::add(const LineTime& time) {
  const int pid = times_.size() < most_times || times_.contains({time.pid, time.line}) ? time.pid : 0;
  const auto [entry, is_new] = times_.try_emplace({pid, time.line}, times_.size());
  if (is_new) stacks_.times.push_back({.pid = pid, .line = time.line});
  for (const auto amount : LineTime::amounts()) stacks_.times[entry->second].*amount += time.*amount;
}

std::vector<int> StacksBuilder::add(const Stacks& more) {
  std::vector<int> indices;
  indices.reserve(more.lines.size());
  for (const SourceLine& line : more.lines) indices.push_back(index_of(line));
  for (LineTime time : more.times) {
    time.line = indices.at(time.line);
    add(time);
  }
  if (stacks_.folder.empty()) stacks_.folder = more.folder;
  if (stacks_.unread.empty()) stacks_.unread = more.unread;
  return indices;
}

}  // namespace threadfit
