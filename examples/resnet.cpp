// Classifies an image with ResNet-18 or ResNet-34, written as plain eager code.
#include <chrono>
#include <cstdlib>
#include <ingot/ingot.hpp>
#include <iostream>

namespace {

using namespace ingot;

constexpr const char* usage =
    "usage: ingot-resnet WEIGHTS IMAGE [LOGITS]\n"
    "  WEIGHTS  a safetensors file, such as the model.safetensors of timm/resnet18.a1_in1k\n"
    "  IMAGE    a .npy file of u8[height, width, 3], best 224 by 224\n"
    "  LOGITS   a .npy file to write the logits to\n";

class ResNet {
 public:
  explicit ResNet(const std::filesystem::path& file) : weights_(load(file)) {
    // Only a stored weight is repacked once and for all.
    for (auto& [name, weight] : weights_) weight = contiguous(astype(weight, DType::F32));
  }

  Tensor logits(const Tensor& images) const {
    Tensor x = max_pool(relu(layer(images, "conv1", "bn1", 2)), 3, {.stride = 2, .padding = 1});
    for (int stage = 1; stage <= 4; ++stage) {
      for (int i = 0; i == 0 || weights_.contains(block_name(stage, i) + "conv1.weight"); ++i) {
        x = block(x, block_name(stage, i), stage > 1 && i == 0 ? 2 : 1);
      }
    }
    return linear(mean(x, {2, 3}), get("fc.weight"), get("fc.bias"));
  }

 private:
  static std::string block_name(int stage, int i) {
    return "layer" + std::to_string(stage) + "." + std::to_string(i) + ".";
  }

  Tensor block(const Tensor& x, const std::string& name, int stride) const {
    const Tensor shortcut = stride == 1 ? x : layer(x, name + "downsample.0", name + "downsample.1", stride);
    const Tensor y = relu(layer(x, name + "conv1", name + "bn1", stride));
    return relu(layer(y, name + "conv2", name + "bn2", 1) + shortcut);
  }

  Tensor layer(const Tensor& x, const std::string& filter, const std::string& norm, int stride) const {
    const Tensor& weight = get(filter + ".weight");
    return batch_norm(conv(x, weight, {.stride = stride, .padding = weight.shape()[-1] / 2}),
                      get(norm + ".running_mean"), get(norm + ".running_var"), get(norm + ".weight"),
                      get(norm + ".bias"));
  }

  const Tensor& get(const std::string& name) const {
    if (!weights_.contains(name)) throw std::runtime_error("the weights have no " + name);
    return weights_.at(name);
  }

  NamedTensors weights_;
};

/// A batch of one, channels-first, with ImageNet's mean and deviation taken out.
Tensor load_image(const std::filesystem::path& file) {
  const Tensor pixels = load_npy(file);
  if (pixels.dtype() != DType::U8 || pixels.rank() != 3 || pixels.shape()[2] != 3) {
    throw std::runtime_error(file.string() + " is not u8[height, width, 3]");
  }
  const Tensor normal = (pixels / 255.0 - tensor({0.485F, 0.456F, 0.406F})) / tensor({0.229F, 0.224F, 0.225F});
  return expand_dims(permute(contiguous(normal), {2, 0, 1}), 0);
}

void print_likeliest(const Tensor& logits) {
  const auto [shares, classes] = topk(softmax(flatten(logits)), 5);
  const auto probabilities = shares.to_vector<float>();
  for (std::size_t i = 0; const int number : classes.to_vector<int>()) {
    std::cout << "class " << number << ": " << probabilities[i++] << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 4) {
    std::cerr << usage;
    return EXIT_FAILURE;
  }
  const ResNet network(argv[1]);
  const Tensor image = load_image(argv[2]);
  const Tensor logits = contiguous(network.logits(image));
  print_likeliest(logits);
  if (argc == 4) save_npy(argv[3], logits);

  // The first pass compiled the kernels and repacked the weights.
  const Device device = image.device();
  const std::int64_t earlier_launches = device.stats().launches;
  const auto start = std::chrono::steady_clock::now();
  eval(network.logits(image));
  device.sync();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::cout << "a second pass on " << device << ": " << device.stats().launches - earlier_launches << " launches, "
            << time.count() << " ms\n";
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << "ingot-resnet: " << error.what() << '\n';
  return EXIT_FAILURE;
}
