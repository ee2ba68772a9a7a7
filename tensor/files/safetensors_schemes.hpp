// Quantized tensors in a safetensors file: each is stored as its parts, which one entry of the metadata describes.
// docs/quantization.md specifies that entry.
#pragma once
#include "ingot/files.hpp"
#include "tensor/files/file.hpp"

namespace ingot::safetensors {

inline constexpr const char* schemes_key = "ingot.quantized";

/// Replaces each quantized tensor by its parts, and describes those in the metadata.
void split_quantized(const Call& call, NamedTensors& tensors, Metadata& metadata);

/// Undoes that.
void join_quantized(const File& file, NamedTensors& tensors, const Metadata& metadata);

}  // namespace ingot::safetensors
