gputally_test(loop_test . gputally_loop)
