#include "runtime/calls/rules.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "ir/fail.hpp"
#include "ir/json.hpp"
#include "runtime/calls/running.hpp"
#include "runtime/capture.hpp"
#include "runtime/context.hpp"

namespace ingot::runtime {
namespace {

constexpr std::size_t max_name_length = 64;

struct Entry {
  ir::Bits callee;
  RuleCondition condition;
};

struct Registry {
  template <class Mapped>
  using ByName = std::map<std::string, Mapped, std::less<>>;

  std::mutex mutex;
  ByName<ByName<Entry>> rules;  // by operation, then by device
  ByName<ir::Bits> finders;
};

Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

/// The most particular first. They are copies, since a condition is the user's code and may set rules itself.
std::vector<Entry> candidates(std::string_view device, std::string_view operation) {
  const std::scoped_lock lock(registry().mutex);
  const auto by_device = registry().rules.find(operation);
  if (by_device == registry().rules.end()) return {};
  std::vector<Entry> found;
  for (const std::string_view key : {device, device.substr(0, device.find(':')), std::string_view("*")}) {
    if (const auto entry = by_device->second.find(key); entry != by_device->second.end())
      found.push_back(entry->second);
  }
  return found;
}

}  // namespace

void check_operation_name(const char* function, std::string_view name) {
  const auto is_allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '.';
  };
  if (!name.empty() && name.size() <= max_name_length && std::ranges::all_of(name, is_allowed)) return;
  fail(Error::Kind::Argument, "{}: the name {} must have 1 to {} letters, digits, '_' and '.'", function,
       ir::in_quotes(name), max_name_length);
}

std::vector<TensorType> types_of(std::span<Value* const> values) {
  std::vector<TensorType> types;
  for (const Value* value : values) types.push_back({value->primitive.shape, value->primitive.dtype});
  return types;
}

std::vector<ir::Bits> bits_of(std::span<const double> numbers) {
  std::vector<ir::Bits> bits;
  for (const double number : numbers) bits.push_back(std::bit_cast<ir::Bits>(number));
  return bits;
}

std::optional<ir::Bits> find_rule(const Context& context, std::string_view operation,
                                  const std::vector<TensorType>& inputs) {
  for (const auto& [callee, condition] : candidates(context.name(), operation)) {
    if (!condition || condition(inputs)) return callee;
  }
  return {};
}

ir::Bits rule_finder(const std::string& operation) {
  const auto find_and_run = [operation](const CallFrame& frame) {
    std::vector<TensorType> types;
    types.reserve(frame.inputs.size());
    for (const CallFrame::Array& input : frame.inputs) types.push_back({input.shape, input.dtype});
    const std::optional<ir::Bits> rule = find_rule(frame.context, operation, types);
    if (!rule) fail(Error::Kind::Unsupported, "no rule takes these inputs on {}", frame.context.name());
    find_callee(*rule).run(frame);
  };
  const std::scoped_lock lock(registry().mutex);
  const auto [finder, is_new] = registry().finders.try_emplace(operation);
  if (is_new) finder->second = add_callee({find_and_run});
  return finder->second;
}

Value* record_by_rule(Context& context, std::string_view operation, const ir::Primitive& result,
                      std::span<Value* const> inputs, std::span<const double> numbers) {
  if (captures(context) || result.size() == 0 || is_inside_rule()) return nullptr;
  const std::optional<ir::Bits> rule = find_rule(context, operation, types_of(inputs));
  if (!rule) return nullptr;
  return record_call(context, {*rule, result.origin, false, inputs, bits_of(numbers), {&result, 1}}).front();
}

namespace {

// The rule of an elementwise primitive finds each operand in the result's shape.
Value* record_broadcast_by_rule(Context& context, const ir::Primitive& primitive, std::span<Value* const> operands) {
  if (is_inside_rule()) return nullptr;
  std::vector<TensorType> types = types_of(operands);
  for (TensorType& type : types) type.shape = primitive.shape;
  const std::optional<ir::Bits> rule = find_rule(context, ir::info(primitive.op).name, types);
  if (!rule) return nullptr;
  std::vector<Value*> inputs(operands.begin(), operands.end());
  std::vector<Reference> views;
  for (Value*& input : inputs) {
    if (input->primitive.shape == primitive.shape) continue;
    const ir::Primitive view{
        .op = ir::Op::Broadcast, .dtype = input->primitive.dtype, .shape = primitive.shape, .origin = primitive.origin};
    input = views.emplace_back(record(context, view, std::array{input})).get();
  }
  return record_call(context, {*rule, primitive.origin, false, inputs, {}, {&primitive, 1}}).front();
}

}  // namespace

Value* record_by_rule(Context& context, const ir::Primitive& primitive, std::span<Value* const> operands) {
  const ir::OpInfo& info = ir::info(primitive.op);
  if (info.op_class == ir::OpClass::Source || ir::is_view(primitive.op) || ir::is_call(primitive.op)) return nullptr;
  if (ir::is_scalar(primitive.op)) return record_broadcast_by_rule(context, primitive, operands);
  std::vector<double> axes;
  if (ir::is_reduction(primitive.op)) {
    for (const std::int64_t axis : primitive.reduced_axes()) axes.push_back(static_cast<double>(axis));
  } else if (primitive.op != ir::Op::Matmul) {
    axes.push_back(primitive.axis);
  }
  return record_by_rule(context, info.name, primitive, operands, axes);
}

}  // namespace ingot::runtime

namespace ingot {

void set_rule(std::string_view device, std::string_view operation, Rule rule, RuleCondition condition) {
  runtime::check_operation_name("set_rule", operation);
  if (device.empty()) fail(Error::Kind::Argument, R"(set_rule: the device is empty: give a name, a kind or "*")");
  const ir::Bits callee = runtime::add_callee(runtime::callee_of(std::move(rule), std::string(operation)));
  const std::scoped_lock lock(runtime::registry().mutex);
  auto& by_device = runtime::registry().rules[std::string(operation)];
  if (by_device.insert_or_assign(std::string(device), runtime::Entry{callee, std::move(condition)}).second) {
    ++runtime::rule_count;
  }
}

bool remove_rule(std::string_view device, std::string_view operation) {
  const std::scoped_lock lock(runtime::registry().mutex);
  const auto by_device = runtime::registry().rules.find(operation);
  if (by_device == runtime::registry().rules.end() || by_device->second.erase(std::string(device)) == 0) return false;
  --runtime::rule_count;
  return true;
}

}  // namespace ingot
