#include "exporters/top/screen.hpp"

#include <gmock/gmock.h>

#include <clocale>

#include "exporters/top/fit.hpp"
#include "model/text.hpp"
#include "tests/exporters/big_node.hpp"

namespace threadfit::test {
namespace {

using namespace top;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class Top : public testing::Test {
 protected:
  void TearDown() override { std::setlocale(LC_CTYPE, "C"); }

  void show(Report report) {
    screen.show({std::move(report), {{500, "ada"}, {501, "grace"}}, "node17.example.org", "12:00:00"});
  }

  void type(std::string_view letters) {
    for (const char letter : letters) screen.press(letter);
  }

  std::string text() const {
    Page page({});
    for (const Line& line : screen.draw()) page.add(line);
    return page.text();
  }

  std::string line_with(std::string_view part) const {
    const auto all = text();
    for (const auto line : split(all, "\n")) {
      if (line.contains(part)) return std::string(line);
    }
    return "";
  }

  std::string selected() const { return line_with(">"); }

  Screen screen;
};

Report two_jobs(double first_wastes, double second_wastes) {
  Report report = big_node();
  add_job(report, "first.py", 0, 128, first_wastes);
  add_job(report, "second.py", 128, 64, second_wastes);
  return report;
}

TEST_F(Top, ShowsTheNodeAndItsWorstWorkloadAt80By24) {
  Report report = two_jobs(0, 48);
  report.workloads[0].gpus = {{.busy_share = 0.9}, {.busy_share = 0.7}};
  report.workloads[1].usage.budget_cpus = 96;
  report.cpu_loads[383] = 1;
  show(report);
  EXPECT_THAT(text(), testing::StartsWith("node17: 384 CPUs, 2 workloads, 1 with a fault "));
  EXPECT_EQ(line_with("useful"), " | 144 useful  x 48.0 wasted  # 1.0 other  . 191 idle");
  EXPECT_THAT(line_with("PID"), ContainsRegex("PID USER +WORKLOAD +USEFUL WASTED IDLE +GPU +VERDICT"));
  EXPECT_THAT(selected(), ContainsRegex("1001 502 +second.py +16.0 +48.0 32.0 +!! oversubscription"));
  EXPECT_THAT(line_with("first.py"), ContainsRegex("1000 grace +first.py +128 +0.0 +0.0 +2x80% +healthy"));
  EXPECT_THAT(text(), AllOf(HasSubstr("second.py: 256 busy OpenBLAS threads share 64 CPUs"),
                            HasSubstr("fix (likely, 3-9x): restart with"), HasSubstr("q quit  ? help  Enter report")));
}

TEST_F(Top, AWideScreenSaysMoreAndANarrowOneKeepsWhatMatters) {
  show(two_jobs(0, 48));
  screen.resize({180, 40});
  EXPECT_THAT(selected(), ContainsRegex("Slurm job 5001 +64 .* 3-9x 256 busy OpenBLAS threads share 64 CPUs"));
  screen.resize({44, 12});
  EXPECT_THAT(selected(), ContainsRegex("^>second.py +48.0 !! oversubscription"));
}

TEST_F(Top, EveryViewFitsEverySizeAndHostileNamesStayText) {
  Report report = crowded_node();
  report.workloads.resize(30);
  report.workloads[29].name = "\033]0;x\a\r\n%s%n\xff\x9b\u202e訓練訓練訓練e\u0301" + std::string(300, 'w');
  for (const char* locale : {"C", "C.UTF-8"}) {
    ASSERT_NE(std::setlocale(LC_CTYPE, locale), nullptr);
    show(report);
    for (const KeyPress view : {KeyPress(Key::home), KeyPress(Key::enter), KeyPress('m'), KeyPress('?')}) {
      screen.press(view);
      for (const ScreenSize size : {ScreenSize{1, 1}, {2, 3}, {19, 5}, {41, 14}, {80, 24}, {250, 70}}) {
        screen.resize(size);
        const auto all = text();
        EXPECT_EQ(std::ranges::count(all, '\n'), size.height);
        for (const auto line : split(all, "\n")) {
          EXPECT_LE(columns_of(line), size.width) << line;
          EXPECT_EQ(printable(line), line);
        }
      }
      screen.press(Key::escape);
    }
  }
}

TEST_F(Top, TextIsMeasuredAndReplacedByTheLocale) {
  EXPECT_EQ(fit_left("訓練.py", 7), "??.py  ");
  EXPECT_EQ(fit_left("a_very_long_name.py#12", 13), "a_very_l~y#12");
  ASSERT_NE(std::setlocale(LC_CTYPE, "C.UTF-8"), nullptr);
  EXPECT_EQ(fit_right("訓練.py", 9), "  訓練.py");
  EXPECT_EQ(fit_left("訓練訓練訓練", 6), "訓~練 ");
}

TEST_F(Top, TheSelectionStaysOnItsWorkloadWhenTheOrderChanges) {
  show(two_jobs(10, 48));
  screen.press(Key::down);
  ASSERT_THAT(selected(), HasSubstr("first.py"));
  show(two_jobs(100, 48));
  EXPECT_THAT(selected(), HasSubstr("first.py"));
  EXPECT_LT(text().find("first.py"), text().find("second.py"));
  type("ss");
  EXPECT_THAT(selected(), HasSubstr("first.py"));
}

TEST_F(Top, OnlyAChosenWorkloadIsFollowedOutOfView) {
  Report mended = crowded_node();
  mended.workloads[189].usage.wasted_cpus = mended.workloads[199].usage.wasted_cpus = 0;
  mended.workloads[189].findings = mended.workloads[199].findings = {};
  show(crowded_node());
  ASSERT_THAT(selected(), HasSubstr("job199"));
  show(mended);
  EXPECT_THAT(text(), HasSubstr("1-14 of 200"));
  show(crowded_node());
  screen.press(Key::home);
  show(mended);
  EXPECT_THAT(selected(), HasSubstr("job199"));
  EXPECT_THAT(text(), HasSubstr("187-200 of 200"));
}

TEST_F(Top, SortsAndFilters) {
  show(crowded_node());
  type("/GRACEx");
  EXPECT_THAT(text(), HasSubstr("No workload matches"));
  screen.press(Key::backspace);
  screen.press(Key::enter);
  EXPECT_THAT(text(), AllOf(HasSubstr("of 67"), Not(HasSubstr("ada"))));
  screen.press(Key::escape);
  type("ssss");
  screen.press(Key::home);
  EXPECT_THAT(selected(), HasSubstr("job0 "));
  type("/q");
  EXPECT_FALSE(screen.has_quit());
}

TEST_F(Top, AWorkloadsReportScrollsAndOutlivesIt) {
  Report report = two_jobs(0, 48);
  report.workloads[1].findings[0].details.assign(40, "some evidence");
  report.workloads[1].time = TimeShares{.working = 1};
  report.workloads[1].hot_spots =
      std::vector<HotSpot>{{.file = "data.py", .line = 41, .function = "whiten", .share = 0.6}};
  show(report);
  screen.press(Key::enter);
  EXPECT_THAT(text(), HasSubstr("data.py:41"));
  EXPECT_THAT(text(), AllOf(HasSubstr("critical[oversubscription]"), Not(HasSubstr("start it with"))));
  screen.press(Key::end);
  EXPECT_THAT(text(), AllOf(HasSubstr("start it with"), HasSubstr("OPENBLAS_NUM_THREADS=1")));
  report.workloads.pop_back();
  show(report);
  EXPECT_THAT(text(), AllOf(HasSubstr("second.py has ended"), HasSubstr("start it with")));
  screen.press(Key::escape);
  EXPECT_THAT(selected(), HasSubstr("first.py"));
}

TEST_F(Top, WithoutSamplesWasteIsUnknownAndNotZero) {
  Report report = big_node();
  WorkloadReport& job = add_job(report, "blind.py", 0, 8);
  job.usage.spin_share.reset();
  job.may_hide_faults = true;
  job.not_checked = {{"spin-waste", "perf_event_paranoid is 3"}};
  show(report);
  EXPECT_THAT(selected(), ContainsRegex("8.0\\? +\\? .* no fault found"));
  EXPECT_THAT(text(), AllOf(HasSubstr("? 8.0 unknown"), HasSubstr("perf_event_paranoid is 3")));
}

TEST_F(Top, WhatNeighboursUseIsNotIdle) {
  Report report = big_node();
  add_job(report, "large", 0, 380);
  add_job(report, "unbound", 380, 1).usage.budget_cpus = 384;
  EXPECT_DOUBLE_EQ(cpu_use_of(report.workloads[1], report).idle, 3);
}

TEST_F(Top, SaysWhyItIsEmptyPausedOrStale) {
  for (const Key key : {Key::enter, Key::end, Key::up}) screen.press(key);
  type("mps");
  EXPECT_THAT(text(), HasSubstr("watching for a second"));
  show(big_node());
  EXPECT_THAT(text(), HasSubstr("No busy ML job is running"));
  type("p");
  show(two_jobs(1, 2));
  EXPECT_THAT(text(), AllOf(HasSubstr("PAUSED"), Not(HasSubstr("first.py"))));
  type("p");
  screen.show_problem("too many open files");
  EXPECT_THAT(text(), HasSubstr("not updating: too many open files"));
  show(two_jobs(1, 2));
  EXPECT_THAT(text(), AllOf(HasSubstr("first.py"), Not(HasSubstr("not updating"))));
}

TEST_F(Top, APipeGetsEveryRowAsPlainText) {
  const auto all = render_once({crowded_node()}, {});
  EXPECT_EQ(std::ranges::count(all, '\n'), 4 + 200);
  EXPECT_THAT(all, AllOf(Not(HasSubstr("\033")), Not(HasSubstr(" \n"))));
}

}  // namespace
}  // namespace threadfit::test
