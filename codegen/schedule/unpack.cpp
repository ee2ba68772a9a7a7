#include "codegen/schedule/unpack.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "ir/access.hpp"
#include "ir/unpacking.hpp"

namespace ingot::codegen {
namespace {

using enum DType;
using ir::Element;
using ir::Index;
using ir::NodeId;
using ir::Op;
using kir::Value;

constexpr int shortest_run = 4, longest_run = 64;
constexpr int fraction_bits = 23, half_word = ir::word_bits / 2;

Element operand_of(const ir::Graph& graph, ir::Indices& indices, const Element& element, int number = 0) {
  const ir::Node& node = graph[element.node];
  return {node.operand_ids[number], ir::operand_index(indices, graph, node, number, element.at)};
}

Element root_of(const ir::Graph& graph, ir::Indices& indices, Element element) {
  element = ir::behind_views(indices, graph, element);
  const ir::Node& node = graph[element.node];
  return node.op == Op::Cast && ir::is_half(node.dtype)
             ? ir::behind_views(indices, graph, operand_of(graph, indices, element))
             : element;
}

/// Where the codes lie: bytes in their own node, and fields as if the words were cut up.
Element codes_of(const ir::Graph& graph, ir::Indices& indices, const ir::Unpacking& unpacking, Index at) {
  return ir::behind_views(indices, graph, {unpacking.codes, at});
}

bool is_aligned_run(ir::Indices& indices, Index at, int lanes) {
  return indices.lanes(at) == ir::Lanes::Consecutive && indices.lanes(indices.divide(at, lanes)) == ir::Lanes::Uniform;
}

bool has_whole_zero(const ir::Graph& graph, const ir::Unpacking& unpacking) {
  constexpr double highest = 255;
  if (unpacking.zero == ir::no_node || graph[unpacking.zero].op != Op::Literal) return true;
  const double zero = ir::to_double(graph[unpacking.zero].bits, F32);
  return zero == std::clamp(std::round(zero), 0.0, highest);
}

class Unpacker {
 public:
  Unpacker(KernelWriter& writer, Evaluator& evaluator, const ir::Unpacking& unpacking, const Position& at)
      : writer_(writer), evaluator_(evaluator), unpacking_(unpacking), at_(at) {}

  Value levels() {
    const bool is_gpu = writer_.problem().target.kind == ir::Target::Kind::Gpu;
    if (unpacking_.bits == 8) {
      const bool is_integer = ir::is_integer(graph_[unpacking_.codes].dtype);
      return is_gpu && is_integer ? from_bytes() : evaluator_.evaluate(unpacking_.level, at_);
    }
    const Value words = load_words();
    return !unpacking_.is_fp4 ? from_fields(words) : is_gpu ? from_fp4_pairs(words) : from_fp4(words);
  }

 private:
  template <class Function>
  Value each_lane(int lanes, const Function& value_of) {
    kir::Values values;
    for (int lane = 0; lane < lanes; ++lane) values.push_back(value_of(lane));
    return b_.pack(values);
  }

  Value word(std::int64_t bits) { return b_.integer(U32, bits); }
  int place(int lane) const { return lane % per_word_ * unpacking_.bits; }

  /// A run that is only part of a word is moved to that word's low end.
  Value load_words() {
    const Index codes = codes_of(graph_, indices_, unpacking_, at_.index).at;
    const Index first = indices_.multiply_add(indices_.divide(codes, lanes_), lanes_, indices_.constant(0));
    const int count = std::max(1, lanes_ / per_word_);
    const Index lane = writer_.aligned_run(writer_.integer(0), count, count);
    const Index at = indices_.multiply_add(indices_.divide(first, per_word_), 1, lane);
    const Value words = evaluator_.evaluate(unpacking_.values, {at, at_.mask});
    if (lanes_ >= per_word_) return words;
    const Value skipped = b_.cast(writer_.value(indices_.modulo(first, per_word_)), U32);
    return b_.apply(Op::Shr, {words, b_.mul(skipped, unpacking_.bits)});
  }

  Value spread(Value words) {
    return each_lane(lanes_, [&](int lane) { return b_.extract(words, lane / per_word_); });
  }

  Value zero() {
    if (unpacking_.zero == ir::no_node) return b_.real(F32, 0);
    const Index at = operand_of(graph_, indices_, {unpacking_.level, at_.index}, 1).at;
    return evaluator_.evaluate(unpacking_.zero, {at, at_.mask});
  }

