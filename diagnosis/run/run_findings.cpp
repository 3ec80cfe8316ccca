#include "diagnosis/run/run_findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/plan/gain.hpp"
#include "diagnosis/rules/rule.hpp"
#include "diagnosis/run/side_effects.hpp"
#include "model/clock_text.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// A fault of one phase that gains less over the whole run is lost in the noise between runs, and is only a note.
constexpr double least_run_gain = 1.1;
// A note about less of the run than this is not worth reading.
constexpr double least_noted_share = 0.2;
// A launch line that costs the other phases more, as a share of the run, is no fix.
constexpr double most_side_effect_share = 0.05;

const Finding* finding_of(const Observation& observation, std::string_view rule) {
  const auto& findings = observation.workload().findings;
  const auto found = std::ranges::find(findings, rule, &Finding::rule);
  return found != findings.end() ? &*found : nullptr;
}

// Where, among some parts of the run, a rule gave a finding.
struct Holding {
  std::vector<Part> parts;
  double share = 0;  // of the time in which the rule could be checked

  // One odd second is no finding. An observation that stands for much more than itself has taken others' places.
  bool is_repeated() const {
    return parts.size() > 1 ||
           (!parts.empty() && parts.front().seconds >= 2 * parts.front().observation->report.seconds);
  }

  // The one with the median gain.
  const Observation& typical(std::string_view rule) {
    std::ranges::stable_sort(parts, {}, [&](const Part& part) {
      return midpoint(finding_of(*part.observation, rule)->speedup.value_or(Speedup{}));
    });
    double left = 0;
    for (const Part& part : parts) left += part.seconds / 2;
    auto median = parts.begin();
    for (; median + 1 != parts.end() && left > median->seconds; ++median) left -= median->seconds;
    return *median->observation;
  }
};

Holding find_holding(std::span<const Part> parts, std::string_view rule, Severity least) {
  Holding holding;
  double held = 0;
  double checked = 0;
  for (const Part& part : parts) {
    if (std::ranges::contains(part.observation->workload().not_checked, rule, &NotChecked::rule)) continue;
    checked += part.seconds;
    const Finding* finding = finding_of(*part.observation, rule);
    if (finding == nullptr || finding->severity < least) continue;
    holding.parts.push_back(part);
    held += part.seconds;
  }
  holding.share = checked > 0 ? held / checked : 0;
  return holding;
}

// How much an observation says about the job proper. Imports and loading run no maths, and are healthy whatever the job
// goes on to do. One that the command's end cut short has no samples. One in which it slept says next to nothing.
double weight_of(const Part& part) {
  const WorkloadReport& workload = part.observation->workload();
  const bool judged = workload.usage.busy_threads > 0 && !(workload.findings.empty() && workload.ruled_out.empty());
  const bool says_little =
      !workload.usage.spin_share || (!workload.usage.vector_bits && !has_faults(workload.findings));
  return part.seconds * (says_little ? 0.3 : 1) * (judged ? 1 : 0.01);
}

std::string verdict_of(const Part& part) {
  const auto& findings = part.observation->workload().findings;
  return has_faults(findings) ? findings.front().rule : "";
}

// The leading fault for most of the job proper, or nothing. A short trial of a long job is mostly start-up, and that
// fault matters however little the trial itself would gain.
std::string usual_verdict(std::span<const Part> parts) {
  std::map<std::string, double> weights;
  for (const Part& part : parts) weights[verdict_of(part)] += weight_of(part);
  return std::ranges::max_element(weights, {}, [](const auto& row) { return row.second; })->first;
}

// Of those that weigh about the same, the latest is furthest from start-up.
const Observation& weightiest(std::span<const Part> parts) {
  const Part* best = &parts.front();
  double most = 0;
  for (const Part& part : parts) {
    const double weight = weight_of(part) * (verdict_of(part).empty() ? 1 : 0.5);
    if (weight >= 0.9 * most) best = &part;
    most = std::max(most, weight);
  }
  return *best->observation;
}

// The observation as these rules alone see it.
WorkloadReport diagnose_with(const Machine& machine, const Observation& observation, RuleSettings settings,
                             const std::set<std::string>& ids) {
  for (const Rule& rule : rules())
    settings[std::string(rule.text.rule)].enabled = ids.contains(std::string(rule.text.rule));
  return diagnose(machine, observation.snapshots, settings).workloads.front();
}

// One rule's part in the run.
struct Lasting {
  Holding holding;
  double seconds = 0;
  std::map<std::size_t, Finding> by_phase;
};

