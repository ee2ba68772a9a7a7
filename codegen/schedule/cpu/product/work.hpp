// What the CPU's product schedules share: their arithmetic, how tasks divide the work, and where the sums go.
#pragma once
#include "codegen/schedule/cpu/product/walk.hpp"
#include "codegen/schedule/product.hpp"

namespace ingot::codegen::cpu {

inline constexpr int widest_registers = 4;

struct Work {
  Work(const Problem& given, Product its_product);

  const Problem& problem;
  Product product;
  DType dtype;   ///< of packed factors and sums. Narrow integers wrap alike in 32 bits, which multiply faster
  int lanes;     ///< of that type in a register
  int per_word;  ///< the elements of the depth that a microkernel takes in each lane

  kir::Value zeros(kir::Builder& b, int count) const { return b.splat(b.constant(dtype, 0), count); }
  /// The elements of the widest vector, which divide the blocks of the depth.
  int granule() const { return widest_registers * lanes; }
  /// How many elements of that type fill so many bytes.
  std::int64_t elements(std::int64_t bytes) const { return bytes / ir::size_of(dtype); }
  /// The time of its arithmetic or, if that is longer, of its memory traffic.
  double instructions() const;
  std::int64_t tasks() const { return tasks_for(problem, instructions()); }
  /// Into how many parts the depth may be cut, at the price of a second launch.
  std::int64_t most_parts() const;
};

/// How tasks divide the work. Each takes one piece of each.
struct Shares {
  Cut batches, rows, columns, depth;

  std::int64_t tasks() const { return batches.pieces() * rows.pieces() * columns.pieces() * depth.pieces(); }
};

/// The kernel that multiplies.
class ProductWriter {
 public:
  ProductWriter(const Work& work, const Shares& shares, std::string_view suffix);

  KernelWriter writer;
  Range batches, rows, columns, depth;  ///< this task's

  /// Takes the task's finished sums at a position of the result, one for each sibling.
  void store(const Position& at, const kir::Values& sums);
  /// Asks for the cache lines that storing these elements will read and write. Large outputs pass the caches instead.
  void prepare_epilogue(ir::Index elements);
  /// If the depth is cut, a second kernel adds its parts up.
  Schedule finish(const std::string& description);

 private:
  const Work& work_;
  Shares shares_;
  ir::Index part_;
};

}  // namespace ingot::codegen::cpu
