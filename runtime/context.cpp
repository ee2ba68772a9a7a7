#include "runtime/context.hpp"

#include <algorithm>

#include "ir/fail.hpp"
#include "runtime/loans.hpp"
#include "runtime/stream.hpp"
#include "runtime/timeline.hpp"

namespace ingot::runtime {
namespace {

// A plain pointer, so that destructors that run after the thread's own can still record.
thread_local Stream* own_streams = nullptr;

struct StreamReturner {
  ~StreamReturner() {
    while (own_streams != nullptr) {
      Stream& stream = *std::exchange(own_streams, own_streams->next_of_thread);
      stream.context().retire(stream);
    }
  }
};

/// The other devices of its card may have idle memory, or still be reading what was theirs to borrow.
bool make_room(const Context& context) {
  if (context.card().next_sibling() == nullptr) return false;
  for (Context* each = &context.card(); each != nullptr; each = each->next_sibling()) {
    if (const std::unique_ptr<Event> end = each->hardware().mark()) end->wait();
  }
  settle_loans();
  for (Context* each = &context.card(); each != nullptr; each = each->next_sibling()) each->pool.trim();
  return true;
}

}  // namespace

Context::Context(std::string name, std::unique_ptr<Backend> backend)
    : name_(std::move(name)),
      backend_(std::move(backend)),
      pool(hardware(), name_, [this] { return make_room(*this); }),
      checks(hardware()) {}

Stream& Context::stream() {
  require_usable();
  for (Stream* stream = own_streams; stream != nullptr; stream = stream->next_of_thread) {
    if (&stream->context() == this) return *stream;
  }
  return lend_stream(false);
}

// One that is locked may be running a rule, which is waiting for this very call.
Stream& Context::lend_stream(bool must_be_empty) {
  thread_local const StreamReturner returner;
  const std::scoped_lock lock(mutex_);
  const auto suits = [&](Stream* idle) {
    return idle->state() <= (must_be_empty ? Stream::State::Empty : Stream::State::Pending);
  };
  const auto idle = std::ranges::find_if(idle_streams_.rbegin(), idle_streams_.rend(), suits);
  Stream* stream = idle != idle_streams_.rend() ? *idle : streams_.emplace_back(std::make_unique<Stream>(*this)).get();
  std::erase(idle_streams_, stream);
  stream->next_of_thread = std::exchange(own_streams, stream);
  return *stream;
}

void Context::retire(Stream& stream) {
  if (is_forked_) return;
  const std::scoped_lock lock(mutex_);
  idle_streams_.push_back(&stream);
}

SideStream::~SideStream() {
  stream_.try_flush();  // what a failure has left would keep it from serving again
  Stream** link = &own_streams;
  while (*link != &stream_) link = &(*link)->next_of_thread;
  *link = stream_.next_of_thread;
  stream_.context().retire(stream_);
}

void Context::submit(const std::function<void()>& flush) {
  Timeline* profiled = timeline.load(std::memory_order_acquire);
  if (profiled == nullptr || !profiled->is_on()) return hardware().submit(flush);
  profiled->time_flush([&] { hardware().submit(flush); });
}

void Context::run(const Executable& executable, const Frame& frame) {
  Timeline* profiled = timeline.load(std::memory_order_acquire);
  if (profiled == nullptr || !profiled->is_on()) return executable.run(frame);
  executable.run_timed(frame, *profiled);
}

// Each device is asked for its stream, since one that a SideStream hides may be in the middle of a flush.
void try_flush_thread() {
  for (const Stream* stream = own_streams; stream != nullptr; stream = stream->next_of_thread) {
    try {
      stream->context().stream().try_flush();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the device was left behind by a fork
    }
  }
}

Context& Context::sibling_on(Driver& driver) {
  const std::scoped_lock lock(mutex_);
  Context* last = nullptr;
  for (Context* each = this; each != nullptr; last = each, each = each->next_sibling()) {
    if (&each->hardware() == &driver) return *each;
  }
  auto* sibling = new Context(name_, backend_->on_queue(driver));
  sibling->card_ = this;
  sibling->fuses = fuses.load();
  sibling->is_deterministic = is_deterministic.load();
  last->next_sibling_.store(sibling, std::memory_order_release);
  return *sibling;
}

void Context::note_fork() {
  for (Context* each = this; each != nullptr; each = each->next_sibling()) each->is_forked_ = true;
}

void Context::throw_forked() const {
  fail(Error::Kind::Device, "{} was opened before this process was forked, and cannot be used in it", name_);
}

Draw Context::advance_random(std::uint64_t steps) {
  require_usable();
  const std::scoped_lock lock(card_->mutex_);
  Draw& next = card_->next_draw_;
  return std::exchange(next, {next.seed, next.number + steps});
}

void Context::set_random(Draw next) {
  require_usable();
  const std::scoped_lock lock(card_->mutex_);
  card_->next_draw_ = next;
}

}  // namespace ingot::runtime
