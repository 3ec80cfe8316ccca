#include "formats/recording.hpp"

#include <fmt/format.h>

#include <array>
#include <istream>
#include <ostream>

#include "formats/json_size.hpp"
#include "formats/recording_checks.hpp"
#include "formats/recording_decoder.hpp"
#include "formats/recording_schema.hpp"
#include "model/errors.hpp"

namespace threadfit {
namespace {

using nlohmann::json;

constexpr std::string_view format_name = "threadfit-recording";
constexpr int format_version = 1;

// std::getline would take a file without line ends whole. This stops once the line is known to be too long.
bool read_line(std::istream& in, std::string& line, std::size_t most_bytes) {
  line.clear();
  std::array<char, 65536> chunk;
  while (line.size() <= most_bytes) {
    in.getline(chunk.data(), chunk.size());
    const bool ended = !in.fail() && !in.eof();
    line.append(chunk.data(), in.gcount() - (ended ? 1 : 0));
    if (ended || in.eof() || in.bad()) break;
    in.clear();
  }
  return in.good() || !line.empty();
}

void check_limit(std::size_t amount, std::size_t limit, std::string_view what) {
  if (amount > limit) throw std::invalid_argument(fmt::format("a recording may have at most {} {}", limit, what));
}

void check_line_limits(std::string_view line, const RecordingLimits& limits) {
  check_limit(line.size(), limits.line_bytes, "bytes in a line");
  const JsonSize size = measure_json(line);
  check_limit(size.depth, limits.depth, "levels of nesting");
  check_limit(size.objects, limits.line_objects, "objects in a line");
  check_limit(size.values, limits.line_values, "values in a line");
}

struct Header {
  Recording recording;        // without its snapshots
  std::size_t snapshots = 0;  // that should follow; 0 if it does not say
};

Header read_header(const std::string& line, bool is_last, std::size_t& bytes_left) {
  const json parsed = json::parse(line, nullptr, false);
  if (parsed.is_discarded() && is_last && line.contains(format_name)) {
    throw std::invalid_argument("the recording was cut short within its header");
  }
  if (!parsed.contains("format") || parsed["format"] != format_name) {
    throw std::invalid_argument("this is not a threadfit recording");
  }
  const Decoder fields(parsed, bytes_left);
  int version = 0;
  fields.field("version", version);
  if (version > format_version) throw std::invalid_argument("a newer threadfit made this recording");
  if (version < 1) throw std::invalid_argument("it does not say which version of the format it has");

  Header header;
  fields.field("machine", header.recording.machine);
  fields.field("command", header.recording.command);
  fields.field("was_prolonged", header.recording.was_prolonged);
  fields.field("origin", header.recording.origin);
  fields.field("snapshots", header.snapshots);
  check_machine(header.recording.machine);
  if (header.recording.command) check_command(*header.recording.command);
  return header;
}

void add_snapshot(std::vector<Snapshot>& snapshots, const std::string& line, std::size_t& bytes_left) {
  const json parsed = json::parse(line);
  auto snapshot = Decoder(parsed, bytes_left).as<Snapshot>();
  check_snapshot(snapshot, snapshots.empty() ? nullptr : &snapshots.back());
  snapshots.push_back(std::move(snapshot));
}

void write_line(std::ostream& out, const json& line) {
  out << line.dump(-1, ' ', false, json::error_handler_t::replace) << '\n';
}

}  // namespace

void write_recording(std::ostream& out, const Recording& recording) {
  write_line(out, {{"format", format_name},
                   {"version", format_version},
                   {"machine", recording.machine},
                   {"command", recording.command},
                   {"was_prolonged", recording.was_prolonged},
                   {"origin", recording.origin},
                   {"snapshots", recording.snapshots.size()}});
  for (const auto& snapshot : recording.snapshots) write_line(out, snapshot);
}

Replay read_recording(std::istream& in, const std::string& name, const RecordingLimits& limits) {
  std::optional<Header> header;
  std::vector<Snapshot> snapshots;
  bool ends_within_a_line = false;
  std::size_t bytes_left = limits.memory_bytes;
  std::size_t bytes = 0;
  std::size_t number = 0;
  for (std::string line; read_line(in, line, limits.line_bytes);) {
    ++number;
    bytes += line.size() + 1;
    try {
      check_limit(number, limits.lines, "lines");
      check_limit(bytes, limits.bytes, "bytes");
      check_line_limits(line, limits);
      if (trim(line).empty()) continue;
      if (!header) {
        header = read_header(line, in.eof(), bytes_left);
      } else if (in.eof() && !json::accept(line)) {
        ends_within_a_line = true;
      } else {
        add_snapshot(snapshots, line, bytes_left);
      }
    } catch (const std::exception& error) {
      // A syntax error quotes the token, which can be as long as the line.
      const auto problem = std::string_view(error.what()).substr(0, 300);
      throw InputError(fmt::format("{}:{}: {}", name, number, printable(problem)));
    }
  }
  if (in.bad()) throw InputError(name + " could not be read to its end");
  if (!header) throw InputError(name + " is empty");
  const bool cut_short = ends_within_a_line || snapshots.size() < header->snapshots;
  header->recording.snapshots = std::move(snapshots);
  return {std::move(header->recording), cut_short};
}

}  // namespace threadfit
