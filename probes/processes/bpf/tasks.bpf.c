// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// The kernel lets only GPL-compatible programs read its task structures.
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "task_record.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum { hash_map = 1, array_map = 2, allocate_on_demand = 1, max_mask_words = 16 };

// Only the fields that are read. libbpf finds their real offsets in the running kernel.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct upid {
  int nr;
};
struct pid {
  unsigned int level;
  struct upid numbers[1];
};
struct sched_entity {
  unsigned char on_rq;
  __u64 sum_exec_runtime;
};
struct sched_info {
  unsigned long pcount;
  unsigned long long run_delay;
};
struct cpumask {
  unsigned long bits[max_mask_words];
};
struct signal_struct {
  int nr_threads;
  unsigned long long sum_sched_runtime;
};
struct task_struct {
  unsigned int __state;
  int exit_state;
  int wake_cpu;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  struct signal_struct* signal;
  int pid;
  int tgid;
  __u64 start_boottime;
  __u64 stime;
  struct sched_entity se;
  struct sched_info sched_info;
  struct cpumask cpus_mask;
};
struct task_struct___before_5_14 {
  long state;
};
struct bpf_iter_meta {
  struct seq_file* seq;
  __u64 seq_num;
};
struct bpf_iter__task {
  struct bpf_iter_meta* meta;
  struct task_struct* task;
};
#pragma clang attribute pop

struct {
  __uint(type, hash_map);
  __uint(map_flags, allocate_on_demand);
  __uint(max_entries, 16384);
  __type(key, __s32);
  __type(value, __u8);
} wanted SEC(".maps");

// A thread as it was last reported. The address holds no reference and may be stale, so it is only ever probed. The
// record of the process's first thread tells the reader whether any thread has gone.
struct slot {
  struct task_struct* task;
  __u64 run_ns;
  __u32 is_queued;
  __u32 is_first_thread;
};

struct block {
  struct slot slots[slots_per_block];
  __u64 was_cut_short;  // its records did not all fit, so the kernel dropped them and comes back to it
};

struct {
  __uint(type, array_map);
  __uint(max_entries, slot_blocks);
  __type(key, __u32);
  __type(value, struct block);
} blocks SEC(".maps");

const volatile __u32 mask_words = 1;
__u32 slots_used = 0;  // the reader sets it back before a full pass

struct output {
  struct TaskRecord record;
  __u64 mask[max_mask_words];
};

// The kernel's own ids are the host's. A reader inside a PID namespace knows tasks by those of its own level.
static __always_inline int id_at(struct task_struct* task, unsigned int level) {
  int id = 0;
  const char* numbers = (const char*)&task->thread_pid->numbers[0];
  bpf_probe_read_kernel(&id, sizeof(id), numbers + level * bpf_core_type_size(struct upid));
  return id;
}

// Plain loads miss the cache side by side, so they are used on a task that the kernel vouches for.
#define FIELD(pointer, field) (is_vouched_for ? (pointer)->field : BPF_CORE_READ(pointer, field))

static __always_inline __u32 raw_state(struct task_struct* task, int is_vouched_for) {
  return bpf_core_field_exists(task->__state) ? FIELD(task, __state)
                                              : FIELD((struct task_struct___before_5_14*)task, state);
}

static __always_inline __u32 state_letter(__u32 state) {
  enum { uninterruptible = 0x2, stopped_or_traced = 0xc, adds_no_load = 0x400 };
  if (state == 0) return 'R';
  if (state & stopped_or_traced) return 'T';
  return (state & (uninterruptible | adds_no_load)) == uninterruptible ? 'D' : 'S';
}

// It shares a cache line with the run time, which the state does not. Older kernels have a wider field.
static __always_inline __u32 is_queued(struct task_struct* task) {
  __u8 lowest_byte = 0;
  bpf_core_read(&lowest_byte, 1, &task->se.on_rq);
  return lowest_byte;
}

