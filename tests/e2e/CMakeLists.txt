# Runs the real binary on a FakeNode. Other suites may link it too.
file(GLOB harness_sources CONFIGURE_DEPENDS harness/*.cc)
add_library(e2e_harness STATIC ${harness_sources})
target_link_libraries(e2e_harness PUBLIC fake_node test_support)
target_precompile_headers(e2e_harness REUSE_FROM test_support)
set_target_properties(e2e_harness PROPERTIES UNITY_BUILD ON)
target_compile_definitions(e2e_harness PRIVATE
                           GPUTALLY_OWN_BINARY="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gputally")
set_source_files_properties(harness/release.cc PROPERTIES COMPILE_DEFINITIONS
                            GPUTALLY_RELEASES_DIR="${CMAKE_CURRENT_SOURCE_DIR}/released")
add_dependencies(e2e_harness programs)

gputally_test(e2e_test . e2e_harness nlohmann_json::nlohmann_json)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${CMAKE_CURRENT_SOURCE_DIR}/alone.cmake")
