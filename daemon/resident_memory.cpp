#include "daemon/resident_memory.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>

namespace threadfit {

void release_start_up_pages() {
  const auto release = [](dl_phdr_info* file, std::size_t /*size*/, void* /*data*/) {
    const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    for (const auto& segment : std::span(file->dlpi_phdr, file->dlpi_phnum)) {
      // A segment that was never writable is just as its file has it.
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      const std::uintptr_t start = (file->dlpi_addr + segment.p_vaddr + page - 1) / page * page;
      const std::uintptr_t end = (file->dlpi_addr + segment.p_vaddr + segment.p_memsz) / page * page;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
      if (start < end) madvise(reinterpret_cast<void*>(start), end - start, MADV_DONTNEED);
    }
    return 0;
  };
  dl_iterate_phdr(release, nullptr);
}

}  // namespace threadfit
