find_package(Protobuf QUIET)
find_package(OpenSSL QUIET)
find_program(INGOT_GRPC_GENERATOR grpc_cpp_plugin)
# gRPC's configuration is an error unless the rest is there.
if(Protobuf_FOUND AND Protobuf_PROTOC_EXECUTABLE AND OpenSSL_FOUND AND INGOT_GRPC_GENERATOR)
  find_package(gRPC CONFIG QUIET)
endif()
if(NOT gRPC_FOUND)
  message(STATUS "Not building remote devices: they need gRPC (libgrpc++-dev, libprotobuf-dev, libssl-dev and "
                 "protobuf-compiler-grpc)")
  return()
endif()

# This is generated while configuring, so that clang-tidy finds the headers in a folder that was never built.
set(fresh ${CMAKE_CURRENT_BINARY_DIR}/fresh)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${fresh})
execute_process(COMMAND ${Protobuf_PROTOC_EXECUTABLE} --plugin=protoc-gen-grpc=${INGOT_GRPC_GENERATOR} --cpp_out=${fresh}
                        --grpc_out=${fresh} runtime/remote/protocol.proto
                WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS protocol.proto)
file(MAKE_DIRECTORY ${generated}/runtime/remote)
foreach(extension pb.h pb.cc grpc.pb.h grpc.pb.cc)
  set(file runtime/remote/protocol.${extension})
  file(COPY_FILE ${fresh}/${file} ${generated}/${file} ONLY_IF_DIFFERENT)
endforeach()

# All that a server does with a request, with no transport.
add_library(ingot_remote_session OBJECT ${generated}/runtime/remote/protocol.pb.cc detour.cpp holdings.cpp order.cpp
                                        served_plan.cpp session.cpp workplace.cpp)
target_include_directories(ingot_remote_session SYSTEM PUBLIC ${generated})
target_link_libraries(ingot_remote_session PUBLIC ingot_headers protobuf::libprotobuf)

# A client's transport, through which the tests also send what no client would.
add_library(ingot_remote_connection OBJECT ${generated}/runtime/remote/protocol.grpc.pb.cc address.cpp connection.cpp
                                           secrets.cpp)
target_link_libraries(ingot_remote_connection PUBLIC ingot_remote_session gRPC::grpc++ OpenSSL::Crypto)

ingot_add_plug_in(remote SUMMARY "remote devices, and their server" SOURCES client.cpp link.cpp server.cpp
                  staged_reads.cpp)
target_link_libraries(ingot-remote PRIVATE ingot_remote_session ingot_remote_connection)
