#include "runtime/sharing.hpp"

#include <map>

#include "ir/fail.hpp"
#include "runtime/capture.hpp"
#include "runtime/context.hpp"
#include "runtime/derived.hpp"
#include "runtime/packed.hpp"
#include "runtime/stream.hpp"
#include "runtime/transfer.hpp"

namespace ingot::runtime {
namespace {

// It bounds the recursion, and is enough for the views and casts that a composite makes of its weights.
constexpr int max_recorded_again = 128;

bool is_on_callers_stream(const Context& context) { return &context.card() != &context; }

// Kept with its source, an alias costs one event in all. The owner of borrowed memory may change it between uses.
Reference kept_alias(Value& source, Context& context) {
  evaluate(std::array{&source});
  if (!source.buffer || source.buffer.is_borrowed()) return alias(source, context);
  const ir::Hash key = ir::hash(std::array<std::uint64_t, 1>{reinterpret_cast<std::uintptr_t>(&context)});
  return kept_with(source, key, [&] { return alias(source, context); });
}

class Sharer {
 public:
  explicit Sharer(Context& context) : context_(context) {}

  /// It lives as long as this does.
  Value* share(Value& value) {
    if (value.context == &context_) return &value;
    if (!shared_.contains(&value)) {
      Reference shared = share_anew(value);
      shared_.emplace(&value, Pair{retained(value), std::move(shared)});
    }
    return shared_.at(&value).shared.get();
  }

  Value* record(const ir::Primitive& primitive, const auto& operands) {
    std::array<Value*, 3> own{};
    for (std::size_t i = 0; i < operands.size(); ++i) own[i] = share(*operands[i]);
    const DeviceScope scope{Device(context_)};  // so that no Recording captures this
    return runtime::record(context_, primitive, {own.data(), operands.size()});
  }

 private:
  struct Pair {
    Reference source, shared;
  };

  Reference share_anew(Value& value) {
    ensure(&value.context->card() == &context_.card(), "an operand is on another card");
    if (value.packed != nullptr) return share_parts(value);
    if (!value.is_stored() && ++recorded_again_ <= max_recorded_again) {
      if (const auto operands = value.stream->operands_to_share(value))
        return Reference(record(value.primitive, *operands));
    }
    return kept_alias(value, context_);
  }

  Reference share_parts(const Value& value) {
    Packed packed = *value.packed;
    for (std::size_t i = 0; Value* part : value.packed->parts()) packed.slots[i++] = share(*part);
    return Reference(make_packed(std::move(packed), value.primitive.origin));
  }

  Context& context_;
  std::map<const Value*, Pair> shared_;
  int recorded_again_ = 0;
};

}  // namespace

Context& device_for(Context& context, std::span<Value* const> operands) {
  if (is_on_callers_stream(context) || captures(context)) return context;
  for (const Value* operand : operands) {
    if (is_on_callers_stream(*operand->context)) return *operand->context;
  }
  return context;
}

Reference shared_with(Value& value, Context& context) { return retained(*Sharer(context).share(value)); }

Value* record_across(Context& context, const ir::Primitive& primitive, std::span<Value* const> operands) {
  return Sharer(device_for(context, operands)).record(primitive, operands);
}

}  // namespace ingot::runtime
