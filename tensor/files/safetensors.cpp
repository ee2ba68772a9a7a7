// A safetensors file is the length of its header, the header, and the tensors' little-endian data with no gaps.
#include <algorithm>
#include <functional>

#include "tensor/checks.hpp"
#include "tensor/files/safetensors_header.hpp"
#include "tensor/files/safetensors_schemes.hpp"

namespace ingot {
namespace {

using safetensors::Entry;
using safetensors::Header;

constexpr DType length_type = DType::U64;
constexpr std::uint64_t header_start = ir::size_of(length_type);
/// The limit of the format's own library.
constexpr std::uint64_t longest_header = 100'000'000;

/// Also puts the entries in the order of their data.
void check_layout(const InputFile& file, std::vector<Entry>& entries, std::uint64_t data_size) {
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  std::uint64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.end > data_size) {
      file.refuse("it is cut short: it has {} bytes of data, but the tensor {} ends at {}", data_size,
                  excerpt(entry.name), entry.end);
    }
    if (entry.begin < covered) file.refuse("the tensor {} overlaps another", excerpt(entry.name));
    if (entry.begin > covered) file.refuse("there is a gap before the tensor {}", excerpt(entry.name));
    covered = entry.end;
  }
  if (covered != data_size) file.refuse("its last {} bytes belong to no tensor", data_size - covered);
}

struct Contents {
  Header header;
  std::uint64_t data_start;
};

Contents read_contents(const InputFile& file) {
  const std::uint64_t length = file.read_number(0, length_type, "the header's length");
  if (length > longest_header) {
    file.refuse("it is damaged, or not a safetensors file: its header would take {} bytes, and the limit is {}", length,
                longest_header);
  }
  Contents contents{safetensors::parse_header(file, file.read_text(header_start, length, "the header")),
                    header_start + length};
  check_layout(file, contents.header.entries, file.size() - contents.data_start);
  return contents;
}

/// Wider types come first, which aligns every tensor.
std::vector<Entry> lay_out(const Call& call, const NamedTensors& tensors) {
  std::vector<Entry> entries;
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) call.refuse("the tensor {} holds nothing", excerpt(name));
    entries.push_back({name, tensor.dtype(), tensor.shape()});
  }
  std::ranges::stable_sort(entries, std::greater(), [](const Entry& entry) { return ir::size_of(entry.dtype); });
  for (std::uint64_t offset = 0; Entry& entry : entries) {
    entry.begin = offset;
    entry.end = offset += byte_count(entry.dtype, entry.shape);
  }
  return entries;
}

}  // namespace

NamedTensors load(const std::filesystem::path& path, std::optional<Device> device, Caller caller) {
  const Call call("load", caller.line);
  const InputFile file(call, path);
  const auto [header, data_start] = read_contents(file);
  const Device place = device_or_default(device);
  NamedTensors tensors;
  for (const Entry& entry : header.entries) {
    const HostBytes data = file.read(data_start + entry.begin, entry.end - entry.begin, "a tensor");
    tensors[entry.name] = upload(call, data.span(), entry.dtype, entry.shape, place);
  }
  safetensors::join_quantized(file, tensors, header.metadata);
  return tensors;
}

Metadata load_metadata(const std::filesystem::path& path, Caller caller) {
  Metadata metadata = read_contents(InputFile({"load_metadata", caller.line}, path)).header.metadata;
  metadata.erase(safetensors::schemes_key);
  return metadata;
}

void save(const std::filesystem::path& path, const NamedTensors& tensors, const Metadata& metadata, Caller caller) {
  const Call call("save", caller.line);
  NamedTensors plain = tensors;
  Header header{.entries = {}, .metadata = metadata};
  safetensors::split_quantized(call, plain, header.metadata);
  header.entries = lay_out(call, plain);
  const std::string text = safetensors::header_text(call, header);
  if (text.size() > longest_header) {
    call.refuse("the header would take {} bytes, and the limit is {}", text.size(), longest_header);
  }
  OutputFile file(call, path);
  // In one flush, so that they share their common work.
  std::vector<Tensor> values;
  values.reserve(header.entries.size());
  for (const Entry& entry : header.entries) values.push_back(plain.at(entry.name));
  eval(values, caller);
  file.write_number(text.size(), length_type);
  file.write_text(text);
  for (const Tensor& value : values) file.write(download(call, value).span());
  file.commit();
}

}  // namespace ingot
