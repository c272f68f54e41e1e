gputally_test(control_socket_test . gputally_control)
