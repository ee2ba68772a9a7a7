// The tape. It lives in the tensors: one that depends on a leaf points to the step that made it.
#pragma once
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ingot/gradients.hpp"
#include "ir/graph.hpp"

namespace ingot {

class Call;
using detail::History;

namespace distributed {
struct Mark;
}

inline constinit thread_local GradMode current_grad_mode = GradMode::On;

/// A value that the tape holds, without its history. A flush then leaves it cheap to get back: see runtime/storing.hpp.
class Saved {
 public:
  Saved() = default;
  explicit Saved(const Tensor& tensor);
  Saved(Saved&&) noexcept = default;
  Saved& operator=(Saved other) noexcept;
  ~Saved();

  /// Holds nothing if nothing was saved.
  Tensor with(std::shared_ptr<History> history) const { return value_.with_history(std::move(history)); }

 private:
  Tensor value_;
  std::int64_t weight_ = 0;
};

/// One step: a leaf, a primitive, a call that brings its own rule, or one of such a call's outputs.
struct detail::History {
  enum class Kind : std::uint8_t { Leaf, Primitive, Call, Output };

  struct Input {
    std::shared_ptr<History> history;  ///< none if it needs no gradient
    Saved value = {};                  ///< only if the rule needs it
  };
  /// Takes a gradient for each output, or none where there is none, and returns the same for the inputs.
  using Rule = std::function<std::vector<Tensor>(const std::shared_ptr<History>& call, std::vector<Tensor> gradients)>;

  Kind kind;
  ir::Primitive primitive;  ///< every kind but Call has its result's type and shape here, and all have their origin
  Device device;
  std::uint64_t number;  ///< above those of its inputs

  std::vector<Input> inputs = {};
  Saved result = {};
  Rule rule = {};
  std::vector<std::weak_ptr<History>> outputs = {};    ///< of a Call
  std::size_t position = 0;                            ///< of an Output, among those
  std::shared_ptr<const distributed::Mark> mark = {};  ///< of a Leaf whose gradient is averaged over ranks
  bool is_freed = false;
  History* next_dead = nullptr;

  /// Lets go of all that the backward pass needed.
  void free();
};

/// A step for a value like `result`.
std::shared_ptr<History> new_history(History::Kind kind, const Tensor& result, const ir::Origin& origin);
/// The number that the next step will have, or a lower one.
std::uint64_t next_history_number();

/// Gives the float ones of `outputs` a history in which `rule` leads back to `inputs`, if any of those has one.
void attach_rule(std::span<Tensor> outputs, std::vector<History::Input> inputs, History::Rule rule,
                 const ir::Origin& origin);

/// The step of a Call's output; none unless it is a float.
std::shared_ptr<History> new_output(const std::shared_ptr<History>& call, std::size_t position, const Tensor& value);

/// The same value as a fresh leaf. Refuses a type that has no gradients.
Tensor new_leaf(const Call& call, const Tensor& x);

/// Zeros like the value of a step.
Tensor zero_gradient(const History& step);

}  // namespace ingot
