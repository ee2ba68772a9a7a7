// One thread's work on one device: records into a window, and flushes it through the device's backend.
//
// A stream outlives its thread. Any thread may call it; no method takes another stream's lock while it holds this
// one's, except that a custom call's rule records on a side stream of its own.
#pragma once
#include <functional>
#include <optional>

#include "runtime/formulas.hpp"
#include "runtime/light_lock.hpp"
#include "runtime/plan_cache.hpp"
#include "runtime/reference.hpp"
#include "runtime/window.hpp"

namespace ingot::runtime {

/// A whole graph that comes ready made, as a program's does.
struct Job {
  ir::Hash key;                      ///< stands for the graph
  std::function<ir::Graph()> graph;  ///< called only if it has no plan yet
};

class Stream {
 public:
  explicit Stream(Context& context) : context_(context) {}

  /// Both return a value with one reference.
  Value* record(const ir::Primitive& primitive, std::span<Value* const> operands);
  Value* adopt(const ir::Primitive& primitive, BufferRef buffer);
  /// The result of a formula that it knows. Or else null, and a `start` if it can `learn` from what is recorded next.
  Value* record_again(const FormulaCall& call, Window::Mark& start);
  void learn(const FormulaCall& call, Window::Mark start, const Value& result);
  /// Records a Call and its Results at once, so that no flush comes between them. Returns the latter.
  std::vector<Value*> record_call(const ir::Primitive& call, Value* arguments, std::span<const ir::Primitive> results);

  /// Stores those of `values` that belong to this stream, along with whatever else the window should store.
  void evaluate(std::span<Value* const> values);
  /// Records a primitive and flushes it into `destination`, where nothing keeps it. A Scatter's base is that memory
  /// too. Records nothing and returns false if the flush would also read the memory.
  bool try_evaluate_into(const ir::Primitive& primitive, std::span<Reference> operands, BufferRef destination);
  /// After it, only views read borrowed memory.
  void flush();
  /// Like flush(), but leaves a failure to whoever reads a value that it concerns.
  void try_flush();

  /// What evaluating these, which belong to this stream, would hand to the backend. Changes nothing.
  Preview preview(std::span<Value* const> values);

  /// The views that lead from a stored value, or one that computes, to this one of this stream: that value comes first.
  std::vector<Reference> views_behind(Value& value);
  /// The operands of a value of this stream, if another device should record it again: a view or a source, or the first
  /// time that it is asked for, pending elementwise work.
  std::optional<std::vector<Reference>> operands_to_share(const Value& value);

  void plan(const Job& job);
  /// `values` and `words` are by node. The inputs' values are stored, and the outputs' get their buffers.
  void run(const Job& job, const ir::Graph& origins, std::span<Value* const> values, std::span<std::uint64_t> words);

  enum class State : std::uint8_t { Empty, Pending, Locked };
  /// Waits for nothing, so a thread may ask a stream that it is flushing.
  State state();

  Context& context() const { return context_; }
  ValueArena& arena() { return arena_; }
  Stream* next_of_thread = nullptr;  ///< links the streams that one thread is using

 private:
  /// Whether it is quantized, or waits in another stream.
  bool is_foreign(const Value& value) const { return value.stream != this && !value.is_stored(); }
  Value* new_value(const ir::Primitive& primitive);
  Value* append(const ir::Primitive& primitive, std::span<Value* const> operands);
  Value* record_on_foreign(const ir::Primitive& primitive, std::span<Value* const> operands);
  void ask(std::span<Value* const> values);
  void settle(Value* operand);
  void include_effects();
  void submit_asked(std::span<Value* const> values);
  void submit(bool ends_loans = false);
  void run_window(bool ends_loans = false);
  void forget_settled_borrowers();
  void empty_window() noexcept;
  void try_submit();
  std::shared_ptr<BoundPlan> find_plan(const Job& job);
  std::shared_ptr<BoundPlan> find_plan(const ir::Hash& key, Preparation preparation, const auto& make_graph);
  std::shared_ptr<BoundPlan> prepare(std::shared_ptr<const ir::Graph> graph, Preparation preparation);
  /// `values` is the window, or what stands in for it.
  void run(BoundPlan& plan, auto& values);
  std::shared_ptr<Checks> gather_checks(const BoundPlan& plan, auto& values);

  Context& context_;
  LightLock mutex_;
  ValueArena arena_;
  Window window_;
  Formulas formulas_;
  std::vector<BufferRef> buffers_;  // by slot, during a flush
  std::vector<void*> memory_;
  std::vector<std::pair<ir::NodeId, Error>> failed_calls_;
  std::vector<Reference> effects_;    // the calls that have yet to run, in order, each followed by its results
  std::vector<Reference> borrowers_;  // recipes that compute from borrowed memory
  const Value* destined_ = nullptr;   // during try_evaluate_into
  BufferRef destination_;
};

}  // namespace ingot::runtime
