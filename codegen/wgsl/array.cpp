#include "codegen/wgsl/array.hpp"

#include <algorithm>

#include "ir/types.hpp"

namespace ingot::codegen::wgsl {
namespace {

using shader::Place;

constexpr int word_bytes = 4;

unsigned field_mask(const Place& place) { return (1U << (8 * place.bytes)) - 1; }

}  // namespace

std::string words_type(int count) { return count == 1 ? "u32" : fmt::format("vec{}u", count); }

Array::Array(const kir::Kernel& kernel, kir::Memory memory, std::string base)
    : name_(name_of(memory)),
      base_(std::move(base)),
      size_(ir::size_of(kernel.dtype(memory))),
      granule_(shader::narrowest_access(kernel, memory)) {
  const auto has = [&](kir::Code code) {
    return shader::contains(kernel.body, [&](const kir::Instruction& access) {
      return access.code == code && access.memory.space == memory.space && access.memory.index == memory.index;
    });
  };
  stores_fields_ = granule_ < word_bytes && has(kir::Code::Store);
  is_atomic_ = stores_fields_ || has(kir::Code::AtomicAdd);
  adds_floats_ = is_atomic_ && kernel.dtype(memory) == DType::F32;
  granule_ = std::max(granule_, word_bytes);
  if (memory.space == kir::Memory::Space::Workgroup) {
    length_ = ir::ceil_div(kernel.workgroup_arrays[memory.index].size * size_, granule_);
  }
}

std::string Array::declaration() const {
  std::string text =
      fmt::format("{}: array<{}{}>;", name_, is_atomic_ ? "atomic<u32>" : words_type(granule_ / word_bytes),
                  length_ == 0 ? "" : fmt::format(", {}", length_));
  // The other fields of the word may belong to other threads.
  if (stores_fields_) {
    text += update_function("store", "byte: u32, mask: u32, bits: u32", "byte / 4u",
                            "(old & ~(mask << (byte % 4u * 8u))) | (bits << (byte % 4u * 8u))");
  }
  if (adds_floats_) text += update_function("add", "at: u32, x: f32", "at", "bitcast<u32>(bitcast<f32>(old) + x)");
  return text;
}

std::string Array::update_function(const char* verb, const char* parameters, const char* word,
                                   const char* updated) const {
  return fmt::format(R"(
fn {1}_{0}({2}) {{
  loop {{
    let old = atomicLoad(&{0}[{3}]);
    if atomicCompareExchangeWeak(&{0}[{3}], old, {4}).exchanged {{ break; }}
  }}
}})",
                     name_, verb, parameters, word, updated);
}

std::string Array::index(const Place& place) const {
  std::string text = place.index_type == DType::I64 ? fmt::format("u32({})", place.index) : place.index;
  if (place.offset == 0 && base_.empty()) return text;
  return fmt::format("({} + {}u{}{})", text, place.offset, base_.empty() ? "" : " + ", base_);
}

std::string Array::element(const Place& place, int word) const {
  if (is_atomic_ && size_ > word_bytes) return fmt::format("{}[{} * 2u + {}u]", name_, index(place), word);
  if (granule_ == size_) return fmt::format("{}[{}]", name_, index(place));
  return fmt::format("{}[{} / {}u]", name_, index(place), granule_ / size_);
}

std::string Array::load(const Place& place) const {
  const auto read = [&](int word) {
    return is_atomic_ ? fmt::format("atomicLoad(&{})", element(place, word)) : element(place);
  };
  if (is_atomic_ && size_ > word_bytes) return fmt::format("vec2u({}, {})", read(0), read(1));
  if (place.bytes >= word_bytes) return read(0);
  return fmt::format("(({} >> ({} % {}u * {}u)) & {:#x}u)", read(0), index(place), word_bytes / size_, 8 * size_,
                     field_mask(place));
}

std::string Array::store(const Place& place, const std::string& words) const {
  if (!is_atomic_) return fmt::format("{} = {}", element(place), words);
  if (place.bytes == word_bytes) return fmt::format("atomicStore(&{}, {})", element(place), words);
  if (place.bytes < word_bytes) {
    return fmt::format("store_{}({} * {}u, {:#x}u, {})", name_, index(place), size_, field_mask(place), words);
  }
  return fmt::format("atomicStore(&{0}, {2}.x); atomicStore(&{1}, {2}.y)", element(place, 0), element(place, 1), words);
}

std::string Array::fetch_add(const Place& place, int word, const std::string& addend) const {
  return fmt::format("atomicAdd(&{}, {})", element(place, word), addend);
}

std::string Array::add_float(const Place& place, const std::string& addend) const {
  return fmt::format("add_{}({}, {})", name_, index(place), addend);
}

}  // namespace ingot::codegen::wgsl
