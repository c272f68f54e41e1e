gputally_test(released_test . e2e_harness nlohmann_json::nlohmann_json)
