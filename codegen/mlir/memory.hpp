// A kernel's arguments, loads and stores in MLIR.
#pragma once
#include <vector>

#include "codegen/mlir/printer.hpp"
#include "ir/target.hpp"

namespace ingot::codegen::mlir {

class Memories {
 public:
  /// Prints the reads of `%arguments`, and the places of the workgroup's arrays in `%memory`.
  Memories(Printer& out, const kir::Kernel& kernel, const ir::Target& target);

  const Operand& argument(std::uint64_t parameter) const { return parameters_[parameter]; }
  Operand load(const kir::Instruction& instruction, std::span<const Operand> operands, kir::Type result);
  void store(const kir::Instruction& instruction, std::span<const Operand> operands);
  void atomic_add(const kir::Instruction& instruction, std::span<const Operand> operands);
  void prefetch(const kir::Instruction& instruction, const Operand& index);
  /// Makes streamed stores visible to other threads.
  void finish();

 private:
  struct Address {
    std::string name, type;
    bool is_vector;
    int alignment;  ///< bytes
  };

  Operand read_parameter(std::size_t number);
  Address address(kir::Memory memory, const Operand& index, int alignment = 1);
  Address offset(const Address& from, DType dtype, std::int64_t elements);
  Address lowest_address(kir::Memory memory, const Operand& index);
  std::vector<Address> lane_addresses(kir::Memory memory, const Operand& index);

  Operand read(const Address& from, kir::Type type);
  Operand read_all(const kir::Instruction& instruction, const Operand& index, kir::Type type);
  Operand read_masked(const Address& from, kir::Type type, const Operand& mask);
  Operand read_some(const kir::Instruction& instruction, const Operand& index, kir::Type type, const Operand& mask);
  void write(const Address& to, const Operand& value, bool is_streamed);
  void write_all(const kir::Instruction& instruction, const Operand& index, const Operand& value);
  void write_masked(const Address& to, const Operand& value, const Operand& mask);
  /// Stores lanes that lie close together with a shuffle and a mask. False if they are better stored otherwise.
  bool write_spread(kir::Memory memory, const Operand& index, const Operand& value, const Operand& mask);

  Printer& out_;
  const kir::Kernel& kernel_;
  const ir::Target& target_;
  std::vector<Operand> parameters_, arrays_;
  bool has_streamed_ = false;
};

}  // namespace ingot::codegen::mlir
