# Nothing of ROCm is needed to build this: hip.hpp declares what is opened at run time.
ingot_add_plug_in(rocm SUMMARY "the rocm device, for AMD GPUs"
                  SOURCES api.cpp compiler.cpp disassembly.cpp driver.cpp libraries.cpp)
target_compile_definitions(ingot-rocm PRIVATE INGOT_ROCM_LIBRARIES="${INGOT_SHADER_PREFIX}/lib")
