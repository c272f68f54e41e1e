gputally_test(released_test . e2e_harness nlohmann_json::nlohmann_json)
add_dependencies(released_test fake_cuda)
target_compile_definitions(released_test PRIVATE FAKE_CUDA="$<TARGET_FILE:fake_cuda>")
