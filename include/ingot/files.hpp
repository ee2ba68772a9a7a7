// Tensors in files. A file that is missing or damaged throws a File error that says what is wrong with it.
#pragma once
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "ingot/tensor.hpp"

namespace ingot {

using NamedTensors = std::map<std::string, Tensor>;
using Metadata = std::map<std::string, std::string>;

// safetensors. Saving replaces the file atomically.
NamedTensors load(const std::filesystem::path& path, std::optional<Device> device = {}, Caller = {});
Metadata load_metadata(const std::filesystem::path& path, Caller = {});
void save(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata = {}, Caller = {});

// NumPy's .npy, which has no BF16 or 8-bit floats. Saving replaces the file atomically.
Tensor load_npy(const std::filesystem::path& path, std::optional<Device> device = {}, Caller = {});
void save_npy(const std::filesystem::path& path, const Tensor& tensor, Caller = {});

}  // namespace ingot
