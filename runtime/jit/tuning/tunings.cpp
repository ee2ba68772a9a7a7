#include "runtime/jit/tuning/tunings.hpp"

#include <algorithm>
#include <bit>

#include "ingot/error.hpp"
#include "runtime/jit/saving/formats.hpp"

namespace ingot::runtime {
namespace {

// An extent that is a multiple of eight takes the widest loads of a half type.
constexpr int max_alignment_bits = 3;
// A product's variants are ranked by how their tiles fill the device, so at other sizes a rank means another tile.
// Their rank also depends on whether rows are whole cache lines.
constexpr int product_fraction_bits = 4, max_product_alignment_bits = 6;
// Past this, the memory starts afresh. The disk still has them.
constexpr std::size_t max_tunings = 65536;

}  // namespace

ir::Hash size_class(const ir::Graph& graph, codegen::Sizes sizes) {
  const ir::Hash structure = GraphKey::of(graph).structure;
  ir::Words words{structure.low, structure.high, static_cast<std::uint64_t>(sizes)};
  const bool is_fine =
      sizes != codegen::Sizes::Generic && std::ranges::count(graph.nodes, ir::Op::Matmul, &ir::Node::op) > 0;
  for (const ir::Node& node : graph.nodes) {
    for (const std::int64_t signed_extent : node.shape) {
      const auto extent = static_cast<std::uint64_t>(signed_extent);
      const auto octave = static_cast<int>(std::bit_width(extent - 1));
      words.push_back(octave);
      if (is_fine) words.push_back((extent - 1) >> std::max(0, octave - 1 - product_fraction_bits));
      words.push_back(std::min(std::countr_zero(extent), is_fine ? max_product_alignment_bits : max_alignment_bits));
    }
  }
  return ir::hash(words);
}

Tunings::Tunings(const Driver& driver)
    : disk_("tuning",
            {driver.description(), driver.binary_kind(), driver.compiler_version(), target_text(driver.target())}) {}

std::optional<int> Tunings::find(const ir::Hash& size_class) {
  if (const auto found = variants_.find(size_class); found != variants_.end()) return found->second;
  if (variants_.size() >= max_tunings) variants_.clear();
  const std::optional<std::string> text = disk_.find(size_class);
  if (!text) return {};
  try {
    return variants_[size_class] = read_tuning("a cached tuning", *text).variant;
  } catch (const Error&) {
    return {};
  }
}

void Tunings::insert(const ir::Hash& size_class, Choice best) {
  variants_[size_class] = best.variant;
  disk_.store(size_class, tuning_text(best));
}

}  // namespace ingot::runtime
