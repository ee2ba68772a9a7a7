foreach(example demo nearest parallel resnet)
  add_executable(ingot-${example} ${example}.cpp)
  target_link_libraries(ingot-${example} PRIVATE ingot::ingot)
  add_dependencies(ingot-${example} ingot-plugins)
  install(TARGETS ingot-${example})
endforeach()

# The benchmark times this model too.
add_library(ingot-gpt2-model STATIC gpt2/model.cpp)
target_include_directories(ingot-gpt2-model INTERFACE .)
target_link_libraries(ingot-gpt2-model PUBLIC ingot::ingot)

find_package(CLI11 2.1 REQUIRED)
find_library(INGOT_PCRE2 NAMES libpcre2-8.a pcre2-8 REQUIRED)
add_executable(ingot-gpt2 gpt2/main.cpp gpt2/tokenizer.cpp)
target_link_libraries(ingot-gpt2 PRIVATE ingot-gpt2-model CLI11::CLI11 nlohmann_json::nlohmann_json ${INGOT_PCRE2})
add_dependencies(ingot-gpt2 ingot-plugins)
install(TARGETS ingot-gpt2)
