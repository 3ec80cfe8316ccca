#include "monitor/sweep/inspections.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include "probes/clock.hpp"

namespace threadfit::test {
namespace {

// Whether a native program, long after it started and with no budget for repeats, is looked at again when it grows.
bool is_inspected_on_growing(std::uint64_t cpu_ns, std::uint64_t bytes_before_exec = 0) {
  ProcessTable table;
  ProcessEntry& process = table[getpid()];
  process.id = {getpid(), 0};  // it started at boot
  process.cpu_ns = cpu_ns;
  Inspections inspections(false);
  inspections.allow_repeats(false);
  process.virtual_bytes = bytes_before_exec;
  inspections.want(process);
  inspections.collect(table, 60);
  process.inspection = nullptr;
  process.virtual_bytes = 0;
  inspections.want(process);
  inspections.collect(table, 60);
  process.inspection = std::make_shared<Inspection>(Inspection{.taken_at = seconds_since_boot() - 1});
  process.virtual_bytes += 4 << 20;
  inspections.want(process);
  const bool is_inspected = inspections.is_pending(process.id);
  inspections.collect(table, 60);
  return is_inspected;
}

TEST(Inspections, AProgramThatHasHardlyRunMayStillBeLoadingItsLibraries) {
  EXPECT_TRUE(is_inspected_on_growing(20'000'000));
  EXPECT_FALSE(is_inspected_on_growing(60'000'000'000));
}

TEST(Inspections, SoMayOneThatALargerProgramStarted) {
  EXPECT_TRUE(is_inspected_on_growing(20'000'000, 1 << 30));
}

}  // namespace
}  // namespace threadfit::test
