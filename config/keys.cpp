#include "config/keys.hpp"

#include <fmt/format.h>

#include "config/addresses.hpp"
#include "config/small_file.hpp"
#include "model/errors.hpp"
#include "model/pattern.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

using Node = toml::node;

bool flag(const Node& node) {
  if (!node.is_boolean()) throw InputError("give true or false, without quotes");
  return node.value_or(false);
}

std::string text(const Node& node) {
  auto value = node.value<std::string>();
  if (!value) throw InputError("give one piece of text, in quotes");
  if (printable(*value) != *value) throw InputError("it holds a control character; put backslashes in 'single quotes'");
  return *value;
}

double number(const Node& node, double least, double most) {
  const auto value = node.value<double>();
  if (value && *value >= least && *value <= most) return *value;
  throw InputError(fmt::format("give a number from {} to {}, without quotes", least, most));
}

int count(const Node& node, int least, int most) {
  const auto value = node.is_number() ? node.value<int>() : std::nullopt;
  if (value && *value >= least && *value <= most) return *value;
  throw InputError(fmt::format("give a whole number from {} to {}, without quotes", least, most));
}

double seconds(const Node& node) {
  const auto value = node.is_string() ? parse_seconds(trim(text(node))) : node.value<double>();
  if (value && *value >= 0.05 && *value <= 24 * 3600) return *value;
  throw InputError(R"(give a time from 50ms to 24h, such as "500ms" or "5s")");
}

double age(const Node& node) {
  constexpr double century = 100 * 365 * 24 * 3600.0;
  const auto value = node.is_string() ? parse_seconds(trim(text(node))) : std::nullopt;
  if (value && *value >= 3600 && *value <= century) return *value;
  throw InputError(R"(give a time from 1h to 36500d, such as "90d")");
}

std::string pattern(const Node& node) {
  return Pattern(text(node)).text();
}

std::string address(const Node& node) {
  parse_listen_address(text(node));
  return text(node);
}

std::string url(const Node& node) {
  auto value = text(node);
  if (!value.empty()) check_url(value);
  return value;
}

// It becomes one segment of a URL's path.
std::string instance(const Node& node) {
  auto value = text(node);
  const auto other = lower_case(value).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.:_-");
  if (other != std::string::npos || value.starts_with('.')) throw InputError("give a name such as node-17.cluster");
  return value;
}

// Editors and `echo` end the line, and some add a byte order mark.
std::string password_in(std::string_view file) {
  if (file.starts_with("\xef\xbb\xbf")) file.remove_prefix(3);
  return std::string(file.substr(0, file.find_first_of("\r\n")));
}

}  // namespace

Keys keys_of(Settings& settings, std::span<const std::string_view> rule_ids, const std::filesystem::path& folder) {
  const auto path = [folder](const Node& node) { return text(node).empty() ? "" : (folder / text(node)).string(); };
  const auto contents = [path](const Node& node) { return path(node).empty() ? "" : read_small_file(path(node)); };
  const auto password = [contents](const Node& node) { return password_in(contents(node)); };
  const auto whole = [](int most) { return [most](const Node& node) { return count(node, 1, most); }; };

  Keys keys;
  const auto add = [&keys](const std::string& name, auto& field, const auto& read) {
    keys[name] = [&field, read](const Node& node) { field = read(node); };
  };
  auto& [run_as, max_workloads, http, push, history] = settings.service;
  add("interval", settings.interval_seconds, seconds);
  add("run_as", run_as, text);
  add("socket", settings.socket, [path](const Node& node) { return chosen_socket(path(node)); });
  add("workloads.match", settings.selection.match, pattern);
  add("workloads.exclude", settings.selection.exclude, pattern);
  add("probes.bpf", settings.bpf, flag);
  add("probes.sampling", settings.sampling, flag);
  add("probes.sweeps_between_profiles", settings.sweeps_between_profiles, whole(10000));
  add("probes.budget_cpus", settings.probe_budget_cpus, [](const Node& node) { return number(node, 0.0001, 1); });
  add("findings.windows_to_raise", settings.hysteresis.windows_to_raise, whole(1000));
  add("findings.windows_to_clear", settings.hysteresis.windows_to_clear, whole(1000));
  add("http.listen", http.listen, address);
  add("http.tls_certificate_file", http.tls_certificate, contents);
  add("http.tls_key_file", http.tls_key, contents);
  add("http.user", http.user, text);
  add("http.password_file", http.password, password);
  add("http.show_hidden_jobs", http.show_hidden_jobs, flag);
  add("metrics.max_workloads", max_workloads, whole(10000));
  add("history.enabled", history.enabled, flag);
  add("history.state_dir", history.state_dir, path);
  add("history.max_age", history.max_age_seconds, age);
  add("history.max_megabytes", history.max_megabytes, whole(1'000'000));
  add("push.pushgateway", push.pushgateway, url);
  add("push.webhook", push.webhook, url);
  add("push.job_ends", push.job_ends, flag);
  add("push.textfile", push.textfile, path);
  add("push.instance", push.instance, instance);
  add("push.timeout", push.timeout_seconds, seconds);
  for (const auto id : rule_ids) {
    auto& rule = settings.rules[std::string(id)];
    add(fmt::format("rules.{}.enabled", id), rule.enabled, flag);
    add(fmt::format("rules.{}.min_gain", id), rule.min_gain, [](const Node& node) { return number(node, 1, 1000); });
  }
  return keys;
}

}  // namespace threadfit
