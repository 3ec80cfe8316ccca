#include "monitor/line_tally.hpp"

#include "diagnosis/hot_spots/user_line.hpp"

namespace threadfit {

// A native call can keep the GIL, as SciPy's calls to LAPACK do. Its line is then found at the same instruction again
// and again.
bool LineTally::is_interpreting(const PythonFrame& frame) {
  constexpr std::size_t most_lines = 10'000;
  if (instructions_.size() > most_lines) instructions_.clear();
  const auto [seen, is_new] = instructions_.try_emplace({frame.function, frame.line}, frame.instruction);
  if (seen->second != frame.instruction) seen->second.reset();
  return is_new || !seen->second;
}

void LineTally::add(const python::Round& round) {
  using SampleKind = python::StackSample::Kind;
  if (!round.unread.empty()) builder_.note_unread(round.unread);
  decltype(last_round_) this_round;
  for (const python::StackSample& sample : round.samples) {
    this_round.insert(last_round_.extract(sample.stack));
    const auto [entry, is_new] = this_round.try_emplace(sample.stack);
    Known& known = entry->second;
    const PythonStack& stack = *sample.stack;
    if (is_new) known = {builder_.index_of(find_user_line(stack)), starts_workers(stack), compiles(stack)};
    const bool is_compiling = known.compiles && sample.kind != SampleKind::in_pool;
    const bool begins_compiling = is_compiling && compiling_threads_.insert(sample.tid).second;
    if (!is_compiling) compiling_threads_.erase(sample.tid);

    const auto seconds_if = [&](bool holds) { return holds ? sample.seconds : 0; };
    builder_.add({.pid = sample.pid,
                  .line = known.line,
                  .running = seconds_if(sample.kind == SampleKind::running || sample.kind == SampleKind::in_pool),
                  .with_gil = seconds_if(sample.holds_gil),
                  .in_pools = seconds_if(sample.kind == SampleKind::in_pool),
                  .storage = seconds_if(sample.kind == SampleKind::storage),
                  .waiting = seconds_if(sample.kind == SampleKind::waiting),
                  .starting = seconds_if(known.starts_workers && sample.kind != SampleKind::in_pool),
                  .interpreting = seconds_if(sample.holds_gil && !stack.empty() && is_interpreting(stack.front())),
                  .in_products = seconds_if(sample.multiplies),
                  .compiling = seconds_if(is_compiling),
                  .compilations = begins_compiling ? 1.0 : 0.0});
    if (sample.kind == SampleKind::running) timeline_.add_thread(sample.tid, sample.time, known.line);
    if (sample.kind == SampleKind::in_pool) timeline_.add_pool(sample.pid, sample.time, known.line);
  }
  last_round_ = std::move(this_round);
}

}  // namespace threadfit
