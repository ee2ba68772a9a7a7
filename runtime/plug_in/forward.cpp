// Part of every plug-in, and not of the library.
#include <atomic>

#include "runtime/plug_in/services.hpp"

namespace ingot {
namespace {

std::atomic<const runtime::Services*> attached = nullptr;

const runtime::Services& library() { return *attached; }

}  // namespace

void runtime::warn_once(std::string_view topic, std::string_view message) { library().warn_once(topic, message); }

void* runtime::find_in_plug_in(std::string_view kind, const char* symbol) {
  return library().find_in_plug_in(kind, symbol);
}

ir::Origin ir::loaded_origin(std::string_view operation, std::string_view place) {
  return library().loaded_origin(operation, place);
}

std::string ir::place_of(const Origin& origin) { return library().place_of(origin); }

}  // namespace ingot

const char* ingot_attach(const ingot::runtime::Services* services) {
  ingot::attached = services;
  return INGOT_VERSION;
}
