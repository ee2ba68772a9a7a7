# Plug-ins are opened at run time, so nothing links them. A program that needs them built depends on this.
add_custom_target(ingot-plugins)
if(NOT PROJECT_IS_TOP_LEVEL)
  add_dependencies(ingot ingot-plugins)
endif()

ingot_add_part(ingot_forward OBJECT runtime/plug_in/forward.cpp)

# ingot_add_plug_in(NAME SOURCES file... [SUMMARY text] [DEPENDS package...] [PART_OF other])
#
# Makes the target ingot-NAME, and libingot-NAME.so. It exports only its extern "C" symbols that start with "ingot_",
# and may use ingot_stateless and what runtime/plug_in/services.hpp lists.
# With a SUMMARY it is installed, as a package of its own. DEPENDS names Debian packages that it needs but does not link.
# PART_OF puts it into another plug-in's package instead.
function(ingot_add_plug_in name)
  cmake_parse_arguments(PARSE_ARGV 1 plug_in "" "SUMMARY;PART_OF" "SOURCES;DEPENDS")
  set(target ingot-${name})
  set(exports ${PROJECT_SOURCE_DIR}/cmake/plug_in.map)
  add_library(${target} MODULE ${plug_in_SOURCES})
  target_link_libraries(${target} PRIVATE ingot_forward ingot_stateless)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports},--gc-sections,--as-needed)
  if(NOT INGOT_SANITIZE)  # whose run-time library is in the program
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${exports} INSTALL_RPATH ""
                                             PACKAGE_SUMMARY "${plug_in_SUMMARY}" PACKAGE_DEPENDS "${plug_in_DEPENDS}")
  if(plug_in_SUMMARY)
    set(plug_in_PART_OF ${name})
    set_property(TARGET ingot-plugins APPEND PROPERTY PACKAGES ${name})
  endif()
  if(plug_in_PART_OF)
    add_dependencies(ingot-plugins ${target})
    install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT ${plug_in_PART_OF})
  endif()
endfunction()

# Adds those of `plug_in_folders` that INGOT_PLUG_INS names.
function(ingot_add_plug_in_folders)
  list(TRANSFORM plug_in_folders REPLACE ".*/" "" OUTPUT_VARIABLE known)
  set(chosen ${INGOT_PLUG_INS})
  if(chosen STREQUAL "all")
    set(chosen ${known})
  elseif(INGOT_BUILD_TESTS)
    message(FATAL_ERROR "The tests need every plug-in: set INGOT_PLUG_INS=all, or INGOT_BUILD_TESTS=OFF")
  endif()
  list(REMOVE_ITEM chosen none)
  foreach(name IN LISTS chosen)
    if(NOT name IN_LIST known)
      message(FATAL_ERROR "INGOT_PLUG_INS has \"${name}\", but the plug-ins are ${known}")
    endif()
    add_subdirectory(runtime/${name})
  endforeach()
endfunction()
