// What differs between the shading languages. Types are register types, or I32 and I64.
#pragma once
#include <fmt/core.h>

#include "codegen/kir/kernel.hpp"
#include "codegen/shader/lanes.hpp"

namespace ingot::codegen::shader {

/// Aligned bytes of a memory: 1, 2, 4, 8 or 16 of them, which start `offset` elements after an index.
struct Place {
  kir::Memory memory;
  std::string index;
  DType index_type;
  int offset;
  int bytes;

  int words() const { return (bytes + 3) / 4; }
};

/// Rows that start `pitch` elements apart in a workgroup array.
struct Matrix {
  kir::Memory array;
  std::string index, pitch;
  bool is_transposed = false;
};

/// How a language spells fragments. Loads and stores are statements, without their semicolons.
class Fragments {
 public:
  virtual ~Fragments() = default;

  virtual std::string type(kir::Type fragment) const = 0;
  virtual std::string load(const std::string& variable, const Matrix& matrix) const = 0;
  virtual std::string multiply(const std::string& left, const std::string& right, const std::string& sum) const = 0;
  virtual std::string store(const std::string& sum, const Matrix& matrix) const = 0;
};

class Dialect {
 public:
  virtual ~Dialect() = default;

  virtual std::string type(DType dtype) const = 0;
  /// U32, or a vector of two or four.
  virtual std::string words_type(int count) const = 0;
  virtual std::string literal(DType dtype, ir::Bits bits) const = 0;
  /// A statement, without its semicolon.
  virtual std::string define(const std::string& type, const std::string& name, const std::string& value,
                             bool is_variable) const = 0;

  virtual std::string select(const std::string& condition, const std::string& a, const std::string& b) const = 0;
  /// Between a float and the unsigned integer of its size.
  virtual std::string bitcast(const std::string& x, DType to) const = 0;
  /// An operation or comparison on F32 or F64 that lowering leaves.
  virtual std::string float_operation(ir::Op op, DType dtype, const Texts& operands) const = 0;
  virtual std::string convert(const std::string& x, DType to) const { return fmt::format("{}({})", type(to), x); }
  /// The word that holds two F32 values rounded to a half type, and the F32 value of one half of such a word.
  virtual std::string narrow(const std::string& low, const std::string& high) const = 0;
  virtual std::string widen_f16(const std::string& word, int field) const = 0;
  /// Add, Sub or Mul on both F16 halves of two words.
  virtual std::string f16_operation(ir::Op op, const std::string& a, const std::string& b) const = 0;

  /// A U32 that the compiler cannot know. XOR with it keeps a value from being merged with the operations that use it.
  virtual std::string hidden_zero() const = 0;
  /// Word number `word` of a scalar parameter.
  virtual std::string argument(int parameter, int word) const = 0;
  virtual std::string shuffle_xor(const std::string& word, int distance) const = 0;
  virtual std::string barrier() const = 0;

  /// The most bytes of this memory that one access can move.
  virtual int widest_access(kir::Memory memory) const = 0;
  /// Of words_type(). Fewer than four bytes are extended with zeros.
  virtual std::string load(const Place& place) const = 0;
  virtual std::string store(const Place& place, const std::string& words) const = 0;
  /// Adds to one word of an element in one step, and gives what it held.
  virtual std::string fetch_add(const Place& place, int word, const std::string& addend) const = 0;
  /// Adds to an F32 or F64 in one step.
  virtual void add_float(Text& out, const Place& place, const std::string& addend) const = 0;

  /// Null if the language has none.
  virtual const Fragments* fragments() const { return nullptr; }
};

/// Digits that give this F32 or F64 exactly, if it is normal or a positive zero.
std::optional<std::string> decimal(DType dtype, ir::Bits bits);

/// Prints the statements of a lowered kernel. They expect the U32 values `thread` and `workgroup`.
void print_body(Text& out, const kir::Kernel& kernel, const Dialect& dialect);

/// The fewest bytes of `memory` that the kernel moves at once.
int narrowest_access(const kir::Kernel& kernel, kir::Memory memory);

/// Whether the block, or one within it, has an instruction that passes the test.
bool contains(const kir::Block& block, const std::function<bool(const kir::Instruction&)>& test);

}  // namespace ingot::codegen::shader
