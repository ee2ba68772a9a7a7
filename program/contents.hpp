// A program's definition, with what every run needs worked out once.
#pragma once
#include <map>
#include <mutex>

#include "ir/hash.hpp"
#include "program/definition.hpp"
#include "tensor/call.hpp"

namespace ingot {

class Program::Contents {
 public:
  using Tensors = std::vector<Tensor>;

  /// The constants are stored, on any devices, in the order of the definition's.
  Contents(program::Definition from, Tensors constants);
  ~Contents();
  Contents(const Contents&) = delete;
  Contents& operator=(const Contents&) = delete;

  /// Copies them there on first use.
  std::shared_ptr<const Tensors> constants_on(Device device) const;
  /// Wherever they are.
  std::shared_ptr<const Tensors> constants() const;

  program::Definition definition;
  ir::Hash hash;                    ///< of all in the graph that a plan depends on
  std::vector<std::uint64_t> bits;  ///< by node
  std::vector<ir::NodeId> randoms;
  std::vector<bool> overwritable;  ///< by input

 private:
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Tensors> originals_;
  mutable std::map<const runtime::Context*, std::shared_ptr<const Tensors>> copies_;
};

}  // namespace ingot
