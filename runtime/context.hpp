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

class Context {
 public:
  Context(std::string name, std::unique_ptr<Backend> backend);

  const std::string& name() const { return name_; }
  Backend& backend() { return *backend_; }
  Hardware& hardware() { return backend_->hardware(); }

  /// The calling thread's stream.
  Stream& stream();
  /// Takes back the stream of a thread that ends, for a later thread to go on with.
  void retire(Stream& stream);

  void require_usable() const {
    if (is_forked_) throw_forked();
  }
  void note_fork() { is_forked_ = true; }

  /// The next draw of the random sequence, which advances by `steps`.
  Draw advance_random(std::uint64_t steps);
  void set_random(Draw next);

 private:
  friend class SideStream;

  Stream& lend_stream();
  [[noreturn]] void throw_forked() const;

  std::string name_;
  std::unique_ptr<Backend> backend_;
  bool is_forked_ = false;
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
};

/// While it lives, this thread records on another stream, so its pending work is neither flushed nor cut.
class SideStream {
 public:
  explicit SideStream(Context& context) : stream_(context.lend_stream()) {}
  ~SideStream();
  SideStream(const SideStream&) = delete;
  SideStream& operator=(const SideStream&) = delete;

 private:
  Stream& stream_;
};

/// Opens a device, or finds it open. Throws an error that says what is wrong with the name, or what is missing.
Context& open_device(std::string_view name);

}  // namespace ingot::runtime
