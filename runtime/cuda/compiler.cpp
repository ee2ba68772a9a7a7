#include "runtime/cuda/compiler.hpp"

#include <cuda.h>
#include <nvrtc.h>

#include <cstdlib>

#include "codegen/cxx/emit.hpp"
#include "codegen/cxx/user_kernel.hpp"
#include "runtime/library.hpp"

namespace ingot::runtime::cuda {
namespace {

std::string nvrtc_name() { return fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000); }

std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders;
  const char* home = std::getenv("CUDA_HOME");
  for (const char* toolkit : {home, INGOT_CUDA_TOOLKIT, "/usr/local/cuda"}) {
    if (toolkit == nullptr) continue;
    for (const char* folder : {"lib64", "lib"}) folders.push_back(fmt::format("{}/{}/", toolkit, folder));
  }
  return folders;
}

Library find_nvrtc() {
  const std::string name = nvrtc_name();
  std::vector paths{name};
  for (const std::string& folder : toolkit_folders()) paths.push_back(folder + name);
  for (const std::string& path : paths) {
    if (void* handle = dlopen(path.c_str(), RTLD_LAZY)) return {handle, path};
  }
  fail(Error::Kind::Device, "cuda cannot compile kernels: {} was not found. Install CUDA {}, or set CUDA_HOME", name,
       CUDA_VERSION / 1000);
}

Error::Kind kind_of(nvrtcResult failure) {
  if (failure == NVRTC_ERROR_OUT_OF_MEMORY) return Error::Kind::OutOfMemory;
  return failure == NVRTC_ERROR_COMPILATION ? Error::Kind::Internal : Error::Kind::Device;
}

struct Nvrtc {
  Library library = find_nvrtc();
  INGOT_IMPORT(nvrtcVersion);
  INGOT_IMPORT(nvrtcGetErrorString);
  INGOT_IMPORT(nvrtcCreateProgram);
  INGOT_IMPORT(nvrtcDestroyProgram);
  INGOT_IMPORT(nvrtcCompileProgram);
  INGOT_IMPORT(nvrtcGetProgramLogSize);
  INGOT_IMPORT(nvrtcGetProgramLog);
  INGOT_IMPORT(nvrtcGetCUBINSize);
  INGOT_IMPORT(nvrtcGetCUBIN);
  INGOT_IMPORT(nvrtcGetPTXSize);
  INGOT_IMPORT(nvrtcGetPTX);
  std::vector<const char*> options{"--fmad=false", "--disable-warnings"};

  Nvrtc() {
    int major = 0, minor = 0;
    check(nvrtcVersion(&major, &minor));
    if (std::pair(major, minor) >= std::pair(12, 4)) options.push_back("--minimal");
    // The driver's cache of compiled programs would only repeat ours.
    if (std::pair(major, minor) >= std::pair(12, 9)) options.push_back("--no-cache");
    // NVRTC opens its built-ins by their bare name, which fails off the loader's path unless they are open already.
    const std::string folder = library.name.substr(0, library.name.rfind('/') + 1);
    if (!folder.empty()) dlopen(fmt::format("{}libnvrtc-builtins.so.{}.{}", folder, major, minor).c_str(), RTLD_LAZY);
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail(kind_of(result), "cuda: NVRTC failed: {}", nvrtcGetErrorString(result));
  }
};

const Nvrtc& nvrtc() {
  static const Nvrtc& library = *new Nvrtc;
  return library;
}

class Program {
 public:
  Program(const std::string& source, const std::string& file) {
    nvrtc().check(nvrtc().nvrtcCreateProgram(&program_, source.c_str(), file.c_str(), 0, nullptr, nullptr));
  }
  ~Program() { nvrtc().nvrtcDestroyProgram(&program_); }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  nvrtcResult compile(const std::string& architecture, bool hastily, bool tells_usage) {
    const std::string option = "--gpu-architecture=" + architecture;
    std::vector<const char*> options = nvrtc().options;
    options.push_back(option.c_str());
    if (hastily && CUDA_VERSION >= 13000) options.push_back("--Ofast-compile=mid");
    if (tells_usage) options.push_back("--ptxas-options=--verbose");
    return nvrtc().nvrtcCompileProgram(program_, static_cast<int>(options.size()), options.data());
  }

  std::string cubin() const { return read(nvrtc().nvrtcGetCUBINSize, nvrtc().nvrtcGetCUBIN); }
  std::string ptx() const { return unterminated(read(nvrtc().nvrtcGetPTXSize, nvrtc().nvrtcGetPTX)); }
  std::string log() const { return unterminated(read(nvrtc().nvrtcGetProgramLogSize, nvrtc().nvrtcGetProgramLog)); }

 private:
  static std::string unterminated(const std::string& text) { return text.substr(0, text.find('\0')); }

  std::string read(decltype(&nvrtcGetPTXSize) get_size, decltype(&nvrtcGetPTX) get) const {
    std::size_t size = 0;
    nvrtc().check(get_size(program_, &size));
    std::string bytes(size, '\0');
    nvrtc().check(get(program_, bytes.data()));
    return bytes;
  }

  nvrtcProgram program_ = nullptr;
};

/// The lines of ptxas's log about registers and spills.
std::string usage_in(const std::string& log) {
  std::string usage;
  for (const auto& [sign, before] : {std::pair(" registers", ":\n"), std::pair(" spill stores", ".\n")}) {
    const std::size_t at = log.find(sign);
    if (at == std::string::npos) continue;
    const std::size_t start = log.find_first_not_of(' ', log.find_last_of(before, at) + 1);
    usage += (usage.empty() ? "" : ", ") + log.substr(start, log.find('\n', at) - start);
  }
  return usage + '\n';
}

}  // namespace

void open_compiler() { nvrtc(); }

std::string compiler_version() { return stamp_of_library(nvrtc_name(), toolkit_folders()); }

Binary compile(const kir::Kernel& kernel, const ir::Target& target, Output output, bool with_listings) {
  const std::string source = codegen::cxx::emit(kernel, target);
  Program program(source, kernel.name + ".cu");
  const bool is_only_a_check = output == Output::Ptx && !with_listings;
  const bool tells_usage = output == Output::Cubin && with_listings;
  std::string architecture = target.architecture;
  if (output == Output::Ptx) architecture.replace(0, architecture.find('_'), "compute");
  if (const nvrtcResult result = program.compile(architecture, is_only_a_check, tells_usage); result != NVRTC_SUCCESS) {
    fail(kind_of(result), "cuda: NVRTC could not compile {} for {}: {}\n{}", kernel.name, target.architecture,
         nvrtc().nvrtcGetErrorString(result), program.log());
  }
  Binary binary;
  if (output == Output::Cubin) binary.code = program.cubin();
  if (with_listings) binary.listings = {{"cu", source}, {"ptx", program.ptx()}};
  if (tells_usage) binary.listings.push_back({"usage", usage_in(program.log())});
  return binary;
}

Binary compile(const codegen::UserKernel& kernel, const ir::Target& target) {
  Program program(codegen::cxx::cuda_source(kernel), fmt::format("{}.cu", kernel.name));
  const nvrtcResult result = program.compile(target.architecture, false, false);
  if (result == NVRTC_ERROR_COMPILATION) fail(Error::Kind::Argument, "its kernel does not compile:\n{}", program.log());
  nvrtc().check(result);
  return {program.cubin()};
}

}  // namespace ingot::runtime::cuda
