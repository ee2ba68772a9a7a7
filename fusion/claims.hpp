// The nodes that attention kernels lay claim to while groups are formed. A claim fails if other work turns out to need
// a score, and then the groups are formed again without that attention.
#pragma once
#include <map>

#include "fusion/attention.hpp"
#include "fusion/groups.hpp"

namespace ingot::fusion {

class Claims {
 public:
  enum class Part : std::uint8_t { None, Product, Inner, Row };

  struct Claim {
    Attention attention;
    GroupId group = no_group;  ///< once some part of it is placed
  };

  /// A chain gets only nodes that are still free after those before it.
  Claims(const ir::Graph& graph, std::span<const Attention> attentions);

  Part part(ir::NodeId id) const { return parts_[id]; }
  /// Of a product, or of a value of rows.
  Claim& claim(ir::NodeId id) { return claims_[owners_.find(id)->second]; }

  void fail(ir::NodeId id);
  /// The products of the claims that failed.
  const std::vector<ir::NodeId>& failed() const { return failed_; }

 private:
  std::vector<Part> parts_;
  std::vector<Claim> claims_;
  std::multimap<ir::NodeId, std::size_t> owners_;  // scores may have several
  std::vector<ir::NodeId> failed_;
};

}  // namespace ingot::fusion
