// The kernel IR: typed, structured SSA that schedules build and emitters print.
//
// A kernel runs as `workgroups` groups of `workgroup_size` threads. On a CPU a workgroup is one task of one thread.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

#include "ir/graph.hpp"

namespace ingot::kir {

/// A matrix of Target::matrix's shape that the threads of a subgroup hold between them, in a layout that only the
/// target knows. It comes from a Splat or a fragment instruction, and only those, If and For take it.
enum class Fragment : std::uint8_t { None, Left, Right, Sum };

struct Type {
  DType dtype = DType::Bool;
  int lanes = 1;  ///< a power of two, or a thread's share of a warpgroup product's sums; 1 is a scalar
  Fragment fragment = Fragment::None;
  bool operator==(const Type&) const = default;
};

/// An SSA value, visible after its definition in its own block and in the blocks nested there.
struct Value {
  std::int32_t id = -1;
  explicit operator bool() const { return id >= 0; }
  bool operator==(const Value&) const = default;
};

/// An array that loads and stores address, in elements.
struct Memory {
  enum class Space : std::uint8_t { Global, Workgroup };
  Space space = Space::Global;
  int index = 0;  ///< into Kernel::parameters, or Kernel::workgroup_arrays
};

/// Indices are I32 or I64. Operands in [brackets] may be absent.
enum class Code : std::uint8_t {
  Constant,     ///< a scalar with the bits `immediate`
  Argument,     ///< the scalar parameter number `immediate`
  ThreadId,     ///< I32, within the workgroup
  WorkgroupId,  ///< I32. A cluster is `cluster_size` consecutive workgroups
  Scalar,       ///< `op`, lane by lane. All operands have the result's lanes

  Splat,    ///< (scalar): every lane the same
  Ramp,     ///< the integer vector 0, 1, 2, ...
  Extract,  ///< (vector): the result's lanes, starting at lane `immediate`, a multiple of their count
  Pack,     ///< (scalars...): one for each lane

  /// (index, [mask]). A scalar index addresses consecutive elements and is a multiple of `immediate` (a power of two up
  /// to the lanes); a vector index addresses each lane. The Bool mask is a scalar or has the result's lanes. A masked
  /// lane touches no memory, whatever its index, and reads as zero.
  Load,
  Store,  ///< (value, index, [mask]), as Load. Global memories may be the same buffer: accesses keep their order
  /// (value, index, [mask]), as Store, but adds to each element in one step, so threads may add to the same one at
  /// once. In global memory an integer or a float of 32 or 64 bits, which may flush subnormals; in a workgroup's, I32
  /// or U32.
  AtomicAdd,
  Prefetch,  ///< (scalar index): a hint that this element of a buffer is loaded soon. It may be out of range
  /// (left, right, sum), on a CPU: adds to each lane the products of the `immediate` parts of two U32. For an I32 sum
  /// those are two I16 or, with Target::multiplies_four_bytes, four U8 by four I8. For an F32 one they are two BF16,
  /// which takes Target::multiplies_bf16_pairs, and subnormals may count as zero.
  WordProducts,
  Ticks,  ///< I64, on a CPU: a count that grows at a steady rate. No result may depend on it, only a loop's pace

  ShuffleXor,      ///< (value): the value of the thread whose id differs by XOR with `immediate`, within a subgroup,
                   ///< all of whose threads take part. With 0, they all have the same scalar
  Barrier,         ///< every thread of the workgroup arrives; orders its workgroup memory
  ClusterBarrier,  ///< likewise for the whole cluster
  ClusterLoad,  ///< (index, I32 rank): a Load from the workgroup memory of that member of the cluster, which must not
                ///< end before a later ClusterBarrier

  // With Target::matrix. A whole subgroup takes part, with the same indices. Rows start `pitch` elements apart in a
  // workgroup array, at multiples of 16 bytes. F32 factors are cut to TF32. The array has the fragment's type, or F32
  // for one of F64
  FragmentLoad,      ///< (index, pitch): a Left or a Right. With `immediate` 1, the array holds its transpose
  FragmentMultiply,  ///< (left, right, sum): left @ right + sum
  FragmentStore,     ///< (sum, index, pitch)

  // With Target::has_async_copies
  /// (index, source index, [scalar mask]): starts to copy `immediate` elements, of 4, 8 or 16 bytes in all and aligned
  /// to that, from the buffer `second` to a workgroup array. Where the mask is off, it writes zeros.
  CopyAsync,
  CopyCommit,  ///< closes a batch of this thread's copies
  CopyWait,    ///< until all but this thread's last `immediate` batches have landed

