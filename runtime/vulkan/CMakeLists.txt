# Only headers are needed: the loader and shaderc are opened at run time.
find_path(INGOT_SHADERC_INCLUDE_DIR shaderc/shaderc.h HINTS ${INGOT_SHADER_PREFIX}/include)
find_path(INGOT_SPIRV_TOOLS_INCLUDE_DIR spirv-tools/libspirv.h HINTS ${INGOT_SHADER_PREFIX}/include)
find_path(INGOT_VULKAN_INCLUDE_DIR vulkan/vulkan_core.h HINTS ${INGOT_SHADER_PREFIX}/include)
find_path(INGOT_VMA_INCLUDE_DIR vk_mem_alloc.h HINTS ${INGOT_SHADER_PREFIX}/include PATH_SUFFIXES vma)
if(INGOT_VULKAN_INCLUDE_DIR)
  file(STRINGS ${INGOT_VULKAN_INCLUDE_DIR}/vulkan/vulkan_core.h is_recent REGEX "define VK_KHR_shader_bfloat16 ")
endif()
if(NOT (is_recent AND INGOT_SHADERC_INCLUDE_DIR AND INGOT_SPIRV_TOOLS_INCLUDE_DIR AND INGOT_VMA_INCLUDE_DIR))
  message(STATUS "The vulkan device is left out: it needs the headers of Vulkan 1.4.311 or later, shaderc, "
                 "SPIRV-Tools and Vulkan Memory Allocator. Set INGOT_SHADER_PREFIX to build it")
  return()
endif()
cmake_path(GET INGOT_SHADERC_INCLUDE_DIR PARENT_PATH prefix)

ingot_add_plug_in(vulkan SUMMARY "the vulkan device" DEPENDS libvulkan1
                  SOURCES api.cpp clock.cpp commands.cpp compiler.cpp driver.cpp gpu.cpp kernel.cpp matrices.cpp memory.cpp
                          queue.cpp replay.cpp vma.cpp)
target_include_directories(ingot-vulkan SYSTEM PRIVATE ${INGOT_VULKAN_INCLUDE_DIR} ${INGOT_VMA_INCLUDE_DIR}
                                                       ${INGOT_SHADERC_INCLUDE_DIR} ${INGOT_SPIRV_TOOLS_INCLUDE_DIR})
target_compile_definitions(
  ingot-vulkan PRIVATE INGOT_VULKAN_LIBRARIES="${prefix}/lib" VMA_STATIC_VULKAN_FUNCTIONS=0
                       VMA_DYNAMIC_VULKAN_FUNCTIONS=1 VMA_STATS_STRING_ENABLED=0)
# Vulkan's structures are meant to be left zero in most fields.
target_compile_options(ingot-vulkan PRIVATE -Wno-missing-field-initializers)
