# What `find_package(hip)` gives.
get_filename_component(_hip_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
# hipconfig downloads the headers, unless they are there.
execute_process(COMMAND "${_hip_root}/bin/hipconfig" --platform OUTPUT_VARIABLE HIP_PLATFORM
                COMMAND_ERROR_IS_FATAL ANY)
set(HIP_COMPILER clang)
set(HIP_RUNTIME rocclr)
foreach(_hip_name hip HIP)
  set(${_hip_name}_INCLUDE_DIR "${_hip_root}/include")
  set(${_hip_name}_INCLUDE_DIRS "${_hip_root}/include")
  set(${_hip_name}_LIB_INSTALL_DIR "${_hip_root}/lib")
  set(${_hip_name}_BIN_INSTALL_DIR "${_hip_root}/bin")
  set(${_hip_name}_HIPCC_EXECUTABLE "${_hip_root}/bin/hipcc")
  set(${_hip_name}_HIPCONFIG_EXECUTABLE "${_hip_root}/bin/hipconfig")
  set(${_hip_name}_LIBRARIES hip::host hip::device)
endforeach()

# As with a GPU in the machine, the default is the one that is there.
set(_hip_targets "${AMDGPU_TARGETS}")
if(NOT _hip_targets)
  execute_process(COMMAND "${_hip_root}/bin/offload-arch" OUTPUT_VARIABLE _hip_targets
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
set(GPU_TARGETS "${_hip_targets}" CACHE STRING "The GPUs that hip::device compiles for")

if(NOT TARGET hip::host)
  add_library(hip::amdhip64 SHARED IMPORTED)
  set_target_properties(hip::amdhip64 PROPERTIES IMPORTED_LOCATION "${_hip_root}/lib/libamdhip64.so")
  target_include_directories(hip::amdhip64 INTERFACE "${_hip_root}/include")

  add_library(hip::host INTERFACE IMPORTED)
  target_compile_definitions(hip::host INTERFACE __HIP_PLATFORM_AMD__)
  target_link_libraries(hip::host INTERFACE hip::amdhip64)

  add_library(hip::device INTERFACE IMPORTED)
  list(TRANSFORM GPU_TARGETS PREPEND --offload-arch= OUTPUT_VARIABLE _hip_flags)
  target_compile_options(hip::device INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-xhip;${_hip_flags}>")
  target_link_options(hip::device INTERFACE "$<$<LINK_LANG_AND_ID:CXX,Clang>:--hip-link;${_hip_flags}>")
  target_link_libraries(hip::device INTERFACE hip::host)
endif()
