#include "tests/remote/servers.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>
#include <utility>

#include "ingot/ingot.hpp"

namespace ingot::test {
namespace {

Words serve_command(const Words& options, const std::string& served) {
  Words command{built_program("ingot"), "serve", "--device", served, "--listen", "127.0.0.1:0"};
  command.insert(command.end(), options.begin(), options.end());
  return command;
}

}  // namespace

std::string built_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

void wait_until(const std::function<bool()>& is_so, const std::string& what) {
  constexpr int most_waits = 3000;
  for (int waits = 0; !is_so(); ++waits) {
    if (waits == most_waits) FAIL("it never came to this: ", what);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

Process::Process(Words command) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  const int output = open((folder_.path() / "output").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  id_ = fork();
  if (id_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execv(arguments[0], arguments.data());
    _exit(EXIT_FAILURE);
  }
  close(output);
  REQUIRE(id_ > 0);
}

Process::~Process() {
  if (id_ == 0) return;
  signal(SIGKILL);
  finish();
}

void Process::signal(int number) const {
  if (id_ > 0) kill(id_, number);
}

void Process::freeze() const {
  signal(SIGSTOP);
  await_frozen();
}

void Process::await_frozen() const { REQUIRE(waitpid(id_, nullptr, WUNTRACED) == id_); }

int Process::finish() {
  constexpr int signal_status = 128;
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : signal_status + WTERMSIG(status);
}

std::string Process::await(const std::string& text) const {
  std::string rest;
  const auto is_printed = [&] {
    const std::string all = output();
    const std::size_t start = all.find(text);
    rest = start == std::string::npos ? "" : all.substr(start + text.size());
    return rest.find('\n') != std::string::npos;
  };
  INFO(output());
  wait_until(is_printed, text);
  return rest.substr(0, rest.find('\n'));
}

std::int64_t Process::resident_bytes() const {
  std::int64_t pages = 0, resident_pages = 0;
  std::ifstream("/proc/" + std::to_string(id_) + "/statm") >> pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

Server::Server(const Words& options, const std::string& served) : process(serve_command(options, served)) {
  const std::string announced = process.await("Serving remote://");
  address = announced.substr(0, announced.find('/'));
  name = "remote://" + announced.substr(0, announced.find(' '));
}

void check_serves(Device device) {
  CHECK((tensor({1, 2, 3}, {.device = device}) * 2 + 1).to_vector<int>() == std::vector{3, 5, 7});
}

}  // namespace ingot::test
