#include "model/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

namespace threadfit {
namespace {

// The length of the harmless character that starts the text, or 0.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  const std::size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  char32_t point = lead & (0x7fU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    point = point << 6 | (byte & 0x3f);
  }
  const char32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;  // no overlong forms or C1 controls
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  const bool reorders_text = point == 0x61c || point == 0x200e || point == 0x200f ||
                             (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return point >= least && point <= 0x10ffff && !surrogate && !reorders_text ? length : 0;
}

}  // namespace

std::string_view take_word(std::string_view& text, std::string_view separators) {
  // `find` would call memchr for each letter.
  const auto separates = [&](char letter) {
    return std::ranges::any_of(separators, [&](char separator) { return separator == letter; });
  };
  const auto* first = std::find_if_not(text.begin(), text.end(), separates);
  const auto* last =
      separators == "\n" ? std::find(first, text.end(), '\n') : std::find_if(first, text.end(), separates);
  text = {last, text.end()};
  return {first, last};
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (auto piece = take_word(text, separators); !piece.empty(); piece = take_word(text, separators)) {
    pieces.push_back(piece);
  }
  return pieces;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

bool matches(std::string_view text, std::string_view pattern) {
  const auto first_star = pattern.find('*');
  if (first_star == std::string_view::npos) return text == pattern;
  if (!text.starts_with(pattern.substr(0, first_star))) return false;
  text.remove_prefix(first_star);
  const auto last_star = pattern.rfind('*');
  const auto suffix = pattern.substr(last_star + 1);
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  auto middle = pattern.substr(first_star, last_star - first_star);
  for (auto part = take_word(middle, "*"); !part.empty(); part = take_word(middle, "*")) {
    const auto at = text.find(part);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + part.size());
  }
  return true;
}

bool matches_any(std::string_view text, std::span<const std::string_view> patterns) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) { return matches(text, pattern); });
}

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = printable_length(bytes);
    if (length > 0) {
      text += bytes.substr(0, length);
    } else {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes.front()));
    }
    bytes.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return text;
}

bool is_variable_name(std::string_view name) {
  const auto is_allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && (name.front() < '0' || name.front() > '9') && std::ranges::all_of(name, is_allowed);
}

std::string counted(long count, std::string_view noun) {
  const std::string_view ending = count == 1 ? "" : noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, ending);
}

std::optional<double> parse_seconds(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(number)) return std::nullopt;
  constexpr double day = 24 * 3600;
  for (const auto& [unit, seconds] :
       {std::pair{"", 1.0}, {"ms", 0.001}, {"s", 1.0}, {"m", 60.0}, {"h", 3600.0}, {"d", day}, {"w", 7 * day}}) {
    if (trim({end, text.end()}) == unit) return number * seconds;
  }
  return std::nullopt;
}

std::string listed(const std::vector<std::string>& items) {
  std::string text;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += i + 1 == items.size() ? " and " : ", ";
    text += items[i];
  }
  return text;
}

}  // namespace threadfit
