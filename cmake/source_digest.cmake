# Generates `digest_source`, which defines ingot::runtime::source_digest: a hash of the sources that saved plans and
# kernels depend on. The build runs this file as a script whenever one of them changes.
set(root ${CMAKE_CURRENT_LIST_DIR}/..)
set(patterns ${root}/ir/*pp ${root}/fusion/*pp ${root}/codegen/*pp ${root}/runtime/*pp)

if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE files ${patterns})
  foreach(file IN LISTS files)
    file(SHA256 ${file} one)
    string(APPEND all ${one})
  endforeach()
  string(SHA256 digest ${all})
  file(WRITE ${OUTPUT} "namespace ingot::runtime {\nextern const char* const source_digest = \"${digest}\";\n}\n")
else()
  set(digest_source ${PROJECT_BINARY_DIR}/source_digest.cpp)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
  add_custom_command(OUTPUT ${digest_source} DEPENDS ${files} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -DOUTPUT=${digest_source} -P ${CMAKE_CURRENT_LIST_FILE})
endif()
