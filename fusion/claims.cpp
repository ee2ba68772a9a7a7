#include "fusion/claims.hpp"

#include <algorithm>

#include "fusion/optimization.hpp"

namespace ingot::fusion {

Claims::Claims(const ir::Graph& graph, std::span<const Attention> attentions) : parts_(graph.nodes.size()) {
  if (attentions.empty()) return;
  const std::vector<std::vector<ir::NodeId>> readers = find_readers(graph);
  const auto is_free = [&](ir::NodeId id) { return parts_[id] == Part::None; };
  for (const Attention& attention : attentions) {
    // A product that nothing needs gets no kernel, though its softmax's peak and total may be needed.
    if (readers[attention.product].empty() && !graph.is_output(attention.product)) continue;
    if (attention.is_chain && !(is_free(attention.product) && std::ranges::all_of(attention.inner, is_free))) continue;
    const auto take = [&](ir::NodeId id, Part part) {
      const bool is_shared = !is_free(id) && (parts_[id] != Part::Inner || part != Part::Inner);
      if (is_shared) failed_.push_back(attention.product);
      parts_[id] = part;
      owners_.emplace(id, claims_.size());
    };
    take(attention.product, Part::Product);
    for (const ir::NodeId id : attention.inner) take(id, Part::Inner);
    for (const ir::NodeId id : attention.rows) take(id, Part::Row);
    claims_.push_back({attention});
  }
}

void Claims::fail(ir::NodeId id) {
  for (auto [owner, end] = owners_.equal_range(id); owner != end; ++owner)
    failed_.push_back(claims_[owner->second].attention.product);
}

}  // namespace ingot::fusion
