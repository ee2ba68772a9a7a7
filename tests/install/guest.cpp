// A library with ingot behind it, for a program that opens it with dlopen.
#include <ingot/ingot.hpp>

using namespace ingot;

/// The sum of the first `count` whole numbers, each raised to a power. Every power is another kernel.
extern "C" std::int64_t sum_of_powers(int count, int power) {
  const DeviceScope scope("cpu");
  const Tensor x = arange(1, count + 1, {.dtype = DType::I64});
  Tensor product = x;
  for (int i = 1; i < power; ++i) product *= x;
  return sum(product).item<std::int64_t>();
}

extern "C" std::int64_t compiles() { return Device("cpu").stats().compiles; }
extern "C" std::int64_t fallbacks() { return Device("cpu").stats().fallbacks; }

/// Whether an error that a plug-in throws arrives as an ingot::Error.
extern "C" bool catches_errors_of_plug_ins() {
  try {
    Device("rocm:1000").sync();
  } catch (const Error& error) {
    return error.kind() == Error::Kind::Device;
  }
  return false;
}
