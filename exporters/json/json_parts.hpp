#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "model/report.hpp"
#include "model/tuning/allocation.hpp"
#include "model/tuning/scaling.hpp"

// The parts that several JSON documents share. Keep it out of other headers: the JSON library is slow to compile.
namespace threadfit {

using Json = nlohmann::ordered_json;

// Rounded to three decimals, and written as 4 rather than 4.0 if it is whole.
Json plain(double number);
Json plain(const std::string& text);

// Null for text that is empty because it is not known.
Json known(const std::string& text);

template <class T>
Json plain(const std::optional<T>& value) {
  return value ? plain(*value) : Json();
}

Json json_of(const std::optional<Speedup>& speedup);
Json json_of(const HotSpot& spot);
Json json_of(const Finding& finding);
Json json_of(const std::vector<NodeSummary>& nodes);
Json json_of(const EnvironmentChanges& env);
Json json_of(const LaunchPlan& plan);
Json json_of(const MemoryPolicy& memory);
Json json_of(const Unit& unit);
Json json_of(const Unit& unit, const std::optional<double>& rate);  // the user's value, to six digits
Json json_of(const Scaling& scaling);                               // defined in text/scaling.cpp

// Indented, with a final newline. Bytes that are not UTF-8 are replaced.
std::string printed(const Json& json);

}  // namespace threadfit
