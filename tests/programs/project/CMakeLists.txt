# A user's project: a right test, a faulty one that exits 0, and one that skips.
cmake_minimum_required(VERSION 3.25)
project(users LANGUAGES HIP)
enable_testing()

add_executable(tests ../sources/faults.hip)
target_compile_options(tests PRIVATE -w -O2)
add_test(NAME right COMMAND tests right)
add_test(NAME faulty COMMAND tests past_end)
add_test(NAME skips COMMAND tests nothing 77)
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)

if(CMAKE_TEST_LAUNCHER)
  include(GoogleTest)
  gtest_discover_tests(tests)
endif()
