// Environment variables. An empty one counts as absent, and a wrong one throws an Argument error.
#pragma once
#include <string>

namespace ingot::runtime {

std::string text_setting(const char* name);
/// 0 or 1.
bool switch_setting(const char* name, bool absent);
/// From 0 to 10^15.
double number_setting(const char* name, double absent);

}  // namespace ingot::runtime
