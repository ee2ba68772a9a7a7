#include "codegen/mlir/memory.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/fail.hpp"

namespace ingot::codegen::mlir {
namespace {

// Narrower stores have no form that passes the caches.
constexpr int least_streamed_bytes = 16;
// Up to these average steps between lanes, a shuffle and an access to all elements beat going lane by lane.
constexpr int longest_shuffled_step = 8, longest_masked_step = 4;
// Narrower instruction sets have only slow masked stores.
constexpr int least_spreading_bytes = 64, least_spread_lanes = 8;

kir::Type in_memory(kir::Type type) { return {type.dtype == DType::Bool ? DType::U8 : type.dtype, type.lanes}; }

Operand from_memory(Printer& out, const Operand& loaded, DType dtype) {
  return dtype == DType::Bool ? out.compare("ne", loaded, out.constant(loaded.type, 0)) : loaded;
}

int alignment_of(const kir::Instruction& access) { return static_cast<int>(access.immediate); }

/// Whether the lanes are known to lie within so many times their count of elements.
bool is_close(const Operand& index, int spread) {
  return index.offsets.is_known() && index.offsets.span() <= std::int64_t{spread} * index.type.lanes;
}

/// For each element from the lowest lane's on, in whole vectors, the lane that lies there, or the count of lanes.
/// Empty if two lanes have one element.
std::vector<int> lanes_by_place(const Operand& index) {
  const int count = index.type.lanes;
  std::vector<int> lanes(std::bit_ceil<std::size_t>(index.offsets.span()), count);
  for (int lane = 0; const int place : index.offsets.above_lowest()) {
    if (std::exchange(lanes[place], lane++) != count) return {};
  }
  return lanes;
}

}  // namespace

Memories::Memories(Printer& out, const kir::Kernel& kernel, const ir::Target& target)
    : out_(out), kernel_(kernel), target_(target) {
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) parameters_.push_back(read_parameter(i));
  std::int64_t offset = 0;
  for (const kir::WorkgroupArray& array : kernel.workgroup_arrays) {
    arrays_.push_back(out.define({}, "llvm.getelementptr %memory[{}] : (!llvm.ptr) -> !llvm.ptr, i8", offset));
    offset += ir::round_up(array.size * ir::size_of(array.dtype), target.vector_bytes);
  }
  ensure(offset <= std::max(target.workgroup_memory_bytes, target.large_workgroup_memory_bytes),
         "a kernel's arrays exceed the workgroup's memory");
}

Operand Memories::read_parameter(std::size_t number) {
  const kir::Parameter& parameter = kernel_.parameters[number];
  const Operand slot = out_.define({}, "llvm.getelementptr %arguments[{}] : (!llvm.ptr) -> !llvm.ptr, i64", number);
  if (parameter.is_buffer) return out_.define({}, "llvm.load {} : !llvm.ptr -> !llvm.ptr", slot.name);
  const Address at{slot.name, "!llvm.ptr", false, sizeof(std::uint64_t)};
  return from_memory(out_, read(at, in_memory({parameter.dtype})), parameter.dtype);
}

Memories::Address Memories::address(kir::Memory memory, const Operand& index, int alignment) {
  const bool is_global = memory.space == kir::Memory::Space::Global;
  const Operand& base = (is_global ? parameters_ : arrays_)[memory.index];
  const DType dtype = kernel_.dtype(memory);
  const bool is_vector = index.type.lanes > 1;
  const std::string type = is_vector ? fmt::format("vector<{}x!llvm.ptr>", index.type.lanes) : "!llvm.ptr";
  const Operand pointer = out_.define({}, "llvm.getelementptr {}[{}] : (!llvm.ptr, {}) -> {}, {}", base.name,
                                      index.name, spell(index.type), type, spell(in_memory({dtype})));
  // A buffer may be a user's, at any address. That costs nothing where it is aligned, and only streaming insists.
  const bool may_be_anywhere = is_global && !kernel_.parameters[memory.index].is_streamed;
  const int elements = is_vector || may_be_anywhere ? 1 : alignment;
  return {pointer.name, type, is_vector, std::min(elements * ir::size_of(dtype), target_.vector_bytes)};
}

