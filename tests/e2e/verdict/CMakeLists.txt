gputally_test(verdict_test . e2e_harness ordeal nlohmann_json::nlohmann_json)
