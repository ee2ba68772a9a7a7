cmake_minimum_required(VERSION 3.22)
project(ingot VERSION 0.1.0 DESCRIPTION "A JIT kernel compiler and fusion runtime" LANGUAGES C CXX)

option(INGOT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(INGOT_BUILD_PROGRAMS "Build the command, the benchmark and the examples" ${PROJECT_IS_TOP_LEVEL})
option(INGOT_WERROR "Treat compiler warnings as errors" OFF)
set(INGOT_PYTHON "" CACHE FILEPATH "A Python with third_party/requirements-test.txt, for the checks against NumPy")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(third_party/dependencies.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS ir/*.cpp fusion/*.cpp codegen/*.cpp runtime/host/*.cpp runtime/jit/*.cpp
     runtime/inspect/*.cpp tensor/*.cpp autodiff/*.cpp nn/*.cpp program/*.cpp)
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
include(cmake/source_digest.cmake)
add_library(ingot SHARED ${sources} ${runtime_sources} ${digest_source})
add_library(ingot::ingot ALIAS ingot)
target_include_directories(ingot PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE .)
target_compile_features(ingot PUBLIC cxx_std_20)
# These keep recording quick: no call goes through the dynamic linker, not even to reach a thread's few variables.
target_compile_options(ingot PRIVATE -ftls-model=initial-exec -fno-semantic-interposition -fvisibility-inlines-hidden)
target_link_options(ingot PRIVATE LINKER:-Bsymbolic-functions)
target_link_libraries(ingot PRIVATE ingot_plumbing ${CMAKE_DL_LIBS})

include(cmake/page.cmake)

# For plug-ins and tests, which also see the private headers.
add_library(ingot_internal INTERFACE)
target_include_directories(ingot_internal INTERFACE .)
target_link_libraries(ingot_internal INTERFACE ingot ingot_plumbing)

foreach(device cuda rocm cpu vulkan wgpu)
  if(EXISTS ${PROJECT_SOURCE_DIR}/runtime/${device}/CMakeLists.txt)
    add_subdirectory(runtime/${device})
  endif()
endforeach()

# Plug-ins are opened at run time, so nothing links them. A program that needs them built depends on this.
add_custom_target(ingot-plugins)
foreach(plugin ingot-cuda ingot-rocm ingot-cpu ingot-cpu-compiler ingot-vulkan ingot-wgpu ingot-metal)
  if(TARGET ${plugin})
    add_dependencies(ingot-plugins ${plugin})
    install(TARGETS ${plugin} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()

if(INGOT_BUILD_PROGRAMS)
  add_subdirectory(tools)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
if(INGOT_BUILD_TESTS)
  enable_testing()
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${PROJECT_SOURCE_DIR}/tests/environment.cmake)
  add_subdirectory(tests)
  add_subdirectory(tests/install)
  if(INGOT_BUILD_PROGRAMS)
    add_subdirectory(tests/examples)
    add_subdirectory(tests/tools)
  endif()
endif()
include(cmake/install.cmake)