Memories::Address Memories::offset(const Address& from, DType dtype, std::int64_t elements) {
  const Operand count = out_.constant({DType::I64}, static_cast<ir::Bits>(elements));
  const Operand pointer = out_.define({}, "llvm.getelementptr {}[{}] : (!llvm.ptr, i64) -> !llvm.ptr, {}", from.name,
                                      count.name, spell(in_memory({dtype})));
  return {pointer.name, from.type, false, ir::size_of(dtype)};
}

// Most processors' gather and scatter instructions are slower than one access for each lane.
std::vector<Memories::Address> Memories::lane_addresses(kir::Memory memory, const Operand& index) {
  const std::vector<std::int64_t>& offsets = index.offsets.lanes;
  std::vector<Address> addresses;
  addresses.reserve(index.type.lanes);
  for (int lane = 0; lane < index.type.lanes; ++lane) {
    addresses.push_back(index.offsets.is_known() && lane > 0
                            ? offset(addresses[0], kernel_.dtype(memory), offsets[lane] - offsets[0])
                            : address(memory, out_.lane(index, lane)));
  }
  return addresses;
}

Operand Memories::read(const Address& from, kir::Type type) {
  return out_.define(type, "llvm.load {} {{alignment = {}}} : !llvm.ptr -> {}", from.name, from.alignment, spell(type));
}

Memories::Address Memories::lowest_address(kir::Memory memory, const Operand& index) {
  return address(memory, out_.lane(index, index.offsets.lowest_lane()));
}

Operand Memories::read_all(const kir::Instruction& instruction, const Operand& index, kir::Type type) {
  if (index.type.lanes == 1) return read(address(instruction.memory, index, alignment_of(instruction)), type);
  if (is_close(index, longest_shuffled_step)) {
    const kir::Type spanned{type.dtype, static_cast<int>(index.offsets.span())};
    const Operand all = read(lowest_address(instruction.memory, index), spanned);
    return spanned.lanes == 1 ? out_.pack(std::vector(type.lanes, all))
                              : out_.shuffle(all, all, index.offsets.above_lowest());
  }
  std::vector<Operand> lanes;
  for (const Address& from : lane_addresses(instruction.memory, index)) lanes.push_back(read(from, {type.dtype}));
  return out_.pack(lanes);
}

Operand Memories::read_masked(const Address& from, kir::Type type, const Operand& mask) {
  const Operand zero = out_.constant(type, 0);
  return out_.define(type, "llvm.intr.masked.{0} {1}, {2}, {3} {{alignment = {4} : i32}} : ({5}, {6}, {7}) -> {7}",
                     from.is_vector ? "gather" : "load", from.name, mask.name, zero.name, from.alignment, from.type,
                     spell(mask.type), spell(type));
}

Operand Memories::read_some(const kir::Instruction& instruction, const Operand& index, kir::Type type,
                            const Operand& mask) {
  const std::vector<int> places =
      is_close(index, longest_masked_step) && index.type.lanes > 1 ? lanes_by_place(index) : std::vector<int>{};
  if (places.empty()) return read_masked(address(instruction.memory, index, alignment_of(instruction)), type, mask);
  const Operand spread = out_.shuffle(mask, out_.constant(mask.type, 0), places);
  const Operand all = read_masked(lowest_address(instruction.memory, index), {type.dtype, spread.type.lanes}, spread);
  return out_.shuffle(all, all, index.offsets.above_lowest());
}

bool Memories::write_spread(kir::Memory memory, const Operand& index, const Operand& value, const Operand& mask) {
  if (index.type.lanes < least_spread_lanes || target_.vector_bytes < least_spreading_bytes ||
      !is_close(index, longest_shuffled_step))
    return false;
  const std::vector<int> places = lanes_by_place(index);
  if (places.empty()) return false;
  write_masked(lowest_address(memory, index), out_.shuffle(value, value, places),
               out_.shuffle(mask, out_.constant(mask.type, 0), places));
  return true;
}

void Memories::write(const Address& to, const Operand& value, bool is_streamed) {
  const int bytes = std::min(value.type.lanes * ir::size_of(value.type.dtype), target_.vector_bytes);
  const bool streams = is_streamed && to.alignment == bytes && bytes >= least_streamed_bytes;
  has_streamed_ |= streams;
  out_.line("llvm.store {}, {} {{alignment = {}{}}} : {}, !llvm.ptr", value.name, to.name, to.alignment,
            streams ? ", nontemporal" : "", spell(value.type));
}

