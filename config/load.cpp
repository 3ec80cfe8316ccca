#include "config/load.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "config/keys.hpp"
#include "config/small_file.hpp"
#include "model/errors.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// The parser recurses once for each dot in a key, without a limit of its own.
constexpr long max_dots = 4096;
constexpr std::size_t max_shown_length = 80;

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    auto diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const auto cost = std::min({diagonal + (letter == to[i - 1] ? 0 : 1), row[i] + 1, row[i - 1] + 1});
      diagonal = std::exchange(row[i], cost);
    }
  }
  return row.back();
}

std::string_view last_part(std::string_view name) {
  return name.substr(name.rfind('.') + 1);
}

// The last part counts most, so that a key in the wrong table is found in the right one.
std::string nearest_key(const Keys& keys, const std::string& name) {
  const auto distance = [&](const Keys::value_type& key) {
    return edit_distance(name, key.first) + 3 * edit_distance(last_part(name), last_part(key.first));
  };
  return std::ranges::min_element(keys, {}, distance)->first;
}

class Reader {
 public:
  Reader(std::string path, Keys keys) : path_(std::move(path)), keys_(std::move(keys)) {}

  void read(const toml::table& table, const std::string& prefix) const {
    for (const auto& [key, node] : table) {
      const auto name = prefix + std::string(key.str());
      if (const auto known = keys_.find(name); known != keys_.end()) {
        store(*known, node);
      } else if (node.is_table() && (is_table_name(name) || !node.as_table()->empty())) {
        read(*node.as_table(), name + '.');
      } else if (is_table_name(name)) {
        fail(node.source(),
             fmt::format("'{}' is a table, with keys such as '{}'", name, keys_.upper_bound(name)->first));
      } else {
        const auto shown = name.substr(0, max_shown_length);
        fail(key.source(),
             fmt::format("unknown key '{}'; the nearest is '{}'", shown, nearest_key(keys_, lower_case(shown))));
      }
    }
  }

  // Half of a certificate or of a login must not quietly leave the port open.
  void require_both(const toml::table& file, const char* first, bool has_first, const char* second,
                    bool has_second) const {
    if (has_first == has_second) return;
    if (has_second) std::swap(first, second);
    const auto* node = file.at_path(first).node();
    fail((node != nullptr ? *node : file).source(),
         fmt::format("{} needs {}, which is missing or empty", first, second));
  }

  [[noreturn]] void fail(const toml::source_region& where, std::string_view problem) const {
    throw InputError(fmt::format("{}:{}: {}", path_, where.begin.line, problem));
  }

 private:
  bool is_table_name(const std::string& name) const {
    const auto next = keys_.lower_bound(name + '.');
    return next != keys_.end() && next->first.starts_with(name + '.');
  }

  void store(const Keys::value_type& key, const toml::node& node) const {
    try {
      key.second(node);
    } catch (const InputError& error) {
      fail(node.source(), fmt::format("{}: {}", key.first, error.what()));
    }
  }

  std::string path_;
  Keys keys_;
};

}  // namespace

Settings parse_settings(std::string_view text, const std::string& path, std::span<const std::string_view> rule_ids) {
  if (std::ranges::count(text, '.') > max_dots) {
    throw InputError(fmt::format("{} has more than {} dots, which is the limit on nesting", path, max_dots));
  }
  if (text.contains('\0')) throw InputError(path + " is not UTF-8 text, which TOML requires");
  Settings settings;
  const Reader reader(path, keys_of(settings, rule_ids, std::filesystem::path(path).parent_path()));
  toml::table file;
  try {
    file = toml::parse(text);
  } catch (const toml::parse_error& error) {
    reader.fail(error.source(), error.description());
  }
  reader.read(file, "");
  const auto& http = settings.service.http;
  reader.require_both(file, "http.tls_certificate_file", !http.tls_certificate.empty(), "http.tls_key_file",
                      !http.tls_key.empty());
  reader.require_both(file, "http.user", !http.user.empty(), "http.password_file", !http.password.empty());
  return settings;
}

Settings load_settings(const std::string& path, std::span<const std::string_view> rule_ids) {
  return parse_settings(read_small_file(path), path, rule_ids);
}

}  // namespace threadfit
