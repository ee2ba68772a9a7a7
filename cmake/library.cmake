# libingot.so, and the same objects for those who need more of it than the public API:
#   ingot_stateless  a static library for plug-ins, each of which has its own copy of what it uses
#   ingot_internal   all of the library, for a program that includes private headers. It must not also link libingot.so

file(GLOB_RECURSE stateless CONFIGURE_DEPENDS ir/*.cpp fusion/*.cpp codegen/*.cpp runtime/host/*.cpp)
list(REMOVE_ITEM stateless ${PROJECT_SOURCE_DIR}/ir/origin.cpp)
foreach(name batched_queue driver library settings)
  list(APPEND stateless ${PROJECT_SOURCE_DIR}/runtime/${name}.cpp)
endforeach()

file(GLOB_RECURSE stateful CONFIGURE_DEPENDS ir/origin.cpp runtime/*.cpp tensor/*.cpp autodiff/*.cpp nn/*.cpp
     program/*.cpp distributed/*.cpp)
list(REMOVE_ITEM stateful ${stateless} ${PROJECT_SOURCE_DIR}/runtime/plug_in/forward.cpp)
foreach(folder IN LISTS plug_in_folders)
  file(GLOB_RECURSE theirs ${folder}/*.cpp)
  list(REMOVE_ITEM stateful ${theirs})
endforeach()

include(cmake/source_digest.cmake)
include(cmake/page.cmake)
list(APPEND stateful ${digest_source} ${page_source})
set_source_files_properties(runtime/plug_in/load.cpp runtime/plug_in/forward.cpp PROPERTIES COMPILE_DEFINITIONS
                            "INGOT_VERSION=\"${PROJECT_VERSION}\";INGOT_BIN_TO_LIB=\"${bin_to_lib}\"")

add_library(ingot_headers INTERFACE)
target_include_directories(ingot_headers INTERFACE . include)
# This opens the members of the public classes that are private to everyone else.
target_compile_definitions(ingot_headers INTERFACE INGOT_INSIDE)
target_link_libraries(ingot_headers INTERFACE ingot_plumbing ${CMAKE_DL_LIBS})

function(ingot_add_part name kind)
  add_library(${name} ${kind} ${ARGN})
  target_include_directories(${name} PRIVATE include .)
  target_compile_definitions(${name} PRIVATE ingot_EXPORTS)
  # These keep recording quick: no call goes through the dynamic linker, not even to reach a thread's few variables.
  target_compile_options(${name} PRIVATE -ftls-model=initial-exec -fno-semantic-interposition -fvisibility-inlines-hidden)
  target_link_libraries(${name} PUBLIC ingot_headers)
endfunction()

# That model puts a variable's whole library into a small reserve, which dlopen may find full or closed to it. So it must
# not reach the C++ runtime's variables, as std::async would have it, nor those of plug-ins.
set_property(SOURCE runtime/jit/parallel.cpp runtime/batched_queue.cpp APPEND
             PROPERTY COMPILE_OPTIONS -ftls-model=global-dynamic)

ingot_add_part(ingot_stateless STATIC ${stateless})
ingot_add_part(ingot_stateful OBJECT ${stateful})
set(objects $<TARGET_OBJECTS:ingot_stateful> $<TARGET_OBJECTS:ingot_stateless>)

add_library(ingot_internal INTERFACE)
target_link_libraries(ingot_internal INTERFACE ingot_headers ${objects})
add_dependencies(ingot_internal ingot_stateless ingot_stateful)

file(GLOB_RECURSE public_headers CONFIGURE_DEPENDS include/ingot/*.hpp)
set(exports ${PROJECT_BINARY_DIR}/exports.map)
add_custom_command(OUTPUT ${exports} DEPENDS cmake/exports.cmake ${public_headers} ${objects} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DHEADERS=${public_headers}" "-DOBJECTS=${objects}"
                           -DOUTPUT=${exports} -P ${PROJECT_SOURCE_DIR}/cmake/exports.cmake)

add_library(ingot SHARED ${objects} ${exports})
add_library(ingot::ingot ALIAS ingot)
target_include_directories(ingot PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(ingot PUBLIC cxx_std_20)
target_link_libraries(ingot PRIVATE ${CMAKE_DL_LIBS})
# Devices live until the process ends, so the library stays even when the one that brought it in is closed.
target_link_options(ingot PRIVATE LINKER:--version-script=${exports},-Bsymbolic-functions,--gc-sections,-z,nodelete)
set_target_properties(ingot PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                       LINK_DEPENDS ${exports})
