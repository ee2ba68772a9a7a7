// A plug-in has its own copy of the stateless code, and sees no symbol of the library. This is its way to the state.
#pragma once
#include "ir/origin.hpp"
#include "runtime/plug_in.hpp"
#include "runtime/warning.hpp"

namespace ingot::runtime {

/// The library's own functions. In a plug-in, forward.cpp defines those of the same names, which call these.
struct Services {
  decltype(&runtime::warn_once) warn_once;
  decltype(&runtime::find_in_plug_in) find_in_plug_in;
  decltype(&ir::loaded_origin) loaded_origin;
  decltype(&ir::place_of) place_of;
};

}  // namespace ingot::runtime

/// Every plug-in has this, and it is called before any other symbol is used. Returns the plug-in's version of ingot.
extern "C" [[gnu::visibility("default")]] const char* ingot_attach(const ingot::runtime::Services* services);
