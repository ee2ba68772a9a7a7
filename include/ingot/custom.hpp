// Users' own operations, and their own rules for built-in ones.
#pragma once
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ingot/exchange.hpp"

namespace ingot {

struct TensorType {
  Shape shape;
  DType dtype = DType::F32;
};

/// One run of an operation. Its buffers are dense and row-major, and the inputs must not be written.
struct Invocation {
  std::vector<Buffer> inputs, outputs;
  std::vector<double> numbers;
  void* stream = nullptr;  ///< for a NativeRule on a GPU: the `cudaStream_t` or `hipStream_t` to queue the work on
};

/// A function on the host's memory, for any device. Where the device has memory of its own, the data is copied.
struct HostRule {
  std::function<void(const Invocation&)> run;
};

/// A function on the device's own addresses, which may queue kernels or call a vendor's library.
struct NativeRule {
  std::function<void(const Invocation&)> run;
};

/// A kernel in the device's language: CUDA C++, HIP or GLSL.
struct KernelRule {
  /// Statements that every thread runs. They see `index`, below `threads` for the threads that were asked for; the
  /// arrays `in0`, `out0`, ... with `in0_shape` and `in0_size`; and `number0`, ...
  std::string body;
  std::string preamble = {};  ///< declarations that come before the kernel
  int workgroup_size = 256;
  /// How many threads to run, at least. By default, one for each element of the first output.
  std::function<std::int64_t(const Invocation&)> threads = {};
};

using Rule = std::variant<HostRule, NativeRule, KernelRule>;
/// Whether a rule takes these inputs.
using RuleCondition = std::function<bool(const std::vector<TensorType>& inputs)>;

/// Says how an operation, custom or built in, runs from now on. `device` is a name ("cuda:1"), a kind ("cuda") or "*",
/// and the most particular rule whose condition holds is taken. A rule's functions are never destroyed.
void set_rule(std::string_view device, std::string_view operation, Rule rule, RuleCondition condition = {});
/// Tells whether there was one.
bool remove_rule(std::string_view device, std::string_view operation);

/// Calls a formula of ordinary operations, which take this name and line in errors, dumps and profiles. They fuse as
/// ever. The name is as a CustomOperation's.
Tensor composite(std::string_view name, const std::function<Tensor()>& formula, Caller = {});

/// Gives the outputs' types. It may throw to refuse the inputs.
using ShapeFunction =
    std::function<std::vector<TensorType>(const std::vector<TensorType>& inputs, const std::vector<double>& numbers)>;

struct CustomOptions {
  /// Returns one gradient for each input, or `Tensor()` for none. Without it, a backward pass through the call throws.
  std::function<std::vector<Tensor>(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
                                    const std::vector<Tensor>& gradients, const std::vector<double>& numbers)>
      gradient = {};
  /// Each call then runs exactly once, in recorded order, at the next flush, even if nothing uses its outputs.
  bool has_effects = false;
};

/// An operation that is recorded like any other, and runs by the rules that are set for its name. Cheap to copy.
class CustomOperation {
 public:
  /// A name has up to 64 letters, digits, '_' and '.'.
  CustomOperation(std::string_view name, ShapeFunction shapes, CustomOptions options = {});

  /// New values of `numbers` cost no new plan. With no inputs it runs on the default device.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs, const std::vector<double>& numbers = {},
                                 Caller = {}) const;

 private:
  struct Definition;
  std::shared_ptr<const Definition> definition_;
};

}  // namespace ingot
