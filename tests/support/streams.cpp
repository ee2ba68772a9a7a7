#include "tests/support/streams.hpp"

#include <cstdlib>
#include <deque>
#include <future>

#include "runtime/context.hpp"
#include "tests/support/fresh_device.hpp"
#include "tests/support/libcuda.hpp"

namespace ingot::test {
namespace {

// One lock for all imitations, since each may run the work of another.
std::recursive_mutex mutex;

/// Each piece of work takes a millisecond by its clock.
struct LazyQueue {
  std::deque<std::function<void()>> queued;
  std::size_t done = 0;

  std::size_t add(std::function<void()> work) {
    const std::scoped_lock lock(mutex);
    queued.push_back(std::move(work));
    return end();
  }

  std::size_t end() const {
    const std::scoped_lock lock(mutex);
    return done + queued.size();
  }

  void run_up_to(std::size_t place) {
    const std::scoped_lock lock(mutex);
    while (done < place) {
      const std::function<void()> work = std::move(queued.front());
      queued.pop_front();
      ++done;
      work();
    }
  }
};

class Place final : public runtime::Stamp {
 public:
  explicit Place(LazyQueue& queue) : queue_(queue), place_(queue.end()) {}

  bool is_reached() const override {
    const std::scoped_lock lock(mutex);
    return queue_.done >= place_;
  }
  void wait() const override { queue_.run_up_to(place_); }
  double seconds_since(const Stamp& earlier) const override {
    return 1e-3 * (static_cast<double>(place_) - static_cast<double>(dynamic_cast<const Place&>(earlier).place_));
  }

 private:
  LazyQueue& queue_;
  std::size_t place_;
};

class Imitation final : public ForwardingDriver {
 public:
  LazyQueue queue;

  Addresses addresses() const override { return real.addresses(); }
  int alignment() const override { return real.alignment(); }
  void* allocate_pinned(std::size_t bytes) override { return std::malloc(bytes); }
  void release_pinned(void* memory) noexcept override { std::free(memory); }

  void release(void* memory) noexcept override {
    wait();
    real.release(memory);
  }

  void queue_upload(void* to, std::span<const std::byte> from) override {
    queue.add([=, this] { real.upload(to, from); });
  }
  void queue_download(std::span<std::byte> to, const void* from) override {
    queue.add([=, this] { real.download(to, from); });
  }
  void upload(void* to, std::span<const std::byte> from) override {
    queue_upload(to, from);
    wait();
  }
  void download(std::span<std::byte> to, const void* from) override {
    queue_download(to, from);
    wait();
  }

  void launch(const runtime::Dispatch& dispatch) override {
    queue.add([this, dispatch, arguments = std::vector(dispatch.arguments.begin(), dispatch.arguments.end())] {
      dispatch.kernel->launch(dispatch.workgroups, arguments);
      real.wait();
    });
  }

  void follow(Hardware& other) override {
    queue.add([place = Place(dynamic_cast<Imitation&>(other).queue)] { place.wait(); });
  }
  std::unique_ptr<runtime::Stamp> stamp() override { return std::make_unique<Place>(queue); }
  std::unique_ptr<runtime::Event> mark() override { return stamp(); }
  void wait() override { Place(queue).wait(); }
};

bool waits_for_imitation(LazyQueue& queue, const std::function<void()>& action) {
  const std::size_t gate = queue.add([] {});
  action();
  return queue.done >= gate;
}

bool waits_for_stream(void* stream, const std::function<void()>& action) {
  struct Gate {
    std::promise<void> opened;
    std::atomic<bool> gave_up = false;
  } gate;
  void (*const stand_still)(void*) = [](void* data) {
    constexpr std::chrono::seconds patience{2};
    auto& [opened, gave_up] = *static_cast<Gate*>(data);
    gave_up = opened.get_future().wait_for(patience) == std::future_status::timeout;
  };
  const PrimaryContext context;
  call_cuda("cuLaunchHostFunc", stream, stand_still, &gate);
  std::packaged_task<void()> task(action);
  task();
  gate.opened.set_value();
  call_cuda("cuStreamSynchronize", stream);
  task.get_future().get();
  return gate.gave_up;
}

Imitation* imitation_of(Device device) { return dynamic_cast<Imitation*>(&device.context().hardware()); }

}  // namespace

Device open_card() {
  if (device_is("cuda")) return "cuda";
  const Device card = open_on(*new Imitation);
  card.set_deterministic(true);  // so that no plan is replaced, and with it a kernel that is still queued
  return card;
}

Device open_stream(Device card) {
  if (imitation_of(card) != nullptr) return Device(card.context().sibling_on(*new Imitation));
  const PrimaryContext context;
  return Device::cuda_on_stream(0, new_cuda_stream());
}

bool waits_for(Device device, const std::function<void()>& action) {
  if (Imitation* imitation = imitation_of(device)) return waits_for_imitation(imitation->queue, action);
  return waits_for_stream(device.native_stream(), action);
}

void check_does_not_wait(Device device, const std::function<void(int round)>& round) {
  round(0);
  device.sync();
  CHECK_FALSE(waits_for(device, [&] { round(1); }));
}

}  // namespace ingot::test
