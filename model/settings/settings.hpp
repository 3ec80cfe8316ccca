#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/settings/service_settings.hpp"

namespace threadfit {

// What to watch. With neither PIDs nor a pattern, the busy ML workloads.
struct Selection {
  std::vector<int> pids;
  std::string match;              // an extended regular expression
  std::string exclude;            // another, for names that are never selected
  bool pids_are_one_job = false;  // as the ranks on a node are
};

struct RuleSetting {
  bool enabled = true;
  std::optional<double> min_gain;  // a finding that predicts less is only a note
};

using RuleSettings = std::map<std::string, RuleSetting, std::less<>>;  // by rule id

struct Hysteresis {
  int windows_to_raise = 3;
  int windows_to_clear = 3;
};

constexpr const char* default_socket_path = "/run/threadfit/threadfit.sock";

// The Unix socket on which the daemon answers, and the other commands ask.
struct SocketSettings {
  std::string path = default_socket_path;  // empty for none
  bool is_chosen = false;                  // by an option or a key, so that it is not passed over in silence
};

struct Settings {
  Selection selection;
  double interval_seconds = 5;
  bool bpf = true;
  bool sampling = true;
  int sweeps_between_profiles = 5;
  // For the background probes of continuous watching, all workloads together. Without it, it grows with the host.
  std::optional<double> probe_budget_cpus;
  RuleSettings rules;
  Hysteresis hysteresis;
  ServiceSettings service;
  SocketSettings socket;
};

}  // namespace threadfit
