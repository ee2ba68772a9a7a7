// A CUDA program that runs its own kernel, ingot and its own kernel again, on one stream and in its own buffers. Once
// the loop is warm, nothing in it copies or waits.
//
//   nvcc -std=c++20 own_stream.cu $(pkg-config --cflags --libs ingot) -o own_stream
#include <ingot/ingot.hpp>

#include <cmath>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace {

using namespace ingot;

constexpr int rows = 1024, columns = 256, steps = 1000;

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

class DeviceArray {
 public:
  DeviceArray() { check(cudaMalloc(&data_, sizeof(float) * rows * columns)); }
  ~DeviceArray() { cudaFree(data_); }
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;

  float* data() const { return data_; }
  Buffer on(Device device) const { return {data_, {rows, columns}, DType::F32, device}; }

 private:
  float* data_ = nullptr;
};

__host__ __device__ float signal_at(int row, int column, int step) {
  return sinf(0.01F * (row + 3 * column + 7 * step));
}

__global__ void sense(float* signal, int step) {
  signal[blockIdx.x * columns + threadIdx.x] = signal_at(blockIdx.x, threadIdx.x, step);
}

__global__ void accumulate(float* totals, const float* shares, int step) {
  const int at = blockIdx.x * columns + threadIdx.x;
  totals[at] = (step == 0 ? 0 : totals[at]) + shares[at];
}

double expected_total(const std::vector<float>& gains, int row, int column) {
  double total = 0;
  for (int step = 0; step < steps; ++step) {
    const auto term = [&](int at) { return std::exp(double{gains[at]} * signal_at(row, at, step)); };
    double terms = 0;
    for (int at = 0; at < columns; ++at) terms += term(at);
    total += term(column) / terms;
  }
  return total;
}

bool run(cudaStream_t stream) {
  const Device device = Device::cuda_on_stream(0, stream);
  const Tensor gains = linspace(0, 2, columns, {.device = device});
  eval(gains);
  const DeviceArray signal, shares, totals;

  for (int step = 0; step < steps; ++step) {
    sense<<<rows, columns, 0, stream>>>(signal.data(), step);
    eval_into(softmax(borrow(signal.on(device)) * gains), shares.on(device));
    accumulate<<<rows, columns, 0, stream>>>(totals.data(), shares.data(), step);
  }

  float total = 0;
  check(cudaMemcpyAsync(&total, totals.data() + rows * columns - 1, sizeof total, cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  check(cudaGetLastError());
  const double expected = expected_total(gains.to_vector<float>(), rows - 1, columns - 1);
  std::cout << "The last total is " << total << ", and the formula gives " << expected << ".\n"
            << device.stats() << '\n';
  return std::abs(total - expected) < 1e-4 * expected;
}

}  // namespace

int main() try {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const bool is_right = run(stream);
  check(cudaStreamDestroy(stream));
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << "own_stream: " << error.what() << '\n';
  return EXIT_FAILURE;
}
