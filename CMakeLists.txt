cmake_minimum_required(VERSION 4.4)
project(threadfit VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# No -march: threadfit must start on the old processors that it warns about.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# It parses what any user of the node chooses to run.
add_compile_options(-fstack-protector-strong -fstack-clash-protection)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
add_link_options(LINKER:--as-needed,-z,relro,-z,now)

include(GNUInstallDirs)
option(BUILD_TESTING "Build the tests" ON)
option(BUILD_FUZZER "Link the fuzzer, as tests/fuzz/run does" OFF)
set(THREADFIT_BPF AUTO CACHE STRING "Read threads through BPF: ON, OFF, or AUTO for where clang and libbpf are found")

# A cross compiler may be a release behind. The oldest version named for each library is Debian 12's.
set(oldest_gcc 16)
if(CMAKE_CROSSCOMPILING)
  set(oldest_gcc 15)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS oldest_gcc)
  message(FATAL_ERROR "threadfit needs GCC ${oldest_gcc} or later, and this is ${CMAKE_CXX_COMPILER_VERSION}")
endif()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(SYS_faccessat2 sys/syscall.h HAVE_FACCESSAT2)
check_cxx_symbol_exists(gettid unistd.h HAVE_GETTID)
if(NOT HAVE_FACCESSAT2 OR NOT HAVE_GETTID)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-include${PROJECT_SOURCE_DIR}/packaging/old_glibc.hpp>")
  # Before glibc 2.34 these are libraries of their own.
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lpthread -ldl -lutil")
endif()

find_package(PkgConfig REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)

# Most of a file's time goes on the libraries' headers, so the files under each subfolder are compiled as one. Their
# private names must therefore differ. clang's analyser looks into included files only under the name "UnifiedSource".
function(compile_by_subfolder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE path)
    string(REGEX MATCH "^([a-z_]+)/" _ ${path})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP UnifiedSource_${CMAKE_MATCH_1})
  endforeach()
endfunction()

# A layer is a folder, built as one library. tests/layers_test.cpp holds the includes to the same order.
function(add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARGN})
  compile_by_subfolder(${name})
endfunction()

foreach(folder model probes diagnosis monitor formats exporters config daemon tuning cli packaging)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
if(BUILD_TESTING OR BUILD_FUZZER)
  add_subdirectory(tests/fuzz)
endif()
