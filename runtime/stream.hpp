// One thread's work on one device: records into a window, and flushes it through the device's backend.
//
// A stream outlives its thread. Any thread may call it; no method takes another stream's lock while it holds this
// one's.
#pragma once
#include "runtime/light_lock.hpp"
#include "runtime/plan_cache.hpp"
#include "runtime/window.hpp"

namespace ingot::runtime {

class Stream {
 public:
  explicit Stream(Context& context) : context_(context) {}

  /// Both return a value with one reference.
  Value* record(const ir::Primitive& primitive, std::span<Value* const> operands);
  Value* adopt(const ir::Primitive& primitive, BufferRef buffer);

  /// Stores those of `values` that belong to this stream, along with whatever else the window should store.
  void evaluate(std::span<Value* const> values);
  void flush();
  /// Like flush(), but leaves a failure to whoever reads a value that it concerns.
  void try_flush();

  Context& context() const { return context_; }
  ValueArena& arena() { return arena_; }
  Stream* next_of_thread = nullptr;  ///< links the streams that one thread is using

 private:
  Value* new_value(const ir::Primitive& primitive);
  void ask(std::span<Value* const> values);
  void submit();
  void run_window();
  void empty_window() noexcept;
  void try_submit();
  std::shared_ptr<BoundPlan> find_plan();
  std::shared_ptr<BoundPlan> prepare(std::shared_ptr<const ir::Graph> graph, Preparation preparation);
  void run(BoundPlan& plan);
  std::shared_ptr<Checks> gather_checks(const BoundPlan& plan);

  Context& context_;
  LightLock mutex_;
  ValueArena arena_;
  Window window_;
  std::vector<BufferRef> buffers_;  // by slot, during a flush
  std::vector<void*> memory_;
};

}  // namespace ingot::runtime
