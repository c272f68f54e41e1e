gputally_test(boards_test . e2e_harness nlohmann_json::nlohmann_json)
add_dependencies(boards_test fake_cuda)
target_compile_definitions(boards_test PRIVATE FAKE_CUDA="$<TARGET_FILE:fake_cuda>")
