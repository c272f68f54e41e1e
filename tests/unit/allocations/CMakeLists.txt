gputally_test(allocations_test . gputally_sources)
