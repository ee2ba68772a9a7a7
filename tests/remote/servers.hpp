// Servers and clients that run beside a test. They meet only on loopback, on ports that the system gives out.
#pragma once
#include <sys/types.h>

#include <string>
#include <vector>

#include "tests/support/fresh_device.hpp"
#include "tests/support/process.hpp"

namespace ingot::test {

using Words = std::vector<std::string>;

/// A program of the build, by its name.
std::string built_program(const std::string& name);

/// Fails the test if that takes half a minute.
void wait_until(const std::function<bool()>& is_so, const std::string& what);

/// It is killed when this is destroyed, or when the thread that made it ends.
class Process {
 public:
  explicit Process(Words command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void signal(int number) const;
  // These return when all its threads stand still.
  void freeze() const;
  void await_frozen() const;
  /// Waits for its end, and returns its status as a shell gives it.
  int finish();

  std::string output() const { return read_file(folder_.path() / "output"); }
  /// Waits until it has printed a line that has this text, and returns what follows on that line.
  std::string await(const std::string& text) const;
  std::int64_t resident_bytes() const;

 private:
  TemporaryFolder folder_;
  pid_t id_ = 0;
};

/// `ingot serve`. While it lives, INGOT_TOKEN is its token.
struct Server {
  explicit Server(const Words& options = {}, const std::string& served = "host");

  VariableScope token{"INGOT_TOKEN", "the token of a test"}, authority{"INGOT_TLS_CA", ""};
  Process process;
  std::string address, name;  ///< "127.0.0.1:40000", and its device's
};

/// Checks that the device computes.
void check_serves(Device device);

}  // namespace ingot::test
