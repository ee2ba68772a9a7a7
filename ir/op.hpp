// The table of primitives. Everything that a user can compute is an expression over these.
#pragma once
#include <array>
#include <cstdint>
#include <string_view>

namespace ingot::ir {

/// Scalar operations round once, to their own type. Their operands have that type too, except where noted, and
/// broadcast to the result's shape as in NumPy. Integers wrap.
enum class Op : std::uint8_t {
  // Sources
  Input,       ///< a stored tensor, dense and row-major
  Number,      ///< rank 0, `bits`; reaches kernels as an argument, so it may change between runs
  Literal,     ///< rank 0, `bits`; compiled in
  Iota,        ///< I64: each element's row-major position
  RandomBits,  ///< U32 or U16, from rank-0 U64 (seed, draw). The blocks of Philox4x32-10 with key `seed` and counters
               ///< (0, draw), (1, draw)... one after the other, with low words and low halves first

  // Scalar operations on integers and floats
  Neg,
  Abs,
  Add,
  Sub,
  Mul,
  Min,  ///< also Bool. NaN if either is; -0 is below +0
  Max,
  Eq,  ///< comparisons take any type and give Bool
  Ne,
  Lt,
  Le,

  // On integers
  FloorDiv,  ///< rounds down; x / 0 is 0; lowest / -1 is lowest
  Mod,       ///< has the divisor's sign; x % 0 is 0
  Shl,       ///< a count that is negative or past the width shifts everything out
  Shr,       ///< arithmetic for signed types
  Not,       ///< these four also take Bool
  And,
  Or,
  Xor,

  // On floats, correctly rounded. Half types compute in F32 and round that
  Div,
  Fmod,  ///< as in C: has the dividend's sign
  Fma,
  Sqrt,
  Floor,
  Ceil,
  Trunc,
  Round,  ///< ties to even

  // On floats, to a few ULP, with C's special values
  Rsqrt,
  Exp,
  Expm1,
  Log,
  Log1p,
  Sin,
  Cos,
  Tanh,
  Erf,
  Erfc,
  Pow,
  Atan2,

  Select,   ///< (Bool condition, if true, if false)
  Cast,     ///< to a float, ties to even (to a narrow one: by way of F32). Float to integer truncates and saturates,
            ///< NaN giving 0. To Bool, x != 0
  Bitcast,  ///< between types of one size, other than Bool

  // Views
  Reshape,
  Broadcast,
  Permute,  ///< result axis i is operand axis `permuted_axis(i)`
  Slice,    ///< along `axis`, element i is the operand's `start + i * step`; the step may be negative
  Unfold,   ///< `axis` becomes two, windows and their elements: (i, j) is the operand's `i * step + j * start`
  Barrier,  ///< the operand itself. Work after it never merges with work before it, so recomputation stays so

  Concat,  ///< two operands, along `axis`
  /// (source, I32 or I64 indices), both of the result's rank: the source with its coordinate on `axis` replaced by the
  /// index. The indices broadcast; so does the source, on other axes. Negative indices wrap once
  Gather,

  // Updates: (base, I32 or I64 indices, values). The last two have one shape, which is the base's except on `axis`.
  // Each value goes where its index says on that axis. Indices wrap as Gather's do, and one out of range is skipped
  Scatter,     ///< replaces; of values with equal indices, any one stays
  ScatterAdd,  ///< adds, in any order. The type is an integer or float of 32 or 64 bits

  // Inclusive scans along `axis`, which has at least two elements. Never of a half type; they combine as reductions do
  CumSum,
  CumProd,
  CumMin,
  CumMax,

  ArgSort,  ///< I64, of U32 or U64 keys: the positions on `axis` in stable ascending order, as many as the shape takes

  /// (left [..., M, K], right [..., K, N]) of one type other than Bool, whose leading axes broadcast: [..., M, N].
  /// Sums in any order, with fused multiply-adds. Half types sum in F32, and give that or round it to their own type.
  /// The 8-bit floats sum in F32 and give that. I8 may sum in I32 and give that
  Matmul,

  // Reductions over the axes in the mask `bits`, which stay in the shape with extent 1. At least two elements meet.
  // The operand is never of a half type, and has the result's type except for the last two
  Sum,
  Prod,
  ReduceMin,
  ReduceMax,
  ArgMin,  ///< I64: the row-major position within the reduced axes of the first extreme, or of the first NaN
  ArgMax,

