gputally_test(overview_test . browser_driver gputally_overview gputally_http)
