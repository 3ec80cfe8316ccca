#include "probes/code/elf_file.hpp"

#include <fmt/format.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <memory>

#include "model/text.hpp"

namespace threadfit {
namespace {

constexpr std::size_t max_symbols = 4'000'000;  // PyTorch has a few hundred thousand
constexpr std::size_t max_names_read = 50'000;  // in one search, as each takes a system call
constexpr std::size_t max_headers = 256;
constexpr std::size_t max_name_length = 120;

std::string link_target(const std::string& link) {
  std::error_code gone;
  return std::filesystem::read_symlink(link, gone);
}

std::optional<std::uint64_t> find_load_bias(Elf* elf, const CodeMapping& mapping) {
  GElf_Phdr segment{};
  for (int i = 0; i < static_cast<int>(max_headers) && gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
    const bool overlaps = segment.p_offset < mapping.offset + (mapping.end - mapping.start) &&
                          mapping.offset < segment.p_offset + segment.p_filesz;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 && overlaps) {
      return mapping.start - mapping.offset + segment.p_offset - segment.p_vaddr;
    }
  }
  return std::nullopt;
}

}  // namespace

// Opening a FIFO or a device has effects, so the path is checked through a handle that opens nothing.
Descriptor open_file_of(int pid, const std::string& path) {
  // The paths of a process in a chroot start with that folder.
  const auto root = process_path(pid, "root");
  const auto chroot = link_target(root);
  const auto inside = path.starts_with(chroot + '/') ? path.substr(chroot.size()) : path;
  const auto handle = opened(open((root + inside).c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  if (!handle || fstat(handle.get(), &status) != 0 || !S_ISREG(status.st_mode)) return Descriptor();
  // The kernel's paths hold no links, so one on the way leads to some other file, perhaps one that only we may read.
  const auto reopen = fmt::format("/proc/self/fd/{}", handle.get());
  if (link_target(reopen) != path) return Descriptor();
  return opened(open(reopen.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

bool is_file_of(int pid, const std::string& path) {
  return static_cast<bool>(open_file_of(pid, path));
}

std::optional<ElfFile> ElfFile::open(int pid, const CodeMapping& mapping) {
  if (mapping.deleted || !mapping.path.starts_with('/')) return std::nullopt;
  ElfFile file;
  file.file_ = open_file_of(pid, mapping.path);
  if (!file.file_ || !is_mapped_file(file.file_.get(), mapping)) return std::nullopt;
  // libelf allocates for every section at once, so a forged count is turned away first.
  Elf64_Ehdr header{};
  if (!file.read(0, std::as_writable_bytes(std::span(&header, 1))) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_shnum == 0 || header.e_shnum > max_headers || header.e_phnum > max_headers) {
    return std::nullopt;
  }

  static const bool ready = elf_version(EV_CURRENT) != EV_NONE;
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.file_.get(), ELF_C_READ, nullptr), elf_end);
  const auto bias = ready && elf ? find_load_bias(elf.get(), mapping) : std::nullopt;
  if (!bias) return std::nullopt;
  file.load_bias_ = *bias;

  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    SymbolTable table;
    if (gelf_getshdr(section, &table.symbols) == nullptr) continue;
    if (gelf_getshdr(elf_getscn(elf.get(), table.symbols.sh_link), &table.names) == nullptr) continue;
    if (table.symbols.sh_type == SHT_DYNSYM) file.exported_ = table;
    if (table.symbols.sh_type == SHT_SYMTAB) file.all_ = table;
  }
  if (file.all_.symbols.sh_size == 0) file.all_ = file.exported_;
  return file;
}

bool ElfFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  return pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) == std::ssize(bytes);
}

template <class Visit>
void ElfFile::for_each_symbol(const SymbolTable& table, Visit visit) const {
  const std::size_t count = std::min(table.symbols.sh_size / sizeof(Elf64_Sym), max_symbols);
  std::vector<Elf64_Sym> chunk;
  for (std::size_t done = 0; done < count; done += chunk.size()) {
    chunk.resize(std::min<std::size_t>(count - done, 2048));
    if (!read(table.symbols.sh_offset + done * sizeof(Elf64_Sym), std::as_writable_bytes(std::span(chunk)))) return;
    std::ranges::for_each(chunk, visit);
  }
}

std::string ElfFile::name_of(const SymbolTable& table, const Elf64_Sym& symbol) const {
  std::array<char, 1024> text{};
  const auto offset = static_cast<off_t>(table.names.sh_offset + symbol.st_name);
  if (pread(file_.get(), text.data(), text.size() - 1, offset) <= 0) return {};
  const std::string_view name = text.data();
  if (name.size() <= max_name_length) return printable(name);
  // The end of a long name marks code that a compiler split out for OpenMP.
  constexpr std::size_t tail = 24;
  return printable(name.substr(0, max_name_length - tail)) + "..." + printable(name.substr(name.size() - tail));
}

std::map<std::uint64_t, std::string> ElfFile::functions_at(std::span<const std::uint64_t> addresses) const {
  std::map<std::uint64_t, std::string> names;
  for_each_symbol(all_, [&](const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
    const auto start = symbol.st_value + load_bias_;
    std::string name;
    for (auto at = std::ranges::lower_bound(addresses, start); at != addresses.end() && *at - start < symbol.st_size;
         ++at) {
      if (names.contains(*at)) break;
      if (name.empty()) name = name_of(all_, symbol);
      names.emplace(*at, name);
    }
  });
  return names;
}

template <class IsKind>
std::optional<Elf64_Sym> ElfFile::find_dynamic_symbol(IsKind is_kind,
                                                      std::span<const std::string_view> patterns) const {
  std::optional<Elf64_Sym> found;
  std::size_t names_read = 0;
  // A small table is read at once, which spares a system call for each name.
  constexpr std::size_t most_table_bytes = 1 << 17;
  std::string names(exported_.names.sh_size <= most_table_bytes ? exported_.names.sh_size : 0, '\0');
  if (!read(exported_.names.sh_offset, std::as_writable_bytes(std::span(names)))) names.clear();
  for_each_symbol(exported_, [&](const Elf64_Sym& symbol) {
    if (found || !is_kind(symbol) || ++names_read > max_names_read) return;
    const bool is_at_hand = symbol.st_name < names.size();
    if (is_at_hand ? matches_any(&names[symbol.st_name], patterns) : matches_any(name_of(exported_, symbol), patterns))
      found = symbol;
  });
  return found;
}

std::optional<std::uint64_t> ElfFile::address_of(std::string_view name) const {
  const auto is_variable = [](const Elf64_Sym& symbol) {
    return ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_shndx != SHN_UNDEF;
  };
  const auto variable = find_dynamic_symbol(is_variable, std::array{name});
  return variable ? std::optional(variable->st_value + load_bias_) : std::nullopt;
}

bool ElfFile::exports(std::string_view name) const {
  const auto is_defined = [](const Elf64_Sym& symbol) { return symbol.st_shndx != SHN_UNDEF; };
  return find_dynamic_symbol(is_defined, std::array{name}).has_value();
}

bool ElfFile::imports_openmp() const {
  static constexpr std::array<std::string_view, 2> entry_points{"GOMP_parallel*", "__kmpc_fork_call"};
  const auto is_import = [](const Elf64_Sym& symbol) { return symbol.st_shndx == SHN_UNDEF; };
  return find_dynamic_symbol(is_import, entry_points).has_value();
}

}  // namespace threadfit