// Fills in all but the ids, and writes it. False if there was no room.
static __always_inline int report(struct seq_file* stream, struct output* out, const struct slot* slot,
                                  struct task_struct* task, int is_vouched_for) {
  struct signal_struct* signal = FIELD(task, signal);
  out->record.start_ns = FIELD(task, start_boottime);
  out->record.run_ns = slot->run_ns;
  out->record.wait_ns = FIELD(task, sched_info.run_delay);
  out->record.timeslices = FIELD(task, sched_info.pcount);
  out->record.system_ns = FIELD(task, stime);
  out->record.exited_ns = FIELD(signal, sum_sched_runtime);
  out->record.thread_count = FIELD(signal, nr_threads);
  out->record.last_cpu = FIELD(task, wake_cpu);
  out->record.state = FIELD(task, exit_state) != 0 ? 'Z' : state_letter(raw_state(task, is_vouched_for));
  __u32 bytes = sizeof(out->record);
#define COPY_WORD(i)                               \
  if (mask_words > (i)) {                          \
    out->mask[i] = FIELD(task, cpus_mask.bits[i]); \
    bytes += sizeof(out->mask[i]);                 \
  }
#define COPY_FOUR(i) COPY_WORD(i) COPY_WORD((i) + 1) COPY_WORD((i) + 2) COPY_WORD((i) + 3)
  COPY_FOUR(0) COPY_FOUR(4) COPY_FOUR(8) COPY_FOUR(12) return bpf_seq_write(stream, out, bytes) == 0;
}

// The full pass: the kernel walks every task of the host.
SEC("iter/task")
int list_tasks(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task) return 0;
  const unsigned int level = bpf_get_current_task_btf()->thread_pid->level;
  struct output out;
  out.record.pid = level == 0 ? task->tgid : id_at(task->group_leader, level);
  if (!bpf_map_lookup_elem(&wanted, &out.record.pid)) return 0;
  out.record.tid = level == 0 ? task->pid : id_at(task, level);
  const __u32 index = out.record.slot = slots_used;
  const struct slot slot = {task, task->se.sum_exec_runtime, is_queued(task), task->pid == task->tgid};
  if (!report(context->meta->seq, &out, &slot, task, 1)) return 0;
  slots_used = index + 1;
  const __u32 key = index / slots_per_block;
  struct block* block = bpf_map_lookup_elem(&blocks, &key);
  if (block) block->slots[index % slots_per_block] = slot;
  return 0;
}

// The quick pass: two words of each remembered thread show whether it has run or woken. Only those are reported, and
// each process's first thread. Each step of the kernel's walk does one block, and after the last the walk is broken
// off.
SEC("iter/task")
int list_changes(struct bpf_iter__task* context) {
  if (!context->task) return 0;
  const __u32 key = context->meta->seq_num;
  if (key * slots_per_block >= slots_used) return 1;
  struct block* block = bpf_map_lookup_elem(&blocks, &key);
  if (!block) return 0;
  const __u64 reports_all = block->was_cut_short;
  block->was_cut_short = 0;
  struct output out;
  out.record.pid = out.record.tid = 0;
  // With nothing else to do between them, the processor overlaps these cache misses.
#pragma clang loop unroll(full)
  for (__u64 i = 0; i < slots_per_block; ++i) {
    struct task_struct* task = block->slots[i].task;
    bpf_core_read(&out.record.run_ns, sizeof(__u64), &task->se.sum_exec_runtime);
  }
#pragma clang loop unroll(disable)
  for (__u64 i = 0; i < slots_per_block; ++i) {
    out.record.slot = key * slots_per_block + i;
    if (out.record.slot >= slots_used) break;
    struct slot* slot = &block->slots[i];
    struct task_struct* task = slot->task;
    const __u64 run_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
    const __u32 queued = is_queued(task);
    if (((run_ns ^ slot->run_ns) | (queued ^ slot->is_queued) | slot->is_first_thread | reports_all) == 0) continue;
    slot->run_ns = run_ns;
    slot->is_queued = queued;
    if (!report(context->meta->seq, &out, slot, task, 0)) block->was_cut_short = 1;
  }
  return 0;
}
