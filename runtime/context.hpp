// All the state of one open device. It is never destroyed, so tensors and threads may outlive main().
#pragma once
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/checks.hpp"
#include "runtime/plan_cache.hpp"
#include "runtime/pool.hpp"
#include "runtime/record.hpp"

namespace ingot::runtime {

class Timeline;

class Context {
 public:
  Context(std::string name, std::unique_ptr<Backend> backend);

  const std::string& name() const { return name_; }
  Backend& backend() { return *backend_; }
  Hardware& hardware() { return backend_->hardware(); }

  /// The device that opened this one's card: itself, unless it works on a caller's stream.
  Context& card() const { return *card_; }
  /// Of a card: the device on another driver of it, which is opened the first time.
  Context& sibling_on(Driver& driver);
  /// From the card on, links all its devices.
  Context* next_sibling() const { return next_sibling_.load(std::memory_order_acquire); }

  /// The calling thread's stream.
  Stream& stream();
  /// Takes back the stream of a thread that ends, for a later thread to go on with.
  void retire(Stream& stream);

  /// Encloses each flush, for the hardware and for a profile.
  void submit(const std::function<void()>& flush);
  /// Within that: queues an executable's work, timed if a profile wants it.
  void run(const Executable& executable, const Frame& frame);

  void require_usable() const {
    if (is_forked_) throw_forked();
  }
  void note_fork();

  /// The next draw of the card's random sequence, which advances by `steps`.
  Draw advance_random(std::uint64_t steps);
  void set_random(Draw next);

 private:
  friend class SideStream;

  /// One that an ended thread has left, or else a new one.
  Stream& lend_stream(bool must_be_empty);
  [[noreturn]] void throw_forked() const;

  std::string name_;
  std::unique_ptr<Backend> backend_;
  bool is_forked_ = false;
  Context* card_ = this;
  std::atomic<Context*> next_sibling_ = nullptr;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Stream>> streams_;
  std::vector<Stream*> idle_streams_;
  Draw next_draw_{};

 public:
  Pool pool;
  PlanCache plans;
  CheckLog checks;
  Counters counters;
  std::atomic<bool> fuses = true, is_deterministic = false;
  std::atomic<Specialization> specialization = Specialization::UntilSizesVary;
  std::atomic<int> forced_variant = Preparation::no_variant;
  std::atomic<Timeline*> timeline = nullptr;  ///< from the first Profiler on
};

/// Submits what this thread has recorded, on every device. Failures are left to whoever reads.
void try_flush_thread();

/// While it lives, this thread records on another stream, so its pending work is neither flushed nor cut.
class SideStream {
 public:
  explicit SideStream(Context& context) : stream_(context.lend_stream(true)) {}
  ~SideStream();
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;

 private:
  Stream& stream_;
};

/// Opens a device, or finds it open. Throws an error that says what is wrong with the name, or what is missing.
Context& open_device(std::string_view name);

}  // namespace ingot::runtime
