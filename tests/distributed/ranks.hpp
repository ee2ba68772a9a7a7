// The tests of this folder hold for any number of ranks. Without mpirun there is one.
#pragma once
#include <doctest/doctest.h>

#include <chrono>
#include <thread>

#include "ingot/distributed.hpp"
#include "ingot/ingot.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"

namespace ingot::test {

/// Runs a test unless there are fewer ranks than it needs, or NCCL is missing.
inline void with_ranks(int fewest, const std::function<void(const Communicator&)>& test,
                       CommunicatorOptions options = {.timeout_seconds = 120}) {
  std::optional<Communicator> world;
  try {
    world.emplace(options);
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with("NCCL is not available")) return say_skipped(error.what());
    throw;
  }
  if (const std::string launched = variable("OMPI_COMM_WORLD_SIZE"); !launched.empty()) {
    REQUIRE(world->size() == std::stoi(launched));
  }
  if (world->size() < fewest) return say_skipped("this needs mpirun");
  test(*world);
}

/// A flag that all ranks see, with no help from the communicator. They are on one machine.
class Signal {
 public:
  explicit Signal(const Communicator& world) : world_(world) {
    const std::string own = (folder_.path() / "raised").string();
    const std::vector<std::uint8_t> letters(own.begin(), own.end());
    const auto of_first = world.broadcast(tensor(letters, {std::ssize(letters)})).to_vector<std::uint8_t>();
    file_ = std::string(of_first.begin(), of_first.end());
  }
  ~Signal() { world_.all_reduce(0); }  // rank 0 keeps the folder until all have looked

  void raise() const { std::filesystem::create_directory(file_); }
  bool is_raised_soon() const {
    for (int i = 0; i < 6000 && !exists(file_); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return exists(file_);
  }

 private:
  Communicator world_;
  TemporaryFolder folder_;
  std::filesystem::path file_;
};

}  // namespace ingot::test
