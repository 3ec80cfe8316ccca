#include "config/load.hpp"

#include <gmock/gmock.h>

#include <regex>

#include "config/keys.hpp"
#include "config/small_file.hpp"
#include "daemon/sandbox/messages.hpp"
#include "model/errors.hpp"
#include "model/text.hpp"

namespace threadfit::test {
namespace {

using testing::HasSubstr;

const std::vector<std::string_view> rule_ids{"idle-cores", "io-bound"};

Settings parse(std::string_view text) {
  return parse_settings(text, "/etc/t.toml", rule_ids);
}

std::string refusal_of(std::string_view text) {
  try {
    parse(text);
    return "accepted";
  } catch (const InputError& error) {
    return error.what();
  }
}

TEST(Config, ReadsEveryKindOfValue) {
  const auto settings = parse(R"(
    interval = "250 ms"
    [workloads]
    match = 'train\.py'
    exclude = "jupyter"
    [probes]
    sampling = false
    budget_cpus = 1
    [findings]
    windows_to_clear = 7
    [rules]
    io-bound = { enabled = false }
    idle-cores.min_gain = 1.5
    [push]
    textfile = "t.prom"
    timeout = 2
  )");
  EXPECT_EQ(settings.interval_seconds, 0.25);
  EXPECT_EQ(settings.selection.match, R"(train\.py)");
  EXPECT_EQ(settings.selection.exclude, "jupyter");
  EXPECT_FALSE(settings.sampling);
  EXPECT_EQ(settings.probe_budget_cpus, 1);
  EXPECT_EQ(settings.hysteresis.windows_to_clear, 7);
  EXPECT_FALSE(settings.rules.at("io-bound").enabled);
  EXPECT_EQ(settings.rules.at("idle-cores").min_gain, 1.5);
  EXPECT_EQ(settings.service.push.textfile, "/etc/t.prom");
  EXPECT_EQ(settings.service.push.timeout_seconds, 2);
}

TEST(Config, TheFirstReleasesFileOpensWhole) {
  const auto settings = load_settings(SOURCE_DIR "/tests/data/config-v1.toml", rule_ids);
  const auto& [run_as, max_workloads, http, push, history] = settings.service;
  EXPECT_EQ(std::tuple(settings.interval_seconds, run_as, max_workloads), std::tuple(2, "daemon", 50));
  EXPECT_EQ(std::tuple(settings.selection.match, settings.selection.exclude), std::tuple("train\\.py", "jupyter"));
  EXPECT_EQ(std::tuple(settings.bpf, settings.sampling), std::tuple(false, false));
  EXPECT_EQ(std::tuple(settings.sweeps_between_profiles, settings.probe_budget_cpus), std::tuple(7, 0.01));
  EXPECT_EQ(std::tuple(settings.hysteresis.windows_to_raise, settings.hysteresis.windows_to_clear), std::tuple(2, 6));
  const auto& rule = settings.rules.at("idle-cores");
  EXPECT_EQ(std::tuple(rule.enabled, rule.min_gain), std::tuple(false, 2.0));
  EXPECT_EQ(std::tuple(http.listen, http.user), std::tuple("127.0.0.1:9900", "prometheus"));
  for (const auto& read : {http.password, http.tls_key, http.tls_certificate})
    EXPECT_THAT(read, HasSubstr("Every key"));
  EXPECT_EQ(std::tuple(push.pushgateway, push.webhook), std::tuple("http://127.0.0.1:9091", "https://127.0.0.1/hook"));
  EXPECT_EQ(std::tuple(push.textfile, push.instance, push.timeout_seconds),
            std::tuple("/run/threadfit/threadfit.prom", "node7", 3));
}

TEST(Config, ReadsAFileSavedOnWindows) {
  EXPECT_EQ(parse("\xef\xbb\xbf# caf\xc3\xa9\r\ninterval = \"2s\"\r\n").interval_seconds, 2);
  EXPECT_THAT(refusal_of(std::string_view("\xff\xfei\0n\0", 6)), HasSubstr("not UTF-8"));
}

TEST(Config, NamesTheFileTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"\n[probes]\nsamplng = true", ":3: unknown key 'probes.samplng'; the nearest is 'probes.sampling'"},
      {"listen = ':1'", ":1: unknown key 'listen'; the nearest is 'http.listen'"},
      {"[push]\ninterval = 1", ":2: unknown key 'push.interval'; the nearest is 'interval'"},
      {"[rules.idle_core]\nenabled = false", "the nearest is 'rules.idle-cores.enabled'"},
      {"[htp]", ":1: unknown key 'htp'"},
      {"http = 1", ":1: 'http' is a table"},
      {"interval = 'soon'", ":1: interval: give a time"},
      {"interval = nan", ":1: interval: give a time"},
      {"interval = 5s", ":1: "},
      {"probes.bpf = 'false'", ":1: probes.bpf: give true or false"},
      {"metrics.max_workloads = 2.5", "give a whole number from 1 to 10000"},
      {"metrics.max_workloads = true", "give a whole number"},
      {"metrics.max_workloads = 4294967297", "give a whole number"},
      {"workloads.match = '('", "is not a regular expression"},
      {"workloads.match = ['a']", "give one piece of text"},
      {R"(workloads.match = "\btrain")", "'single quotes'"},
      {"http.listen = '::1:80'", "is not HOST:PORT"},
      {"push.webhook = 'example.org'", "starts with http://"},
      {"socket = '/" + std::string(107, 'a') + "'", "at most 107 bytes"},
      {"push.instance = 'a/b'", "give a name"},
      {"\nhttp.user = 'a'", ":2: http.user needs http.password_file"},
      {"http.tls_key_file = 'absent'", "cannot read /etc/absent: No such file"},
      {"interval = 1\ninterval = 2", ":2: "}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(refusal_of(text), testing::AllOf(testing::StartsWith("/etc/t.toml:"), HasSubstr(cause))) << text;
  }
}

