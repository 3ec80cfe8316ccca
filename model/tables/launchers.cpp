#include "model/tables/launchers.hpp"

#include <algorithm>

#include "model/text.hpp"

namespace threadfit {

const Launcher& find_launcher(std::string_view id) {
  const auto table = launchers();
  const auto found = std::ranges::find(table, id, &Launcher::id);
  return found != table.end() ? *found : *std::ranges::find(table, Starts::commands, &Launcher::starts);
}

const Launcher& service_manager() {
  static const Launcher& manager = *std::ranges::find(launchers(), Starts::services, &Launcher::starts);
  return manager;
}

bool any_launcher_has(Names Launcher::* column, std::string_view name) {
  return std::ranges::any_of(launchers(), [&](const Launcher& row) { return matches_any(name, row.*column); });
}

bool is_unbind_variable(std::string_view name) {
  return std::ranges::any_of(launchers(), [&](const Launcher& row) {
    return std::ranges::contains(row.unbind_variables, name, &Variable::name);
  });
}

}  // namespace threadfit
