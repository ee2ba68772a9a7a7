#include "tests/support/sample.hpp"

#include <doctest/doctest.h>

#include "ingot/views.hpp"
#include "ir/types.hpp"

namespace ingot::test {
namespace {

Tensor reverse_axes(const Tensor& x) {
  Dims axes;
  for (int axis = x.rank() - 1; axis >= 0; --axis) axes.push_back(axis);
  return permute(x, axes);
}

Tensor upload_transposed(const Array& array) {
  return reverse_axes(upload(download(reverse_axes(upload(array, "host")))));
}

Tensor upload_shifted(const Array& array) {
  Array longer{array.dtype, {array.elements.size() + 1}, array.elements};
  longer.elements.insert(longer.elements.begin(), 0);
  return reshape(slice(upload(longer), 0, {.start = 1}), array.shape);
}

Tensors upload_inputs(const Sample& sample) {
  Tensors inputs;
  for (const Array& array : sample.inputs) {
    if (sample.layout == Layout::Shifted) {
      inputs.push_back(upload_shifted(array));
    } else if (sample.layout == Layout::Transposed && inputs.empty()) {
      inputs.push_back(upload_transposed(array));
    } else {
      inputs.push_back(upload(array));
    }
  }
  return inputs;
}

std::string title(const Sample& sample) {
  constexpr std::array layouts{"", " transposed", " shifted"};
  std::string text = sample.name + ",";
  for (const Array& input : sample.inputs) text += " " + ir::to_string(input.dtype, input.shape);
  return text + layouts[static_cast<std::size_t>(sample.layout)];
}

Tensors record(const Sample& sample) {
  try {
    return sample.compute(upload_inputs(sample));
  } catch (const Error& error) {
    throw Error(error.kind(), title(sample) + ": " + error.what());
  }
}

void check_results(const Sample& sample, const Arrays& actual, const Arrays& expected, Tolerance tolerance,
                   const std::string& comparison) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    check_none(difference(actual[i], expected[i], tolerance, sample.inputs),
               title(sample) + ", result " + std::to_string(i) + ", " + comparison);
  }
}

}  // namespace

std::vector<Arrays> run(const Samples& samples, const Device& device) {
  const DeviceScope scope(device);
  device.seed(0);
  std::vector<Tensors> recorded;
  Tensors all;
  for (const Sample& sample : samples) {
    recorded.push_back(record(sample));
    all.insert(all.end(), recorded.back().begin(), recorded.back().end());
  }
  eval(all);
  std::vector<Arrays> results;
  for (const Tensors& tensors : recorded) {
    results.emplace_back();
    for (const Tensor& tensor : tensors) results.back().push_back(download(tensor));
  }
  return results;
}

void check_against_host(const Samples& samples, const std::vector<Mode>& modes) {
  check_against(run(samples, "host"), samples, modes);
}

void check_against(const std::vector<Arrays>& expected, const Samples& samples, const std::vector<Mode>& modes) {
  REQUIRE(!samples.empty());
  std::vector<Arrays> first;
  for (const Mode mode : modes) {
    const ModeScope scope(mode);
    const Counter counter;
    const std::vector<Arrays> actual = run(samples, default_device());
    CHECK_MESSAGE(counter.fallbacks() == 0, name(mode));
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const Sample& sample = samples[i];
      check_results(sample, actual[i], expected[i], sample.tolerance, name(mode) + " against the host");
      if (first.empty() || sample.reorders) continue;
      check_results(sample, actual[i], first[i], exact, name(mode) + " against " + name(modes.front()));
    }
    if (first.empty()) first = actual;
  }
}

void check_none(const std::string& difference, const std::string& subject) {
  CHECK_MESSAGE(difference.empty(), subject << ": " << difference);
}

}  // namespace ingot::test
