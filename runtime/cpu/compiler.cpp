#include "runtime/cpu/compiler.hpp"

#include <llvm-c/Core.h>
#include <llvm-c/ErrorHandling.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Support/ErrorHandling.h>

#include <array>
#include <memory>
#include <mutex>
#include <new>
#include <string_view>

#include "ir/fail.hpp"
#include "runtime/cpu/lowering.hpp"

namespace ingot::runtime::cpu {
namespace {

// Schedules have already vectorised and unrolled. What is left is to fold constants and hoist invariants.
constexpr const char* passes =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm),simplifycfg)";
// This takes a quarter of a product's compilation and gains it nothing, so it runs here and not in the code generator.
constexpr const char* strength_reduction = "loop(canon-freeze,loop-reduce)";

template <class T>
std::unique_ptr<T, void (*)(T*)> own(T* handle, void (*dispose)(T*)) {
  return {handle, dispose};
}

std::string take(char* message) { return own(message, LLVMDisposeMessage).get(); }

[[noreturn]] void throw_llvm_error(const char* reason) { fail(Error::Kind::Internal, "LLVM failed: {}", reason); }

// Left alone, LLVM ends the process on an error. Unwinding through it leaks what that compilation had allocated.
void throw_on_error(LLVMDiagnosticInfoRef diagnostic, void* /*unused*/) {
  if (LLVMGetDiagInfoSeverity(diagnostic) != LLVMDSError) return;
  throw_llvm_error(take(LLVMGetDiagInfoDescription(diagnostic)).c_str());
}

// LLVM's own containers do not allocate with `new`. This must not allocate at all.
[[noreturn]] void throw_bad_alloc(void* /*unused*/, const char* /*reason*/, bool /*is_a_crash*/) {
  throw std::bad_alloc();
}

void initialize_llvm() {
  LLVMInstallFatalErrorHandler(throw_llvm_error);
  llvm::install_bad_alloc_error_handler(throw_bad_alloc);
  LLVMInitializeNativeTarget();
  LLVMInitializeNativeAsmPrinter();
  constexpr std::array options{"ingot", "-disable-lsr"};
  LLVMParseCommandLineOptions(options.size(), options.data(), "");
}

auto make_machine(const Processor& processor) {
  const std::string triple = take(LLVMGetDefaultTargetTriple());
  LLVMTargetRef target = nullptr;
  char* error = nullptr;
  if (LLVMGetTargetFromTriple(triple.c_str(), &target, &error) != 0) throw_llvm_error(take(error).c_str());
  return own(LLVMCreateTargetMachine(target, triple.c_str(), processor.model.c_str(), processor.features.c_str(),
                                     LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelSmall),
             LLVMDisposeTargetMachine);
}

void check(LLVMErrorRef error) {
  if (error != nullptr) throw_llvm_error(own(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage).get());
}

bool wants_strength_reduction(LLVMValueRef function) {
  constexpr std::string_view mark = "compute-bound";
  return LLVMIsDeclaration(function) == 0 &&
         LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, mark.data(), mark.size()) == nullptr;
}

void optimize(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  LLVMSetTarget(module, take(LLVMGetTargetMachineTriple(machine)).c_str());
  LLVMSetModuleDataLayout(module, own(LLVMCreateTargetDataLayout(machine), LLVMDisposeTargetData).get());
  const auto options = own(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  check(LLVMRunPasses(module, passes, machine, options.get()));
  for (auto* function = LLVMGetFirstFunction(module); function != nullptr; function = LLVMGetNextFunction(function)) {
    if (!wants_strength_reduction(function)) continue;
    check(LLVMRunPassesOnFunction(function, strength_reduction, machine, options.get()));
  }
}

// Code generation changes the module.
std::string generate(LLVMModuleRef module, LLVMTargetMachineRef machine, LLVMCodeGenFileType type) {
  LLVMMemoryBufferRef output = nullptr;
  char* error = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &error, &output) != 0) {
    throw_llvm_error(take(error).c_str());
  }
  const auto buffer = own(output, LLVMDisposeMemoryBuffer);
  return {LLVMGetBufferStart(buffer.get()), LLVMGetBufferSize(buffer.get())};
}

Binary compile_mlir(const std::string& text, const Processor& processor, bool with_listings) {
  static std::once_flag initialized;
  std::call_once(initialized, initialize_llvm);

  // A machine, like a context, serves one thread at a time.
  const auto machine = make_machine(processor);
  const auto context = own(LLVMContextCreate(), LLVMContextDispose);
  LLVMContextSetDiagnosticHandler(context.get(), throw_on_error, nullptr);
  LLVMModuleRef module = lower_to_llvm(text, context.get());
  optimize(module, machine.get());

  Binary binary;
  if (with_listings) {
    binary.listings = {{"mlir", text}, {"s", generate(LLVMCloneModule(module), machine.get(), LLVMAssemblyFile)}};
  }
  binary.code = generate(module, machine.get(), LLVMObjectFile);
  return binary;
}

}  // namespace
}  // namespace ingot::runtime::cpu

void ingot_compile_mlir(const std::string& text, const ingot::runtime::cpu::Processor& processor, bool with_listings,
                        ingot::runtime::Binary& binary) {
  binary = ingot::runtime::cpu::compile_mlir(text, processor, with_listings);
}