  // Converting integers is slow on a GPU. A code in the fraction of a float, whose exponent makes its lowest bit worth
  // one, is a known power of two too large. So each half of a word takes one shift for all its codes.
  Value from_fields(Value words) {
    const Value shifts = each_lane(lanes_, [&](int lane) { return word(place(lane) / half_word * half_word); });
    const Value masks =
        each_lane(lanes_, [&](int lane) { return word(((1 << unpacking_.bits) - 1) << place(lane) % half_word); });
    const auto power = [&](int lane) { return static_cast<float>(1 << (fraction_bits - place(lane) % half_word)); };
    const Value exponents =
        each_lane(lanes_, [&](int lane) { return word(std::bit_cast<std::uint32_t>(power(lane))); });
    const Value fields = b_.apply(Op::And, {b_.apply(Op::Shr, {spread(words), shifts}), masks});
    const Value excess = b_.add(each_lane(lanes_, [&](int lane) { return b_.real(F32, power(lane)); }), zero());
    return b_.sub(b_.bitcast(b_.apply(Op::Xor, {fields, exponents}), F32), excess);
  }

  // Likewise. Flipping the sign bit of an I8 adds 128.
  Value from_bytes() {
    constexpr std::uint32_t power = 1 << fraction_bits;
    const std::uint32_t sign = graph_[unpacking_.codes].dtype == I8 ? 128 : 0;
    const Value bytes = b_.cast(b_.bitcast(evaluator_.evaluate(unpacking_.codes, at_), U8), U32);
    const Value bits = b_.apply(Op::Xor, {bytes, word(std::bit_cast<std::uint32_t>(float{power}) | sign)});
    return b_.sub(b_.bitcast(bits, F32), b_.add(b_.real(F32, power + sign), zero()));
  }

  // An E2M1 code's sign, exponent and fraction, put in those of an F16, give 2^-14 of its value, subnormal or not.
  // `moved(n)` has the code's lowest bit at place n of each half that `ones` has a one in.
  Value fp4_as_f16(const std::function<Value(int)>& moved, std::int64_t ones) {
    constexpr int magnitude_place = 9, sign_place = 12;
    const Value magnitudes = b_.apply(Op::And, {moved(magnitude_place), word(ones * 7 << magnitude_place)});
    return b_.apply(Op::Or, {magnitudes, b_.apply(Op::And, {moved(sign_place), word(ones * 8 << sign_place)})});
  }

  Value fp4_values(Value halves) { return b_.mul(b_.cast(b_.bitcast(halves, F16), F32), b_.real(F32, 0x1p14)); }

  Value from_fp4(Value words) {
    const Value places = each_lane(lanes_, [&](int lane) { return word(place(lane)); });
    const Value codes = b_.apply(Op::Shr, {spread(words), places});
    return fp4_values(b_.cast(fp4_as_f16([&](int to) { return b_.apply(Op::Shl, {codes, word(to)}); }, 1), U16));
  }

  // Codes half a word apart move together.
  Value from_fp4_pairs(Value words) {
    return each_lane(lanes_, [&](int lane) {
      const Value its_word = b_.extract(words, lane / per_word_);
      const auto moved = [&, from = place(lane) % half_word](int to) {
        return b_.apply(to >= from ? Op::Shl : Op::Shr, {its_word, word(std::abs(to - from))});
      };
      const Value pair = fp4_as_f16(moved, 1 << half_word | 1);
      return fp4_values(b_.cast(place(lane) < half_word ? pair : b_.apply(Op::Shr, {pair, word(half_word)}), U16));
    });
  }

