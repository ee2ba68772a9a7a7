// A user's program, which sees only the public API.
#include <ingot/ingot.hpp>
#include <iostream>

int main() {
  try {
    const ingot::Tensor x = ingot::arange(1, 11);
    std::cout << sum(x * x).item<int>() << " on " << x.device() << '\n';
    return x.device().stats().fallbacks == 0 ? 0 : 1;
  } catch (const ingot::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
