#include "tuning/tune/choices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "exporters/launch/launch_text.hpp"
#include "model/errors.hpp"
#include "model/text.hpp"
#include "tuning/launch/allowance.hpp"
#include "tuning/launch/placeholders.hpp"

namespace threadfit {
namespace {

constexpr double most_combinations = 2000;  // of the user's own values

constexpr std::array own_placeholders{"threads", "workers", "worker"};

}  // namespace

Dimension parse_dimension(const std::string& text) {
  const auto equals = text.find('=');
  Dimension dimension{text.substr(0, equals), {""}};
  if (equals == std::string::npos || !is_variable_name(dimension.name)) {
    throw InputError(fmt::format("'{}' is not like NAME=a,b,c", text));
  }
  for (auto at = equals + 1; at < text.size(); ++at) {
    if (text[at] == ',') {
      dimension.values.emplace_back();
    } else {
      dimension.values.back() += text.compare(at, 2, "\\,") == 0 ? text[++at] : text[at];
    }
  }
  return dimension;
}

std::vector<int> parse_counts(const std::string& list) {
  std::vector<int> counts;
  for (const auto word : split(list, ", ")) {
    const auto count = parse_number<int>(word);
    if (!count || *count < 1 || *count > CpuSet::max_cpus)
      throw InputError(fmt::format("'{}' is not a list of counts, such as 1,2,4", list));
    counts.push_back(*count);
  }
  return counts;
}

void check_choices(const Choices& choices, const Allowance& allowance) {
  double combinations = 1;
  for (const auto* own : {&choices.params, &choices.variables}) {
    std::set<std::string> names;
    for (const auto& [name, values] : *own) {
      if (!names.insert(name).second)
        throw InputError(fmt::format("{} is given twice; list its values as {}=a,b", name, name));
      combinations *= static_cast<double>(values.size());
    }
  }
  for (const auto& [name, values] : choices.params) {
    if (std::ranges::contains(own_placeholders, name)) {
      throw InputError(
          fmt::format("{{{}}} is filled in without --param; choose values with --threads or --workers", name));
    }
    if (!has_placeholder(choices.command, name))
      throw InputError(fmt::format("--param {0}: the command has no {{{0}}} to fill in", name));
  }
  for (const auto& [name, values] : choices.variables) {
    for (const char* placeholder : own_placeholders) {
      if (!has_placeholder(values, placeholder)) continue;
      throw InputError(fmt::format(
          "--env {0}: {{{1}}} is filled in only in the command; start that with `env {0}={{{1}}}`", name, placeholder));
    }
  }
  // Ten thread counts and ten worker counts are usual, and count as one.
  for (const auto* counts : {&choices.threads, &choices.workers})
    combinations *= std::max(1.0, static_cast<double>(counts->size()) / 10);
  if (combinations > most_combinations)
    throw InputError(fmt::format("the values make more than {} combinations; leave some out", most_combinations));
  if (!choices.workers.empty() && std::ranges::max(choices.workers) > most_threads(allowance)) {
    throw InputError(fmt::format("--workers: {} do not fit in the {} that may be used here",
                                 std::ranges::max(choices.workers), counted(most_threads(allowance), "CPU")));
  }
}

}  // namespace threadfit
