#include "runtime/calls/callee.hpp"

#include <deque>

#include "ir/calls.hpp"
#include "runtime/capture.hpp"
#include "runtime/context.hpp"
#include "runtime/reference.hpp"
#include "runtime/sharing.hpp"
#include "runtime/stream.hpp"

namespace ingot::runtime {
namespace {

using ir::Op;
using ir::Passed;

struct Callees {
  std::mutex mutex;
  std::deque<Callee> list;
};

Callees& callees() {
  static Callees& instance = *new Callees;
  return instance;
}

Reference record_arguments(Context& context, const CallRecord& call) {
  Reference list(record(context, {.op = Op::Literal, .dtype = DType::Bool, .origin = call.origin}, {}));
  const auto append = [&](Passed passed, const ir::Primitive& like, Value* value) {
    const std::array operands{list.get(), value != nullptr && like.size() > 0 ? value : list.get()};
    list.reset(record(context, ir::argument(passed, like.dtype, like.shape, call.origin), operands));
  };
  for (Value* input : call.inputs) append(Passed::Tensor, input->primitive, input);
  for (const ir::Bits bits : call.constants) {
    const Reference number(record(context, {.op = Op::Number, .dtype = DType::U64, .bits = bits}, {}));
    append(Passed::Constant, number->primitive, number.get());
  }
  for (const ir::Primitive& result : call.results) append(Passed::Result, result, nullptr);
  return list;
}

std::vector<Value*> capture_call(const ir::Primitive& head, Value* arguments, std::span<const ir::Primitive> results) {
  const Reference call(record_captured(head, std::array{arguments}));
  if (Capture* capture = Capture::active(); capture != nullptr && ir::is_effect(head)) capture->add_effect(*call);
  std::vector<Value*> values;
  for (const ir::Primitive& result : results) values.push_back(record_captured(result, std::array{call.get()}));
  return values;
}

}  // namespace

ir::Bits add_callee(Callee callee) {
  const std::scoped_lock lock(callees().mutex);
  callees().list.push_back(std::move(callee));
  return callees().list.size() - 1;
}

const Callee& find_callee(ir::Bits id) {
  const std::scoped_lock lock(callees().mutex);
  return callees().list[id];
}

std::vector<Value*> record_call(Context& device, const CallRecord& call) {
  Context& context = device_for(device, call.inputs);
  const Reference arguments = record_arguments(context, call);
  const ir::Primitive head{
      .op = Op::Call, .dtype = DType::Bool, .axis = call.has_effects, .bits = call.callee, .origin = call.origin};
  std::vector<ir::Primitive> results;
  for (const ir::Primitive& like : call.results) {
    results.push_back(
        {.op = Op::Result, .dtype = like.dtype, .bits = results.size(), .shape = like.shape, .origin = call.origin});
  }
  if (captures(context)) return capture_call(head, arguments.get(), results);
  return context.stream().record_call(head, arguments.get(), results);
}

}  // namespace ingot::runtime
