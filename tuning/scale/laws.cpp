#include "tuning/scale/laws.hpp"

#include <Eigen/QR>
#include <limits>
#include <vector>

namespace threadfit {
namespace {

using Eigen::ArrayXd;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Fit {
  Law law;
  double error = infinity;
};

// The time for a unit of work, 1/X, is linear in (1/γ, α/γ, β/γ). Gauss-Newton works in those, with `free` naming the
// ones that are not held at zero. There is no fit if one of them comes out negative.
Fit fit_terms(std::span<const ScalingPoint> points, const std::vector<int>& free) {
  const auto size = std::ssize(points);
  const double scale = points.front().rate;
  MatrixXd all_terms(size, 3);
  ArrayXd rates(size);
  ArrayXd weights(size);
  for (long i = 0; i < size; ++i) {
    const double count = points[i].count;
    all_terms.row(i) << 1 / count, 1 - 1 / count, count - 1;
    rates[i] = points[i].rate / scale;
    weights[i] = std::sqrt(points[i].repeats);
  }
  const MatrixXd terms = all_terms(Eigen::indexing::all, free);
  const auto error_of = [&](const VectorXd& guess) {
    const ArrayXd times = terms * guess;
    return (times > 0).all() ? (weights * (rates - times.inverse())).square().sum() : infinity;
  };
  // The change in the coefficients that would change the rates by `wanted`, were the model linear around `around`.
  const auto solve = [&](const ArrayXd& around, const ArrayXd& wanted) -> VectorXd {
    const MatrixXd slopes = (-weights * around.square()).matrix().asDiagonal() * terms;
    return slopes.colPivHouseholderQr().solve((weights * wanted).matrix());
  };
  // Start from the linear fit, with its coefficients made positive so that every fitted time is too.
  VectorXd guess = solve(rates, -rates).cwiseAbs();
  for (int round = 0; round < 200; ++round) {
    const ArrayXd fitted = (terms * guess).array().inverse();
    const double error = error_of(guess);
    VectorXd step = solve(fitted, rates - fitted);
    for (int halvings = 0; halvings < 30 && error_of(guess + step) > error; ++halvings) step /= 2;
    if (!(error_of(guess + step) < error * (1 - 1e-12))) break;
    guess += step;
  }
  if (!(guess.array() >= 0).all() || guess[0] == 0) return {};
  Eigen::Vector3d found = Eigen::Vector3d::Zero();
  found(free) = guess;
  return {{found[1] / found[0], found[2] / found[0], scale / found[0]}, error_of(guess)};
}

// Keeps α, β ≥ 0 without a constrained solver: each choice holds some coefficients at zero and fits the rest freely,
// and the best fit with no negative coefficient wins.
Law best_of(std::span<const ScalingPoint> points, const std::vector<std::vector<int>>& choices) {
  // All serial: the rate is the same at every count.
  double sum = 0;
  double repeats = 0;
  for (const auto& point : points) {
    sum += point.rate * point.repeats;
    repeats += point.repeats;
  }
  Fit best{{1, 0, sum / repeats}, 0};
  for (const auto& point : points)
    best.error += point.repeats * std::pow((point.rate - best.law.gamma) / points.front().rate, 2);
  for (const auto& free : choices) {
    // A further term must improve the fit by more than a rounding error.
    if (const Fit fit = fit_terms(points, free); fit.error < best.error - 1e-18) best = fit;
  }
  return best.law;
}

}  // namespace

Law fit_amdahl(std::span<const ScalingPoint> points) {
  const Law law = best_of(points, {{0}, {0, 1}});
  return law.alpha <= 1 ? law : best_of(points, {});
}

Law fit_usl(std::span<const ScalingPoint> points) {
  return best_of(points, {{0}, {0, 1}, {0, 2}, {0, 1, 2}});
}

}  // namespace threadfit
