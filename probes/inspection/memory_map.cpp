#include "probes/inspection/memory_map.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include <algorithm>

#include "model/tables/names.hpp"
#include "model/text.hpp"
#include "probes/file.hpp"

namespace threadfit {

CodeMapping make_code_mapping(std::uint64_t start, std::uint64_t end, std::uint64_t offset, std::string_view name,
                              std::string_view device, std::optional<std::uint64_t> inode) {
  constexpr std::string_view deleted_mark = " (deleted)";
  const bool deleted = name.ends_with(deleted_mark);
  if (deleted) name.remove_suffix(deleted_mark.size());
  static const Names no_file{"/memfd:*", "[anon*", "//anon", "[heap]", "/dev/zero"};
  return {start, end, offset, std::string(matches_any(name, no_file) ? "" : name), deleted, std::string(device), inode};
}

std::vector<CodeMapping> parse_code_mappings(std::string_view maps) {
  std::vector<CodeMapping> mappings;
  for (auto line = take_word(maps, "\n"); !line.empty(); line = take_word(maps, "\n")) {
    const auto start = parse_number<std::uint64_t>(take_word(line, "-"), 16);
    const auto end = parse_number<std::uint64_t>(take_word(line, "- "), 16);
    if (!take_word(line).contains('x')) continue;
    const auto offset = parse_number<std::uint64_t>(take_word(line), 16);
    if (!start || !end || !offset) continue;
    const auto device = take_word(line);
    const auto inode = parse_number<std::uint64_t>(take_word(line));
    // By the kernel's name, since a mapping keeps none for a file in memory.
    if (line.contains(crash_handler_name)) continue;
    mappings.push_back(make_code_mapping(*start, *end, *offset, trim(line), device, inode));
  }
  return mappings;
}

Reading<std::vector<CodeMapping>> read_code_mappings(int pid) {
  const auto text = read_file(process_path(pid, "maps"));
  if (!text) return explain_denied("libraries", errno);
  return parse_code_mappings(*text);
}

bool is_mapped_file(int descriptor, const CodeMapping& mapping) {
  if (!mapping.inode) return true;
  struct stat status{};
  if (fstat(descriptor, &status) != 0) return false;
  const auto device = fmt::format("{:02x}:{:02x}", major(status.st_dev), minor(status.st_dev));
  if (device == mapping.device && status.st_ino == *mapping.inode) return true;
  // On overlayfs and Btrfs a file has other numbers in the maps, so see which it gets in our own.
  void* page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, descriptor, 0);
  if (page == MAP_FAILED) return false;
  const auto maps = read_file("/proc/self/maps");
  munmap(page, 1);
  const auto start = fmt::format("{:08x}-", reinterpret_cast<std::uintptr_t>(page));
  for (const auto line : split(maps ? std::string_view(*maps) : "", "\n")) {
    if (!line.starts_with(start)) continue;
    const auto fields = split(line, " ");
    return fields.at(3) == mapping.device && parse_number<std::uint64_t>(fields.at(4)) == mapping.inode;
  }
  return false;
}

const CodeMapping* find_mapping(std::span<const CodeMapping> mappings, std::uint64_t address) {
  const auto found = std::ranges::upper_bound(mappings, address, {}, &CodeMapping::end);
  return found != mappings.end() && found->start <= address ? &*found : nullptr;
}

std::size_t read_some_memory(int pid, std::uint64_t address, std::span<std::byte> bytes) {
  const iovec local{bytes.data(), bytes.size()};
  const iovec remote{reinterpret_cast<void*>(address), bytes.size()};
  return std::max<ssize_t>(0, process_vm_readv(pid, &local, 1, &remote, 1, 0));
}

bool read_memory(int pid, std::uint64_t address, std::span<std::byte> bytes) {
  return read_some_memory(pid, address, bytes) == bytes.size();
}

std::vector<std::uint64_t> read_stack_words(int pid, std::uint64_t stack_pointer) {
  constexpr std::size_t depth_bytes = 32768;
  constexpr std::uint64_t lowest_code = 0x400000;
  constexpr std::uint64_t highest_code = 1ULL << 48;
  std::vector<std::uint64_t> stack(depth_bytes / sizeof(std::uint64_t));
  stack.resize(read_some_memory(pid, stack_pointer, std::as_writable_bytes(std::span(stack))) / sizeof(std::uint64_t));
  std::vector<std::uint64_t> words;
  std::ranges::copy_if(stack, std::back_inserter(words),
                       [](std::uint64_t word) { return word >= lowest_code && word < highest_code; });
  return words;
}

Missing explain_denied(std::string_view what, int error) {
  if (error == EACCES || error == EPERM) {
    return {fmt::format("reading its {} is not permitted; run as its owner or with sudo", what)};
  }
  return {fmt::format("cannot read its {}: {}", what, error_text(error))};
}

}  // namespace threadfit
