# The demo that scripts/demo runs. It compiles the few helpers that it needs itself, because their
# libraries bring in GoogleTest.

add_library(demo_simulation STATIC program/simulation.cc)
target_link_libraries(demo_simulation PUBLIC fake_nvml_state gputally_base)

add_library(demo_users MODULE program/users.cc)
# It is preloaded into programs that have no sanitizer runtime.
target_compile_options(demo_users PRIVATE -fno-sanitize=all)
target_link_options(demo_users PRIVATE -fno-sanitize=all)

add_executable(demo_past program/past.cc)
set_target_properties(demo_past PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
target_link_libraries(demo_past PRIVATE history_writer)

add_executable(gputally-demo program/main.cc ../fake_nvml/fake_gpu.cc ../fake_nvml/fake_node.cc
               ../support/process.cc ../support/temp_dir.cc)
set_target_properties(gputally-demo PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
target_link_libraries(gputally-demo PRIVATE demo_simulation Threads::Threads)
target_compile_definitions(gputally-demo PRIVATE
                           GPUTALLY_BINARY="$<TARGET_FILE:gputally>"
                           GPUTALLY_DEMO_PAST="$<TARGET_FILE:demo_past>"
                           GPUTALLY_DEMO_USERS="$<TARGET_FILE:demo_users>"
                           GPUTALLY_FAKE_LIBRARY="$<TARGET_FILE:fake_nvml>"
                           GPUTALLY_DEPS_DIR="${GPUTALLY_DEPS_DIR}"
                           GPUTALLY_RULES_DIR="${PROJECT_SOURCE_DIR}/packaging/prometheus")
add_dependencies(gputally-demo programs demo_past demo_users fake_nvml)

gputally_test(demo_test .)
target_compile_definitions(demo_test PRIVATE GPUTALLY_DEMO="$<TARGET_FILE:gputally-demo>")
add_dependencies(demo_test gputally-demo)
