# Only NVML's declarations are taken from the product.
add_library(fake_nvml_state INTERFACE)
target_include_directories(fake_nvml_state INTERFACE "${PROJECT_SOURCE_DIR}/tests"
                           $<TARGET_PROPERTY:gputally_sources,INTERFACE_INCLUDE_DIRECTORIES>)

# The fake libnvidia-ml.so.1. Optimized, so that benchmarks measure the exporter.
file(GLOB library_sources CONFIGURE_DEPENDS library/*.cc)
add_library(fake_nvml MODULE ${library_sources})
set_target_properties(fake_nvml PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON)
target_compile_options(fake_nvml PRIVATE $<$<CONFIG:Release>:-O2>)
# Tests hide a function by spoiling its name, so the library must not look up its own.
target_link_options(fake_nvml PRIVATE LINKER:-Bsymbolic-functions)
target_link_libraries(fake_nvml PRIVATE fake_nvml_state ${CMAKE_DL_LIBS})

# FakeNode, which scripts it.
add_library(fake_node STATIC fake_gpu.cc fake_node.cc)
set_target_properties(fake_node PROPERTIES UNITY_BUILD ON)
target_compile_definitions(fake_node PRIVATE GPUTALLY_FAKE_LIBRARY="$<TARGET_FILE:fake_nvml>")
target_link_libraries(fake_node PUBLIC fake_nvml_state gputally_base
                      INTERFACE $<LINK_ONLY:test_support>)
add_dependencies(fake_node fake_nvml)

gputally_test(fake_nvml_test test fake_node ${CMAKE_DL_LIBS})
file(GLOB unpacked "${GPUTALLY_DEPS_DIR}/nvml/targets/*/include")
# An older toolkit's header lacks some of what is declared, so only a recent one will do.
find_path(nvml_include nvml.h HINTS ${unpacked} PATHS /usr/local/cuda/include NO_CACHE)
if(nvml_include)
  file(STRINGS "${nvml_include}/nvml.h" recent REGEX "NVML_GPM_METRIC_MAX +=")
  if(recent MATCHES "= *([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 333)
    set_source_files_properties("${CMAKE_CURRENT_BINARY_DIR}/copies/abi_test.cc" PROPERTIES
                                COMPILE_DEFINITIONS GPUTALLY_NVML_HEADER="${nvml_include}/nvml.h")
  endif()
endif()
