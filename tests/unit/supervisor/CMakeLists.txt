gputally_test(supervisor_test . gputally_supervisor)
