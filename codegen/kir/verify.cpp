#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "codegen/kir/matrices.hpp"
#include "codegen/kir/print.hpp"
#include "ir/fail.hpp"
#include "ir/scalar.hpp"
#include "ir/types.hpp"

namespace ingot::kir {
namespace {

using ir::Op;

constexpr Type i32{DType::I32};
constexpr Type boolean{DType::Bool};

bool is_index(DType dtype) { return dtype == DType::I32 || dtype == DType::I64; }

bool is_scalar_index(Type type) { return is_index(type.dtype) && type == Type{type.dtype}; }
bool is_sum(Type type) {
  return type.fragment == Fragment::Sum &&
         (type.dtype == DType::F32 || type.dtype == DType::F64 || type.dtype == DType::I32);
}

bool is_identifier(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, [&](char c) {
    return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  });
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), states_(kernel.types.size()) {}

  void check_kernel() {
    require(is_identifier(kernel_.name), "the name is no C identifier");
    require(kernel_.workgroup_size > 0 && kernel_.cluster_size > 0, "a workgroup or a cluster is empty");
    require(kernel_.resident_workgroups >= 0, "the count of resident workgroups is negative");
    for (const WorkgroupArray& array : kernel_.workgroup_arrays) require(array.size > 0, "a workgroup array is empty");
    require(kernel_.body.arguments.empty() && kernel_.body.yields.empty(), "the body takes or yields values");
    check_block(kernel_.body);
  }

 private:
  enum class State : std::uint8_t { Undefined, Visible, OutOfScope };

  void require(bool holds, const char* complaint) const {
    if (holds) return;
    fail(Error::Kind::Internal, "internal error: kernel {} is malformed: {}{}", kernel_.name, complaint,
         at_ == nullptr ? "" : fmt::format(", in `{}`", to_string(kernel_, *at_)));
  }

  State& state(Value value) {
    require(value && std::cmp_less(value.id, states_.size()), "a value does not exist");
    return states_[static_cast<std::size_t>(value.id)];
  }

  void define(std::span<const Value> values) {
    for (const Value value : values) {
      require(std::exchange(state(value), State::Visible) == State::Undefined, "a value is defined twice");
      const auto lanes = static_cast<unsigned>(kernel_.type(value).lanes);
      require(std::has_single_bit(lanes) || is_warpgroup_width(2 * static_cast<int>(lanes)),
              "the lanes are no power of two");
    }
  }

  void use(std::span<const Value> values) {
    for (const Value value : values) require(state(value) == State::Visible, "a value is not visible here");
  }

  void hide(std::span<const Value> values) {
    for (const Value value : values) state(value) = State::OutOfScope;
  }

  void check_block(const Block& block) {
    const Instruction* owner = at_;
    define(block.arguments);
    for (const Instruction& instruction : block.instructions) {
      at_ = &instruction;
      use(instruction.operands);
      for (const Block& nested : instruction.blocks) check_block(nested);
      define(instruction.results);
      check_instruction();
    }
    at_ = owner;
    use(block.yields);
    hide(block.arguments);
    for (const Instruction& instruction : block.instructions) hide(instruction.results);
  }

  Type operand(std::size_t position) const { return kernel_.type(at_->operands[position]); }
  Type result() const { return kernel_.type(at_->results[0]); }

  void expect(std::size_t operands, std::size_t results, std::size_t blocks = 0) const {
    require(at_->operands.size() == operands, "the count of operands is wrong");
    require(at_->results.size() == results, "the count of results is wrong");
    require(at_->blocks.size() == blocks, "the count of blocks is wrong");
  }

  bool same_types(std::span<const Value> a, std::span<const Value> b) const {
    return std::ranges::equal(a, b, [&](Value x, Value y) { return kernel_.type(x) == kernel_.type(y); });
  }

