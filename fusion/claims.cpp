#include "fusion/claims.hpp"

namespace ingot::fusion {

Claims::Claims(const ir::Graph& graph, const std::vector<bool>& apart) : parts_(graph.nodes.size()) {
  for (const Attention& attention : find_attentions(graph, apart)) {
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
}

void Claims::fail(ir::NodeId id) {
  for (auto [owner, end] = owners_.equal_range(id); owner != end; ++owner)
    failed_.push_back(claims_[owner->second].attention.product);
}

}  // namespace ingot::fusion
