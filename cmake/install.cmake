# The library, its headers, and the files that let CMake and pkg-config find them wherever the prefix is moved.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME core)

install(TARGETS ingot EXPORT ingot INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ingot TYPE INCLUDE)

install(FILES LICENSE TYPE DOC)
install(FILES third_party/README.md TYPE DOC RENAME dependencies.md)
# The notices of what is compiled in, where Debian's packages provided it.
foreach(package libfmt-dev nlohmann-json3-dev libxxhash-dev llvm-22-dev libcli11-dev libpcre2-dev)
  install(FILES /usr/share/doc/${package}/copyright TYPE DOC RENAME copyright.${package} OPTIONAL)
endforeach()

# The public headers need no other package, so the exported target is the whole configuration.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ingot)
install(EXPORT ingot NAMESPACE ingot:: FILE ingotConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(package/ingotConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/ingotConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/ingot.pc.in package/ingot.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/ingot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
