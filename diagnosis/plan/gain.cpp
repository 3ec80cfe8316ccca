#include "diagnosis/plan/gain.hpp"

#include <algorithm>
#include <cmath>

namespace threadfit {

Speedup between(double low, double high) {
  // More digits would claim a precision that the models lack.
  const auto round = [](double gain) { return gain < 10 ? std::round(gain * 10) / 10 : std::round(gain); };
  return {std::max(0.1, round(low)), std::max({0.1, round(low), round(high)})};
}

double gain_without(double lost_share) {
  // A thousand samples cannot tell 99% from 100%.
  return 1 / (1 - std::clamp(lost_share, 0.0, 0.98));
}

double amdahl_gain(double share, double factor) {
  share = std::clamp(share, 0.0, 1.0);
  return 1 / (1 - share + share / factor);
}

double share_at_most(double share, double samples) {
  // The square root of a count has a standard error of a half, however small the count. This allows for two of those.
  const double root = std::sqrt(std::clamp(1 - share, 0.0, 1.0) * samples);
  return 1 - std::pow(std::max(0.0, root - 1), 2) / std::max(samples, 1.0);
}

Speedup around(double gain) {
  return between(1 + (gain - 1) / 2.5, std::min(1 + (gain - 1) * 2.5, gain * 1.95));
}

Speedup up_to(double gain) {
  return between(std::pow(gain, 0.7), gain * 1.05);
}

double midpoint(Speedup speedup) {
  return std::sqrt(speedup.low * speedup.high);
}

Severity severity_of(double gain) {
  return gain >= 3 ? Severity::critical : gain >= least_warning_gain ? Severity::warning : Severity::note;
}

bool is_close_to_warning(double gain) {
  // How much one second's estimate of a steady job varies.
  constexpr double noise = 1.12;
  return gain > least_warning_gain / noise && gain < least_warning_gain * noise;
}

void apply_forecast(Finding& finding, const Forecast& forecast, bool is_sampled) {
  const double low = forecast.range.low;
  finding.speedup = forecast.range;
  finding.severity = severity_of(forecast.typical);
  finding.confidence = low < 1 ? Confidence::worth_a_try : Confidence::likely;
  if (is_sampled && low >= least_warning_gain) finding.confidence = Confidence::sure;
}

}  // namespace threadfit
