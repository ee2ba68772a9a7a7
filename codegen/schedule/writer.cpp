#include "codegen/schedule/writer.hpp"

#include <algorithm>
#include <numeric>

#include "ir/fail.hpp"

namespace ingot::codegen {
namespace {

using ir::Lanes;
using ir::Op;
using kir::Value;

// Leaves room below 2^31 for the masked positions past a tensor's end.
constexpr std::int64_t max_narrow_size = (std::int64_t{1} << 31) - (std::int64_t{1} << 27);
constexpr std::size_t max_name_words = 5, max_word_length = 32;
// A generic kernel that already has this many parameters compiles further sizes in, to stay within any target's limit.
constexpr std::ptrdiff_t max_parameters_with_sizes = 64;

// "add_rms_norm": the first few functions that the user called, each once. Only letters and digits of theirs are kept.
std::string kernel_name(const ir::Graph& graph, std::string_view suffix) {
  std::vector<std::string> words;
  for (const ir::Node& node : graph.nodes) {
    if (words.size() == max_name_words) break;
    if (node.op == Op::Input || ir::is_constant(node.op) || ir::is_view(node.op)) continue;
    std::string word = node.origin.operation;
    std::erase_if(word, [](char c) { return c != '_' && (c < 'a' || c > 'z') && (c < '0' || c > '9'); });
    word.resize(std::min(word.size(), max_word_length));
    if (word.empty() || word.front() < 'a' || word == "operator") word = ir::info(node.op).name;
    if (std::ranges::find(words, word) == words.end()) words.push_back(word);
  }
  std::string name = words.empty() ? "copy_" : "";
  for (const std::string& word : words) name += word + '_';
  return name.append(suffix);
}

}  // namespace

KernelWriter::KernelWriter(const Problem& problem, std::string_view suffix, int workgroup_size) : problem_(problem) {
  launch_.kernel.name = kernel_name(problem.graph(), suffix);
  launch_.kernel.workgroup_size = workgroup_size;
  for (const ir::Node& node : problem.graph().nodes) {
    if (node.size() > max_narrow_size) index_type_ = DType::I64;
  }
}

Launch KernelWriter::finish(std::int64_t workgroups) {
  if (workgroups > std::numeric_limits<std::int32_t>::max()) {
    fail(Error::Kind::Unsupported, "{} needs {} workgroups, more than one launch can have", launch_.kernel.name,
         workgroups);
  }
  builder_.finish();
  launch_.workgroups = workgroups;
  return std::move(launch_);
}

kir::Memory KernelWriter::parameter(Argument argument, Role role, const kir::Parameter& description) {
  const auto [at, is_new] = parameters_.try_emplace({argument.kind, argument.value, role});
  if (is_new) {
    at->second = builder_.add_parameter(description);
    launch_.arguments.push_back(argument);
  }
  return at->second;
}

kir::Memory KernelWriter::buffer(ir::NodeId input_or_output) {
  const ir::Node& node = problem_.graph()[input_or_output];
  return parameter({Argument::Kind::Buffer, input_or_output}, {},
                   {.is_buffer = true, .dtype = node.dtype, .written = node.op != Op::Input, .size = node.size()});
}

kir::Memory KernelWriter::flag(ir::NodeId gather) {
  return parameter({Argument::Kind::Flag, gather}, {},
                   {.is_buffer = true, .dtype = DType::U32, .written = true, .is_flag = true, .size = 1});
}

kir::Memory KernelWriter::scratch(int number, DType dtype, std::int64_t size, bool written) {
  return parameter({Argument::Kind::Scratch, number}, {},
                   {.is_buffer = true, .dtype = dtype, .written = written, .size = size});
}

Value KernelWriter::number(ir::NodeId id) {
  return builder_.argument(parameter({Argument::Kind::Number, id}, {}, {.dtype = problem_.graph()[id].dtype}));
}

Value KernelWriter::size(std::int64_t value, Role role) {
  const bool slides = problem_.sizes == Sizes::Sliding && role == Role::Offset;
  if ((problem_.is_exact() && !slides) || std::ssize(launch_.arguments) >= max_parameters_with_sizes)
    return integer(value);
  const auto bits = static_cast<std::int64_t>(ir::from_integer(value, index_type_));
  return builder_.argument(parameter({Argument::Kind::Size, bits}, role, {.dtype = index_type_}));
}

Value KernelWriter::own_size(std::int64_t value) {
  if (problem_.is_exact() || std::ssize(launch_.arguments) >= max_parameters_with_sizes) return integer(value);
  launch_.arguments.push_back({Argument::Kind::Size, value});
  return builder_.argument(builder_.add_parameter({.dtype = index_type_}));
}

int KernelWriter::tile_map(kir::TileMap map, const std::vector<std::int64_t>& sizes) {
  kir::Kernel& kernel = launch_.kernel;
  map.sizes = static_cast<int>(kernel.parameters.size());
  kernel.tile_maps.push_back(map);
  for (const std::int64_t value : sizes) {
    launch_.arguments.push_back({Argument::Kind::Size, value});
    builder_.add_parameter({.dtype = DType::I64});
  }
  return static_cast<int>(kernel.tile_maps.size()) - 1;
}

ir::Index KernelWriter::bind(std::int64_t extent, Lanes kind, Binding binding) {
  const ir::Index index = indices_.variable(extent, kind);
  for (const ir::Term& term : indices_.sum(index).terms) variables_[term.atom] = binding;
  return index;
}

ir::Index KernelWriter::variable(Value value, std::int64_t extent) {
  const int count = builder_.type(value).lanes;
  return bind(extent, count == 1 ? Lanes::Uniform : Lanes::Arbitrary, {value, count});
}

ir::Index KernelWriter::aligned_run(Value vector, int lanes, std::int64_t extent) {
  if (lanes == 1) return variable(vector, extent);
  const auto [lane, is_new] = lane_numbers_.try_emplace(lanes);
  if (is_new) lane->second = bind(lanes, Lanes::Consecutive, {{}, lanes});
  return indices_.multiply_add(variable(vector, extent / lanes), lanes, lane->second);
}

ir::Index KernelWriter::run(Value first, int lanes, std::int64_t extent) {
  if (lanes == 1) return variable(first, extent);
  // An extent of 1 would make the index a uniform 0, and lose its lanes.
  return bind(std::max<std::int64_t>(extent, 2), Lanes::Consecutive, {first, lanes});
}

Mask KernelWriter::run_mask(Value first, int lanes, Value end, Value active, bool may_be_negative) {
  kir::Builder& b = builder_;
  const Value any = b.both(active, b.less(first, end));
  if (lanes == 1) return {any};
  const Value each = b.add(first, b.ramp(index_type_, lanes));
  const DType bits = index_type_ == DType::I32 ? DType::U32 : DType::U64;
  return {any, b.both(active, may_be_negative ? b.less(b.cast(each, bits), b.cast(end, bits)) : b.less(each, end))};
}

int KernelWriter::lanes(ir::Index index) const {
  for (const ir::Term& term : indices_.sum(index).terms) {
    const ir::Atom& atom = indices_.atom(term);
    if (atom.lanes == Lanes::Uniform) continue;
    return atom.kind == ir::Atom::Kind::Variable ? variables_.at(term.atom).lanes : lanes(atom.of);
  }
  return 1;
}

// Adds the uniform terms first, so that they are computed once and not in every lane.
Value KernelWriter::sum_of(ir::Index index, bool first_lane_only) {
  const ir::Sum& sum = indices_.sum(index);
  Value total;
  const auto add = [&](Value part) { total = total ? builder_.add(total, part) : part; };
  for (const bool uniform : {true, false}) {
    for (const ir::Term& term : sum.terms) {
      if ((indices_.atom(term).lanes == Lanes::Uniform) != uniform) continue;
      const Value part = atom_value(term, first_lane_only);
      if (part) add(term.coefficient == 1 ? part : builder_.mul(part, size(term.coefficient, Role::Stride)));
    }
    if (uniform && sum.constant != 0) add(size(sum.constant, Role::Offset));
  }
  return total ? total : integer(0);
}

// Absent where it is zero.
Value KernelWriter::atom_value(const ir::Term& term, bool first_lane_only) {
  const ir::Atom& atom = indices_.atom(term);
  if (atom.kind != ir::Atom::Kind::Variable) {
    Value& known = derived_[term.atom];
    if (!known || !builder_.is_visible(known)) known = derived_atom_value(atom);
    return known;
  }
  const Binding& binding = variables_.at(term.atom);
  if (atom.lanes != Lanes::Consecutive || first_lane_only) return binding.value;
  const Value ramp = builder_.ramp(index_type_, binding.lanes);
  return binding.value ? builder_.add(binding.value, ramp) : ramp;
}

Value KernelWriter::derived_atom_value(const ir::Atom& atom) {
  Value result = value(atom.of);
  if (atom.kind == ir::Atom::Kind::Clamp) {
    if (indices_.lowest(atom.of) < 0) result = builder_.apply(Op::Max, {result, integer(0)});
    if (indices_.highest(atom.of) < atom.extent) return result;
    return builder_.apply(Op::Min, {result, size(atom.extent - 1, Role::Extent)});
  }
  if (atom.divisor != 1) result = builder_.quotient(result, size(atom.divisor, Role::Divisor));
  return atom.modulus == 0 ? result : builder_.remainder(result, size(atom.modulus, Role::Divisor));
}

int KernelWriter::alignment(ir::Index index) const {
  const int count = lanes(index);
  if (std::ranges::find(aligned_, index) != aligned_.end()) return count;
  std::int64_t common = std::gcd<std::int64_t>(count, indices_.sum(index).constant);
  for (const ir::Term& term : indices_.sum(index).terms) {
    const bool is_lane_number = indices_.atom(term).lanes == Lanes::Consecutive && !variables_.at(term.atom).value;
    if (!is_lane_number) common = std::gcd(common, term.coefficient);
  }
  return common == count || problem_.is_exact() ? static_cast<int>(common) : 1;
}

int KernelWriter::widest_lanes(ir::NodeId input_or_output) const {
  constexpr int most = 8;
  return std::min(most, problem_.target.vector_bytes / ir::size_of(problem_.graph()[input_or_output].dtype));
}

Value KernelWriter::load(kir::Memory memory, const Position& at) {
  switch (indices_.lanes(at.index)) {
    case Lanes::Uniform: return builder_.load(memory, value(at.index), 1, 1, at.mask.any);
    case Lanes::Consecutive:
      return builder_.load(memory, first_lane(at.index), lanes(at.index), alignment(at.index), at.mask.finest());
    default: return builder_.load(memory, value(at.index), lanes(at.index), 1, at.mask.finest());
  }
}

void KernelWriter::store(kir::Memory memory, const Position& at, Value stored) {
  stored = builder_.splat(stored, lanes(at.index));
  if (indices_.lanes(at.index) == Lanes::Consecutive) {
    builder_.store(memory, first_lane(at.index), stored, alignment(at.index), at.mask.finest());
  } else {
    builder_.store(memory, value(at.index), stored, 1, lanes(at.index) == 1 ? at.mask.any : at.mask.finest());
  }
}

}  // namespace ingot::codegen
