find_package(CLI11 2.1 REQUIRED)

file(GLOB bench_sources CONFIGURE_DEPENDS *.cpp)
add_executable(ingot-bench ${bench_sources})
target_link_libraries(ingot-bench PRIVATE ingot-gpt2-model CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)
add_dependencies(ingot-bench ingot-plugins)
install(TARGETS ingot-bench)

# The figures of docs/numerics.md and docs/limits.md.
foreach(check accuracy scaling)
  add_executable(ingot-${check} checks/${check}.cpp)
  target_link_libraries(ingot-${check} PRIVATE ingot::ingot CLI11::CLI11 fmt::fmt-header-only)
  add_dependencies(ingot-${check} ingot-plugins)
endforeach()
