gputally_test(kernel_log_test . gputally_sources)
