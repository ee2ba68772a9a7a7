# Only headers are needed: wgpu-native is opened at run time.
find_path(INGOT_WGPU_INCLUDE_DIR wgpu.h HINTS ${INGOT_SHADER_PREFIX}/include PATH_SUFFIXES webgpu)
if(NOT EXISTS ${INGOT_WGPU_INCLUDE_DIR}/webgpu.h)
  message(STATUS "The wgpu and metal devices are left out: they need wgpu.h and webgpu.h of wgpu-native 27. "
                 "Set INGOT_SHADER_PREFIX to build them")
  return()
endif()
cmake_path(GET INGOT_WGPU_INCLUDE_DIR PARENT_PATH prefix)

add_library(ingot_wgpu_driver STATIC api.cpp driver.cpp flags.cpp gpu.cpp queue.cpp)
target_include_directories(ingot_wgpu_driver SYSTEM PUBLIC ${INGOT_WGPU_INCLUDE_DIR})
target_compile_definitions(ingot_wgpu_driver PRIVATE INGOT_WGPU_LIBRARIES="${prefix}/lib")
# WebGPU's structures are meant to be left zero in most fields.
target_compile_options(ingot_wgpu_driver PRIVATE -Wno-missing-field-initializers)
target_link_libraries(ingot_wgpu_driver PUBLIC ingot_stateless)
set_target_properties(ingot_wgpu_driver PROPERTIES CXX_VISIBILITY_PRESET hidden)

ingot_add_plug_in(wgpu SUMMARY "the wgpu and metal devices, through wgpu-native" SOURCES wgpu.cpp)
ingot_add_plug_in(metal PART_OF wgpu SOURCES metal.cpp)
target_link_libraries(ingot-wgpu PRIVATE ingot_wgpu_driver)
target_link_libraries(ingot-metal PRIVATE ingot_wgpu_driver)
