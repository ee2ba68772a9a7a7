#include "runtime/context.hpp"

#include "ir/fail.hpp"
#include "runtime/stream.hpp"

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

void Context::throw_forked() const {
  fail(Error::Kind::Device, "{} was opened before this process was forked, and cannot be used in it", name_);
}

Draw Context::advance_random(std::uint64_t steps) {
  require_usable();
  const std::scoped_lock lock(mutex_);
  return std::exchange(next_draw_, {next_draw_.seed, next_draw_.number + steps});
}

void Context::set_random(Draw next) {
  require_usable();
  const std::scoped_lock lock(mutex_);
  next_draw_ = next;
}

}  // namespace ingot::runtime
