#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <ctime>
#include <filesystem>

#include "cli/commands.hpp"
#include "cli/io/output_file.hpp"
#include "diagnosis/nodes/merge.hpp"
#include "exporters/jobs/jobs.hpp"
#include "formats/history/job_store.hpp"
#include "formats/socket_messages.hpp"
#include "model/errors.hpp"
#include "model/text.hpp"
#include "monitor/daemon_client.hpp"
#include "probes/machine/names.hpp"
#include "probes/processes/liveness.hpp"

namespace threadfit {
namespace {

constexpr auto packaged_state_dir = "/var/lib/threadfit";
constexpr int rows_for_people = 50;  // a program gets as many as an answer holds

struct JobsOptions {
  JobQuery query;
  std::string since = "1d";
  std::string until;
  std::string user;
  std::string by;
  std::string sort;
  std::string format;
  std::string state_dir;
  std::string record;
  std::vector<std::string> replay;
  SocketSettings socket;
};

// "36h" before now, or a local date with or without a time of day.
double unix_time_of(const std::string& option, const std::string& text) {
  if (const auto ago = parse_seconds(text); ago > 0) return static_cast<double>(std::time(nullptr)) - *ago;
  for (const char* format : {"%F", "%F %R", "%FT%R", "%F %T", "%FT%T"}) {
    std::tm date{.tm_isdst = -1};
    const char* rest = strptime(text.c_str(), format, &date);
    const int day = date.tm_mday;
    if (rest == nullptr || *rest != '\0') continue;
    const std::time_t time = std::mktime(&date);
    if (date.tm_mday == day) return static_cast<double>(time);  // else it made 30 February into March
  }
  throw InputError(fmt::format(
      "{}: '{}' is neither a length of time, such as 12h or 7d, nor a date, such as 2027-01-31 or '2027-01-31 18:00'",
      option, text));
}

JobQuery query_of(const CLI::App& command, const JobsOptions& options) {
  JobQuery query = options.query;
  if (command.count("ID") > 0 && query.id.empty()) throw InputError("the ID is empty; `threadfit jobs` lists them");
  // A job that is asked for by its id is found however old it is.
  if (query.id.empty() || command.count("--since") > 0) query.since = unix_time_of("--since", options.since);
  if (command.count("--until") > 0) query.until = unix_time_of("--until", options.until);
  if (query.since && query.until && *query.until <= *query.since)
    throw InputError(fmt::format("--until {} is not after --since {}", options.until, options.since));
  // A name that this host no longer knows may still be in the history.
  const auto number = parse_number<unsigned>(options.user);
  query.uid = number ? std::optional(static_cast<int>(*number)) : read_user_id(options.user);
  if (!query.uid) query.user = options.user;
  if (!options.by.empty()) query.by = options.by == "user" ? JobGrouping::user : JobGrouping::account;
  if (options.sort == "wasted") query.order = JobOrder::wasted;
  if (options.sort == "idle") query.order = JobOrder::idle;
  if (options.sort == "cpu") query.order = JobOrder::cpu;
  if (command.count("--limit") == 0)
    query.limit = options.format == "text" || options.format == "html" ? rows_for_people : most_listed_jobs;
  return query;
}

JobList read_folder(const std::string& folder, const JobQuery& query) {
  const std::string path = std::filesystem::path(folder) / history_file_name;
  if (access(path.c_str(), R_OK) != 0) throw InputError(fmt::format("cannot read {}: {}", path, error_text(errno)));
  try {
    return JobStore(path, sqlite::Access::read).find(query);
  } catch (const InspectionError& error) {
    throw InputError(fmt::format("cannot read {}: {}", path, error.what()));
  }
}

JobList merge_lists(const std::vector<std::string>& paths) {
  JobList all;
  for (const auto& path : paths) {
    const auto text =
        read_user_file(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)), path, 2 * most_job_list_bytes);
    Reading<JobList> list;
    try {
      list = read_job_list(text);
    } catch (const InputError&) {
      list = Missing{};
    }
    if (!list) throw InputError(path + " is not a file from `threadfit jobs --record`");
    all.total.add(list->total);
    std::ranges::move(list->jobs, std::back_inserter(all.jobs));
  }
  compare_records(all);
  return all;
}

void record(JobList list, const std::string& id, const std::string& path) {
  // One job of a Slurm array has the array's id.
  if (std::ranges::contains(list.jobs, id, &JobRecord::job))
    std::erase_if(list.jobs, [&](const JobRecord& job) { return job.job != id; });
  list.total = {};
  for (const JobRecord& job : list.jobs) list.total.add({.jobs = 1, .seconds = job.seconds(), .use = job.use});
  // An epilog asks before the daemon's next sweep has seen the end.
  for (JobRecord& job : list.jobs) job.is_running = job.is_running && process_is_alive(job.first_process());
  const auto line = write_job_list(list);
  if (path == "-") return print(line);
  OutputFile(path).write([&](std::ostream& out) { out << line; });
}

