#include "fusion/chains.hpp"

#include <algorithm>

#include "ir/unpacking.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;

// A warpgroup takes this many rows of one batch, and at least as many keys.
constexpr std::int64_t block_side = 64;

bool suits_warpgroups(const ir::Graph& graph, const Attention& chain, const ir::Target& target) {
  const ir::Node& middle = graph[chain.weights];
  const std::int64_t keys = middle.shape[-1], all_rows = middle.size() / keys;
  const auto suits = [&](NodeId product) {
    const ir::Node& right = graph[graph[product].operand_ids[1]];
    const std::int64_t rows = right.size() == right.shape[-2] * right.shape[-1] ? all_rows : middle.shape[-2];
    return ir::is_half(right.dtype) && rows >= block_side && std::max(right.shape[-2], right.shape[-1]) == keys;
  };
  return keys >= block_side && all_rows >= block_side * target.processors && suits(chain.product) &&
         std::ranges::all_of(chain.scores, suits);
}

bool is_needed_outside(const ir::Graph& graph, const Attention& chain, std::span<const std::vector<NodeId>> readers) {
  const auto is_member = [&](NodeId id) { return id == chain.product || std::ranges::count(chain.inner, id) > 0; };
  return std::ranges::any_of(
      chain.inner, [&](NodeId id) { return graph.is_output(id) || !std::ranges::all_of(readers[id], is_member); });
}

bool has_packed_weights(const ir::Graph& graph, const Attention& chain, const std::vector<bool>& unpacks) {
  const auto is_packed = [&](NodeId product) { return unpacks[behind_turns(graph, graph[product].operand_ids[1])]; };
  return is_packed(chain.product) || std::ranges::any_of(chain.scores, is_packed);
}

}  // namespace

void choose_chains(const ir::Graph& graph, const ir::Target& target, Epilogues epilogues,
                   std::vector<Attention>& found) {
  const bool has_chains = target.has_warpgroups && epilogues == Epilogues::Any;
  std::erase_if(found, [&](const Attention& one) {
    return one.is_chain && !(has_chains && suits_warpgroups(graph, one, target));
  });
  if (std::ranges::none_of(found, &Attention::is_chain)) return;

  const std::vector<std::vector<NodeId>> readers = find_readers(graph);
  const std::vector<bool> unpacks = ir::find_unpacking_steps(graph);
  std::erase_if(found, [&](const Attention& one) {
    return one.is_chain && (is_needed_outside(graph, one, readers) || has_packed_weights(graph, one, unpacks));
  });
  std::ranges::stable_sort(found, {}, [&](const Attention& one) {
    return std::pair(one.is_chain, one.is_chain ? -graph[one.weights].size() : 0);
  });
}

}  // namespace ingot::fusion
