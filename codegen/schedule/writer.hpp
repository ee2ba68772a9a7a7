// One kernel under construction: its parameters, and index expressions as kernel IR.
#pragma once
#include <map>
#include <string_view>

#include "codegen/kir/builder.hpp"
#include "codegen/schedule/schedule.hpp"

namespace ingot::codegen {

/// Which lanes of a vector are real. An absent member is true.
struct Mask {
  kir::Value any = {};    ///< a scalar: some lane is on
  kir::Value lanes = {};  ///< a vector, where lanes differ; it implies `any`
  kir::Value finest() const { return lanes ? lanes : any; }
};

/// Some elements of a tensor, one in each lane. Indices need to be in range only in the lanes that are on.
struct Position {
  ir::Index index;
  Mask mask = {};
};

/// What a size is for. Generic kernels pass equal sizes as one argument only within a role, which keeps sizes that
/// happen to be equal from giving a kernel of another form.
enum class Role : std::uint8_t { Stride, Offset, Divisor, Extent, Rows, Columns, Count };

class KernelWriter {
 public:
  /// The kernel is named for the optimization's operations and `suffix`.
  KernelWriter(const Problem& problem, std::string_view suffix, int workgroup_size);
  Launch finish(std::int64_t workgroups);

  const Problem& problem() const { return problem_; }
  kir::Builder& builder() { return builder_; }
  ir::Indices& indices() { return indices_; }
  /// I32 where every index fits, else I64.
  DType index_type() const { return index_type_; }

  // Parameters, added when first asked for.
  kir::Memory buffer(ir::NodeId input_or_output);
  kir::Memory flag(ir::NodeId gather);
  kir::Memory scratch(int number, DType dtype, std::int64_t size, bool written);
  kir::Value number(ir::NodeId id);
  /// A value that depends on the problem's sizes: a constant or an argument, of the index type.
  kir::Value size(std::int64_t value, Role role);
  /// The same, but an argument of its own, whatever other size it happens to equal.
  kir::Value own_size(std::int64_t value);

  /// Adds a map with these parameters, and gives its number.
  int tile_map(kir::TileMap map, const std::vector<std::int64_t>& sizes);

  // Scalars of the index type.
  kir::Value integer(std::int64_t value) { return builder_.integer(index_type_, value); }
  kir::Value thread_id() { return builder_.cast(builder_.thread_id(), index_type_); }
  kir::Value workgroup_id() { return builder_.cast(builder_.workgroup_id(), index_type_); }

  /// An index for a scalar or vector that lies in [0, extent).
  ir::Index variable(kir::Value value, std::int64_t extent);
  /// `vector * lanes + lane`, which lies in [0, extent), a multiple of the lanes. The simplifier sees through this
  /// form: division by a multiple of the lanes leaves it uniform, and accesses are known to be aligned.
  ir::Index aligned_run(kir::Value vector, int lanes, std::int64_t extent);
  /// `first + lane`, which lies in [0, extent) in the lanes that are on.
  ir::Index run(kir::Value first, int lanes, std::int64_t extent);
  /// Promises that the first lane of this consecutive index is a multiple of its lanes.
  void assume_aligned(ir::Index index) { aligned_.push_back(index); }
  /// The lanes of `first + lane` that lie in [0, end). Only with `may_be_negative` can `first` be below zero.
  Mask run_mask(kir::Value first, int lanes, kir::Value end, kir::Value active = {}, bool may_be_negative = false);

  /// `coordinate < extent`, in a loop over tiles of `tile`. Absent where the tiles are known to end with the extent.
  kir::Value is_within(kir::Value coordinate, std::int64_t extent, std::int64_t tile, Role role) {
    return problem_.divides(tile, extent) ? kir::Value{} : builder_.less(coordinate, size(extent, role));
  }

  /// A scalar if the index is uniform, else a vector.
  kir::Value value(ir::Index index) { return sum_of(index, false); }
  /// The value in the first lane of a uniform or consecutive index.
  kir::Value first_lane(ir::Index index) { return sum_of(index, true); }
  int lanes(ir::Index index) const;
  /// What the first lane of a consecutive index is known to be a multiple of, up to its lanes.
  int alignment(ir::Index index) const;
  /// The elements of a buffer that one access can take.
  int widest_lanes(ir::NodeId input_or_output) const;

  /// The widest access that the index allows. A uniform index loads a scalar.
  kir::Value load(kir::Memory memory, const Position& at);
  void store(kir::Memory memory, const Position& at, kir::Value stored);

 private:
  struct Binding {
    kir::Value value;  ///< of a consecutive variable, its first lane; absent for the lane number itself
    int lanes;
  };

  kir::Memory parameter(Argument argument, Role role, const kir::Parameter& description);
  ir::Index bind(std::int64_t extent, ir::Lanes kind, Binding binding);
  kir::Value sum_of(ir::Index index, bool first_lane_only);
  kir::Value atom_value(const ir::Term& term, bool first_lane_only);
  kir::Value derived_atom_value(const ir::Atom& atom);

  const Problem& problem_;
  Launch launch_;
  kir::Builder builder_{launch_.kernel};
  ir::Indices indices_;
  DType index_type_ = DType::I32;
  std::map<std::tuple<Argument::Kind, std::int64_t, Role>, kir::Memory> parameters_;
  std::map<std::int32_t, Binding> variables_;   // by atom
  std::map<std::int32_t, kir::Value> derived_;  // by atom
  std::map<int, ir::Index> lane_numbers_;       // by lane count
  std::vector<ir::Index> aligned_;
};

}  // namespace ingot::codegen
