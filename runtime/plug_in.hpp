// Plug-ins, and what one may offer other than a driver: a whole backend, or a compiler that needs no hardware.
#pragma once
#include "ingot/remote.hpp"
#include "runtime/backend.hpp"

namespace ingot::runtime {

/// A symbol of `libingot-KIND.so`, which is loaded if need be. Throws a Device error that says what is missing.
void* find_in_plug_in(std::string_view kind, const char* symbol);

/// A backend that a plug-in brings whole, with its hardware.
class PlugInBackend : public Backend, public Hardware {
 public:
  Hardware& hardware() final { return *this; }

  /// The device's full name. If a device of this name is open already, that one serves, and this is destroyed.
  virtual std::string name() const = 0;
  /// Whether it has stopped working for good, so that its name opens a new device. Must not wait.
  virtual bool is_lost() const { return false; }
  /// What its graphs are planned for, if it is ingot that plans them.
  virtual const ir::Target* planned_target() const { return nullptr; }
  /// The most bytes that it will ever allocate, which errors then name. Zero if it cannot say.
  virtual std::int64_t memory_limit() const { return 0; }
  virtual Traffic traffic() const { return {}; }

  /// Set by the library, for `prepare` to call: destroys the device's cached plans and releases its idle buffers.
  std::function<void()> make_room;
};

/// Compiles a kernel to the end, with listings, for one of codegen::named_targets().
using CrossCompiler = Binary (*)(const kir::Kernel& kernel, const ir::Target& target);

/// Throws a Device error if the plug-in or its vendor's compiler is missing.
inline CrossCompiler open_cross_compiler(std::string_view kind) {
  return reinterpret_cast<CrossCompiler (*)()>(find_in_plug_in(kind, "ingot_open_compiler"))();
}

}  // namespace ingot::runtime

/// The entry of a plug-in that brings a backend. `rest` is what follows "KIND:" in the device's name: "" for "torch",
/// "cuda:0" for "torch:cuda:0". No lock is held, so it may wait, and threads may call it at the same time. Throws a
/// Device error that says what is wrong or missing. The caller owns the result.
extern "C" [[gnu::visibility("default")]] ingot::runtime::PlugInBackend* ingot_open_backend(std::string_view rest);

/// What open_cross_compiler calls.
extern "C" [[gnu::visibility("default")]] ingot::runtime::CrossCompiler ingot_open_compiler();
