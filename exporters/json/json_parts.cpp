#include "exporters/json/json_parts.hpp"

#include <fmt/format.h>

#include <cmath>

namespace threadfit {

Json plain(double number) {
  const double rounded = std::round(number * 1000) / 1000;
  return rounded == std::trunc(rounded) && std::abs(rounded) < 1e15 ? Json(static_cast<long>(rounded)) : Json(rounded);
}

Json plain(const std::string& text) {
  return text;
}

Json known(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json json_of(const std::optional<Speedup>& speedup) {
  return speedup ? Json{{"low", plain(speedup->low)}, {"high", plain(speedup->high)}} : Json();
}

Json json_of(const HotSpot& spot) {
  return {{"file", spot.file},          {"line", plain(spot.line)},
          {"function", spot.function},  {"callee", known(spot.callee)},
          {"share", plain(spot.share)}, {"pids", spot.pids}};
}

Json json_of(const Finding& finding) {
  Json evidence = Json::object();
  for (const auto& [key, value] : finding.evidence) {
    evidence[key] = std::visit([](const auto& held) { return plain(held); }, value);
  }
  return {{"rule", finding.rule},
          {"severity", to_string(finding.severity)},
          {"confidence", to_string(finding.confidence)},
          {"message", finding.message},
          {"details", finding.details},
          {"evidence", evidence},
          {"fix", finding.fix},
          {"speedup", json_of(finding.speedup)},
          {"hot_spot", finding.hot_spot ? json_of(*finding.hot_spot) : Json()}};
}

Json json_of(const std::vector<NodeSummary>& nodes) {
  Json list = Json::array();
  for (const NodeSummary& node : nodes) {
    list.push_back({{"host", node.host},
                    {"is_slow", node.is_slow},
                    {"ranks", node.ranks},
                    {"run_cpus", plain(node.run_cpus)},
                    {"waiting_share", node.pace ? plain(1 - *node.pace) : Json()},
                    {"rule", known(node.rule)},
                    {"message", known(node.message)},
                    {"fix", known(node.fix)}});
  }
  return list;
}

Json json_of(const EnvironmentChanges& env) {
  Json changes = Json::object();
  for (const auto& [name, value] : env) changes[name] = plain(value);
  return changes;
}

Json json_of(const LaunchPlan& plan) {
  return {
      {"env", json_of(plan.env)}, {"cpus", plan.cpus ? Json(plan.cpus->to_string()) : Json()}, {"manual", plan.manual}};
}

Json json_of(const MemoryPolicy& memory) {
  if (memory.nodes.empty()) return nullptr;
  return {{"policy", memory.interleaves() ? "interleave" : "preferred"}, {"nodes", memory.nodes.to_string()}};
}

Json json_of(const Unit& unit) {
  return {{"name", unit.name}, {"better", unit.is_time ? "lower" : "higher"}};
}

Json json_of(const Unit& unit, const std::optional<double>& rate) {
  if (!rate || !std::isfinite(unit.convert(*rate))) return nullptr;
  return Json::parse(fmt::format("{:.6g}", unit.convert(*rate)));
}

std::string printed(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace threadfit
