#include "model/nodes.hpp"

#include <algorithm>

namespace threadfit {

void blend(std::vector<RankLoad>& mean, const std::vector<RankLoad>& later, double weight) {
  const auto quality = [](const std::vector<RankLoad>& ranks) {
    return std::pair(ranks.size(), std::ranges::none_of(ranks, &RankLoad::may_poll_unseen));
  };
  if (quality(later) > quality(mean)) mean = later;
  if (quality(later) < quality(mean)) return;
  for (std::size_t i = 0; i < mean.size(); ++i) {
    RankLoad blended = later[i];
    for (const auto share : {&RankLoad::busy_share, &RankLoad::polling_share, &RankLoad::queued_share})
      blended.*share = mean[i].*share + std::clamp(weight, 0.0, 1.0) * (later[i].*share - mean[i].*share);
    mean[i] = blended;
  }
}

}  // namespace threadfit
