#include "probes/python/stack_reader.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "probes/python/class_names.hpp"
#include "tests/probes/python/fake_python.hpp"

namespace threadfit::test {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

struct PythonStacks : testing::TestWithParam<int> {
  FakePython python{GetParam()};
  std::uint64_t outer = python.call(python.add_code("train.py", "main", 3));
  std::uint64_t code = python.add_code("model.py", "step", 41);
  std::uint64_t inner = python.call(code);
  python::StackReader reader = python.reader();
  python::ReadAhead reads;

  std::string stack() {
    const auto frames = reader.read_stack({python.thread, FakePython::pthread}, reads);
    if (!frames) return "torn";
    std::string text;
    for (const auto& [function, line, instruction] : *frames)
      text += fmt::format("{}:{} {};", function->file, line, function->name);
    return text;
  }
};

INSTANTIATE_TEST_SUITE_P(Minor, PythonStacks, testing::Range(9, 15), testing::PrintToStringParamName());

TEST_P(PythonStacks, AreReadInTwoCallsOnceTheyAreKnown) {
  EXPECT_EQ(stack(), "model.py:41 step;train.py:3 main;");
  python.calls = 0;
  EXPECT_EQ(stack(), "model.py:41 step;train.py:3 main;");
  EXPECT_EQ(python.calls, 2);
}

TEST_P(PythonStacks, FollowCallsAndReturns) {
  stack();
  python.put(python.top, outer);
  EXPECT_EQ(stack(), "train.py:3 main;");
  python.call(python.add_code("data.py", "load", 7));
  EXPECT_EQ(stack(), "data.py:7 load;train.py:3 main;");
}

TEST_P(PythonStacks, ShowNewCodeAtTheVeryAddressesOfTheOld) {
  stack();
  python.put_text(python.get(code + python.layout().code.name), "step2"sv);
  EXPECT_EQ(stack(), "model.py:41 step2;train.py:3 main;");
  python.put<int>(code + python.layout().code.first_line, 50);
  EXPECT_EQ(stack(), "model.py:50 step2;train.py:3 main;");
}

TEST_P(PythonStacks, HaveHarmlessNamesInUtf8) {
  python.put_text(python.get(code + python.layout().code.name), u"größe_模型\x1b"sv);
  python.put_text(python.get(code + python.layout().code.file), U"🔥.py"sv);
  EXPECT_EQ(stack(), "🔥.py:41 größe_模型\\x1b;train.py:3 main;");
}

TEST_P(PythonStacks, AreTornIfTheyCircleOrLeadNowhere) {
  for (const std::uint64_t previous : {inner, outer, std::uint64_t{0xdead0000}, outer + 1}) {
    python.put(outer + python.layout().frame.previous, previous);
    EXPECT_EQ(stack(), "torn") << previous;
  }
}

TEST_P(PythonStacks, AreTornIfAFrameIsOutsideItsCode) {
  python.put(inner + python.layout().frame.instruction, -1000);
  EXPECT_EQ(stack(), "torn");
}

TEST_P(PythonStacks, AreTornOnceTheirCodeIsNoLongerCode) {
  stack();
  python.put(code + python.layout().object.type, python.interpreter.text_type);
  EXPECT_EQ(stack(), "torn");
}

TEST_P(PythonStacks, AreTornIfAGeneratorHasLostItsCaller) {
  python.put<int>(code + python.layout().code.flags, 0x20);
  python.put(inner + python.layout().frame.previous, 0);
  EXPECT_EQ(stack(), "torn");
}

TEST_P(PythonStacks, AreEmptyOnlyIfTheThreadItselfSaysSo) {
  python.put(python.top, 0);
  EXPECT_EQ(stack(), python.layout().thread.frame_in_c_frame ? "torn" : "");
}

TEST_P(PythonStacks, AreCutOffAtTheOuterEndIfTheyAreVeryDeep) {
  for (int depth = 0; depth < 2000; ++depth) python.call(code);
  EXPECT_EQ(reader.read_stack({python.thread, FakePython::pthread}, reads)->size(), 512U);
}

TEST_P(PythonStacks, ListEachThreadOnceAndKnowWhoHoldsTheGil) {
  python.put(python.thread + python.layout().thread.next, python.thread);
  EXPECT_EQ(reader.thread_states().size(), 1U);
  python.put(python.gil, python.thread);
  EXPECT_EQ(reader.gil_holder(), 0U);  // it was only the last to hold it
  python.put<int>(python.gil + 8, 1);
  EXPECT_EQ(reader.gil_holder(), python.thread);
}

TEST(PythonLayout, OfAnUnknownVersionIsMissingWithItsRemedy) {
  FakePython python(13);
  const auto reason = [&](int minor) { return python::find_layout(minor, python.memory(), FakePython::base).reason(); };
  EXPECT_THAT(reason(8), HasSubstr("use 3.9 or later"));
  EXPECT_THAT(reason(15), HasSubstr("not 3.15; upgrade threadfit"));
  python.put(FakePython::base + 8 * 29, 1ULL << 40);
  EXPECT_THAT(reason(13), HasSubstr("no valid debug offsets"));
}

// The tables, and the lines that `dis` gives, of a function with a call over two lines in a loop, and 300 blank lines.
TEST(PythonLines, AreDecodedAsEachVersionEncodesThem) {
  const auto lines_at = [](std::string_view encoded, int minor, std::vector<int> instructions) {
    const python::LineTable table(encoded, 1, minor);
    for (int& each : instructions) each = table.line_at(each);
    return instructions;
  };
  EXPECT_THAT(lines_at("\x00\x01\x08\x01\x04\x01\x02\xff\x06\x7f\x00\x7f\x00\x30"sv, 9, {-1, 3, 4, 6, 9, 10}),
              ElementsAre(1, 2, 3, 4, 3, 305));
  EXPECT_THAT(lines_at("\x08\x01\x04\x01\x02\x01\x06\xff\x00\x7f\x00\x7f\x04\x30"sv, 10, {-1, 3, 4, 6, 9, 10}),
              ElementsAre(1, 2, 3, 4, 3, 305));
  const auto locations =
      "\x80\x00\xdb\x0d\x0e\x88\x01\xdc\x08\x09\x88\x21\xd8\x0a\x0b\xf5\x03\x01\x09\x0d\xf0\x03\x00\x0e\x0f\xf0\x5e\x09"
      "\x00"
      "\x0c\x0d\x80\x48"sv;
  EXPECT_THAT(lines_at(locations, 12, {0, 5, 6, 12, 18, 19, 20}), ElementsAre(1, 2, 3, 4, 3, 2, 305));
}

TEST(PythonClasses, AreFoundInTheSource) {
  const auto source = R"(class ColorJitter(Module):
    """Example:
def not_code():
    """
# a comment
    def forward(
        self,
    ):
        def helper(): pass

    @cache
    async def load(self): pass
if fast:
    def plain(): pass
)";
  EXPECT_THAT(python::find_definitions(source),
              ElementsAre(Pair(6, "ColorJitter.forward"), Pair(9, "ColorJitter.forward.<locals>.helper"),
                          Pair(12, "ColorJitter.load"), Pair(14, "plain")));
}

}  // namespace
}  // namespace threadfit::test
