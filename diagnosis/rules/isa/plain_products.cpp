#include "diagnosis/rules/isa/plain_products.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/facts/resources/isa.hpp"
#include "diagnosis/facts/resources/short_floats.hpp"
#include "diagnosis/plan/gain.hpp"
#include "model/text.hpp"

namespace threadfit {
namespace {

// A reason why a product does not reach BLAS, and the loops that it ends up in.
struct PlainProduct {
  Names functions;
  int most_bits = 64;           // a wider loop of that name is a tuned kernel
  double most_from_tuning = 1;  // what blocking for the caches can add to the gain from the lanes
  std::string_view caveat;
  std::string_view advice;
};

const std::vector<PlainProduct> plain_products{
    // BLAS takes only floats in plain layouts.
    {{"*gemm*_ref*", "*gemm_impl*", "*gemm_notrans*", "*baddbmm_cpu*", "*_matmul", "*matmul*noblas*", "*LONG_dot",
      "INT_dot"},
     64,
     50,
     "float32 holds whole numbers exactly up to 2^24, and float64 up to 2^53",
     "convert the matrices to contiguous float32 or float64 before multiplying them"},
    // einsum's loops that add a scaled row to another. Those that sum along a row also serve plain sums and dot
    // products, which BLAS does no faster.
    {{"*_sum_of_products_muladd", "*_sum_of_products_stride0_contig_outcontig_two",
      "*_sum_of_products_contig_stride0_outcontig_two"},
     128,
     10,
     "BLAS adds in another order, so the last digits of results may change",
     "write the product with matmul or tensordot, or pass optimize=True to einsum"},
};

std::optional<Verdict> check_product(const Facts& facts, const Processor& processor, const PlainProduct& product) {
  const Runtime* runtime = nullptr;
  const double cpus = cpus_in(facts.time.code_times, [&](const CodeTime& code) {
    const bool is_plain = code.runtime != nullptr && !code.runtime->dtype_advice.empty() &&
                          code.activity == Activity::work && code.site->loop.bits <= product.most_bits &&
                          !is_emulating(code) && matches_any(code.site->symbol, product.functions);
    runtime = is_plain ? code.runtime : runtime;
    return is_plain;
  });
  const double share = std::min(1.0, cpus / std::max(facts.work(), 0.01));
  const double lanes = 1.0 * fastest_vector_bits(processor) / product.most_bits;
  if (runtime == nullptr || share < 0.5 || lanes <= 1) return std::nullopt;
  return Verdict{
      {.severity = severity_of(amdahl_gain(share, lanes)),
       .message = fmt::format("{} multiplies matrices in a {} loop, without BLAS", runtime->name,
                              product.most_bits == 64 ? "scalar" : "simple"),
       .details = {fmt::format("{:.0f}% of its work is in that loop", 100 * share), std::string(product.caveat)},
       .evidence = {{"library", std::string(runtime->name)},
                    {"executed_bits", 1.0 * product.most_bits},
                    {"narrow_share", share}},
       .speedup = between(amdahl_gain(share, lanes), amdahl_gain(share, lanes * product.most_from_tuning))},
      {.manual = {fmt::format("in the code, {}", product.advice)}}};
}

}  // namespace

std::optional<Verdict> check_plain_products(const Facts& facts, const Processor& processor) {
  for (const PlainProduct& product : plain_products) {
    if (auto verdict = check_product(facts, processor, product)) return verdict;
  }
  return std::nullopt;
}

}  // namespace threadfit
