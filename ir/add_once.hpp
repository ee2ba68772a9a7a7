// Short lists that serve as sets, and keep the order of arrival.
#pragma once
#include <algorithm>
#include <vector>

namespace ingot::ir {

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::ranges::find(list, item) == list.end()) list.push_back(item);
}

}  // namespace ingot::ir
