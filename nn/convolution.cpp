#include "ingot/convolution.hpp"

#include <algorithm>

#include "nn/checks.hpp"
#include "nn/correlation.hpp"
#include "nn/small_groups.hpp"
#include "tensor/composite.hpp"
#include "tensor/history.hpp"

namespace ingot {
namespace {

// sum(conv(input, weight) * output) is linear in each of the three. Its derivative by one is a product of the other
// two, and so are that product's own derivatives.
enum Role : std::uint8_t { Input, Filter, Output };
constexpr std::array roles{Input, Filter, Output};
using Tensors = std::array<Tensor, roles.size()>;

Tensor product_without_history(const Call& call, Convolution convolution, Role wanted, const Tensors& given) {
  const auto bare = [&](Role role) { return given[role].with_history({}); };
  const std::int64_t inputs =
      wanted == Filter ? given[Input].shape()[1] : given[Filter].shape()[1] * convolution.groups;
  const std::int64_t outputs = wanted == Filter ? given[Output].shape()[1] : given[Filter].shape()[0];
  const SmallGroups groups(call, convolution.groups, inputs, outputs, given[wanted == Filter ? Input : Filter]);
  convolution.groups = groups.joined_groups();
  if (wanted == Filter) return groups.parted(weight_gradient(call, convolution, bare(Input), bare(Output)));
  const Weight weight = groups.joined({bare(Filter), given[Filter].history() == nullptr});
  if (wanted == Output) return convolved(call, convolution, bare(Input), weight);
  return convolved_back(call, convolution, bare(Output), weight);
}

/// The one of the three that is `wanted`, whose place in `given` is not read.
Tensor product(const Call& call, const Convolution& convolution, Role wanted, const Tensors& given) {
  Tensor result = product_without_history(call, convolution, wanted, given);
  const Role first = roles[(wanted + 1) % roles.size()], second = roles[(wanted + 2) % roles.size()];
  if (!given[first].history() && !given[second].history()) return result;

  std::vector<History::Input> inputs(roles.size());
  for (const auto& [role, other] : {std::pair{first, second}, std::pair{second, first}}) {
    inputs[role] = {given[role].history(), given[other].history() ? Saved(given[role]) : Saved()};
  }
  const auto rule = [=](const std::shared_ptr<History>& step, const std::vector<Tensor>& gradients) {
    const Composite backwards(call);
    Tensors known;
    for (const Role role : roles) known[role] = step->inputs[role].value.with(step->inputs[role].history);
    known[wanted] = gradients[0];
    std::vector<Tensor> found(roles.size());
    for (const Role role : roles) {
      if (step->inputs[role].history) found[role] = product(backwards, convolution, role, known);
    }
    return found;
  };
  attach_rule({&result, 1}, std::move(inputs), rule, call.origin());
  return result;
}

/// The weight's extents past its two of channels.
Dims checked_window(const Call& call, const Tensor& x, const Tensor& weight, int groups) {
  constexpr int most_axes = 5;
  if (x.rank() < 3 || x.rank() > most_axes) {
    call.refuse("{} is not [batch, channels] and one to three spatial axes", describe(x));
  }
  if (weight.rank() != x.rank()) call.refuse("the weight {} and {} differ in rank", describe(weight), describe(x));
  if (groups < 1 || weight.shape()[0] % groups != 0) {
    call.refuse("the weight {} does not divide into {} groups", describe(weight), groups);
  }
  return spliced(weight.shape(), 0, 2, {});
}

Convolution checked_convolution(const Call& call, const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  const Dims window = checked_window(call, x, weight, options.groups);
  if (x.shape()[1] % options.groups != 0 || x.shape()[1] / options.groups != weight.shape()[1]) {
    call.refuse("the weight {} is not [outputs, channels / {}, window...] for {}", describe(weight), options.groups,
                describe(x));
  }
  if (std::ranges::any_of(options.output_padding, std::identity())) {
    call.refuse("the output padding {} is only for conv_transpose", ir::to_string(options.output_padding));
  }
  const PoolOptions sliding{.stride = options.stride, .padding = options.padding, .dilation = options.dilation};
  Convolution convolution{checked_slidings(call, x, window, sliding), {}, options.groups};
  for (const Sliding& each : convolution.slidings) convolution.positions.push_back(each.count());
  return convolution;
}

/// The convolution whose output is shaped like `x`.
Convolution checked_transposed(const Call& call, const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  const Dims window = checked_window(call, x, weight, options.groups);
  if (x.shape()[1] != weight.shape()[0]) {
    call.refuse("the weight {} is not [channels, outputs / {}, window...] for {}", describe(weight), options.groups,
                describe(x));
  }
  const int rank = checked_spatial_rank(call, x, window);
  const Dims size = checked_per_axis(call, "window", window, rank, 1);
  const Dims stride = checked_per_axis(call, "stride", options.stride, rank, 1);
  const Dims padding = checked_per_axis(call, "padding", options.padding, rank, 0);
  const Dims dilation = checked_per_axis(call, "dilation", options.dilation, rank, 1);
  const Dims extra = checked_per_axis(call, "output padding", options.output_padding, rank, 0);
  Convolution convolution{{}, spliced(x.shape(), 0, 2, {}), options.groups};
  Shape result{x.shape()[0], options.groups, weight.shape()[1]};
  for (int i = 0; i < rank; ++i) {
    if (extra[i] >= std::max(stride[i], dilation[i])) {
      call.refuse("the output padding {} is below neither the stride nor the dilation", ir::to_string(extra));
    }
    check_shape(call, {convolution.positions[i], stride[i]});
    Sliding sliding{0, size[i], stride[i], padding[i], dilation[i]};
    sliding.extent = (convolution.positions[i] - 1) * stride[i] + sliding.span() + extra[i] - 2 * padding[i];
    if (sliding.extent < 1) call.refuse("the padding {} leaves nothing of {}", ir::to_string(padding), describe(x));
    convolution.slidings.push_back(sliding);
    result.push_back(sliding.extent);
  }
  check_shape(call, result);
  return convolution;
}

}  // namespace

Tensor conv(Operand x, Operand weight, ConvOptions options) {
  const Elementwise operands("conv", x, weight);
  const Composite call(operands);
  const Convolution convolution = checked_convolution(call, call.input(x), call.input(weight), options);
  const DType dtype = operands.number_type();
  return product(call, convolution, Output, {cast(call, x.tensor(), dtype), cast(call, weight.tensor(), dtype), {}});
}

Tensor conv_transpose(Operand x, Operand weight, ConvOptions options) {
  const Elementwise operands("conv_transpose", x, weight);
  const Composite call(operands);
  const Convolution convolution = checked_transposed(call, call.input(x), call.input(weight), options);
  const DType dtype = operands.number_type();
  return product(call, convolution, Input,
                 {Tensor(), cast(call, weight.tensor(), dtype), cast(call, x.tensor(), dtype)});
}

}  // namespace ingot
