#include "probes/inspection/current_environment.hpp"

#include <algorithm>
#include <array>

#include "model/tables/names.hpp"
#include "model/text.hpp"
#include "probes/code/elf_file.hpp"
#include "probes/hang_guard.hpp"
#include "probes/inspection/command_line.hpp"

namespace threadfit {
namespace {

constexpr std::size_t most_variables = 1024;
constexpr std::size_t longest_entry = 512;

std::optional<std::uint64_t> find_environ_in(int pid, const CodeMapping& mapping) {
  const auto find = [pid, mapping] {
    const auto file = ElfFile::open(pid, mapping);
    return file ? file->address_of("environ") : std::nullopt;
  };
  return unless_hung(mapping.device, find).value_or(std::nullopt);
}

// A program that uses `environ` may have its own copy of the variable, and the C library then uses that one too.
std::optional<std::uint64_t> find_environ(int pid, std::span<const CodeMapping> mappings) {
  static const Names c_library{"libc.so.6", "libc-2.*.so", "ld-musl-*"};
  const auto libc = std::ranges::find_if(
      mappings, [](const CodeMapping& mapping) { return matches_any(base_name(mapping.path), c_library); });
  if (libc == mappings.end()) return std::nullopt;
  const auto in_program = find_environ_in(pid, mappings.front());
  return in_program ? in_program : find_environ_in(pid, *libc);
}

}  // namespace

std::optional<Environment> read_current_environment(int pid, std::span<const CodeMapping> mappings) {
  const auto variable = find_environ(pid, mappings);
  std::uint64_t list = 0;
  if (!variable || !read_memory(pid, *variable, std::as_writable_bytes(std::span(&list, 1)))) return std::nullopt;
  std::vector<std::uint64_t> entries(most_variables);
  if (read_some_memory(pid, list, std::as_writable_bytes(std::span(entries))) == 0) return std::nullopt;
  std::string text;
  for (const auto address : std::ranges::subrange(entries.begin(), std::ranges::find(entries, 0))) {
    std::array<char, longest_entry + 1> entry{};
    read_some_memory(pid, address, std::as_writable_bytes(std::span(entry).first(longest_entry)));
    if (const std::string_view read = entry.data(); read.contains('=')) (text += read) += '\0';
  }
  auto environment = parse_environment(text);
  return environment ? std::optional(std::move(*environment)) : std::nullopt;
}

}  // namespace threadfit
