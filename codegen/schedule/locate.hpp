// Finds elements in memory, so that they can be copied without being computed.
#pragma once
#include "codegen/schedule/writer.hpp"

namespace ingot::codegen {

struct Location {
  kir::Memory buffer;
  Position at;         ///< the elements are zeros where the mask is off
  kir::Value applies;  ///< absent where there is no other location
};

/// Where a node's elements lie, if they are one or consecutive ones of Inputs behind nothing but views, and concats
/// that are the same in every lane. Exactly one of the locations applies. Otherwise there are none.
std::vector<Location> locate(KernelWriter& writer, ir::NodeId id, const Position& at);

}  // namespace ingot::codegen
