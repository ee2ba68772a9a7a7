// An input is a whole safetensors file, or the header and the data of one.
#include "ingot/creation.hpp"
#include "ingot/files.hpp"
#include "tensor/host_data.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/process.hpp"

namespace ingot::fuzz {
namespace {

constexpr std::size_t bytes_of_length = 8;

}  // namespace

std::vector<std::string> seeds() {
  const NamedTensors several{{"scalar", ones({}, {.dtype = DType::BF16})},
                             {"empty", ones({0, 4}, {.dtype = DType::I64})},
                             {"größe", ones({3, 1}, {.dtype = DType::Bool})}};
  std::vector<std::string> all;
  for (const NamedTensors& tensors : {NamedTensors{}, NamedTensors{{"x", ones({2, 3})}}, several}) {
    save(scratch() / "seed", tensors, tensors.size() > 1 ? Metadata{{"format", "pt"}} : Metadata{});
    const std::string file = test::read_file(scratch() / "seed");
    all.insert(all.end(), {file, without_length(file, bytes_of_length)});
  }
  return all;
}

void read(std::string_view input) {
  const std::string file = input.starts_with('{') ? with_length(input, bytes_of_length) : std::string(input);
  const std::filesystem::path path = write_file(scratch() / "input", file);
  load_metadata(path);
  std::size_t bytes = 0;
  for (const auto& [name, tensor] : load(path)) {
    bytes += byte_count(tensor.dtype(), tensor.shape());
    require(bytes < file.size(), "tensors are no larger than their file");
    tensor.to_vector<double>();
  }
}

}  // namespace ingot::fuzz
