#include "distributed/world.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "ir/hash.hpp"
#include "runtime/capture.hpp"
#include "runtime/plug_in/load.hpp"
#include "runtime/settings.hpp"

namespace ingot::distributed {
namespace {

using runtime::Network;

class Alone final : public Network {
 public:
  void run(const Transfer& transfer, Seconds /*timeout*/) override {
    std::memmove(transfer.to, transfer.from, transfer.part_bytes());
  }
};

/// How many ranks the launcher says there are: Open MPI's, or MPICH's and Slurm's. Zero if it does not say.
int launched_size() {
  return static_cast<int>(runtime::number_setting("OMPI_COMM_WORLD_SIZE", runtime::number_setting("PMI_SIZE", 0)));
}

std::unique_ptr<Network> open_network(void (*leave)(), bool (*is_sound)()) {
  const int expected = launched_size();
  if (expected == 0 && runtime::text_setting("PMIX_RANK").empty()) return std::make_unique<Alone>();
  const auto open =
      reinterpret_cast<decltype(&ingot_open_network)>(runtime::load_from_plug_in("mpi", "ingot_open_network"));
  std::unique_ptr<Network> network(open(leave, is_sound));
  if (expected == 0 || network->size == expected) return network;
  fail(Error::Kind::Device, "the launcher started {} ranks, but MPI sees {}: it belongs to another MPI than {} does",
       expected, network->size, runtime::plug_in_file("mpi").string());
}

std::uint64_t hash_of(const std::string& text) {
  ir::Words words(text.size() / sizeof(std::uint64_t) + 1);
  std::memcpy(words.data(), text.data(), text.size());
  return ir::hash(words).low;
}

std::string_view heading_of(std::string_view text) { return text.substr(0, text.find('\n')); }

World* opened = nullptr;

}  // namespace

World::World()
    : network_(open_network([] { opened == nullptr ? void() : opened->leave(); },
                            [] { return opened == nullptr || opened->is_sound_; })),
      summaries_(static_cast<std::size_t>(size())) {}

World& World::get() {
  static World& instance = *(opened = new World);
  return instance;
}

void World::note_failure(const std::string& cause) {
  if (size() > 1 && std::exchange(is_sound_, false)) end_ = cause;
}

void World::gather(const void* from, void* to, std::int64_t bytes) {
  run({.kind = Transfer::Kind::AllGather, .count = bytes, .from = from, .to = to});
}

std::vector<std::string> World::exchange(const std::string& text) {
  summary_ = {hash_of(text), std::ssize(text)};
  gather(&summary_, summaries_.data(), sizeof(Summary));
  if (std::ranges::count(summaries_, summary_) == size()) return {text};
  if (const auto ended = std::ranges::find(summaries_, Summary{}); ended != summaries_.end()) {
    end_ = fmt::format("rank {} has ended", ended - summaries_.begin());
    return {};
  }

  const auto longest = static_cast<std::size_t>(std::ranges::max(summaries_, {}, &Summary::length).length);
  (text_ = text).resize(longest);
  texts_.resize(longest * summaries_.size());
  gather(text_.data(), texts_.data(), std::ssize(text_));
  std::vector<std::string> texts;
  texts.reserve(summaries_.size());
  for (const Summary& summary : summaries_) texts.push_back(texts_.substr(texts.size() * longest, summary.length));
  return texts;
}

// The others may have long to go, as when one of them saves the model, so this waits without a limit.
void World::leave() noexcept try {
  const std::scoped_lock lock(mutex_);
  finish();
  if (end_) return;
  end_ = "MPI has been finalized";
  timeout_ = Seconds::max();
  summary_ = {};
  gather(&summary_, summaries_.data(), sizeof(Summary));
} catch (const Error& error) {
  note_failure(error.what());
}

Meeting::Meeting(const Call& call, Seconds timeout) : call_(call) {
  if (runtime::Capture::active() != nullptr) {
    call.fail(Error::Kind::Unsupported, "a recorded program cannot hold a collective");
  }
  check_working();
  world_.timeout_ = timeout;
}

Meeting::~Meeting() {
  if (!is_committed_ || world_.size() == 1) return;
  world_.note_failure(
      fmt::format("an earlier {} failed midway, so the ranks are out of step", call_.origin().operation));
  world_.abandoned_.insert(world_.abandoned_.end(), in_use_.begin(), in_use_.end());
}

std::vector<std::string> Meeting::exchange(const std::string& text) {
  std::vector<std::string> texts;
  try {
    texts = world_.exchange(text);
  } catch (const Error& error) {
    world_.note_failure(error.what());
  }
  check_working();
  return texts;
}

void Meeting::agree(const std::string& text) { check_headings(exchange(text)); }

void Meeting::check_headings(std::span<const std::string> texts) const {
  for (std::size_t rank = 1; rank < texts.size(); ++rank) {
    if (heading_of(texts[rank]) == heading_of(texts[0])) continue;
    call_.refuse("the ranks disagree: rank 0 is at {}, but rank {} is at {}", heading_of(texts[0]), rank,
                 heading_of(texts[rank]));
  }
}

void Meeting::conclude() {
  check_working();
  is_committed_ = false;
  in_use_.clear();
}

void Meeting::check_working() const {
  if (world_.end_) call_.fail(Error::Kind::Device, "{}", *world_.end_);
}

}  // namespace ingot::distributed
