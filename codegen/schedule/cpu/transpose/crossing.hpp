// Finds where inputs lie across the outputs, and reads and writes both by coordinates.
#pragma once
#include <optional>

#include "codegen/schedule/cpu/runs.hpp"
#include "codegen/schedule/writer.hpp"

namespace ingot::codegen::cpu {

/// The outputs' elements as an array [outer, height, middle, width], where some input is contiguous along the height.
struct Transposition {
  std::int64_t outer, height, middle, width;

  std::int64_t size() const { return outer * height * middle * width; }
};

std::optional<Transposition> find_transposition(const Problem& problem, std::span<const ir::NodeId> outputs);

/// An element's coordinates, in the order of Transposition's members.
using Coordinates = std::array<ir::Index, 4>;
enum Direction : std::uint8_t { Outer, Down, Middle, Across };

/// A transposed input that goes through a tile.
struct Staged {
  fusion::Access access;
  kir::Memory tile;
};

class Crossing {
 public:
  Crossing(KernelWriter& writer, std::span<const ir::NodeId> outputs, const Transposition& shape);

  /// How many tasks the work is worth.
  std::int64_t tasks() const;
  /// Their indices are in terms of coordinates that only this class knows.
  std::vector<fusion::Access> transposed_accesses();
  /// The outer and middle coordinates of one of the matrices.
  Coordinates in_plane(kir::Value plane);

  /// Vector number `vector` of each column in group number `group`, which has `columns` of them. Columns past the last
  /// repeat it.
  kir::Values load_columns(const fusion::Access& access, Coordinates plane, kir::Value vector, kir::Value group,
                           int columns);
  void prefetch(const fusion::Access& access, const Coordinates& at);
  /// Of the inputs that lie as the outputs do.
  void prefetch_in_step(const Coordinates& at);

  /// Stores one vector of a row of the outputs. `read` gives that vector of a staged input from its tile.
  void compute(Coordinates plane, kir::Value row, kir::Value vector, std::span<const Staged> staged,
               const std::function<kir::Value(kir::Memory)>& read);

 private:
  bool is_aligned() const { return writer_.problem().divides(lanes_, shape_.width); }
  ir::Index element(const Coordinates& at);
  ir::Index substitute(ir::Index index, const Coordinates& at);
  ir::Lanes lanes_along(ir::Index index, Direction axis, std::int64_t extent);
  bool is_transposed(ir::Index index);

  KernelWriter& writer_;
  ir::Indices& indices_ = writer_.indices();
  std::span<const ir::NodeId> outputs_;
  Transposition shape_;
  int lanes_ = native_lanes(writer_.problem());
  Coordinates unknowns_;
};

}  // namespace ingot::codegen::cpu
