gputally_test(control_test . e2e_harness gputally_store nlohmann_json::nlohmann_json)
