#include <algorithm>

#include "codegen/schedule/gpu/attention/schedules.hpp"

namespace ingot::codegen {
namespace gpu {
namespace {

// With more, reading the keys again for every few rows costs more than a tile's empty rows do.
constexpr std::int64_t max_decoded_rows = 16;

// The last is a rival of another kind.
Candidates candidates_for(const Problem& problem, const Attention& attention) {
  const Candidates tiled = tiled_attention(problem, attention);
  const bool has_few_rows = attention.rows <= max_decoded_rows;
  Candidates favourites = has_few_rows ? decoding_attention(problem, attention) : hopper_attention(problem, attention);
  if (favourites.empty()) {
    favourites = tiled;
    favourites.push_back(decoding_attention(problem, attention).front());
  } else if (attention.rows > 1) {
    favourites.push_back(tiled.front());
  }
  return favourites;
}

}  // namespace
}  // namespace gpu

Schedule schedule_attention_on_gpu(const Problem& problem, const Attention& attention) {
  return gpu::write_variant(problem, gpu::candidates_for(problem, attention));
}

}  // namespace ingot::codegen
