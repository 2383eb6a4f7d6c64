# What CMake's own HIP language looks for.
if(NOT TARGET hip-lang::device)
  add_library(hip-lang::device INTERFACE IMPORTED GLOBAL)
  target_link_libraries(hip-lang::device INTERFACE "${CMAKE_CURRENT_LIST_DIR}/../../libamdhip64.so")
endif()
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)