  // With Target::has_warpgroups. A warpgroup is 128 consecutive threads.
  //
  // A signal is an element of a U64 workgroup array. Its phase ends, and the next begins, when all its arrivals and the
  // bytes that it expects are in. What came before an arrival is ordered before what follows the wait.
  //
  // A tile is made of lines of 128 bytes, and starts at a multiple of eight lines. It is swizzled: the 16-byte piece p
  // of line l lies at place p ^ l % 8.
  SignalInit,    ///< (index): each phase takes `immediate` arrivals. A barrier must follow
  SignalArrive,  ///< (index, [I32 rank]): in this workgroup, or in that member of the cluster
  SignalExpect,  ///< (index, I32 bytes): arrives, and has the phase wait for these bytes of tile loads too
  SignalCopies,  ///< (index): arrives when this thread's copies so far have landed
  SignalWait,    ///< (index, I32 parity): until the current phase's number, counted from 0, has the other parity
  /// (index, signal index, I32 column, I32 row, I32 start): starts to load lines through tile map `immediate`, counting
  /// their bytes on a signal in `second`. The matrix begins `start` pieces of 16 bytes into its buffer. A map of
  /// windows takes other I32 coordinates: the channel, where the first window starts on each axis, its image, and the
  /// element's offset on each axis.
  TileLoad,
  TileFence,  ///< lets warpgroup products see the ordinary stores and copies that are ordered before it
  /// (sum, left index, right index, Bool keep): starts left @ right, plus the sum if that is kept. Left is a tile in
  /// `memory` with 64 rows, and right one in `second` with twice as many columns as the sum has F32 lanes. The depth is
  /// at most one line. Each row of left and each column of right is a line, unless the WarpgroupForm in `immediate`
  /// says otherwise. Thread t has in lane i row t / 32 * 16 + t % 32 / 4 + i / 2 % 2 * 8, and column
  /// i / 4 * 8 + t % 4 * 2 + i % 2. Left may instead be a vector of 32 lanes of a half type, laid out as a sum of 64
  /// columns is. Only another such product, or a WarpgroupWait, may take the result.
  WarpgroupMultiply,
  WarpgroupWait,  ///< (sums...): the same, once all but the warpgroup's last `immediate` products are done
  SubgroupAny,    ///< (scalar Bool): whether it holds in any thread of the subgroup, all of which take part
  SetRegisters,   ///< each thread of this warpgroup now has `immediate`, out of those that the workgroup started with

  If,   ///< (scalar condition), blocks {then, else}. Results are what the chosen block yields
  For,  ///< (begin, end, positive step, initial values...), blocks {body}. The body's arguments are the counter and the
        ///< carried values, and it yields the next ones. Results are the last ones
};

struct Instruction;

struct Block {
  std::vector<Value> arguments;
  std::vector<Instruction> instructions;
  std::vector<Value> yields;
};

struct Instruction {
  Code code = Code::Constant;
  ir::Op op = ir::Op::Add;
  bool approximate = false;  ///< as in ir::Primitive
  Memory memory = {}, second = {};
  std::uint64_t immediate = 0;
  std::vector<Value> operands = {};
  std::vector<Value> results = {};
  std::vector<Block> blocks = {};
};

/// Each parameter travels as 64 bits: a buffer's address, or a scalar's ir::Bits.
struct Parameter {
  bool is_buffer = false;
  DType dtype = DType::F32;
  bool written = false;
  /// Several threads may store the same value to it at once, which is no race.
  bool is_flag = false;
  /// Several threads may store different values to one element, of which any one stays. For checking only.
  bool is_contested = false;
  /// A hint: what is stored is too large for the caches, and had better pass them by.
  bool is_streamed = false;
  std::int64_t size = 0;  ///< a buffer's elements, for checking only: compiled code also serves other sizes
};

struct WorkgroupArray {
  DType dtype = DType::F32;
  std::int64_t size = 0;     ///< elements. The array is aligned to Target::vector_bytes and starts undefined
  bool holds_tiles = false;  ///< which aligns it to `tile_alignment`
};

inline constexpr int warpgroup_size = 128;
inline constexpr int tile_line_bytes = 128, tile_alignment = 8 * tile_line_bytes;

/// Matrices in a buffer, from which TileLoad takes one line from each of `lines` rows. Past their edges it reads zeros.
struct TileMap {
  int buffer = 0;  ///< a parameter
  int sizes = 0;   ///< the first of four I64 parameters: columns, rows, the rows' pitch, and the buffer's elements
  int lines = 0;
  bool multicasts = false;  ///< the lines and their bytes arrive at the same places in every member of the cluster
  int window_axes = 0;      ///< with any, it is a map of windows, and its parameters are those of images.hpp
};

struct Kernel {
  std::string name;  ///< a C identifier that says what it does
  std::vector<Parameter> parameters;
  std::vector<WorkgroupArray> workgroup_arrays;
  std::vector<TileMap> tile_maps;
  int workgroup_size = 1;
  int cluster_size = 1;
  /// How many workgroups should fit one processor at once, which caps a thread's registers. Zero leaves it open.
  int resident_workgroups = 0;
  /// Whether its time goes into unrolled arithmetic, so that cheaper addresses in its loops are not worth a search.
  bool is_compute_bound = false;
  std::vector<Type> types;  ///< of each Value
  Block body;

  Type type(Value value) const { return types[static_cast<std::size_t>(value.id)]; }
  DType dtype(Memory memory) const {
    const auto at = static_cast<std::size_t>(memory.index);
    return memory.space == Memory::Space::Global ? parameters[at].dtype : workgroup_arrays[at].dtype;
  }
};

/// Where each workgroup array starts if they are laid out in order, in bytes, and last where they end.
std::vector<std::int64_t> workgroup_offsets(const Kernel& kernel);

/// Throws an Internal error that names the first instruction that breaks the rules above.
void verify(const Kernel& kernel);

std::string to_string(const Kernel& kernel);

}  // namespace ingot::kir