void Memories::write_all(const kir::Instruction& instruction, const Operand& index, const Operand& value) {
  const kir::Memory memory = instruction.memory;
  if (index.type.lanes == 1) {
    const bool is_streamed = memory.space == kir::Memory::Space::Global && kernel_.parameters[memory.index].is_streamed;
    write(address(memory, index, alignment_of(instruction)), value, is_streamed);
    return;
  }
  if (write_spread(memory, index, value, out_.constant({DType::Bool, index.type.lanes}, 1))) return;
  const std::vector<Address> addresses = lane_addresses(memory, index);
  for (std::size_t lane = 0; lane < addresses.size(); ++lane) write(addresses[lane], out_.lane(value, lane), false);
}

void Memories::write_masked(const Address& to, const Operand& value, const Operand& mask) {
  out_.line("llvm.intr.masked.{} {}, {}, {} {{alignment = {} : i32}} : {}, {} into {}",
            to.is_vector ? "scatter" : "store", value.name, to.name, mask.name, to.alignment, spell(value.type),
            spell(mask.type), to.type);
}

Operand Memories::load(const kir::Instruction& instruction, std::span<const Operand> operands, kir::Type result) {
  const kir::Type type = in_memory(result);
  const Operand& index = operands[0];
  if (operands.size() == 1) return from_memory(out_, read_all(instruction, index, type), result.dtype);
  const Operand& mask = operands[1];
  if (mask.type.lanes > 1) return from_memory(out_, read_some(instruction, index, type, mask), result.dtype);
  const Operand loaded = out_.define(type, "scf.if {} -> ({}) {{", mask.name, spell(type));
  out_.line("scf.yield {} : {}", read_all(instruction, index, type).name, spell(type));
  out_.line("}} else {{");
  out_.line("scf.yield {} : {}", out_.constant(type, 0).name, spell(type));
  out_.line("}}");
  return from_memory(out_, loaded, result.dtype);
}

void Memories::store(const kir::Instruction& instruction, std::span<const Operand> operands) {
  const bool is_bool = operands[0].type.dtype == DType::Bool;
  const Operand value = is_bool ? out_.convert("arith.extui", operands[0], DType::U8) : operands[0];
  const Operand& index = operands[1];
  if (operands.size() == 2) {
    write_all(instruction, index, value);
  } else if (operands[2].type.lanes > 1) {
    if (write_spread(instruction.memory, index, value, operands[2])) return;
    write_masked(address(instruction.memory, index, alignment_of(instruction)), value, operands[2]);
  } else {
    out_.line("scf.if {} {{", operands[2].name);
    write_all(instruction, index, value);
    out_.line("}}");
  }
}

void Memories::atomic_add(const kir::Instruction& instruction, std::span<const Operand> operands) {
  const DType dtype = operands[0].type.dtype;
  const auto lane_of = [&](const Operand& x, int lane) { return x.type.lanes == 1 ? x : out_.lane(x, lane); };
  for (int lane = 0; lane < operands[0].type.lanes; ++lane) {
    const Address start = address(instruction.memory, lane_of(operands[1], lane));
    const Address to = offset(start, dtype, operands[1].type.lanes == 1 ? lane : 0);
    const Operand term = lane_of(operands[0], lane);
    if (operands.size() > 2) out_.line("scf.if {} {{", lane_of(operands[2], lane).name);
    out_.define(term.type, "llvm.atomicrmw {} {}, {} monotonic : !llvm.ptr, {}", ir::is_float(dtype) ? "fadd" : "add",
                to.name, term.name, spell(term.type));
    if (operands.size() > 2) out_.line("}}");
  }
}

// For reading, into the L2 cache.
void Memories::prefetch(const kir::Instruction& instruction, const Operand& index) {
  out_.line(R"("llvm.intr.prefetch"({}) <{{rw = 0 : i32, hint = 2 : i32, cache = 1 : i32}}> : (!llvm.ptr) -> ())",
            address(instruction.memory, index).name);
}

void Memories::finish() {
  if (has_streamed_) out_.line("llvm.fence seq_cst");
}

}  // namespace ingot::codegen::mlir
