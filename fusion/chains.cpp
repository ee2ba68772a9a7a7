#include "fusion/chains.hpp"

#include <algorithm>

#include "ir/unpacking.hpp"

namespace ingot::fusion {
namespace {

using ir::NodeId;

// A warpgroup takes this many rows of one batch, and at least as many keys.
constexpr std::int64_t block_side = 64;

bool fills_device(const ir::Graph& graph, const Attention& chain, const ir::Target& target) {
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

}  // namespace

std::vector<Attention> choose_chains(const ir::Graph& graph, const ir::Target& target, const std::vector<bool>& apart) {
  if (!target.has_warpgroups) return {};
  std::vector<Attention> chains = find_chains(graph, apart);
  std::erase_if(chains, [&](const Attention& chain) { return !fills_device(graph, chain, target); });
  if (chains.empty()) return {};

  const std::vector<std::vector<NodeId>> readers = find_readers(graph);
  const std::vector<bool> unpacks = ir::find_unpacking_steps(graph);
  std::erase_if(chains, [&](const Attention& chain) {
    const auto is_member = [&](NodeId id) { return id == chain.product || std::ranges::count(chain.inner, id) > 0; };
    const auto is_needed_outside = [&](NodeId id) {
      return std::ranges::binary_search(graph.outputs, id) || !std::ranges::all_of(readers[id], is_member);
    };
    const auto has_packed_weights = [&](NodeId product) {
      return unpacks[behind_turns(graph, graph[product].operand_ids[1])];
    };
    return std::ranges::any_of(chain.inner, is_needed_outside) || has_packed_weights(chain.product) ||
           std::ranges::any_of(chain.scores, has_packed_weights);
  });
  std::ranges::stable_sort(chains, std::greater(), [&](const Attention& chain) { return graph[chain.weights].size(); });
  return chains;
}

}  // namespace ingot::fusion
