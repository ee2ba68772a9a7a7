# The devices "sim" and "sim:1", which run GPU kernels where there is no GPU. For tests only: never installed.
add_library(ingot_simulator STATIC accesses.cpp arithmetic.cpp cluster.cpp copies.cpp global_memory.cpp interpreter.cpp
            matrices.cpp nvrtc.cpp order.cpp signals.cpp slots.cpp strand.cpp workgroup_memory.cpp)
target_link_libraries(ingot_simulator PUBLIC ingot_stateless)
# The whole suite runs in these loops, whatever the kind of build.
target_compile_options(ingot_simulator PRIVATE -O3)

ingot_add_plug_in(sim SOURCES driver.cpp)
target_link_libraries(ingot-sim PRIVATE ingot_simulator)
set_target_properties(ingot_simulator PROPERTIES CXX_VISIBILITY_PRESET hidden)

if(TARGET ingot_cuda_compiler)
  target_link_libraries(ingot_simulator PUBLIC ingot_cuda_compiler)
  target_compile_definitions(ingot_simulator PUBLIC INGOT_HAS_CUDA_COMPILER)
endif()

target_link_libraries(ingot-tests PRIVATE ingot_simulator)
add_dependencies(ingot-tests ingot-sim)
