// The `ingot` command: its arguments, its errors and its exit status.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <iostream>
#include <span>

#include "ingot/error.hpp"
#include "tools/commands.hpp"

namespace ingot::tools {
namespace {

constexpr int usage_status = 2;
/// In the order of Error::Kind.
constexpr std::array kind_names{"argument", "index", "unsupported", "out_of_memory", "device", "file", "internal"};

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "ingot " INGOT_VERSION);
    app_.require_subcommand(0, 1);
    add_json(app_);
    add(app_, "devices", "List this machine's devices, and the targets that need none", list_devices);
    add_run();
    add_place(add_program(add(app_, "explain", "Show a program's kernels, and why each ends where it does", explain)));
    add_dump();
    add_compile();
    add_serve();
    CLI::App& cache = *app_.add_subcommand("cache", "Look at the disk cache, or empty it")->require_subcommand(1);
    add(cache, "info", "Show the cache's folder and size", show_cache);
    add(cache, "clear", "Remove the cache's entries", clear_cache);
  }

  /// What to print. Throws a CLI::ParseError for wrong arguments.
  std::string execute(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForVersion& version) {
      return version.what() + std::string("\n");
    } catch (const CLI::Success&) {
      return app_.help();
    }
    if (command_ == nullptr) throw CLI::RequiredError("A subcommand");
    return command_(arguments_);
  }

 private:
  using Command = std::string (*)(const Arguments&);

  void add_json(CLI::App& app) {
    app.add_flag_callback("--json", [this] { arguments_.is_json = true; }, "Print the result, or the error, as JSON");
  }

  CLI::App& add(CLI::App& parent, const char* name, const char* description, Command command) {
    CLI::App& app = *parent.add_subcommand(name, description)->callback([this, command] { command_ = command; });
    add_json(app);
    return app;
  }

  static CLI::Option* add_text(CLI::App& app, const char* name, const char* kind, std::string& text,
                               const std::string& description) {
    const auto refuse_empty = [](const std::string& given) { return std::string(given.empty() ? "it is empty" : ""); };
    return app.add_option(name, text, description)->type_name(kind)->check(refuse_empty);
  }

  CLI::App& add_program(CLI::App& app) {
    add_text(app, "program", "FILE", arguments_.program, "The program's JSON file")->required();
    return app;
  }

  CLI::Option* add_device(CLI::App& app) {
    return add_text(app, "--device", "NAME", arguments_.device,
                    "Such as cpu or cuda:1. Else INGOT_DEVICE, else the fastest");
  }

  CLI::Option* add_target(CLI::App& app) {
    return add_text(app, "--target", "NAME", arguments_.target, "One of " + target_names());
  }
  void add_place(CLI::App& app) { add_target(app)->excludes(add_device(app)); }

  void add_run() {
    CLI::App& app = add_program(add(app_, "run", "Run a program once, from one safetensors file to another", run));
    add_text(app, "--inputs", "FILE", arguments_.inputs, "A tensor for each of its inputs, if it has any");
    add_text(app, "--outputs", "FILE", arguments_.outputs, "Replaced by its outputs")->required();
    add_device(app);
    add_text(app, "--state", "FOLDER", arguments_.state,
             "From `ingot compile`. It holds code, so load only what you trust");
    app.add_option("--seed", arguments_.seed, "Of its random draws")->check(CLI::NonNegativeNumber.description(""));
  }

  void add_dump() {
    CLI::App& app = add_program(add(app_, "dump", "Write a program's kernels as files, and as one HTML page", dump));
    add_place(app);
    add_text(app, "--out", "FOLDER", arguments_.out, "Created if need be")->required();
    add_text(app, "--inputs", "FILE", arguments_.inputs, "Run it on these, to time its kernels on the device");
  }

  void add_compile() {
    CLI::App& app =
        add_program(add(app_, "compile", "Build a state folder ahead of time, with no such GPU at hand", compile));
    add_target(app)->required();
    add_text(app, "--out", "FOLDER", arguments_.out, "For Device::load_state, or `ingot run --state`")->required();
  }

  static void add_size(CLI::App& app, const char* name, std::int64_t& bytes, std::int64_t least, std::int64_t most,
                       const char* description) {
    app.add_option(name, bytes, description)
        ->type_name("SIZE")
        ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
        ->check(CLI::Range(least, most).description(""));
  }

  void add_serve() {
    using runtime::remote::Limits;
    runtime::remote::ServerOptions& options = arguments_.server;
    CLI::App& app = add(app_, "serve", "Offer devices to the clients that know INGOT_TOKEN, until Ctrl-C", serve);
    app.add_option("--device", arguments_.served_devices, "One or more. Else INGOT_DEVICE, else the fastest")
        ->type_name("NAME");
    add_text(app, "--listen", "HOST:PORT", options.listen, "Port 0 takes a free one. Beyond loopback it needs TLS")
        ->capture_default_str();
    CLI::Option* chain = add_text(app, "--tls-certificate", "FILE", options.certificate_file, "Its chain, as PEM");
    CLI::Option* key = add_text(app, "--tls-key", "FILE", options.key_file, "Its private key, as PEM");
    chain->needs(key);
    key->needs(chain);
    add_size(app, "--memory-limit", options.limits.memory_bytes, Limits::least_memory, Limits::most_memory,
             "Of each client: 8GiB unless given");
    add_size(app, "--message-limit", options.limits.message_bytes, Limits::least_message, Limits::most_message,
             "Of a request, and so of a graph: 16MiB unless given");
    app.add_option("--max-clients", options.max_clients, "At one time")
        ->capture_default_str()
        ->check(CLI::Range(1, 1024));
    app.add_option("--timeout", options.timeout_seconds, "Seconds after which a silent client has vanished")
        ->capture_default_str()
        ->check(CLI::Range(1, 1'000'000));
  }

  CLI::App app_{"Runs, explains and compiles ingot's programs, and serves devices.", "ingot"};
  Arguments arguments_;
  Command command_ = nullptr;
};

int report(std::span<char*> words, const char* kind, const std::string& message, int status) {
  std::cerr << "ingot: " << message << '\n';
  // Wrong arguments stop the parser before it has seen them all.
  if (std::ranges::count(words, std::string_view("--json")) > 0) std::cout << error_json(kind, message);
  return status;
}

}  // namespace
}  // namespace ingot::tools

int main(int argc, char** argv) {
  using namespace ingot::tools;
  const std::span words(argv, static_cast<std::size_t>(argc));
  try {
    if (std::cout << CommandLine().execute(argc, argv) << std::flush) return EXIT_SUCCESS;
    return report({}, "file", "cannot write to the standard output", EXIT_FAILURE);
  } catch (const CLI::ParseError& error) {
    return report(words, "usage", error.what() + std::string(". See --help"), usage_status);
  } catch (const ingot::Error& error) {
    return report(words, kind_names.at(static_cast<std::size_t>(error.kind())), error.what(), EXIT_FAILURE);
  } catch (const std::exception& error) {
    return report(words, "internal", error.what(), EXIT_FAILURE);
  }
}
