#include "fusion/claims.hpp"

#include <algorithm>

#include "fusion/optimization.hpp"

namespace ingot::fusion {

Claims::Claims(const ir::Graph& graph, std::span<const Attention> attentions, std::span<const Attention> chains)
    : parts_(graph.nodes.size()) {
  if (attentions.empty() && chains.empty()) return;
  const std::vector<std::vector<ir::NodeId>> readers = find_readers(graph);
  // A product that nothing needs gets no kernel, though its softmax's peak and total may be needed.
  const auto is_needed = [&](ir::NodeId id) {
    return !readers[id].empty() || std::ranges::binary_search(graph.outputs, id);
  };
  const auto is_free = [&](ir::NodeId id) { return parts_[id] == Part::None; };
  for (const Attention& attention : attentions) {
    if (is_needed(attention.product)) add(attention);
  }
  for (const Attention& chain : chains) {
    if (is_needed(chain.product) && is_free(chain.product) && std::ranges::all_of(chain.inner, is_free)) add(chain);
  }
}

void Claims::add(const Attention& attention) {
  const auto take = [&](ir::NodeId id, Part part) {
    const bool is_shared = parts_[id] != Part::None && (parts_[id] != Part::Inner || part != Part::Inner);
    if (is_shared) failed_.push_back(attention.product);
    parts_[id] = part;
    owners_.emplace(id, claims_.size());
  };
  take(attention.product, Part::Product);
  for (const ir::NodeId id : attention.inner) take(id, Part::Inner);
  for (const ir::NodeId id : attention.rows) take(id, Part::Row);
  claims_.push_back({attention});
}

void Claims::fail(ir::NodeId id) {
  for (auto [owner, end] = owners_.equal_range(id); owner != end; ++owner)
    failed_.push_back(claims_[owner->second].attention.product);
}

}  // namespace ingot::fusion
