#include "model/tables/allowed_variables.hpp"

#include <algorithm>
#include <map>

#include "model/tables/launchers.hpp"
#include "model/tables/runtimes.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// Each name, with the one flag in its value that may be kept, or nothing if all of it may.
std::map<std::string_view, std::string_view> make_allow_list() {
  std::map<std::string_view, std::string_view> list;
  const auto allow = [&](const Names& names) {
    for (const auto name : names) list.try_emplace(name);
  };
  // Those of the OpenMP standard and of glibc belong to no one row.
  allow({"OMP_WAIT_POLICY", "MALLOC_MMAP_MAX_", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"});
  for (const Launcher& launcher : launchers()) {
    allow(launcher.job_variables);
    for (const RankVariables& rank : launcher.ranks) allow({rank.index});
    allow({launcher.id_variable, launcher.step_variable, launcher.cpus_variable, launcher.pid_variable});
    allow({launcher.account_variable, launcher.array_variable, launcher.task_variable});
  }
  for (const Runtime& runtime : runtimes()) {
    allow(runtime.count_variables);
    allow(runtime.binding_variables);
    allow({runtime.less_spin.name, runtime.off_switch, runtime.marker.name});
    for (const IsaCap& cap : runtime.isa_caps) list[cap.variable] = cap.flag;
  }
  list.erase("");  // from the cells that a row leaves empty
  return list;
}

// RANK is too common a name to keep whatever it holds.
bool is_rank_in_job(std::string_view name, std::string_view value) {
  return parse_number<unsigned>(value) &&
         first_launcher([&](const Launcher& launcher) {
           return std::ranges::contains(launcher.ranks, name, &RankVariables::index_in_job);
         }) != nullptr;
}

}  // namespace

std::string_view allowed_value(std::string_view name, std::string_view value) {
  static const auto list = make_allow_list();
  const auto found = list.find(name);
  if (found == list.end()) return looks_like_a_count(name, value) || is_rank_in_job(name, value) ? value : "";
  const auto flag = found->second;
  if (flag.empty()) return value;
  value.remove_prefix(std::min(value.find(flag), value.size()));
  return take_word(value);
}

}  // namespace threadfit
