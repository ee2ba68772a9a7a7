#pragma once
#include <cstdint>

namespace ingot::fusion {

/// Why a value is stored, rather than computed by the kernels that read it. Only explanations use it.
enum class Cause : std::uint8_t {
  Asked,      ///< it is an output of the graph
  Unfused,    ///< it, or a reader, is on the unfused path
  Reduction,  ///< a reader needs more of it than each element's own row
  ColumnSum,  ///< it is summed on the side of a kernel over rows
  Product,    ///< no reader can be its product's epilogue
  Factor,     ///< a product would compute it again for each tile
  Pick,       ///< a few elements of a large product, taken before work that could overwrite it
  Update,
  Line,     ///< a scan or a sort, whose reader cannot be its epilogue
  Barrier,  ///< one lies between it and a reader
  NoRoom,   ///< a reader is full, or needs it at too many places
  Cheaper,  ///< by the cost model
};

}  // namespace ingot::fusion
