#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "config/addresses.hpp"
#include "model/text.hpp"
#include "monitor/daemon_client.hpp"

namespace threadfit {
namespace {

constexpr int help_width = 80;
constexpr int description_column = 28;

// CLI11's own layout shows C++ types and lists of exclusions, and wraps nothing.
struct HelpLayout : CLI::Formatter {
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->nonpositional() && option->get_type_size() != 0 ? ' ' + option->get_type_name() : "";
  }

  std::string make_option_desc(const CLI::Option* option) const override {
    Page page({.width = help_width - description_column});
    page.line(0, option->get_description());
    return std::string(trim(page.text()));
  }

  std::string make_option_usage(const CLI::Option* option) const override {
    return option->get_name() == "COMMAND" ? "-- COMMAND..." : Formatter::make_option_usage(option);
  }
};

}  // namespace

void allow_only(const std::vector<std::string>& choices, CLI::Option* option) {
  const auto name = fmt::format("{}", fmt::join(choices, "|"));
  option->type_name(name)->check([choices](const std::string& text) {
    if (std::ranges::contains(choices, text)) return std::string();
    return fmt::format("'{}' is not a choice; the choices are {}", text, listed(choices));
  });
}

void set_help_layout(CLI::App& app) {
  const auto layout = std::make_shared<HelpLayout>();
  layout->column_width(description_column);
  layout->label("Positionals", "Arguments");
  app.formatter(layout);
  app.set_help_flag("-h,--help", "Print this help");
}

void add_format_option(CLI::App& command, std::string& format, const std::vector<std::string>& formats) {
  format = formats.front();
  allow_only(formats, command.add_option("--format", format, "How to print the result (default " + format + ")"));
}

CLI::Option* add_seconds_option(CLI::App& command, const std::string& name, double& seconds, const std::string& help) {
  const auto store = [&seconds, name](const std::string& text) {
    const auto parsed = parse_seconds(text);
    if (!parsed || *parsed < 0.05 || *parsed > 24 * 3600) {
      throw CLI::ValidationError(name, fmt::format("'{}' is not a time from 50ms to 24h, such as 500ms or 5s", text));
    }
    seconds = *parsed;
  };
  return command.add_option_function<std::string>(name, store, fmt::format("{} (default {:g}s)", help, seconds))
      ->type_name("TIME");
}

void add_watch_options(CLI::App& command, Settings& settings) {
  command
      .add_option("--match", settings.selection.match, "Watch any process whose name matches, ML or not, busy or not")
      ->type_name("REGEX");
  command.add_flag_callback(
      "--no-sampling", [&settings] { settings.sampling = false; },
      "Take no instruction samples, and read no hardware counters");
  command.add_flag_callback(
      "--no-bpf", [&settings] { settings.bpf = false; }, "Read threads from /proc, not through BPF");
}

void add_socket_option(CLI::App& command, SocketSettings& socket, const std::string& help) {
  const auto store = [&socket](const std::string& path) { socket = chosen_socket(path); };
  command.add_option_function<std::string>("--socket", store, fmt::format("{} (default {})", help, socket.path))
      ->type_name("PATH");
}

void warn_of_unusable_socket(const Settings& settings) {
  if (!settings.sampling || !settings.socket.is_chosen || settings.socket.path.empty()) return;
  if (const auto daemon = connect_to_daemon(settings.socket.path); !daemon)
    print_error(daemon.reason() + "; watching without it");
}

void add_machine_options(CLI::App& command, MachineSource& source) {
  command.add_option("--sysroot", source.sysroot, "Describe the machine whose proc/ and sys/ are in this folder")
      ->type_name("DIR");
  command.add_option("--topology", source.topology_xml, "Take the topology from what `lstopo FILE.xml` wrote")
      ->type_name("FILE")
      ->check(CLI::ExistingFile.description(""));
  command.add_option("--cpuinfo", source.cpuinfo, "Take the processor from a copy of /proc/cpuinfo")->type_name("FILE");
}

void add_worker_options(CLI::App& command, Request& request) {
  const auto count = CLI::Range(1, CpuSet::max_cpus).description("");
  command.add_option("--workers", request.workers, "How many processes (default 1)")->type_name("N")->check(count);
  command.add_option("--threads", request.threads, "Threads and CPUs for each (default: an equal share of the cores)")
      ->type_name("T")
      ->check(count);
  const auto store = [&request](const std::string& name) {
    request.placement = name == "scatter" ? Placement::scatter : Placement::compact;
    request.placement_is_chosen = true;
  };
  allow_only(
      {"compact", "scatter"},
      command.add_option_function<std::string>(
          "--placement", store, "Fill one package first, or deal across all (default: beside the GPUs, else compact)"));
}

}  // namespace threadfit
