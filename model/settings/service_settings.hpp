#pragma once

#include <string>

#include "model/fields.hpp"

namespace threadfit {

// Secrets are held as text, not as paths: the process that uses them may not read their files.
struct HttpSettings {
  std::string listen = "127.0.0.1:9867";
  std::string tls_certificate;  // PEM; empty for plain HTTP
  std::string tls_key;
  std::string user;  // for basic authentication; empty for none
  std::string password;
  bool show_hidden_jobs = false;  // without a password, even where /proc hides them

  bool operator==(const HttpSettings&) const = default;

  THREADFIT_FIELDS(listen, tls_certificate, tls_key, user, password, show_hidden_jobs);
};

// An empty target is off.
struct PushSettings {
  std::string pushgateway;
  std::string webhook;
  std::string textfile;
  std::string instance;  // empty for the host's name
  double timeout_seconds = 5;
  bool job_ends = false;  // the webhook also hears of each job's end

  bool operator==(const PushSettings&) const = default;

  THREADFIT_FIELDS(pushgateway, webhook, textfile, instance, timeout_seconds, job_ends);
};

// The record of every job. The oldest go first, when either limit is reached.
struct HistorySettings {
  bool enabled = true;
  std::string state_dir;  // empty for none
  double max_age_seconds = 180 * 24 * 3600;
  int max_megabytes = 500;

  // Empty if no history is kept.
  std::string folder() const { return enabled ? state_dir : ""; }

  THREADFIT_FIELDS(enabled, state_dir, max_age_seconds, max_megabytes);
};

// Where the daemon's reports go.
struct ServiceSettings {
  std::string run_as = "nobody";  // whom a daemon that root started becomes
  int max_workloads = 100;        // with series of their own
  HttpSettings http;
  PushSettings push;
  HistorySettings history;

  THREADFIT_FIELDS(run_as, max_workloads, http, push, history);
};

}  // namespace threadfit
