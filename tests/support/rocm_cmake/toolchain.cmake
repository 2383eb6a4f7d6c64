# Debian's clang in place of ROCm's, with the headers and libraries of this folder.
get_filename_component(rocm "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_CXX_COMPILER clang++-22)
set(CMAKE_HIP_COMPILER clang++-22)
set(CMAKE_HIP_COMPILER_ROCM_ROOT "${rocm}")
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
list(APPEND CMAKE_PREFIX_PATH "${rocm}")
if(GPU_TARGETS)
  set(CMAKE_HIP_ARCHITECTURES ${GPU_TARGETS})
endif()

set(CMAKE_HIP_FLAGS_INIT
    "--rocm-path=\"${rocm}\" -I\"${rocm}/headers\" -include \"${CMAKE_CURRENT_LIST_DIR}/wave_size.h\"")
set(CMAKE_CXX_FLAGS_INIT "${CMAKE_HIP_FLAGS_INIT} -Wno-unused-command-line-argument")
# The libraries that libamdhip64.so needs are not here.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-Wl,--allow-shlib-undefined")
