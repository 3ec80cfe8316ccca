#include "probes/python/stack_reader.hpp"

#include <algorithm>
#include <set>

namespace threadfit::python {
namespace {

constexpr std::size_t most_interpreters = 64;
constexpr std::size_t most_thread_states = 4096;
constexpr std::size_t most_frames = 512;  // of a deeper stack, the innermost are read
constexpr std::size_t most_state_bytes = 512;
constexpr std::size_t word_bytes = sizeof(std::uint64_t);

std::size_t state_bytes(const Layout::Thread& at) {
  return std::max({at.next, at.frame, at.pthread, at.native_id.value_or(0)}) + word_bytes;
}

// It ends before the frame's variables.
std::size_t frame_bytes(const Layout::Frame& at) {
  return std::max({at.previous + word_bytes, at.code + word_bytes,
                   at.instruction + (at.owner ? word_bytes : sizeof(int)), at.owner.value_or(0) + 1,
                   at.bytecode_copy.value_or(0) + sizeof(int)});
}

}  // namespace

StackReader::StackReader(Memory memory, std::shared_ptr<CodeCache> codes, AddClass add_class)
    : memory_(std::move(memory)), codes_(std::move(codes)), add_class_(std::move(add_class)) {}

std::vector<ThreadState> StackReader::thread_states() {
  const Layout::Runtime& runtime = layout().runtime;
  const Layout::Thread& at = layout().thread;
  list_reads_.begin_pass(memory_);
  const auto pointer = [&](std::uint64_t address) {
    return number_at(list_reads_.read(memory_, {address, word_bytes}), 0);
  };
  std::vector<ThreadState> states;
  std::set<std::uint64_t> seen;  // a list can run in a circle
  auto interpreter = pointer(codes_->interpreter().runtime + runtime.interpreters);
  for (std::size_t count = 0; interpreter != 0 && count < most_interpreters; ++count) {
    main_interpreter_ = interpreter;  // the oldest
    auto address = pointer(interpreter + runtime.threads);
    while (address != 0 && states.size() < most_thread_states && seen.insert(address).second) {
      const auto state = list_reads_.read(memory_, {address, state_bytes(at)});
      if (state.empty()) break;
      states.push_back(
          {address, number_at(state, at.pthread), at.native_id ? number_at<int>(state, *at.native_id) : 0});
      address = number_at(state, at.next);
    }
    interpreter = pointer(interpreter + runtime.next_interpreter);
  }
  return states;
}

std::uint64_t StackReader::gil_holder() const {
  const auto owner = layout().minor >= 12 ? main_interpreter_ : codes_->interpreter().runtime;
  const auto gil = read_range(memory_, {owner + layout().runtime.gil_holder, word_bytes + sizeof(int)}).value_or("");
  return number_at<int>(gil, word_bytes) == 1 ? number_at(gil, 0) : 0;
}

std::optional<std::vector<StackReader::RawFrame>> StackReader::read_frames(const ThreadState& thread,
                                                                           ReadAhead& reads) const {
  // Frames of the first three kinds run Python code. The other two mark where C code called into Python.
  constexpr int first_entry_owner = 3;
  constexpr int last_owner = 4;
  constexpr std::uint64_t reference_tags = 3;  // 3.14 keeps flags in a pointer's low bits

  reads.begin_pass(memory_);
  std::vector<RawFrame> frames;
  const auto state = reads.read(memory_, {thread.address, state_bytes(layout().thread)});
  if (number_at(state, layout().thread.pthread) != thread.pthread) return frames;  // it is no longer this thread's
  auto address = number_at(state, layout().thread.frame);
  if (const auto within = layout().thread.frame_in_c_frame; within && address != 0) {
    // A _PyCFrame lies on the C stack, and is overwritten as soon as its call returns. Only the first, which is a part
    // of the thread's state, has no frame.
    const bool is_first = address - thread.address < most_state_bytes;
    address = number_at(reads.read(memory_, {address + *within, word_bytes}), 0);
    if (address == 0 && !is_first) return std::nullopt;
  }

  const Layout::Frame& at = layout().frame;
  std::vector<std::uint64_t> seen;
  bool is_entry = false;
  while (address != 0 && seen.size() < most_frames) {
    if (address % word_bytes != 0 || std::ranges::find(seen, address) != seen.end()) return std::nullopt;
    seen.push_back(address);
    const auto frame = reads.read(memory_, {address, frame_bytes(at)});
    const int owner = at.owner ? number_at<std::uint8_t>(frame, *at.owner) : 0;
    if (frame.empty() || owner > last_owner) return std::nullopt;
    is_entry = owner >= first_entry_owner;
    if (!is_entry) {
      frames.push_back({number_at(frame, at.code) & ~reference_tags,
                        at.owner ? number_at(frame, at.instruction) : number_at<std::uint32_t>(frame, at.instruction),
                        at.bytecode_copy ? number_at<int>(frame, *at.bytecode_copy) : 0});
    }
    address = number_at(frame, at.previous);
  }
  // From 3.12 every whole stack ends in such a mark, and is more than that.
  if (address == 0 && layout().minor >= 12 && !seen.empty() && (!is_entry || frames.empty())) return std::nullopt;
  return frames;
}

// Nothing if it lies outside the code. A frame that has not begun is at -1.
std::optional<std::int64_t> StackReader::instruction_of(const RawFrame& frame, const Code& code) const {
  if (layout().minor < 11) {
    const auto last = static_cast<std::int32_t>(frame.instruction);
    if (last < -1) return std::nullopt;
    return layout().minor == 9 ? last / 2 : last;
  }
  auto bytecode = frame.code + layout().code.bytecode;
  if (frame.bytecode_copy > 0) {
    // A count, and then a pointer to each copy.
    const auto copies = read_number(memory_, frame.code + layout().code.bytecode_copies);
    bytecode = read_number(memory_, copies + word_bytes + word_bytes * frame.bytecode_copy);
  }
  const auto instruction = static_cast<std::int64_t>(frame.instruction - bytecode) / 2;
  return instruction >= -1 && instruction <= code.header.instructions ? std::optional(instruction) : std::nullopt;
}

std::optional<PythonStack> StackReader::read_stack(const ThreadState& thread, ReadAhead& reads) {
  const auto frames = read_frames(thread, reads);
  if (!frames) return std::nullopt;
  std::set<std::uint64_t> addresses;
  for (const RawFrame& frame : *frames) addresses.insert(frame.code);
  const auto codes = codes_->read(memory_, addresses, add_class_);
  if (!codes) return std::nullopt;
  // A generator that has just yielded has lost its link to its caller.
  const bool is_whole = !frames->empty() && frames->size() < most_frames;
  if (is_whole && layout().minor < 12 && codes->at(frames->back().code)->header.is_generator) return std::nullopt;

  PythonStack stack;
  stack.reserve(frames->size());
  for (const RawFrame& frame : *frames) {
    const Code& code = *codes->at(frame.code);
    // From 3.13, a frame of the interpreter's own checks what `__init__` returns.
    if (code.function->file == "__init__") continue;
    const auto instruction = instruction_of(frame, code);
    if (!instruction) return std::nullopt;
    stack.push_back({code.function, code.lines.line_at(*instruction), static_cast<int>(*instruction)});
  }
  return stack;
}

}  // namespace threadfit::python
