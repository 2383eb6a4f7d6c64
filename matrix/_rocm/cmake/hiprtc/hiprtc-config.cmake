# What `find_package(hiprtc)` gives.
find_package(hip CONFIG REQUIRED PATHS "${CMAKE_CURRENT_LIST_DIR}/../hip" NO_DEFAULT_PATH)
if(NOT TARGET hiprtc::hiprtc)
  add_library(hiprtc::hiprtc SHARED IMPORTED)
  set_target_properties(hiprtc::hiprtc PROPERTIES IMPORTED_LOCATION "${hip_LIB_INSTALL_DIR}/libhiprtc.so")
  target_include_directories(hiprtc::hiprtc INTERFACE "${hip_INCLUDE_DIR}")
  target_compile_definitions(hiprtc::hiprtc INTERFACE __HIP_PLATFORM_AMD__)
endif()
