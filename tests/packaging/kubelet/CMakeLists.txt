# The test itself is not under CTest: `run` needs root, and boots a machine.
add_executable(scripted_node scripted_node.cc)
set_target_properties(scripted_node PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
target_link_libraries(scripted_node PRIVATE fake_node)
