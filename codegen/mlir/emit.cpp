#include "codegen/mlir/emit.hpp"

#include <algorithm>

#include "codegen/mlir/memory.hpp"
#include "codegen/mlir/scalar.hpp"
#include "codegen/mlir/words.hpp"
#include "ir/fail.hpp"

namespace ingot::codegen {
namespace mlir {
namespace {

using kir::Code;
using Operands = std::vector<Operand>;

class Emitter {
 public:
  Emitter(Printer& out, const kir::Kernel& kernel, const ir::Target& target)
      : out_(out),
        kernel_(kernel),
        memories_(out, kernel, target),
        values_(kernel.types.size()),
        single_lanes_(kernel.types.size()) {}

  void print_body() {
    print(kernel_.body);
    memories_.finish();
  }

 private:
  // A single lane is printed only where it is used as a scalar, since most only feed a Pack that is one shuffle.
  Operand operand(kir::Value value) {
    const kir::Instruction* extract = single_lanes_[value.id];
    return extract == nullptr ? values_[value.id] : out_.lane(operand(extract->operands[0]), extract->immediate);
  }

  Operands operands(const std::vector<kir::Value>& values) {
    Operands result;
    for (const kir::Value value : values) result.push_back(operand(value));
    return result;
  }

  Operands name(const std::vector<kir::Value>& values) {
    for (const kir::Value value : values) values_[value.id] = out_.fresh(kernel_.type(value));
    return operands(values);
  }

  /// "%1, %2 = ", or nothing.
  static std::string assignment(const Operands& results) { return results.empty() ? "" : names_of(results) + " = "; }

  void print(const kir::Block& block) {
    for (const kir::Instruction& instruction : block.instructions) print(instruction);
    const Operands yields = operands(block.yields);
    if (!yields.empty()) out_.line("scf.yield {} : {}", names_of(yields), types_of(yields));
  }

  void print(const kir::Instruction& instruction) {
    switch (instruction.code) {
      case Code::Store: return memories_.store(instruction, operands(instruction.operands));
      case Code::AtomicAdd: return memories_.atomic_add(instruction, operands(instruction.operands));
      case Code::Prefetch: return memories_.prefetch(instruction, operand(instruction.operands[0]));
      case Code::Barrier: return;
      case Code::If: return print_if(instruction);
      case Code::For: return print_for(instruction);
      default: break;
    }
    ensure(instruction.results.size() == 1, "a CPU kernel has an instruction that is only for GPUs");
    const kir::Value result = instruction.results[0];
    if (instruction.code == Code::Extract && kernel_.type(result).lanes == 1) {
      single_lanes_[result.id] = &instruction;
    } else {
      values_[result.id] = compute(instruction, kernel_.type(result));
      values_[result.id].offsets = find_offsets(instruction);
    }
  }

  Offsets find_offsets(const kir::Instruction& instruction) const {
    std::vector<const Offsets*> given;
    given.reserve(instruction.operands.size());
    for (const kir::Value value : instruction.operands) given.push_back(&values_[value.id].offsets);
    return offsets_of(kernel_, instruction, given);
  }

  Operand compute(const kir::Instruction& instruction, kir::Type type) {
    if (instruction.code == Code::Pack) return pack(instruction.operands, type);
    const Operands given = operands(instruction.operands);
    switch (instruction.code) {
      case Code::Constant: return out_.constant(type, instruction.immediate);
      case Code::Argument: return memories_.argument(instruction.immediate);
      case Code::ThreadId: return out_.constant(type, 0);
      case Code::WorkgroupId: return {"%workgroup", type};
      case Code::Scalar: return print_scalar(out_, instruction.op, given, type.dtype);
      case Code::Splat: return splat(given[0], type);
      case Code::Ramp: return out_.ramp(type);
      case Code::Extract: return out_.pick(given[0], static_cast<int>(instruction.immediate), type.lanes);
      case Code::Load: return memories_.load(instruction, given, type);
      case Code::Ticks: return out_.define(type, R"(llvm.call_intrinsic "llvm.readcyclecounter"() : () -> i64)");
      case Code::WordProducts:
        return print_word_products(out_, static_cast<int>(instruction.immediate), given[0], given[1], given[2]);
      default: fail(Error::Kind::Internal, "internal error: a CPU has no subgroups or clusters");
    }
  }

  Operand splat(const Operand& scalar, kir::Type type) {
    if (scalar.constant) return out_.constant(type, *scalar.constant);
    return out_.define(type, "vector.broadcast {} : {} to {}", scalar.name, spell(scalar.type), spell(type));
  }

  Operand pack(const std::vector<kir::Value>& scalars, kir::Type type) {
    std::vector<kir::Value> sources;
    std::vector<int> lanes;
    for (const kir::Value scalar : scalars) {
      const kir::Instruction* extract = single_lanes_[scalar.id];
      if (extract == nullptr || kernel_.type(extract->operands[0]) != type) break;
      const auto number = static_cast<int>(std::ranges::find(sources, extract->operands[0]) - sources.begin());
      if (number == std::ssize(sources)) sources.push_back(extract->operands[0]);
      lanes.push_back(number * type.lanes + static_cast<int>(extract->immediate));
    }
    if (lanes.size() < scalars.size() || sources.size() > 2) return out_.pack(operands(scalars));
    return out_.shuffle(operand(sources.front()), operand(sources.back()), lanes);
  }

  void print_if(const kir::Instruction& instruction) {
    const Operand condition = operand(instruction.operands[0]);
    const Operands results = name(instruction.results);
    out_.line("{}scf.if {} -> ({}) {{", assignment(results), condition.name, types_of(results));
    print(instruction.blocks[0]);
    out_.line("}} else {{");
    print(instruction.blocks[1]);
    out_.line("}}");
  }

  void print_for(const kir::Instruction& instruction) {
    const Operands given = operands(instruction.operands);
    const Operands arguments = name(instruction.blocks[0].arguments);
    const Operands results = name(instruction.results);
    std::string carried;
    for (std::size_t i = 1; i < arguments.size(); ++i) {
      carried += fmt::format("{}{} = {}", i == 1 ? " iter_args(" : ", ", arguments[i].name, given[i + 2].name);
    }
    if (!results.empty()) carried += fmt::format(") -> ({})", types_of(results));
    out_.line("{}scf.for {} = {} to {} step {}{} : {} {{", assignment(results), arguments[0].name, given[0].name,
              given[1].name, given[2].name, carried, spell(given[0].type));
    print(instruction.blocks[0]);
    out_.line("}}");
  }

  Printer& out_;
  const kir::Kernel& kernel_;
  Memories memories_;
  Operands values_;
  std::vector<const kir::Instruction*> single_lanes_;  // each value's Extract, if it is one of a single lane
};

}  // namespace
}  // namespace mlir

std::string mlir_symbol(const kir::Kernel& kernel) { return "ingot_" + kernel.name; }

std::string emit_mlir(const kir::Kernel& kernel, const ir::Target& target) {
  ensure(kernel.workgroup_size == 1, "a CPU's workgroup is one thread");
  mlir::Printer out;
  out.line("llvm.func @{}(%arguments: !llvm.ptr, %workgroup: i32, %memory: !llvm.ptr) attributes {{no_unwind{}}} {{",
           mlir_symbol(kernel), kernel.is_compute_bound ? R"(, passthrough = ["compute-bound"])" : "");
  mlir::Emitter(out, kernel, target).print_body();
  out.line("llvm.return");
  out.line("}}");
  return out.text();
}

}  // namespace ingot::codegen