TEST(Config, RefusesWhatIsPastItsLimits) {
  std::string deep = "a";
  for (int i = 0; i < 4096; ++i) deep += ".a";
  EXPECT_THAT(refusal_of(deep + " = 1"), HasSubstr("unknown key"));
  EXPECT_THAT(refusal_of(deep + ".a = 1"), HasSubstr("limit on nesting"));
  EXPECT_THAT(refusal_of("a = " + std::string(60000, '[')), HasSubstr("depth"));
  EXPECT_THAT([] { load_settings("/dev/zero", rule_ids); }, testing::ThrowsMessage<InputError>(HasSubstr("64 KiB")));
  EXPECT_THAT([] { load_settings("/", rule_ids); }, testing::ThrowsMessage<InputError>(HasSubstr("Is a directory")));
}

// Each key's value, from the lines of a TOML text or of the manual's table.
using Defaults = std::map<std::string, std::string>;

Defaults defaults_in_packaged_file() {
  const auto text = read_small_file(SOURCE_DIR "/config/threadfit.toml");
  const std::regex setting(R"(#(?:#   )?(\w+) = (.*))");
  Defaults defaults;
  std::string table;
  for (const auto line : split(text, "\n")) {
    if (line.starts_with('[')) table = std::string(line.substr(1, line.size() - 2)) + '.';
    if (std::cmatch found; std::regex_match(line.begin(), line.end(), found, setting)) {
      defaults[table + found.str(1)] = line.starts_with("##") ? "" : found.str(2);
    }
  }
  return defaults;
}

TEST(Config, ThePackagedFileShowsEveryKeyWithItsRealDefault) {
  Settings unused;
  std::vector<std::string> keys;
  for (const auto& [key, store] : keys_of(unused, std::span(rule_ids).first(1), "")) keys.push_back(key);
  std::vector<std::string> shown;
  std::string uncommented;
  for (const auto& [key, value] : defaults_in_packaged_file()) {
    shown.push_back(key);
    if (!value.empty()) uncommented.append(key).append(" = ").append(value).append("\n");
  }
  EXPECT_EQ(shown, keys);
  const auto summary = [](const Settings& all) {
    return std::tuple(all.selection.match, all.selection.exclude, all.interval_seconds, all.bpf, all.sampling,
                      all.sweeps_between_profiles, all.probe_budget_cpus, all.rules.at("idle-cores").enabled,
                      all.hysteresis.windows_to_raise, all.hysteresis.windows_to_clear, encode(all.service),
                      all.socket.path);
  };
  EXPECT_EQ(summary(parse(uncommented)), summary(parse("")));
}

TEST(Config, TheManualListsTheSameKeysAndDefaults) {
  const auto manual = read_small_file(SOURCE_DIR "/docs/configuration.md");
  const std::regex row(R"(\n\| `([\w.]+)` \| (?:`([^`]*)`|none) \|)");
  Defaults listed;
  for (std::sregex_iterator found(manual.begin(), manual.end(), row), end; found != end; ++found) {
    listed[std::regex_replace(found->str(1), std::regex("RULE"), "idle-cores")] = found->str(2);
  }
  EXPECT_EQ(listed, defaults_in_packaged_file());
}

}  // namespace
}  // namespace threadfit::test
