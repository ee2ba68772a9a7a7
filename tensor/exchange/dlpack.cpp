#include "tensor/exchange/dlpack.hpp"

#include <algorithm>
#include <charconv>

#include "ingot/quantization.hpp"
#include "runtime/context.hpp"
#include "runtime/stream.hpp"
#include "tensor/checks.hpp"
#include "tensor/composite.hpp"
#include "tensor/exchange/layout.hpp"
#include "tensor/host_data.hpp"

namespace ingot {
namespace {

using Addresses = runtime::Hardware::Addresses;
using dlpack::Code;
using dlpack::Place;

Code code_of(DType dtype) {
  if (dtype == DType::Bool) return Code::Bool;
  if (ir::is_integer(dtype)) return ir::is_signed(dtype) ? Code::Int : Code::Unsigned;
  if (ir::is_fp8(dtype)) return dtype == DType::F8E4M3 ? Code::E4M3 : Code::E5M2;
  return dtype == DType::BF16 ? Code::BFloat : Code::Float;
}

DType type_of(const Call& call, const dlpack::Array& array) {
  for (int i = 0; i <= static_cast<int>(DType::F64); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (code_of(dtype) == array.code && 8 * ir::size_of(dtype) == array.bits && array.lanes == 1) return dtype;
  }
  call.fail(Error::Kind::Unsupported, "no type has the code {} with {} bits and {} lanes", static_cast<int>(array.code),
            array.bits, array.lanes);
}

Addresses addresses_of(Device device) { return device.context().hardware().addresses(); }

int ordinal_of(Device device) {
  const std::string name = device.name();
  int ordinal = 0;
  std::from_chars(name.data() + name.rfind(':') + 1, name.data() + name.size(), ordinal);
  return ordinal;
}

Device device_for_host_memory() try {
  return addresses_of(default_device()) == Addresses::Host ? default_device() : Device("cpu");
} catch (const Error&) {
  return "host";
}

/// The default device, if the memory is its own.
Device device_of(const Call& call, const dlpack::Array& array) {
  const Place place = array.place;
  if (place == Place::Cpu || place == Place::CudaHost || place == Place::RocmHost) return device_for_host_memory();
  if (place != Place::Cuda && place != Place::CudaManaged && place != Place::Rocm) {
    call.fail(Error::Kind::Unsupported, "no device has memory of the type {}", static_cast<int>(place));
  }
  const Device card(fmt::format("{}:{}", place == Place::Rocm ? "rocm" : "cuda", array.ordinal));
  const Device usual = default_device();
  return addresses_of(usual) == addresses_of(card) && ordinal_of(usual) == array.ordinal ? usual : card;
}

Buffer buffer_of(const Call& call, const dlpack::Managed& managed) {
  if (managed.major != dlpack::major_version) {
    call.fail(Error::Kind::Unsupported, "it is of version {}.{}, not {}.x", managed.major, managed.minor,
              dlpack::major_version);
  }
  const dlpack::Array& array = managed.array;
  if (array.rank < 0 || (array.rank > 0 && array.shape == nullptr)) call.refuse("it has no shape");
  check_rank(call, array.rank);
  const auto dims = [&](const std::int64_t* values) {
    return values == nullptr ? Dims() : Dims(std::vector(values, values + array.rank));
  };
  void* data = array.data == nullptr ? nullptr : static_cast<std::byte*>(array.data) + array.byte_offset;
  return {data, dims(array.shape), type_of(call, array), device_of(call, array), dims(array.strides)};
}

struct Export {
  dlpack::Managed managed{};
  Tensor stored;  ///< its handle keeps the buffer from being reused or overwritten
  Shape shape;
  ir::Strided layout;
};

/// What a tensor is a view of, where strides can say so. Most consumers refuse negative ones.
std::unique_ptr<Export> behind_views(const Tensor& tensor) {
  auto result = std::make_unique<Export>(Export{{}, tensor, tensor.shape(), {ir::row_major_strides(tensor.shape())}});
  std::vector<runtime::Reference> chain = tensor.value()->stream->views_behind(*tensor.value());
  std::optional<ir::Strided> layout = ir::Strided{ir::row_major_strides(chain[0]->primitive.shape)};
  for (std::size_t i = 1; layout && i < chain.size(); ++i) {
    layout = ir::viewed(chain[i]->primitive, chain[i - 1]->primitive.shape, *layout);
  }
  if (!layout || std::ranges::any_of(layout->strides, [](std::int64_t stride) { return stride < 0; })) return result;
  result->stored = Tensor::adopt(chain[0].release());
  result->layout = *layout;
  return result;
}

}  // namespace

Tensor from_dlpack(DLManagedTensorVersioned* tensor, Caller caller) {
  const Composite call("from_dlpack", caller.line);
  if (tensor == nullptr) call.refuse("the pointer is null");
  auto* const managed = reinterpret_cast<dlpack::Managed*>(tensor);
  const auto release = [managed] {
    if (managed->deleter != nullptr) managed->deleter(managed);
  };
  try {
    return borrow(buffer_of(call, *managed), release, caller);
  } catch (...) {
    release();
    throw;
  }
}

DLManagedTensorVersioned* to_dlpack(const Tensor& tensor, Caller caller) {
  const Call call("to_dlpack", caller.line);
  const Device device = readable(call, tensor).device();
  const Addresses addresses = addresses_of(device);
  if (addresses == Addresses::Opaque) {
    call.fail(Error::Kind::Unsupported, "{} cannot share memory: move the tensor with to()", device.name());
  }
  if (is_quantized(tensor)) {
    call.fail(Error::Kind::Unsupported, "{} is quantized: export its dequantize(), or its parts_of()",
              describe(tensor));
  }
  std::unique_ptr<Export> lent = behind_views(tensor.with_history(nullptr));
  runtime::Value& value = *lent->stored.value();
  runtime::read(value, {});
  device.context().hardware().wait();

  const DType dtype = tensor.dtype();
  const Place place = addresses == Addresses::Host   ? Place::Cpu
                      : addresses == Addresses::Cuda ? Place::Cuda
                                                     : Place::Rocm;
  void* data = tensor.size() == 0
                   ? nullptr
                   : static_cast<std::byte*>(value.buffer.memory()) + lent->layout.offset * ir::size_of(dtype);
  lent->managed = {dlpack::major_version,
                   dlpack::minor_version,
                   lent.get(),
                   [](dlpack::Managed* managed) { delete static_cast<Export*>(managed->owner); },
                   dlpack::read_only,
                   {data, place, place == Place::Cpu ? 0 : ordinal_of(device), tensor.rank(), code_of(dtype),
                    static_cast<std::uint8_t>(8 * ir::size_of(dtype)), 1, std::as_const(lent->shape).begin(),
                    std::as_const(lent->layout.strides).begin(), 0}};
  return reinterpret_cast<DLManagedTensorVersioned*>(&lent.release()->managed);
}

}  // namespace ingot
