#include "probes/processes/task_iterator.hpp"

#ifdef BPF_OBJECT

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "probes/clock.hpp"
#include "probes/file.hpp"
#include "probes/processes/bpf/task_record.h"

asm(".pushsection .rodata\n.balign 8\nbpf_object_start: .incbin \"" BPF_OBJECT "\"\nbpf_object_end:\n.popsection");
extern "C" [[gnu::visibility("hidden")]] const char bpf_object_start[], bpf_object_end[];

namespace threadfit {
namespace {

constexpr std::uint32_t max_mask_words = 16;

Missing explain(int error) {
  const std::string instead = ", so threads are read from /proc at more cost";
  if (error == EPERM || error == EACCES) return {"BPF needs root, or CAP_BPF and CAP_PERFMON" + instead};
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
    return {"this kernel has no type information (CONFIG_DEBUG_INFO_BTF)" + instead};
  return {"the BPF task iterator needs Linux 5.11 (" + error_text(error) + ")" + instead};
}

// Turns records into samples. Consecutive records mostly share their process and their mask.
class SampleBuilder {
 public:
  SampleBuilder(std::span<const int> pids, const CpuSet& online)
      : pids_(pids), online_(online), processes_(pids.size()), tallies_(pids.size()) {}

  std::vector<ProcessSample> finish() {
    for (std::size_t i = 0; i < processes_.size(); ++i) {
      const bool steady = tallies_[i].steady && std::ssize(processes_[i].threads) == tallies_[i].thread_count;
      if (!steady) processes_[i].cpu_ns = 0;
    }
    return std::move(processes_);
  }

  std::uint64_t exited_ns(std::size_t process) const { return tallies_[process].exited_ns; }

  // Returns the index of its process and its own index there.
  std::pair<std::size_t, std::size_t> add(const TaskRecord& record, std::span<const std::uint64_t> mask) {
    if (pids_[current_] != record.pid) {
      const auto found = std::ranges::lower_bound(pids_, record.pid);
      if (found == pids_.end() || *found != record.pid) return {pids_.size(), 0};
      current_ = found - pids_.begin();
      mask_.clear();
    }
    ProcessSample& process = processes_[current_];
    Tally& tally = tallies_[current_];
    if (process.threads.empty()) {
      tally = {record.exited_ns, record.thread_count};
      process.cpu_ns = record.exited_ns;
      process.threads.reserve(record.thread_count);
    }
    tally.steady = tally.steady && record.exited_ns == tally.exited_ns;
    process.cpu_ns += record.run_ns;
    if (!std::ranges::equal(mask, mask_, [](auto a, auto b) { return a == b; })) {  // no call to memcmp for one word
      mask_.assign(mask.begin(), mask.end());
      affinity_ = process.intern(CpuSet::from_words(mask) & online_);
    }
    process.threads.push_back(to_sample(record, affinity_, tick_ns_));
    return {current_, process.threads.size() - 1};
  }

 private:
  // What a process's first record said.
  struct Tally {
    std::uint64_t exited_ns = 0;
    int thread_count = 0;
    bool steady = true;  // no thread has exited since
  };

  std::span<const int> pids_;
  const CpuSet& online_;
  std::vector<ProcessSample> processes_;
  std::vector<Tally> tallies_;
  std::uint64_t tick_ns_ = ticks_to_ns(1);
  std::size_t current_ = 0;
  std::vector<std::uint64_t> mask_;
  std::uint16_t affinity_ = 0;
};

// The kernel says EAGAIN where a program breaks its walk off, and also after each million tasks.
enum class Ends { with_last_task, by_breaking_off };

// Calls `take(record, mask)` for each record of one pass. False if the pass failed.
bool run_pass(const bpf_link* link, Ends ends, std::uint32_t mask_words, auto take) {
  const Descriptor stream(bpf_iter_create(bpf_link__fd(link)));
  constexpr std::size_t record_words = sizeof(TaskRecord) / sizeof(std::uint64_t);
  const std::size_t stride = record_words + mask_words;
  std::array<std::uint64_t, 4096> buffer;
  // The kernel writes whole records, so a read of whole records returns whole records.
  const std::size_t room = buffer.size() / stride * stride * sizeof(std::uint64_t);
  ssize_t length = 0;
  while ((length = read(stream.get(), buffer.data(), room)) > 0 || (length < 0 && errno == EAGAIN)) {
    if (length < 0 && ends == Ends::by_breaking_off) return true;
    for (std::size_t at = 0; std::cmp_less(at * sizeof(std::uint64_t), length); at += stride) {
      TaskRecord record;
      std::memcpy(&record, &buffer[at], sizeof(record));
      take(record, std::span(buffer).subspan(at + record_words, mask_words));
    }
  }
  return length == 0 && ends == Ends::with_last_task;
}

}  // namespace

void TaskIterator::Close::operator()(bpf_object* object) const {
  bpf_object__close(object);
}

void TaskIterator::Close::operator()(bpf_link* link) const {
  bpf_link__destroy(link);
}

Reading<TaskIterator> TaskIterator::load(const CpuSet& online) {
  TaskIterator iterator;
  iterator.online_ = online;
  iterator.mask_words_ = online.members().back() / 64 + 1;
  if (iterator.mask_words_ > max_mask_words) return Missing{"the BPF task iterator handles at most 1,024 CPUs"};

  libbpf_set_print(nullptr);
  iterator.object_.reset(bpf_object__open_mem(bpf_object_start, bpf_object_end - bpf_object_start, nullptr));
  auto* object = iterator.object_.get();
  if (object == nullptr) return explain(errno);
  bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), &iterator.mask_words_,
                             sizeof(mask_words_));
  const int status = bpf_object__load(object);
  malloc_trim(0);  // loading reads all of the kernel's types, and is done with them
  if (status != 0) return explain(-status);
  iterator.full_pass_.reset(bpf_program__attach_iter(bpf_object__find_program_by_name(object, "list_tasks"), nullptr));
  if (!iterator.full_pass_) return explain(errno);
  iterator.quick_pass_.reset(
      bpf_program__attach_iter(bpf_object__find_program_by_name(object, "list_changes"), nullptr));
  if (!iterator.quick_pass_) return explain(errno);
  iterator.globals_map_ = bpf_object__find_map_fd_by_name(object, ".bss");
  iterator.wanted_map_ = bpf_object__find_map_fd_by_name(object, "wanted");
  return iterator;
}

