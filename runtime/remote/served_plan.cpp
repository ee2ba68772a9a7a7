#include "runtime/remote/served_plan.hpp"

#include <bit>
#include <utility>

#include "ir/fail.hpp"
#include "runtime/remote/protocol.hpp"

namespace ingot::runtime::remote {
namespace {

ir::Bits as_element(std::uint64_t word, DType dtype) {
  return dtype == DType::Bool ? ir::Bits{word != 0} : word & (~ir::Bits{0} >> (64 - 8 * ir::size_of(dtype)));
}

}  // namespace

ServedPlan::ServedPlan(Order order) : order_(std::move(order)), variables_(variable_nodes(*order_.graph)) {
  bindings_.resize(order_.storage.slots.size() + variables_.size());
  for (const ir::Node& node : order_.graph->nodes) words_.push_back(node.op == ir::Op::Literal ? node.bits : 0);
}

void ServedPlan::bind(std::uint32_t place, std::uint64_t value) {
  if (place >= bindings_.size())
    fail(Error::Kind::Argument, "a plan of {} bindings has none at {}", bindings_.size(), place);
  bindings_[place] = value;
}

void ServedPlan::run(Workplace& workplace, std::int64_t number) {
  find_buffers(workplace.holdings(), number);
  find_words(workplace.holdings());
  if (has_spoiled_input() || !try_getting_ready(workplace)) return detour_.run({workplace, order_, buffers_, words_});
  const Failure failure = try_launch(workplace);
  for (std::size_t slot = 0; slot < buffers_.size(); ++slot) {
    if (order_.writes(slot)) buffers_[slot]->failure = failure;
  }
}

// Kernels trust what they leave for each other, so no other slot may reach what is written.
void ServedPlan::find_buffers(Holdings& holdings, std::int64_t number) {
  buffers_.clear();
  for (std::size_t slot = 0; slot < order_.storage.slots.size(); ++slot) {
    const std::uint64_t id = bindings_[slot];
    ClientBuffer& buffer = holdings.buffer(id, static_cast<std::uint64_t>(order_.storage.slots[slot].bytes));
    if (std::exchange(buffer.last_run, number) == number && (buffer.is_written_by_last_run || order_.writes(slot))) {
      fail(Error::Kind::Argument, "a run writes buffer {}, which is bound twice", id);
    }
    buffer.is_written_by_last_run = order_.writes(slot);
    buffers_.push_back(&buffer);
  }
}

void ServedPlan::find_words(Holdings& holdings) {
  for (std::size_t place = order_.storage.slots.size(); const ir::NodeId id : variables_) {
    const ir::Node& node = (*order_.graph)[id];
    const std::uint64_t value = bindings_[place++];
    words_[id] = node.op == ir::Op::Number ? as_element(value, node.dtype)
                                           : std::bit_cast<std::uintptr_t>(holdings.lend_flag(value));
  }
}

bool ServedPlan::has_spoiled_input() const {
  for (std::size_t slot = 0; slot < buffers_.size(); ++slot) {
    if (order_.storage.slots[slot].input != ir::no_node && buffers_[slot]->failure) return true;
  }
  return false;
}

void ServedPlan::build(Workplace& workplace) {
  Prepared prepared = workplace.prepare(order_.graph, order_.preparation);
  is_planned_otherwise_ = !order_.is_met_by(prepared.executable->storage);
  if (is_planned_otherwise_) return workplace.count_fallback();
  prepared_ = std::move(prepared);
}

void ServedPlan::improve(Workplace& workplace) {
  Preparation preparation = order_.preparation;
  preparation.is_hot = true;
  Prepared better = workplace.prepare(order_.graph, preparation);
  if (better.executable != nullptr && order_.is_met_by(better.executable->storage)) prepared_ = std::move(better);
}

bool ServedPlan::try_getting_ready(Workplace& workplace) try {
  if (prepared_.executable == nullptr && !is_planned_otherwise_) build(workplace);
  if (is_planned_otherwise_) return false;
  if (runs_++ == Preparation::hot_runs && prepared_.executable->is_provisional) improve(workplace);
  memory_.clear();
  for (ClientBuffer* buffer : buffers_) memory_.push_back(workplace.holdings().memory_of(*buffer));
  memory_.resize(prepared_.executable->storage.slots.size());
  workplace.add_scratch(prepared_, memory_);
  return true;
} catch (const Error&) {
  return false;  // the detour meets the same error, and finds out which results it concerns
}

Failure ServedPlan::try_launch(Workplace& workplace) try {
  workplace.launch(prepared_, {words_, memory_});
  return nullptr;
} catch (const Error& error) {
  return std::make_shared<Error>(error);
}

}  // namespace ingot::runtime::remote
