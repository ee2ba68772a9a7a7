#include "codegen/cxx/emit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "codegen/cxx/access.hpp"
#include "codegen/cxx/dialect.hpp"
#include "codegen/cxx/scalar.hpp"
#include "codegen/cxx/warpgroups.hpp"
#include "codegen/passes/fp8.hpp"
#include "ir/types.hpp"

namespace ingot::codegen::cxx {
namespace {

using kir::Code;
using kir::Instruction;
using kir::Value;

constexpr int first_with_fp8 = 89;  // NVIDIA's capability

std::string name_of(Value value) { return fmt::format("v{}", value.id); }

std::string_view memory_type(DType dtype) { return ir::is_half(dtype) ? "u16" : register_type(dtype); }

std::string signature(const kir::Kernel& kernel, int occupancy, bool takes_turns) {
  std::string text = fmt::format(R"(extern "C" __global__ void __launch_bounds__({}{}))", kernel.workgroup_size,
                                 occupancy > 0 ? fmt::format(", {}", occupancy) : "");
  if (kernel.cluster_size > 1) text += fmt::format(" __cluster_dims__({}, 1, 1)", kernel.cluster_size);
  Expressions parameters = generate(static_cast<int>(kernel.parameters.size()), [&](int number) {
    const kir::Parameter& parameter = kernel.parameters[static_cast<std::size_t>(number)];
    if (!parameter.is_buffer) return fmt::format("u64 p{}", number);
    return fmt::format("{}{}* p{}", parameter.written ? "" : "const ", memory_type(parameter.dtype), number);
  });
  for (std::size_t i = 0; i < kernel.tile_maps.size(); ++i)
    parameters.push_back(fmt::format("const __grid_constant__ TileMap map{}", i));
  if (takes_turns) parameters.emplace_back("u32 turn");
  return fmt::format("{}\n{}({})", text, entry_name(kernel), join(parameters, ", "));
}

bool involves_workgroup(const Instruction& instruction) {
  if (instruction.code == Code::Barrier || instruction.code == Code::ClusterBarrier) return true;
  return instruction.memory.space == kir::Memory::Space::Workgroup ||
         std::ranges::any_of(instruction.blocks, [](const kir::Block& block) {
           return std::ranges::any_of(block.instructions, involves_workgroup);
         });
}

bool touches_buffers(const Instruction& instruction) {
  const Code code = instruction.code;
  if (code == Code::CopyAsync || code == Code::TileLoad) return true;
  if (code == Code::Load || code == Code::Store || code == Code::AtomicAdd)
    return instruction.memory.space == kir::Memory::Space::Global;
  return std::ranges::any_of(instruction.blocks, [](const kir::Block& block) {
    return std::ranges::any_of(block.instructions, touches_buffers);
  });
}

/// Adds the buffers that an instruction copies from. False if it accesses any in another way.
bool only_copies(const Instruction& instruction, std::vector<int>& buffers) {
  if (instruction.code == Code::CopyAsync) buffers.push_back(instruction.second.index);
  if (instruction.blocks.empty()) return instruction.code == Code::CopyAsync || !touches_buffers(instruction);
  return std::ranges::all_of(instruction.blocks, [&](const kir::Block& block) {
    return std::ranges::all_of(block.instructions, [&](const Instruction& each) { return only_copies(each, buffers); });
  });
}

/// The cluster barrier, if any, that only keeps the workgroups from ending. Its wait can be the kernel's last act.
const Instruction* find_farewell(const kir::Kernel& kernel) {
  const std::vector<Instruction>& body = kernel.body.instructions;
  const auto last = std::find_if(body.rbegin(), body.rend(), involves_workgroup);
  return kernel.cluster_size > 1 && last != body.rend() && last->code == Code::ClusterBarrier ? &*last : nullptr;
}

class Emitter {
 public:
  explicit Emitter(const kir::Kernel& kernel)
      : kernel_(kernel), farewell_(find_farewell(kernel)), values_(kernel.types.size()) {}

