find_package(CLI11 2.1 REQUIRED)

# The library has the target name "ingot".
add_executable(ingot-command commands.cpp main.cpp progress.cpp serve.cpp)
set_target_properties(ingot-command PROPERTIES OUTPUT_NAME ingot)
target_compile_definitions(ingot-command PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
target_link_libraries(ingot-command PRIVATE ingot_internal CLI11::CLI11)
add_dependencies(ingot-command ingot-plugins)
install(TARGETS ingot-command)