JobList find_jobs(const JobsOptions& options, const JobQuery& query) {
  if (!options.replay.empty()) return merge_lists(options.replay);
  if (!options.state_dir.empty()) return read_folder(options.state_dir, query);
  const auto daemon = connect_to_daemon(options.socket.path);
  if (daemon) return ask_for_jobs(*daemon, query);
  const auto packaged_file = std::filesystem::path(packaged_state_dir) / history_file_name;
  if (!options.socket.is_chosen && access(packaged_file.c_str(), R_OK) == 0) {
    JobList list = read_folder(packaged_state_dir, query);
    list.warning = fmt::format("no daemon answers, so these are the jobs as last saved in {}", packaged_state_dir);
    return list;
  }
  throw InspectionError(daemon.reason() + "; start the service, or read a history's folder with --state-dir");
}

void say_what_is_missing(const JobList& list, const JobQuery& query) {
  if (!list.warning.empty()) print_error(list.warning);
  std::int64_t shown = std::ssize(list.jobs);
  for (const JobTotal& group : list.groups) shown += group.jobs;
  if (shown >= list.total.jobs) return;
  const bool limit_can_rise = std::ssize(list.jobs) == query.limit && query.limit < most_listed_jobs;
  print_error(
      fmt::format("only {} of {} are listed, though the total counts all; {}", shown, counted(list.total.jobs, "job"),
                  limit_can_rise ? "raise --limit to see more" : "narrow --since and --until to see the others"));
}

std::string render(const JobList& list, const JobQuery& query, const std::string& format) {
  if (format == "json") return render_json(list, query);
  if (format == "csv") return render_csv(list, query);
  return format == "html" ? render_html(list, query) : render_text(list, query, stdout_style());
}

}  // namespace

Action define_jobs(CLI::App& command) {
  const auto options = std::make_shared<JobsOptions>();
  command.add_option("ID", options->query.id, "Print this job's report: an ID from the list, or the scheduler's");
  command.add_option("--since", options->since, "Jobs that ran in the last 12h or 7d, or since a date (default 1d)")
      ->type_name("TIME");
  command.add_option("--until", options->until, "Only jobs that had ended by then")->type_name("TIME");
  command.add_option("--user", options->user, "Only this user's, by name or number")->type_name("USER");
  command.add_option("--account", options->query.account, "Only those of this scheduler account")->type_name("NAME");
  allow_only({"user", "account"}, command.add_option("--by", options->by, "Print totals, the most wasted first"));
  allow_only({"end", "wasted", "idle", "cpu"},
             command.add_option("--sort", options->sort, "The latest or the largest first (default end)"));
  command
      .add_option("--limit", options->query.limit,
                  fmt::format("List at most this many jobs (default {}; for JSON and CSV {})", rows_for_people,
                              most_listed_jobs))
      ->type_name("N")
      ->check(CLI::Range(1, most_listed_jobs).description(""));
  add_format_option(command, options->format, {"text", "json", "csv", "html"});
  add_socket_option(command, options->socket, "Where the daemon answers");
  command.add_option("--state-dir", options->state_dir, "Read the history in this folder, without asking a daemon")
      ->type_name("DIR")
      ->excludes("--socket");
  command.add_option("--record", options->record, "Save this node's part of the job to this file, or - for stdout")
      ->type_name("FILE")
      ->needs("ID")
      ->excludes("--by", "--format");
  command.add_option("--replay", options->replay, "Print one report from such files, one for each node")
      ->type_name("FILE...")
      ->check(CLI::ExistingFile.description(""))
      ->excludes("ID", "--since", "--until", "--user", "--account", "--by", "--sort", "--limit", "--socket",
                 "--state-dir", "--record");
  command.footer("The daemon keeps the history. It shows root every job, and other users their own.");
  return [&command, options] {
    JobQuery query = query_of(command, *options);
    const JobList list = find_jobs(*options, query);
    say_what_is_missing(list, query);
    if (!query.id.empty() && list.total.jobs == 0) {
      const bool sees_all = geteuid() == 0 || !options->state_dir.empty();
      throw InputError(fmt::format("this host's history has no job '{}'{}; `threadfit jobs` lists those that it has",
                                   query.id, sees_all ? "" : " of yours"));
    }
    query.user = options->user;  // for the heading
    if (!options->replay.empty() && !list.jobs.empty())
      query = {.id = list.jobs.front().job.empty() ? list.jobs.front().id : list.jobs.front().job};
    options->record.empty() ? print(render(list, query, options->format)) : record(list, query.id, options->record);
    return ExitStatus::ok;
  };
}

}  // namespace threadfit