  // Calls of code that ingot did not generate. The runtime cuts a graph at them, so no backend sees one. The first two
  // are Bool and of rank 0, but have no element
  Arguments,  ///< (Arguments or a Literal, value): a list with one more entry. Its `axis` says how that is passed:
              ///< see ir/calls.hpp
  Call,       ///< (Arguments or a Literal): runs the callee that `bits` names. With `axis` 1 it has effects
  Result,     ///< (Call): its result number `bits`
};

enum class OpClass : std::uint8_t { Source, Scalar, View, Move, Update, Scan, Sort, Product, Reduce, Call };

/// The types that a scalar operation takes. Only `Any` includes the 8-bit floats.
enum class Takes : std::uint8_t {
  Any,
  Ordered,  ///< numbers and Bool
  Numbers,
  Integers,
  Logical,  ///< integers and Bool
  Floats,
  Inexact,  ///< floats, and it is not correctly rounded
};

struct OpInfo {
  std::string_view name;
  OpClass op_class;
  int arity;
  int cost;  ///< rough machine instructions for one element
  Takes takes = Takes::Any;
};

inline constexpr auto op_table = [] {
  using enum OpClass;
  using enum Takes;
  return std::to_array<OpInfo>({
      {"input", Source, 0, 0},
      {"number", Source, 0, 0},
      {"literal", Source, 0, 0},
      {"iota", Source, 0, 1},
      {"random", Source, 2, 20},
      {"neg", Scalar, 1, 1, Numbers},
      {"abs", Scalar, 1, 1, Numbers},
      {"add", Scalar, 2, 1, Numbers},
      {"sub", Scalar, 2, 1, Numbers},
      {"mul", Scalar, 2, 1, Numbers},
      {"min", Scalar, 2, 1, Ordered},
      {"max", Scalar, 2, 1, Ordered},
      {"eq", Scalar, 2, 1, Ordered},
      {"ne", Scalar, 2, 1, Ordered},
      {"lt", Scalar, 2, 1, Ordered},
      {"le", Scalar, 2, 1, Ordered},
      {"floor_div", Scalar, 2, 25, Integers},
      {"mod", Scalar, 2, 25, Integers},
      {"shl", Scalar, 2, 1, Integers},
      {"shr", Scalar, 2, 1, Integers},
      {"not", Scalar, 1, 1, Logical},
      {"and", Scalar, 2, 1, Logical},
      {"or", Scalar, 2, 1, Logical},
      {"xor", Scalar, 2, 1, Logical},
      {"div", Scalar, 2, 8, Floats},
      {"fmod", Scalar, 2, 40, Floats},
      {"fma", Scalar, 3, 1, Floats},
      {"sqrt", Scalar, 1, 8, Floats},
      {"floor", Scalar, 1, 1, Floats},
      {"ceil", Scalar, 1, 1, Floats},
      {"trunc", Scalar, 1, 1, Floats},
      {"round", Scalar, 1, 1, Floats},
      {"rsqrt", Scalar, 1, 4, Inexact},
      {"exp", Scalar, 1, 10, Inexact},
      {"expm1", Scalar, 1, 20, Inexact},
      {"log", Scalar, 1, 20, Inexact},
      {"log1p", Scalar, 1, 25, Inexact},
      {"sin", Scalar, 1, 30, Inexact},
      {"cos", Scalar, 1, 30, Inexact},
      {"tanh", Scalar, 1, 15, Inexact},
      {"erf", Scalar, 1, 20, Inexact},
      {"erfc", Scalar, 1, 25, Inexact},
      {"pow", Scalar, 2, 60, Inexact},
      {"atan2", Scalar, 2, 40, Inexact},
      {"select", Scalar, 3, 1},
      {"cast", Scalar, 1, 1},
      {"bitcast", Scalar, 1, 0},
      {"reshape", View, 1, 0},
      {"broadcast", View, 1, 0},
      {"permute", View, 1, 0},
      {"slice", View, 1, 0},
      {"unfold", View, 1, 0},
      {"barrier", View, 1, 0},
      {"concat", Move, 2, 1},
      {"gather", Move, 2, 4},
      {"scatter", Update, 3, 4},
      {"scatter_add", Update, 3, 4},
      {"cumsum", Scan, 1, 4},
      {"cumprod", Scan, 1, 4},
      {"cummin", Scan, 1, 4},
      {"cummax", Scan, 1, 4},
      {"argsort", Sort, 1, 50},
      {"matmul", Product, 2, 50},
      {"sum", Reduce, 1, 1},
      {"prod", Reduce, 1, 1},
      {"reduce_min", Reduce, 1, 1},
      {"reduce_max", Reduce, 1, 1},
      {"argmin", Reduce, 1, 4},
      {"argmax", Reduce, 1, 4},
      {"arguments", Call, 2, 0},
      {"call", Call, 1, 50},
      {"result", Call, 1, 50},
  });
}();
static_assert(op_table.size() == static_cast<std::size_t>(Op::Result) + 1);

constexpr const OpInfo& info(Op op) { return op_table[static_cast<std::size_t>(op)]; }
constexpr bool is_scalar(Op op) { return info(op).op_class == OpClass::Scalar; }
constexpr bool is_view(Op op) { return info(op).op_class == OpClass::View; }
constexpr bool is_reduction(Op op) { return info(op).op_class == OpClass::Reduce; }
constexpr bool is_update(Op op) { return info(op).op_class == OpClass::Update; }
constexpr bool is_scan(Op op) { return info(op).op_class == OpClass::Scan; }
constexpr bool is_call(Op op) { return info(op).op_class == OpClass::Call; }
/// An element depends on many of its operands', so it cannot be computed wherever it is needed: it takes a schedule.
constexpr bool needs_schedule(Op op) { return info(op).op_class >= OpClass::Update; }
/// It takes a schedule of its own kind, which is no reduction's.
constexpr bool is_anchor(Op op) { return needs_schedule(op) && !is_reduction(op); }
constexpr bool checks_indices(Op op) { return op == Op::Gather || is_update(op); }
constexpr bool is_inexact(Op op) { return info(op).takes == Takes::Inexact; }
constexpr bool is_comparison(Op op) { return op >= Op::Eq && op <= Op::Le; }
constexpr bool is_constant(Op op) { return op == Op::Number || op == Op::Literal; }
constexpr bool is_arg_reduction(Op op) { return op == Op::ArgMin || op == Op::ArgMax; }

}  // namespace ingot::ir
