#include "runtime/vulkan/compiler.hpp"

#include <shaderc/shaderc.h>
#include <spirv-tools/libspirv.h>

#include <array>
#include <cstring>

#include "codegen/glsl/emit.hpp"
#include "codegen/glsl/user_kernel.hpp"
#include "runtime/library.hpp"

namespace ingot::runtime::vulkan {
namespace {

using codegen::shader::Features;
using Words = std::vector<std::uint32_t>;

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

constexpr spv_target_env environment = SPV_ENV_VULKAN_1_3;
// The driver optimises anyway. These turn glslang's variables into values, which leaves it far less to read.
constexpr std::array optimizations{"--eliminate-local-single-block", "--eliminate-local-single-store",
                                   "--eliminate-dead-code-aggressive"};

/// SPIRV-Tools is found among shaderc's own dependencies, so the two always match.
struct Tools {
  Library library;
  INGOT_IMPORT(shaderc_compiler_initialize);
  INGOT_IMPORT(shaderc_compile_options_initialize);
  INGOT_IMPORT(shaderc_compile_options_set_target_env);
  INGOT_IMPORT(shaderc_compile_options_set_target_spirv);
  INGOT_IMPORT(shaderc_compile_into_spv);
  INGOT_IMPORT(shaderc_result_get_compilation_status);
  INGOT_IMPORT(shaderc_result_get_error_message);
  INGOT_IMPORT(shaderc_result_get_bytes);
  INGOT_IMPORT(shaderc_result_get_length);
  INGOT_IMPORT(shaderc_result_release);
  INGOT_IMPORT(spvContextCreate);
  INGOT_IMPORT(spvValidateBinary);
  INGOT_IMPORT(spvDiagnosticDestroy);
  INGOT_IMPORT(spvBinaryToText);
  INGOT_IMPORT(spvBinaryDestroy);
  INGOT_IMPORT(spvTextDestroy);
  INGOT_IMPORT(spvOptimizerCreate);
  INGOT_IMPORT(spvOptimizerDestroy);
  INGOT_IMPORT(spvOptimizerRegisterPassFromFlag);
  INGOT_IMPORT(spvOptimizerRun);
  INGOT_IMPORT(spvOptimizerOptionsCreate);
  INGOT_IMPORT(spvOptimizerOptionsSetRunValidator);

