#include "codegen/schedule/gpu/transposition.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <utility>

#include "fusion/products.hpp"

namespace ingot::codegen::gpu {
namespace {

using ir::NodeId;

constexpr int threads = Transposition::threads;
constexpr int tile_side = 64;
// Across a shorter width, or within a smaller matrix, neighbouring threads already share their cache lines.
constexpr std::int64_t min_side = 12, min_short_area = 1024, min_area = 512;
constexpr std::int64_t min_elements = 4096;

std::int64_t extent_of(const Digits& digits) {
  return std::transform_reduce(digits.begin(), digits.end(), std::int64_t{1}, std::multiplies(),
                               std::mem_fn(&Digit::extent));
}

// It takes digits until it fills a tile, and leaves the output a width.
Digits contiguous_digits(const Problem& problem, const ir::Indices& indices, ir::Index index, ir::Index counter) {
  Digits digits;
  while (const std::optional<Digit> digit = contiguous_digit(indices, index, counter, extent_of(digits))) {
    if (!digits.empty() && (!problem.is_exact() || extent_of(digits) >= tile_side || digit->divisor < min_side)) break;
    digits.push_back(*digit);
  }
  return digits;
}

// That of everything large behind a node, if they agree.
Digits digits_behind(const Problem& problem, const ViewedNode& read) {
  const ir::Graph& graph = problem.graph();
  ir::Indices indices;
  const ir::Index at = indices.variable(graph[read.node].size());
  Digits common;
  for (const auto& [input, index] :
       fusion::accesses(graph, indices, std::array{read.node}, read.index(graph, indices, at))) {
    if (!is_streamed(graph[input], graph[read.node].size())) continue;
    Digits digits = contiguous_digits(problem, indices, index, at);
    if (!common.empty()) digits.erase(std::ranges::mismatch(digits, common).in1, digits.end());
    if (digits.empty()) return {};
    common = std::move(digits);
  }
  return common;
}

/// Whether the digits leave others between them, and none overlap.
bool divides_up(Digits digits, std::int64_t extent) {
  std::ranges::sort(digits, std::greater(), &Digit::divisor);
  return std::ranges::all_of(digits, [&](const Digit& digit) {
    return std::exchange(extent, digit.divisor) % (digit.divisor * digit.extent) == 0;
  });
}

void add_turned(const Problem& problem, const ViewedNode& read, const Digits& digits, Transposition& tiling) {
  const std::int64_t width = std::ranges::min(digits, {}, &Digit::divisor).divisor, height = extent_of(digits);
  const std::int64_t least_width = height < min_side ? min_short_area / height : min_side;
  if (width < least_width || (problem.is_exact() ? height * width < min_area : height < min_side)) return;
  if (!divides_up(digits, problem.graph()[read.node].size()) || (!tiling.turned.empty() && digits != tiling.digits))
    return;
  tiling.turned.push_back(read);
  tiling.digits = digits;
  tiling.width = width;
  tiling.height = height;
}

// Walks back from the outputs for as long as a node is read in place, or what is behind it lies in several ways.
void find_turned(const Problem& problem, std::int64_t extent, Transposition& tiling) {
  const ir::Graph& graph = problem.graph();
  ir::Indices indices;
  const ir::Index at = indices.variable(extent);
  std::map<std::pair<NodeId, ir::Index>, ViewedNode, std::greater<>> reads;
  for (const NodeId output : graph.outputs) reads.try_emplace({output, at}, ViewedNode{output});
  for (const auto& [key, read] : reads) {
    const ir::Node& node = graph[read.node];
    if (node.size() != extent) continue;
    const bool is_in_place = key.second == at && (node.op == ir::Op::Input || fusion::keeps_elements(node));
    if (const Digits digits = is_in_place ? Digits() : digits_behind(problem, read); !digits.empty()) {
      add_turned(problem, read, digits, tiling);
    } else if (ir::is_scalar(node.op) || ir::is_view(node.op)) {
      for (int k = 0; k < node.arity(); ++k) {
        ViewedNode next{node.operand_ids[k], read.views};
        if (ir::is_view(node.op)) next.views.push_back(read.node);
        reads.try_emplace({next.node, next.index(graph, indices, at)}, next);
      }
    } else if (is_in_place) {
      tiling.inputs_in_place.push_back(read.node);
    }
  }
}

void choose_lanes(const Problem& problem, int most, Transposition& tiling) {
  const auto lanes_along = [&](std::int64_t extent) {
    return problem.is_exact() ? static_cast<int>(std::gcd(std::min(most, tiling.tile_width), extent)) : 1;
  };
  tiling.lanes_down = lanes_along(tiling.is_short ? tiling.height * tiling.width : tiling.height);
  tiling.lanes_across = lanes_along(tiling.width);
}

}  // namespace

std::optional<Transposition> find_transposition(const Problem& problem) {
  const ir::Graph& graph = problem.graph();
  const std::vector<std::int64_t> extents = fusion::root_sizes(graph);
  if (extents.size() != 1 || extents[0] < min_elements) return std::nullopt;
  Transposition tiling;
  find_turned(problem, extents[0], tiling);
  if (tiling.turned.empty()) return std::nullopt;
  tiling.batches = extents[0] / (tiling.height * tiling.width);

  const Traffic traffic = measure_traffic(problem, extents[0]);
  int bytes = 0;
  for (const ViewedNode& read : tiling.turned) bytes += ir::size_of(graph[read.node].dtype);
  const auto side_for = [&](std::int64_t extent, std::int64_t most) {
    return static_cast<int>(problem.is_exact() ? std::min(power_of_two_above(extent), most) : most);
  };
  tiling.is_short = problem.is_exact() && tiling.height < tile_side;
  tiling.tile_height = tiling.is_short ? static_cast<int>(tiling.height) : tile_side;
  tiling.tile_width = side_for(tiling.width, power_of_two_above(tile_side * tile_side / tiling.tile_height));
  while (tiling.tile_height * tiling.tile_width >= threads) {
    const int each = tiling.tile_height * tiling.tile_width / threads;
    choose_lanes(problem, std::min(traffic.lanes, static_cast<int>(std::bit_floor<unsigned>(each))), tiling);
    if (tiling.tile_size() * bytes <= problem.target.workgroup_memory_bytes &&
        tiling.tile_height * tiling.tile_width <= threads * traffic.max_elements)
      return tiling;
    (tiling.tile_height >= tiling.tile_width && !tiling.is_short ? tiling.tile_height : tiling.tile_width) /= 2;
  }
  return std::nullopt;
}

}  // namespace ingot::codegen::gpu
