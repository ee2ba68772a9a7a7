// `ingot serve`: opens the devices, hands them to the remote plug-in, and waits for a signal.
#include <csignal>
#include <iostream>
#include <nlohmann/json.hpp>

#include "ir/fail.hpp"
#include "ir/json.hpp"
#include "program/explain.hpp"
#include "runtime/context.hpp"
#include "runtime/jit/executable.hpp"
#include "runtime/plug_in.hpp"
#include "tools/commands.hpp"

namespace ingot::tools {
namespace {

using runtime::remote::ServedDevice;
using runtime::remote::Server;

/// Threads inherit the mask, so this comes before a device starts any.
sigset_t hold_ending_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

/// The next one then ends the process at once, since a kernel that is running cannot be stopped.
void await_one(const sigset_t& signals) {
  int number = 0;
  sigwait(&signals, &number);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

ServedDevice served(Device device) {
  if (device.name().starts_with("remote:")) {
    fail(Error::Kind::Argument, "{} is served already: name a --device of this machine", device.name());
  }
  return {device.name(), &device.context().backend(), program::target_of(device),
          [](const runtime::Executable& executable) { return runtime::built_of(executable) == nullptr; }};
}

std::string announcement(const Server& server, const std::vector<ServedDevice>& devices, bool is_json) {
  ir::Json names = ir::Json::array();
  std::string text;
  for (const ServedDevice& device : devices) {
    const std::string name = fmt::format("remote://{}/{}", server.address(), device.name);
    names.push_back(name);
    text += fmt::format("Serving {} ({})\n", name, device.backend->hardware().description());
  }
  return is_json ? ir::to_text({{"address", server.address()}, {"devices", names}}) : text;
}

}  // namespace

std::string serve(const Arguments& arguments) {
  const sigset_t signals = hold_ending_signals();
  std::signal(SIGPIPE, SIG_IGN);  // whoever reads the log may leave
  const auto start =
      reinterpret_cast<decltype(&ingot_start_server)>(runtime::find_in_plug_in("remote", "ingot_start_server"));

  runtime::remote::ServerOptions options = arguments.server;
  for (const std::string& name : arguments.served_devices) options.devices.push_back(served(name));
  if (options.devices.empty()) options.devices.push_back(served(default_device()));
  const std::unique_ptr<Server> server(start(options));
  std::cout << announcement(*server, options.devices, arguments.is_json) << std::flush;
  await_one(signals);
  std::cerr << "ingot serve: stopping. Another Ctrl-C does not wait for running kernels\n";
  return {};
}

}  // namespace ingot::tools
