#include "runtime/cpu/loader.hpp"

#include <gnu/lib-names.h>
#include <llvm/ExecutionEngine/Orc/ExecutionUtils.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>

#include <atomic>
#include <utility>

#include "ingot/error.hpp"

namespace ingot::runtime::cpu {
namespace {

namespace orc = llvm::orc;

constexpr std::uint64_t objects_between_sweeps = 4096;

// A lookup says only that linking has failed. The session is told why, and left alone would print that.
thread_local std::string reported_causes;

void note_cause(llvm::Error error) { reported_causes += llvm::toString(std::move(error)) + ". "; }

[[noreturn]] void throw_load_error(llvm::Error error) {
  throw Error(Error::Kind::Device,
              "cpu: cannot load a kernel: " + std::exchange(reported_causes, {}) + llvm::toString(std::move(error)));
}

template <class T>
T checked(llvm::Expected<T> result) {
  if (!result) throw_load_error(result.takeError());
  return std::move(*result);
}

struct Linker {
  orc::ExecutionSession session{checked(orc::SelfExecutorProcessControl::Create())};
  orc::ObjectLinkingLayer layer{session};
  orc::JITDylib& c_library = session.createBareJITDylib("libc");
  std::atomic<std::uint64_t> objects = 0;

  Linker() {
    session.setErrorReporter(note_cause);
    // libm's handle also finds what libc defines.
    c_library.addGenerator(checked(orc::DynamicLibrarySearchGenerator::Load(LIBM_SO, '\0')));
  }
};

// Never destroyed: kernels may run while the program exits.
Linker& linker() {
  static auto* const instance = new Linker;
  return *instance;
}

void unload(orc::JITDylib& library) { llvm::consumeError(linker().session.removeJITDylib(library)); }

}  // namespace

LoadedObject::LoadedObject(std::string_view object_code)
    : library_(linker().session.createBareJITDylib(std::to_string(linker().objects++))) {
  // The session keeps the names of unloaded kernels until it is told to look for them.
  if (linker().objects % objects_between_sweeps == 0) linker().session.getSymbolStringPool()->clearDeadEntries();
  library_.addToLinkOrder(linker().c_library);
  if (llvm::Error error = linker().layer.add(library_, llvm::MemoryBuffer::getMemBufferCopy(object_code))) {
    unload(library_);
    throw_load_error(std::move(error));
  }
}

LoadedObject::~LoadedObject() { unload(library_); }

void* LoadedObject::address_of(const std::string& symbol) const {
  return checked(linker().session.lookup({&library_}, symbol)).toPtr<void*>();
}

}  // namespace ingot::runtime::cpu