// A PID that finds no room in the map gets no records.
void TaskIterator::ask_for(const std::vector<int>& pids) {
  if (pids == wanted_) return;
  for (const int pid : wanted_) {
    if (!std::ranges::binary_search(pids, pid)) bpf_map_delete_elem(wanted_map_, &pid);
  }
  const std::uint8_t yes = 1;
  for (const int pid : pids) {
    if (!std::ranges::binary_search(wanted_, pid)) bpf_map_update_elem(wanted_map_, &pid, &yes, BPF_ANY);
  }
  wanted_ = pids;
}

std::vector<ProcessSample> TaskIterator::read_threads(const std::vector<int>& pids) {
  if (pids.empty()) return {};
  ask_for(pids);
  constexpr std::uint32_t zero = 0;
  bpf_map_update_elem(globals_map_, &zero, &zero, BPF_ANY);
  SampleBuilder builder(pids, online_);
  places_.clear();
  const bool worked =
      run_pass(full_pass_.get(), Ends::with_last_task, mask_words_, [&](const TaskRecord& record, auto mask) {
        const auto [process, thread] = builder.add(record, mask);
        places_.push_back({static_cast<std::uint32_t>(process), static_cast<std::uint32_t>(thread)});
      });
  auto processes = worked ? builder.finish() : std::vector<ProcessSample>(pids.size());
  clocks_.clear();
  exited_ns_.clear();
  for (std::size_t i = 0; i < processes.size(); ++i) {
    clocks_.push_back(processes[i].cpu_ns);
    exited_ns_.push_back(builder.exited_ns(i));
  }
  if (places_.size() > std::size_t{slot_blocks} * slots_per_block || std::ranges::contains(clocks_, 0)) places_.clear();
  return processes;
}

// Any thread that ends adds to its process's `exited_ns`. If that and the count are as they were, so are the threads.
bool TaskIterator::update(std::vector<ProcessSample>& processes) {
  bool holds = !places_.empty() && std::ranges::equal(processes, clocks_, {}, &ProcessSample::cpu_ns);
  const std::uint64_t tick_ns = ticks_to_ns(1);
  std::vector<std::uint64_t> last_mask;
  CpuSet cpus;
  const auto take = [&](const TaskRecord& record, auto mask) {
    holds = holds && record.slot < places_.size() && places_[record.slot].process < processes.size();
    if (!holds) return;
    const Place place = places_[record.slot];
    ProcessSample& process = processes[place.process];
    holds = record.exited_ns == exited_ns_[place.process] && record.thread_count == std::ssize(process.threads) &&
            record.state != 'Z' && place.thread < process.threads.size();
    if (!holds) return;
    if (!std::ranges::equal(mask, last_mask, [](auto a, auto b) { return a == b; })) {
      last_mask.assign(mask.begin(), mask.end());
      cpus = CpuSet::from_words(mask) & online_;
    }
    ThreadSample& thread = process.threads[place.thread];
    ThreadSample now = to_sample(record, process.intern(cpus), tick_ns);
    now.id.id = thread.id.id;
    holds = now.id == thread.id && now.run_ns >= thread.run_ns;
    clocks_[place.process] = process.cpu_ns += now.run_ns - thread.run_ns;
    thread = now;
  };
  const bool worked = holds && run_pass(quick_pass_.get(), Ends::by_breaking_off, mask_words_, take);
  if (!worked || !holds) places_.clear();
  for (ProcessSample& process : processes) process.drop_unused_affinities();
  return !places_.empty();
}

}  // namespace threadfit

#else  // built without clang or libbpf, so that no iterator is ever loaded

namespace threadfit {

Reading<TaskIterator> TaskIterator::load(const CpuSet& /*online*/) {
  return Missing{"this threadfit was built without BPF, so threads are read from /proc at more cost"};
}

std::vector<ProcessSample> TaskIterator::read_threads(const std::vector<int>& pids) {
  return std::vector<ProcessSample>(pids.size());
}

bool TaskIterator::update(std::vector<ProcessSample>& /*processes*/) {
  return false;
}

void TaskIterator::Close::operator()(bpf_object* /*object*/) const {}
void TaskIterator::Close::operator()(bpf_link* /*link*/) const {}

}  // namespace threadfit

#endif