  shaderc_compiler_t compiler = shaderc_compiler_initialize();
  shaderc_compile_options_t options = shaderc_compile_options_initialize();
  spv_context context = spvContextCreate(environment);
  spv_optimizer_options optimizer_options = spvOptimizerOptionsCreate();
};

Tools open_tools() {
  const Tools opened{
      open_library("vulkan", {INGOT_VULKAN_LIBRARIES "/libshaderc.so.1", "libshaderc.so.1"}, "Is shaderc installed?")};
  opened.shaderc_compile_options_set_target_env(opened.options, shaderc_target_env_vulkan,
                                                shaderc_env_version_vulkan_1_3);
  // From 1.6 on, a subgroup may have another size than the one that the device reports.
  opened.shaderc_compile_options_set_target_spirv(opened.options, shaderc_spirv_version_1_5);
  opened.spvOptimizerOptionsSetRunValidator(opened.optimizer_options, false);
  return opened;
}

const Tools& tools() {
  static const Tools& instance = *new Tools(open_tools());
  return instance;
}

Words translate(const std::string& source, const std::string& name, Error::Kind fault) {
  const Owned<shaderc_compilation_result> result(
      tools().shaderc_compile_into_spv(tools().compiler, source.data(), source.size(), shaderc_compute_shader,
                                       name.c_str(), "main", tools().options),
      tools().shaderc_result_release);
  if (tools().shaderc_result_get_compilation_status(result.get()) != shaderc_compilation_status_success) {
    fail(fault, "shaderc could not compile {}", tools().shaderc_result_get_error_message(result.get()));
  }
  Words words(tools().shaderc_result_get_length(result.get()) / sizeof(std::uint32_t));
  std::memcpy(words.data(), tools().shaderc_result_get_bytes(result.get()), words.size() * sizeof(std::uint32_t));
  return words;
}

// GLSL can ask for each of these modes for one width only, so they go straight into the module.
void declare_float_modes(Words& module, const Features& features) {
  struct Mode {
    std::uint32_t mode, capability;
  };
  constexpr Mode keep_subnormals{4459, 4464}, keep_special_values{4461, 4466}, round_to_even{4462, 4467};
  constexpr std::uint32_t op_entry_point = 15, op_execution_mode = 16, op_capability = 17;
  constexpr int header_words = 5, length_shift = 16;

  auto entry = module.begin() + header_words;
  while (static_cast<std::uint16_t>(*entry) != op_entry_point) entry += *entry >> length_shift;
  Words modes;
  Words capabilities;
  const auto declare = [&](Mode mode, std::uint32_t width) {
    modes.insert(modes.end(), {4 << length_shift | op_execution_mode, entry[2], mode.mode, width});
    capabilities.insert(capabilities.end(), {2 << length_shift | op_capability, mode.capability});
  };
  for (const int width : {16, 32, 64}) {
    if ((width == 16 && !features.f16_casts) || (width == 64 && !features.f64)) continue;
    declare(keep_special_values, width);
    if (!features.f16_casts) continue;
    if ((features.rounding_widths & width) != 0) declare(round_to_even, width);
    if (features.has_f16_subnormal_mode && (features.subnormal_widths & width) != 0) declare(keep_subnormals, width);
  }
  module.insert(entry + (*entry >> length_shift), modes.begin(), modes.end());
  module.insert(module.begin() + header_words, capabilities.begin(), capabilities.end());
}

Words optimize(const Words& module, const std::string& name) {
  const Owned<spv_optimizer_t> optimizer(tools().spvOptimizerCreate(environment), tools().spvOptimizerDestroy);
  for (const char* pass : optimizations) tools().spvOptimizerRegisterPassFromFlag(optimizer.get(), pass);
  spv_binary binary = nullptr;
  const spv_result_t status =
      tools().spvOptimizerRun(optimizer.get(), module.data(), module.size(), &binary, tools().optimizer_options);
  const Owned<spv_binary_t> owner(binary, tools().spvBinaryDestroy);
  if (status != SPV_SUCCESS) fail(Error::Kind::Internal, "SPIRV-Tools could not optimise {}", name);
  return {binary->code, binary->code + binary->wordCount};
}

// A driver may crash on a module that is invalid.
void validate(const Words& module, const std::string& name) {
  spv_diagnostic diagnostic = nullptr;
  if (tools().spvValidateBinary(tools().context, module.data(), module.size(), &diagnostic) == SPV_SUCCESS) return;
  const Owned<spv_diagnostic_t> owner(diagnostic, tools().spvDiagnosticDestroy);
  fail(Error::Kind::Internal, "the SPIR-V of {} is invalid: {}", name, diagnostic == nullptr ? "" : diagnostic->error);
}

Binary binary_of(const Words& module) {
  return {std::string(reinterpret_cast<const char*>(module.data()), module.size() * sizeof(std::uint32_t))};
}

std::string disassemble(const Words& module) {
  constexpr std::uint32_t style = SPV_BINARY_TO_TEXT_OPTION_INDENT | SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES;
  spv_text text = nullptr;
  tools().spvBinaryToText(tools().context, module.data(), module.size(), style, &text, nullptr);
  const Owned<spv_text_t> owner(text, tools().spvTextDestroy);
  return text == nullptr ? "" : std::string(text->str, text->length);
}

}  // namespace

void require_compiler() { tools(); }

std::string compiler_version() { return stamp_of_library("libshaderc.so.1", {INGOT_VULKAN_LIBRARIES}); }

Binary compile(const kir::Kernel& kernel, const ir::Target& target, const Features& features, bool with_listings) {
  const std::string source = codegen::glsl::emit(kernel, target, features);
  Words module = translate(source, kernel.name, Error::Kind::Internal);
  declare_float_modes(module, features);
  module = optimize(module, kernel.name);
  validate(module, kernel.name);
  Binary binary = binary_of(module);
  if (with_listings) binary.listings = {{"comp", source}, {"spvasm", disassemble(module)}};
  return binary;
}

Binary compile(const codegen::UserKernel& kernel, const Features& features) {
  const std::string name(kernel.name);
  const std::string source = codegen::glsl::source(kernel, features.max_inline_argument_bytes);
  const Words module = translate(source, name, Error::Kind::Argument);
  validate(module, name);
  return binary_of(module);
}

}  // namespace ingot::runtime::vulkan
