gputally_test(dcgm_test . e2e_harness)
