#include "tests/sim/signals.hpp"

#include "tests/sim/fault.hpp"

namespace ingot::sim {

void Signals::init(const Stretch& at, int arrivals, int thread) {
  const ir::Bits unused = 0;
  memory_.store(at, &unused, thread);
  const int agent = order_.thread_agents() + static_cast<int>(signals_.size());
  const Signal signal{agent, arrivals, arrivals, 0, 0, order_.empty_clock(), order_.empty_clock()};
  if (!signals_.try_emplace({at.member, at.array, at.index}, signal).second)
    throw Fault{"a signal is initialised twice"};
}

Signals::Signal& Signals::find(const Stretch& at, int thread) {
  ir::Bits unused = 0;
  memory_.load(at, &unused, thread);
  const auto found = signals_.find({at.member, at.array, at.index});
  if (found == signals_.end()) throw Fault{fmt::format("element {} is no signal", at.index)};
  return found->second;
}

void Signals::arrive(const Stretch& at, std::int64_t expected_bytes, int thread) {
  Signal& signal = find(at, thread);
  order_.release(thread, signal.gathered);
  signal.missing_bytes += expected_bytes;
  count_arrival(signal);
}

void Signals::arrive_for_copies(const Stretch& at, std::span<const Stretch> copies, int thread) {
  Signal& signal = find(at, thread);
  for (const Stretch& copy : copies) memory_.land_on_signal(copy, signal.agent, false);
  count_arrival(signal);
}

void Signals::count_tile_load(const Stretch& at, const Stretch& lines, std::int64_t bytes, int thread) {
  Signal& signal = find(at, thread);
  memory_.land_on_signal(lines, signal.agent, true);
  signal.missing_bytes -= bytes;
  end_phase_if_complete(signal);
}

bool Signals::wait(const Stretch& at, int parity, int thread) {
  const Signal& signal = find(at, thread);
  if (signal.parity == parity) return false;
  order_.acquire(thread, signal.released);
  return true;
}

void Signals::count_arrival(Signal& signal) {
  if (--signal.missing_arrivals < 0) throw Fault{"a signal's phase gets more arrivals than it takes"};
  end_phase_if_complete(signal);
}

void Signals::end_phase_if_complete(Signal& signal) {
  if (signal.missing_arrivals != 0 || signal.missing_bytes != 0) return;
  order_.stamp(signal.agent, signal.gathered);
  signal.released = signal.gathered;
  signal.missing_arrivals = signal.arrivals;
  signal.parity ^= 1;
}

}  // namespace ingot::sim
