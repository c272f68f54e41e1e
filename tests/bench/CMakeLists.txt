add_executable(bench_node bench_node.cc)
set_target_properties(bench_node PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
target_link_libraries(bench_node PRIVATE fake_node)

add_executable(bench_history bench_history.cc)
set_target_properties(bench_history PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
target_link_libraries(bench_history PRIVATE history_writer)
