set(llvm_major 22)
find_package(TBB CONFIG QUIET)
find_package(MLIR CONFIG QUIET HINTS /usr/lib/llvm-${llvm_major})
if(NOT TBB_FOUND OR NOT MLIR_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL llvm_major)
  message(STATUS "Not building the cpu device: it needs MLIR ${llvm_major} and oneTBB (libmlir-${llvm_major}-dev, "
                 "mlir-${llvm_major}-tools, llvm-${llvm_major}-dev and libtbb-dev)")
  return()
endif()

# Two copies of LLVM that see each other's symbols crash, and other libraries bring their own. So ours is static and
# hidden, although packaged MLIR asks for the shared one.
foreach(library IN LISTS MLIR_EXPORTED_TARGETS)
  get_target_property(dependencies ${library} INTERFACE_LINK_LIBRARIES)
  if(dependencies)
    list(REMOVE_ITEM dependencies LLVM)
    set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${dependencies}")
  endif()
endforeach()
llvm_map_components_to_libnames(llvm_compiler nativecodegen ${LLVM_NATIVE_ARCH}AsmParser passes)
llvm_map_components_to_libnames(llvm_loader orcjit)

# The compiler is a plug-in of its own, which saved kernels do without.
ingot_add_plug_in(cpu-compiler PART_OF cpu SOURCES compiler.cpp lowering.cpp)
target_link_libraries(
  ingot-cpu-compiler PRIVATE MLIRParser MLIRArithToLLVM MLIRControlFlowToLLVM MLIRMathToLLVM MLIRSCFToControlFlow
                             MLIRUBToLLVM MLIRVectorToLLVM MLIRBuiltinToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
                             ${llvm_compiler})

ingot_add_plug_in(cpu SUMMARY "the cpu device, with its own LLVM"
                  SOURCES driver.cpp loader.cpp memory.cpp processor.cpp threads.cpp)
target_link_libraries(ingot-cpu PRIVATE TBB::tbb ${llvm_loader})
add_dependencies(ingot-cpu ingot-cpu-compiler)

foreach(plugin ingot-cpu ingot-cpu-compiler)
  target_include_directories(${plugin} SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
  target_link_options(${plugin} PRIVATE LINKER:--strip-debug)
  set_target_properties(${plugin} PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
endforeach()
