#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace threadfit {

// A batch job's id: NUMBER[TASK].SERVER, of which only the number is always there.
struct JobId {
  std::string number;
  std::string task;    // its index in an array
  std::string server;  // PBS's

  std::string text() const;
};

// Nothing for any other text. An ending of digits and dots, as a cgroup's name may have, is no server and is left out.
std::optional<JobId> parse_job_id(std::string_view text);

}  // namespace threadfit
