// An input is a whole .npy file, or the header and the data of one.
#include "ingot/creation.hpp"
#include "ingot/files.hpp"
#include "tensor/host_data.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/process.hpp"

namespace ingot::fuzz {
namespace {

constexpr std::string_view start_of_version_1{"\x93NUMPY\1\0", 8}, start_of_version_3{"\x93NUMPY\3\0", 8};

}  // namespace

std::vector<std::string> seeds() {
  const std::string fortran = std::string("{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L)}")
                                  .append(separator)
                                  .append("twelve bytes");
  std::vector<std::string> all{fortran, std::string(start_of_version_3) + with_length(fortran, 4)};
  for (const Tensor& sample : {ones({2, 3}), ones({}, {.dtype = DType::F16}), ones({0, 4}, {.dtype = DType::U64}),
                               ones({3, 1, 2}, {.dtype = DType::Bool})}) {
    save_npy(scratch() / "seed", sample);
    const std::string file = test::read_file(scratch() / "seed");
    all.insert(all.end(), {file, file + file, without_length(file.substr(start_of_version_1.size()), 2)});
  }
  return all;
}

void read(std::string_view input) {
  const std::string file =
      input.starts_with('{') ? std::string(start_of_version_1) + with_length(input, 2) : std::string(input);
  const Tensor loaded = load_npy(write_file(scratch() / "input", file));
  require(byte_count(loaded.dtype(), loaded.shape()) < file.size(), "a tensor is no larger than its file");
  loaded.to_vector<double>();
}

}  // namespace ingot::fuzz
