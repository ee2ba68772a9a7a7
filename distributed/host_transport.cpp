#include "distributed/host_transport.hpp"

#include <deque>

#include "distributed/world.hpp"

namespace ingot::distributed {
namespace {

class ThroughHost final : public runtime::Transport {
 public:
  explicit ThroughHost(runtime::Hardware& hardware) : hardware_(hardware) {}

  void start(const Transfer& transfer) override { world_.start(on_host(transfer)); }

  void run(const Transfer& transfer) override {
    world_.run(on_host(transfer));
    finish();
  }

  void finish() override {
    world_.finish();
    for (const Copy& copy : copies_) hardware_.upload(copy.home, copy.received);
    copies_.clear();
  }

 private:
  struct Copy {
    std::vector<std::byte> sent, received;
    void* home;
  };

  Transfer on_host(Transfer transfer) {
    if (hardware_.addresses() == runtime::Hardware::Addresses::Host) {
      hardware_.wait();
      return transfer;
    }
    const auto room = [&](Transfer::Kind with_all_parts) {
      return std::vector<std::byte>(transfer.part_bytes() * (transfer.kind == with_all_parts ? world_.size() : 1));
    };
    copies_.push_back({room(Transfer::Kind::ReduceScatter), room(Transfer::Kind::AllGather), transfer.to});
    hardware_.download(copies_.back().sent, transfer.from);
    transfer.from = copies_.back().sent.data();
    transfer.to = copies_.back().received.data();
    return transfer;
  }

  runtime::Hardware& hardware_;
  World& world_ = World::get();
  std::deque<Copy> copies_;
};

}  // namespace

std::unique_ptr<runtime::Transport> make_host_transport(runtime::Hardware& hardware) {
  return std::make_unique<ThroughHost>(hardware);
}

}  // namespace ingot::distributed
