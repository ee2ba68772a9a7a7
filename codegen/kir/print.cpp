#include "codegen/kir/print.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <utility>

#include "ir/scalar.hpp"
#include "ir/types.hpp"

namespace ingot::kir {
namespace {

constexpr std::array code_names{"constant",
                                "argument",
                                "thread_id",
                                "workgroup_id",
                                "scalar",
                                "splat",
                                "ramp",
                                "extract",
                                "pack",
                                "load",
                                "store",
                                "atomic_add",
                                "prefetch",
                                "word_products",
                                "ticks",
                                "shuffle_xor",
                                "barrier",
                                "cluster_barrier",
                                "cluster_load",
                                "fragment_load",
                                "fragment_multiply",
                                "fragment_store",
                                "copy_async",
                                "copy_commit",
                                "copy_wait",
                                "signal_init",
                                "signal_arrive",
                                "signal_expect",
                                "signal_copies",
                                "signal_wait",
                                "tile_load",
                                "tile_fence",
                                "warpgroup_multiply",
                                "warpgroup_wait",
                                "subgroup_any",
                                "set_registers",
                                "if",
                                "for"};
static_assert(code_names.size() == static_cast<std::size_t>(Code::For) + 1);

constexpr std::array fragment_suffixes{"", " left", " right", " sum"};

bool exists(const Kernel& kernel, Value value) { return value && std::cmp_less(value.id, kernel.types.size()); }

std::string uses(const std::vector<Value>& values) {
  std::string text;
  for (const Value value : values) text += fmt::format("{}%{}", text.empty() ? "" : ", ", value.id);
  return text;
}

std::string definitions(const Kernel& kernel, const std::vector<Value>& values) {
  std::string text;
  for (const Value value : values) {
    text += fmt::format("{}%{}", text.empty() ? "" : ", ", value.id);
    if (!exists(kernel, value)) continue;
    const Type type = kernel.type(value);
    text += fmt::format(": {}", ir::name(type.dtype));
    if (type.lanes != 1) text += fmt::format("x{}", type.lanes);
    text += fragment_suffixes[static_cast<std::size_t>(type.fragment)];
  }
  return text;
}

std::string constant(ir::Bits bits, DType dtype) {
  if (ir::is_signed(dtype)) return fmt::format("{}", ir::to_integer(bits, dtype));
  if (!ir::is_float(dtype)) return fmt::format("{}", bits);
  const double value = ir::to_double(bits, dtype);
  if (std::isnan(value)) return fmt::format("nan({:#x})", bits);
  return dtype == DType::F64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

std::string operation(const Kernel& kernel, const Instruction& instruction) {
  const char* name = code_names[static_cast<std::size_t>(instruction.code)];
  const std::string operands = uses(instruction.operands);
  switch (instruction.code) {
    case Code::Constant: {
      const bool typed = !instruction.results.empty() && exists(kernel, instruction.results[0]);
      return constant(instruction.immediate, typed ? kernel.type(instruction.results[0]).dtype : DType::U64);
    }
    case Code::Argument: return fmt::format("{} p{}", name, instruction.immediate);
    case Code::Scalar:
      return fmt::format("{}{} {}", instruction.approximate ? "approximate " : "", ir::info(instruction.op).name,
                         operands);
    case Code::Extract:
    case Code::ShuffleXor: return fmt::format("{} {}, {}", name, operands, instruction.immediate);
    case Code::Load:
    case Code::Store:
    case Code::AtomicAdd:
    case Code::Prefetch:
    case Code::ClusterLoad:
      return fmt::format("{} {}{}, {}{}", name, instruction.memory.space == Memory::Space::Global ? 'p' : 'w',
                         instruction.memory.index, operands,
                         instruction.immediate == 1 ? "" : fmt::format(" align {}", instruction.immediate));
    case Code::FragmentLoad:
    case Code::FragmentStore:
      return fmt::format("{} w{}, {}{}", name, instruction.memory.index, operands,
                         instruction.immediate == 0 ? "" : " transposed");
    case Code::CopyAsync:
      return fmt::format("{} {} to w{} from p{}, {}", name, instruction.immediate, instruction.memory.index,
                         instruction.second.index, operands);
    case Code::CopyWait:
    case Code::SetRegisters: return fmt::format("{} {}", name, instruction.immediate);
    case Code::SignalInit:
      return fmt::format("{} w{}, {} arrivals {}", name, instruction.memory.index, operands, instruction.immediate);
    case Code::SignalArrive:
    case Code::SignalExpect:
    case Code::SignalCopies:
    case Code::SignalWait: return fmt::format("{} w{}, {}", name, instruction.memory.index, operands);
    case Code::TileLoad:
      return fmt::format("{} m{} to w{} signal w{}, {}", name, instruction.immediate, instruction.memory.index,
                         instruction.second.index, operands);
    case Code::WarpgroupMultiply:
      return fmt::format("{} w{} by w{} form {}, {}", name, instruction.memory.index, instruction.second.index,
                         instruction.immediate, operands);
    case Code::WordProducts: return fmt::format("{} {} of {}", name, instruction.immediate, operands);
    case Code::WarpgroupWait: return fmt::format("{} pending {} {}", name, instruction.immediate, operands);
    default: return operands.empty() ? name : fmt::format("{} {}", name, operands);
  }
}

void print(const Kernel& kernel, const Block& block, const std::string& indent, std::string& text) {
  for (const Instruction& instruction : block.instructions) {
    text += indent + to_string(kernel, instruction);
    for (const Block& nested : instruction.blocks) {
      if (&nested != &instruction.blocks.front()) {
        if (nested.instructions.empty() && nested.yields.empty()) continue;
        text += " else";
      }
      if (!nested.arguments.empty()) text += fmt::format(" with ({})", definitions(kernel, nested.arguments));
      text += " {\n";
      print(kernel, nested, indent + "  ", text);
      text += indent + "}";
    }
    text += '\n';
  }
  if (!block.yields.empty()) text += fmt::format("{}yield {}\n", indent, uses(block.yields));
}

}  // namespace

std::string to_string(const Kernel& kernel, const Instruction& instruction) {
  if (instruction.results.empty()) return operation(kernel, instruction);
  return definitions(kernel, instruction.results) + " = " + operation(kernel, instruction);
}

// Buffer sizes are left out: they are no part of the code, so kernels with the same text are interchangeable.
std::string to_string(const Kernel& kernel) {
  std::string text = fmt::format("kernel {} threads {}", kernel.name, kernel.workgroup_size);
  if (kernel.cluster_size != 1) text += fmt::format(" cluster {}", kernel.cluster_size);
  if (kernel.resident_workgroups != 0) text += fmt::format(" resident {}", kernel.resident_workgroups);
  if (kernel.is_compute_bound) text += " compute_bound";
  text += " {\n";
  for (int number = 0; const Parameter& parameter : kernel.parameters) {
    text += fmt::format("  p{}: {}{}{}{}\n", number++, ir::name(parameter.dtype), parameter.is_buffer ? "[]" : "",
                        parameter.is_streamed ? " streamed"
                        : parameter.written   ? " written"
                                              : "",
                        parameter.is_flag ? " flag" : "");
  }
  for (int number = 0; const WorkgroupArray& array : kernel.workgroup_arrays) {
    text += fmt::format("  w{}: {}[{}]{}\n", number++, ir::name(array.dtype), array.size,
                        array.holds_tiles ? " tiles" : "");
  }
  for (int number = 0; const TileMap& map : kernel.tile_maps) {
    text += fmt::format("  m{}: {} lines of p{}, sizes from p{}{}{}\n", number++, map.lines, map.buffer, map.sizes,
                        map.multicasts ? ", multicast" : "", map.window_axes > 0 ? ", windows" : "");
  }
  print(kernel, kernel.body, "  ", text);
  return text + "}\n";
}

}  // namespace ingot::kir