  std::string function(const ir::Target& target, const Dialect& dialect) {
    const bool takes_turns = waits_for_predecessor(target);
    const std::vector<Instruction>& body = kernel_.body.instructions;
    auto rest = std::ranges::find_if(body, touches_buffers);
    out_.block(signature(kernel_, dialect.occupancy, takes_turns), [&] {
      declare_arrays(target);
      for (const Instruction& instruction : std::span(body.begin(), rest)) print(instruction);
      if (takes_turns && !early_buffers(kernel_).empty()) {
        out_.line("if (!is_early(turn)) take_turn(turn);");
        print(*rest++);
        out_.line("if (is_early(turn)) take_turn(turn);");
      } else if (takes_turns) {
        out_.line("take_turn(turn);");
      }
      for (const Instruction& instruction : std::span(rest, body.end())) print(instruction);
      if (farewell_ != nullptr) out_.line("cluster_wait();");
      if (takes_turns) out_.line("end_turn(turn);");
    });
    return out_.str();
  }

 private:
  Registers& at(Value value) { return values_[static_cast<std::size_t>(value.id)]; }

  void declare_arrays(const ir::Target& target) {
    const bool is_dynamic = !is_amd(target) && dynamic_workgroup_bytes(kernel_) > 0;
    if (is_dynamic) out_.line(fmt::format("extern __shared__ __align__({}) u8 arrays[];", kir::tile_alignment));
    const std::vector<std::int64_t> offsets = kir::workgroup_offsets(kernel_);
    for (int number = 0; const kir::WorkgroupArray& array : kernel_.workgroup_arrays) {
      const std::string name = codegen::name_of({kir::Memory::Space::Workgroup, number});
      if (is_dynamic) {
        out_.line(fmt::format("const u32 {} = shared_address(arrays) + {};", name, offsets[number]));
      } else {
        out_.line(fmt::format("__shared__ __align__({}) {} {}_array[{}];", target.vector_bytes,
                              memory_type(array.dtype), name, array.size));
        out_.line(fmt::format("const u32 {0} = shared_address({0}_array);", name));
      }
      ++number;
    }
  }

  /// The block's yields go to the variables of `results`.
  void print(const kir::Block& block, std::span<const Value> results) {
    for (const Instruction& instruction : block.instructions) print(instruction);
    for (std::size_t i = 0; i < results.size(); ++i) out_.assign(at(results[i]), at(block.yields[i]).names);
  }

  void print(const Instruction& instruction) {
    if (instruction.code >= Code::SignalInit && instruction.code <= Code::SetRegisters)
      return print_for_warpgroups(instruction);
    switch (instruction.code) {
      case Code::If: return print_if(instruction);
      case Code::For: return print_for(instruction);
      case Code::Prefetch:
        return out_.line(fmt::format("prefetch({} + {});", codegen::name_of(instruction.memory),
                                     at(instruction.operands[0]).number(0)));
      case Code::Barrier: return out_.line("__syncthreads();");
      case Code::ClusterBarrier: return print_cluster_barrier(instruction);
      case Code::Store: {
        const Value data = instruction.operands[0];
        return store(out_, access(instruction, data, std::span(instruction.operands).subspan(1)), at(data));
      }
      case Code::AtomicAdd: {
        const Value data = instruction.operands[0];
        return atomic_add(out_, access(instruction, data, std::span(instruction.operands).subspan(1)), at(data));
      }
      case Code::FragmentStore: {
        const Value sum = instruction.operands[0];
        return store_fragment(out_, matrix_access(instruction, sum, std::span(instruction.operands).last(2)), at(sum));
      }
      case Code::CopyAsync: return print_copy(instruction);
      case Code::CopyCommit: return out_.line("copy_commit();");
      case Code::CopyWait: return out_.line(fmt::format("copy_wait(Constant<{}>());", instruction.immediate));
      default: at(instruction.results[0]) = evaluate(instruction, instruction.results[0]);
    }
  }

  std::vector<Registers> operands_of(const Instruction& instruction) {
    std::vector<Registers> operands;
    operands.reserve(instruction.operands.size());
    for (const Value operand : instruction.operands) operands.push_back(at(operand));
    return operands;
  }

