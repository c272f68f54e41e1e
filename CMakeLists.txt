cmake_minimum_required(VERSION 3.22)
project(gputally VERSION 0.3.0 LANGUAGES C CXX
        DESCRIPTION "Prometheus exporter for GPU nodes")

option(GPUTALLY_TESTS "Build the tests" OFF)
option(GPUTALLY_WERROR "Treat warnings as errors" ON)
option(GPUTALLY_PORTABLE "Bundle libstdc++ too; the preset `portable` sets this" OFF)
set(GPUTALLY_SANITIZE "" CACHE STRING "Value for -fsanitize=")
set(GPUTALLY_BATCH_SIZE 0 CACHE STRING
    "How many sources are compiled as one; 0, a whole box, is quickest for a first build")
set(GPUTALLY_END_TO_END_FROM "" CACHE STRING
    "Another build directory, whose end-to-end test programs are to drive this build's gputally")
set(GPUTALLY_DEPS_DIR "${PROJECT_SOURCE_DIR}/build/deps" CACHE PATH
    "Where scripts/setup unpacks dependencies")

include(GNUInstallDirs)
include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Box.cmake)

# What a user runs, as opposed to the tests.
add_custom_target(programs)

add_subdirectory(base)
add_subdirectory(config)
add_subdirectory(collectors)
add_subdirectory(exporter)
add_subdirectory(sidecar)
add_subdirectory(selftest)
add_dependencies(gputally gputally-cuda-probe gputally-test)
include(cmake/Install.cmake)
add_subdirectory(packaging)

if(GPUTALLY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
