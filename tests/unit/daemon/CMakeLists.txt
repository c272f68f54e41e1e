gputally_test(daemon_test . gputally_daemon)