  void print_for_warpgroups(const Instruction& instruction) {
    declare(instruction.results);
    Expressions sums;
    for (std::size_t i = 0; const Value result : instruction.results) {
      out_.assign(at(result), at(instruction.operands[i++]).names);
      sums.insert(sums.end(), at(result).names.begin(), at(result).names.end());
    }
    out_.line(warpgroup_statement(kernel_, instruction, operands_of(instruction), sums));
  }

  void print_cluster_barrier(const Instruction& barrier) {
    if (kernel_.cluster_size == 1) return out_.line("__syncthreads();");
    out_.line("cluster_arrive();");
    if (&barrier != farewell_) out_.line("cluster_wait();");
  }

  Access access(const Instruction& instruction, Value data, std::span<const Value> operands) {
    Access result{instruction.memory, kernel_.type(data), static_cast<int>(instruction.immediate), at(operands[0])};
    if (operands.size() > 1) (instruction.code == Code::ClusterLoad ? result.rank : result.mask) = at(operands[1]);
    return result;
  }

  MatrixAccess matrix_access(const Instruction& instruction, Value fragment, std::span<const Value> operands) {
    Access first = access(instruction, fragment, operands.first(1));
    first.type.dtype = kernel_.dtype(instruction.memory);
    return {first, at(operands[1]), kernel_.type(fragment).dtype == DType::F64};
  }

  void print_copy(const Instruction& copy) {
    const kir::Type type{kernel_.dtype(copy.memory), static_cast<int>(copy.immediate)};
    Access from{copy.second, type, type.lanes, at(copy.operands[1])};
    if (copy.operands.size() > 2) from.mask = at(copy.operands[2]);
    copy_async(out_, {copy.memory, type, type.lanes, at(copy.operands[0])}, from);
  }

  Registers evaluate(const Instruction& instruction, Value result) {
    const std::string name = name_of(result);
    const kir::Type type = kernel_.type(result);
    const std::uint64_t immediate = instruction.immediate;
    const std::vector<Registers> operands = operands_of(instruction);
    const auto define = [&](const Expressions& expressions) { return out_.define(name, type, expressions); };
    switch (instruction.code) {
      case Code::Constant: return {type, {literal(type.dtype, immediate)}};
      case Code::Argument: return define(from_bits(type, [&](int) { return fmt::format("p{}", immediate); }));
      case Code::ThreadId: return define({"u32(threadIdx.x)"});
      case Code::WorkgroupId: return define({"u32(blockIdx.x)"});
      case Code::Scalar: return define(scalar(instruction, type, operands));
      case Code::Splat:
        if (type.fragment != kir::Fragment::None) return define({fmt::format("{}()", register_type(type))});
        return pack(name, type, std::vector(static_cast<std::size_t>(type.lanes), operands[0]));
      case Code::Pack: return pack(name, type, operands);
      case Code::Ramp:
        return {type, generate(type.lanes, [&](int lane) { return literal(type.dtype, static_cast<ir::Bits>(lane)); })};
      case Code::Extract: return extract(name, type, operands[0], static_cast<int>(immediate));
      case Code::ShuffleXor:
        if (immediate == 0) return define({fmt::format("uniform({})", operands[0][0])});
        return define(generate(register_count(type),
                               [&](int i) { return fmt::format("shuffle_xor({}, {})", operands[0][i], immediate); }));
      case Code::FragmentLoad:
        return define({load_fragment(matrix_access(instruction, result, instruction.operands), immediate != 0)});
      case Code::FragmentMultiply:
        return define({fmt::format("multiply_{}({}, {}, {})", ir::name(operands[0].type.dtype), operands[0][0],
                                   operands[1][0], operands[2][0])});
      default: return load(out_, name, access(instruction, result, instruction.operands));
    }
  }

  // Left to itself, NVIDIA's compiler takes two instructions for `a & constant ^ constant`.
  Expressions scalar(const Instruction& instruction, kir::Type type, const std::vector<Registers>& operands) {
    const bool has_constant = type.dtype == DType::U32 && operands.back().type == type && operands.back().known(0);
    if (has_constant && instruction.op == ir::Op::And) maskings_.emplace(instruction.results[0].id, operands);
    const auto masking = maskings_.find(instruction.operands[0].id);
    if (!has_constant || instruction.op != ir::Op::Xor || masking == maskings_.end())
      return scalar_operation(instruction.op, instruction.approximate, type, operands);
    return generate(type.lanes, [&](int i) {
      return fmt::format("and_xor({}, {}, {})", masking->second[0][i], masking->second[1][i], operands[1][i]);
    });
  }

