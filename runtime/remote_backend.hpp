// What the library and a remote device's plug-in need of each other, beyond what any plug-in offers.
#pragma once
#include "runtime/plug_in.hpp"

namespace ingot::runtime {

class RemoteBackend : public PlugInBackend {
 public:
  /// Adds what the server has counted. Waits until it has queued every flush, unless it is lost.
  virtual void add_served(Stats& stats) = 0;

  /// Set by the library, for an executable's `run` to call.
  std::function<void()> release_idle_buffers;
};

}  // namespace ingot::runtime