  void check_instruction() const {
    check_fragment_uses();
    switch (at_->code) {
      case Code::Constant: return check_constant();
      case Code::Argument: return check_argument();
      case Code::ThreadId:
      case Code::WorkgroupId: expect(0, 1); return require(result() == i32, "an id is not an i32");
      case Code::Scalar: return check_scalar();
      case Code::Splat:
        expect(1, 1);
        return require(operand(0) == Type{result().dtype}, "the operand is no scalar of the result's type");
      case Code::Ramp: expect(0, 1); return require(ir::is_integer(result().dtype), "a ramp is not of integers");
      case Code::Extract: return check_extract();
      case Code::Pack: return check_pack();
      case Code::Load: expect(at_->operands.size() > 1 ? 2 : 1, 1); return check_access(result(), 0, 1);
      case Code::Store: return check_store();
      case Code::AtomicAdd: return check_atomic_add();
      case Code::Prefetch: expect(1, 0); return check_prefetch();
      case Code::Ticks: expect(0, 1); return require(result() == Type{DType::I64}, "ticks are not an i64");
      case Code::WordProducts: return check_word_products();
      case Code::ShuffleXor:
        expect(1, 1);
        require(std::cmp_less(at_->immediate, kernel_.workgroup_size), "the distance leaves the workgroup");
        return require(operand(0) == result(), "a shuffle changes the type");
      case Code::Barrier:
      case Code::ClusterBarrier: return expect(0, 0);
      case Code::ClusterLoad: return check_cluster_load();
      case Code::FragmentLoad: return check_fragment_load();
      case Code::FragmentMultiply: return check_fragment_multiply();
      case Code::FragmentStore: return check_fragment_store();
      case Code::CopyAsync: return check_copy();
      case Code::CopyCommit:
      case Code::CopyWait: return expect(0, 0);
      case Code::If: return check_if();
      case Code::For: return check_for();
      case Code::SignalInit:
      case Code::SignalCopies: return check_signal(1);
      case Code::SignalArrive: return check_signal(at_->operands.size() > 1 ? 2 : 1);
      case Code::SignalExpect:
      case Code::SignalWait: return check_signal(2);
      case Code::TileLoad: return check_tile_load();
      case Code::TileFence:
      case Code::SetRegisters: return expect(0, 0);
      case Code::SubgroupAny:
        expect(1, 1);
        return require(operand(0) == Type{} && result() == Type{}, "a vote is not on a scalar Bool");
      case Code::WarpgroupMultiply: return check_warpgroup_multiply();
      case Code::WarpgroupWait: return require(same_types(at_->operands, at_->results), "a wait changes a type");
    }
  }

  void check_constant() const {
    expect(0, 1);
    require(result().lanes == 1, "a constant is a vector");
    const int width = result().dtype == DType::Bool ? 1 : 8 * ir::size_of(result().dtype);
    require(std::cmp_less_equal(std::bit_width(at_->immediate), width), "a constant has more bits than its type");
  }

  void check_argument() const {
    expect(0, 1);
    require(at_->immediate < kernel_.parameters.size(), "the parameter does not exist");
    const Parameter& parameter = kernel_.parameters[at_->immediate];
    require(!parameter.is_buffer && result() == Type{parameter.dtype}, "the parameter is no scalar of this type");
  }

  void check_scalar() const {
    const Op op = at_->op;
    require(ir::is_scalar(op), "the operation is not a scalar one");
    const auto arity = static_cast<std::size_t>(ir::info(op).arity);
    expect(arity, 1);
    const Type type{operand(arity - 1).dtype, result().lanes};
    const Type condition{DType::Bool, type.lanes};
    for (std::size_t i = 0; i < arity; ++i) {
      require(operand(i) == (op == Op::Select && i == 0 ? condition : type), "an operand has the wrong type or lanes");
    }
    require(ir::is_defined_on(op, type.dtype), "the operation does not take this type");
    if (op == Op::Bitcast) {
      require(ir::size_of(type.dtype) == ir::size_of(result().dtype), "a bitcast changes the size");
      require(type != condition && result() != condition, "a bitcast involves bool");
    } else if (op != Op::Cast) {
      require(result() == (ir::is_comparison(op) ? condition : type), "the result has the wrong type");
    }
  }

  void check_extract() const {
    expect(1, 1);
    require(operand(0).dtype == result().dtype, "the result has the wrong type");
    require(std::cmp_less_equal(at_->immediate, operand(0).lanes - result().lanes), "the lanes are out of range");
    require(at_->immediate % static_cast<unsigned>(result().lanes) == 0, "the first lane is no multiple of the count");
  }

  void check_pack() const {
    expect(at_->results.empty() ? 0 : static_cast<std::size_t>(result().lanes), 1);
    for (const Value lane : at_->operands) {
      require(kernel_.type(lane) == Type{result().dtype}, "an operand is no scalar of the result's type");
    }
  }

  bool exists(Memory memory) const {
    const auto number = static_cast<std::size_t>(memory.index);
    if (memory.space == Memory::Space::Workgroup) return number < kernel_.workgroup_arrays.size();
    return number < kernel_.parameters.size() && kernel_.parameters[number].is_buffer;
  }

