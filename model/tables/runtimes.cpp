#include "model/tables/runtimes.hpp"

#include <algorithm>

#include "model/recorded/inspection.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

template <class Predicate>
const Runtime* first_runtime(Predicate predicate) {
  const auto table = runtimes();
  const auto found = std::ranges::find_if(table, predicate);
  return found == table.end() ? nullptr : &*found;
}

// Folder by folder from the end, so that the name of a home, a project or an environment further up plays no part.
bool ends_like(std::string_view path, std::string_view pattern) {
  while (matches(base_name(path), base_name(pattern))) {
    const auto slash = pattern.rfind('/');
    if (slash == std::string_view::npos) return true;
    if (!path.contains('/')) return false;
    pattern = pattern.substr(0, slash);
    path = path.substr(0, path.rfind('/'));
  }
  return false;
}

// "sklearn" for .../site-packages/sklearn/tree/_tree.so. Empty for a file outside the installed Python packages.
std::string_view package_of(std::string_view path) {
  const auto folders = split(path, "/");
  for (auto i = std::ssize(folders) - 3; i >= 0; --i) {
    if (folders[i] == "site-packages" || folders[i] == "dist-packages") return folders[i + 1];
  }
  return {};
}

}  // namespace

bool is_system_library(std::string_view base_name) {
  static const Names files{"libc.so*", "libc-*", "libm.so*", "libm-*", "libmvec*", "libpthread*", "libstdc++*", "ld-*"};
  return matches_any(base_name, files);
}

bool looks_like_a_count(std::string_view name, std::string_view value) {
  static const Names patterns{"*_THREADS", "*_NTHREADS", "*_THREAD_COUNT"};
  constexpr std::size_t most_digits = 4;
  constexpr std::size_t longest_name = 64;
  return name.size() <= longest_name && matches_any(name, patterns) && is_variable_name(name) &&
         value.size() <= most_digits && parse_number<int>(value) > 0;
}

const Runtime* find_runtime(std::string_view id) {
  return first_runtime([&](const Runtime& runtime) { return runtime.id == id; });
}

const Runtime* runtime_of_file(std::string_view path) {
  // Names come first: a wheel's folder also holds the libraries that it bundles.
  const auto is_this_file = [&](std::string_view pattern) { return ends_like(path, pattern); };
  const auto* found =
      first_runtime([&](const Runtime& runtime) { return std::ranges::any_of(runtime.libraries, is_this_file); });
  if (const auto package = package_of(path); found == nullptr && !package.empty()) {
    found = first_runtime([&](const Runtime& runtime) { return runtime.package == package; });
  }
  return found != nullptr ? found : runtime_of_program(base_name(path));
}

const Runtime* runtime_of_program(std::string_view name) {
  return first_runtime([&](const Runtime& runtime) { return matches_any(name, runtime.programs); });
}

const Runtime* runtime_of_symbol(std::string_view symbol) {
  return first_runtime([&](const Runtime& runtime) { return matches_any(symbol, runtime.symbols); });
}

bool has_runtime(const Inspection& inspection, const Trait& trait) {
  return first_runtime([&](const Runtime& runtime) {
           return trait(runtime) && inspection.find(runtime.id) != nullptr;
         }) != nullptr;
}

}  // namespace threadfit
