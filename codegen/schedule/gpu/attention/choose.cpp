#include <algorithm>

#include "codegen/schedule/gpu/attention/partials.hpp"
#include "codegen/schedule/gpu/attention/schedules.hpp"

namespace ingot::codegen {
namespace gpu {
namespace {

// With more, reading the keys again for every few rows costs more than the empty rows of a tile do, or of a warpgroup.
constexpr std::int64_t max_decoded_rows = 16, max_decoded_rows_beside_warpgroups = 4;

// The last is a rival of another kind.
Candidates candidates_for(const Problem& problem, const Attention& attention) {
  // A cache that grows would meet a new kernel for warpgroups at each size of a tile.
  const bool is_growing = !problem.is_exact() && attention.rows <= max_decoded_rows && attention.keys < min_split_keys;
  const Candidates warpgroups = is_growing ? Candidates() : hopper_attention(problem, attention);
  const Candidates tiled = tiled_attention(problem, attention), decoding = decoding_attention(problem, attention);
  const auto with_rival = [](Candidates favourites, const Candidates& rivals) {
    favourites.push_back(rivals.front());
    return favourites;
  };
  if (attention.keeps_scores()) return with_rival(warpgroups, tiled);  // decoding cannot store them
  // A small batch is short of workgroups, of which decoding has more in one launch.
  const bool is_small = 2 * attention.batches < problem.target.processors;
  if (attention.rows == 1) return is_small || warpgroups.empty() ? decoding : with_rival(decoding, warpgroups);
  if (warpgroups.empty())
    return attention.rows <= max_decoded_rows ? with_rival(decoding, tiled) : with_rival(tiled, decoding);
  if (is_small && attention.rows <= max_decoded_rows_beside_warpgroups) return with_rival(decoding, warpgroups);
  return with_rival(warpgroups, attention.rows <= max_decoded_rows ? decoding : tiled);
}

}  // namespace
}  // namespace gpu

Schedule schedule_attention_on_gpu(const Problem& problem, const Attention& attention) {
  return gpu::write_variant(problem, gpu::candidates_for(problem, attention));
}

}  // namespace ingot::codegen
