#include "probes/sampling/sample_buffer.hpp"

#include <asm/perf_regs.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <ctime>

#include "probes/sampling/perf_event.hpp"

namespace threadfit {
namespace {

// The kernel writes registers in the order of their numbers: the hint, the stack pointer, the instruction pointer.
#if defined(__x86_64__)
constexpr std::uint64_t sampled_registers = 1ULL << PERF_REG_X86_SI | 1ULL << PERF_REG_X86_SP | 1ULL << PERF_REG_X86_IP;
#elif defined(__aarch64__)
constexpr std::uint64_t sampled_registers =
    1ULL << PERF_REG_ARM64_X8 | 1ULL << PERF_REG_ARM64_SP | 1ULL << PERF_REG_ARM64_PC;
#endif

// The layouts are in perf_event_open(2).
struct SampleRecord {
  perf_event_header header;
  int pid, tid;
  std::uint64_t time_ns, abi, call_hint, stack_pointer, address;
};

// Of an exit too.
struct ForkRecord {
  perf_event_header header;
  int pid, parent_pid, tid, parent_tid;
};

// The file's path follows it.
struct MmapRecord {
  perf_event_header header;
  int pid, tid;
  std::uint64_t start, length, offset;
  std::uint32_t major, minor;
  std::uint64_t inode, generation;
  std::uint32_t protection, flags;
};

std::size_t page_bytes() {
  return sysconf(_SC_PAGESIZE);
}

std::size_t data_bytes() {
  return std::max<std::size_t>(16384, page_bytes());
}

template <class Record>
Record record_in(std::string_view bytes) {
  Record record{};
  bytes.copy(reinterpret_cast<char*>(&record), sizeof(record));
  return record;
}

void add_record(EventsByThread& by_thread, const perf_event_header& header, std::string_view bytes) {
  if (header.type == PERF_RECORD_SAMPLE && bytes.size() == sizeof(SampleRecord)) {
    const auto sample = record_in<SampleRecord>(bytes);
    const bool in_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    ThreadEvents& events = by_thread[sample.tid];
    events.samples.push_back({sample.address, sample.call_hint, in_kernel, static_cast<double>(sample.time_ns) / 1e9});
    events.stack_pointer = sample.stack_pointer;
  } else if (header.type == PERF_RECORD_FORK) {
    const auto fork = record_in<ForkRecord>(bytes);
    if (fork.tid > 0) by_thread[fork.parent_tid].started.push_back({fork.pid, fork.tid});
  } else if (header.type == PERF_RECORD_MMAP2 && bytes.size() > sizeof(MmapRecord)) {
    const auto mmap = record_in<MmapRecord>(bytes);
    auto name = bytes.substr(sizeof(mmap));
    auto mapping = make_code_mapping(mmap.start, mmap.start + mmap.length, mmap.offset, name.substr(0, name.find('\0')),
                                     fmt::format("{:02x}:{:02x}", mmap.major, mmap.minor), mmap.inode);
    by_thread[mmap.tid].mapped.push_back(std::move(mapping));
  } else if (header.type == PERF_RECORD_EXIT) {
    by_thread[record_in<ForkRecord>(bytes).tid].has_exited = true;
  }
}

perf_event_attr sampling_every(double period_seconds) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = static_cast<std::uint64_t>(period_seconds * 1e9);
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER;
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_BOOTTIME;
  attributes.sample_regs_user = sampled_registers;
  attributes.task = attributes.mmap = attributes.mmap2 = 1;
  return attributes;
}

}  // namespace

void SampleBuffer::Unmap::operator()(void* ring) const {
  munmap(ring, page_bytes() + data_bytes());
}

Reading<SampleBuffer> SampleBuffer::open(int tid, double period_seconds) {
  perf_event_attr attributes = sampling_every(period_seconds);
  auto event = open_perf_event(attributes, tid);
  if (!event && errno == EACCES) {
    attributes.exclude_kernel = 1;  // all that perf_event_paranoid 2 allows an ordinary user
    event = open_perf_event(attributes, tid);
  }
  if (!event) return explain_perf_error(errno);
  return map(event, attributes.exclude_kernel == 0);
}

Reading<SampleBuffer> SampleBuffer::open_for_cpu(int cpu, double period_seconds) {
  perf_event_attr attributes = sampling_every(period_seconds);
  attributes.exclude_idle = 1;
  const auto event = open_perf_event(attributes, -1, cpu);
  if (!event) return explain_perf_error(errno);
  return map(event, true);
}

Reading<SampleBuffer> SampleBuffer::map(const Descriptor& event, bool sees_kernel) {
  SampleBuffer buffer;
  buffer.sees_kernel_ = sees_kernel;

  // The kernel never overwrites unread records in a writable ring.
  void* ring = mmap(nullptr, page_bytes() + data_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0);
  if (ring == MAP_FAILED) return Missing{"no locked memory is left for samples; raise `ulimit -l`"};
  buffer.ring_.reset(ring);
  return buffer;
}

void SampleBuffer::drain(EventsByThread& events) {
  auto* control = static_cast<perf_event_mmap_page*>(ring_.get());
  const auto written = std::atomic_ref(control->data_head).load(std::memory_order_acquire);
  const std::string_view ring(static_cast<const char*>(ring_.get()) + page_bytes(), data_bytes());
  const std::size_t size = std::min<std::size_t>(written - control->data_tail, ring.size());
  std::string unread(ring.substr(control->data_tail % ring.size(), size));
  unread += ring.substr(0, size - unread.size());  // the part that wrapped around
  std::atomic_ref(control->data_tail).store(written, std::memory_order_release);

  for (std::string_view rest = unread; !rest.empty();) {
    const auto header = record_in<perf_event_header>(rest);
    if (header.size < sizeof(header) || header.size > rest.size()) break;
    add_record(events, header, rest.substr(0, header.size));
    rest.remove_prefix(header.size);
  }
}

}  // namespace threadfit