// In the phases in which the rule held for at least that share of the time.
Lasting find_lasting(std::span<const Segment> phases, std::string_view rule, Severity least, double least_share) {
  Lasting lasting;
  for (std::size_t i = 0; i < phases.size(); ++i) {
    Holding holding = find_holding(phases[i].parts, rule, least);
    if (holding.parts.empty() || holding.share < least_share) continue;
    lasting.by_phase[i] = *finding_of(holding.typical(rule), rule);
    lasting.seconds += holding.share * phases[i].average.seconds();
    std::ranges::copy(holding.parts, std::back_inserter(lasting.holding.parts));
  }
  return lasting;
}

class Weigher {
 public:
  Weigher(const Machine& machine, std::span<const Part> parts, std::span<const Segment> phases,
          const RuleSettings& settings)
      : machine_(machine),
        phases_(phases),
        settings_(settings),
        usual_verdict_(usual_verdict(parts)),
        seconds_(phases.back().start + phases.back().average.seconds()),
        result_{.by_phase = decltype(result_.by_phase)(phases.size()), .typical = &weightiest(parts)} {}

  void weigh(const std::string& rule) {
    const bool is_usual = rule == usual_verdict_;
    // A job that alternates quickly has one phase. A fault of a part of it counts if it is plain, or costly.
    Lasting ever = find_lasting(phases_, rule, Severity::warning, 0);
    Lasting mostly = find_lasting(phases_, rule, Severity::warning, 0.5);
    const auto counts = [&](Lasting& lasting, double least_gain) {
      return lasting.holding.is_repeated() && expected_gain(rule, lasting) >= least_gain;
    };
    if (is_stuck_by(rule)) return add(rule, ever, true);
    if (counts(mostly, least_run_gain) || (is_usual && !mostly.by_phase.empty())) return add(rule, mostly, true);
    if (counts(ever, least_warning_gain) || is_usual) return add(rule, ever, true);
    Lasting noted = find_lasting(phases_, rule, Severity::note, 0.5);
    if (noted.seconds >= least_noted_share * seconds_) add(rule, noted, false);
  }

  RunFindings finish() && {
    sort_findings(result_.findings);
    for (auto& findings : result_.by_phase) sort_findings(findings);
    if (has_faults(result_.findings)) make_plan();
    return std::move(result_);
  }

 private:
  // A job that ends up stalled would never have finished, however short a part of the run that took.
  bool is_stuck_by(const std::string& rule) const {
    const auto last = phases_.back().parts;
    // The very last observation may have been cut short by its end.
    return std::ranges::any_of(last.last(std::min<std::size_t>(2, last.size())), [&](const Part& part) {
      const Finding* finding = finding_of(*part.observation, rule);
      return finding != nullptr && finding->severity == Severity::critical && !finding->speedup;
    });
  }

  Speedup over_the_run(Speedup within, double held_seconds, double lost_seconds) const {
    const auto gain = [&](double factor) {
      return seconds_ / (seconds_ - held_seconds + held_seconds / factor + lost_seconds);
    };
    return {gain(within.low), gain(within.high)};
  }

  // A fault without a predicted gain is taken to double the time for which it holds.
  double expected_gain(const std::string& rule, Lasting& lasting) const {
    const Speedup within = finding_of(lasting.holding.typical(rule), rule)->speedup.value_or(Speedup{2, 2});
    return midpoint(over_the_run(within, lasting.seconds, 0));
  }

  void add(const std::string& rule, Lasting& lasting, bool is_fault) {
    const Observation& typical = lasting.holding.typical(rule);
    Finding finding = *finding_of(typical, rule);
    typical_by_rule_[rule] = &typical;
    const double lost_seconds = is_fault ? allow_for_other_phases(finding, typical, lasting) : 0;
    if (lasting.seconds < 0.95 * seconds_) describe_when(finding, lasting);
    if (finding.speedup) {
      const Speedup whole = over_the_run(*finding.speedup, lasting.seconds, lost_seconds);
      finding.speedup = between(whole.low, whole.high);
      finding.severity = std::min(finding.severity, std::max(Severity::warning, severity_of(midpoint(whole))));
    }
    if (!is_fault) finding.severity = Severity::note;
    finding.evidence["held_seconds"] = lasting.seconds;
    for (auto& [phase, within] : lasting.by_phase) {
      if (!is_fault) within.severity = Severity::note;
      within.fix = finding.fix;
      within.confidence = finding.confidence;
      result_.by_phase[phase].push_back(std::move(within));
    }
    result_.findings.push_back(std::move(finding));
  }

