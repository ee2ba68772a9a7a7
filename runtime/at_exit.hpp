// Runs an action when a scope ends, however it ends.
#pragma once
#include <utility>

namespace ingot::runtime {

template <class Action>
class AtExit {
 public:
  explicit AtExit(Action action) : action_(std::move(action)) {}
  AtExit(const AtExit&) = delete;
  AtExit& operator=(const AtExit&) = delete;
  ~AtExit() { action_(); }

 private:
  Action action_;
};

}  // namespace ingot::runtime
