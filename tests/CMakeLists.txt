find_package(GTest 1.12 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
include(GoogleTest)

# Small jobs for the live tests and the demo to watch.
file(GLOB jobs CONFIGURE_DEPENDS jobs/*.cpp)
foreach(source IN LISTS jobs)
  cmake_path(GET source STEM job)
  add_executable(${job} ${source})
  target_link_libraries(${job} PRIVATE OpenMP::OpenMP_CXX)
  target_compile_options(${job} PRIVATE -O3)
  target_link_options(${job} PRIVATE -static-libstdc++) # the guests have an older one
  list(APPEND job_targets ${job})
endforeach()

add_executable(stall bench/stall.cpp)
target_link_libraries(stall PRIVATE probes)

add_executable(stack_cost stacks/cost.cpp)
target_link_libraries(stack_cost PRIVATE monitor)

add_executable(ballast many-cpus/ballast.cpp)
add_library(yielding_mutex MODULE many-cpus/yielding_mutex.cpp)

add_library(mock_nvml MODULE support/mock/nvml.cpp)
target_link_options(mock_nvml PRIVATE LINKER:-soname,libnvidia-ml.so.1)

# What starts processes is linked only into the live tests, so a test that does cannot end up among the parallel ones.
file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
list(FILTER support EXCLUDE REGEX "_test\\.cpp$")
set(live_support support/browser.cpp support/live.cpp support/needs.cpp)
list(TRANSFORM live_support PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
list(REMOVE_ITEM support ${live_support})

# Tests are not worth optimising, and build in half the time without.
add_library(test_support STATIC ${support})
compile_by_subfolder(test_support)
target_compile_options(test_support PUBLIC -O0)
get_target_property(layers threadfit LINK_LIBRARIES)
list(REMOVE_ITEM layers CLI11::CLI11)
target_link_libraries(test_support PUBLIC ${layers} GTest::gmock_main)
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")

file(GLOB_RECURSE live_tests CONFIGURE_DEPENDS *_live_test.cpp)
file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS *_test.cpp)
list(REMOVE_ITEM unit_tests ${live_tests})

add_executable(threadfit_tests ${unit_tests})
target_link_libraries(threadfit_tests PRIVATE test_support)
compile_by_subfolder(threadfit_tests)
gtest_discover_tests(threadfit_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 180 LABELS unit)

# A live test measures real CPUs, so nothing else may run beside it.
add_executable(threadfit_live_tests ${live_tests} ${live_support})
target_link_libraries(threadfit_live_tests PRIVATE test_support)
set_source_files_properties(formats/fields_live_test.cpp PROPERTIES COMPILE_DEFINITIONS CXX_COMPILER="${CMAKE_CXX_COMPILER}")
add_dependencies(threadfit_live_tests threadfit mock_nvml ${job_targets})
compile_by_subfolder(threadfit_live_tests)
gtest_discover_tests(threadfit_live_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 180 LABELS live RUN_SERIAL ON)
