// The last read into each staging buffer of a client, which arrives while its thread goes on.
#pragma once
#include <map>
#include <thread>

#include "runtime/driver.hpp"
#include "runtime/remote/link.hpp"

namespace ingot::runtime::remote {

class StagedReads {
 public:
  explicit StagedReads(Link& link) : link_(link) {}

  void add(const void* memory, std::shared_ptr<Answer> answer);
  /// The arrival of what this thread has added since its last mark. Null if that is nothing. Waiting for it throws,
  /// once, why the server could not compute the tensor.
  std::unique_ptr<Event> mark();
  /// The same wait, for the last read into this memory.
  void await(const void* memory);
  /// Returns null if there was none.
  std::shared_ptr<Answer> forget(const void* memory);

 private:
  Link& link_;
  std::mutex mutex_;
  std::map<const void*, std::shared_ptr<Answer>> by_memory_;
  std::map<std::thread::id, std::shared_ptr<Answer>> unmarked_;
};

}  // namespace ingot::runtime::remote
