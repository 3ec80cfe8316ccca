#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "config/addresses.hpp"
#include "config/load.hpp"
#include "daemon/service.hpp"
#include "diagnosis/rules/rule.hpp"
#include "model/errors.hpp"
#include "model/pattern.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

struct DaemonOptions {
  std::string config;
  std::string to_check;
  Settings flags;
};

// The file's settings, with those of the command line on top.
Settings combine(const CLI::App& command, const std::string& file, const Settings& flags) {
  std::vector<std::string_view> rule_ids;
  for (const Rule& rule : rules()) rule_ids.push_back(rule.text.rule);
  Settings settings = file.empty() ? Settings{} : load_settings(file, rule_ids);
  const auto given = [&](const char* name) { return command.count(name) > 0; };
  if (given("--listen")) settings.service.http.listen = flags.service.http.listen;
  if (given("--socket")) settings.socket = flags.socket;
  if (given("--state-dir")) settings.service.history.state_dir = flags.service.history.state_dir;
  if (given("--interval")) settings.interval_seconds = flags.interval_seconds;
  if (given("--pushgateway")) settings.service.push.pushgateway = flags.service.push.pushgateway;
  if (given("--webhook")) settings.service.push.webhook = flags.service.push.webhook;
  if (given("--match")) settings.selection.match = Pattern(flags.selection.match).text();
  if (given("--no-sampling")) settings.sampling = false;
  if (given("--no-bpf")) settings.bpf = false;
  return settings;
}

template <class Check>
auto passes(Check check) {
  return [check](const std::string& text) -> std::string {
    try {
      check(text);
      return {};
    } catch (const InputError& error) {
      return error.what();
    }
  };
}

}  // namespace

Action define_daemon(CLI::App& command) {
  static constexpr auto packaged_file = "/etc/threadfit/threadfit.toml";
  const auto options = std::make_shared<DaemonOptions>();
  auto& http = options->flags.service.http;
  auto& push = options->flags.service.push;
  command.add_option("--config", options->config, "Read settings from this TOML file, and again on SIGHUP")
      ->type_name("FILE");
  command
      .add_option("--check-config", options->to_check,
                  fmt::format("Only check this file (default that of --config, or {})", packaged_file))
      ->expected(0, 1)
      ->type_name("[FILE]");
  command.add_option("--listen", http.listen, "Where to serve (default " + http.listen + ")")
      ->check(passes(parse_listen_address))
      ->type_name("HOST:PORT");
  add_socket_option(command, options->flags.socket, "Where users ask for samples and for their history");
  command
      .add_option("--state-dir", options->flags.service.history.state_dir,
                  "Keep a history of jobs in this folder, for `threadfit jobs`")
      ->type_name("DIR");
  add_seconds_option(command, "--interval", options->flags.interval_seconds, "Time between sweeps");
  command.add_option("--pushgateway", push.pushgateway, "Push the metrics to this Pushgateway after each sweep")
      ->check(passes(check_url))
      ->type_name("URL");
  command.add_option("--webhook", push.webhook, "Post JSON here when a finding is raised or cleared")
      ->check(passes(check_url))
      ->type_name("URL");
  add_watch_options(command, options->flags);
  command.footer(
      "It serves /metrics, /report.json, /healthz, and an HTML report at /.\n"
      "Options win over the file. It stays in the foreground, and logs to stderr.");
  return [&command, options] {
    if (command.count("--check-config") == 0) {
      run_service([&] { return combine(command, options->config, options->flags); });
      return ExitStatus::ok;
    }
    std::string file = options->to_check.empty() ? options->config : options->to_check;
    if (file.empty()) file = packaged_file;
    combine(command, file, options->flags);
    print(printable(file) + " is valid\n");
    return ExitStatus::ok;
  };
}

}  // namespace threadfit
