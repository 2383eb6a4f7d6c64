# What `find_package(hip)` gives.
set(hip_VERSION_MAJOR 6)
set(hip_VERSION_MINOR 2)
set(hip_VERSION_PATCH 0)
if(NOT TARGET hip::host)
  add_library(hip::host INTERFACE IMPORTED GLOBAL)
  target_compile_definitions(hip::host INTERFACE __HIP_PLATFORM_AMD__)
  target_link_libraries(hip::host INTERFACE "${CMAKE_CURRENT_LIST_DIR}/../../libamdhip64.so")

  add_library(hip::device INTERFACE IMPORTED GLOBAL)
  list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE offload_flags)
  target_compile_options(hip::device INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-xhip;${offload_flags}>")
  target_link_libraries(hip::device INTERFACE hip::host)
endif()
