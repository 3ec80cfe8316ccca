#include "formats/socket_messages.hpp"

#include <fmt/format.h>

#include "formats/history/job_schema.hpp"
#include "formats/json_size.hpp"
#include "model/errors.hpp"

namespace threadfit {
namespace {

using nlohmann::json;

constexpr int protocol_version = 1;
constexpr std::size_t most_depth = 16;
constexpr std::size_t most_decoded_bytes = 256 << 20;

constexpr auto no_answer = "the daemon's answer is cut short or malformed";

std::string text_of(const json& message) {
  return message.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string request_line(const char* kind, json message) {
  message["version"] = protocol_version;
  message["request"] = kind;
  return text_of(message) + '\n';
}

// One by one, since all of them as JSON values would take several times the memory.
template <class Item>
void append_what_fits(std::string& line, const std::vector<Item>& items) {
  for (const Item& item : items) {
    const auto text = text_of(item);
    if (line.size() + text.size() > most_job_list_bytes) return;
    line.append(&item == items.data() ? "" : ",").append(text);
  }
}

json parse(std::string_view line) {
  if (measure_json(line).depth > most_depth) throw std::invalid_argument("it is nested too deeply");
  return json::parse(line);
}

Reading<SocketRequest> within_limits(SampleRequest request) {
  if (request.seconds < 0 || request.seconds > most_requested_seconds)
    return Missing{fmt::format("it samples for at most {} s", most_requested_seconds)};
  std::size_t threads = 0;
  for (const auto& workload : request.workloads) threads += std::max<std::size_t>(1, workload.size());
  if (threads == 0 || threads > most_requested_threads)
    return Missing{fmt::format("it samples from 1 to {} threads", most_requested_threads)};
  return SocketRequest(std::move(request));
}

Reading<SocketRequest> within_limits(JobQuery query) {
  if (query.limit < 0 || query.limit > most_listed_jobs)
    return Missing{fmt::format("it lists at most {} jobs at a time", most_listed_jobs)};
  return SocketRequest(std::move(query));
}

}  // namespace

std::string write_request(const SampleRequest& request) {
  return request_line("samples", request);
}

std::string write_job_query(const JobQuery& query) {
  return request_line("jobs", query);
}

Reading<SocketRequest> read_request(std::string_view line) {
  if (line.size() > most_request_bytes) return Missing{"the request is too long"};
  try {
    const json message = parse(line);
    std::size_t bytes_left = most_decoded_bytes;
    const Decoder decoder(message, bytes_left);
    const json kind = message.at("version") == protocol_version ? message.at("request") : json();
    if (kind == "samples") return within_limits(decoder.as<SampleRequest>());
    if (kind == "jobs") return within_limits(decoder.as<JobQuery>());
    return Missing{"it does not know this request, so it may be of an older release"};
  } catch (const std::exception&) {
    return Missing{"the request is malformed"};
  }
}

std::string write_answer(const SampleAnswer& answer) {
  json message;
  if (answer) {
    message["workloads"] = *answer;
  } else {
    message["refused"] = answer.reason();
  }
  return text_of(message) + '\n';
}

std::string write_job_list(const JobList& list) {
  auto line = fmt::format(R"({{"total":{},"warning":{},"jobs":[)", text_of(list.total), text_of(list.warning));
  append_what_fits(line, list.jobs);
  line += R"(],"groups":[)";
  append_what_fits(line, list.groups);
  line += "]}\n";
  return line;
}

SampleAnswer read_answer(std::string_view line) {
  try {
    const json message = parse(line);
    std::size_t bytes_left = most_decoded_bytes;
    if (message.contains("refused")) return Missing{Decoder(message["refused"], bytes_left).as<std::string>()};
    auto workloads = Decoder(message.at("workloads"), bytes_left).as<std::vector<Reading<SampledWorkload>>>();
    for (const auto& workload : workloads) {
      if (workload && workload->times.size() != workload->profile.sites.size())
        throw std::invalid_argument("its sites and their times differ in number");
    }
    return workloads;
  } catch (const std::exception&) {
    throw InputError(no_answer);
  }
}

Reading<JobList> read_job_list(std::string_view line) {
  try {
    const json message = parse(line);
    std::size_t bytes_left = most_decoded_bytes;
    if (message.contains("refused")) return Missing{Decoder(message["refused"], bytes_left).as<std::string>()};
    if (!message.contains("total")) throw std::invalid_argument("it answers another question");
    return Decoder(message, bytes_left).as<JobList>();
  } catch (const std::exception&) {
    throw InputError(no_answer);
  }
}

}  // namespace threadfit
