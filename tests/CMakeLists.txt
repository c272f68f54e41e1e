find_package(GTest REQUIRED)
include(GoogleTest)

# Test code is not worth optimizing, and GoogleTest's headers are compiled once.
add_compile_options(-O0)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC gputally_base GTest::gmock
                      PRIVATE nlohmann_json::nlohmann_json)
# End-to-end tests spend most of their time in the page parser.
set_source_files_properties(support/scrape.cc PROPERTIES COMPILE_OPTIONS -O2
                            SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(support/prometheus.cc PROPERTIES
                            COMPILE_DEFINITIONS GPUTALLY_DEPS_DIR="${GPUTALLY_DEPS_DIR}")
target_precompile_headers(test_support PRIVATE <gmock/gmock.h> <gtest/gtest.h> <chrono>
                          <filesystem> <functional> <optional> <random> <thread>)

# gputally_test(NAME DIRECTORY LIBRARY...) makes a test program of the sources in a directory.
function(gputally_test name directory)
  file(GLOB sources CONFIGURE_DEPENDS "${directory}/*.cc")
  add_executable(${name} ${sources})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  target_link_libraries(${name} PRIVATE test_support GTest::gmock_main ${ARGN})
  target_precompile_headers(${name} REUSE_FROM test_support)
  target_compile_definitions(${name} PRIVATE GPUTALLY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH directory)
  add_subdirectory("${directory}")
endforeach()
