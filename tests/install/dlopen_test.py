"""Runs ingot's cpu device from a library opened with dlopen, in a process with LibTorch and another LLVM at work.

usage: dlopen_test.py GUEST_LIBRARY LLVM_LIBRARY first|last
"""

import ctypes
import os
import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path


def open_guest(path):
    guest = ctypes.CDLL(path)
    for function in (guest.sum_of_powers, guest.compiles, guest.fallbacks):
        function.restype = c_int64
    guest.catches_errors_of_plug_ins.restype = ctypes.c_bool
    return guest


def use_guest(guest, power):
    before = guest.compiles()
    assert guest.sum_of_powers(100, power) == sum(i**power for i in range(1, 101))
    assert guest.compiles() > before
    assert guest.fallbacks() == 0


def use_llvm(path, factor):
    """Compiles and runs a function. This LLVM's symbols are global, so they would take the place of any that leaked."""
    llvm = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
    target = {"x86_64": "X86", "aarch64": "AArch64"}[platform.machine()]
    for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter"):
        llvm[f"LLVMInitialize{target}{part}"]()
    for function in (
        llvm.LLVMContextCreate,
        llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy,
        llvm.LLVMGetFunctionAddress,
    ):
        function.restype = c_void_p
    text = f"define i32 @scale(i32 %x) {{ %y = mul i32 %x, {factor} ret i32 %y }}".encode()
    source = c_void_p(llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy(text, c_size_t(len(text)), b"scale"))
    context, module, engine, error = c_void_p(llvm.LLVMContextCreate()), c_void_p(), c_void_p(), c_char_p()
    assert llvm.LLVMParseIRInContext(context, source, byref(module), byref(error)) == 0, error.value
    assert llvm.LLVMCreateJITCompilerForModule(byref(engine), module, 2, byref(error)) == 0, error.value
    assert ctypes.CFUNCTYPE(c_int, c_int)(llvm.LLVMGetFunctionAddress(engine, b"scale"))(7) == 7 * factor


def use_llvm_inside(torch):
    """Some builds of LibTorch hold an LLVM, with which TorchScript compiles the loops that it fuses."""
    scripted = torch.jit.CompilationUnit("def scale(x):\n    return x * x * 3 + x\n").scale
    for _ in range(3):
        assert scripted(torch.full((64,), 2.0)).sum().item() == 14 * 64
    assert "TensorExprGroup" in str(torch.jit.last_executed_optimized_graph())
    print("LibTorch's own LLVM has compiled a kernel")


def use_torch():
    sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
    import torch

    assert (torch.ones(64, 64) @ torch.ones(64, 64)).sum().item() == 64**3
    if torch._C._llvm_enabled():
        use_llvm_inside(torch)


def main(guest_path, llvm_path, order):
    # conda-forge's LibTorch needs the newer C++ runtime that comes with it, whichever library asks for one first.
    for runtime in Path(sys.prefix).glob("lib/libstdc++.so.6"):
        ctypes.CDLL(runtime)
    with ThreadPoolExecutor(1) as older_thread:
        # It starts before ingot is loaded, and still needs ingot's thread-local variables to have their first values.
        older_thread.submit(int).result()
        if order == "first":
            use_guest(open_guest(guest_path), 2)
        use_torch()
        use_llvm(llvm_path, 3)
        guest = open_guest(guest_path)
        use_guest(guest, 3)
        use_torch()
        use_llvm(llvm_path, 5)
        older_thread.submit(use_guest, guest, 4).result()
    assert guest.catches_errors_of_plug_ins()


if __name__ == "__main__":
    main(*sys.argv[1:])
