find_package(GTest REQUIRED)
include(GoogleTest)

# Test code is not worth optimizing, and the libraries' headers are compiled once.
add_compile_options(-O0)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(test_support STATIC ${support_sources})
set_target_properties(test_support PROPERTIES UNITY_BUILD ON)
target_include_directories(test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC gputally_base GTest::gmock nlohmann_json::nlohmann_json)
# End-to-end tests spend most of their time in the page parser.
set_source_files_properties(support/scrape.cc PROPERTIES COMPILE_OPTIONS -O2
                            SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(support/prometheus.cc PROPERTIES
                            COMPILE_DEFINITIONS GPUTALLY_DEPS_DIR="${GPUTALLY_DEPS_DIR}")
gputally_precompile(test_support <gmock/gmock.h> <gtest/gtest.h> <fmt/format.h> <nlohmann/json.hpp>
                    <chrono> <deque> <filesystem> <fstream> <functional> <future> <list> <optional>
                    <random> <span> <thread> <variant>)

# All that CTest runs, without the benchmarks and the programs for guests.
add_custom_target(test_programs)
add_dependencies(test_programs programs fake_nvml)

# Neither these suites nor the code that they call start a thread.
set(single_threaded config_test cuda_probe_test metrics_test model_test record_test)

# register_tests(PROGRAM LIBRARY...) gives CTest the tests of a program that links those libraries.
function(register_tests name)
  set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  if(GPUTALLY_SANITIZE STREQUAL "thread" AND name IN_LIST single_threaded)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  elseif(GPUTALLY_END_TO_END_FROM AND "e2e_harness" IN_LIST ARGN)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    get_filename_component(other "${GPUTALLY_END_TO_END_FROM}" ABSOLUTE
                           BASE_DIR "${PROJECT_SOURCE_DIR}")
    add_executable(other_${name} IMPORTED)
    set_target_properties(other_${name} PROPERTIES IMPORTED_LOCATION "${other}/tests/${name}")
    gtest_discover_tests(other_${name} ${discovery}
                         PROPERTIES ENVIRONMENT "GPUTALLY_TEST_BUILD=${PROJECT_BINARY_DIR}")
  else()
    add_dependencies(test_programs ${name})
    gtest_discover_tests(${name} ${discovery})
  endif()
endfunction()

# gputally_test(NAME DIRECTORY LIBRARY...) makes a test program of the sources in a directory.
#
# Several sources are compiled as one. Each *_test.cc is compiled from a copy whose unnamed namespace
# holds one named after the file, so two files may use one name for different things.
function(gputally_test name directory)
  get_filename_component(directory "${directory}" ABSOLUTE)
  file(GLOB helpers CONFIGURE_DEPENDS "${directory}/*.cc")
  set(tests ${helpers})
  list(FILTER tests INCLUDE REGEX "_test\\.cc$")
  list(FILTER helpers EXCLUDE REGEX "_test\\.cc$")
  set(copies "")
  foreach(source IN LISTS tests)
    cmake_path(GET source STEM stem)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE shown)
    set(copy "${CMAKE_CURRENT_BINARY_DIR}/copies/${stem}.cc")
    add_custom_command(OUTPUT "${copy}" DEPENDS "${source}" VERBATIM COMMENT "Copying ${shown}"
                       COMMAND sed -e "1i #line 1 \"${shown}\""
                                   -e "s|^namespace {$|namespace { namespace in_${stem} {|"
                                   -e "s|^}  // namespace$|}}|" "${source}" > "${copy}")
    list(APPEND copies "${copy}")
  endforeach()
  # With a target of their own, the linter gets the copies without building the product first.
  add_custom_target(${name}_copies DEPENDS ${copies})
  add_executable(${name} ${helpers} ${copies})
  add_dependencies(${name} ${name}_copies)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests"
                        UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${GPUTALLY_BATCH_SIZE})
  target_include_directories(${name} PRIVATE "${directory}")
  target_link_libraries(${name} PRIVATE test_support GTest::gmock_main ${ARGN})
  target_precompile_headers(${name} REUSE_FROM test_support)
  target_compile_definitions(${name} PRIVATE GPUTALLY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  register_tests(${name} ${ARGN})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH directory)
  add_subdirectory("${directory}")
endforeach()
