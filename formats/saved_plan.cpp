#include "formats/saved_plan.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "formats/json_size.hpp"
#include "model/errors.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

using nlohmann::json;  // the sorted kind, since the ordered one takes quadratic time over an object with many keys

constexpr std::size_t deepest_nesting = 32;
constexpr std::size_t longest_list = 32 << 10;  // no set of CPUs needs more, and each range in it costs time

[[noreturn]] void refuse(const json& value, std::string_view wanted) {
  throw InputError(fmt::format("{:.40} is not {}", value.dump(), wanted));
}

// A NUL would silently end an argument or a variable.
std::string text_from(const json& value) {
  if (!value.is_string() || value.get<std::string>().contains('\0')) refuse(value, "text");
  return value;
}

CpuSet set_from(const json& value) {
  const auto list = text_from(value);
  const auto set = list.size() <= longest_list ? CpuSet::parse(list) : std::nullopt;
  if (!set || set->empty()) refuse(value, "a list like 0-3,8");
  return *set;
}

int count_from(const json& number) {
  if (!number.is_number_integer() || number < 1 || number > CpuSet::max_cpus) refuse(number, "a count");
  return number;
}

Placement placement_from(const json& name) {
  for (const auto placement : {Placement::unbound, Placement::compact, Placement::scatter}) {
    if (name == to_string(placement)) return placement;
  }
  refuse(name, "unbound, compact or scatter");
}

// What is absent or null keeps its default, so that a plan can be written by hand.
Setting setting_from(json& best) {
  Setting setting;
  json& plan = best.at("plan");
  for (const auto& [name, value] : plan["env"].items()) {
    if (!is_variable_name(name)) refuse(name, "a variable's name");
    setting.plan.env[name] = value.is_null() ? std::nullopt : std::optional(text_from(value));
  }
  for (const auto& [name, value] : best["params"].items()) {
    if (!is_variable_name(name)) refuse(name, "a parameter's name");
    setting.params[name] = text_from(value);
  }
  if (!plan["cpus"].is_null()) setting.plan.cpus = set_from(plan["cpus"]);
  if (!best["memory"].is_null()) setting.memory.nodes = set_from(best["memory"].at("nodes"));
  if (!best["copies"].is_null()) setting.copies = count_from(best["copies"]);
  if (!best["threads"].is_null()) setting.threads = count_from(best["threads"]);
  if (!best["placement"].is_null()) setting.placement = placement_from(best["placement"]);
  return setting;
}

}  // namespace

Setting parse_saved_plan(std::string_view text) {
  constexpr auto not_a_plan = "it is not a plan from `tune --save`";
  if (measure_json(text).depth > deepest_nesting) {
    throw InputError(fmt::format("{}: it is nested deeper than the limit of {}", not_a_plan, deepest_nesting));
  }
  try {
    auto document = json::parse(text);
    if (document.at("schema") != plan_schema) {
      throw InputError(fmt::format("it has format {:.20}, and this threadfit reads format {}",
                                   document.at("schema").dump(), plan_schema));
    }
    return setting_from(document.at("best"));
  } catch (const json::exception& error) {
    const std::string_view cause = error.what();
    throw InputError(fmt::format("{}: {}", not_a_plan, cause.substr(cause.find(' ') + 1, 200)));
  }
}

}  // namespace threadfit
