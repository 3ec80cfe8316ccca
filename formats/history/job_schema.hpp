#pragma once

#include "formats/recording_decoder.hpp"
#include "model/job_record.hpp"

// How the enums of a job's record are spelt, in the history and on the socket. An unknown word is read as the first.
namespace threadfit {

NLOHMANN_JSON_SERIALIZE_ENUM(Severity, {{Severity::note, "note"},
                                        {Severity::warning, "warning"},
                                        {Severity::critical, "critical"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Confidence, {{Confidence::worth_a_try, "try"},
                                          {Confidence::likely, "likely"},
                                          {Confidence::sure, "sure"}})
NLOHMANN_JSON_SERIALIZE_ENUM(JobGrouping, {{JobGrouping::none, "none"},
                                           {JobGrouping::user, "user"},
                                           {JobGrouping::account, "account"}})
NLOHMANN_JSON_SERIALIZE_ENUM(
    JobOrder, {{JobOrder::end, "end"}, {JobOrder::wasted, "wasted"}, {JobOrder::idle, "idle"}, {JobOrder::cpu, "cpu"}})

}  // namespace threadfit
