#include "runtime/jit/replays.hpp"

#include <algorithm>

#include "ingot/error.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime {
namespace {

// A loop that holds its last results while it computes the next goes back and forth between two sets of buffers.
constexpr std::size_t max_recordings = 2;
// Fewer changes than this do not repay a second recording.
constexpr std::size_t min_changes_to_record = 4;

}  // namespace

Replays::Replays(Driver& driver, std::span<const Step> steps) : driver_(driver) {
  for (const Step& step : steps) arguments_.resize(arguments_.size() + step.arguments);
  for (const std::uint64_t* next = arguments_.data(); const Step& step : steps) {
    dispatches_.push_back({step.kernel, step.workgroups, {next, step.arguments}});
    next += step.arguments;
  }
}

std::span<std::uint64_t> Replays::piece_of(Recording& recording, const Dispatch& dispatch) const {
  return {recording.arguments.data() + (dispatch.arguments.data() - arguments_.data()), dispatch.arguments.size()};
}

std::size_t Replays::count_changes(Recording& recording) const {
  return std::ranges::count_if(dispatches_, [&](const Dispatch& dispatch) {
    return !std::ranges::equal(dispatch.arguments, piece_of(recording, dispatch));
  });
}

Replays::Recording* Replays::choose() {
  Recording* best = nullptr;
  std::size_t fewest = SIZE_MAX;
  for (Recording& recording : recordings_) {
    if (const std::size_t changes = count_changes(recording); changes < fewest) {
      best = &recording;
      fewest = changes;
    }
  }
  if (fewest < min_changes_to_record || recordings_.size() == max_recordings) return best;
  std::unique_ptr<Replay> replay = driver_.record(dispatches_);
  if (replay == nullptr) return best;
  return &recordings_.emplace_back(Recording{std::move(replay), arguments_});
}

bool Replays::try_run() {
  Recording* recording = nullptr;
  try {
    recording = choose();
    if (recording == nullptr) return false;
    for (std::size_t place = 0; place < dispatches_.size(); ++place) {
      const std::span<const std::uint64_t> wanted = dispatches_[place].arguments;
      const std::span<std::uint64_t> recorded = piece_of(*recording, dispatches_[place]);
      if (std::ranges::equal(wanted, recorded)) continue;
      recording->replay->rebind(place, wanted);
      std::ranges::copy(wanted, recorded.begin());
    }
  } catch (const Error& error) {
    warn_once("replay", std::string("a plan could not be replayed, so its kernels are launched: ") + error.what());
    return false;
  }
  recording->replay->run();
  return true;
}

}  // namespace ingot::runtime
