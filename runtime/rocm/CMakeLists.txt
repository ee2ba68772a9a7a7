# Nothing of ROCm is needed to build this: hip.hpp declares what is opened at run time.
add_library(ingot-rocm MODULE api.cpp compiler.cpp disassembly.cpp driver.cpp libraries.cpp)
target_compile_definitions(ingot-rocm PRIVATE INGOT_ROCM_LIBRARIES="${INGOT_SHADER_PREFIX}/lib")
target_link_libraries(ingot-rocm PRIVATE ingot_internal ${CMAKE_DL_LIBS})
set_target_properties(ingot-rocm PROPERTIES CXX_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN)
