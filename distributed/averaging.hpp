// Averages the gradients of distributed leaves over the ranks, while the backward pass goes on.
#pragma once
#include <map>

#include "distributed/collectives.hpp"
#include "tensor/history.hpp"

namespace ingot::distributed {

/// What makes a leaf distributed.
struct Mark {
  std::string label;  ///< the same on every rank, and no other mark's
  Route route;
  std::int64_t bucket_bytes;
};

using Leaves = std::vector<std::shared_ptr<History>>;

/// One backward pass's part in it. Gradients are packed into buckets, each of which is sent as soon as it is whole.
class Averaging {
 public:
  /// Meets the other ranks, which must have the same leaves. These are marked, and in the order of their gradients.
  Averaging(const Call& call, const Leaves& leaves);
  ~Averaging();

  /// Takes a leaf's gradient, which holds nothing if there is none.
  void add(const std::shared_ptr<History>& leaf, Tensor gradient);
  /// The means. A leaf whose gradient never came counts with zeros.
  std::map<std::shared_ptr<History>, Tensor> finish();

 private:
  struct Bucket {
    Leaves leaves = {};
    std::int64_t size = 0;
    Tensor mean = {};
  };

  Leaves in_common_order(const Leaves& leaves);
  void fill_buckets(const Leaves& leaves);
  void send_whole_buckets();
  void send(Bucket& bucket);
  void finish_sending();

  Call call_;
  Meeting meeting_;
  std::vector<Bucket> buckets_;
  std::size_t sent_ = 0;
  std::size_t ready_ = 0;  // leaves of the next bucket whose gradients are known to be here
  std::map<const History*, Tensor> gradients_;
};

}  // namespace ingot::distributed
