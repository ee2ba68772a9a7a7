#include "runtime/remote/staged_reads.hpp"

namespace ingot::runtime::remote {
namespace {

class Arrival final : public Event {
 public:
  Arrival(Link& link, std::shared_ptr<Answer> answer) : link_(link), answer_(std::move(answer)) {}

  bool is_reached() const override { return answer_->has_come || link_.is_lost(); }
  void wait() const override { link_.await(*answer_); }

 private:
  Link& link_;
  std::shared_ptr<Answer> answer_;
};

}  // namespace

void StagedReads::add(const void* memory, std::shared_ptr<Answer> answer) {
  const std::scoped_lock lock(mutex_);
  by_memory_[memory] = unmarked_[std::this_thread::get_id()] = std::move(answer);
}

std::unique_ptr<Event> StagedReads::mark() {
  const std::scoped_lock lock(mutex_);
  const auto read = unmarked_.extract(std::this_thread::get_id());
  return read ? std::make_unique<Arrival>(link_, read.mapped()) : nullptr;
}

void StagedReads::await(const void* memory) {
  if (const std::shared_ptr<Answer> answer = forget(memory)) link_.await(*answer);
}

std::shared_ptr<Answer> StagedReads::forget(const void* memory) {
  const std::scoped_lock lock(mutex_);
  const auto read = by_memory_.extract(memory);
  return read ? read.mapped() : nullptr;
}

}  // namespace ingot::runtime::remote
