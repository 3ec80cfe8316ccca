// Matrix products in OpenBLAS.
//
//   blas_job [seconds=S] [work=M] [copies=K]
//
// A step is one square product of about M million floating-point operations. Copies are processes, each with a pool.

#include <cmath>
#include <vector>

#include "timed_steps.hpp"

using namespace timed_steps;

using Dgemm = void(int layout, int transpose_a, int transpose_b, int m, int n, int k, double alpha, const double* a,
                   int a_stride, const double* b, int b_stride, double beta, double* c, int c_stride);

int main(int argc, char** argv) {
  const Options options = read_options(argc, argv, {{"seconds", 3}, {"work", 50}, {"copies", 1}});
  const auto dgemm = load_symbol<Dgemm>("libopenblas.so.0", "cblas_dgemm");
  await_start();
  fork_copies(options.at("copies"));

  constexpr int row_major = 101;
  constexpr int as_is = 111;
  const auto size = static_cast<int>(std::cbrt(options.at("work") * 1e6 / 2));
  const std::vector<double> input(size * size, 0.1);
  std::vector<double> product(size * size);
  const auto step = [&] {
    dgemm(row_major, as_is, as_is, size, size, size, 1, input.data(), size, input.data(), size, 0, product.data(),
          size);
  };
  run_steps(step, options.at("seconds"));
}
