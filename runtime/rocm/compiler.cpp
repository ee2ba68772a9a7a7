#include "runtime/rocm/compiler.hpp"

#include <set>

#include "codegen/cxx/emit.hpp"
#include "codegen/cxx/user_kernel.hpp"
#include "runtime/rocm/disassembly.hpp"
#include "runtime/rocm/hip.hpp"
#include "runtime/rocm/libraries.hpp"

namespace ingot::runtime::rocm {
namespace {

constexpr std::array comgr_versions{3, 2};

// That of another ROCm would know other architectures, and hiprtc would take it for its own once it is loaded.
Library comgr_of(const Library& hiprtc) {
  const std::string folder = hiprtc.name.substr(0, hiprtc.name.rfind('/') + 1);
  return find_library("libamd_comgr", comgr_versions, {folder, ""});
}

struct Comgr {
  Library library;
  INGOT_IMPORT(amd_comgr_get_isa_count);
  INGOT_IMPORT(amd_comgr_get_isa_name);

  /// It names them "amdgcn-amd-amdhsa--gfx942".
  std::set<std::string> architectures() const {
    std::set<std::string> names;
    std::size_t count = 0;
    amd_comgr_get_isa_count(&count);
    for (std::size_t i = 0; i < count; ++i) {
      const char* isa = nullptr;
      if (amd_comgr_get_isa_name(i, &isa) != 0) continue;
      const std::string_view triple = isa;
      if (const std::size_t at = triple.find("gfx"); at != std::string_view::npos) names.emplace(triple.substr(at));
    }
    return names;
  }
};

struct Hiprtc {
  Library library = find_library("libhiprtc", hip_versions, rocm_folders(INGOT_ROCM_LIBRARIES));
  INGOT_IMPORT(hiprtcGetErrorString);
  INGOT_IMPORT(hiprtcCreateProgram);
  INGOT_IMPORT(hiprtcDestroyProgram);
  INGOT_IMPORT(hiprtcCompileProgram);
  INGOT_IMPORT(hiprtcGetProgramLogSize);
  INGOT_IMPORT(hiprtcGetProgramLog);
  INGOT_IMPORT(hiprtcGetCodeSize);
  INGOT_IMPORT(hiprtcGetCode);
  Library comgr = comgr_of(library);
  std::set<std::string> architectures = Comgr{comgr}.architectures();

  void check(hiprtcResult result) const {
    if (result != HIPRTC_SUCCESS) fail(Error::Kind::Device, "rocm: hiprtc failed: {}", hiprtcGetErrorString(result));
  }
};

const Hiprtc& hiprtc() {
  static const Hiprtc& library = *new Hiprtc;
  return library;
}

class Program {
 public:
  Program(const std::string& source, const std::string& file) {
    hiprtc().check(hiprtc().hiprtcCreateProgram(&program_, source.c_str(), file.c_str(), 0, nullptr, nullptr));
  }
  ~Program() { hiprtc().hiprtcDestroyProgram(&program_); }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  // With no features after the architecture, the code runs whether XNACK and ECC are on or off.
  hiprtcResult compile(const std::string& architecture) {
    const std::string target = "--offload-arch=" + architecture;
    std::array options{target.c_str(), "-O3", "-ffp-contract=off", "-fno-strict-aliasing", "-w"};
    return hiprtc().hiprtcCompileProgram(program_, options.size(), options.data());
  }

  std::string code() const { return read(hiprtc().hiprtcGetCodeSize, hiprtc().hiprtcGetCode); }
  std::string log() const { return read(hiprtc().hiprtcGetProgramLogSize, hiprtc().hiprtcGetProgramLog); }

 private:
  std::string read(decltype(&hiprtcGetCodeSize) get_size, decltype(&hiprtcGetCode) get) const {
    std::size_t size = 0;
    hiprtc().check(get_size(program_, &size));
    std::string bytes(size, '\0');
    if (size > 0) hiprtc().check(get(program_, bytes.data()));
    return bytes;
  }

  hiprtcProgram program_ = nullptr;
};

}  // namespace

std::string compiler_version() {
  std::string stamp;
  for (const int version : hip_versions) {
    stamp += stamp_of_library(fmt::format("libhiprtc.so.{}", version), rocm_folders(INGOT_ROCM_LIBRARIES));
  }
  return stamp;
}

void open_compiler() { hiprtc(); }

// hiprtc crashes on a name that it does not know.
void require_architecture(const std::string& name) {
  if (hiprtc().architectures.contains(name)) return;
  fail(Error::Kind::Device, R"(rocm cannot compile for "{}": {} does not know that architecture. A later ROCm may)",
       name, hiprtc().library.name);
}

Binary compile(const kir::Kernel& kernel, const ir::Target& target, bool with_listings) {
  require_architecture(target.architecture);
  const std::string source = codegen::cxx::emit(kernel, target);
  Program program(source, kernel.name + ".hip");
  if (const hiprtcResult result = program.compile(target.architecture); result != HIPRTC_SUCCESS) {
    fail(result == HIPRTC_ERROR_COMPILATION ? Error::Kind::Internal : Error::Kind::Device,
         "rocm: hiprtc could not compile {} for {}: {}\n{}", kernel.name, target.architecture,
         hiprtc().hiprtcGetErrorString(result), program.log());
  }
  const std::string code = program.code();
  Binary binary{code};
  if (!with_listings) return binary;
  binary.listings = {{"hip", source},
                     {"hsaco", code},
                     {"amdgcn", disassemble(hiprtc().comgr, target.architecture, code)},
                     {"usage", describe_usage(hiprtc().comgr, code)}};
  return binary;
}

Binary compile(const codegen::UserKernel& kernel, const ir::Target& target) {
  require_architecture(target.architecture);
  Program program(codegen::cxx::hip_source(kernel), fmt::format("{}.hip", kernel.name));
  const hiprtcResult result = program.compile(target.architecture);
  if (result == HIPRTC_ERROR_COMPILATION)
    fail(Error::Kind::Argument, "its kernel does not compile:\n{}", program.log());
  hiprtc().check(result);
  return {program.code()};
}

}  // namespace ingot::runtime::rocm
