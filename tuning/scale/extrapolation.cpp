#include "tuning/scale/extrapolation.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

// A few small counts hardly show the law's β, which decides everything at large ones. So each pair of α and β on a grid
// is weighed by how well it fits the measurements and by how usual that β is on real servers.
namespace threadfit {
namespace {

// From sweeps of matrix products on 24 and 128 cores. With this β a curve peaks near 58 threads. The spread is of its
// logarithm, and has heavy tails, so that measurements which bend sooner are believed.
constexpr double usual_beta = 3e-4;
constexpr double beta_spread = 1.3;

constexpr double least_noise = 0.03;  // of one measurement, so that a short or lucky series does not look exact
// Real curves also have steps, at a cache, a socket or a size that divides badly. They cost this power of the distance.
constexpr double step_exponent = 0.04;
constexpr std::size_t most_points = 200;

struct WeightedCurve {
  double speedup = 1;
  double log_weight = 0;
};

std::vector<double> geometric_steps(double first, double last, int steps) {
  std::vector<double> values(steps);
  for (int i = 0; i < steps; ++i) values[i] = first * std::pow(last / first, i / (steps - 1.0));
  return values;
}

// Student's t, since the noise is known only from the same points. γ is whatever fits best.
double log_likelihood(std::span<const ScalingPoint> points, const Law& law) {
  double count = 0;
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < points.size(); i += 1 + points.size() / most_points) {
    const double error = std::log(points[i].rate / law.at(points[i].count));
    count += 1;
    sum += error;
    squares += error * error;
  }
  return -(count + 1) / 2 * std::log(std::max(0.0, squares - sum * sum / count) + 2 * least_noise * least_noise);
}

double log_prior(double beta) {
  return -2.5 * std::log(1 + std::pow(std::log(beta / usual_beta) / beta_spread, 2) / 4);
}

}  // namespace

Speedup extrapolate(std::span<const ScalingPoint> points, int count, int from) {
  std::vector<WeightedCurve> candidates;
  for (const double alpha : geometric_steps(1e-3, 1, 100)) {
    for (const double beta : geometric_steps(1e-6, 0.1, 60)) {
      const Law law{alpha, beta};
      candidates.push_back({law.at(count) / law.at(from), log_likelihood(points, law) + log_prior(beta)});
    }
  }
  std::ranges::sort(candidates, {}, &WeightedCurve::speedup);
  const double best = std::ranges::max(candidates, {}, &WeightedCurve::log_weight).log_weight;
  std::vector<double> cumulative;
  cumulative.reserve(candidates.size());
  for (double sum = 0; const WeightedCurve& candidate : candidates) {
    sum += std::exp(candidate.log_weight - best);
    cumulative.push_back(sum);
  }
  const auto quantile = [&](double share) {
    return candidates[std::ranges::lower_bound(cumulative, share * cumulative.back()) - cumulative.begin()].speedup;
  };
  return {quantile(0.025) / (1 + least_noise) / std::pow(1.0 * count / from, step_exponent),
          quantile(0.975) * (1 + least_noise)};
}

}  // namespace threadfit
