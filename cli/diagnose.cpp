#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <ctime>
#include <fstream>

#include "cli/commands.hpp"
#include "cli/io/interrupt.hpp"
#include "cli/io/node_meeting.hpp"
#include "cli/io/output_file.hpp"
#include "cli/verbatim.hpp"
#include "diagnosis/nodes/merge.hpp"
#include "diagnosis/recorded.hpp"
#include "exporters/html/html.hpp"
#include "exporters/json/json.hpp"
#include "exporters/text/terminal.hpp"
#include "formats/recording.hpp"
#include "model/errors.hpp"
#include "model/health.hpp"
#include "model/text.hpp"
#include "monitor/monitor.hpp"
#include "monitor/origin.hpp"
#include "probes/file.hpp"
#include "probes/machine/machine.hpp"
#include "tuning/launch/process/supervisor.hpp"
#include "tuning/launch/ranks/node_ranks.hpp"

namespace threadfit {
namespace {

struct DiagnoseOptions {
  Settings settings;
  double seconds = 1;
  bool duration_is_given = false;
  std::string format;
  bool verbose = false;
  std::string record;
  std::vector<std::string> replay;
  std::vector<std::string> words;  // PIDs, or a command
  bool words_are_command = false;
};

// Older recordings do not name their node.
Recording replay(const std::string& path, bool is_one_of_several) {
  std::ifstream file(path);
  if (!file) throw InputError(fmt::format("cannot read {}: {}", path, error_text(errno)));
  Replay read = read_recording(file, path);
  if (read.cut_short) print_error(path + ": the recording was cut short; reporting up to the cut");
  if (read.recording.origin.host.empty() && is_one_of_several)
    read.recording.origin.host = printable(std::filesystem::path(path).stem().string());
  return std::move(read.recording);
}

Recording observe(const DiagnoseOptions& options) {
  Machine machine = read_machine();
  machine.probes = try_probes();
  Settings settings = options.settings;
  if (!options.words.empty() && !settings.selection.match.empty())
    throw InputError("--match finds processes by name, so it cannot go with a PID or a command");
  warn_of_unusable_socket(settings);
  if (options.words_are_command) {
    if (options.words.empty()) throw InputError("give a command after --");
    // Only a report for people can share stdout with the command.
    return watch_command(machine, settings, options.words, options.seconds, options.format != "text");
  }
  for (const auto& word : options.words) {
    const auto pid = parse_number<int>(word);
    if (!pid)
      throw InputError(fmt::format(
          "'{}' is not a PID; find a process by name with --match, or start a command by putting -- before it", word));
    settings.selection.pids.push_back(*pid);
  }
  const auto stop = stop_on_interrupt();
  Monitor monitor(std::move(machine), settings);
  Recording recording =
      options.duration_is_given ? monitor.observe(options.seconds, stop) : monitor.observe_until_steady(stop);
  if (recording.snapshots.size() >= 2) return recording;
  if (stop.stop_requested()) throw InspectionError("interrupted before anything was measured");
  if (!options.words.empty()) throw InspectionError("the process exited before it could be watched");
  return recording;
}

// Watches, and notes where and when, and whose jobs they are.
Recording observe_with_origin(const DiagnoseOptions& options) {
  const std::time_t started = std::time(nullptr);
  Recording recording = observe(options);
  recording.origin = read_origin(started, recording.snapshots);
  return recording;
}

std::string render(const Report& report, const DiagnoseOptions& options) {
  if (options.format == "text") return render_text(report, stdout_style(), options.verbose);
  return options.format == "json" ? render_json(report) : render_html(report);
}

// Says what went wrong and carries on, so that one output that fails does not lose the other.
bool attempt(const std::function<void()>& write) {
  try {
    write();
  } catch (const InputError& error) {
    print_error(error.what());
    return false;
  }
  return true;
}

ExitStatus status_of(const Report& report) {
  if (has_faults(report)) return ExitStatus::findings;
  const auto& all = report.workloads;
  const bool unjudged = !all.empty() && std::ranges::count(all, Health::unjudged, health_of) == std::ssize(all);
  return unjudged ? ExitStatus::cannot_inspect : ExitStatus::ok;
}

Report report_on(std::vector<Report> nodes) {
  return nodes.size() == 1 ? std::move(nodes.front()) : merge_reports(std::move(nodes));
}

// A command that failed gives its own status.
ExitStatus show(const Report& report, const DiagnoseOptions& options, bool was_saved = true) {
  const bool printed = attempt([&] { print(render(report, options)); });
  if (const auto& match = options.settings.selection.match; report.workloads.empty() && !match.empty()) {
    print_error(fmt::format("no process or workload has a name that matches '{}'", match));
  }
  const int status = report.workloads.empty() ? 0 : report.workloads.front().exit_status.value_or(0);
  if (status != 0) return static_cast<ExitStatus>(status);
  return was_saved && printed ? status_of(report) : ExitStatus::bad_input;
}

ExitStatus replay_all(const DiagnoseOptions& options) {
  std::vector<Report> nodes;
  nodes.reserve(options.replay.size());
  for (const auto& path : options.replay) nodes.push_back(diagnose(replay(path, options.replay.size() > 1)));
  return show(report_on(std::move(nodes)), options);
}

std::optional<OutputFile> file_for(const std::string& path) {
  return path.empty() ? std::nullopt : std::optional(OutputFile(path));
}

bool save(const Recording& recording, const std::optional<OutputFile>& file) {
  return !file || attempt([&] { file->write([&](std::ostream& out) { write_recording(out, recording); }); });
}

// job.jsonl becomes job.node17.jsonl.
std::string path_for_node(std::filesystem::path path, const std::string& node) {
  if (path.empty() || path.string().contains(node)) return path;
  return path.replace_extension(node + path.extension().string());
}

// Findings leave the status 0 here, since a launcher takes any other for a failure and kills the ranks that still run.
ExitStatus watch_ranks(DiagnoseOptions options, const Rank& rank) {
  const auto launch = launch_id(rank, options.words);
  const auto node = node_name(rank);
  auto others = gather_node_ranks(launch, node, rank.count);
  // Only a report for people can share stdout with the command.
  if (!others && options.format != "text") dup2(STDERR_FILENO, STDOUT_FILENO);
  if (!others) become({options.words});
  const auto record = file_for(rank.count < rank.count_in_job ? path_for_node(options.record, node) : options.record);
  NodeMeeting meeting(launch, node, rank.count, rank.count_in_job);
  options.settings.selection.pids = std::move(*others);
  options.settings.selection.pids_are_one_job = true;
  Recording recording = observe_with_origin(options);
  recording.origin.host = node;
  save(recording, record);
  const int status = recording.command->exit_status;
  auto nodes = meeting.finish(recording);
  if (!nodes.empty()) attempt([&] { show(report_on(std::move(nodes)), options); });
  return static_cast<ExitStatus>(status);
}

// Variables that make no sense are no reason to refuse the command.
std::optional<Rank> own_rank() {
  try {
    const auto rank = read_rank();
    // A scheduler's interactive shell has a rank's variables, but no other rank runs our command.
    const bool is_interactive = rank && rank->launcher->starts == Starts::batch_jobs && isatty(STDIN_FILENO) != 0;
    return is_interactive ? std::nullopt : rank;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

ExitStatus watch(const DiagnoseOptions& options) {
  const auto rank = options.words_are_command && !options.words.empty() ? own_rank() : std::nullopt;
  if (rank && rank->count_in_job > 1) return watch_ranks(options, *rank);
  const auto record = file_for(options.record);
  const Recording recording = observe_with_origin(options);
  // The recording comes first, since SIGPIPE ends us if the report's reader has left.
  const bool was_saved = save(recording, record);
  return show(diagnose(recording), options, was_saved);
}

}  // namespace

Action define_diagnose(CLI::App& command) {
  const auto options = std::make_shared<DiagnoseOptions>();
  verbatim(command.add_option("PID", options->words,
                              "A process to watch, with its descendants. After --, a command to start and watch"));
  add_seconds_option(command, "--duration", options->seconds, "")
      ->description("How long to watch (default 1s, and up to 5s while in doubt)");
  add_format_option(command, options->format, {"text", "json", "html"});
  command.add_flag("--verbose", options->verbose, "Also list the rules that were ruled out, and more hot spots");
  add_watch_options(command, options->settings);
  add_socket_option(command, options->settings.socket, "Ask the daemon here for instruction samples");
  command.add_option("--record", options->record, "Also save what was seen to this file")->type_name("FILE");
  command
      .add_option("--replay", options->replay, "Report from a saved file instead, or from one for each node of a job")
      ->type_name("FILE...")
      ->check(CLI::ExistingFile.description(""))
      ->excludes("PID", "--match", "--record", "--duration", "--no-sampling", "--socket");
  command.footer(R"(Examples:
  threadfit diagnose                      Every busy ML job
  threadfit diagnose 4121                 One job, by its process id
  threadfit diagnose -- python train.py   A job from its start to its end
  srun threadfit diagnose -- ./solver     One report for all its ranks and nodes

The exit status is 1 if a finding is above a note, and 3 if nothing could be judged.
A command that fails gives its own.)");
  return [options, &command] {
    options->words_are_command = std::ranges::contains(command.remaining(), "--");
    options->duration_is_given = command.count("--duration") > 0;
    return options->replay.empty() ? watch(*options) : replay_all(*options);
  };
}

}  // namespace threadfit
