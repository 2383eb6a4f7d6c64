# The ways in which projects build HIP with CMake, with nothing set but the PATH.
cmake_minimum_required(VERSION 3.28)
project(users LANGUAGES CXX HIP)
set(CMAKE_CXX_STANDARD 20)
find_package(hip 6 REQUIRED)
find_package(hiprtc REQUIRED)
add_compile_options(-w)

# CMake's own language, with device code that is linked across a static library.
add_library(callee STATIC ../sources/callee.hip)
add_executable(caller ../sources/caller.hip)
target_link_libraries(caller callee)
target_compile_options(callee PUBLIC -fgpu-rdc)
target_link_options(caller PRIVATE -fgpu-rdc)

# Plain C++ that only calls HIP.
add_executable(compiling ../sources/compiling.cpp)
target_link_libraries(compiling hip::host hiprtc::hiprtc)

# C++ that is compiled as HIP.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  configure_file(../sources/fill.hip fill.cpp COPYONLY)
  add_executable(fill "${CMAKE_BINARY_DIR}/fill.cpp")
  target_link_libraries(fill hip::device)
endif()
