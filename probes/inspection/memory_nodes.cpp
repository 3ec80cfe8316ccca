#include "probes/inspection/memory_nodes.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "model/text.hpp"
#include "probes/file.hpp"
#include "probes/inspection/memory_map.hpp"

namespace threadfit {
namespace {

constexpr std::uint64_t least_range_bytes = 256 << 10;
constexpr std::size_t max_ranges = 1024;
constexpr double pages_asked = 4096;

}  // namespace

std::vector<DataRange> parse_data_ranges(std::string_view maps) {
  std::vector<DataRange> ranges;
  for (auto line = take_word(maps, "\n"); !line.empty(); line = take_word(maps, "\n")) {
    const auto start = parse_number<std::uint64_t>(take_word(line, "-"), 16);
    const auto end = parse_number<std::uint64_t>(take_word(line, "- "), 16);
    const auto permissions = take_word(line);
    // Libraries are shared by the whole host, and sit wherever they were first read.
    const bool is_data = (permissions.starts_with("rw-") || permissions.starts_with("r--")) && !line.contains(".so");
    if (start && end && is_data && *end >= *start + least_range_bytes) ranges.push_back({*start, *end - *start});
  }
  return ranges;
}

Reading<std::map<int, std::uint64_t>> estimate_bytes_by_node(int pid) {
  const auto maps = read_file(process_path(pid, "maps"));
  if (!maps) return explain_denied("memory map", errno);
  auto ranges = parse_data_ranges(*maps);
  std::ranges::sort(ranges, std::greater<>(), &DataRange::bytes);
  ranges.resize(std::min(ranges.size(), max_ranges));

  // Shares go by the root of the size, so that a vast, empty reservation cannot take every question.
  const auto weight = [](const DataRange& range) { return std::sqrt(static_cast<double>(range.bytes)); };
  double total_weight = 0;
  for (const auto& range : ranges) total_weight += weight(range);
  std::vector<std::uint64_t> addresses;
  std::vector<std::uint64_t> bytes_each;
  for (const auto& range : ranges) {
    const auto count = static_cast<std::uint64_t>(std::ceil(pages_asked * weight(range) / total_weight));
    const auto stride = range.bytes / count;
    for (std::uint64_t i = 0; i < count; ++i) {
      // A fixed stride could fall in with memory that is interleaved page by page.
      addresses.push_back(range.start + i * stride + (i * 0x9e3779b97f4a7c15 >> 20) % stride);
      bytes_each.push_back(stride);
    }
  }

  std::vector<int> nodes(addresses.size());
  if (syscall(SYS_move_pages, pid, addresses.size(), addresses.data(), nullptr, nodes.data(), 0) < 0) {
    return explain_denied("pages' nodes", errno);
  }
  std::map<int, std::uint64_t> bytes_by_node;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i] >= 0) bytes_by_node[nodes[i]] += bytes_each[i];  // the others are not resident
  }
  return bytes_by_node;
}

}  // namespace threadfit
