// The numbers here are from AMD's hip_runtime_api.h. The plug-in's own declarations are left out, to be checked by
// them.
#include "tests/rocm/hip_double.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "codegen/targets.hpp"
#include "ir/fail.hpp"
#include "ir/types.hpp"
#include "tests/rocm/code_object.hpp"
#include "tests/sim/interpreter.hpp"

namespace ingot::hip_double {
namespace {

constexpr int success = 0, out_of_memory = 2, not_found = 500, not_ready = 600, launch_failure = 719;
constexpr int capture_unsupported = 900, global_mode = 0, relaxed_mode = 2;
constexpr unsigned non_blocking = 0x1, disable_timing = 0x2, portable = 0x1, mapped = 0x2, coherent = 0x40000000;
constexpr std::size_t memory_bytes = std::size_t{1} << 30, workgroup_memory_bytes = 65536, max_argument_bytes = 4096;
constexpr int max_workgroup_size = 1024;
constexpr int processors = 4;  // so that small tensors already fill it
constexpr std::byte poison{0xff};

struct Gpu {
  const char *architecture, *features;
  int wavefront_size;
};
constexpr std::array gpus{Gpu{"gfx90a", ":sramecc+:xnack-", 64}, Gpu{"gfx942", ":sramecc+:xnack-", 64},
                          Gpu{"gfx1100", "", 32}, Gpu{"gfx1201", "", 32}, Gpu{"gfx9999", "", 32}};

struct Allocation {
  std::vector<std::byte> bytes;
  int gpu;
  bool is_on_host;
};

struct Stream {
  int gpu;
  std::deque<std::function<void()>> queued = {};
  std::size_t done = 0;  ///< how many have left the queue. Each takes a millisecond

  std::size_t end() const { return done + queued.size(); }
};

struct Event {
  int gpu;
  bool is_timed;
  Stream* stream = nullptr;  ///< once recorded
  std::size_t place = 0;