  // Moving lanes about takes no statement, except within the register of a half type.
  Registers pack(const std::string& name, kir::Type type, const std::vector<Registers>& scalars) {
    const auto scalar = [&](int lane) { return scalars[static_cast<std::size_t>(lane)][0]; };
    if (ir::is_half(type.dtype)) return out_.define(name, type, from_bits(type, scalar));
    return {type, generate(type.lanes, scalar)};
  }

  Registers extract(const std::string& name, kir::Type type, const Registers& vector, int first_lane) {
    const bool half = ir::is_half(type.dtype);
    if (half && type.lanes == 1) return out_.define(name, type, {vector.bits(first_lane)});
    return {type,
            generate(register_count(type), [&](int i) { return vector[(half ? first_lane / 2 : first_lane) + i]; })};
  }

  void declare(std::span<const Value> results) {
    for (const Value result : results) at(result) = out_.declare(name_of(result), kernel_.type(result));
  }

  void print_if(const Instruction& branch) {
    declare(branch.results);
    out_.block(fmt::format("if ({})", at(branch.operands[0])[0]), [&] { print(branch.blocks[0], branch.results); });
    if (branch.blocks[1].instructions.empty() && branch.results.empty()) return;
    out_.block("else", [&] { print(branch.blocks[1], branch.results); });
  }

  // The body works on copies of the carried values, so that assigning one yield cannot change another.
  void print_for(const Instruction& loop) {
    const kir::Block& body = loop.blocks[0];
    declare(loop.results);
    for (std::size_t i = 0; i < loop.results.size(); ++i)
      out_.assign(at(loop.results[i]), at(loop.operands[3 + i]).names);
    const Registers counter{kernel_.type(body.arguments[0]), {name_of(body.arguments[0])}};
    at(body.arguments[0]) = counter;
    out_.line("#pragma unroll 1");
    const std::string head = fmt::format("for ({0} {1} = {2}; {3} < {4}; {1} += {5})",
                                         register_type(counter.type.dtype), counter[0], at(loop.operands[0])[0],
                                         counter.number(0), at(loop.operands[1]).number(0), at(loop.operands[2])[0]);
    out_.block(head, [&] {
      for (std::size_t i = 0; i < loop.results.size(); ++i) {
        const Value carried = body.arguments[1 + i];
        at(carried) = out_.snapshot(name_of(carried), at(loop.results[i]));
      }
      print(body, loop.results);
    });
  }

  const kir::Kernel& kernel_;
  const Instruction* farewell_;
  std::vector<Registers> values_;
  std::map<std::int32_t, std::vector<Registers>> maskings_;  // the operands of each And with a constant
  Writer out_;
};

}  // namespace

std::vector<int> early_buffers(const kir::Kernel& kernel) {
  const auto first = std::ranges::find_if(kernel.body.instructions, touches_buffers);
  std::vector<int> buffers;
  if (first == kernel.body.instructions.end() || !only_copies(*first, buffers)) return {};
  return buffers;
}

std::int64_t dynamic_workgroup_bytes(const kir::Kernel& kernel) {
  constexpr std::int64_t max_static_bytes = std::int64_t{48} * 1024;
  const std::int64_t bytes = kir::workgroup_offsets(kernel).back();
  const bool holds_tiles = std::ranges::any_of(kernel.workgroup_arrays, &kir::WorkgroupArray::holds_tiles);
  return bytes > max_static_bytes || holds_tiles ? bytes : 0;
}

std::string emit(const kir::Kernel& kernel, const ir::Target& target) {
  const Dialect dialect = is_amd(target) ? hip_dialect(kernel, target) : cuda_dialect(kernel, target);
  const bool converts_fp8 = !is_amd(target) && dialect.capability >= first_with_fp8;
  const std::string function = Emitter(converts_fp8 ? kernel : expand_fp8(kernel)).function(target, dialect);
  return prelude(function, dialect) + '\n' + function;
}

}  // namespace ingot::codegen::cxx