  void describe_when(Finding& finding, const Lasting& lasting) const {
    std::vector<std::string> spans;
    spans.reserve(lasting.by_phase.size());
    for (const auto& [i, within] : lasting.by_phase)
      spans.push_back(span_text(phases_[i].start, phases_[i].average.seconds()));
    auto text = fmt::format("it held for {:.0f}% of the run, in {}", 100 * lasting.seconds / seconds_, listed(spans));
    if (finding.speedup) {
      text += fmt::format("; that part would gain {:g}x to {:g}x, and the gain to expect is the whole run's",
                          finding.speedup->low, finding.speedup->high);
    }
    finding.details.push_back(text);
  }

  // The parts that the fix was not worked out for: other phases, what a job that alternates quickly does in between,
  // and those in which the same fault calls for another count.
  std::vector<Part> other_parts(const std::string& rule, const Observation& typical, const Lasting& lasting) const {
    std::vector<Part> others;
    for (std::size_t i = 0; i < phases_.size(); ++i) {
      std::ranges::copy_if(phases_[i].parts, std::back_inserter(others), [&](const Part& part) {
        const WorkloadReport& seen = part.observation->workload();
        if (!lasting.by_phase.contains(i)) return true;
        if (finding_of(*part.observation, rule) == nullptr)
          return std::ranges::contains(seen.ruled_out, rule) && !seen.is_close_call;
        return seen.usage.recommended_threads != typical.workload().usage.recommended_threads;
      });
    }
    return others;
  }

  // Returns the seconds that its fix costs the other phases. Where a launch line would cost too many, the fix becomes a
  // call in the code, or else only worth a try.
  double allow_for_other_phases(Finding& finding, const Observation& typical, const Lasting& lasting) {
    const auto others = other_parts(finding.rule, typical, lasting);
    if (others.empty()) return 0;
    const WorkloadReport alone = diagnose_with(machine_, typical, settings_, {finding.rule});
    const SideEffect effect = find_side_effect(machine_, typical, alone, others);
    if (effect.lost_seconds <= most_side_effect_share * seconds_) return effect.lost_seconds;
    finding.details.push_back(
        fmt::format("a launch setting lasts for the whole run, and would add about {:.0f}% to it elsewhere",
                    100 * effect.lost_seconds / seconds_));
    left_out_.insert(finding.rule);
    if (effect.call.empty()) {
      finding.confidence = Confidence::worth_a_try;
      finding.fix += "; measure it first, or run this part as a command of its own";
      return effect.lost_seconds;
    }
    finding.fix = fmt::format("in the code, use {} for this part of the run only", effect.call);
    return 0;
  }

  // The leading fault's observation gives the launch line, with the other faults that it shows too.
  void make_plan() {
    result_.typical = typical_by_rule_.at(result_.findings.front().rule);
    std::set<std::string> together;
    for (Finding& finding : result_.findings) {
      if (finding.severity == Severity::note || left_out_.contains(finding.rule)) continue;
      if (finding_of(*result_.typical, finding.rule) != nullptr) {
        together.insert(finding.rule);
      } else {
        finding.details.emplace_back("the plan leaves this out, since it is for another part of the run");
      }
    }
    const WorkloadReport planned = diagnose_with(machine_, *result_.typical, settings_, together);
    result_.plan = planned.plan;
    result_.recommended_threads = planned.usage.recommended_threads;
    for (const Finding& finding : result_.findings) {
      if (left_out_.contains(finding.rule) && finding.confidence != Confidence::worth_a_try)
        result_.plan.manual.push_back(finding.fix);
    }
  }

  const Machine& machine_;
  std::span<const Segment> phases_;
  const RuleSettings& settings_;
  std::string usual_verdict_;
  double seconds_;
  RunFindings result_;
  std::map<std::string, const Observation*> typical_by_rule_;
  std::set<std::string> left_out_;  // of the launch line, for the other phases' sake
};

}  // namespace

RunFindings weigh_findings(const Machine& machine, std::span<const Part> parts, std::span<const Segment> phases,
                           const RuleSettings& settings) {
  std::set<std::string> raised;
  for (const Part& part : parts) {
    for (const Finding& finding : part.observation->workload().findings) raised.insert(finding.rule);
  }
  Weigher weigher(machine, parts, phases, settings);
  for (const auto& rule : raised) weigher.weigh(rule);
  return std::move(weigher).finish();
}

}  // namespace threadfit