  bool is_reached() const { return stream == nullptr || stream->done >= place; }
};

/// Its one function has the same handle.
struct Module {
  int gpu;
  test::CodeObject object;
  std::optional<sim::Interpreter> interpreter = {};
};

template <class Object>
using Handles = std::map<const void*, std::unique_ptr<Object>>;

struct Machine {
  std::mutex mutex;
  bool is_initialized = false;
  std::map<const void*, Allocation> allocations;
  Handles<Stream> streams;
  Handles<Event> events;
  Handles<Module> modules;
  std::map<std::string, int> failures;
  bool is_capturing = false, is_capture_spoiled = false;
};
Machine& machine = *new Machine;

thread_local int thread_gpu = 0, thread_error = success, thread_mode = global_mode;
thread_local const char* thread_call = "";
thread_local const kir::Kernel* announced = nullptr;

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fputs(fmt::format("HIP's double: {}: {}\n", thread_call, rule).c_str(), stderr);
  std::abort();
}

bool conflicts_with_capture(std::string_view function) {
  constexpr std::array unsafe{"hipMalloc",           "hipFree",       "hipHostMalloc",
                              "hipHostFree",         "hipEventQuery", "hipEventSynchronize",
                              "hipStreamSynchronize"};
  return machine.is_capturing && thread_mode != relaxed_mode && std::ranges::count(unsafe, function) > 0;
}

/// What every call does around its own work, which gives an error or nothing.
template <class Work>
int call(const char* function, Work work) {
  const std::scoped_lock lock(machine.mutex);
  thread_call = function;
  require(machine.is_initialized, "hipInit was not called");
  int result = success;
  if (const auto failure = machine.failures.extract(function)) {
    result = failure.mapped();
  } else if (conflicts_with_capture(function)) {
    machine.is_capture_spoiled = true;
    result = capture_unsupported;
  } else if constexpr (std::is_void_v<decltype(work())>) {
    work();
  } else {
    result = work();
  }
  if (result != success && result != not_ready) thread_error = result;
  return result;
}

template <class Object>
void* add(Handles<Object>& handles, Object object) {
  auto owner = std::make_unique<Object>(std::move(object));
  const void* handle = owner.get();
  return handles.emplace(handle, std::move(owner)).first->second.get();
}

template <class Object>
Object& find(Handles<Object>& handles, const void* handle) {
  require(handles.contains(handle), "a handle is not alive");
  require(handles.at(handle)->gpu == thread_gpu, "a handle is not of the current GPU");
  return *handles.at(handle);
}

const Gpu& gpu_at(int ordinal) {
  require(ordinal >= 0 && ordinal < std::ssize(gpus), "there is no such GPU");
  return gpus[static_cast<std::size_t>(ordinal)];
}

int allocate(void** memory, std::size_t bytes, bool is_on_host) {
  require(bytes > 0, "no bytes give a null pointer");
  if (bytes > memory_bytes) return out_of_memory;
  Allocation allocation{std::vector(bytes, poison), thread_gpu, is_on_host};
  *memory = allocation.bytes.data();
  machine.allocations.emplace(*memory, std::move(allocation));
  return success;
}

void require_reachable(const void* start, std::size_t bytes, int gpu = thread_gpu) {
  auto holder = machine.allocations.upper_bound(start);
  require(holder != machine.allocations.begin(), "memory is not allocated");
  const Allocation& allocation = (--holder)->second;
  require(static_cast<const std::byte*>(start) + bytes <= allocation.bytes.data() + allocation.bytes.size(),
          "memory is not all allocated");
  require(allocation.gpu == gpu, "memory is of another GPU");
}

void queue_copy(void* stream, void* to, const void* from, std::size_t bytes, const void* on_gpu) {
  find(machine.streams, stream).queued.emplace_back([=] {
    require_reachable(on_gpu, bytes);
    std::memcpy(to, from, bytes);
  });
}

void check_layout(const test::CodeObject& object, const kir::Kernel& kernel) {
  require(object.arguments.size() == kernel.parameters.size(), "the code has not one argument for each parameter");
  for (std::size_t i = 0; i < object.arguments.size(); ++i) {
    require(object.arguments[i].kind == (kernel.parameters[i].is_buffer ? "global_buffer" : "by_value"),
            "an argument is not of its parameter's kind");
  }
}

/// Takes each argument from where the code object says that it lies.
std::vector<std::uint64_t> unpack(const test::CodeObject& object, void* const* extra) {
  if (object.arguments.empty()) return {};
  const auto tag = [&](int i) { return reinterpret_cast<std::uintptr_t>(extra[i]); };
  require(extra != nullptr && tag(0) == 1 && tag(2) == 2 && tag(4) == 3, "`extra` is not pointer, size, end");
  const std::size_t bytes = *static_cast<const std::size_t*>(extra[3]);
  require(bytes == object.arguments.back().offset + object.arguments.back().size, "the arguments have the wrong size");
  require(bytes <= max_argument_bytes, "the arguments are too large");
  std::vector<std::uint64_t> arguments;
  for (const test::CodeObject::Argument& argument : object.arguments) {
    require(argument.size == sizeof(std::uint64_t), "an argument is not of 64 bits");
    std::memcpy(&arguments.emplace_back(), static_cast<const char*>(extra[1]) + argument.offset, argument.size);
  }
  return arguments;
}

void run(const void* function, unsigned workgroups, const std::vector<std::uint64_t>& arguments) {
  const std::optional<sim::Interpreter>& interpreter = find(machine.modules, function).interpreter;
  if (!interpreter) fail(Error::Kind::Device, "a kernel that was not announced cannot run");
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const kir::Parameter& parameter = interpreter->kernel().parameters[i];
    if (!parameter.is_buffer) continue;
    require_reachable(reinterpret_cast<const void*>(arguments[i]), parameter.size * ir::size_of(parameter.dtype));
  }
  interpreter->run(workgroups, arguments);
}

void run_up_to(Stream& stream, std::size_t place) {
  while (stream.done < place) {
    const std::function<void()> work = std::move(stream.queued.front());
    stream.queued.pop_front();
    ++stream.done;
    const int outer = std::exchange(thread_gpu, stream.gpu);
    work();
    thread_gpu = outer;
  }
}

int drain(Stream& stream, std::size_t place) {
  try {
    run_up_to(stream, place);
    return success;
  } catch (const Error& error) {
    stream.done += std::exchange(stream.queued, {}).size();
    std::fputs(fmt::format("HIP's double: {}\n", error.what()).c_str(), stderr);
    return launch_failure;
  }
}

