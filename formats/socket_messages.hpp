#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/fields.hpp"
#include "model/job_record.hpp"
#include "model/recorded/profile.hpp"

// What passes through the daemon's Unix socket: one line of JSON that asks, and one that answers. The two ends may be
// of different releases, so fields are spelt as in recordings, and unknown ones are ignored.
//
//   {"version": 1, "request": "samples", "pid": 977, "seconds": 1, "workloads": [[{"pid": 412, "tid": 413}]]}
//   {"workloads": [{"profile": {...}, "times": [...]}]}   or   {"refused": "why"}
//
//   {"version": 1, "request": "jobs", "since": 1799000000, "limit": 50}
//   {"jobs": [{"id": "gjn0a4k-412", ...}], "groups": [], "total": {...}}   or   {"refused": "why"}
namespace threadfit {

// As much as one burst of `diagnose` takes.
constexpr std::size_t most_requested_threads = 384;
constexpr double most_requested_seconds = 60;
constexpr std::size_t most_request_bytes = 16384;

// What one question about the history may cost the daemon.
constexpr int most_listed_jobs = 10'000;
constexpr std::size_t most_job_list_bytes = 8 << 20;
constexpr double most_search_seconds = 5;

struct RequestedThread {
  int pid = 0;
  int tid = 0;

  THREADFIT_FIELDS(pid, tid);
};

// For instruction samples. The caller ends them early by shutting down its side of the connection.
struct SampleRequest {
  int pid = 0;  // the caller's, as it sees itself. It only shows whether both ends number processes alike
  double seconds = 0;
  std::vector<std::vector<RequestedThread>> workloads;

  THREADFIT_FIELDS(pid, seconds, workloads);
};

struct SampledWorkload {
  Profile profile;
  std::vector<std::vector<double>> times;  // of each site's samples

  THREADFIT_FIELDS(profile, times);
};

// For each workload of the request; or why the whole of it was refused.
using SampleAnswer = Reading<std::vector<Reading<SampledWorkload>>>;

using SocketRequest = std::variant<SampleRequest, JobQuery>;

std::string write_request(const SampleRequest& request);
std::string write_job_query(const JobQuery& query);

// A refusal is the same for either request.
std::string write_answer(const SampleAnswer& answer);

// The last jobs or groups are left out if the line would be too long.
std::string write_job_list(const JobList& list);

// Missing if it is anything but a request within the limits above. The reason quotes none of it.
Reading<SocketRequest> read_request(std::string_view line);

// These throw InputError if it is no answer.
SampleAnswer read_answer(std::string_view line);
Reading<JobList> read_job_list(std::string_view line);

}  // namespace threadfit