  KernelWriter& writer_;
  Evaluator& evaluator_;
  const ir::Unpacking& unpacking_;
  const Position& at_;
  kir::Builder& b_ = writer_.builder();
  ir::Indices& indices_ = writer_.indices();
  const ir::Graph& graph_ = writer_.problem().graph();
  int lanes_ = writer_.lanes(at_.index), per_word_ = ir::word_bits / unpacking_.bits;
};

std::optional<ir::Unpacking> find_at_run(const ir::Graph& graph, ir::Indices& indices, const Element& root, int lanes) {
  const std::optional<ir::Unpacking> found = ir::find_unpacking(graph, root.node);
  if (!found || lanes == 1 || !has_whole_zero(graph, *found)) return std::nullopt;
  return is_aligned_run(indices, codes_of(graph, indices, *found, root.at).at, lanes) ? found : std::nullopt;
}

bool has_runs(const ir::Graph& graph, const Product& product, const Factor& factor, int length) {
  ir::Indices indices;
  const Index along = indices.multiply_add(indices.variable(product.depth / length), length,
                                           indices.variable(length, ir::Lanes::Consecutive));
  const Index at =
      product.factor_index(indices, factor, indices.variable(product.batches), indices.variable(factor.outer), along);
  const Element root = root_of(graph, indices, {factor.node, at});
  return !factor.is_turned && find_at_run(graph, indices, root, length) &&
         indices.lanes(operand_of(graph, indices, root, 1).at) == ir::Lanes::Uniform;
}

}  // namespace

std::optional<Scaled> unpack(KernelWriter& writer, Evaluator& evaluator, NodeId root, const Position& at) {
  const ir::Graph& graph = writer.problem().graph();
  const auto found = find_at_run(graph, writer.indices(), {root, at.index}, writer.lanes(at.index));
  if (!found || at.mask.lanes) return std::nullopt;
  const Value levels = Unpacker(writer, evaluator, *found, at).levels();
  const Element scale = operand_of(graph, writer.indices(), {root, at.index}, 1);
  return Scaled{levels, evaluator.evaluate(scale.node, {scale.at, at.mask})};
}

int stored_bits(const ir::Graph& graph, const Factor& factor) {
  ir::Indices indices;
  const auto found = ir::find_unpacking(graph, root_of(graph, indices, {factor.node, indices.constant(0)}).node);
  return found ? found->bits : 8 * ir::size_of(graph[factor.node].dtype);
}

std::optional<PackedFactor> as_packed(const ir::Graph& graph, const Product& product, std::span<const Factor> factors) {
  int bits = 0;
  for (const Factor& factor : factors) bits = std::max(bits, stored_bits(graph, factor));
  for (auto run = static_cast<int>(std::gcd<std::int64_t>(product.depth, longest_run)); run >= shortest_run; run /= 2) {
    const auto has_such_runs = [&](const Factor& factor) { return has_runs(graph, product, factor, run); };
    if (std::ranges::all_of(factors, has_such_runs)) return PackedFactor{bits, run};
  }
  return std::nullopt;
}

Scaled unpack_factor(KernelWriter& writer, Evaluator& evaluator, const Factor& factor, const Position& at) {
  const Element root = root_of(writer.problem().graph(), writer.indices(), {factor.node, at.index});
  return unpack(writer, evaluator, root.node, {root.at, at.mask}).value();
}

void prefetch_codes(KernelWriter& writer, const Factor& factor, Index at) {
  const ir::Graph& graph = writer.problem().graph();
  ir::Indices& indices = writer.indices();
  const Element root = root_of(graph, indices, {factor.node, at});
  const ir::Unpacking unpacking = ir::find_unpacking(graph, root.node).value();
  Element codes = codes_of(graph, indices, unpacking, root.at);
  const int lanes = writer.lanes(at);
  codes.at = indices.multiply_add(indices.divide(codes.at, lanes), lanes, indices.constant(0));
  if (unpacking.bits < 8)
    codes =
        ir::behind_views(indices, graph, {unpacking.values, indices.divide(codes.at, ir::word_bits / unpacking.bits)});
  if (graph[codes.node].op == Op::Input) writer.builder().prefetch(writer.buffer(codes.node), writer.value(codes.at));
}

void prefetch_scales(KernelWriter& writer, const Factor& factor, Index at) {
  const ir::Graph& graph = writer.problem().graph();
  ir::Indices& indices = writer.indices();
  if (std::ranges::any_of(graph.nodes, ir::checks_indices, &ir::Node::op)) return;  // only a load would tell where
  const Element root = root_of(graph, indices, {factor.node, at});
  for (const auto& [input, index] : fusion::accesses(graph, indices, std::array{root.node}, root.at)) {
    const bool is_shared = indices.lanes(index) == ir::Lanes::Uniform;
    if (is_shared && graph[input].size() > factor.outer)
      writer.builder().prefetch(writer.buffer(input), writer.value(index));
  }
}

}  // namespace ingot::codegen
