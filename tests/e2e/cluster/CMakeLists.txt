gputally_test(cluster_test . e2e_harness gputally_store nlohmann_json::nlohmann_json)