  void check_memory(Memory memory, Memory::Space space, DType dtype) const {
    require(exists(memory), "the memory does not exist");
    require(memory.space == space, "the memory is of the wrong kind");
    require(kernel_.dtype(memory) == dtype, "the memory holds another type");
  }

  /// `index` and `mask` are positions among the operands. The mask's may be past their end.
  void check_access(Type data, std::size_t index, std::size_t mask) const {
    check_memory(at_->memory, at_->memory.space, data.dtype);
    const auto fits = [&](Type type) { return type.lanes == 1 || type.lanes == data.lanes; };
    require(is_index(operand(index).dtype) && fits(operand(index)), "the index has the wrong type or lanes");
    require(std::has_single_bit(at_->immediate) && std::cmp_less_equal(at_->immediate, data.lanes),
            "the alignment is no power of two up to the lanes");
    if (mask >= at_->operands.size()) return;
    require(operand(mask).dtype == DType::Bool && fits(operand(mask)), "the mask has the wrong type or lanes");
  }

  void check_store() const {
    expect(at_->operands.size() > 2 ? 3 : 2, 0);
    check_access(operand(0), 1, 2);
    if (at_->memory.space != Memory::Space::Global) return;
    const Parameter& parameter = kernel_.parameters[static_cast<std::size_t>(at_->memory.index)];
    require(parameter.written || parameter.is_flag, "the parameter is not marked as written");
  }

  void check_atomic_add() const {
    check_store();
    const DType dtype = operand(0).dtype;
    require(at_->memory.space == Memory::Space::Global ? ir::size_of(dtype) >= 4
                                                       : dtype == DType::I32 || dtype == DType::U32,
            "this memory has no atomic addition of this type");
  }

  void check_prefetch() const {
    const auto number = static_cast<std::size_t>(at_->memory.index);
    require(at_->memory.space == Memory::Space::Global && number < kernel_.parameters.size(),
            "the memory is no buffer");
    check_access({kernel_.dtype(at_->memory)}, 0, 1);
  }

  void check_cluster_load() const {
    expect(2, 1);
    require(kernel_.cluster_size > 1, "the kernel has no clusters");
    require(at_->memory.space == Memory::Space::Workgroup, "the memory is not a workgroup's");
    require(operand(1) == i32, "the rank is not an i32");
    check_access(result(), 0, 2);
  }

  void check_word_products() const {
    expect(3, 1);
    const Type words{DType::U32, result().lanes};
    require(operand(0) == words && operand(1) == words, "the words are no U32 for each lane");
    require(at_->immediate == 2 || (at_->immediate == 4 && result().dtype == DType::I32), "a word has no such parts");
    require(operand(2) == result() && (result().dtype == DType::F32 || result().dtype == DType::I32),
            "the sum is not of F32 or I32");
  }

  void check_fragment_uses() const {
    const Code code = at_->code;
    if (code == Code::If || code == Code::For || (code >= Code::FragmentLoad && code <= Code::FragmentStore)) return;
    const auto is_fragment = [&](Value value) { return kernel_.type(value).fragment != Fragment::None; };
    require(std::ranges::none_of(at_->operands, is_fragment), "the instruction takes no fragment");
    require(std::ranges::none_of(at_->results, is_fragment) || (code == Code::Splat && is_sum(result())),
            "the instruction gives no such fragment");
  }

  /// The pitch follows the operand number `index`.
  void check_matrix_access(Type fragment, std::size_t index) const {
    const bool is_widened =
        fragment.dtype == DType::F64 && exists(at_->memory) && kernel_.dtype(at_->memory) == DType::F32;
    check_memory(at_->memory, Memory::Space::Workgroup, is_widened ? DType::F32 : fragment.dtype);
    require(is_scalar_index(operand(index)) && is_scalar_index(operand(index + 1)),
            "the index or the pitch is no scalar index");
  }

  void check_fragment_load() const {
    expect(2, 1);
    require(result().fragment == Fragment::Left || result().fragment == Fragment::Right, "the result is no factor");
    const DType dtype = result().dtype;
    require((ir::is_float(dtype) && !ir::is_fp8(dtype)) || dtype == DType::I8, "no matrix unit takes this type");
    require(dtype != DType::I8 || (result().fragment == Fragment::Left) == (at_->immediate == 0),
            "a factor of bytes does not run along the depth");
    check_matrix_access(result(), 0);
  }

  void check_fragment_multiply() const {
    expect(3, 1);
    require(operand(0).fragment == Fragment::Left && operand(1).fragment == Fragment::Right &&
                operand(0).dtype == operand(1).dtype,
            "the factors are not a left and a right one of one type");
    require(is_sum(operand(2)) && operand(2) == result() && result().dtype == sum_type(operand(0).dtype),
            "the last operand or the result is no sum");
  }

