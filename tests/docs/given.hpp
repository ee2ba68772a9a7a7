// What the snippets of the docs may use without declaring it.
#pragma once
#include <cmath>
#include <ingot/ingot.hpp>
#include <iostream>
#include <thread>

namespace given {

using namespace ingot;

extern Tensor x, y, w, weight, bias, means, variances, scale, shift, image, token, position, cache, q, k, v, slopes;
extern Tensor points, centres, up, down;
extern NamedTensors parameters, weights;
extern Device device;
extern std::int64_t length, window;

struct Batch {};
extern std::vector<Batch> batches;
Tensor loss(const NamedTensors& parameters, const Batch& batch);

}  // namespace given
