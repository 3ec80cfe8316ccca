#include "probes/python/source_file.hpp"

#include <unistd.h>

#include <algorithm>

#include "probes/code/elf_file.hpp"
#include "probes/hang_guard.hpp"

namespace threadfit::python {

std::string read_source(int pid, const std::string& path) {
  constexpr off_t most_bytes = 1 << 20;  // the largest files of pandas and PyTorch have half of that
  if (!path.starts_with('/') || !path.ends_with(".py")) return {};
  const auto read = [pid, path] {
    const Descriptor file = open_file_of(pid, path);
    const auto size = file ? lseek(file.get(), 0, SEEK_END) : 0;
    std::string source(std::clamp<off_t>(size, 0, off_t{most_bytes}), '\0');
    source.resize(std::max<ssize_t>(0, pread(file.get(), source.data(), source.size(), 0)));
    return source;
  };
  return unless_hung("sources of process " + std::to_string(pid), read).value_or("");
}

}  // namespace threadfit::python
