#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "formats/recording.hpp"
#include "model/text.hpp"
#include "probes/file.hpp"
#include "tests/support/live.hpp"

namespace threadfit::test {
namespace {

using testing::HasSubstr;

// Compiles a serialiser against a copy of a header in which a struct has one more field, `added`.
auto compile_with_new_field(const std::string& serialiser, const std::string& header, const std::string& type,
                            bool listed) {
  auto text = *read_file(SOURCE_DIR "/" + header);
  const auto list = text.find("THREADFIT_FIELDS(", text.find("struct " + type + " {"));
  if (listed) text.insert(text.find(')', list), ", added");
  text.insert(list, "std::optional<Mode> added;\n");
  const TempDir overlay;
  overlay.write(header, text);
  return run(
      {CXX_COMPILER, "-std=c++23", "-fsyntax-only", "-I", overlay.path, "-I", SOURCE_DIR, SOURCE_DIR "/" + serialiser});
}

void expect_to_compile_only_if_listed(const std::string& serialiser, const std::string& header,
                                      const std::string& type) {
  const auto unlisted = compile_with_new_field(serialiser, header, type, false);
  EXPECT_NE(unlisted.status, 0);
  EXPECT_THAT(unlisted.err, HasSubstr("check_every_field_is_listed"));
  const auto listed = compile_with_new_field(serialiser, header, type, true);
  EXPECT_EQ(listed.status, 0) << listed.err;
}

TEST(Fields, OneMissingFromTheRecordingFormatDoesNotCompile) {
  expect_to_compile_only_if_listed("formats/recording.cpp", "model/recorded/snapshot.hpp", "ThreadSample");
}

TEST(Fields, OneMissingFromTheDaemonsMessagesDoesNotCompile) {
  expect_to_compile_only_if_listed("daemon/sandbox/messages.cpp", "model/report.hpp", "Finding");
}

Recording recording_from(const std::string& text) {
  std::istringstream in(text);
  return read_recording(in, "job.jsonl").recording;
}

// The keys are the fields' names, so this fails if a field is renamed or a thread's columns are reordered.
TEST(Fields, EveryValueOfAFormat1RecordingIsWrittenBackUnderItsKey) {
  const auto released = *read_file(SOURCE_DIR "/tests/data/recording-v1.jsonl");
  std::ostringstream out;
  write_recording(out, recording_from(released));
  const auto rewritten = out.str();
  const auto before = split(released, "\n");
  const auto after = split(rewritten, "\n");
  ASSERT_EQ(after.size(), before.size());
  for (std::size_t line = 0; line < before.size(); ++line) {
    for (const auto& change :
         nlohmann::json::diff(nlohmann::json::parse(before[line]), nlohmann::json::parse(after[line]))) {
      EXPECT_EQ(change["op"], "add") << change;
    }
  }
}

TEST(Fields, AKeyThatIsNoLongerUsedIsIgnored) {
  const auto released = *read_file(SOURCE_DIR "/tests/data/recording-v1.jsonl");
  const std::string header(split(released, "\n").front());
  const auto recording = recording_from(header + "\n" + R"({"time":1,"gpus":{"taken_at":0.5,"gpus":[{"index":3}]}})");
  EXPECT_EQ(recording.snapshots.at(0).gpus->gpus.at(0).index, 3);
}

}  // namespace
}  // namespace threadfit::test
