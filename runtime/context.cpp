#include "runtime/context.hpp"

#include "ir/fail.hpp"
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

}  // namespace

Context::Context(std::string name, std::unique_ptr<Backend> backend)
    : name_(std::move(name)), backend_(std::move(backend)), pool(hardware(), name_), checks(hardware()) {}

Stream& Context::stream() {
  require_usable();
  for (Stream* stream = own_streams; stream != nullptr; stream = stream->next_of_thread) {
    if (&stream->context() == this) return *stream;
  }
  return lend_stream();
}

Stream& Context::lend_stream() {
  thread_local const StreamReturner returner;
  const std::scoped_lock lock(mutex_);
  if (idle_streams_.empty()) idle_streams_.push_back(streams_.emplace_back(std::make_unique<Stream>(*this)).get());
  Stream* stream = idle_streams_.back();
  idle_streams_.pop_back();
  stream->next_of_thread = std::exchange(own_streams, stream);
  return *stream;
}

void Context::retire(Stream& stream) {
  if (is_forked_) return;
  const std::scoped_lock lock(mutex_);
  idle_streams_.push_back(&stream);
}

SideStream::~SideStream() {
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

void try_flush_thread() {
  for (Stream* stream = own_streams; stream != nullptr; stream = stream->next_of_thread) stream->try_flush();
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
