#include "runtime/calls/running.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "codegen/user_kernel.hpp"
#include "ir/fail.hpp"
#include "runtime/context.hpp"
#include "runtime/stream.hpp"

namespace ingot::runtime {
namespace {

using Addresses = Hardware::Addresses;

constexpr int max_workgroup_size = 1024;
// Every target takes this many arguments.
constexpr std::size_t max_kernel_arguments = 256;

thread_local int running_rules = 0;

struct RuleScope {
  RuleScope() { ++running_rules; }
  ~RuleScope() { --running_rules; }
  RuleScope(const RuleScope&) = delete;
  RuleScope& operator=(const RuleScope&) = delete;
};

Invocation invocation_of(const CallFrame& frame) {
  const Device device(frame.context);
  Invocation invocation;
  for (const auto& [dtype, shape, memory] : frame.inputs) invocation.inputs.push_back({memory, shape, dtype, device});
  for (const auto& [dtype, shape, memory] : frame.results) invocation.outputs.push_back({memory, shape, dtype, device});
  for (const ir::Bits bits : frame.constants) invocation.numbers.push_back(std::bit_cast<double>(bits));
  return invocation;
}

// The stream that is being flushed is locked, so whatever the user's function records goes on another.
void call_aside(Context& context, const std::function<void(const Invocation&)>& function,
                const Invocation& invocation) {
  const SideStream aside(context);
  const RuleScope scope;
  function(invocation);
  context.stream().flush();
}

void run(const NativeRule& rule, const CallFrame& frame) {
  Hardware& hardware = frame.context.hardware();
  if (hardware.addresses() == Addresses::Opaque) {
    fail(Error::Kind::Unsupported, "a NativeRule cannot run on {}, whose memory has no addresses",
         frame.context.name());
  }
  Invocation invocation = invocation_of(frame);
  invocation.stream = hardware.native_stream();
  if (hardware.addresses() == Addresses::Host) hardware.wait();
  call_aside(frame.context, rule.run, invocation);
}

void run(const HostRule& rule, const CallFrame& frame) {
  Hardware& hardware = frame.context.hardware();
  if (hardware.addresses() == Addresses::Host) return run(NativeRule{rule.run}, frame);
  Invocation invocation = invocation_of(frame);
  const Device host("host");
  std::vector<std::vector<std::byte>> copies;
  const auto stage = [&](ingot::Buffer& buffer, const CallFrame::Array& array) -> std::span<std::byte> {
    buffer.data = copies.emplace_back(array.bytes()).data();
    buffer.device = host;
    return copies.back();
  };
  for (std::size_t i = 0; const CallFrame::Array& input : frame.inputs) {
    if (const auto to = stage(invocation.inputs[i++], input); !to.empty()) hardware.download(to, input.memory);
  }
  for (std::size_t i = 0; const CallFrame::Array& result : frame.results) stage(invocation.outputs[i++], result);
  call_aside(frame.context, rule.run, invocation);
  for (std::size_t i = frame.inputs.size(); const CallFrame::Array& result : frame.results) {
    if (const std::span<const std::byte> from = copies[i++]; !from.empty()) hardware.upload(result.memory, from);
  }
}

/// Compiles a rule once for each device, and each list of types and ranks.
class Kernels {
 public:
  Kernels(KernelRule rule, std::string name) : rule_(std::move(rule)), name_(std::move(name)) {
    std::ranges::replace(name_, '.', '_');
  }

  void run(const CallFrame& frame) {
    const codegen::UserKernel kernel = describe(frame);
    const std::int64_t threads = count_threads(frame);
    std::vector<std::uint64_t> arguments{static_cast<std::uint64_t>(threads)};
    for (const auto* arrays : {&frame.inputs, &frame.results}) {
      for (const CallFrame::Array& array : *arrays) {
        arguments.push_back(std::bit_cast<std::uintptr_t>(array.memory));
        arguments.insert(arguments.end(), array.shape.begin(), array.shape.end());
      }
    }
    for (const ir::Bits bits : frame.constants)
      arguments.push_back(ir::convert(bits, DType::F64, kernel.number_type()));
    if (arguments.size() > max_kernel_arguments) {
      fail(Error::Kind::Unsupported, "a kernel's tensors, their axes and its numbers may be {} in all, not {}",
           max_kernel_arguments - 1, arguments.size() - 1);
    }
    if (threads > 0) loaded(frame.context, kernel).launch(ir::ceil_div(threads, rule_.workgroup_size), arguments);
  }

 private:
  using Arrays = std::vector<codegen::UserKernel::Array>;

  codegen::UserKernel describe(const CallFrame& frame) const {
    codegen::UserKernel kernel{name_, rule_.preamble, rule_.body, rule_.workgroup_size, frame.constants.size()};
    for (const auto& [dtype, shape, memory] : frame.inputs) kernel.arrays.push_back({dtype, shape.size(), false});
    for (const auto& [dtype, shape, memory] : frame.results) kernel.arrays.push_back({dtype, shape.size(), true});
    return kernel;
  }

  std::int64_t count_threads(const CallFrame& frame) const {
    if (!rule_.threads) return frame.results.empty() ? 1 : ir::element_count(frame.results[0].shape);
    const std::int64_t threads = rule_.threads(invocation_of(frame));
    if (threads < 0 || threads > ir::max_elements) fail(Error::Kind::Argument, "its rule asks for {} threads", threads);
    return threads;
  }

  const LoadedKernel& loaded(Context& context, const codegen::UserKernel& kernel) {
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<LoadedKernel>& known = loaded_[{&context, kernel.arrays, kernel.numbers}];
    if (known != nullptr) return *known;
    known = context.hardware().load_source(kernel);
    if (known == nullptr) fail(Error::Kind::Unsupported, "{} runs no kernel source: set a HostRule", context.name());
    ++context.counters.compiles;
    return *known;
  }

  KernelRule rule_;
  std::string name_;
  std::mutex mutex_;
  std::map<std::tuple<Context*, Arrays, std::size_t>, std::unique_ptr<LoadedKernel>> loaded_;
};

Callee checked_callee(KernelRule rule, const std::string& operation) {
  if (rule.workgroup_size < 1 || rule.workgroup_size > max_workgroup_size) {
    fail(Error::Kind::Argument, "set_rule: a workgroup has 1 to {} threads, not {}", max_workgroup_size,
         rule.workgroup_size);
  }
  const auto kernels = std::make_shared<Kernels>(std::move(rule), operation);
  return {[kernels](const CallFrame& frame) { kernels->run(frame); }};
}

Callee checked_callee(auto rule, const std::string& operation) {
  if (!rule.run) fail(Error::Kind::Argument, "set_rule: the rule for {} has no function", operation);
  return {[rule = std::move(rule)](const CallFrame& frame) { run(rule, frame); }};
}

}  // namespace

bool is_inside_rule() { return running_rules > 0; }

Callee callee_of(Rule rule, const std::string& operation) {
  return std::visit([&](auto& kind) { return checked_callee(std::move(kind), operation); }, rule);
}

}  // namespace ingot::runtime
