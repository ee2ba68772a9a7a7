// A .npy file is a magic string, a version, the length of its header, the header, and the data.
#include <algorithm>

#include "ingot/files.hpp"
#include "ingot/views.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/files/npy_header.hpp"

namespace ingot {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint64_t length_start = magic.size() + 2;
constexpr std::uint64_t newest_version = 3;
/// All that version 1 can hold. Only records need more.
constexpr std::uint64_t longest_header = 65535;
constexpr std::int64_t data_alignment = 64;

bool has_text_at(const InputFile& file, std::uint64_t offset, std::string_view text) {
  return file.size() - offset >= text.size() && file.read_text(offset, text.size(), "its start") == text;
}

/// Gives the header, and where the data starts.
std::pair<npy::Header, std::uint64_t> read_header(const InputFile& file) {
  if (has_text_at(file, 0, "PK")) file.refuse("it is a .npz archive, not a .npy file: unzip it first");
  if (!has_text_at(file, 0, magic)) file.refuse("it is not a .npy file: it does not start with \\x93NUMPY");
  const std::uint64_t version = file.read_number(magic.size(), DType::U8, "the version");
  if (version < 1 || version > newest_version) file.refuse("its version is {}, not 1 to {}", version, newest_version);
  const DType length_type = version == 1 ? DType::U16 : DType::U32;
  const std::uint64_t length = file.read_number(length_start, length_type, "the header's length");
  if (length > longest_header) file.refuse("its header takes {} bytes, and the limit is {}", length, longest_header);
  const std::uint64_t start = length_start + byte_count(length_type, {});
  return {npy::parse_header(file, file.read_text(start, length, "the header")), start + length};
}

void swap_bytes(std::span<std::byte> data, DType dtype) {
  const std::size_t width = byte_count(dtype, {});
  for (std::size_t at = 0; at < data.size(); at += width) std::ranges::reverse(data.subspan(at, width));
}

/// Data in Fortran order is that of the tensor with its axes reversed.
Tensor from_fortran_order(const Call& call, std::span<const std::byte> data, const npy::Header& header, Device device) {
  Dims axes;
  Shape stored;
  for (auto axis = std::ssize(header.shape); axis-- > 0;) {
    axes.push_back(axis);
    stored.push_back(header.shape[axis]);
  }
  return permute(upload(call, data, header.dtype, stored, device), axes);
}

}  // namespace

Tensor load_npy(const std::filesystem::path& path, std::optional<Device> device, Caller caller) {
  const Composite call("load_npy", caller.line);
  const InputFile file(call, path);
  const auto [header, start] = read_header(file);
  const std::string type = ir::to_string(header.dtype, header.shape);
  const HostBytes data = file.read(start, byte_count(header.dtype, header.shape), type);
  // NumPy can save several arrays into one file, and loads the first.
  const std::uint64_t end = start + data.span().size();
  if (end != file.size() && !has_text_at(file, end, magic)) {
    file.refuse("it has {} more bytes than {} takes", file.size() - end, type);
  }
  if (header.big_endian) swap_bytes(data.span(), header.dtype);
  const Device place = device_or_default(device);
  if (header.fortran_order) return from_fortran_order(call, data.span(), header, place);
  return upload(call, data.span(), header.dtype, header.shape, place);
}

void save_npy(const std::filesystem::path& path, const Tensor& tensor, Caller caller) {
  const Call call("save_npy", caller.line);
  if (const DType dtype = call.input(tensor).dtype(); dtype == DType::BF16 || ir::is_fp8(dtype)) {
    call.fail(Error::Kind::Unsupported, "NumPy has no {}: convert {} with astype(), or use save()", ir::name(dtype),
              describe(tensor));
  }
  std::string text = npy::header_text(tensor.dtype(), tensor.shape());
  constexpr std::int64_t header_start = length_start + ir::size_of(DType::U16);
  const std::int64_t data_start = ir::round_up(header_start + std::ssize(text) + 1, data_alignment);
  text.resize(static_cast<std::size_t>(data_start - header_start), ' ');
  text.back() = '\n';

  OutputFile file(call, path);
  file.write_text(magic);
  file.write_number(1, DType::U16);  // version 1.0
  file.write_number(text.size(), DType::U16);
  file.write_text(text);
  file.write(download(call, tensor).span());
  file.commit();
}

}  // namespace ingot
