#pragma once

#include "model/report.hpp"

// Predicted speed-ups, and what they mean for a finding. A range is never trimmed to look narrower.
namespace threadfit {

// Below this gain a finding is at most a note.
constexpr double least_warning_gain = 1.25;

struct Forecast {
  double typical = 1;
  Speedup range;
};

// What a job gains if this share of its time goes away.
double gain_without(double lost_share);

// Amdahl's law: what it gains if this share of its time runs `factor` times faster.
double amdahl_gain(double share, double factor);

// The most that a share can be, if so many samples measured it. Near 1 that decides the gain: a rest of 10 samples in
// 500 allows 50x, but may well be 5 in the next 500.
double share_at_most(double share, double samples);

// For a model that gives both ends. It only rounds them.
Speedup between(double low, double high);

// For an estimate that can err either way.
Speedup around(double gain);

// For a model that gives the most that can be gained.
Speedup up_to(double gain);

// The geometric middle.
double midpoint(Speedup speedup);

// Critical from 3x, a warning from `least_warning_gain`.
Severity severity_of(double gain);

// Another second of watching could put it on the other side of `least_warning_gain`.
bool is_close_to_warning(double gain);

// Sets the finding's range, severity and confidence. Without samples a fix is never sure.
void apply_forecast(Finding& finding, const Forecast& forecast, bool is_sampled);

}  // namespace threadfit