void describe(char* properties, const Gpu& gpu) {
  constexpr std::size_t size = 1472, shared_memory_at = 296, warp_size_at = 308, max_threads_at = 320,
                        processors_at = 388, architecture_at = 1160;
  const auto put = [&](std::size_t offset, auto value) { std::memcpy(properties + offset, &value, sizeof value); };
  std::memset(properties, static_cast<int>(poison), size);
  *fmt::format_to(properties, "A pretended AMD GPU") = '\0';
  *fmt::format_to(properties + architecture_at, "{}{}", gpu.architecture, gpu.features) = '\0';
  put(shared_memory_at, workgroup_memory_bytes);
  put(warp_size_at, gpu.wavefront_size);
  put(max_threads_at, max_workgroup_size);
  put(processors_at, processors);
}

}  // namespace

void announce(const kir::Kernel& kernel) { announced = &kernel; }
int& current_gpu() { return thread_gpu; }
int& last_error() { return thread_error; }

void begin_capture() {
  const std::scoped_lock lock(machine.mutex);
  machine.is_capturing = true;
}

bool end_capture() {
  const std::scoped_lock lock(machine.mutex);
  machine.is_capturing = false;
  return !std::exchange(machine.is_capture_spoiled, false);
}

void fail_next(const std::string& function, int error) {
  const std::scoped_lock lock(machine.mutex);
  machine.failures[function] = error;
}

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage, bugprone-easily-swappable-parameters)
extern "C" {

int hipInit(unsigned flags) {
  machine.is_initialized = true;
  return call(__func__, [&] { require(flags == 0, "the flags are not zero"); });
}

int hipGetLastError() { return std::exchange(thread_error, success); }
int hipPeekAtLastError() { return thread_error; }
const char* hipGetErrorName(int error) { return error == out_of_memory ? "hipErrorOutOfMemory" : "hipErrorOther"; }
const char* hipGetErrorString(int error) { return error == out_of_memory ? "out of memory" : "some failure"; }

int hipGetDeviceCount(int* count) {
  return call(__func__, [&] { *count = gpus.size(); });
}

int hipGetDevicePropertiesR0600(char* properties, int gpu) {
  return call(__func__, [&] { describe(properties, gpu_at(gpu)); });
}

int hipGetDevice(int* gpu) {
  return call(__func__, [&] { *gpu = thread_gpu; });
}

int hipSetDevice(int gpu) {
  return call(__func__, [&] {
    gpu_at(gpu);
    thread_gpu = gpu;
  });
}

int hipStreamCreateWithFlags(void** stream, unsigned flags) {
  return call(__func__, [&] {
    require(flags == non_blocking, "the stream would wait for other libraries' null stream");
    *stream = add(machine.streams, Stream{thread_gpu});
  });
}

int hipStreamSynchronize(void* stream) {
  return call(__func__, [&] { return drain(find(machine.streams, stream), find(machine.streams, stream).end()); });
}

int hipStreamWaitEvent(void* stream, void* event, unsigned flags) {
  return call(__func__, [&] {
    require(flags == 0, "the flags are not zero");
    require(machine.events.contains(event) && machine.events.at(event)->stream != nullptr, "the event is not recorded");
    find(machine.streams, stream).queued.emplace_back([awaited = *machine.events.at(event)] {
      run_up_to(*awaited.stream, awaited.place);
    });
  });
}

int hipThreadExchangeStreamCaptureMode(int* mode) {
  return call(__func__, [&] { std::swap(*mode, thread_mode); });
}

int hipEventCreateWithFlags(void** event, unsigned flags) {
  return call(__func__, [&] { *event = add(machine.events, Event{thread_gpu, (flags & disable_timing) == 0}); });
}

int hipEventDestroy(void* event) {
  return call(__func__, [&] { require(machine.events.erase(event) == 1, "a handle is not alive"); });
}

int hipEventRecord(void* handle, void* stream) {
  return call(__func__, [&] {
    Event& event = find(machine.events, handle);
    event.stream = &find(machine.streams, stream);
    event.place = event.stream->end();
  });
}

int hipEventQuery(void* event) {
  return call(__func__, [&] { return find(machine.events, event).is_reached() ? success : not_ready; });
}

int hipEventSynchronize(void* handle) {
  return call(__func__, [&] {
    const Event& event = find(machine.events, handle);
    return event.is_reached() ? success : drain(*event.stream, event.place);
  });
}

int hipEventElapsedTime(float* milliseconds, void* start, void* stop) {
  return call(__func__, [&] {
    const Event &first = find(machine.events, start), &last = find(machine.events, stop);
    require(first.is_timed && last.is_timed, "an event has no timing");
    require(first.is_reached() && last.is_reached(), "an event is not reached");
    *milliseconds = static_cast<float>(last.place) - static_cast<float>(first.place);
  });
}

int hipMalloc(void** memory, std::size_t bytes) {
  return call(__func__, [&] { return allocate(memory, bytes, false); });
}

int hipFree(void* memory) {
  return call(__func__, [&] {
    const auto freed = machine.allocations.extract(memory);
    require(freed && !freed.mapped().is_on_host, "the memory is not from hipMalloc");
  });
}

int hipHostMalloc(void** memory, std::size_t bytes, unsigned flags) {
  return call(__func__, [&] {
    require(flags == portable || flags == (mapped | coherent), "the memory is neither for staging nor for flags");
    return allocate(memory, bytes, true);
  });
}

int hipHostFree(void* memory) {
  return call(__func__, [&] {
    const auto freed = machine.allocations.extract(memory);
    require(freed && freed.mapped().is_on_host, "the memory is not from hipHostMalloc");
  });
}

int hipHostGetDevicePointer(void** on_gpu, void* on_host, unsigned flags) {
  return call(__func__, [&] {
    require(flags == 0, "the flags are not zero");
    require(machine.allocations.contains(on_host) && machine.allocations.at(on_host).is_on_host,
            "the memory is not from hipHostMalloc");
    *on_gpu = on_host;
  });
}

int hipMemcpyHtoDAsync(void* to, const void* from, std::size_t bytes, void* stream) {
  return call(__func__, [&] { queue_copy(stream, to, from, bytes, to); });
}

int hipMemcpyDtoHAsync(void* to, const void* from, std::size_t bytes, void* stream) {
  return call(__func__, [&] { queue_copy(stream, to, from, bytes, from); });
}

int hipMemcpyPeerAsync(void* to, int to_gpu, const void* from, int from_gpu, std::size_t bytes, void* stream) {
  return call(__func__, [&] {
    require_reachable(to, bytes, to_gpu);
    require_reachable(from, bytes, from_gpu);
    queue_copy(stream, to, from, bytes, to);
  });
}

int hipModuleLoadData(void** handle, const void* image) {
  const kir::Kernel* kernel = std::exchange(announced, nullptr);
  return call(__func__, [&] {
    const Gpu& gpu = gpu_at(thread_gpu);
    Module module{thread_gpu, test::read_code_object(image)};
    require(module.object.architecture == gpu.architecture, "the code is for another architecture");
    require(module.object.wavefront_size == gpu.wavefront_size, "the code is for other wavefronts");
    require(module.object.workgroup_memory_bytes <= workgroup_memory_bytes, "the code has too much workgroup memory");
    if (kernel != nullptr) {
      check_layout(module.object, *kernel);
      module.interpreter.emplace(*kernel, codegen::find_target(gpu.architecture).target);
    }
    *handle = add(machine.modules, std::move(module));
  });
}

int hipModuleUnload(void* module) {
  return call(__func__, [&] {
    find(machine.modules, module);
    machine.modules.erase(module);
  });
}

int hipModuleGetFunction(void** function, void* module, const char* name) {
  return call(__func__, [&] {
    *function = module;
    return find(machine.modules, module).object.name == name ? success : not_found;
  });
}

int hipModuleLaunchKernel(void* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream, void** parameters,
                          void** extra) {
  return call(__func__, [&] {
    const test::CodeObject& object = find(machine.modules, function).object;
    require(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1, "the launch is not along one axis");
    require(grid_x > 0 && std::uint64_t{grid_x} * block_x <= UINT32_MAX, "the grid is empty, or has 2^32 threads");
    require(std::cmp_equal(block_x, object.max_workgroup_size), "the workgroup is not the one compiled for");
    require(shared_bytes == 0, "no kernel has dynamic workgroup memory");
    require(parameters == nullptr, "the arguments are not in `extra` alone");
    find(machine.streams, stream).queued.emplace_back([=, arguments = unpack(object, extra)] {
      run(function, grid_x, arguments);
    });
  });
}
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage, bugprone-easily-swappable-parameters)

}  // namespace ingot::hip_double