  void check_fragment_store() const {
    expect(3, 0);
    require(is_sum(operand(0)), "the value is no sum");
    check_matrix_access(operand(0), 1);
  }

  void check_copy() const {
    expect(at_->operands.size() > 2 ? 3 : 2, 0);
    require(exists(at_->memory), "the memory does not exist");
    const DType dtype = kernel_.dtype(at_->memory);
    check_memory(at_->memory, Memory::Space::Workgroup, dtype);
    check_memory(at_->second, Memory::Space::Global, dtype);
    const std::uint64_t bytes = at_->immediate * static_cast<unsigned>(ir::size_of(dtype));
    require(bytes == 4 || bytes == 8 || bytes == 16, "the copy is not of 4, 8 or 16 bytes");
    require(is_scalar_index(operand(0)) && is_scalar_index(operand(1)), "an index has the wrong type or lanes");
    require(at_->operands.size() == 2 || operand(2) == boolean, "the mask has the wrong type or lanes");
  }

  void check_signal(std::size_t operands) const {
    expect(operands, 0);
    check_memory(at_->memory, Memory::Space::Workgroup, DType::U64);
    require(is_scalar_index(operand(0)) && (operands == 1 || operand(1) == i32), "an operand has the wrong type");
  }

  void check_tiles(Memory memory, DType dtype) const {
    check_memory(memory, Memory::Space::Workgroup, dtype);
    require(kernel_.workgroup_arrays[static_cast<std::size_t>(memory.index)].holds_tiles, "the array holds no tiles");
  }

  void check_tile_load() const {
    require(at_->immediate < kernel_.tile_maps.size(), "the tile map does not exist");
    const auto axes = static_cast<std::size_t>(kernel_.tile_maps[at_->immediate].window_axes);
    expect(axes == 0 ? 5 : 4 + 2 * axes, 0);
    const Memory buffer{Memory::Space::Global, kernel_.tile_maps[at_->immediate].buffer};
    require(exists(buffer), "the tile map's buffer does not exist");
    check_tiles(at_->memory, kernel_.dtype(buffer));
    check_memory(at_->second, Memory::Space::Workgroup, DType::U64);
    require(is_scalar_index(operand(0)) && is_scalar_index(operand(1)), "an index has the wrong type or lanes");
    for (std::size_t i = 2; i < at_->operands.size(); ++i) require(operand(i) == i32, "a coordinate is not an i32");
  }

  void check_warpgroup_multiply() const {
    expect(4, 1);
    require(exists(at_->memory), "the memory does not exist");
    const DType dtype = kernel_.dtype(at_->memory);
    const bool is_taken_unturned = dtype == DType::F32 || dtype == DType::I8 || ir::is_fp8(dtype);
    require(ir::is_half(dtype) || (is_taken_unturned && at_->immediate == 0), "no matrix unit takes such tiles");
    check_tiles(at_->memory, dtype);
    check_tiles(at_->second, dtype);
    require(operand(0) == result() && result().dtype == sum_type(dtype), "the first operand or the result is no sum");
    const bool has_left = is_scalar_index(operand(1)) || (ir::is_half(dtype) && operand(1) == Type{dtype, 32});
    require(has_left && is_scalar_index(operand(2)) && operand(3) == boolean, "an operand has the wrong type");
  }

  void check_if() const {
    expect(1, at_->results.size(), 2);
    require(operand(0) == boolean, "the condition is no scalar bool");
    for (const Block& side : at_->blocks) {
      require(side.arguments.empty(), "a branch takes arguments");
      require(same_types(side.yields, at_->results), "a branch yields other types than the results");
    }
  }

  void check_for() const {
    expect(3 + at_->results.size(), at_->results.size(), 1);
    const Block& body = at_->blocks[0];
    const Type counter = operand(0);
    require(is_index(counter.dtype) && counter.lanes == 1 && operand(1) == counter && operand(2) == counter,
            "the bounds and the step are not scalars of one index type");
    require(!body.arguments.empty() && kernel_.type(body.arguments[0]) == counter, "the counter has the wrong type");
    require(same_types(std::span(at_->operands).subspan(3), at_->results) &&
                same_types(std::span(body.arguments).subspan(1), at_->results) && same_types(body.yields, at_->results),
            "a carried value changes its type");
  }

  const Kernel& kernel_;
  std::vector<State> states_;
  const Instruction* at_ = nullptr;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).check_kernel(); }

}  // namespace ingot::kir
